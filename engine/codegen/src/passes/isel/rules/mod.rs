//! The selector's rules, as data: combines, legalisations and patterns.
//!
//! They are written in the `.rules` files beside this one, whose notation `docs/isel.md` describes.
//! The script in `build/` compiles them to the tables that are included here. The matcher, the
//! proofs in the test suite and the fuzzer's generator all read them from those.

mod constants;
mod form;
mod operator;
pub(super) mod steps;

pub use constants::Constants;
pub use form::{Form, MAX_VARIABLES, Sort, Table, Variable};
pub use operator::{Key, Operator};

pub use super::instantiate::on_condition;

use super::matcher::Matcher;
use phizz_ir::Type;
pub use phizz_x64::describe;
use std::marker::PhantomData;
use std::ops::Deref;

mod compiled {
    use super::Form::{self, Apply, Instruction, When};
    use super::steps::{Candidate, Check::*, Step};
    use super::{Key, Matcher, Operator, Rule, Run, Sort, Term, Variable};
    use phizz_ir::{FloatCond, IntCond, Op, TargetOp, Type};
    use phizz_x64::Cond;

    const fn term(form: Form, ty: Type, is_constant: bool, inputs: Run<Term>) -> Term {
        Term { form, ty, is_constant, inputs }
    }

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

/// The name of each rule's counter.
pub(super) const NAMES: &[&str] = compiled::NAMES;

/// One rule, at one width.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(super) counter: usize,
    /// Whether its result is its source, so that it only keeps later rules away.
    pub is_identity: bool,
    /// What it matches.
    pub source: Term,
    /// What that becomes.
    pub result: Term,
    /// Constant expressions that must be 1.
    pub guards: Run<Term>,
    /// What the source binds.
    pub variables: Run<Variable>,
}

impl Rule {
    /// The name of its counter, which it shares with its other widths.
    pub fn name(&self) -> &'static str {
        NAMES[self.counter]
    }
}

/// A typed tree.
#[derive(Clone, Debug)]
pub struct Term {
    /// What its root is.
    pub form: Form,
    /// The type of its value. For a store, that of the value stored.
    pub ty: Type,
    /// Whether it can be worked out while compiling.
    pub is_constant: bool,
    /// Its subtrees.
    pub inputs: Run<Term>,
}

/// A slice of the one table of all terms, or of all variables. It holds no pointer, so the loader
/// has nothing to relocate when the program starts.
#[derive(Clone, Debug)]
pub struct Run<T> {
    start: u16,
    end: u16,
    of: PhantomData<fn() -> T>,
}

impl<T> Run<T> {
    const fn new(start: u16, end: u16) -> Self {
        Self { start, end, of: PhantomData }
    }

    /// Drops the last item, if there is one.
    pub fn pop(&mut self) {
        self.end -= u16::from(self.start < self.end);
    }
}

impl Deref for Run<Term> {
    type Target = [Term];

    #[inline]
    fn deref(&self) -> &[Term] {
        &compiled::TERMS[self.start.into()..self.end.into()]
    }
}

impl Deref for Run<Variable> {
    type Target = [Variable];

    fn deref(&self) -> &[Variable] {
        &compiled::VARIABLES[self.start.into()..self.end.into()]
    }
}

impl<'a> IntoIterator for &'a Run<Term> {
    type Item = &'a Term;
    type IntoIter = std::slice::Iter<'a, Term>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Table {
    /// Its rules, in order.
    pub fn rules(self) -> &'static [Rule] {
        self.matcher().rules
    }

    #[inline]
    pub(super) fn matcher(self) -> &'static Matcher {
        &compiled::MATCHERS[self as usize]
    }
}
