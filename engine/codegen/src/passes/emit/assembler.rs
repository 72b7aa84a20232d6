//! Turning instructions into bytes, and choosing the size of each jump.
//!
//! Jumps are left out of the bytes until all else is written. They start long, and a few rounds
//! shorten those that turn out to be near. Shortening one never puts another out of reach, so
//! any number of rounds is right, and the time is linear.

use crate::Fault;
use phizz_ir::PReg;
use phizz_x64::code::{Code, Reach, Reference, Referent};
use phizz_x64::encoding::Head;
use phizz_x64::registers::number;
use phizz_x64::{Cond, Size};

const SHORTENING_ROUNDS: usize = 3;
const SHORT_JUMP_BYTES: u32 = 2;
/// In the r/m field this calls for a SIB byte, and as an index it means none.
const ESCAPE: u8 = 4;
/// As a base with no displacement this means `rip`, or after a SIB byte, no base.
const NO_BASE: u8 = 5;

/// A place in the code that can be named before it is reached.
#[derive(Clone, Copy, Debug)]
pub(super) struct Label(pub u32);

/// A place in the code while the jumps are left out.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    offset: u32,
    jumps_before: u32,
}

/// A memory operand.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mem {
    Registers { base: Option<PReg>, index: Option<PReg>, shift: u8, offset: i32 },
    Outside(Referent, Reach, i32),
    Label(Label),
}

impl Mem {
    pub const fn at(base: PReg, offset: i32) -> Self {
        Self::Registers { base: Some(base), index: None, shift: 0, offset }
    }

    pub const fn indexed(base: PReg, index: PReg, shift: u8, offset: i32) -> Self {
        Self::Registers { base: Some(base), index: Some(index), shift, offset }
    }

    pub const fn absolute(offset: i32) -> Self {
        Self::Registers { base: None, index: None, shift: 0, offset }
    }

    /// The memory so many bytes further on.
    pub fn plus(mut self, bytes: u32) -> Self {
        match &mut self {
            Self::Registers { offset, .. } | Self::Outside(_, _, offset) => *offset += bytes as i32,
            Self::Label(_) => unreachable!("nothing reads the bytes at a label"),
        }
        self
    }
}

/// What the r/m field names.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rm {
    Reg(PReg),
    Mem(Mem),
}

impl From<PReg> for Rm {
    fn from(reg: PReg) -> Self {
        Self::Reg(reg)
    }
}

impl From<Mem> for Rm {
    fn from(mem: Mem) -> Self {
        Self::Mem(mem)
    }
}

/// The low `bytes` bytes of `value`, at the end of an instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct Immediate {
    pub value: i64,
    pub bytes: u32,
}

impl Immediate {
    pub const fn byte(value: u8) -> Self {
        Self { value: value as i64, bytes: 1 }
    }
}

#[derive(Clone, Copy)]
struct Jump {
    offset: u32,
    cond: Option<Cond>,
    target: Label,
    size: u32,
}

#[derive(Default)]
pub(super) struct Assembler {
    bytes: Vec<u8>,
    labels: Vec<Mark>,
    jumps: Vec<Jump>,
    /// For each count of jumps, the bytes that so many take.
    growth: Vec<u32>,
    /// The displacements that lead to a label. Each ends its instruction.
    label_uses: Vec<(Mark, Label)>,
    references: Vec<(Mark, Reference)>,
}

impl Assembler {
    /// Starts afresh, with so many labels.
    pub fn reset(&mut self, labels: usize) {
        self.bytes.clear();
        self.labels.clear();
        self.labels.resize(labels, Mark::default());
        self.jumps.clear();
        self.label_uses.clear();
        self.references.clear();
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { offset: self.bytes.len() as u32, jumps_before: self.jumps.len() as u32 }
    }

    /// A new label, which stands here until it is bound elsewhere.
    pub fn label(&mut self) -> Label {
        self.labels.push(self.mark());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.mark();
    }

