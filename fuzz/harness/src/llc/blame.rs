//! Finds the pass of `llc` that miscompiles a case.

use super::batch::{Outcome, Runner, cases_text};
use super::diagnostics::{WHOLE_PROGRAM, pass_name};
use super::toolchain::PATIENCE;
use super::trial::Trial;

/// The selectors that can be switched off, in favour of SelectionDAG.
const SELECTORS: [&str; 2] = ["global-isel", "fast-isel"];

impl Runner {
    /// The pass to blame for a case that is known to differ when it is compiled alone.
    pub fn blame(&mut self, trial: &Trial<'_>) -> String {
        let passes = self.optional_passes(trial);
        if !passes.is_empty() && !self.differs(trial, &[limit(0)]) {
            // The case is right with `good` passes, and wrong with `bad`.
            let (mut good, mut bad) = (0, passes.len());
            while bad - good > 1 {
                let middle = good.midpoint(bad);
                *(if self.differs(trial, &[limit(middle)]) { &mut bad } else { &mut good }) =
                    middle;
            }
            // Code that reads what it never wrote may be right by luck.
            let is_steady =
                self.differs(trial, &[limit(bad)]) && !self.differs(trial, &[limit(good)]);
            return if is_steady { passes[good].clone() } else { WHOLE_PROGRAM.into() };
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

    fn differs(&mut self, trial: &Trial<'_>, flags: &[String]) -> bool {
        matches!(self.run_alone(&self.toolchain.llc.tool.with(flags), trial), Outcome::Differs(_))
    }

    /// Each run of a pass that `-opt-bisect-limit` can leave out, in order.
    fn optional_passes(&self, trial: &Trial<'_>) -> Vec<String> {
        let llc =
            self.toolchain.llc.tool.with(["-filetype=null".into(), limit(i32::MAX as usize - 1)]);
        let text = cases_text(&self.toolchain, &[trial]).unwrap_or_default();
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
}

fn limit(passes: usize) -> String {
    format!("-opt-bisect-limit={passes}")
}
