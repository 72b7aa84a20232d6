//! `call`, `invoke` and `callbr`.

use super::asm::Assembly;
use super::intrinsic::{Intrinsic, stem};
use super::{Lowering, Value};
use crate::read::problem::{Result, malformed, unsupported};
use crate::read::syntax::{Argument, Kind, Name, Promises, Prototype, Token};
use crate::read::types::{Shape, Ty};
use phizz_ir::{Base, Block, Constant, Opcode, Operand, Passing, Type};
use smallvec::SmallVec;

enum Callee<'t> {
    Address(Operand),
    /// With the token that names it.
    Intrinsic(Intrinsic, Token),
    Assembly(Box<Assembly<'t>>),
    /// The call has been dealt with, and its arguments were not values.
    Done,
}

/// A call, up to its labels.
pub struct Call<'t> {
    callee: Callee<'t>,
    pub prototype: Prototype<'t>,
    pub arguments: SmallVec<[Value; 6]>,
}

impl<'t> Lowering<'t, '_> {
    pub(super) fn tail_call(&mut self) -> Result<Value> {
        self.parser.expect_word("call")?;
        self.call()
    }

    pub(super) fn call(&mut self) -> Result<Value> {
        let mut call = self.call_site()?;
        let result = call.prototype.result.ty;
        if matches!(call.callee, Callee::Intrinsic(..) | Callee::Assembly(_)) {
            self.parser.promises |= call.prototype.promises();
        }
        let value = match call.callee {
            Callee::Address(address) => self.plain_call(address, &mut call, None)?,
            Callee::Intrinsic(intrinsic, name) => match call.arguments.first().map(|it| it.ty) {
                Some(Ty::Wide(_)) => self.wide_intrinsic(intrinsic, result, &call.arguments)?,
                Some(Ty::X87) => {
                    let name = self.parser.name(name)?.to_string();
                    let stem = stem(name.trim_start_matches("llvm."));
                    self.x87_intrinsic((intrinsic, stem), result, &call.arguments)?
                }
                _ => self.intrinsic(intrinsic, result, &call.arguments)?,
            },
            Callee::Assembly(ref assembly) => self.inline_assembly(assembly, &call)?,
            Callee::Done => Value::VOID,
        };
        self.check_type(value, result).map(|()| value)
    }

    pub(super) fn invoke(&mut self) -> Result<Value> {
        let mut call = self.call_site()?;
        self.parser.expect_word("to")?;
        let normal = self.label()?;
        self.parser.expect_word("unwind")?;
        let pad = self.label()?;
        let Callee::Address(address) = call.callee else {
            return Err(unsupported("an `invoke` of an intrinsic or of inline assembly"));
        };
        self.continue_at(normal);
        self.plain_call(address, &mut call, Some(pad))
    }

    pub(super) fn call_branch(&mut self) -> Result<Value> {
        let call = self.call_site()?;
        self.parser.expect_word("to")?;
        let normal = self.label()?;
        let labels = self.labels()?;
        let Callee::Assembly(assembly) = &call.callee else {
            return Err(unsupported("a `callbr` of something other than inline assembly"));
        };
        self.continue_at(normal);
        self.assembly_goto(assembly, &call, &labels)
    }

    fn call_site(&mut self) -> Result<Call<'t>> {
        self.parser.note_flags()?;
        let attributes = self.parser.attributes()?;
        let stated = self.parser.ty()?;
        let callee = self.callee()?;
        let (params, fixed_params) = (Vec::new(), None);
        let result = Argument { ty: stated, attributes };
        let prototype = Prototype { result, params, fixed_params, attributes: Default::default() };
        let mut call = Call { callee, prototype, arguments: SmallVec::new() };
        if !matches!(call.callee, Callee::Done) {
            self.parser.expect(Kind::OpenParen)?;
            while self.parser.next_item(call.arguments.len(), Kind::CloseParen)? {
                let argument = self.parser.argument()?;
                call.arguments.push(self.value(argument.ty)?);
                call.prototype.params.push(argument);
            }
        }
        self.apply_function_type(stated, &mut call)?;
        self.parser.add_attributes(&mut call.prototype.attributes)?;
        if self.parser.at(Kind::OpenBracket) {
            // The bundles of an assumption are only further assumptions.
            if !matches!(call.callee, Callee::Intrinsic(Intrinsic::Assume, _)) {
                self.parser.bump();
                return Err(unsupported(format!("the operand bundle `{}`", self.parser.string()?)));
            }
            self.parser.promises |= Promises::BEHAVIOUR;
            self.parser.skip_group(Kind::OpenBracket)?;
        }
        Ok(call)
    }

    /// A call states either its result's type or, as a variadic one must, the function's.
    fn apply_function_type(&self, stated: Ty, call: &mut Call<'t>) -> Result<()> {
        let Some(Shape::Function { result, params, variadic }) = self.parser.types.shape(stated)
        else {
            return Ok(());
        };
        let (wanted, given) = (params.len(), call.arguments.len());
        if given < wanted || (given > wanted && !variadic) {
            return Err(malformed(format!("expected {wanted} arguments, found {given}")));
        }
        call.prototype.result.ty = *result;
        call.prototype.fixed_params = variadic.then_some(wanted);
        call.arguments.iter().zip(params).try_for_each(|(&it, &ty)| self.check_type(it, ty))
    }

    fn callee(&mut self) -> Result<Callee<'t>> {
        if self.parser.eat_word("asm") {
            return Ok(Callee::Assembly(self.assembly()?.into()));
        }
        if self.parser.at(Kind::Global)
            && let Name::Text(name) = self.parser.name(self.parser.token)?
            && let Some(short) = name.strip_prefix("llvm.")
        {
            let token = self.parser.bump();
            if let Some(kind) = short.strip_prefix("dbg.") {
                return self.debug_arguments(kind).map(|_| Callee::Done);
            }
            if short == "experimental.noalias.scope.decl" {
                return self.parser.skip_group(Kind::OpenParen).map(|()| Callee::Done);
            }
            let intrinsic = Intrinsic::named(short)
                .or_else(|| Intrinsic::of_x86(short).filter(|_| self.parser.types.is_for_object))
                .map(|it| Callee::Intrinsic(it, token));
            return intrinsic.ok_or_else(|| unsupported(format!("the intrinsic `{name}`")));
        }
        self.value(Type::Ptr.into()).map(|value| Callee::Address(self.lane(value, 0)))
    }

    fn plain_call(
        &mut self,
        address: Operand,
        call: &mut Call<'t>,
        pad: Option<Block>,
    ) -> Result<Value> {
        if let Some(Constant::Address(Base::Symbol(symbol), 0)) =
            self.code.function.as_constant(address)
            && let Some(header) = self.scope.headers.get(&symbol)
        {
            inherit(&mut call.prototype, &header.prototype);
            self.parser.promises |= header.prototype.promises();
            self.progress.pledge = header.prototype.pledge().rotate_left(1);
        }
        self.parser.promises |= call.prototype.promises();
        self.progress.pledge ^= call.prototype.pledge();
        let signature = self.parser.signature(&call.prototype)?;
        let opcode = Opcode::Call(self.code.function.add_signature(signature));
        let mut inputs = SmallVec::<[Operand; 12]>::from_slice(&[address]);
        call.arguments.iter().for_each(|&it| inputs.extend_from_slice(self.scalars_of(it)));
        inputs.extend(pad.map(Operand::from));
        let result = self.fresh(call.prototype.result.ty)?;
        let defs = &self.scalars[result.start as usize..];
        self.code.builder().inst(opcode, defs, &inputs);
        Ok(result)
    }
}

/// A call has the attributes of its callee too, where the types agree.
fn inherit<'t>(call: &mut Prototype<'t>, callee: &Prototype<'t>) {
    call.attributes.include(&callee.attributes);
    let theirs = [&callee.result].into_iter().chain(&callee.params);
    for (ours, theirs) in [&mut call.result].into_iter().chain(&mut call.params).zip(theirs) {
        if ours.ty != theirs.ty {
            break;
        }
        let (ours, theirs) = (&mut ours.attributes, theirs.attributes);
        if ours.passing == Passing::Plain {
            ours.passing = theirs.passing;
        }
        ours.by_value = ours.by_value.or(theirs.by_value);
        ours.align = ours.align.or(theirs.align);
        ours.unsupported = ours.unsupported.or(theirs.unsupported);
    }
}
