//! What becomes of a finding, shown with an injected fault.

use crate::support::{SWAP, Sandbox};
use phizz::generator::Choices;
use phizz::targets::{Runner, Target};
use phizz::{Guard, Plan};

const FAULT: &str = "split-keeps-phi-predecessor";

#[test]
fn a_finding_is_saved_replayed_reduced_and_known() {
    let (sandbox, fuzz) =
        (Sandbox::new(), format!("fuzz --cases 100 --passes split-edges --fault {FAULT} --json"));
    let finding = sandbox.run(1, &fuzz).json()["findings"][0].take();
    assert_eq!((&finding["pass"], &finding["kind"]), (&"split-edges".into(), &"verifier".into()));
    assert!(finding["instructions"].as_u64().unwrap() <= 12);

    let file = finding["file"].as_str().unwrap();
    assert!(sandbox.read(file).contains(&format!("phizz replay {file}")));
    sandbox.run(1, &format!("replay {file}")).says("broken rule after split-edges");
    sandbox.run(0, &format!("replay {file} --fault none"));
    sandbox.run(0, &format!("reduce {file}")).says(FAULT);

    let again = sandbox.run(0, &format!("{fuzz} --known findings")).json();
    assert_eq!(
        (again["findings"].get(0), &again["known"][0]["pass"]),
        (None, &"split-edges".into())
    );
}

#[test]
fn faults_reports_how_soon_one_is_caught() {
    let sandbox = Sandbox::new();
    let fault = sandbox.run(0, &format!("faults --seed 1 --fault {FAULT} --json")).json()["faults"]
        [0]
    .take();
    assert_eq!(
        (&fault["name"], &fault["caught"], &fault["oracle"]),
        (&FAULT.into(), &true.into(), &"verifier".into())
    );
    sandbox.run(1, &format!("faults --fault {FAULT} --cases 0")).says("MISSED");
    sandbox.run(0, "faults --list").says(FAULT);
}

#[test]
fn a_case_must_catch_the_fault_that_it_claims() {
    let sandbox = Sandbox::with("claim.pz", format!("{SWAP}!catches split-skips-jump-table\n"));
    sandbox.run(1, "replay claim.pz").says("does not catch");
}

#[test]
fn a_fuzzers_artifact_replays_and_reduces() {
    let mut runner =
        Runner::new(Target::PassOrders, Plan::default().with_fault(FAULT), Guard::DEFAULT_TIMEOUT)
            .unwrap();
    let mut choices = Choices::seeded(1, 0);
    let mut inputs =
        (0..1000).map(|_| (0..1024).map(|_| choices.word() as u8).collect::<Vec<u8>>());
    let (sandbox, bytes) =
        (Sandbox::new(), inputs.find(|bytes| runner.run(bytes).is_err()).unwrap());
    for path in ["artifacts/pass_orders/crash-1", "pass_orders/SIGABRT.PC.1.fuzz", "crash-moved"] {
        sandbox.write(path, &bytes);
        sandbox.run(0, &format!("replay {path}"));
        sandbox.run(1, &format!("replay {path} --fault {FAULT}"));
        sandbox.run(0, &format!("reduce {path} --fault {FAULT} -o reduced.pz"));
        sandbox.run(1, "replay reduced.pz");
    }
}
