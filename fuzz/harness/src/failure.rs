//! What went wrong in one case.

use crate::{Case, Name, Subject};
use phizz_ir::{Function, Inst, Symbols};
use phizz_oracle::verifier::{Place, Violation};
use std::fmt;
use std::sync::Arc;
use strum::{Display, EnumString, IntoStaticStr};

/// The kinds of finding.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// The output does something that the input could not.
    Miscompile,
    /// The output breaks a rule.
    Verifier,
    /// The pass panics.
    Crash,
    /// The pass does not end.
    Hang,
}

/// Who saw a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Oracle {
    /// The interpreter, on one of the case's inputs.
    Interpreter,
    /// The verifier.
    Verifier,
    /// The prover, on an input that it found.
    Prover,
    /// A second run of the pass that should have given the same output.
    Metamorphic,
    /// Another compiler's code, as it ran.
    Execution,
    /// The processor, on one of the case's inputs.
    Native,
    /// The guard that catches panics and hangs.
    Guard,
}

/// What two failures must share to count as the same finding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// The [variant](crate::Subject::variant) of the subject.
    pub subject: String,
    /// The first pass after which something broke.
    pub pass: Name,
    /// How it broke.
    pub kind: Kind,
    /// The broken rule, or where the panic came from. Most miscompiles and all hangs have none.
    pub cause: Option<Name>,
}

/// What was expected of a pass's output, and what it does instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// It behaves differently.
    Behaviour {
        /// The index of the case's input on which it does.
        input: usize,
        /// What the function did before any pass.
        expected: String,
        /// What it does now.
        actual: String,
    },
    /// Anything else, in words.
    Message(String),
}

/// The first thing that broke in a case.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What makes it this finding and not another.
    pub identity: Identity,
    /// The position of the pass in the plan.
    pub step: usize,
    /// Who saw it.
    pub oracle: Oracle,
    /// What they saw.
    pub evidence: Evidence,
    /// The function that the pass was given, unless that is the case's own.
    pub input: Option<Function>,
    /// The function that the pass left, if it got that far.
    pub output: Option<Function>,
    /// The symbols that the output refers to: the case's, and any that the passes added.
    pub symbols: Arc<Symbols>,
    /// The instruction of the output at which it shows.
    pub inst: Option<Inst>,
}

/// What an oracle says of one pass: a [`Failure`] that has no place in a plan yet.
#[derive(Clone, Debug)]
pub struct Symptom {
    /// The pass to blame, if the plan's is made of many.
    pub inner_pass: Option<Name>,
    /// How the pass broke.
    pub kind: Kind,
    /// What tells it from other failures of this kind in the pass.
    pub cause: Option<Name>,
    /// Who saw it.
    pub oracle: Oracle,
    /// What they saw.
    pub evidence: Evidence,
    /// The function that the pass left, if it got that far.
    pub output: Option<Function>,
    /// The instruction of the output at which it shows.
    pub inst: Option<Inst>,
}

/// A symptom, with the position in the plan of the pass that has it.
pub type Blame = (usize, Box<Symptom>);

impl Symptom {
    /// A symptom that is described in words.
    pub fn new(kind: Kind, oracle: Oracle, cause: Option<Name>, message: String) -> Box<Self> {
        Box::new(Self {
            inner_pass: None,
            kind,
            cause,
            oracle,
            evidence: Evidence::Message(message),
            output: None,
            inst: None,
        })
    }

    /// A miscompile that shows on the case's input with this index.
    pub fn miscompile(oracle: Oracle, input: usize, expected: String, actual: String) -> Box<Self> {
        let evidence = Evidence::Behaviour { input, expected, actual };
        Box::new(Self {
            inner_pass: None,
            kind: Kind::Miscompile,
            cause: None,
            oracle,
            evidence,
            output: None,
            inst: None,
        })
    }

    /// A rule that `output` breaks.
    pub fn violation(violation: Violation, output: &Function) -> Box<Self> {
        let inst = if let Place::Inst(inst) = violation.place { Some(inst) } else { None };
        let rule = <&str>::from(violation.rule).into();
        Self::new(Kind::Verifier, Oracle::Verifier, Some(rule), violation.message)
            .shown_in(output, inst)
    }

    /// This symptom, blamed on a pass within the one that the plan names.
    #[must_use]
    pub fn within(mut self: Box<Self>, pass: Name) -> Box<Self> {
        self.inner_pass = Some(pass);
        self
    }

    /// This symptom, as it shows in `output` at `inst`.
    #[must_use]
    pub fn shown_in(mut self: Box<Self>, output: &Function, inst: Option<Inst>) -> Box<Self> {
        (self.output, self.inst) = (Some(output.clone()), inst);
        self
    }

    pub(crate) fn at(
        self,
        step: usize,
        subject: &dyn Subject,
        case: &Case,
        symbols: &Arc<Symbols>,
    ) -> Box<Failure> {
        let Self { inner_pass, kind, cause, oracle, evidence, output, inst } = self;
        let pass = inner_pass.unwrap_or_else(|| case.plan.passes[step].clone());
        let identity = Identity { subject: subject.variant(&case.plan), pass, kind, cause };
        Box::new(Failure {
            input: None,
            identity,
            step,
            oracle,
            evidence,
            output,
            symbols: Arc::clone(symbols),
            inst,
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Identity { pass, kind, cause, .. } = &self.identity;
        match kind {
            Kind::Verifier => write!(f, "broken rule after {pass}")?,
            _ => write!(f, "{kind} in {pass}")?,
        }
        if let Some(cause) = cause {
            write!(f, " ({cause})")?;
        }
        match &self.evidence {
            Evidence::Behaviour { expected, actual, .. } => {
                write!(f, "\n  expected: {expected}\n  actual:   {actual}")
            }
            Evidence::Message(message) => write!(f, "\n  {message}"),
        }
    }
}
