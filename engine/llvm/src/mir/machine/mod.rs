//! What is known of one of LLVM's targets. It all comes from the text files in `targets/`.

mod parse;
mod rule;

pub use rule::Rule;

use phizz_ir::SourceError;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::LazyLock;

macro_rules! descriptions {
    ($($name:literal),*) => {
        [$(concat!(
            include_str!(concat!("../../../targets/generated/", $name, ".txt")),
            include_str!(concat!("../../../targets/", $name, ".txt")),
        )),*]
    };
}

const GENERIC: [&str; 1] = descriptions!("generic");
const BUILT_IN: [&str; 3] = descriptions!("x86_64", "aarch64", "riscv64");

/// A range of bits in a register.
pub type Bits = Range<u32>;

/// The targets that machine IR can be read for.
#[derive(Clone, Debug)]
pub struct Machines(Vec<Machine>);

impl Machines {
    /// x86-64, AArch64 and RISC-V.
    pub fn built_in() -> &'static Self {
        static MACHINES: LazyLock<Machines> = LazyLock::new(|| {
            let mut machines = Machines(Vec::new());
            BUILT_IN.iter().for_each(|text| machines.add(text).expect("the description is valid"));
            machines
        });
        &MACHINES
    }

    /// Adds the target that `text` describes, or adds to the one of that name.
    pub fn add(&mut self, text: &str) -> Result<(), SourceError> {
        let name = parse::target_name(text)?;
        if self.0.iter().all(|machine| machine.name != name) {
            let mut machine = Machine { name: name.into(), ..Machine::default() };
            parse::add(&mut machine, GENERIC[0]).expect("the description is valid");
            self.0.push(machine);
        }
        let machine = self.0.iter_mut().find(|machine| machine.name == name);
        parse::add(machine.expect("it has just been added"), text)
    }

    /// Every target, with the latest first.
    pub fn iter(&self) -> impl Iterator<Item = &Machine> {
        self.0.iter().rev()
    }

    /// The target for a triple such as `x86_64-linux-gnu`.
    pub fn for_triple(&self, triple: &str) -> Result<&Machine, String> {
        let architecture = triple.split('-').next().unwrap_or_default();
        let found =
            self.iter().find(|machine| machine.architectures.iter().any(|it| it == architecture));
        found.ok_or_else(|| format!("no target is described for `{triple}`"))
    }
}

/// One target.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// The name that its description gives it.
    pub name: String,
    architectures: Vec<String>,
    pub(super) roots: Vec<Root>,
    registers: FxHashMap<String, Register>,
    classes: FxHashMap<String, u32>,
    pub(super) subregisters: FxHashMap<String, (Bits, Rest)>,
    /// The registers that each mask preserves.
    pub(super) masks: FxHashMap<String, Vec<Register>>,
    pub(super) callee_saved: Vec<Register>,
    pub(super) callee_saved_names: Vec<String>,
    /// Where the unwinder leaves its values.
    pub(super) exception: Vec<Register>,
    /// The operands that follow a stack object when they address its first byte.
    pub(super) slot_address: Vec<String>,
    pub(super) opcodes: FxHashMap<String, Facts>,
    pub(super) ignored: FxHashSet<String>,
    pub(super) transfers: FxHashSet<String>,
    pub(super) moves: FxHashSet<String>,
    pub(super) inverses: FxHashMap<String, String>,
    pub(super) folds: FxHashMap<String, Fold>,
    pub(super) rules: FxHashMap<String, Vec<Rule>>,
}

/// A register that is part of no other.
#[derive(Clone, Debug)]
pub struct Root {
    pub name: String,
    pub width: u32,
    /// It holds a value from the start, and calls keep it.
    pub reserved: bool,
    /// It is only read and written whole.
    pub status: bool,
    /// It reads as zero.
    pub zero: bool,
}

/// A physical register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    pub root: usize,
    pub bits: Bits,
    pub rest: Rest,
}

impl Register {
    pub fn contains(&self, other: &Self) -> bool {
        self.root == other.root
            && self.bits.start <= other.bits.start
            && other.bits.end <= self.bits.end
    }
}

/// What writing a part does to the bits above it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    #[default]
    Kept,
    Lost,
    /// An instruction zeroes them, and a copy loses them.
    Cleared,
    /// An instruction zeroes them, and so does a copy that is not optimised away.
    Zeroed,
}

/// What an opcode does besides computing its results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Unknown,
    Pure,
    Reads,
    Effects,
    Call,
    Return,
    Branch,
}

/// What is known of an opcode. Operands are counted from its first def.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub kind: Kind,
    pub barrier: bool,
    pub commutes: bool,
    /// How many implicit operands it always has. Any others only record liveness.
    pub implicit: usize,
    /// How many explicit operands it always has. Any others are named by the convention.
    pub operands: Option<usize>,
    /// Each def that shares its register with an input, and that input.
    pub ties: SmallVec<[(usize, usize); 1]>,
    /// How many low bits of each operand count, or zero for all.
    pub widths: SmallVec<[u32; 4]>,
    /// The operand that is a condition, which its lowest bit negates.
    pub condition: Option<usize>,
    /// The two operands between which the condition chooses.
    pub selects: Option<(usize, usize)>,
}

/// How an opcode is another one, with memory in the place of a register.
#[derive(Clone, Debug)]
pub struct Fold {
    pub plain: String,
    /// Which operand the address starts at.
    pub at: usize,
    pub width: u32,
    pub loads: bool,
    pub stores: bool,
}

impl Machine {
    /// The registers that `name` stands for: one, or the members of a tuple such as `q0_q1`.
    pub(super) fn registers(&self, name: &str) -> Option<SmallVec<[Register; 1]>> {
        match self.registers.get(name) {
            Some(register) => Some([register.clone()].into()),
            None => name.split('_').map(|member| self.registers.get(member).cloned()).collect(),
        }
    }

    /// LLVM names the classes that it infers after the one that they are a part of.
    pub(super) fn class_width(&self, name: &str) -> Option<u32> {
        let stem = name.split("_with_").next()?.split("_and_").next()?;
        self.classes.get(name).or(self.classes.get(stem)).copied()
    }
}
