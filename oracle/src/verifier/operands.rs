//! The rules for one operand at a time, whatever its instruction.

use super::subject::Subject;
use super::symbols::check_symbol;
use super::violation::{Verdict, fail, require};
use phizz_ir::{
    Base, Const, Constant, Constraint, Definition, EntityRef, Home, Inst, Opcode, Operand,
    OperandFlags, OperandKind, Properties, Type, VReg,
};

/// What the operands of the instruction in hand turned out to be.
#[derive(Default)]
pub(super) struct Operands {
    /// The types of the defs, then those of the inputs that are values.
    pub types: Vec<Type>,
    /// Whether one is physical, partial, early-clobber, tied or fixed.
    pub constrained: bool,
    /// The flags of all virtual registers so far in the function.
    pub flags_seen: OperandFlags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Def,
    Input,
}

impl Operands {
    /// After this, every operand of `inst` but a block can be looked up and has a type.
    #[inline]
    pub fn check(&mut self, subject: Subject<'_>, inst: Inst) -> Verdict {
        self.types.clear();
        self.constrained = false;
        let (defs, inputs) = subject.function.defs_and_inputs(inst);
        for def in defs {
            let is_register =
                matches!(def.kind, OperandKind::Virtual(_) | OperandKind::Physical(..));
            require!(is_register, OperandShape, inst, "only a register can be defined");
            self.check_operand(subject, inst, def, Role::Def)?;
        }
        for input in inputs {
            self.check_operand(subject, inst, input, Role::Input)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn check_operand(
        &mut self,
        subject: Subject<'_>,
        inst: Inst,
        operand: &Operand,
        role: Role,
    ) -> Verdict {
        match operand.kind {
            OperandKind::Virtual(reg) => self.types.push(check_vreg(subject, inst, reg)?),
            OperandKind::Const(constant) => {
                self.types.push(check_constant(subject, inst, constant)?)
            }
            OperandKind::Block(_) => {}
            OperandKind::Physical(reg, ty) => {
                let fits = ty.width() <= subject.register(reg, inst.into())?.part.width;
                require!(fits, Part, inst, "{ty} does not fit in {}", subject.preg(reg));
                self.types.push(ty);
                self.constrained = true;
            }
            OperandKind::Clobbers(set) => {
                let exists = subject.target(inst.into())?.clobber_sets.is_valid(set);
                require!(exists, Handle, inst, "the target has no {set}");
            }
        }
        if !operand.flags.is_empty()
            || operand.part.is_some()
            || operand.constraint != Constraint::Any
        {
            self.check_decorated(subject, inst, *operand, role)?;
        }
        Ok(())
    }

    fn check_decorated(
        &mut self,
        subject: Subject<'_>,
        inst: Inst,
        operand: Operand,
        role: Role,
    ) -> Verdict {
        let name = || subject.operand(operand);
        let opcode = subject.function.opcode(inst);
        let misplaced = operand.flags.difference(allowed_flags(opcode, operand, role));
        if !misplaced.is_empty() {
            let flag =
                misplaced.iter_names().next().map_or("unknown", |(flag, _)| flag).to_lowercase();
            fail!(OperandFlag, inst, "the {flag} flag has no meaning on {} here", name());
        }
        let is_executed = !matches!(opcode, Opcode::Phi | Opcode::Debug(_));
        let allowed = match operand.constraint {
            Constraint::Any => true,
            Constraint::Tied(_) => is_executed && role == Role::Input && operand.is_value(),
            Constraint::Fixed(_) => {
                is_executed && (operand.vreg().is_some() || operand.preg().is_some())
            }
        };
        require!(allowed, OperandFlag, inst, "{} cannot have this constraint here", name());

        if let Some(part) = operand.part {
            let (Some(_), Some(ty)) = (operand.vreg(), self.types.last_mut()) else {
                fail!(Part, inst, "{} is not a virtual register, and has no parts", name());
            };
            require!(
                part.end() <= ty.bits(),
                Part,
                inst,
                "bits {} to {} are not all in {}, which is {ty}",
                part.offset,
                part.end() - 1,
                name()
            );
            *ty = Type::Int(part.width);
        }
        if operand.vreg().is_some() {
            self.flags_seen |= operand.flags;
        }
        self.constrained |= operand.part.is_some()
            || operand.constraint != Constraint::Any
            || operand.flags.contains(OperandFlags::EARLY_CLOBBER);
        Ok(())
    }
}

fn allowed_flags(opcode: Opcode, operand: Operand, role: Role) -> OperandFlags {
    use OperandFlags as Flags;
    if operand.vreg().is_none() && operand.preg().is_none() {
        return Flags::empty();
    }
    match (role, opcode) {
        (Role::Def, Opcode::Phi) => Flags::DEAD,
        (Role::Def, _) => {
            let forgets_rest = if operand.part.is_some() { Flags::UNDEF } else { Flags::empty() };
            Flags::DEAD | Flags::EARLY_CLOBBER | Flags::IMPLICIT | forgets_rest
        }
        (Role::Input, Opcode::Phi | Opcode::Debug(_)) => Flags::UNDEF,
        (Role::Input, _) if operand.is_undef() => Flags::UNDEF | Flags::IMPLICIT,
        (Role::Input, _) => Flags::KILL | Flags::IMPLICIT,
    }
}

#[inline(always)]
fn check_vreg(subject: Subject<'_>, inst: Inst, reg: VReg) -> Verdict<Type> {
    let function = subject.function;
    require!(
        reg.index() < function.vregs().len(),
        Handle,
        inst,
        "{} was never made",
        subject.vreg(reg)
    );
    if function.properties.intersects(Properties::BANKED | Properties::ALLOCATED) {
        require!(
            !subject.is(Properties::ALLOCATED),
            Allocated,
            inst,
            "{} is still virtual",
            subject.vreg(reg)
        );
        // A debug marker may outlive the register that it names.
        let is_banked = function.home(reg) != Home::Any || function.opcode(inst).is_debug();
        require!(is_banked, Banked, inst, "{} has no bank", subject.vreg(reg));
    }
    Ok(function.vreg_type(reg))
}

#[inline(always)]
fn check_constant(subject: Subject<'_>, inst: Inst, handle: Const) -> Verdict<Type> {
    let Some(constant) = subject.function.constants().get(handle) else {
        fail!(Handle, inst, "{handle} is not a constant of this function");
    };
    match *constant {
        Constant::Bits(ty, bits) => {
            require!(
                bits <= ty.width().mask(),
                Constant,
                inst,
                "{:#x} does not fit in {}",
                { bits },
                { ty }
            );
        }
        Constant::Address(base, _) => check_base(subject, inst, base)?,
        Constant::Undef(_) | Constant::Poison(_) => {}
    }
    Ok(constant.ty())
}

fn check_base(subject: Subject<'_>, inst: Inst, base: Base) -> Verdict {
    match base {
        Base::Symbol(symbol) => drop(check_symbol(subject.symbols, symbol, inst.into())?),
        Base::Slot(slot) => {
            require!(subject.function.slots.is_valid(slot), Handle, inst, "{slot} was never made");
            let is_placed =
                !subject.is(Properties::FRAMED) || subject.function.frame.offsets[slot].is_some();
            require!(is_placed, Framed, inst, "{slot} has no place in the frame");
        }
        Base::Block(owner, block) if owner == subject.function.symbol => {
            subject.check_address_taken(block, inst.into())?;
        }
        Base::Block(owner, _) => {
            let is_code = matches!(
                check_symbol(subject.symbols, owner, inst.into())?,
                Definition::Function(_)
            );
            require!(is_code, AddressTaken, inst, "only a function has blocks");
        }
    }
    Ok(())
}
