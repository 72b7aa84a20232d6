//! The instructions that only move bits, whose meaning is therefore known.

use super::lanes::Cell;
use super::normal::Normal;
use super::registers::By;
use super::{Lanes, Lowering, Result, Unsupported, Upper};
use crate::mir::machine::Rest;
use crate::mir::operand::{Flags, Operand, Value};

/// `MOVE` and `CONSTANT` only come from the rules of a target's description.
pub const OPCODES: [&str; 9] = [
    "COPY",
    "KILL",
    "IMPLICIT_DEF",
    "INSERT_SUBREG",
    "EXTRACT_SUBREG",
    "SUBREG_TO_REG",
    "REG_SEQUENCE",
    "MOVE",
    "CONSTANT",
];

impl<'a> Lowering<'a> {
    /// Lowers `normal` if it is one of these, and says whether it was.
    pub(super) fn pseudo(&mut self, normal: &Normal<'a>) -> Result<bool> {
        let is_move = normal.opcode == "MOVE" || self.machine.moves.contains(normal.opcode);
        // A move of 32 bits is there to zero the rest, which a reading may have thrown away.
        let sees_moves = self.is_search() || self.reading.upper == Upper::AsOnHardware;
        let is_vector =
            |it: &Operand<'_>| self.generic_type(it).is_some_and(|ty| ty.starts_with('<'));
        let by = match (normal.opcode, &normal.explicit[..]) {
            ("COPY", [to, from]) => {
                self.copy(to, from, if to.value == from.value { By::Nothing } else { By::Copy })?
            }
            (_, [to, from]) if is_move && sees_moves => self.copy(to, from, By::Instruction)?,
            ("G_ANYEXT" | "G_TRUNC", [to, from]) if !is_vector(to) => {
                self.copy(to, from, By::Nothing)?
            }
            ("KILL", [to @ Operand { value: Value::Virtual { .. }, .. }, from]) => {
                self.copy(to, from, By::Nothing)?
            }
            ("KILL", _) => By::Nothing,
            ("IMPLICIT_DEF", [to]) => {
                let lanes = self.named_lanes(to)?;
                self.lose(&lanes);
                self.finish_write(to, By::Nothing)?;
                By::Nothing
            }
            ("CONSTANT", &[ref to, Operand { value: Value::Number(number), .. }]) => {
                let lanes = self.named_lanes(to)?;
                self.count(&format!("the constant {number}").into());
                self.fill(&lanes, number);
                self.finish_write(to, By::Instruction)?;
                By::Instruction
            }
            ("INSERT_SUBREG", [to, base, parts @ ..]) => {
                let base = self.read(base)?;
                self.assemble(to, base, parts)?
            }
            ("SUBREG_TO_REG", [to, .., part, index]) => {
                self.extend_with_zeros(to, [*part, *index])?
            }
            ("REG_SEQUENCE", [to, parts @ ..]) => self.assemble(to, Lanes::new(), parts)?,
            (
                "EXTRACT_SUBREG",
                &[
                    ref to,
                    Operand { value: Value::Virtual { name, subregister: None }, flags, .. },
                    ref index,
                ],
            ) => {
                let value = Value::Virtual { name, subregister: Some(subregister_name(index)?) };
                self.copy(to, &Operand { flags, ..Operand::new(value) }, By::Copy)?
            }
            _ => return Ok(false),
        };
        self.apply_notes(normal, by)?;
        Ok(true)
    }

    pub(super) fn generic_type(&self, operand: &Operand<'_>) -> Option<&'a str> {
        let Value::Virtual { name, .. } = operand.value else { return None };
        self.parsed.registers.get(name)?.1
    }

    fn copy(&mut self, to: &Operand<'a>, from: &Operand<'a>, by: By) -> Result<By> {
        let (lanes, values) = (self.named_lanes(to)?, self.read(from)?);
        if !from.flags.contains(Flags::UNDEF) && values.iter().all(|it| it.vreg().is_none()) {
            self.count(&"the constant 0".into());
        }
        self.transfer(&lanes, &values)?;
        self.finish_write(to, by).map(|()| by)
    }

    fn extend_with_zeros(&mut self, to: &Operand<'a>, part: [Operand<'a>; 2]) -> Result<By> {
        // In its own register it leaves no instruction, so the zeros must be there already.
        if self.reading.upper == Upper::AsOnHardware && self.covers(to, &part[0]) {
            return Ok(By::Nothing);
        }
        let mut base = self.named_lanes(to)?;
        for lane in &mut base {
            let ty = self.type_of(*lane);
            *lane = self.out.function.bits(ty, 0);
        }
        let forgets = self.reading.upper == Upper::Undefined;
        self.assemble(to, if forgets { Lanes::new() } else { base }, &part)
    }

    /// Writes `base` to `to`, with each value of `parts` in the subregister that follows it.
    fn assemble(&mut self, to: &Operand<'a>, base: Lanes, parts: &[Operand<'a>]) -> Result<By> {
        let width = self.width_of(to)?;
        let whole = self.lanes_of(Cell::Loaded, 0..width);
        self.transfer(&whole, &base)?;
        for part in parts.chunks(2) {
            let bits = self.subregister(subregister_name(&part[part.len() - 1])?)?.0;
            let (lanes, values) = (self.lanes_of(Cell::Loaded, bits), self.read(&part[0])?);
            self.transfer(&lanes, &values)?;
        }
        self.copy(to, &Operand::new(Value::Loaded).narrowed(width), By::Copy)
    }

    /// An implicit def that is only a note still ends what its register held, apart from the bits
    /// that the instruction writes or says that it keeps.
    pub(super) fn apply_notes(&mut self, normal: &Normal<'a>, by: By) -> Result {
        for note in
            normal.notes.iter().filter(|it| it.is_def() && matches!(it.value, Value::Physical(_)))
        {
            let defs = || normal.explicit.iter().chain(&normal.implicit).filter(|it| it.is_def());
            let is_kept = normal.notes.iter().any(|it| !it.is_def() && self.covers(it, note));
            if is_kept || defs().any(|def| self.covers(def, note)) {
                continue;
            }
            let mut lanes = self.named_lanes(note)?;
            for def in defs().filter(|it| matches!(it.value, Value::Physical(_))) {
                let mut written = self.named_lanes(def)?;
                let Value::Physical(name) = def.value else { continue };
                for register in self.physical(name)? {
                    let is_settled = match by {
                        By::Nothing => {
                            self.reading.upper == Upper::AsOnHardware
                                && register.rest == Rest::Zeroed
                        }
                        _ => register.rest != Rest::Kept,
                    };
                    if is_settled {
                        written.extend(self.spare_lanes(
                            Cell::Root(register.root),
                            0..self.extents[register.root],
                        ));
                    }
                }
                lanes.retain(|lane| !written.contains(lane));
            }
            self.lose(&lanes);
        }
        Ok(())
    }
}

fn subregister_name<'a>(index: &Operand<'a>) -> Result<&'a str> {
    let name =
        if let Value::Text(text) = index.value { text.strip_prefix("%subreg.") } else { None };
    name.ok_or_else(|| Unsupported(format!("it has `{}` for a subregister", index.spelling())))
}
