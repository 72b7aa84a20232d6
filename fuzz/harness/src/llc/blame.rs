//! Finds the pass of `llc` that miscompiles a case.
//!
//! Leaving passes out only shows which one it takes to bring a bug out, and some cannot be left
//! out. So a pass whose machine IR is shown to be wrong comes first.

use super::batch::{Outcome, Runner, cases_text};
use super::diagnostics::{WHOLE_PROGRAM, pass_name};
use super::program::has_outputs;
use super::stops::{REARRANGING, refutes};
use super::toolchain::PATIENCE;
use super::trial::Trial;
use crate::Case;
use phizz_ir::{Function, Opcode};

/// The selectors that can be switched off, in favour of SelectionDAG.
const SELECTORS: [&str; 2] = ["global-isel", "fast-isel"];
/// The pass on LLVM IR that carries the output of an asm goto to its labels.
const PREPARES_OUTPUTS: &str = "callbrprepare";

impl Runner {
    /// The pass to blame for a case that is known to differ when it is compiled alone.
    pub fn blame(&mut self, trial: &Trial<'_>) -> String {
        let text = cases_text(&self.toolchain, &[trial]).unwrap_or_default();
        if self.loses_an_output(trial, &text) {
            return PREPARES_OUTPUTS.into();
        }
        let (llc, pipeline) = (&self.toolchain.llc, &self.toolchain.pipeline);
        let mut checked =
            REARRANGING.into_iter().filter(|pass| pipeline.iter().any(|it| it == pass));
        if let Some(pass) = checked.find(|pass| refutes(llc, pass, &text) == Ok(true)) {
            return pass.into();
        }
        // A limit that leaves this pass out leaves its markers in the code, which is then wrong.
        if text.contains("@llvm.lifetime.") {
            let uncoloured = self.toolchain.llc.tool.with(["-no-stack-coloring"]);
            if matches!(self.run_alone(&uncoloured, trial), Outcome::Agrees) {
                return "stack-coloring".into();
            }
        }
        let passes = self.optional_passes(&text);
        if !passes.is_empty() && !self.differs(trial, 0) {
            return self
                .bisect(trial, passes.len())
                .map_or(WHOLE_PROGRAM, |index| &passes[index])
                .into();
        }
        let cures = |selector: &&str| {
            let llc = self
                .toolchain
                .llc
                .tool
                .retaining(|word| !word.trim_start_matches('-').starts_with(selector));
            matches!(
                self.run_alone(&llc.with([format!("-{selector}=false"), limit(0)]), trial),
                Outcome::Agrees
            )
        };
        SELECTORS.into_iter().find(cures).unwrap_or(WHOLE_PROGRAM).into()
    }

    /// The index of the first optional pass with which the case is wrong.
    fn bisect(&mut self, trial: &Trial<'_>, passes: usize) -> Option<usize> {
        let (mut good, mut bad) = (0, passes);
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *(if self.differs(trial, middle) { &mut bad } else { &mut good }) = middle;
        }
        (bad < passes || self.differs(trial, bad)).then_some(good)
    }

    /// Whether the case is wrong with only so many of the optional passes.
    fn differs(&mut self, trial: &Trial<'_>, passes: usize) -> bool {
        matches!(
            self.run_alone(&self.toolchain.llc.tool.with([limit(passes)]), trial),
            Outcome::Differs(_)
        )
    }

    /// Each run of a pass that `-opt-bisect-limit` can leave out, in order.
    fn optional_passes(&self, text: &str) -> Vec<String> {
        let llc =
            self.toolchain.llc.tool.with(["-filetype=null".into(), limit(i32::MAX as usize - 1)]);
        let listing = llc.run(text.as_bytes(), PATIENCE).map(|it| it.errors).unwrap_or_default();
        let pass = |line: &str| {
            Some(pass_name(
                line.strip_prefix("BISECT: running pass (")?
                    .split_once(") ")?
                    .1
                    .split_once(" on ")?
                    .0,
            ))
        };
        listing.lines().filter_map(pass).collect()
    }

    /// An output that goes astray leaves whatever a register held, which any later pass may seem
    /// to cause. It is put down to the pass that prepares outputs if that meets an asm goto whose
    /// label is also where it falls through, and the case is right once no output is used.
    fn loses_an_output(&mut self, trial: &Trial<'_>, text: &str) -> bool {
        if !has_outputs(&trial.case.function) {
            return false;
        }
        let stop =
            self.toolchain.llc.tool.with([&format!("-stop-before={PREPARES_OUTPUTS}"), "-o", "-"]);
        let Ok(finished) = stop.expect_success(text.as_bytes(), PATIENCE) else { return false };
        // Machine IR opens with the module, as a block of YAML.
        let output = String::from_utf8_lossy(&finished.output);
        let module = output.trim_start_matches("--- |").split("\n...").next().unwrap_or_default();
        let Ok(imported) = phizz_llvm::read(module) else { return false };
        if !imported.module.functions.iter().any(falls_through_to_a_label) {
            return false;
        }
        let mut bypassed = Case::clone(&trial.case);
        bypassed.plan.options.retain(|option| option.0 != super::program::OUTPUTS);
        bypassed.inputs = trial.performances.iter().map(|it| it.input.clone()).collect();
        let llc = self.toolchain.llc.tool.clone();
        Trial::new(&bypassed, &mut self.stage)
            .is_ok_and(|it| matches!(self.run_alone(&llc, &it), Outcome::Agrees))
    }
}

fn falls_through_to_a_label(function: &Function) -> bool {
    function.all_insts().any(|inst| {
        let goes_on = || {
            let jump = function.next_inst(inst).and_then(|next| function.targets(next).next());
            jump.or(function.fall_through(function.block_of(inst)))
        };
        function.opcode(inst) == Opcode::AsmGoto
            && !function.defs(inst).is_empty()
            && function.targets(inst).any(|label| Some(label) == goes_on())
    })
}

fn limit(passes: usize) -> String {
    format!("-opt-bisect-limit={passes}")
}
