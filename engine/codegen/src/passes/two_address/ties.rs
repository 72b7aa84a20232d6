//! Meeting a tie with copies, which works for every instruction.

use crate::Fault;
use crate::cfg::{make_room_after, make_room_before, unwinds};
use phizz_ir::{
    Constraint, Function, Inst, Opcode, Operand, OperandFlags, OperandKind, Part, Position, Type,
    VReg,
};

/// An input that must share a register with a def, both by their index.
#[derive(Clone, Copy)]
pub struct Tie {
    pub def: usize,
    pub input: usize,
}

impl Tie {
    /// The first tie of `inst` whose operands name different registers.
    #[inline]
    pub fn first_unmet(function: &Function, inst: Inst, from_input: usize) -> Option<Self> {
        let (defs, inputs) = function.defs_and_inputs(inst);
        inputs.iter().enumerate().skip(from_input).find_map(|(input, &operand)| {
            let Constraint::Tied(def) = operand.constraint else { return None };
            let def = usize::from(def);
            (!is_met(defs[def], operand)).then_some(Self { def, input })
        })
    }
}

/// Whether `operand` is a whole register or its low bits, and if a def, forgets the rest.
#[inline]
pub fn starts_register(operand: Operand, is_def: bool) -> bool {
    operand.part.is_none_or(|part| part.offset == 0 && (!is_def || operand.is_undef()))
}

fn is_met(def: Operand, input: Operand) -> bool {
    match (def.vreg(), def.preg()) {
        (Some(reg), _) => {
            input.vreg() == Some(reg) && starts_register(def, true) && starts_register(input, false)
        }
        (_, reg) => input.preg() == reg,
    }
}

/// `operand` as a copy would name it: with no constraint, and no flag but `undef`.
#[inline]
pub fn bare(operand: Operand) -> Operand {
    Operand { flags: operand.flags & OperandFlags::UNDEF, constraint: Constraint::Any, ..operand }
}

/// The low bits of `reg` seen as `ty`, to be read, or written with the rest forgotten.
fn view(function: &Function, reg: VReg, ty: Type, is_def: bool) -> Operand {
    if function.vreg_type(reg) == ty {
        return reg.into();
    }
    let part = Operand { part: Some(Part { offset: 0, width: ty.width() }), ..reg.into() };
    if is_def { part.with(OperandFlags::UNDEF) } else { part }
}

/// The type of a register that can be seen as both `a` and `b`. Only integers are parts.
fn carrier_type(a: Type, b: Type) -> Option<Type> {
    let holds =
        |whole: Type, part: Type| whole == part || part.is_int() && part.bits() <= whole.bits();
    [(a, b), (b, a)].into_iter().find(|&(whole, part)| holds(whole, part)).map(|(whole, _)| whole)
}

/// The copies that it took to meet a tie.
#[derive(Clone, Copy, Default)]
pub struct Copies {
    /// Of the input. An undefined one needs none.
    pub input: bool,
    /// Of the result, because the def's own register could not carry the input.
    pub result: bool,
    /// Of another input, which the first copy would have overwritten.
    pub other_input: bool,
}

/// Makes both operands of `tie` name one register, by copying the input there first. It fails if no
/// register can be seen as both types, which is when the narrower is not an integer.
pub fn tie_by_copy(function: &mut Function, inst: Inst, tie: Tie) -> Option<Copies> {
    let mut copies = Copies::default();
    let (def, input) = (function.defs(inst)[tie.def], function.inputs(inst)[tie.input]);
    let [def_type, input_type] =
        [def, input].map(|operand| function.type_of(operand).expect("tied operands are values"));
    let (written, read) = if let Some(reg) = def.preg() {
        let place = Operand::new(OperandKind::Physical(reg, input_type));
        (place, place)
    } else {
        let reg = carrier(function, inst, tie, carrier_type(def_type, input_type)?);
        copies.result = def.vreg() != Some(reg);
        (view(function, reg, input_type, true), view(function, reg, input_type, false))
    };

    let undefined = input.flags & OperandFlags::UNDEF;
    function.inputs_mut(inst)[tie.input] =
        Operand { constraint: input.constraint, ..read.with(undefined) };
    if input.is_undef() {
        return Some(copies);
    }
    let before = make_room_before(function, inst);
    if let Some(reg) = read.vreg() {
        copies.other_input = save_other_reads(function, inst, tie, reg);
    }
    function.insert(before, Opcode::Copy, &[written], &[bare(input)]);
    copies.input = true;

    // If the other reads of the source use the copy, the source may die there and be coalesced.
    let is_early = def.flags.contains(OperandFlags::EARLY_CLOBBER);
    if input.vreg().is_some() && (!is_early || Fault::TieSharesEarlyClobber.is_on()) {
        for other in function.inputs_mut(inst) {
            if other.without_liveness() == bare(input) && read.vreg().is_some() {
                *other = read;
            }
        }
    }
    Some(copies)
}

/// The register that carries the value into `inst` and the result out of it: the def's own if it
/// will do, and otherwise a new one that is copied to the def afterwards.
fn carrier(function: &mut Function, inst: Inst, tie: Tie, ty: Type) -> VReg {
    let (def, input) = (function.defs(inst)[tie.def], function.inputs(inst)[tie.input]);
    let own = def.vreg().expect("a def is a register");
    // A landing pad may still want the old value of a call's result.
    if def.part.is_none() && function.vreg_type(own) == ty && !unwinds(function, inst) {
        return own;
    }
    let def_type = function.type_of(def).expect("a def is a value");
    let reg = function.add_vreg_like(input.vreg().filter(|_| ty != def_type).unwrap_or(own));
    function.set_vreg_type(reg, ty);
    let kept = def.flags & (OperandFlags::EARLY_CLOBBER | OperandFlags::IMPLICIT);
    function.defs_mut(inst)[tie.def] =
        Operand { constraint: def.constraint, ..view(function, reg, def_type, true).with(kept) };
    let result = view(function, reg, def_type, false);
    for after in make_room_after(function, inst) {
        function.insert(after, Opcode::Copy, &[bare(def)], &[result]);
    }
    reg
}

/// In `x = a - x`, the copy of `a` would overwrite `x` before it is read.
fn save_other_reads(function: &mut Function, inst: Inst, tie: Tie, reg: VReg) -> bool {
    let mut saved = None;
    for index in (0..function.inputs(inst).len()).filter(|&index| index != tie.input) {
        let other = function.inputs(inst)[index];
        if other.vreg() != Some(reg) || other.is_undef() {
            continue;
        }
        if Fault::TieOverwritesOtherInput.is_on() {
            break;
        }
        let saved = *saved.get_or_insert_with(|| {
            let saved = function.add_vreg_like(reg);
            let before = Position::Before(inst);
            function.insert(before, Opcode::Copy, &[saved.into()], &[reg.into()]);
            saved
        });
        function.inputs_mut(inst)[index].kind = OperandKind::Virtual(saved);
    }
    saved.is_some()
}
