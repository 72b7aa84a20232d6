//! The instructions on general registers.
//!
//! A flag that the manual leaves undefined, that is only sometimes written, or that no pass has a
//! use for (parity) is declared undefined.

use super::Table;
use super::row::{
    ADDRESS, Arg, Code, READ, READ_FLAGS, UPDATE, WRITE, digit, in_opcode, reg_rm, rm_reg,
};
use super::steps::Steps;
use crate::Form::{M, Mi, Mr, R, Ri, Rm, Rmi, Rr, Rri, Rrr};
use crate::Mnemonic::*;
use crate::Size::{S8, S16, S32, S64};
use crate::encoding::{Encoding, Head};
use crate::registers::Flag::{Carry, Overflow, Sign, Zero};
use crate::registers::{FLAGS, FLAGS_TYPE, RAX, RCX, RDX};
use crate::{Cond, Form, Key, Size};
use phizz_ir::target::{Flow, InstructionInfo, OperandRule, Step, StepId};
use phizz_ir::{Effects, IntCond, Op};
use strum::IntoEnumIterator;

const ALL: &[Size] = &[S8, S16, S32, S64];
const FROM_16: &[Size] = &[S16, S32, S64];
const FROM_32: &[Size] = &[S32, S64];

pub(super) fn declare(table: &mut Table) {
    moves(table);
    arithmetic(table);
    products(table);
    shifts(table);
    bits(table);
    conditionals(table);
}

/// The same code for a source in a register and in memory.
pub(super) const fn rr_rm(code: Code) -> [(Form, Code); 2] {
    [(Rr, code), (Rm, code)]
}

const fn r_m(code: Code) -> [(Form, Code); 2] {
    [(R, code), (M, code)]
}

/// A narrow result that a 32-bit instruction gives without a prefix or a partial write.
const fn at_least_32(opcode: u32, size: Size) -> Head {
    Head { is_wide: matches!(size, S64), ..Head::plain(opcode) }
}

/// Writing 32 bits clears the rest, whatever the size of the result.
const fn always_32(opcode: u32, _: Size) -> Head {
    Head::plain(opcode)
}

fn moves(table: &mut Table) {
    // A narrow load is a `movzx`, which does not wait for the register's old value.
    let load = reg_rm(0x8b).head(|opcode, size| match size {
        S8 => Head::plain(0x0f_b6),
        S16 => Head::plain(0x0f_b7),
        _ => Head::integer(opcode, size),
    });
    let forms = [(Rm, load), (Mr, rm_reg(0x89)), (Mi, digit(0xc7, 0))];
    table.row(Mov, ALL, &[WRITE, READ], &forms, move |_, v| vec![v[0]]);
    table.row(Lea, ALL, &[WRITE, ADDRESS], &[(Rm, reg_rm(0x8d).head(at_least_32))], move |_, v| {
        vec![v[0]]
    });
    for (mnemonic, op, from, sizes, code) in [
        (Movzx8, Op::ZExt, S8, FROM_16, reg_rm(0x0f_b6).head(always_32)),
        (Movzx16, Op::ZExt, S16, FROM_32, reg_rm(0x0f_b7).head(always_32)),
        (Movzx32, Op::ZExt, S32, &[S64], reg_rm(0x8b).head(always_32)),
        (Movsx8, Op::SExt, S8, FROM_16, reg_rm(0x0f_be).head(at_least_32)),
        (Movsx16, Op::SExt, S16, FROM_32, reg_rm(0x0f_bf).head(at_least_32)),
        (Movsx32, Op::SExt, S32, &[S64], reg_rm(0x63)),
    ] {
        table.row(mnemonic, sizes, &[WRITE, READ.sized(from)], &rr_rm(code), move |s, v| {
            vec![s.convert(op, s.size.int(), v[0])]
        });
    }
}

/// The five forms of the operation with this number in the first rows of the opcode map.
const fn alu_forms(number: u8) -> [(Form, Code); 5] {
    let (row, immediate) = (8 * number as u32, digit(0x81, number).or_short(0x83));
    let (load, store) = (reg_rm(row + 3), rm_reg(row + 1));
    [(Rr, load), (Rm, load), (Mr, store), (Ri, immediate), (Mi, immediate)]
}

