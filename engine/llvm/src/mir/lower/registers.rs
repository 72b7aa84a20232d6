//! The lanes that an operand reads and writes, and what registers hold on entry.

use super::lanes::Cell;
use super::{Lanes, Lowering, Result, Unsupported, Upper};
use crate::mir::machine::{Bits, Register, Rest};
use crate::mir::operand::{Flags, Operand, Value};
use phizz_ir::{Effects, Operand as Lane};
use smallvec::SmallVec;

/// The widest generic type.
const MAX_BITS: u32 = 1 << 16;

/// How a register comes to be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Instruction,
    Copy,
    /// A callee or an assembler, which may have written more than it says.
    Stranger,
    /// A copy that leaves no instruction behind.
    Nothing,
}

/// The width of a generic type such as `s32`, `p0` or `<4 x s16>`.
fn generic_width(ty: &str) -> Option<u32> {
    let vector = ty.strip_prefix('<').and_then(|it| it.strip_suffix('>')?.split_once(" x "));
    let (count, element) = vector.unwrap_or(("1", ty));
    let digits = element.strip_prefix(['s', 'i', 'f']);
    let bits = if element == "p0" { 64 } else { digits?.parse().ok()? };
    count.parse::<u32>().ok()?.checked_mul(bits).filter(|it| (1..=MAX_BITS).contains(it))
}

fn undescribed(what: String) -> Unsupported {
    Unsupported(format!("the target's description lacks {what}"))
}

impl<'a> Lowering<'a> {
    pub(super) fn physical(&self, name: &str) -> Result<SmallVec<[Register; 1]>> {
        self.machine.registers(name).ok_or_else(|| undescribed(format!("the register `${name}`")))
    }

    pub(super) fn subregister(&self, name: &str) -> Result<(Bits, Rest)> {
        let found = self.machine.subregisters.get(name).cloned();
        found.ok_or_else(|| undescribed(format!("the subregister `{name}`")))
    }

    fn virtual_width(&self, name: &str) -> Result<u32> {
        match &self.parsed.registers[name] {
            (_, Some(ty)) => {
                generic_width(ty).ok_or_else(|| Unsupported(format!("it has the type `{ty}`")))
            }
            (Some(class), _) => self
                .machine
                .class_width(class)
                .ok_or_else(|| undescribed(format!("the class `{class}`"))),
            (None, None) => Err(Unsupported(format!("`%{name}` has no class"))),
        }
    }

