//! Our engine as a subject.

use phizz_codegen::{OPTIONS, PASSES};
use phizz_harness::generator::Choices;
use phizz_harness::*;

#[test]
fn a_short_campaign_is_clean() {
    let campaign = Campaign { stop_at_first_finding: true, ..Campaign::new(Engine) };
    let summary = campaign.fuzz(Generated::new(0, 5000), |_| {}).unwrap();
    assert_eq!(summary.findings.first().map(|finding| finding.print(None)).unwrap_or_default(), "");
    assert_eq!(summary.skipped.first(), None);

    let tally = &summary.tally;
    assert!(
        tally.edges_taken * 10 >= tally.edges * 9,
        "{} of {} edges",
        tally.edges_taken,
        tally.edges
    );
    for pass in ["split-edges", "tail-dup", "phi-elim", "strong-phi-elim"] {
        assert!(tally.passes[pass].changed * 20 >= tally.cases, "{pass}: {:?}", tally.passes[pass]);
    }
}

fn plans(wanted: &Plan) -> Vec<Plan> {
    (0..3000).map(|case| Engine.draw_plan(wanted, &mut Choices::seeded(1, case))).collect()
}

#[test]
fn every_pass_and_every_sample_of_every_option_is_drawn() {
    let plans = plans(&Plan::default());
    plans.iter().for_each(|plan| Engine.validate(plan).unwrap());
    for pass in PASSES {
        assert!(plans.iter().any(|plan| plan.passes.contains(&pass.name.into())), "{}", pass.name);
    }
    for (option, sample) in
        OPTIONS.iter().flat_map(|option| option.samples.iter().map(move |&sample| (option, sample)))
    {
        assert!(
            plans.iter().any(|plan| plan.option(option.name).unwrap_or(option.default) == sample),
            "{}={sample}",
            option.name
        );
    }
}

#[test]
fn what_the_user_fixes_stays_fixed() {
    let wanted =
        Plan { options: vec![("analyses".into(), "loops".into())], ..Plan::new(["split-edges"]) };
    assert!(
        plans(&wanted)
            .iter()
            .all(|plan| plan.passes == wanted.passes && plan.option("analyses") == Some("loops"))
    );
}

#[test]
fn each_pass_can_be_fuzzed_alone() {
    for pass in PASSES {
        let cases = Generated { plan: Plan::new([pass.name]), ..Generated::new(2, 20) };
        let summary = Campaign::new(Engine).fuzz(cases, |_| {}).unwrap();
        assert_eq!((summary.skipped.first(), summary.tally.passes[pass.name].ran), (None, 20));
    }
}
