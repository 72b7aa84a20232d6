//! A small made-up machine: an example of a description, and a target for tests.

use super::{
    ClassInfo, ClobberInfo, Flow, InstructionInfo, Meaning, OperandRule, Step, StepId, Stored,
    Target,
};
use crate::{Bank, Class, Constraint, Effects, IntCond, Op, PReg, Part, TargetOp, Type, Width};
use std::sync::{Arc, LazyLock};

/// The target named `toy`.
///
/// | Registers | Class | |
/// |---|---|---|
/// | `r0`–`r5` | `gpr` | 64 bits, in the bank `int`. Only `r0` and `r1` are in the class `low`. |
/// | `w0`–`w5` | `gpr32` | Their low 32 bits. Writing one clears the rest. |
/// | `l0`–`l5`, `h0`–`h5` | `gpr8` | Their first and second bytes. Writing one keeps the rest. |
/// | `f0`–`f3` | `fpr` | 64 bits, in the bank `float`. |
/// | `zero`, `sp` | | Always 0, and the stack pointer. Both are reserved. |
/// | `flags` | | Bit 0 is *zero* and bit 1 is *carry*. |
///
/// The clobber set `call` holds `r0`–`r2`, `f0`, `f1` and `flags`.
///
/// | Instruction | |
/// |---|---|
/// | `d = movi 5` | |
/// | `d = fmov a` | Moves the bits of a `gpr` to an `f64` in an `fpr`. |
/// | `d, $flags = add a tied(0), b` | |
/// | `d, $flags = shl a tied(0), b fixed($r1)` | Shifts by `b` modulo 64. The flags become undefined. |
/// | `d = div a, b` | Unsigned, with `d` in `low`. Traps if `b` is zero. |
/// | `early_clobber d = madd a, b, c` | `a * b + c`. |
/// | `d = load address`, `store address, a` | 64 bits. |
/// | `$flags = cmp a, b` | Sets *zero* if `a == b`, and *carry* if `a < b`. |
/// | `jz $flags, block` | Also `jnz`, `jc` and `jnc`. |
/// | `d = loop a tied(0), block` | Subtracts one, and branches unless that gives zero. |
/// | `jmp block`, `jtab a, blocks...` | |
pub fn toy() -> Arc<Target> {
    static TOY: LazyLock<Arc<Target>> = LazyLock::new(|| {
        let mut toy = Toy::with_registers();
        toy.add_moves();
        toy.add_arithmetic();
        toy.add_branches();
        Arc::new(toy.target)
    });
    TOY.clone()
}

const WORD: Type = Type::I64;
const FLAGS: Type = Type::int(2);
const BARRIER: Effects = Effects::TERMINATOR.union(Effects::BARRIER);

/// The description so far, and the handles that its instructions need.
struct Toy {
    target: Target,
    gpr: Class,
    low: Class,
    fpr: Class,
    shift_count: PReg,
    flags: PReg,
}

impl Toy {
    fn with_registers() -> Self {
        let mut target = Target { name: "toy".into(), ..Target::default() };
        let [int, float] = ["int", "float"].map(|name| target.banks.push(name.into()));
        let [r, f] = [("r", 6), ("f", 4)].map(|(prefix, count)| {
            let add = |number| target.add_register(&format!("{prefix}{number}"), WORD.width());
            (0..count).map(add).collect::<Vec<_>>()
        });
        let [w, l, h] = [("w", 0, 32), ("l", 0, 8), ("h", 8, 8)].map(|(prefix, offset, bits)| {
            let part = Part { offset, width: Width::of(bits) };
            let add = |(number, &root)| target.add_part(&format!("{prefix}{number}"), root, part);
            r.iter().enumerate().map(add).collect::<Vec<_>>()
        });
        w.iter().for_each(|&reg| target.registers[reg].clears_root = true);
        for (name, constant) in [("zero", Some(0)), ("sp", None)] {
            let reg = target.add_register(name, WORD.width());
            target.registers[reg].reserved = true;
            target.registers[reg].constant = constant;
        }
        let flags = target.add_register("flags", FLAGS.width());
        let registers = [&r[..3], &f[..2], &[flags]].concat();
        target.clobber_sets.push(ClobberInfo { name: "call".into(), registers });

        let mut class = |name: &str, bank: Bank, registers: &[PReg]| {
            let (name, width) = (name.into(), target.registers[registers[0]].part.width);
            target.classes.push(ClassInfo { name, bank, width, registers: registers.into() })
        };
        let (gpr, low) = (class("gpr", int, &r), class("low", int, &r[..2]));
        class("gpr32", int, &w);
        class("gpr8", int, &[l, h].concat());
        let fpr = class("fpr", float, &f);
        Self { target, gpr, low, fpr, shift_count: r[1], flags }
    }

    /// Adds an instruction. `describe` gets one step for each input that is a value.
    fn add(
        &mut self,
        name: &str,
        (defs, inputs): (&[OperandRule], &[OperandRule]),
        effects: Effects,
        describe: impl FnOnce(&mut Meaning, &[StepId]) -> Vec<StepId>,
    ) -> TargetOp {
        let mut meaning = Meaning::default();
        let values =
            inputs.iter().enumerate().filter_map(|(index, rule)| Some((index, rule.ty()?)));
        let values: Vec<_> =
            values.map(|(index, ty)| meaning.step(ty, Step::Input(index))).collect();
        meaning.results = describe(&mut meaning, &values);
        let (name, defs, inputs) = (name.into(), defs.into(), inputs.into());
        let info =
            InstructionInfo { name, defs, inputs, effects, meaning: meaning.into(), inverse: None };
        self.target.instructions.push(info)
    }

