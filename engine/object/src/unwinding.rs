//! `.eh_frame`: how to find the caller's registers from any instruction.

use crate::Unit;
use crate::exceptions::{INDIRECT, RELATIVE};
use crate::unit::{Formula, Gap, Label};
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec,
    FrameDescriptionEntry, FrameTable, RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{Encoding, Format, LittleEndian, Register, X86_64};
use phizz_ir::{EntityRef, PReg};
use phizz_x64::code::{Reach, Unwind};

/// DWARF's number for a general register.
pub(crate) fn dwarf_number(reg: PReg) -> u16 {
    [0, 2, 1, 3, 7, 6, 4, 5].get(reg.index()).copied().unwrap_or(reg.index() as u16)
}

/// Collects the bytes, and the places where they name one of `labels`.
struct Output {
    bytes: EndianVec<LittleEndian>,
    labels: Vec<Label>,
    gaps: Vec<Gap>,
}

impl Output {
    fn address(&mut self, label: Label) -> Address {
        self.labels.push(label);
        Address::Symbol { symbol: self.labels.len() - 1, addend: 0 }
    }
}

impl RelocateWriter for Output {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, Relocation { offset, size, target, addend, .. }: Relocation) {
        let RelocationTarget::Symbol(index) = target else {
            unreachable!("`.eh_frame` names no other table")
        };
        let formula = Formula::Relative(Reach::Direct);
        self.gaps.push(Gap {
            offset: offset as u64,
            bytes: size,
            target: self.labels[index],
            addend,
            formula,
        });
    }
}

/// The state on entry: the return address is on top of the stack.
fn common_entry(personality: Option<Address>) -> CommonInformationEntry {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let mut entry = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
    entry.fde_address_encoding = RELATIVE;
    entry.personality = personality.map(|address| (INDIRECT, address));
    entry.lsda_encoding = personality.map(|_| RELATIVE);
    entry.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
    entry.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
    entry
}

impl Unit<'_> {
    /// The contents of the section.
    pub(crate) fn unwind_table(&self) -> (Vec<u8>, Vec<Gap>) {
        let mut output =
            Output { bytes: EndianVec::new(LittleEndian), labels: Vec::new(), gaps: Vec::new() };
        let (mut table, mut entries) = (FrameTable::default(), rustc_hash::FxHashMap::default());
        for body in self.functions() {
            let common = *entries.entry(body.personality).or_insert_with(|| {
                table.add_cie(common_entry(
                    body.personality.map(|symbol| output.address(Label::PointerTo(symbol))),
                ))
            });
            let mut entry = FrameDescriptionEntry::new(
                output.address(Label::Within(body.symbol, 0)),
                body.code.bytes.len() as u32,
            );
            entry.lsda = body.personality.map(|_| output.address(Label::Exceptions(body.symbol)));
            let mut anchor = X86_64::RSP;
            for &(offset, change) in &body.code.unwinding {
                let instruction = match change {
                    Unwind::Anchor(reg, distance) if Register(dwarf_number(reg)) == anchor => {
                        CallFrameInstruction::CfaOffset(distance as i32)
                    }
                    Unwind::Anchor(reg, distance) => {
                        anchor = Register(dwarf_number(reg));
                        CallFrameInstruction::Cfa(anchor, distance as i32)
                    }
                    Unwind::Saved(reg, depth) => {
                        CallFrameInstruction::Offset(Register(dwarf_number(reg)), -(depth as i32))
                    }
                };
                entry.add_instruction(offset, instruction);
            }
            table.add_fde(common, entry);
        }
        let mut section = EhFrame(output);
        table.write_eh_frame(&mut section).expect("every offset fits its encoding");
        (section.0.bytes.into_vec(), section.0.gaps)
    }
}
