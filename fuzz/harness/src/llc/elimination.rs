//! Blames a miscompile by switching parts of `llc` off.
//!
//! This is the last resort: it only shows which part it takes to bring a bug out, and some parts
//! cannot be switched off.

use super::batch::{Outcome, Runner, cases_text};
use super::blame::Culprit;
use super::diagnostics::{Complaint, SELECTION, WHOLE_PROGRAM, pass_name};
use super::toolchain::PATIENCE;
use super::trial::Trial;
use crate::{Kind, Name};
use phizz_llvm::tools::Tool;

/// The selectors that can be switched off, in favour of SelectionDAG.
const SELECTORS: [&str; 2] = ["global-isel", "fast-isel"];

impl Runner {
    /// The culprit of a case, unless its code is right when it is compiled alone.
    pub fn eliminate(&mut self, trial: &Trial<'_>) -> Option<Culprit> {
        let llc = self.toolchain.llc.tool.clone();
        self.differs(&llc, trial).then(|| {
            let optional = self.optional_pass(&llc, trial);
            match optional {
                Some(pass) if pass != SELECTION => Culprit::new(pass),
                // Another way to select changes all that the passes after it see, so it is the
                // weakest clue of all.
                _ => self.broken_rule(&llc, trial).unwrap_or_else(|| {
                    let selector = self.selector(&llc, trial, optional.is_some());
                    Culprit::new(selector.unwrap_or(WHOLE_PROGRAM))
                }),
            }
        })
    }

    /// The first pass with which the code is wrong, unless it is wrong with none.
    fn optional_pass(&mut self, llc: &Tool, trial: &Trial<'_>) -> Option<String> {
        let text = cases_text(&self.toolchain, &[trial]).ok()?;
        // A limit that leaves this pass out leaves its markers in the code, which is then wrong.
        if text.contains("@llvm.lifetime.") && self.agrees(&llc.with(["-no-stack-coloring"]), trial)
        {
            return Some("stack-coloring".into());
        }
        let mut passes = optional_passes(llc, &text);
        if passes.is_empty() || self.differs(&limited(llc, 0), trial) {
            return None;
        }
        let counts: Vec<_> = (1..passes.len()).collect();
        let first = counts.partition_point(|&count| !self.differs(&limited(llc, count), trial));
        Some(passes.swap_remove(first))
    }

    /// The first pass after which LLVM's own verifier objects.
    fn broken_rule(&mut self, llc: &Tool, trial: &Trial<'_>) -> Option<Culprit> {
        let llc = llc.with(["-verify-machineinstrs"]);
        match self.run_to_complaint(&llc, &[trial], |_| true).pop()? {
            Outcome::Fails(Complaint { kind: Some(Kind::Verifier), pass, cause, .. }) => {
                Some(Culprit { pass: pass.into(), cause: cause.map(Name::from) })
            }
            _ => None,
        }
    }

    /// The way of selecting instructions that is at fault, if one seems to be.
    fn selector(&mut self, llc: &Tool, trial: &Trial<'_>, optimises: bool) -> Option<&'static str> {
        if optimises {
            // Wrongly selected code is wrong with either register allocator.
            let other_allocator = llc.with(["-optimize-regalloc=false"]);
            return (!self.agrees(&other_allocator, trial)).then_some(SELECTION);
        }
        SELECTORS.into_iter().find(|selector| {
            let others = llc.retaining(|it| !it.trim_start_matches('-').starts_with(selector));
            self.agrees(&limited(&others, 0).with([format!("-{selector}=false")]), trial)
        })
    }

    pub fn differs(&mut self, llc: &Tool, trial: &Trial<'_>) -> bool {
        matches!(self.run_alone(llc, trial), Outcome::Differs(_))
    }

    fn agrees(&mut self, llc: &Tool, trial: &Trial<'_>) -> bool {
        matches!(self.run_alone(llc, trial), Outcome::Agrees)
    }
}

/// `llc`, with only its first so many optional passes.
fn limited(llc: &Tool, passes: usize) -> Tool {
    llc.with([format!("-opt-bisect-limit={passes}")])
}

/// Each run of a pass that a limit can leave out, in order.
fn optional_passes(llc: &Tool, text: &str) -> Vec<String> {
    let llc = limited(llc, i32::MAX as usize - 1).with(["-filetype=null"]);
    let listing = llc.run(text.as_bytes(), PATIENCE).map(|it| it.errors).unwrap_or_default();
    let pass = |line: &str| {
        let (_, rest) = line.strip_prefix("BISECT: running pass (")?.split_once(") ")?;
        Some(pass_name(rest.split_once(" on ")?.0))
    };
    listing.lines().filter_map(pass).collect()
}