    fn add_moves(&mut self) {
        let (word, pure) = (register(self.gpr, WORD), Effects::empty());
        let address = register(self.gpr, Type::Ptr);
        self.add("movi", (&[word], &[OperandRule::Constant(WORD)]), pure, |_, v| vec![v[0]]);
        self.add("fmov", (&[register(self.fpr, Type::F64)], &[word]), pure, |m, v| {
            vec![m.op(Op::Bitcast, Type::F64, v)]
        });
        self.add("load", (&[word], &[address]), Effects::READS, |m, v| {
            vec![m.step(WORD, Step::Load(v[0]))]
        });
        self.add("store", (&[], &[address, word]), Effects::WRITES, |m, v| {
            m.store = Some(Stored { address: v[0], value: v[1] });
            vec![]
        });
    }

    fn add_arithmetic(&mut self) {
        let (word, pure) = (register(self.gpr, WORD), Effects::empty());
        let flags = OperandRule::Physical(self.flags, FLAGS);
        let tied = self.word(Constraint::Tied(0), false);
        self.add("add", (&[word, flags], &[tied, word]), pure, |m, v| {
            let (sum, carry) = (m.op(Op::Add, WORD, v), m.op(Op::UAddO, Type::I1, v));
            vec![sum, flags_for(m, sum, carry)]
        });
        self.add("cmp", (&[flags], &[word, word]), pure, |m, v| {
            let (difference, borrow) = (m.op(Op::Sub, WORD, v), m.op(Op::USubO, Type::I1, v));
            vec![flags_for(m, difference, borrow)]
        });
        let count = self.word(Constraint::Fixed(self.shift_count), false);
        self.add("shl", (&[word, flags], &[tied, count]), pure, |m, v| {
            let amount = with(m, Op::And, WORD, v[1], 63);
            vec![m.op(Op::Shl, WORD, &[v[0], amount]), m.step(FLAGS, Step::Undefined)]
        });
        // It is ordered because a trap must be kept.
        self.add("div", (&[register(self.low, WORD)], &[word, word]), Effects::ORDERED, |m, v| {
            let by_zero = with(m, Op::ICmp(IntCond::Eq), Type::I1, v[1], 0);
            m.step(Type::I1, Step::TrapIf(by_zero));
            vec![m.op(Op::UDiv, WORD, v)]
        });
        self.add("madd", (&[self.word(Constraint::Any, true)], &[word; 3]), pure, |m, v| {
            let product = m.op(Op::Mul, WORD, &v[..2]);
            vec![m.op(Op::Add, WORD, &[product, v[2]])]
        });
    }

    fn add_branches(&mut self) {
        use OperandRule::{Block, Blocks};
        let (word, flags) = (register(self.gpr, WORD), OperandRule::Physical(self.flags, FLAGS));
        for (if_set, if_clear, mask) in [("jz", "jnz", 1), ("jc", "jnc", 2)] {
            let [a, b] = [(if_set, IntCond::Ne), (if_clear, IntCond::Eq)].map(|(name, test)| {
                self.add(name, (&[], &[flags, Block]), Effects::TERMINATOR, |m, v| {
                    let flag = with(m, Op::And, FLAGS, v[0], mask);
                    m.flow = Flow::Branch(with(m, Op::ICmp(test), Type::I1, flag, 0));
                    vec![]
                })
            });
            self.target.instructions[a].inverse = Some(b);
            self.target.instructions[b].inverse = Some(a);
        }
        let counter = self.word(Constraint::Tied(0), false);
        self.add("loop", (&[word], &[counter, Block]), Effects::TERMINATOR, |m, v| {
            let rest = with(m, Op::Sub, WORD, v[0], 1);
            m.flow = Flow::Branch(with(m, Op::ICmp(IntCond::Ne), Type::I1, rest, 0));
            vec![rest]
        });
        self.add("jmp", (&[], &[Block]), BARRIER, |m, _| {
            m.flow = Flow::Jump;
            vec![]
        });
        self.add("jtab", (&[], &[word, Blocks]), BARRIER, |m, v| {
            m.flow = Flow::Table(v[0]);
            vec![]
        });
    }

    fn word(&self, constraint: Constraint, early_clobber: bool) -> OperandRule {
        OperandRule::Register { class: self.gpr, ty: WORD, constraint, early_clobber }
    }
}

fn register(class: Class, ty: Type) -> OperandRule {
    OperandRule::Register { class, ty, constraint: Constraint::Any, early_clobber: false }
}

/// An operation on `value` and a constant of the same type.
fn with(meaning: &mut Meaning, op: Op, ty: Type, value: StepId, bits: u128) -> StepId {
    let constant = meaning.step(meaning.type_of(value), Step::Bits(bits));
    meaning.op(op, ty, &[value, constant])
}

fn flags_for(meaning: &mut Meaning, result: StepId, carry: StepId) -> StepId {
    let is_zero = with(meaning, Op::ICmp(IntCond::Eq), Type::I1, result, 0);
    let [zero, carry] = [is_zero, carry].map(|bit| meaning.op(Op::ZExt, FLAGS, &[bit]));
    let carry = with(meaning, Op::Shl, FLAGS, carry, 1);
    meaning.op(Op::Or, FLAGS, &[zero, carry])
}
