//! Every injected fault is held to its budget.

use phizz_harness::{CASE_BUDGET, Campaign, Engine, Generated, Hunt};

#[test]
fn every_fault_is_caught_blamed_and_reduced() {
    let campaign = Campaign::new(Engine);
    let hunts: Vec<Hunt> = Engine::faults()
        .map(|fault| campaign.hunt(fault, Generated::new(1, CASE_BUDGET)).unwrap())
        .collect();
    let describe = |hunt: &Hunt| {
        format!(
            "{}: {}",
            hunt.fault.name,
            hunt.finding.as_ref().map_or("missed".to_owned(), |finding| finding.print(None))
        )
    };
    let missed: Vec<String> = hunts.iter().filter(|hunt| !hunt.is_caught()).map(describe).collect();
    assert!(missed.is_empty(), "{}", missed.join("\n"));

    let mut sizes: Vec<usize> = hunts
        .iter()
        .flat_map(|hunt| &hunt.finding)
        .map(|finding| finding.case.function.size())
        .collect();
    sizes.sort_unstable();
    assert!(sizes[sizes.len() / 2] <= 12, "{sizes:?}");
}
