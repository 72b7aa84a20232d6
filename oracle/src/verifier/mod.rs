//! Checks that a function is well formed, and that what is claimed of it is true.
//!
//! The input may be anything that the IR's API can build. Each check relies only on those before
//! it, and whatever passes them all can be indexed blindly. `docs/verifier.md` lists the rules.

mod assignment;
mod banks;
mod blocks;
mod claims;
mod constraints;
mod flow;
mod frame;
mod intervals;
mod live_variables;
mod loops;
mod operands;
mod physical;
mod rule;
mod shapes;
mod slot_indexes;
mod subject;
mod symbols;
mod values;
mod violation;

pub use claims::*;
pub use rule::Rule;
pub use symbols::verify_symbols;
pub use violation::{Place, Violation};

use crate::analysis::{Liveness, Span};
use phizz_ir::{Function, OperandFlags, Properties, Symbols};
use subject::Subject;
use violation::Verdict;

/// The verifier's working memory. Use one for function after function: it then allocates nothing.
#[derive(Default)]
pub struct Verifier {
    walk: blocks::Walk,
    physical: physical::Registers,
    loops: loops::Nest,
    liveness: Liveness,
    spans: Vec<Span>,
    live_variables: live_variables::LiveVariables,
    slot_indexes: slot_indexes::SlotIndexes,
    intervals: intervals::Intervals,
    assignment: assignment::Assignment,
}

impl Verifier {
    /// Checks one function. [`verify_symbols`] checks the rest of its module.
    pub fn verify(&mut self, symbols: &Symbols, function: &Function) -> Result<(), Violation> {
        self.verify_with_claims(symbols, function, &Claims::default())
    }

    /// Checks one function, and the analyses that a pass says it kept up to date.
    pub fn verify_with_claims(
        &mut self,
        symbols: &Symbols,
        function: &Function,
        claims: &Claims,
    ) -> Result<(), Violation> {
        self.check(Subject { symbols, function }, claims).map_err(|violation| *violation)
    }

    fn check(&mut self, subject: Subject<'_>, claims: &Claims) -> Verdict {
        let function = subject.function;
        symbols::check_header(subject)?;
        self.walk.run(subject)?;
        let blocks::Walk { flow, values, operands, .. } = &mut self.walk;
        if function.properties.contains(Properties::SSA) || claims.dominators.is_some() {
            flow.compute_dominators(function);
        }
        values.check_reads(subject, flow)?;
        if function.target.is_some() {
            self.physical.check(subject)?;
        }
        if subject.is(Properties::FRAMED) {
            frame::check_frame(subject)?;
        }
        if let Some(claimed) = &claims.dominators {
            flow.check_dominators(subject, claimed)?;
        }
        if let Some(claimed) = &claims.loops {
            self.loops.check(subject, claimed)?;
        }
        let has_flags = operands.flags_seen.intersects(OperandFlags::LIVENESS);
        self.check_liveness(subject, claims, has_flags)
    }

    fn check_liveness(
        &mut self,
        subject: Subject<'_>,
        claims: &Claims,
        has_flags: bool,
    ) -> Verdict {
        let check_flags = has_flags || claims.live_variables.is_some();
        if check_flags || claims.live_intervals.is_some() {
            self.liveness.compute(subject.function);
            self.liveness.spans(subject.function, &mut self.spans);
        }
        if check_flags {
            self.live_variables.check(subject, &self.spans, claims.live_variables.as_ref())?;
        }
        if let Some(claimed) = &claims.live_intervals {
            self.slot_indexes.check(subject, claimed)?;
            self.intervals.check(subject, &self.slot_indexes, &self.spans, &claimed.segments)?;
            if let Some(chosen) = &claims.assignment {
                self.assignment.check(subject, &self.slot_indexes, &claimed.segments, chosen)?;
            }
        }
        Ok(())
    }
}
