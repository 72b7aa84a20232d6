//! Writing one operand: `flags thing[part]: type home constraint`.

use super::Printer;
use super::names::{write_name, write_word};
use crate::target::{RegisterInfo, Target};
use crate::text::words::write_flags;
use crate::{Constant, Constraint, EntityRef, Home, Operand, OperandKind, PReg, Type, VReg};

/// Integers nearer to zero than this are written in decimal.
const DECIMAL_LIMIT: u128 = 1_000_000;

impl Printer<'_> {
    pub(super) fn write_def(&self, out: &mut String, def: Operand) {
        self.write_operand(out, def, true, None);
    }

    /// A constant of the `expected` type gets no suffix.
    pub(super) fn write_input(&self, out: &mut String, input: Operand, expected: Option<Type>) {
        self.write_operand(out, input, false, expected);
    }

    fn write_operand(
        &self,
        out: &mut String,
        operand: Operand,
        is_def: bool,
        expected: Option<Type>,
    ) {
        if !operand.flags.is_empty() {
            write_flags(out, "", operand.flags, " ");
        }
        self.write_kind(out, operand.kind);
        if let Some(part) = operand.part {
            put!(out, "[{}..{}]", part.offset, part.end());
        }
        match operand.kind {
            OperandKind::Virtual(reg) => {
                if self.defined.get(reg.index()).is_some_and(|&defined| is_def || !defined) {
                    put!(out, ": {}", self.function.vreg_type(reg));
                    self.write_home(out, self.function.home(reg));
                }
            }
            OperandKind::Physical(reg, ty) => {
                if self.register(reg).is_none_or(|info| Type::Int(info.part.width) != ty) {
                    put!(out, ": {ty}");
                }
            }
            _ => match self.constant(operand) {
                None | Some(Constant::Address(..)) => {}
                Some(constant) if Some(constant.ty()) == expected => {}
                Some(constant) => put!(out, ":{}", constant.ty()),
            },
        }
        match operand.constraint {
            Constraint::Any => {}
            Constraint::Tied(def) => put!(out, " tied({def})"),
            Constraint::Fixed(reg) => {
                out.push_str(" fixed(");
                self.write_preg(out, reg);
                out.push(')');
            }
        }
    }

    fn write_kind(&self, out: &mut String, kind: OperandKind) {
        match kind {
            OperandKind::Virtual(reg) => self.write_vreg(out, reg),
            OperandKind::Physical(reg, _) => self.write_preg(out, reg),
            OperandKind::Block(block) => self.write_block(out, block),
            OperandKind::Clobbers(set) => {
                let info = self.target().and_then(|target| target.clobber_sets.get(set));
                write_described(out, "clobbers", set, info.map(|info| &info.name));
            }
            OperandKind::Const(handle) => match self.function.constants().get(handle) {
                Some(&Constant::Bits(ty, bits)) => write_bits(out, ty, bits),
                Some(Constant::Undef(_)) => out.push_str("undef"),
                Some(Constant::Poison(_)) => out.push_str("poison"),
                Some(&Constant::Address(base, offset)) => {
                    self.globals.write_address(out, base, offset);
                }
                None => put!(out, "<{handle}>"),
            },
        }
    }

    fn write_home(&self, out: &mut String, home: Home) {
        match home {
            Home::Any => {}
            Home::Bank(bank) => {
                let name = self.target().and_then(|target| target.banks.get(bank));
                write_described(out, " bank", bank, name);
            }
            Home::Class(class) => {
                let info = self.target().and_then(|target| target.classes.get(class));
                write_described(out, " class", class, info.map(|info| &info.name));
            }
        }
    }

    pub(super) fn write_vreg(&self, out: &mut String, reg: VReg) {
        match self.vreg_names.get(&reg) {
            Some(name) => write_name(out, '%', name),
            None => put!(out, "%{}", reg.index()),
        }
    }

    pub(super) fn write_preg(&self, out: &mut String, reg: PReg) {
        match self.register(reg) {
            Some(info) => write_name(out, '$', &info.name),
            None => put!(out, "${}", reg.index()),
        }
    }

    fn target(&self) -> Option<&Target> {
        self.function.target.as_deref()
    }

    fn register(&self, reg: PReg) -> Option<&RegisterInfo> {
        self.target()?.registers.get(reg)
    }

    pub(super) fn constant(&self, operand: Operand) -> Option<Constant> {
        let OperandKind::Const(handle) = operand.kind else { return None };
        self.function.constants().get(handle).copied()
    }

    /// The type of `operand`, if it is a register that exists.
    pub(super) fn register_type(&self, operand: Operand) -> Option<Type> {
        match operand.kind {
            OperandKind::Virtual(reg) if reg.index() >= self.defined.len() => None,
            OperandKind::Const(_) => None,
            _ => self.function.type_of(operand),
        }
    }

    /// The type of `operand`, if it is a register or a constant that exists.
    pub(super) fn value_type(&self, operand: Operand) -> Option<Type> {
        self.register_type(operand).or_else(|| self.constant(operand).map(Constant::ty))
    }
}

/// Writes `word(name)`, or `word(number)` for something that the target does not describe.
fn write_described(out: &mut String, word: &str, handle: impl EntityRef, name: Option<&String>) {
    out.extend([word, "("]);
    match name {
        Some(name) => write_word(out, name, false),
        None => put!(out, "{}", handle.index()),
    }
    out.push(')');
}

fn write_bits(out: &mut String, ty: Type, bits: u128) {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    let signed = ty.width().signed(bits);
    match (ty, bits) {
        _ if bits > ty.width().mask() => put!(out, "{bits:#x}"),
        (Type::F32, 0x7fc0_0000) | (Type::F64, 0x7ff8_0000_0000_0000) => out.push_str("nan"),
        // Rust writes the shortest decimal that reads back as the same float.
        (Type::F32, _) if !single.is_nan() => put!(out, "{single:?}"),
        (Type::F64, _) if !double.is_nan() => put!(out, "{double:?}"),
        (Type::Ptr, 0) => out.push_str("null"),
        (Type::I1, _) => put!(out, "{bits}"),
        (Type::Int(_), _) if signed.unsigned_abs() < DECIMAL_LIMIT => {
            put!(out, "{}", signed as i32)
        }
        _ => put!(out, "{bits:#x}"),
    }
}
