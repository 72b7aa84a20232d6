//! Signatures, calls to outside functions, and landing pads.

use super::Writer;
use super::addresses::MERGED_SIZE;
use super::scope::Value;
use crate::generator::style::Style;
use crate::generator::{Choices, Features};
use phizz_ir::{
    Align, Base, Block, CallFlags, Constant, Convention, Definition, Op, Opcode, Operand,
    PadClause, PadInfo, Param, Passing, SigRef, Signature, SymbolInfo, Type,
};
use phizz_oracle::interpreter::THROW_IF;
use smallvec::{SmallVec, smallvec};

const PERSONALITY: &str = "__gxx_personality_v0";
/// The most callees that a case has for one purpose.
const MOST_CALLEES: usize = 6;
const WORD_ALIGN: Align = Align::natural(Type::I64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    General,
    /// It takes one value of this type.
    Observe(Type),
    /// It unwinds if its first argument is not zero.
    Throw,
    NeverReturn,
}

/// An outside function.
#[derive(Clone, Copy)]
pub(super) struct Callee {
    purpose: Purpose,
    address: Operand,
    signature: SigRef,
}

/// The signature of the generated function: the tape, a value of the main type, and any others.
pub(in crate::generator) fn draw_signature(
    choices: &mut Choices,
    style: &Style,
    words: usize,
) -> Signature {
    let mut signature = Signature::default();
    signature.params.extend(std::iter::repeat_n(Param::from(style.word), words));
    signature.params.push(style.main.into());
    let many = choices.chance(style.weight(Features::MANY_ARGUMENTS, 1), 6);
    let most = (if many { 20 } else { 3 }).min(style.size / 4);
    for _ in 0..choices.between(most / 3, most) {
        signature.params.push(draw_param(choices, style));
    }
    if style.checksum {
        signature.results.push(style.main.into());
    } else if !choices.chance(1, 8) {
        signature.results.push(draw_param(choices, style));
    }
    maybe_add_result(choices, style, &mut signature);
    signature
}

fn draw_param(choices: &mut Choices, style: &Style) -> Param {
    let ty = style.data_type(choices);
    let extends = matches!(ty.bits(), 1 | 8 | 16) && style.has(Features::EXTENDED_ARGUMENTS);
    let ways = [Passing::Plain, Passing::ZeroExtended, Passing::SignExtended];
    Param { ty, passing: if extends { choices.pick(&ways) } else { Passing::Plain } }
}

/// A second result, where both fit the registers that results come back in.
fn maybe_add_result(choices: &mut Choices, style: &Style, signature: &mut Signature) {
    if let [first] = &mut signature.results[..]
        && choices.chance(style.weight(Features::MULTIPLE_RESULTS, 1), 3)
    {
        let second = style.data_type(choices);
        if first.ty.bits().max(second.bits()) <= 64 {
            first.passing = Passing::Plain;
            signature.results.push(second.into());
        }
    }
}

impl Writer<'_, '_> {
    /// One of the case's callees for `purpose`, or a new one.
    fn callee(&mut self, purpose: Purpose) -> Callee {
        let known = || self.state.callees.iter().filter(|callee| callee.purpose == purpose);
        let count = known().count();
        let most =
            if matches!(purpose, Purpose::General | Purpose::Throw) { MOST_CALLEES } else { 1 };
        if let Some(&callee) = known().nth(self.choices.below((count + 1).min(most))) {
            return callee;
        }
        let (stem, signature) = match purpose {
            Purpose::General => ("outside", self.draw_callee_signature(Signature::default())),
            Purpose::Throw => {
                (THROW_IF, self.draw_callee_signature(Signature::new(&[Type::I32], &[])))
            }
            Purpose::Observe(ty) => {
                ("observe", Signature { flags: CallFlags::NO_UNWIND, ..Signature::new(&[ty], &[]) })
            }
            Purpose::NeverReturn => {
                let flags = CallFlags::NO_RETURN | CallFlags::NO_UNWIND;
                ("leave", Signature { flags, ..Signature::new(&[self.style.main], &[]) })
            }
        };
        let mut declared = signature.clone();
        declared.params.truncate(signature.fixed_params.map_or(usize::MAX, |fixed| fixed as usize));
        let dso_local = !self.sometimes(Features::PREEMPTIBLE_SYMBOLS, 8);
        let info = SymbolInfo { dso_local, ..Definition::Function(declared).into() };
        let symbol = self.declare(stem, info);
        let address = self.code.function.constant(Constant::Address(Base::Symbol(symbol), 0));
        let callee =
            Callee { purpose, address, signature: self.code.function.add_signature(signature) };
        self.state.callees.push(callee);
        callee
    }

