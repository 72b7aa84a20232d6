//! A function that has been read, but whose registers and constants may lack types.

use super::Result;
use super::literal::Literal;
use super::scope::{Allowance, Scope};
use crate::text::Places;
use crate::text::context::{self, Source};
use crate::{
    Align, Block, Constraint, EntityRef, Function, Home, Opcode, Operand, OperandFlags,
    OperandKind, Param, Part, Position, Properties, Slot, SourceError, Span, Type, VReg,
};
use std::ops::Range;

/// What an operand names.
#[derive(Clone, Copy)]
pub(super) enum Thing<'t> {
    /// A virtual register, by its index in the scope.
    Virtual(usize),
    Literal(Literal<'t>),
    Finished(OperandKind),
}

pub(super) struct DraftOperand<'t> {
    pub thing: Thing<'t>,
    pub span: Span,
    /// The type of a value that is not a virtual register, if it is known.
    pub ty: Option<Type>,
    pub flags: OperandFlags,
    pub part: Option<Part>,
    pub constraint: Constraint,
}

pub(super) struct DraftInst {
    pub opcode: Opcode,
    pub span: Span,
    pub block: Block,
    /// Indexes into the draft's operands.
    pub defs: Range<usize>,
    pub inputs: Range<usize>,
    pub align: Option<Align>,
    /// Whether it is a call whose signature must grow to take in its variadic arguments.
    pub has_extra_arguments: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct DraftRegister {
    pub ty: Option<Type>,
    pub home: Home,
}

pub(super) struct Draft<'t> {
    /// Everything but the registers and the instructions.
    pub function: Function,
    pub places: Places,
    pub names: Scope<'t>,
    /// By index in `names`.
    pub registers: Vec<DraftRegister>,
    pub operands: Vec<DraftOperand<'t>>,
    pub insts: Vec<DraftInst>,
    /// The highest slot that an operand names, and where.
    pub highest_slot: Option<(Slot, Span)>,
    /// Whether the header says which properties hold.
    pub lists_properties: bool,
}

impl<'t> Draft<'t> {
    pub fn new(function: Function) -> Self {
        Self {
            function,
            places: Places::default(),
            names: Scope::default(),
            registers: Vec::new(),
            operands: Vec::new(),
            insts: Vec::new(),
            highest_slot: None,
            lists_properties: false,
        }
    }

    /// The type that `operand` reads or writes, as far as it is known.
    pub fn type_of(&self, operand: &DraftOperand<'t>) -> Option<Type> {
        match (operand.thing, operand.part) {
            (Thing::Virtual(_), Some(part)) => Some(Type::Int(part.width)),
            (Thing::Virtual(index), None) => self.registers[index].ty,
            _ => operand.ty,
        }
    }

    fn type_at(&self, inst: &DraftInst, source: Source) -> Option<Type> {
        let index = match source {
            Source::Fixed(ty) => return Some(ty),
            Source::Def(index) => inst.defs.clone().nth(index),
            Source::Input(index) => inst.inputs.clone().nth(index),
        };
        self.type_of(&self.operands[index?])
    }

    pub fn finish(mut self, allowance: &mut Allowance) -> Result<(Function, Places)> {
        if let Some((slot, span)) = self.highest_slot.take()
            && !self.function.slots.is_valid(slot)
        {
            let message = format!("unknown slot `{slot}`; declare it as `{slot} = size 8`");
            return Err(SourceError::new(span, message));
        }
        self.infer_types();
        self.names.assign_handles(allowance)?;
        self.make_registers()?;
        if !self.lists_properties && self.has_single_defs() {
            self.function.properties = Properties::SSA;
        }
        let mut operands = Vec::new();
        for inst in std::mem::take(&mut self.insts) {
            operands.clear();
            for index in inst.defs.start..inst.inputs.end {
                operands.push(self.finish_operand(&inst, index)?);
            }
            let (defs, inputs) = operands.split_at(inst.defs.len());
            let opcode = self.finish_opcode(&inst, inputs);
            let handle = self.function.insert(Position::End(inst.block), opcode, defs, inputs);
            self.places.insts[handle] = Some(inst.span);
        }
        self.function.update_edges();
        Ok((self.function, self.places))
    }

    fn make_registers(&mut self) -> Result<()> {
        for _ in 0..self.names.bound() {
            self.function.add_vreg(Type::I64);
        }
        for (index, register) in self.registers.iter().enumerate() {
            let reg = VReg::new(self.names.handles[index]);
            self.function.set_vreg_type(reg, register.ty.ok_or_else(|| self.untyped_register())?);
            self.function.set_home(reg, register.home);
        }
        let names = self.names.texts().map(|(handle, text)| (VReg::new(handle), text.into()));
        self.function.names_mut().vregs.extend(names);
        Ok(())
    }

    /// Each def of a virtual register, with the register's index.
    pub fn register_defs(&self) -> impl Iterator<Item = (usize, &DraftOperand<'t>)> {
        let defs = self.insts.iter().flat_map(|inst| &self.operands[inst.defs.clone()]);
        defs.filter_map(|def| match def.thing {
            Thing::Virtual(index) => Some((index, def)),
            _ => None,
        })
    }

    fn has_single_defs(&self) -> bool {
        let mut defined = vec![false; self.registers.len()];
        self.register_defs()
            .all(|(index, def)| def.part.is_none() && !std::mem::replace(&mut defined[index], true))
    }

    fn finish_operand(&mut self, inst: &DraftInst, index: usize) -> Result<Operand> {
        let DraftOperand { thing, ty, flags, part, constraint, ref span } = self.operands[index];
        let kind = match thing {
            Thing::Virtual(index) => OperandKind::Virtual(VReg::new(self.names.handles[index])),
            Thing::Finished(kind) => kind,
            Thing::Literal(literal) => {
                let from_context = || {
                    let index = index.checked_sub(inst.inputs.start)?;
                    self.type_at(inst, context::input_type(&self.function, inst.opcode, index)?)
                };
                let untyped =
                    || "nothing gives this constant a type; add one, as in `5:i32`".into();
                let ty = ty.or_else(from_context).ok_or_else(untyped);
                let constant = ty.and_then(|ty| literal.typed(ty));
                let constant = constant.map_err(|cause| SourceError::new(span.clone(), cause))?;
                self.function.constant(constant).kind
            }
        };
        Ok(Operand { kind, flags, part, constraint })
    }

    fn finish_opcode(&mut self, inst: &DraftInst, inputs: &[Operand]) -> Opcode {
        let mut opcode = inst.opcode;
        if let Some(align) = context::align_of(&mut opcode) {
            *align = inst.align.unwrap_or_else(|| match inst.opcode {
                Opcode::Alloca(default) => default,
                _ => context::natural_align(inst.opcode, |source| self.type_at(inst, source)),
            });
        }
        if let (Opcode::Call(declared), true) = (opcode, inst.has_extra_arguments) {
            let mut signature = self.function[declared].clone();
            let extra = inputs.iter().skip(1 + signature.params.len());
            let types = extra.filter_map(|&input| self.function.type_of(input));
            signature.params.extend(types.map(Param::from));
            opcode = Opcode::Call(self.function.add_signature(signature));
        }
        opcode
    }
}
