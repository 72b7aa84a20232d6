//! Each kind of failure is seen, and blamed on the pass that has it.

use crate::support::{SUBTRACTION, case, commute_subtractions};
use phizz_harness::*;
use phizz_ir::{Builder, Definition, Function, Opcode, Signature, Symbols, Type};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A subject in which each pass is named after what it does.
#[derive(Default)]
struct Rogue {
    functions_seen: usize,
}

impl Subject for Rogue {
    fn name(&self) -> &str {
        "rogue"
    }

    fn passes(&self) -> Vec<Name> {
        Vec::new()
    }

    fn session(&self) -> Box<dyn Session> {
        Box::new(Self::default())
    }

    fn is_reproducible(&self) -> bool {
        true
    }
}

impl Session for Rogue {
    fn run(
        &mut self,
        pass: &str,
        symbols: &mut Arc<Symbols>,
        function: &mut Function,
    ) -> Result<(), PassError> {
        let (first, has_marker) = (
            function.after_phis_and_labels(function.entry()),
            function.all_insts().any(|inst| function.opcode(inst).is_debug()),
        );
        let add_dead_code = |function: &mut Function| {
            _ = Builder::at(function, first).value(Opcode::ImplicitDef, Type::I8, &[])
        };
        self.functions_seen += 1;
        match pass {
            "commute" => commute_subtractions(function),
            "drop-return" => function.remove_inst(function.last_inst(function.entry()).unwrap()),
            "panic" => panic!("no good"),
            "grow" => loop {
                add_dead_code(function);
            },
            "block" => loop {
                std::thread::park();
            },
            "refuse" => return Err(PassError::Unsupported("too hard".into())),
            "add-symbol" => {
                let helper = Arc::make_mut(symbols)
                    .define("helper", Definition::Function(Signature::new(&[], &[])));
                let address = function
                    .constant(phizz_ir::Constant::Address(phizz_ir::Base::Symbol(helper), 0));
                Builder::at(function, first).value(Opcode::Copy, Type::Ptr, &[address]);
            }
            "heed-markers" if has_marker => add_dead_code(function),
            "remember" if self.functions_seen > 1 => add_dead_code(function),
            _ => {}
        }
        Ok(())
    }
}

fn check(text: &str, passes: &[&'static str]) -> Result<(), CheckError> {
    let timeout =
        if passes.contains(&"block") { Duration::from_millis(100) } else { Duration::MAX };
    Guard::new(Arc::new(Rogue::default()), timeout)
        .check(&Arc::new(case(text, passes)), Checks::default().with_metamorphic(true))
}

fn failure(text: &str, passes: &[&'static str]) -> Failure {
    match check(text, passes) {
        Err(CheckError::Failed(failure)) => *failure,
        other => panic!("{passes:?} gave {other:?}"),
    }
}

#[test]
fn each_kind_is_blamed_on_its_pass() {
    let kinds = [
        ("commute", Kind::Miscompile),
        ("drop-return", Kind::Verifier),
        ("panic", Kind::Crash),
        ("grow", Kind::Hang),
        ("block", Kind::Hang),
    ];
    for (pass, kind) in kinds {
        let failure = failure(SUBTRACTION, &["idle", pass, "idle"]);
        assert_eq!((&*failure.identity.pass, failure.step, failure.identity.kind), (pass, 1, kind));
    }
}

#[test]
fn a_miscompile_shows_both_behaviours() {
    let Evidence::Behaviour { input: 0, expected, actual } =
        failure(SUBTRACTION, &["commute"]).evidence
    else {
        panic!()
    };
    assert!(expected.ends_with(" 4") && actual.ends_with(" -4"), "{expected} / {actual}");
}

#[test]
fn a_miscompile_is_not_hidden_by_what_follows() {
    for later in ["commute", "panic", "drop-return", "refuse"] {
        let failure = failure(SUBTRACTION, &["commute", later]);
        assert_eq!((failure.step, failure.identity.kind), (0, Kind::Miscompile));
    }
}

#[test]
fn a_pass_may_refuse_a_function_or_add_a_symbol() {
    assert!(
        matches!(check(SUBTRACTION, &["refuse"]), Err(CheckError::Plan(reason)) if reason.0 == "too hard")
    );
    check(SUBTRACTION, &["add-symbol", "idle"]).unwrap();
    let failure = failure(SUBTRACTION, &["add-symbol", "commute"]);
    let output = phizz_ir::text::print_function(&failure.symbols, &failure.output.unwrap());
    assert!(output.contains("@helper"));
}

#[test]
fn output_may_not_depend_on_markers_or_on_earlier_functions() {
    let marked = SUBTRACTION.replace("  return", "  debug var0 %a\n  return");
    assert_eq!(
        failure(&marked, &["heed-markers"]).identity.cause.as_deref(),
        Some("debug-markers")
    );
    assert_eq!(
        failure(SUBTRACTION, &["remember"]).identity.cause.as_deref(),
        Some("fresh-session")
    );
}

#[test]
fn a_malformed_input_reaches_no_pass() {
    let ran = Arc::new(Mutex::new(false));
    let pass = UserPass::new("note", {
        let ran = Arc::clone(&ran);
        move |_| *ran.lock().unwrap() = true
    });
    let case = case("function @f() -> i32 {\n %a: i32 = add %a, 1\n return %a\n}", &["note"]);
    assert!(matches!(
        Checker::new(Arc::new(pass)).check(&case, Checks::default()),
        Err(CheckError::Malformed(_))
    ));
    assert!(!*ran.lock().unwrap());
}