/// The result and flags of `add` or `sub`, or with the flags as a third value, `adc` or `sbb`.
fn sum(s: &mut Steps, op: Op, v: &[StepId], sets_carry: bool) -> Vec<StepId> {
    let tests = if op == Op::Add { [Op::UAddO, Op::SAddO] } else { [Op::USubO, Op::SSubO] };
    let mut result = s.op(op, &v[..2]);
    let [mut carry, mut overflow] = tests.map(|test| s.op(test, &v[..2]));
    if let Some(&flags) = v.get(2) {
        let carry_in = s.holds(Cond::B, flags);
        let second = [result, s.convert(Op::ZExt, s.size.int(), carry_in)];
        let [carries, overflows] = tests.map(|test| s.op(test, &second));
        result = s.op(op, &second);
        carry = s.op(Op::Or, &[carry, carries]);
        overflow = s.op(Op::Xor, &[overflow, overflows]);
    }
    // Comparing the inputs is exact where some of their bits are undefined.
    let is_comparison = op == Op::Sub && v.len() == 2;
    let zero = if is_comparison { s.op(Op::ICmp(IntCond::Eq), v) } else { s.is_zero(result) };
    let sign = s.bit(result, s.size.bits() - 1);
    let flags = [(Carry, carry), (Zero, zero), (Sign, sign), (Overflow, overflow)];
    vec![result, s.flags(&flags[usize::from(!sets_carry)..], &[])]
}

fn logic(s: &mut Steps, op: Op, v: &[StepId]) -> Vec<StepId> {
    let result = s.op(op, v);
    let flags = [(Zero, s.is_zero(result)), (Sign, s.bit(result, s.size.bits() - 1))];
    vec![result, s.flags(&flags, &[Carry, Overflow])]
}

fn arithmetic(table: &mut Table) {
    for (plain, number, carrying, carrying_number, op) in
        [(Add, 0, Adc, 2, Op::Add), (Sub, 5, Sbb, 3, Op::Sub)]
    {
        let describe = move |s: &mut Steps, v: &[StepId]| sum(s, op, v, true);
        table.row(plain, ALL, &[UPDATE, READ], &alu_forms(number), describe);
        table.row(
            carrying,
            ALL,
            &[UPDATE, READ, READ_FLAGS],
            &alu_forms(carrying_number),
            describe,
        );
    }
    for (mnemonic, number, op) in [(Or, 1, Op::Or), (And, 4, Op::And), (Xor, 6, Op::Xor)] {
        table.row(mnemonic, ALL, &[UPDATE, READ], &alu_forms(number), move |s, v| logic(s, op, v));
    }
    table
        .row(Cmp, ALL, &[READ, READ], &alu_forms(7), move |s, v| vec![sum(s, Op::Sub, v, true)[1]]);
    let forms =
        [(Rr, rm_reg(0x85)), (Mr, rm_reg(0x85)), (Ri, digit(0xf7, 0)), (Mi, digit(0xf7, 0))];
    table.row(Test, ALL, &[READ, READ], &forms, move |s, v| vec![logic(s, Op::And, v)[1]]);

    table.row(Not, ALL, &[UPDATE], &r_m(digit(0xf7, 2)), move |s, v| vec![s.not(v[0])]);
    table.row(Neg, ALL, &[UPDATE], &r_m(digit(0xf7, 3)), move |s, v| {
        let zero = s.bits(s.size.int(), 0);
        sum(s, Op::Sub, &[zero, v[0]], true)
    });
    for (mnemonic, number, op) in [(Inc, 0, Op::Add), (Dec, 1, Op::Sub)] {
        table.row(mnemonic, ALL, &[UPDATE], &r_m(digit(0xff, number)), move |s, v| {
            let one = s.bits(s.size.int(), 1);
            sum(s, op, &[v[0], one], false)
        });
    }
}

