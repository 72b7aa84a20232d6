//! The prover in campaigns, and held against the interpreter.

use phizz_harness::generator::{Choices, Generator};
use phizz_harness::proofs::{Proofs, TrialTally, Trials};
use phizz_harness::{Campaign, CaseFile, Engine, Generated, Given, Oracle, Plan, UserPass};
use phizz_ir::{Function, Opcode};
use std::sync::Arc;

fn try_cases(plan: Plan, count: u64, mutants: usize) -> TrialTally {
    let mut cases = Generated { plan, ..Generated::new(1, count) };
    cases.settings.size = 25;
    let (mut trials, mut generator) = (Trials::new(Arc::new(Engine)), Generator::default());
    for number in 0..count {
        let case = cases.case(number, &Engine, &mut generator);
        let outcome = trials.run(&case, mutants, &mut Choices::seeded(2, number));
        outcome.unwrap_or_else(|unsound| panic!("{unsound}"));
    }
    trials.tally
}

#[test]
fn no_corruption_that_shows_is_proved() {
    let passes = ["lower-switch", "tail-dup", "phi-elim", "two-address", "coalesce", "regalloc"];
    let tally = try_cases(Plan::new(passes), 40, 12);
    assert!(tally.proved > 100 && tally.refuted > 100, "{tally:?}");
}

/// The corpus has, for each fault, a case that catches it.
#[cfg(feature = "faults")]
#[test]
fn no_miscompile_from_an_injected_fault_is_proved() {
    let mut trials = Trials::new(Arc::new(Engine));
    let mut untried: Vec<&str> = Engine::faults().map(|fault| fault.name).collect();
    for (_, file) in crate::corpus::cases() {
        for fault in &file.catches {
            let case = phizz_harness::Case {
                symbols: Arc::new(file.module.symbols.clone()),
                function: file.entry().unwrap().clone(),
                plan: file.plan.clone().with_fault(fault),
                inputs: file.inputs.iter().map(|(input, _)| input.clone()).collect(),
                fuel: 100_000,
            };
            let outcome = trials.run(&case, 0, &mut Choices::seeded(0, 0));
            outcome.unwrap_or_else(|unsound| panic!("{fault}: {unsound}"));
            untried.retain(|name| name != fault);
        }
    }
    assert!(untried.is_empty(), "no case catches {untried:?}");
    assert!(trials.tally.miscompiles > 10, "{:?}", trials.tally);
}

#[test]
fn a_refuted_pass_is_a_finding_with_the_input_that_shows_it() {
    let text = "function @f(%p: ptr, %q: ptr) {\n store %p, 1:i64\n store %q, 2:i64\n return\n}";
    let swap_stores = |function: &mut Function| {
        let is_store = |&inst: &_| matches!(function.opcode(inst), Opcode::Store(_));
        if let [first, second] = function.all_insts().filter(is_store).collect::<Vec<_>>()[..] {
            function.move_inst(second, phizz_ir::Position::Before(first));
        }
    };
    let mut campaign = Campaign::new(UserPass::new("swap", swap_stores));
    campaign.proofs = Some(Proofs::default());
    let summary =
        campaign.check(Given::new("test", CaseFile::parse(text).unwrap()), |_| {}).unwrap();
    assert_eq!(summary.findings[0].failure.oracle, Oracle::Prover);
    assert_eq!(summary.tally.proofs.unwrap().proved, 0);
}
