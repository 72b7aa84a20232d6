//! The instructions on vector registers, of which only the low scalar is used.

use super::Table;
use super::integer::rr_rm;
use super::row::{Arg, Code, READ, UPDATE, WRITE, digit, reg_rm, rm_reg};
use crate::Form::{Mr, R, Rm, Rr};
use crate::Mnemonic::*;
use crate::Size::{self, S32, S64, S128};
use crate::encoding::Head;
use crate::registers::Flag::{Carry, Overflow, Parity, Sign, Zero};
use phizz_ir::{FloatCond, Op};

const FLOATS: &[Size] = &[S32, S64];
const BINARY: &[Arg] = &[UPDATE.float(), READ.float()];
const UNARY: &[Arg] = &[WRITE.float(), READ.float()];

pub(super) fn declare(table: &mut Table) {
    moves_and_logic(table);
    arithmetic(table);
    comparisons(table);
    conversions(table);
}

const fn scalar(opcode: u32) -> Code {
    reg_rm(opcode).head(Head::scalar)
}

fn moves_and_logic(table: &mut Table) {
    let sizes = &[S32, S64, S128];
    let forms = [(Rm, scalar(0x0f_10)), (Mr, rm_reg(0x0f_11).head(Head::scalar))];
    table.row(Movs, sizes, UNARY, &forms, move |_, v| vec![v[0]]);
    let movq = reg_rm(0x0f_6e).head(|opcode, _| Head::packed(opcode).wide());
    table.row(Movq, &[S128], &[WRITE.vector(), READ.sized(S64)], &rr_rm(movq), move |s, v| {
        vec![s.convert(Op::ZExt, S128.int(), v[0])]
    });
    for (mnemonic, number, op) in [(Psrldq, 3, Op::LShr), (Pslldq, 7, Op::Shl)] {
        let code = digit(0x0f_73, number).head(|opcode, _| Head::packed(opcode)).then(8);
        table.row(mnemonic, &[S128], &[UPDATE.vector()], &[(R, code)], move |s, v| {
            vec![s.with(op, v[0], 64)]
        });
    }
    // These have no memory forms here, since they would read 16 aligned bytes.
    for (mnemonic, opcode, op) in [
        (Pand, 0x0f_54, Op::And),
        (Pandn, 0x0f_55, Op::And),
        (Por, 0x0f_56, Op::Or),
        (Pxor, 0x0f_57, Op::Xor),
    ] {
        let code = reg_rm(opcode).head(|opcode, _| Head::plain(opcode));
        table.row(
            mnemonic,
            sizes,
            &[UPDATE.vector(), READ.vector()],
            &[(Rr, code)],
            move |s, v| {
                let first = if mnemonic == Pandn { s.not(v[0]) } else { v[0] };
                vec![s.op(op, &[first, v[1]])]
            },
        );
    }
}

fn arithmetic(table: &mut Table) {
    for (mnemonic, opcode, op, args) in [
        (Sqrts, 0x0f_51, Op::Sqrt, UNARY),
        (Adds, 0x0f_58, Op::FAdd, BINARY),
        (Muls, 0x0f_59, Op::FMul, BINARY),
        (Subs, 0x0f_5c, Op::FSub, BINARY),
        (Divs, 0x0f_5e, Op::FDiv, BINARY),
    ] {
        table.row(mnemonic, FLOATS, args, &rr_rm(scalar(opcode)), move |s, v| vec![s.op(op, v)]);
    }
    for (mnemonic, opcode, cond) in
        [(Mins, 0x0f_5d, FloatCond::Olt), (Maxs, 0x0f_5f, FloatCond::Ogt)]
    {
        table.row(mnemonic, FLOATS, BINARY, &rr_rm(scalar(opcode)), move |s, v| {
            let takes_first = s.op(Op::FCmp(cond), v);
            vec![s.op(Op::Select, &[takes_first, v[0], v[1]])]
        });
    }
    const QUIETLY: u8 = 8;
    let round =
        reg_rm(0x0f_3a_0a).head(|opcode, size| Head::packed(opcode + u32::from(size == S64)));
    let modes =
        [(RoundEvens, Op::RoundEven), (Floors, Op::Floor), (Ceils, Op::Ceil), (Truncs, Op::FTrunc)];
    for (mode, (mnemonic, op)) in (0..).zip(modes) {
        table.row(mnemonic, FLOATS, UNARY, &rr_rm(round.then(QUIETLY | mode)), move |s, v| {
            vec![s.op(op, v)]
        });
    }
}

fn comparisons(table: &mut Table) {
    use FloatCond::{Oeq, Ole, Olt, Ord, Ueq, Uge, Ugt, Ult, Une, Uno};
    let code =
        reg_rm(0x0f_2e).head(|opcode, size| Head { is_word: size == S64, ..Head::plain(opcode) });
    table.row(Ucomis, FLOATS, &[READ.float(); 2], &rr_rm(code), move |s, v| {
        let flags = [(Carry, Ult), (Zero, Ueq), (Parity, Uno)]
            .map(|(flag, cond)| (flag, s.op(Op::FCmp(cond), v)));
        vec![s.flags(&flags, &[Sign, Overflow])]
    });
    for (predicate, cond) in (0..).zip([Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord]) {
        table.row(
            Cmps(cond),
            FLOATS,
            BINARY,
            &rr_rm(scalar(0x0f_c2).then(predicate)),
            move |s, v| {
                let holds = s.op(Op::FCmp(cond), v);
                let mask = s.convert(Op::SExt, s.size.int(), holds);
                vec![s.convert(Op::Bitcast, s.size.float(), mask)]
            },
        );
    }
}

fn conversions(table: &mut Table) {
    let from_f32 = |opcode, size| Head { is_wide: size == S64, ..Head::scalar(opcode, S32) };
    let from_f64 = |opcode, size| Head { is_wide: size == S64, ..Head::scalar(opcode, S64) };
    let from_i64 = |opcode, size| Head::scalar(opcode, size).wide();
    let widen = scalar(0x0f_5a).head(|opcode, _| Head::scalar(opcode, S32));
    let narrow = scalar(0x0f_5a).head(|opcode, _| Head::scalar(opcode, S64));
    for (mnemonic, sizes, source, code, op) in [
        (Cvts, &[S64][..], READ.float().sized(S32), widen, Op::FConvert),
        (Cvts, &[S32], READ.float().sized(S64), narrow, Op::FConvert),
        (Cvtsi32, FLOATS, READ.sized(S32), scalar(0x0f_2a), Op::SIToF),
        (Cvtsi64, FLOATS, READ.sized(S64), reg_rm(0x0f_2a).head(from_i64), Op::SIToF),
    ] {
        table.row(mnemonic, sizes, &[WRITE.float(), source], &rr_rm(code), move |s, v| {
            vec![s.convert(op, s.size.float(), v[0])]
        });
    }
    for (mnemonic, from, code) in [
        (Cvttss, S32, reg_rm(0x0f_2c).head(from_f32)),
        (Cvttsd, S64, reg_rm(0x0f_2c).head(from_f64)),
    ] {
        table.row(
            mnemonic,
            &[S32, S64],
            &[WRITE, READ.float().sized(from)],
            &rr_rm(code),
            move |s, v| vec![s.convert(Op::FToSI, s.size.int(), v[0])],
        );
    }
}