fn product_flags(s: &mut Steps, test: Op, v: &[StepId]) -> StepId {
    let overflow = s.op(test, v);
    s.flags(&[(Carry, overflow), (Overflow, overflow)], &[])
}

fn products(table: &mut Table) {
    let product =
        |s: &mut Steps, v: &[StepId]| vec![s.op(Op::Mul, v), product_flags(s, Op::SMulO, v)];
    table.row(Imul, FROM_16, &[UPDATE, READ], &rr_rm(reg_rm(0x0f_af)), product);
    let code = reg_rm(0x69).or_short(0x6b);
    table.row(Imul, FROM_16, &[WRITE, READ, READ], &[(Rri, code), (Rmi, code)], product);

    let (low, high) = (Arg::result_in(RAX), Arg::result_in(RDX));
    for (mnemonic, number, upper, test) in
        [(Mul, 4, Op::UMulHigh, Op::UMulO), (ImulWide, 5, Op::SMulHigh, Op::SMulO)]
    {
        let args = [low, high, READ.fixed(RAX), READ];
        table.row(mnemonic, FROM_16, &args, &rr_rm(digit(0xf7, number)), move |s, v| {
            vec![s.op(Op::Mul, v), s.op(upper, v), product_flags(s, test, v)]
        });
    }

    let unsigned = digit(0xf7, 6).after(|_| &[0x31, 0xd2]); // xor edx, edx
    let signed = digit(0xf7, 7).after(|size| match size {
        S16 => &[0x66, 0x99], // cwd
        S32 => &[0x99],       // cdq
        _ => &[0x48, 0x99],   // cqo
    });
    for (mnemonic, code, quotient, remainder) in
        [(Div, unsigned, Op::UDiv, Op::URem), (Idiv, signed, Op::SDiv, Op::SRem)]
    {
        let args = [low, high.early(), READ.fixed(RAX), READ];
        table.row(mnemonic, FROM_16, &args, &rr_rm(code), move |s, v| {
            vec![s.op(quotient, v), s.op(remainder, v), s.undefined_flags()]
        });
    }
}

/// The bits of a shift count that the processor looks at.
fn count(s: &mut Steps, value: StepId) -> StepId {
    s.with(Op::And, value, if s.size == S64 { 63 } else { 31 })
}

fn shifts(table: &mut Table) {
    for (mnemonic, number, op) in [
        (Rol, 0, Op::Fshl),
        (Ror, 1, Op::Fshr),
        (Shl, 4, Op::Shl),
        (Shr, 5, Op::LShr),
        (Sar, 7, Op::AShr),
    ] {
        let (by_cl, by_constant) = (digit(0xd3, number), digit(0xc1, number).byte_immediate());
        let forms = [(Rr, by_cl), (Mr, by_cl), (Ri, by_constant), (Mi, by_constant)];
        table.row(mnemonic, ALL, &[UPDATE, READ.fixed(RCX)], &forms, move |s, v| {
            let inputs = [v[0], v[0], count(s, v[1])];
            vec![s.op(op, &inputs[3 - op.arity()..]), s.undefined_flags()]
        });
    }
    for (mnemonic, opcode, op, high) in [(Shld, 0x0f_a4, Op::Fshl, 0), (Shrd, 0x0f_ac, Op::Fshr, 1)]
    {
        let forms = [(Rri, rm_reg(opcode).byte_immediate()), (Rrr, rm_reg(opcode + 1))];
        table.row(mnemonic, FROM_32, &[UPDATE, READ, READ.fixed(RCX)], &forms, move |s, v| {
            let inputs = [v[high], v[1 - high], count(s, v[2])];
            vec![s.op(op, &inputs), s.undefined_flags()]
        });
    }
    table.row(Shr1, ALL, &[UPDATE], &r_m(digit(0xd1, 5)), move |s, v| {
        let carry = s.bit(v[0], 0);
        vec![s.with(Op::LShr, v[0], 1), s.flags(&[(Carry, carry)], &[])]
    });
}

