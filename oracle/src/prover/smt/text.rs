//! A query as SMT-LIB text. Every value is a bit vector, and a condition has one bit.

use super::formulas::{Node, Step};
use super::query::Query;
use phizz_ir::semantics::{Primitive, Relation};
use phizz_ir::{Op, Type};
use std::fmt;

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SMT-LIB's remainder rounds to nearest and ours towards zero, so ours is left unknown.
        for bits in [32, 64] {
            let ty = if bits == 32 { Type::F32 } else { Type::F64 };
            if self.nodes.iter().any(|node| node.step == Step::Float(Op::FRem, ty, ty)) {
                let sort = format!("(_ BitVec {bits})");
                writeln!(f, "(declare-fun fmod{bits} ({sort} {sort}) {sort})")?;
            }
        }
        for (at, width) in self.variables() {
            writeln!(f, "(declare-const f{at} (_ BitVec {}))", width.bits())?;
        }
        writeln!(f, "(assert")?;
        let mut depth = 0;
        for (at, node) in
            self.nodes.iter().enumerate().filter(|(_, node)| node.step != Step::Variable)
        {
            writeln!(f, "  (let ((f{at} {}))", expression(node))?;
            depth += 1;
        }
        writeln!(f, "  (= f{} #b1){})", self.nodes.len() - 1, ")".repeat(depth))?;
        writeln!(f, "(check-sat)")
    }
}

fn expression(node: &Node) -> String {
    let (inputs, bits) = (node.inputs(), node.width.bits());
    match node.step {
        Step::Constant(..) | Step::Variable => {
            format!("(_ bv{} {bits})", node.number().unwrap_or_default())
        }
        Step::Binary(op) => format!("({} {} {})", primitive(op), inputs[0], inputs[1]),
        Step::Relate(op, _) => {
            let name = match op {
                Relation::Equal => "=",
                Relation::UnsignedLess => "bvult",
                Relation::SignedLess => "bvslt",
            };
            format!("(ite ({name} {} {}) #b1 #b0)", inputs[0], inputs[1])
        }
        Step::Resize(from) if from > node.width => {
            format!("((_ extract {} 0) {})", bits - 1, inputs[0])
        }
        Step::Resize(from) => format!("((_ zero_extend {}) {})", bits - from.bits(), inputs[0]),
        Step::SignExtend(from) => format!("((_ sign_extend {}) {})", bits - from.bits(), inputs[0]),
        Step::Select => format!("(ite (= {} #b1) {} {})", inputs[0], inputs[1], inputs[2]),
        Step::Float(op, ty, from) => float(op, ty, from, node),
    }
}

fn primitive(op: Primitive) -> &'static str {
    match op {
        Primitive::Add => "bvadd",
        Primitive::Sub => "bvsub",
        Primitive::Mul => "bvmul",
        Primitive::UDiv => "bvudiv",
        Primitive::SDiv => "bvsdiv",
        Primitive::URem => "bvurem",
        Primitive::SRem => "bvsrem",
        Primitive::And => "bvand",
        Primitive::Or => "bvor",
        Primitive::Xor => "bvxor",
        Primitive::Shl => "bvshl",
        Primitive::LShr => "bvlshr",
        Primitive::AShr => "bvashr",
    }
}

fn float(op: Op, ty: Type, from: Type, node: &Node) -> String {
    let format = |ty| if ty == Type::F32 { "8 24" } else { "11 53" };
    let (inputs, bits, to) = (node.inputs(), ty.bits(), format(ty));
    let floats: Vec<String> =
        inputs.iter().map(|input| format!("((_ to_fp {}) {input})", format(from))).collect();
    let floats = floats.join(" ");
    let result = match op {
        Op::FRem => return format!("(fmod{bits} {} {})", inputs[0], inputs[1]),
        Op::FToUI => return format!("((_ fp.to_ubv {bits}) RTZ {floats})"),
        Op::FToSI => return format!("((_ fp.to_sbv {bits}) RTZ {floats})"),
        Op::UIToF => format!("((_ to_fp_unsigned {to}) RNE {})", inputs[0]),
        Op::SIToF => format!("((_ to_fp {to}) RNE {})", inputs[0]),
        Op::FConvert => format!("((_ to_fp {to}) RNE {floats})"),
        _ => {
            let head = match op {
                Op::FAdd => "fp.add RNE",
                Op::FSub => "fp.sub RNE",
                Op::FMul => "fp.mul RNE",
                Op::FDiv => "fp.div RNE",
                Op::Fma => "fp.fma RNE",
                Op::Sqrt => "fp.sqrt RNE",
                Op::Floor => "fp.roundToIntegral RTN",
                Op::Ceil => "fp.roundToIntegral RTP",
                Op::FTrunc => "fp.roundToIntegral RTZ",
                Op::Round => "fp.roundToIntegral RNA",
                Op::RoundEven => "fp.roundToIntegral RNE",
                other => unreachable!("{other:?} does not round to a float"),
            };
            format!("({head} {floats})")
        }
    };
    let quiet_nan = if ty == Type::F32 { "#x7fc00000" } else { "#x7ff8000000000000" };
    format!("(let ((r {result})) (ite (fp.isNaN r) {quiet_nan} (fp.to_ieee_bv r)))")
}