    /// Adds to `signature`, which has the parameter that decides on unwinding or else none.
    fn draw_callee_signature(&mut self, mut signature: Signature) -> Signature {
        let (style, throws) = (self.style, !signature.params.is_empty());
        if !throws && self.sometimes(Features::STRUCT_ARGUMENTS, 3) {
            signature.params.push(Param { ty: Type::Ptr, passing: Passing::StructReturn });
        } else if self.choices.chance(3, 4) {
            signature.results.push(draw_param(self.choices, style));
            maybe_add_result(self.choices, style, &mut signature);
        }
        let many = self.sometimes(Features::MANY_ARGUMENTS, 5);
        for _ in 0..if many { self.choices.between(6, 20) } else { self.choices.below(4) } {
            let param = if self.sometimes(Features::STRUCT_ARGUMENTS, 2) {
                let size = self.choices.pick(&[24, 8, 16, 17, 3, MERGED_SIZE]);
                Param { ty: Type::Ptr, passing: Passing::ByValue { size, align: WORD_ALIGN } }
            } else if self.sometimes(Features::ESCAPING_POINTERS, 2) {
                Type::Ptr.into()
            } else {
                draw_param(self.choices, style)
            };
            signature.params.push(param);
        }
        if self.sometimes(Features::VARIADIC_CALLS, 4) {
            signature.fixed_params = Some(signature.params.len() as u32);
            let float = if style.has(Features::FLOATS) { Type::F64 } else { Type::I64 };
            for _ in 0..self.choices.below(if many { 12 } else { 4 }) {
                signature.params.push(self.choices.pick(&[Type::I32, Type::I64, float]).into());
            }
        } else if self.sometimes(Features::CALLING_CONVENTIONS, 4) {
            signature.convention = self.choices.pick(&[Convention::Fast, Convention::PreserveMost]);
        }
        if !throws {
            signature.flags.set(CallFlags::NO_UNWIND, !self.sometimes(Features::UNWINDING, 4));
            signature
                .flags
                .set(CallFlags::RETURNS_TWICE, self.sometimes(Features::UNIQUE_CALLS, 1));
            signature.flags.set(CallFlags::NO_DUPLICATE, self.sometimes(Features::UNIQUE_CALLS, 1));
        }
        signature
    }

    /// Calls `callee` with `first`, if that is given, and then any arguments that fit.
    fn call(&mut self, callee: Callee, first: Option<Operand>, pad: Option<Block>) {
        let mut inputs: SmallVec<[Operand; 8]> = smallvec![callee.address];
        inputs.extend(first);
        while let Some(&param) = self.code.function[callee.signature].params.get(inputs.len() - 1) {
            inputs.push(match param {
                Param { passing: Passing::ByValue { size, align }, .. } => {
                    self.address(size, align).pointer
                }
                Param { ty: Type::Ptr, .. } => self.place(MERGED_SIZE, WORD_ALIGN).pointer,
                Param { ty, .. } => self.operand(ty),
            });
        }
        inputs.extend(pad.map(Operand::from));
        let results = &self.code.function[callee.signature].results;
        let types: SmallVec<[Type; 2]> = results.iter().map(|result| result.ty).collect();
        for result in self.code.values(Opcode::Call(callee.signature), &types, &inputs) {
            self.define_exact(result);
        }
    }

    pub(super) fn write_call(&mut self) {
        let mut callee = self.callee(Purpose::General);
        if self.sometimes(Features::INDIRECT_CALLS, 4) {
            let signature = self.code.function[callee.signature].clone();
            callee.address = if signature.fixed_params.is_some() {
                self.code.value(Opcode::Copy, Type::Ptr, &[callee.address])
            } else {
                let info = SymbolInfo { dso_local: true, ..Definition::Function(signature).into() };
                let other = Base::Symbol(self.declare("outside", info));
                let other = self.code.function.constant(Constant::Address(other, 0));
                let condition = self.condition();
                self.code.op(Op::Select, &[condition, callee.address, other])
            };
        }
        self.call(callee, None, None);
    }

    pub(super) fn pass_to_call(&mut self, value: Value) {
        let callee = self.callee(Purpose::Observe(value.ty));
        self.call(callee, Some(value.operand), None);
    }

    pub(super) fn write_call_that_never_returns(&mut self) {
        let callee = self.callee(Purpose::NeverReturn);
        self.call(callee, None, None);
    }

    /// The results do not exist on the way to `pad`, so they belong to the second half's scope.
    pub(super) fn write_throwing_call(&mut self, unwinds: Operand, pad: Block) {
        let callee = self.callee(Purpose::Throw);
        let count = self.code.function[callee.signature].results.len();
        self.call(callee, Some(unwinds), Some(pad));
        self.state.scope.withhold(count);
    }

    /// What the unwinder hands over differs between runtimes, so only `resume` reads it.
    pub(super) fn write_pad_label(&mut self) {
        if self.code.function.personality.is_none() {
            let signature =
                Signature { fixed_params: Some(0), ..Signature::new(&[], &[Type::I32]) };
            let personality = self.symbols.define(PERSONALITY, Definition::Function(signature));
            self.code.function.personality = Some(personality);
        }
        let cleanup = self.choices.chance(1, 2);
        let clauses = if cleanup { Vec::new() } else { vec![PadClause::Catch(None)] };
        let pad = self.code.function.add_pad(PadInfo { cleanup, clauses });
        let results = self.code.values(Opcode::LandingPad(pad), &[Type::Ptr, Type::I32], &[]);
        self.inherited.exception = cleanup.then(|| [results[0], results[1]]);
    }
}
