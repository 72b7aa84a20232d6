//! Writing one instruction: `defs = mnemonic inputs`, with sugar where the shape allows it.

use super::names::write_word;
use super::symbols::write_signature;
use super::{Printer, write_list};
use crate::text::context::{self, Source};
use crate::text::quote::write_quoted;
use crate::text::words::{PLAIN_OPCODES, word_for, write_flags};
use crate::{
    Access, Base, Constant, Definition, EntityRef, Inst, Op, Opcode, Operand, OperandKind,
    PadClause, PadInfo, SigRef, Signature, Type,
};
use std::ops::Range;

impl Printer<'_> {
    pub(super) fn write_inst(&self, out: &mut String, inst: Inst) {
        if inst.index() >= self.function.inst_bound() {
            return put!(out, "<{inst}>");
        }
        let opcode = self.function.opcode(inst);
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        write_list(out, defs, |out, &def| self.write_def(out, def));
        out.push_str(if defs.is_empty() { "" } else { " = " });
        self.write_opcode(out, opcode);
        match opcode {
            Opcode::Call(signature) => self.write_call(out, inst, signature),
            Opcode::Phi => self.write_paired_inputs(out, inst, 0),
            Opcode::Switch => self.write_paired_inputs(out, inst, 2),
            _ => self.write_paired_inputs(out, inst, inputs.len()),
        }
        if let Some(&mut align) = context::align_of(&mut { opcode }) {
            let type_at = |source| self.type_at(inst, source, Self::value_type);
            if matches!(opcode, Opcode::Alloca(_))
                || align != context::natural_align(opcode, type_at)
            {
                put!(out, " align {}", align.bytes());
            }
        }
    }

    pub(super) fn write_opcode(&self, out: &mut String, opcode: Opcode) {
        match opcode {
            Opcode::Op(Op::ICmp(condition)) => put!(out, "icmp.{}", <&str>::from(condition)),
            Opcode::Op(Op::FCmp(condition)) => put!(out, "fcmp.{}", <&str>::from(condition)),
            Opcode::Op(op) => out.push_str(op.into()),
            Opcode::Load(access) => write_access(out, &["load"], access),
            Opcode::Store(access) => write_access(out, &["store"], access),
            Opcode::AtomicUpdate(update, access) => {
                write_access(out, &["atomic.", update.into()], access);
            }
            Opcode::CompareExchange(access) => write_access(out, &["compare_exchange"], access),
            Opcode::Fence(order) => put!(out, "fence.{}", <&str>::from(order)),
            Opcode::Alloca(_) => out.push_str("alloca"),
            Opcode::Call(_) => out.push_str("call"),
            Opcode::Debug(variable) => put!(out, "debug {variable}"),
            Opcode::Asm(effects) => {
                out.push_str("asm");
                write_flags(out, ".", effects, "");
            }
            Opcode::LandingPad(pad) => match self.function.pads().get(pad) {
                Some(info) => self.write_pad(out, info),
                None => put!(out, "landing_pad <{pad}>"),
            },
            Opcode::Opaque(opaque) => match self.function.opaques().get(opaque) {
                Some(info) => {
                    out.push_str("opaque");
                    write_flags(out, ".", info.effects, "");
                    out.push(' ');
                    write_quoted(out, info.name.as_bytes());
                }
                None => put!(out, "opaque <{opaque}>"),
            },
            Opcode::Target(op) => match context::instruction(self.function, op) {
                Some(info) => {
                    write_word(
                        out,
                        &[&self.function.machine().name, ".", &info.name].concat(),
                        false,
                    );
                }
                None => put!(out, "<{op}>"),
            },
            _ => out.push_str(word_for(&PLAIN_OPCODES, opcode).expect("the rest are one word")),
        }
    }

    fn write_pad(&self, out: &mut String, info: &PadInfo) {
        out.push_str(if info.cleanup { "landing_pad cleanup" } else { "landing_pad" });
        for clause in &info.clauses {
            let (opening, symbols) = match clause {
                PadClause::Catch(symbol) => (" catch(", symbol.as_slice()),
                PadClause::Filter(symbols) => (" filter(", &symbols[..]),
            };
            out.push_str(opening);
            write_list(out, symbols, |out, &symbol| self.globals.write_symbol(out, symbol));
            out.push_str(if *clause == PadClause::Catch(None) { "...)" } else { ")" });
        }
    }

    /// Writes every input. Those after the first `singles` go in brackets, if they pair up.
    fn write_paired_inputs(&self, out: &mut String, inst: Inst, singles: usize) {
        let count = self.function.inputs(inst).len();
        let pairs_up = count.checked_sub(singles).is_some_and(|rest| rest.is_multiple_of(2));
        let singles = if pairs_up { singles } else { count };
        // A block's name could pass for one more word of a signature or a landing pad.
        let needs_comma =
            matches!(self.function.opcode(inst), Opcode::Call(_) | Opcode::LandingPad(_));
        out.push_str(match self.function.inputs(inst).first() {
            Some(first) if needs_comma && first.block().is_some() => ", ",
            Some(_) => " ",
            None => "",
        });
        self.write_inputs(out, inst, 0..singles);
        for first in (singles..count).step_by(2) {
            out.push_str(if first == 0 { "[" } else { ", [" });
            self.write_inputs(out, inst, first..first + 2);
            out.push(']');
        }
    }

    fn write_inputs(&self, out: &mut String, inst: Inst, range: Range<usize>) {
        let (opcode, inputs) = (self.function.opcode(inst), self.function.inputs(inst));
        write_list(out, range, |out, index| {
            let expected = match inputs[index].kind {
                OperandKind::Const(_) => context::input_type(self.function, opcode, index)
                    .and_then(|source| self.type_at(inst, source, Self::register_type)),
                _ => None,
            };
            self.write_input(out, inputs[index], expected);
        });
    }

    fn type_at(
        &self,
        inst: Inst,
        source: Source,
        type_of: fn(&Self, Operand) -> Option<Type>,
    ) -> Option<Type> {
        match source {
            Source::Fixed(ty) => Some(ty),
            Source::Def(index) => type_of(self, *self.function.defs(inst).get(index)?),
            Source::Input(index) => type_of(self, *self.function.inputs(inst).get(index)?),
        }
    }

    fn write_call(&self, out: &mut String, inst: Inst, handle: SigRef) {
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        let values = inputs.iter().take_while(|input| input.is_value()).count();
        let (pad, rest) = match &inputs[values..] {
            [pad, rest @ ..] if pad.block().is_some() => (Some(*pad), rest),
            rest => (None, rest),
        };
        let is_regular =
            values > 0 && matches!(rest, [] | [Operand { kind: OperandKind::Clobbers(_), .. }]);
        match self.function.signatures().get(handle) {
            Some(signature)
                if is_regular
                    && (signature.params.len(), signature.results.len())
                        == (values - 1, defs.len())
                    && self.signature_of(inputs[0]) == Some(signature) => {}
            Some(signature) => {
                out.push(' ');
                write_signature(out, signature);
            }
            None => put!(out, " <{handle}>"),
        }
        if !is_regular {
            return self.write_paired_inputs(out, inst, inputs.len());
        }
        out.push(' ');
        self.write_inputs(out, inst, 0..1);
        out.push('(');
        self.write_inputs(out, inst, 1..values);
        out.push(')');
        for (before, operand) in [(" unwind ", pad), (" ", rest.first().copied())] {
            if let Some(operand) = operand {
                out.push_str(before);
                self.write_input(out, operand, None);
            }
        }
    }

    fn signature_of(&self, callee: Operand) -> Option<&Signature> {
        let Constant::Address(Base::Symbol(symbol), 0) = self.constant(callee)? else {
            return None;
        };
        match &self.globals.symbols.get(symbol)?.definition {
            Definition::Function(signature) => Some(signature),
            _ => None,
        }
    }
}

fn write_access(out: &mut String, mnemonic: &[&str], access: Access) {
    out.extend(mnemonic.iter().copied());
    out.push_str(if access.volatile { ".volatile" } else { "" });
    if let Some(order) = access.order {
        out.extend([".", order.into()]);
    }
}