fn bits(table: &mut Table) {
    let zero_flag = |s: &mut Steps, value| {
        let zero = s.is_zero(value);
        (zero, s.flags(&[(Zero, zero)], &[]))
    };
    let popcnt = reg_rm(0x0f_b8)
        .head(|opcode, size| Head { prefix: Some(0xf3), ..Head::integer(opcode, size) });
    table.row(Popcnt, FROM_16, &[WRITE, READ], &rr_rm(popcnt), move |s, v| {
        vec![s.op(Op::Popcount, v), zero_flag(s, v[0]).1]
    });
    for (mnemonic, opcode, op) in [(Bsf, 0x0f_bc, Op::Ctz), (Bsr, 0x0f_bd, Op::Clz)] {
        table.row(mnemonic, FROM_16, &[WRITE, READ], &rr_rm(reg_rm(opcode)), move |s, v| {
            let (mut position, (zero, flags)) = (s.op(op, v), zero_flag(s, v[0]));
            if op == Op::Clz {
                position = s.with(Op::Xor, position, (s.size.bits() - 1).into());
            }
            let undefined = s.undefined(s.size.int());
            vec![s.op(Op::Select, &[zero, undefined, position]), flags]
        });
    }
    table.row(Bswap, FROM_32, &[UPDATE], &[(R, in_opcode(0x0f_c8))], move |s, v| {
        vec![s.op(Op::Bswap, v)]
    });

    for (mnemonic, number, change) in
        [(Bt, 4, None), (Bts, 5, Some(Op::Or)), (Btr, 6, Some(Op::And)), (Btc, 7, Some(Op::Xor))]
    {
        let by_register = rm_reg(0x0f_83 + 8 * u32::from(number));
        let forms = [(Rr, by_register), (Ri, digit(0x0f_ba, number).byte_immediate())];
        let args = [if change.is_some() { UPDATE } else { READ }, READ];
        table.row(mnemonic, FROM_16, &args, &forms, move |s, v| {
            let position = s.with(Op::And, v[1], (s.size.bits() - 1).into());
            let shifted = s.op(Op::LShr, &[v[0], position]);
            let carry = s.bit(shifted, 0);
            let changed = change.map(|op| {
                let one = s.bits(s.size.int(), 1);
                let bit = s.op(Op::Shl, &[one, position]);
                let mask = if op == Op::And { s.not(bit) } else { bit };
                s.op(op, &[v[0], mask])
            });
            changed.into_iter().chain([s.flags(&[(Carry, carry)], &[])]).collect()
        });
    }
}

fn conditionals(table: &mut Table) {
    for cond in Cond::iter() {
        let set = digit(0x0f_90 + cond as u32, 0).head(always_32);
        table.row(Set(cond), &[S8], &[WRITE, READ_FLAGS], &r_m(set), move |s, v| {
            let holds = s.holds(cond, v[0]);
            vec![s.convert(Op::ZExt, S8.int(), holds)]
        });

        let choose = move |s: &mut Steps, v: &[StepId]| {
            let holds = s.holds(cond, v[2]);
            vec![s.op(Op::Select, &[holds, v[1], v[0]])]
        };
        let (code, args) = (reg_rm(0x0f_40 + cond as u32), [UPDATE, READ, READ_FLAGS]);
        table.row(Cmov(cond), FROM_16, &args, &rr_rm(code), choose);
        // The machine has no such form for bytes, but between registers a wider one does as well.
        table.row(Cmov(cond), &[S8], &args, &[(Rr, code.head(always_32))], choose);

        let (key, mut s) = (Key { mnemonic: J(cond), size: S8, form: Form::Plain }, Steps::new(S8));
        let flags = s.meaning.step(FLAGS_TYPE, Step::Input(0));
        s.meaning.flow = Flow::Branch(s.holds(cond, flags));
        let info = InstructionInfo {
            name: key.to_string(),
            defs: vec![],
            inputs: vec![OperandRule::Physical(FLAGS, FLAGS_TYPE), OperandRule::Block],
            effects: Effects::TERMINATOR,
            meaning: s.meaning.into(),
            inverse: None,
        };
        table.push(key, info, Encoding::Branch(cond));
    }
}