    pub fn jump(&mut self, cond: Option<Cond>, target: Label) {
        let size = if cond.is_some() { 6 } else { 5 };
        self.jumps.push(Jump { offset: self.bytes.len() as u32, cond, target, size });
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn immediate(&mut self, Immediate { value, bytes }: Immediate) {
        let end = self.bytes.len() + bytes as usize;
        self.raw(&value.to_le_bytes());
        self.bytes.truncate(end);
    }

    /// Four bytes for the linker to fill. `addend` counts from their end.
    pub fn reference(&mut self, referent: Referent, reach: Reach, addend: i32) {
        let reference = Reference { offset: 0, referent, reach, addend: addend - 4 };
        self.references.push((self.mark(), reference));
        self.raw(&[0; 4]);
    }

    /// `rex` holds the R, X and B bits, and is also set to ask for a prefix with none of them.
    #[inline(always)]
    fn head(&mut self, head: Head, rex: u8) {
        if head.is_word {
            self.bytes.push(0x66);
        }
        if let Some(prefix) = head.prefix {
            self.bytes.push(prefix);
        }
        if rex != 0 || head.is_wide {
            self.bytes.push(0x40 | u8::from(head.is_wide) << 3 | rex);
        }
        match head.opcode.to_be_bytes() {
            [_, 0, 0, only] => self.bytes.push(only),
            [_, 0, escape, last] => self.raw(&[escape, last]),
            [_, bytes @ ..] => self.raw(&bytes),
        }
    }

    /// An instruction whose opcode holds its register.
    #[inline]
    pub fn short_form(&mut self, head: Head, reg: PReg) {
        let reg = number(reg);
        self.head(Head { opcode: head.opcode + u32::from(reg & 7), ..head }, reg >> 3);
    }

    #[inline]
    pub fn op(&mut self, head: Head, reg: PReg, rm: impl Into<Rm>) {
        self.encode(head, number(reg), rm.into(), Immediate::default());
    }

    /// An instruction whose reg field is part of the opcode.
    #[inline]
    pub fn unary(&mut self, head: Head, digit: u8, rm: impl Into<Rm>) {
        self.encode(Head { reg_is_byte: false, ..head }, digit, rm.into(), Immediate::default());
    }

    /// The arithmetic operation with this digit, on a constant.
    pub fn with_constant(&mut self, digit: u8, size: Size, rm: impl Into<Rm>, value: i32) {
        let (opcode, bytes) = if i8::try_from(value).is_ok() { (0x83, 1) } else { (0x81, 4) };
        self.encode(
            Head::integer(opcode, size),
            digit,
            rm.into(),
            Immediate { value: value.into(), bytes },
        );
    }

    /// An instruction with a ModRM byte.
    pub fn encode(&mut self, head: Head, reg: u8, rm: Rm, immediate: Immediate) {
        // Without REX, the byte registers from 4 to 7 are `ah` to `bh`.
        let byte_rex = |is_byte: bool, number: u8| {
            if is_byte && number >= 4 && !Fault::EmitOmitsByteRex.is_on() { 0x40 } else { 0 }
        };
        let (rex, reg) = (reg >> 3 << 2 | byte_rex(head.reg_is_byte, reg), (reg & 7) << 3);
        match rm {
            Rm::Reg(rm) => {
                let rm = number(rm);
                self.head(head, rex | rm >> 3 | byte_rex(head.rm_is_byte, rm));
                self.bytes.push(0xc0 | reg | rm & 7);
            }
            Rm::Mem(Mem::Registers { base, index, shift, offset }) => {
                let (base, index) = (base.map(number), index.map(number));
                self.head(head, rex | index.unwrap_or(0) >> 3 << 1 | base.unwrap_or(0) >> 3);
                self.address(
                    reg,
                    base.map(|base| base & 7),
                    index.map(|index| shift << 3 | index & 7),
                    offset,
                );
            }
            Rm::Mem(Mem::Outside(referent, reach, offset)) => {
                self.head(head, rex);
                self.bytes.push(reg | NO_BASE);
                let rest =
                    if Fault::EmitRelativeToDisplacement.is_on() { 0 } else { immediate.bytes };
                self.reference(referent, reach, offset - rest as i32);
            }
            Rm::Mem(Mem::Label(label)) => {
                self.head(head, rex);
                self.raw(&[reg | NO_BASE, 0, 0, 0, 0]);
                self.label_uses.push((self.mark(), label));
            }
        }
        if immediate.bytes != 0 {
            self.immediate(immediate);
        }
    }

    /// The ModRM byte, any SIB byte and the displacement. `scaled` is the upper five bits of SIB.
    #[inline]
    fn address(&mut self, reg: u8, base: Option<u8>, scaled: Option<u8>, offset: i32) {
        let (mode, bytes) = match base {
            None => (0x00, 4),
            Some(base) if offset == 0 && base != NO_BASE => (0x00, 0),
            Some(_) if i8::try_from(offset).is_ok() => (0x40, 1),
            Some(_) => (0x80, 4),
        };
        match (base, scaled) {
            (Some(base), None) if base != ESCAPE => self.bytes.push(mode | reg | base),
            _ => self.raw(&[
                mode | reg | ESCAPE,
                scaled.unwrap_or(ESCAPE) << 3 | base.unwrap_or(NO_BASE),
            ]),
        }
        self.immediate(Immediate { value: offset.into(), bytes });
    }

    /// Where `mark` is, once the jumps have their sizes.
    #[inline]
    pub fn offset(&self, mark: Mark) -> u32 {
        mark.offset + self.growth[mark.jumps_before as usize]
    }

    #[inline]
    pub fn offset_of(&self, label: Label) -> u32 {
        self.offset(self.labels[label.0 as usize])
    }

    fn measure(&mut self) {
        self.growth.clear();
        self.growth.push(0);
        self.growth.extend(self.jumps.iter().scan(0, |total, jump| {
            *total += jump.size;
            Some(*total)
        }));
    }

    /// From the end of the jump with this index to its target.
    fn distance(&self, index: usize) -> i32 {
        let Jump { offset, target, .. } = self.jumps[index];
        self.offset_of(target).wrapping_sub(offset + self.growth[index + 1]) as i32
    }

    /// Settles the sizes of the jumps, and gives how many are short and how many long.
    pub fn relax(&mut self, shortens: bool) -> (u64, u64) {
        self.measure();
        let mut short = 0;
        for _ in 0..if shortens { SHORTENING_ROUNDS } else { 0 } {
            let before = short;
            for index in 0..self.jumps.len() {
                let reach = if Fault::EmitShortJumpTooFar.is_on() { -128..160 } else { -128..128 };
                if self.jumps[index].size != SHORT_JUMP_BYTES
                    && reach.contains(&self.distance(index))
                {
                    self.jumps[index].size = SHORT_JUMP_BYTES;
                    short += 1;
                }
            }
            if short == before {
                break;
            }
            self.measure();
        }
        (short, self.jumps.len() as u64 - short)
    }

    /// Writes the bytes and references of `code`, after [`Assembler::relax`].
    pub fn finish(&self, code: &mut Code) {
        let out = &mut code.bytes;
        out.clear();
        let mut done = 0;
        for (index, &Jump { offset, cond, size, .. }) in self.jumps.iter().enumerate() {
            out.extend_from_slice(&self.bytes[done..offset as usize]);
            done = offset as usize;
            let [a, b, c, d] = self.distance(index).to_le_bytes();
            match (cond, size) {
                (None, SHORT_JUMP_BYTES) => out.extend([0xeb, a]),
                (Some(cond), SHORT_JUMP_BYTES) => out.extend([0x70 + cond as u8, a]),
                (None, _) => out.extend([0xe9, a, b, c, d]),
                (Some(cond), _) => out.extend([0x0f, 0x80 + cond as u8, a, b, c, d]),
            }
        }
        out.extend_from_slice(&self.bytes[done..]);
        for &(end, label) in &self.label_uses {
            let end = self.offset(end);
            let distance = self.offset_of(label).wrapping_sub(end);
            out[end as usize - 4..end as usize].copy_from_slice(&distance.to_le_bytes());
        }
        let place = |&(mark, reference): &(Mark, Reference)| Reference {
            offset: self.offset(mark),
            ..reference
        };
        code.references.clear();
        code.references.extend(self.references.iter().map(place));
    }
}
