//! The selector's rules, as data: combines, legalisations and patterns.
//!
//! They are written in the `.rules` files beside this one, whose notation `docs/isel.md` describes.
//! The matcher, the proofs in the test suite and the fuzzer's generator all read them from here.

mod constants;
mod operator;
mod syntax;
mod template;
mod typing;

pub use constants::Constants;
pub use operator::{Key, Operator};

pub use super::instantiate::on_condition;

use super::matcher::Matcher;
use phizz_ir::target::{InstructionInfo, Target};
use phizz_ir::{TargetOp, Type};
use phizz_x64::Cond;
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock, OnceLock};
use strum::{EnumCount, EnumIter, IntoEnumIterator, IntoStaticStr};

/// The most variables that one rule has.
pub const MAX_VARIABLES: usize = 4;

/// A list of rules that serve one purpose. The first that fits is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Table {
    /// From operations to simpler ones.
    Combine,
    /// From an operation that no pattern covers to ones that are covered.
    Legalise,
    /// From operations to the instructions that give their value or have their effect.
    Pattern,
    /// From an `i1` to instructions that set the flags, and a condition on those.
    Condition,
    /// From an `i64` that is used as an address to a memory operand.
    Address,
}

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
    pub guards: Vec<Term>,
    /// What the source binds.
    pub variables: Vec<Variable>,
}

/// Something that a rule's source binds.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// Its type.
    pub ty: Type,
    /// What it may stand for.
    pub sort: Sort,
}

/// What a variable may stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// `x`: any value.
    Value,
    /// `#c`: a number.
    Number,
    /// `@slot`: the address of a stack slot.
    Slot,
    /// `@symbol`: the address of a symbol or block.
    Symbol,
    /// `@test`: the result of a comparison or of an overflow test.
    Test,
}

/// A typed tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    /// What its root is.
    pub form: Form,
    /// The type of its value. For a store, that of the value stored.
    pub ty: Type,
    /// Whether it can be worked out while compiling.
    pub is_constant: bool,
    /// Its subtrees.
    pub inputs: Vec<Term>,
}

/// The root of a [`Term`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The variable with this index.
    Variable(usize),
    /// A bit pattern.
    Literal(u128),
    /// An operator on its inputs. Among instructions, only moves and constant expressions.
    Apply(Operator),
    /// `once(node)` in a source: the node has no other use.
    Once,
    /// `zeros(x)`: the bits that are known to be 0 in the variable with this index.
    Zeros(usize),
    /// `ones(x)`: the bits that are known to be 1.
    Ones(usize),
    /// An instruction, standing for its def with this index, or for its flags where flags are read.
    Instruction(TargetOp, usize),
    /// `choose(if_true, if_false, flags(c))`: the pseudo-instruction that becomes a branch and a PHI.
    Choose,
    /// `flags(c)` or `flags_not(c)`: what the condition table gives for `c`. The instruction that
    /// reads it takes on that condition, or its opposite.
    Flags {
        /// Whether it takes the opposite.
        inverted: bool,
    },
    /// `when.COND(instruction)`: the result of a condition rule.
    When(Cond),
    /// `at(a)`: what the address table gives for `a`.
    At,
    /// `mem(base, index, shift, displacement)`.
    Memory,
    /// `none`: a missing base or index.
    None,
}

impl Table {
    /// Its rules, in order.
    pub fn rules(self) -> &'static [Rule] {
        self.matcher().rules()
    }

    /// Its matcher, which is compiled when it is first asked for.
    #[inline]
    pub(super) fn matcher(self) -> &'static Matcher {
        static MATCHERS: [OnceLock<Matcher>; Table::COUNT] = [const { OnceLock::new() }; _];
        MATCHERS[self as usize].get_or_init(|| Matcher::new(self.read()))
    }

    fn file(self) -> &'static str {
        match self {
            Self::Combine => include_str!("combine.rules"),
            Self::Legalise => include_str!("legalise.rules"),
            Self::Pattern => include_str!("pattern.rules"),
            Self::Condition => include_str!("condition.rules"),
            Self::Address => include_str!("address.rules"),
        }
    }

    /// The rules are part of the program, so a mistake in them is a panic.
    fn read(self) -> Vec<Rule> {
        let mut rules = Vec::new();
        template::unroll(self.file(), |line| {
            let counter = CATALOGUE.counters[self as usize][rules.len()];
            let rule = syntax::parse_entry(line.text)
                .and_then(|entry| typing::check(self, &entry, line.default_type, counter));
            let name: &str = self.into();
            rules.push(rule.unwrap_or_else(|why| panic!("{name}.rules:{}: {why}", line.number)));
        });
        rules
    }
}

/// The rules' names, which every run needs for its counters and which take no parsing to find.
#[derive(Default)]
struct Catalogue {
    names: Vec<String>,
    /// For each rule of each table, the index of its name.
    counters: [Vec<usize>; Table::COUNT],
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let Catalogue { mut names, mut counters } = Catalogue::default();
    for table in Table::iter() {
        let mut seen = FxHashMap::<String, usize>::default();
        template::unroll(table.file(), |line| {
            let name = line.text.split_once(':').map_or(line.text, |(name, _)| name);
            counters[table as usize].push(seen.get(name).copied().unwrap_or_else(|| {
                seen.insert(name.to_owned(), names.len());
                names.push(format!("{}.{}", <&str>::from(table), name.replace('_', "-")));
                names.len() - 1
            }));
        });
    }
    Catalogue { names, counters }
});

pub(super) fn counter_names() -> &'static [String] {
    &CATALOGUE.names
}

impl Rule {
    /// The name of its counter, which it shares with its other widths.
    pub fn name(&self) -> &'static str {
        &CATALOGUE.names[self.counter]
    }
}

static TARGET: LazyLock<Arc<Target>> = LazyLock::new(phizz_x64::target);

/// The operands and meaning of an instruction.
#[inline]
pub fn describe(op: TargetOp) -> &'static InstructionInfo {
    &TARGET.instructions[op]
}
