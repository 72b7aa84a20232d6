//! `fuzz`, `gen`, `passes` and `distill`.

use crate::support::Sandbox;

#[test]
fn a_campaign_is_the_same_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    let [one, two] = [1, 2].map(|jobs| {
        let mut summary = sandbox.run(0, &format!("fuzz --cases 300 --jobs {jobs} --json")).json();
        summary["seconds"].take();
        summary
    });
    assert_eq!(one, two);
    assert_eq!((&one["cases"], &one["findings"]), (&300.into(), &serde_json::json!([])));
    assert!(one["instructions"].as_u64() > Some(15_000) && one["edges_taken"].as_f64() > Some(0.9));
    assert!(
        one["passes"]["split-edges"].as_u64() > Some(0) && one["shapes"]["loop"].as_u64() > Some(0)
    );
    assert!(!sandbox.path("findings").exists());
}

#[test]
fn the_closing_table_names_what_was_not_reached() {
    let output = Sandbox::new()
        .run(0, "fuzz --cases 20 --passes split-edges --without unwinding,indirect-jumps");
    ["split-edges", "edges taken", "not reached: cfg.", "seed 0: 20 cases"]
        .into_iter()
        .for_each(|words| output.says(words));
}

#[test]
fn bad_usage_is_explained() {
    let mistakes = [
        ("fuzz --passes tail-dupe", "there is no pass `tail-dupe`"),
        ("fuzz --passes split-edges,", "there is no pass ``"),
        ("fuzz --option analyses=some", "`some` is not a value of `analyses`"),
        ("fuzz --option colour=red", "there is no option `colour`"),
        ("fuzz --fault none-such", "`none-such`"),
        ("fuzz --subject nobody", "there is no subject `nobody`"),
        ("fuzz --shard 3/2", "expected I/N"),
        ("fuzz --time -1", "-1"),
        ("fuzz --without wings", "the features are loops"),
        ("fuzz --known nowhere", "cannot read nowhere"),
        ("replay", "cannot read corpus"),
    ];
    mistakes
        .into_iter()
        .for_each(|(arguments, words)| Sandbox::new().run(2, arguments).says(words));
}

#[test]
fn a_generated_case_is_a_file_that_replays() {
    let sandbox = Sandbox::new();
    let text = sandbox.run(0, "gen --seed 4 --case 2").stdout;
    assert_eq!(text, sandbox.run(0, "gen --seed 4 --case 2").stdout);
    assert_ne!(text, sandbox.run(0, "gen --seed 4").stdout);
    sandbox.write("case.pz", text);
    sandbox.run(0, "replay case.pz").says("0 failed");
    sandbox.run(0, "gen --seed 4 --emit ll").says("define ");
}

#[test]
fn passes_are_listed_with_their_options() {
    let sandbox = Sandbox::new();
    sandbox.run(0, "passes").says("analyses=none");
    let passes = sandbox.run(0, "passes --json").json()["passes"].take();
    assert!(passes.as_array().unwrap().iter().any(|pass| pass["name"] == "split-edges"));
}

#[test]
fn distilling_twice_adds_nothing() {
    let (sandbox, distill) =
        (Sandbox::with("corpus/README", ""), "distill --passes split-edges --cases 30 --size 30");
    assert!(!sandbox.run(0, distill).last_line().starts_with("added 0"));
    sandbox.run(0, distill).says("added 0 cases");
    sandbox.run(0, "replay").says("0 failed");
}
