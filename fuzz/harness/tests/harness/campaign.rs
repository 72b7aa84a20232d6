//! Campaigns: what they find, what they save, and that threads and shards change neither.

use crate::support::{commuter, has_subtraction};
use phizz_harness::*;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

fn outline(summary: &Summary) -> Vec<(u64, u64, String)> {
    summary
        .findings
        .iter()
        .map(|finding| (finding.number, finding.count, finding.print(None)))
        .collect()
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let run = |jobs| {
        let campaign =
            Campaign { jobs: NonZeroUsize::new(jobs).unwrap(), ..Campaign::new(commuter()) };
        campaign.fuzz(Generated::new(3, 450), |_| {}).unwrap()
    };
    let (one, three) = (run(1), run(3));
    assert_eq!((one.tally.cases, one.findings.len()), (450, 1));
    assert_eq!((&one.tally, outline(&one)), (&three.tally, outline(&three)));
}

#[test]
fn shards_share_no_case_and_miss_none() {
    let shards = [1, 2, 3].map(|index| Shard::new(index, 3).unwrap());
    assert!(
        (0..100).all(|number| shards.iter().filter(|shard| shard.contains(number)).count() == 1)
    );

    let campaign = Campaign::new(UserPass::new("idle", |_| {}));
    let run =
        |shard| campaign.fuzz(Generated { shard, ..Generated::new(5, 200) }, |_| {}).unwrap().tally;
    let mut together = Tally::default();
    shards.into_iter().for_each(|shard| together += run(shard));
    assert_eq!(together, run(Shard::WHOLE));
}

#[test]
fn a_saved_finding_replays_and_can_be_known() {
    let folder = tempfile::tempdir().unwrap();
    let mut campaign =
        Campaign { out: Some(folder.path().to_owned()), ..Campaign::new(commuter()) };
    let first = campaign.fuzz(Generated::new(1, 100), |_| {}).unwrap().findings.remove(0);
    let path = first.file.unwrap();
    let file = Arc::new(CaseFile::parse(&std::fs::read_to_string(&path).unwrap()).unwrap());
    assert_eq!(
        campaign.replay("saved", &file).unwrap().findings[0].failure.identity,
        first.failure.identity
    );
    assert!(
        !Campaign::new(UserPass::new("commute", |_| {})).replay("saved", &file).unwrap().failed()
    );

    std::fs::write(&path, "edited").unwrap();
    let second = campaign.fuzz(Generated::new(1, 100), |_| {}).unwrap().findings.remove(0);
    assert_ne!(second.file.unwrap(), path);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "edited");

    campaign.known = vec![first.failure.identity];
    let summary = campaign.fuzz(Generated::new(2, 100), |_| {}).unwrap();
    assert_eq!((summary.findings.len(), summary.new_findings().count()), (1, 0));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 4, "each has its page");
}

#[test]
fn a_finding_that_cannot_be_saved_is_handed_back() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let campaign = Campaign { out: Some(file.path().join("folder")), ..Campaign::new(commuter()) };
    let Err(CampaignError::Store { summary, .. }) = campaign.fuzz(Generated::new(1, 100), |_| {})
    else {
        panic!()
    };
    assert_eq!(summary.findings.len(), 1);
}

#[test]
fn an_interrupt_keeps_the_findings() {
    let campaign = Campaign::new(commuter());
    let stop_at_a_finding =
        |summary: &Summary| campaign.interrupt.store(!summary.findings.is_empty(), Relaxed);
    let summary = campaign.fuzz(Generated::new(1, u64::MAX), stop_at_a_finding).unwrap();
    assert!(summary.interrupted && summary.findings.len() == 1);
}

#[test]
fn panics_in_two_places_are_two_findings() {
    let pass = UserPass::new("fussy", |function| {
        assert!(!has_subtraction(function), "a subtraction");
        assert!(function.blocks().count() < 3, "many blocks");
    });
    let summary = Campaign::new(pass).fuzz(Generated::new(1, 100), |_| {}).unwrap();
    let mut sizes: Vec<_> =
        summary.findings.iter().map(|finding| finding.case.function.blocks().count()).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [1, 3]);
}