    /// The bits that `operand` names, and how many its cell has. A tuple has several ranges.
    fn places(&self, operand: &Operand<'a>) -> Result<Places<'a>> {
        let whole = |cell, width| Ok([(cell, 0..width, Rest::Kept, width)].into());
        match operand.value {
            Value::Physical(name) => {
                let place =
                    |it: Register| (Cell::Root(it.root), it.bits, it.rest, self.extents[it.root]);
                Ok(self.physical(name)?.into_iter().map(place).collect())
            }
            Value::Virtual { name, subregister: None } => {
                whole(Cell::Virtual(name), self.virtual_width(name)?)
            }
            Value::Virtual { name, subregister: Some(part) } => {
                let ((bits, rest), width) = (self.subregister(part)?, self.virtual_width(name)?);
                if bits.end > width {
                    return Err(Unsupported(format!("`%{name}` has no `{part}`")));
                }
                Ok([(Cell::Virtual(name), bits, rest, width)].into())
            }
            Value::Slot(number)
                if operand.is_def()
                    && u64::from(operand.width / 8) > self.parsed.stack[&number].size =>
            {
                Err(Unsupported(format!("it writes past the end of `%stack.{number}`")))
            }
            Value::Slot(number) if operand.width > 0 => whole(Cell::Slot(number), operand.width),
            Value::Loaded => whole(Cell::Loaded, operand.width),
            Value::Text("$noreg") => Ok(SmallVec::new()),
            _ => Err(Unsupported(format!(
                "it has `{}` where a register is modelled",
                operand.spelling()
            ))),
        }
    }

    pub(super) fn width_of(&self, operand: &Operand<'a>) -> Result<u32> {
        let width = self.places(operand)?.iter().map(|place| place.1.len() as u32).sum::<u32>();
        Ok(if operand.width > 0 { width.min(operand.width) } else { width })
    }

    /// The lanes of `operand` that count, and those that its width leaves out.
    fn split_lanes(&mut self, operand: &Operand<'a>) -> Result<(Lanes, Lanes)> {
        let places = self.places(operand)?;
        self.cuts.periodic |= places.len() > 1;
        let (mut counted, mut spare) = (Lanes::new(), Lanes::new());
        for (cell, bits, ..) in places {
            let end =
                if operand.width > 0 { bits.end.min(bits.start + operand.width) } else { bits.end };
            counted.extend(self.lanes_of(cell, bits.start..end));
            if operand.is_def() {
                spare.extend(self.spare_lanes(cell, end..bits.end));
            }
        }
        Ok((counted, spare))
    }

    /// Lanes that are only filled. No value moves from word to word because of them.
    pub(super) fn spare_lanes(&mut self, cell: Cell<'a>, bits: Bits) -> Lanes {
        let from_start = self.placed_lanes(cell, 0..bits.end);
        self.placed_lanes(cell, 0..bits.start);
        from_start
            .into_iter()
            .filter(|&(start, _)| start >= bits.start)
            .map(|(_, lane)| lane)
            .collect()
    }

    pub(super) fn named_lanes(&mut self, operand: &Operand<'a>) -> Result<Lanes> {
        Ok(self.split_lanes(operand)?.0)
    }

    pub(super) fn read(&mut self, operand: &Operand<'a>) -> Result<Lanes> {
        let lanes = self.named_lanes(operand)?;
        if operand.flags.contains(Flags::UNDEF) {
            return Ok(lanes.into_iter().map(|lane| self.undefined_like(lane)).collect());
        }
        Ok(lanes)
    }

    /// Gives the rest of a register its value, once the lanes that `def` names are written.
    pub(super) fn finish_write(&mut self, def: &Operand<'a>, by: By) -> Result {
        let spare = self.split_lanes(def)?.1;
        self.lose(&spare);
        let is_virtual = matches!(def.value, Value::Virtual { .. });
        let drops_rest = is_virtual && def.flags.contains(Flags::UNDEF);
        for (cell, bits, rest, width) in self.places(def)? {
            let above = self.spare_lanes(cell, bits.end..width);
            if drops_rest {
                let below = self.spare_lanes(cell, 0..bits.start);
                self.lose(&below);
                self.lose(&above);
            }
            let zeroes = match (rest, by, self.reading.upper) {
                (Rest::Kept, ..) | (_, By::Nothing, _) => continue,
                (_, By::Copy | By::Stranger, _) if is_virtual && !drops_rest => continue,
                (_, _, Upper::Undefined) if is_virtual => false,
                (Rest::Zeroed | Rest::Cleared, By::Instruction, _) => true,
                (Rest::Zeroed, By::Copy, Upper::AsOnHardware) => true,
                _ => false,
            };
            // The next register of a tuple is no part of this one.
            let above = if is_virtual {
                self.spare_lanes(cell, bits.end..width.min(128).max(bits.end))
            } else {
                above
            };
            if zeroes { self.fill(&above, 0) } else { self.lose(&above) }
        }
        Ok(())
    }

    pub(super) fn register_lanes(&mut self, register: &Register) -> Lanes {
        self.lanes_of(Cell::Root(register.root), register.bits.clone())
    }

    pub(super) fn measure_roots(&mut self) -> Result {
        let mut touched = self.machine.exception.clone();
        if self.reading.source.is_framed {
            touched.extend(self.machine.callee_saved.iter().cloned());
        }
        let modelled =
            self.parsed.instructions().filter(|it| !self.machine.ignored.contains(it.opcode));
        for operand in modelled.flat_map(|it| &it.operands) {
            if let Value::Physical(name) = operand.value {
                touched.extend(self.physical(name)?);
            }
        }
        for register in touched {
            self.extents[register.root] = register.bits.end.max(self.extents[register.root]);
        }
        Ok(())
    }

    /// Gives every lane its first value: an unknown one if the caller provides it.
    pub(super) fn set_registers_up(&mut self) {
        let (source, machine) = (self.reading.source, self.machine);
        let live_ins = source.blocks.iter().take(1).flat_map(|block| &block.live_ins);
        let mut provided: Vec<_> =
            live_ins.filter_map(|name| machine.registers(name)).flatten().collect();
        provided.extend(machine.callee_saved.iter().cloned());
        provided.iter().for_each(|register| drop(self.register_lanes(register)));
        let mut lanes: Vec<_> =
            self.lanes.iter().map(|(&place, &reg)| (place, Lane::from(reg))).collect();
        lanes.sort_unstable_by_key(|&(place, _)| place);
        let mut unwritten = Vec::new();
        for ((cell, start), lane) in lanes {
            let is_provided = |root: usize| {
                !source.tracks_liveness
                    || machine.roots[root].reserved
                    || provided.iter().any(|it| it.root == root && it.bits.contains(&start))
            };
            match cell {
                Cell::Root(root) if is_provided(root) => {
                    let name = format!("${} from bit {start} on entry", machine.roots[root].name);
                    self.opaque(&name, Effects::empty(), &[lane], &[]);
                }
                _ => unwritten.push((lane, self.undefined_like(lane))),
            }
        }
        let mut tokens: Vec<_> = self.tokens.iter().map(|(&bits, &reg)| (bits, reg)).collect();
        tokens.sort_unstable();
        for (bits, token) in tokens {
            self.opaque(&format!("{bits} undefined bits"), Effects::empty(), &[token.into()], &[]);
        }
        unwritten.into_iter().for_each(|(lane, undefined)| self.assign(lane, undefined));
    }
}

/// Ranges of bits: each with its cell, what a write does to the rest, and the cell's width.
type Places<'a> = SmallVec<[(Cell<'a>, Bits, Rest, u32); 1]>;
