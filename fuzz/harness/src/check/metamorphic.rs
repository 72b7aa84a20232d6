//! Runs the passes again with something changed that must not change their output.

use super::{Checker, run_pass};
use crate::{Blame, Case, Kind, Oracle, Session, Symptom};
use phizz_ir::{Function, Symbols, text};
use std::sync::Arc;

/// The things that must not matter.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum Variation {
    FreshSession,
    DebugMarkers,
    TextRoundTrip,
}

impl Variation {
    fn symptom(self, message: &str, output: &Function) -> Box<Symptom> {
        Symptom::new(
            Kind::Verifier,
            Oracle::Metamorphic,
            Some(<&str>::from(self).into()),
            message.to_owned(),
        )
        .shown_in(output, None)
    }

    fn complaint(self) -> &'static str {
        match self {
            Self::FreshSession => "the output depends on the functions that were compiled before",
            Self::DebugMarkers => "the output differs when the debug markers are left out",
            Self::TextRoundTrip => {
                "the output differs when the input is printed and read back first"
            }
        }
    }
}

impl Checker {
    /// Compares the stages of a clean run with those of each variation.
    pub(super) fn check_reproducible(&mut self, case: &Case) -> Result<(), Blame> {
        let has_markers =
            case.function.all_insts().any(|inst| case.function.opcode(inst).is_debug());
        // A second run on one session makes a dependence on earlier functions show in a lone case.
        let mut session = self.subject.session();
        self.vary(case, Variation::FreshSession, &mut *session)?;
        self.vary(case, Variation::FreshSession, &mut *session)?;
        if has_markers {
            self.vary(case, Variation::DebugMarkers, &mut *session)?;
        }
        self.vary(case, Variation::TextRoundTrip, &mut *session)
    }

    /// Whether the pass before `step`, if there is one, left the function just as it was.
    fn follows_idle_pass(&self, step: usize, case: &Case) -> bool {
        match &self.stages[..step] {
            [] => false,
            [only] => *only == case.function,
            [.., before, last] => last == before,
        }
    }

    fn vary(
        &self,
        case: &Case,
        variation: Variation,
        session: &mut dyn Session,
    ) -> Result<(), Blame> {
        let (mut symbols, mut function) = (Arc::clone(&case.symbols), case.function.clone());
        if variation == Variation::DebugMarkers {
            remove_markers(&mut function);
        }
        for (step, expected) in self.stages.iter().enumerate() {
            let mut run_step = || {
                // What a pass has left as it was has just been read.
                if variation == Variation::TextRoundTrip && !self.follows_idle_pass(step, case) {
                    function = reread(&symbols, &function)
                        .map_err(|message| variation.symptom(&message, &function))?;
                }
                // Cached analyses name instructions by handles, which the text does not keep.
                let starts = step == 0 || variation == Variation::TextRoundTrip;
                let same = run_pass(&self.watch, step, &mut function, |function| {
                    if starts {
                        session
                            .begin(&case.plan, &mut symbols, &case.function)
                            .expect("the same plan has just run");
                    }
                    session.run(&case.plan.passes[step], &mut symbols, function).is_ok()
                        && (function == expected || plain(function) == plain(expected))
                })?;
                if same { Ok(()) } else { Err(variation.symptom(variation.complaint(), expected)) }
            };
            run_step().map_err(|symptom| (step, symptom))?;
        }
        match self.stages.last() {
            Some(last) if variation == Variation::TextRoundTrip => reread(&symbols, last)
                .map(drop)
                .map_err(|message| (self.stages.len() - 1, variation.symptom(&message, last))),
            _ => Ok(()),
        }
    }
}

fn remove_markers(function: &mut Function) {
    let markers: Vec<_> =
        function.all_insts().filter(|&inst| function.opcode(inst).is_debug()).collect();
    markers.into_iter().for_each(|marker| function.remove_inst(marker));
}

/// The code alone: no names, markers or liveness flags, and numbered in order of appearance.
fn plain(function: &Function) -> Function {
    let mut plain = function.clone();
    remove_markers(&mut plain);
    *plain.names_mut() = Default::default();
    for inst in function.all_insts() {
        plain
            .operands_mut(inst)
            .iter_mut()
            .for_each(|operand| *operand = operand.without_liveness());
    }
    plain.renumbered(|symbol| symbol).0
}

/// Prints `function` and reads it back. Without names, its registers and blocks keep their numbers.
pub(crate) fn reread(symbols: &Symbols, function: &Function) -> Result<Function, String> {
    let mut nameless = function.clone();
    *nameless.names_mut() = Default::default();
    let printed = text::print_document(symbols, &[&nameless], &[]);
    let mut module = text::parse_document(&printed, function.target.as_slice())
        .map_err(|error| {
            format!("the printed function does not parse: {}", error.render("printed", &printed))
        })?
        .module;
    let same = |read: &Function| {
        *read == nameless
            || read.renumbered(|symbol| symbol).0 == nameless.renumbered(|symbol| symbol).0
    };
    let read = module.functions.pop().filter(|read| module.symbols == *symbols && same(read));
    read.ok_or_else(|| "the function is another after it is printed and read back".to_owned())
}
