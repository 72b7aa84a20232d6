//! Formulas over bit vectors, and a solver that says whether one can be true.
//!
//! [`Formulas`] is a [`Domain`](phizz_ir::semantics::Domain), so the meaning of any operation or
//! target instruction can be asked about:
//!
//! ```
//! use phizz_ir::Width;
//! use phizz_ir::semantics::Alu;
//! use phizz_oracle::prover::smt::{Answer, Formulas, Solver};
//!
//! let (mut formulas, byte) = (Formulas::default(), Width::of(8));
//! let x = formulas.variable(byte);
//! let mut alu = Alu::new(&mut formulas, byte);
//! let (one, doubled) = (alu.constant(1), alu.add(x, x));
//! let shifted = alu.shl(x, one);
//! let difference = alu.xor(doubled, shifted);
//! let differ = alu.any(difference);
//! assert_eq!(Solver::default().check(&formulas, differ), Answer::Never);
//! ```

mod formulas;
mod query;
mod text;
mod trials;
#[cfg(feature = "z3")]
mod z3;

pub use formulas::{Formula, Formulas};
#[cfg(feature = "z3")]
pub use z3::is_unsatisfiable;

use query::Query;
use rustc_hash::FxHashMap;

/// Whether this build has Z3.
pub const HAS_Z3: bool = cfg!(feature = "z3");

/// How many answers are remembered.
const REMEMBERED: usize = 50_000;

/// Whether a bit can be 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It is 0 for every value of the variables.
    Never,
    /// It is 1 for these values.
    Example(Model),
    /// It takes Z3 to tell, and this build has none or its limit is 0.
    NeedsZ3,
    /// Z3 reached its resource limit.
    TooHard,
}

/// A value for each variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Model(FxHashMap<Formula, u128>);

impl Model {
    /// The value of `variable`. One that did not matter is 0.
    pub fn value(&self, variable: Formula) -> u128 {
        self.0.get(&variable).copied().unwrap_or_default()
    }
}

/// An [`Answer`] whose example lists the variables of a [`Query`] in order.
#[derive(Clone)]
enum Outcome {
    Never,
    Example(Vec<u128>),
    Open,
}

/// Tries a formula on likely values, or on all if they are few, and then asks Z3.
pub struct Solver {
    /// How much Z3 may spend on one query, in its own units, which do not depend on the machine.
    /// With 0 it is never asked, and the answers are those of a build without it.
    pub limit: u32,
    /// If set, each new query that takes Z3 is added here as SMT-LIB text.
    pub queries: Option<Vec<String>>,
    /// Each with the last round that paid for it, if it took Z3.
    outcomes: FxHashMap<Query, (Outcome, Option<u64>)>,
    round: u64,
    spent: usize,
}

impl Default for Solver {
    fn default() -> Self {
        Self {
            limit: Self::DEFAULT_LIMIT,
            queries: None,
            outcomes: FxHashMap::default(),
            round: 0,
            spent: 0,
        }
    }
}

impl Solver {
    /// About a second's work.
    pub const DEFAULT_LIMIT: u32 = 4_000_000;

    /// Whether Z3 is ever asked.
    pub const fn uses_z3(&self) -> bool {
        HAS_Z3 && self.limit > 0
    }

    /// Starts counting what is [spent](Solver::spent) afresh.
    pub(super) fn start_round(&mut self) {
        (self.round, self.spent) = (self.round + 1, 0);
        if self.outcomes.len() > REMEMBERED {
            self.outcomes.clear();
        }
    }

    /// The size of the distinct queries of this round that take Z3. One that is remembered from an
    /// earlier round counts too, so that a verdict does not depend on what came before it.
    pub(super) fn spent(&self) -> usize {
        self.spent
    }

    /// Whether `bit`, a formula of one bit, can be 1.
    pub fn check(&mut self, formulas: &Formulas, bit: Formula) -> Answer {
        self.answer(formulas, bit, false)
    }

    /// Like [`Solver::check`], but the example does not depend on what was asked before.
    pub fn find_example(&mut self, formulas: &Formulas, bit: Formula) -> Answer {
        self.answer(formulas, bit, true)
    }

    fn answer(&mut self, formulas: &Formulas, bit: Formula, is_repeatable: bool) -> Answer {
        let (mut query, variables) = Query::new(formulas, bit);
        (query.limit, query.is_repeatable) = (self.limit, is_repeatable);
        let (size, uses_z3) = (query.nodes.len(), self.uses_z3());
        let (outcome, paid) = self.outcomes.entry(query).or_insert_with_key(|query| {
            trials::try_values(query).map(|outcome| (outcome, None)).unwrap_or_else(|| {
                self.queries.iter_mut().for_each(|queries| queries.push(query.to_string()));
                let outcome = cfg_select! {
                                    feature = "z3" => { z3::solve(query) }
                                    _ => { Outcome::Open }
                };
                (outcome, Some(u64::MAX))
            })
        });
        if paid.as_mut().is_some_and(|round| std::mem::replace(round, self.round) != self.round) {
            self.spent += size;
        }
        match outcome {
            Outcome::Never => Answer::Never,
            Outcome::Example(values) => {
                Answer::Example(Model(variables.into_iter().zip(values.iter().copied()).collect()))
            }
            Outcome::Open if uses_z3 => Answer::TooHard,
            Outcome::Open => Answer::NeedsZ3,
        }
    }
}
