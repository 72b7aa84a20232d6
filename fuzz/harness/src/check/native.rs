//! Running the machine code that a subject has made.

use super::Checker;
use crate::{Blame, Case, Oracle, Symptom};
use phizz_native::{Compiled, Native, Runs, Skip};
use phizz_oracle::interpreter::Image;
use rustc_hash::FxHashMap;

/// The counter of the inputs on which machine code ran and was judged.
pub const RAN_NATIVELY: &str = "native.judged";
/// How the counters of the other inputs start. The reason follows.
pub const NOT_RUN_NATIVELY: &str = "native.skipped.";

#[derive(Default)]
pub(super) struct Processor {
    native: Native,
    counts: FxHashMap<&'static str, u64>,
}

impl Processor {
    pub fn take_counters(&mut self, report: &mut dyn FnMut(&'static str, u64)) {
        self.counts.drain().for_each(|(name, count)| report(name, count));
    }
}

impl Checker {
    pub(super) fn check_natively(&mut self, case: &Case) -> Result<(), Blame> {
        let Some((step, code)) = self.session.machine_code().filter(|_| !self.stages.is_empty())
        else {
            return Ok(());
        };
        let (image, function) = (Image::new(&self.symbols), &self.stages[step]);
        let runs =
            Runs { image: &image, source: &case.function, inputs: &case.inputs, fuel: case.fuel };
        let judged = self.processor.native.check(runs, Compiled { function, code }).map_err(
            |difference| {
                let symptom = Symptom::miscompile(
                    Oracle::Native,
                    difference.input,
                    difference.expected,
                    difference.actual,
                );
                (step, symptom.shown_in(function, None))
            },
        )?;
        for verdict in judged {
            let name = verdict.map_or_else(Skip::counter, |()| RAN_NATIVELY);
            *self.processor.counts.entry(name).or_default() += 1;
        }
        Ok(())
    }
}
