//! Writing a function's header, slots and blocks.

use super::names::{Distinct, Globals, distinct};
use super::symbols::{write_linking, write_signature, write_signature_with};
use super::write_list;
use crate::text::Places;
use crate::text::words::write_flags;
use crate::{
    Base, Block, Constant, EntityRef, Function, Inst, Opcode, Operand, OperandKind, PReg, SlotKind,
    Symbols, VReg,
};

/// Prints the parts of one function as they appear in its listing.
pub struct Printer<'a> {
    pub(super) globals: Globals<'a>,
    pub(super) function: &'a Function,
    pub(super) vreg_names: Distinct<'a, VReg>,
    /// Whether each register has a def. One that has none shows its type at its uses.
    pub(super) defined: Vec<bool>,
}

impl<'a> Printer<'a> {
    /// A printer for `function`. Making one takes time linear in the function's size.
    pub fn new(symbols: &'a Symbols, function: &'a Function) -> Self {
        Self::within(Globals::new(symbols, &[function]), function)
    }

    pub(super) fn within(globals: Globals<'a>, function: &'a Function) -> Self {
        let mut defined = vec![false; function.vregs().len()];
        for reg in function.all_insts().flat_map(|i| function.defs(i)).filter_map(|d| d.vreg()) {
            if let Some(defined) = defined.get_mut(reg.index()) {
                *defined = true;
            }
        }
        Self { globals, function, vreg_names: distinct(&function.names().vregs), defined }
    }

    /// An instruction, which may have been deleted.
    pub fn inst(&self, inst: Inst) -> String {
        written(|out| self.write_inst(out, inst))
    }

    /// What an instruction does, without its operands.
    pub fn opcode(&self, opcode: Opcode) -> String {
        written(|out| self.write_opcode(out, opcode))
    }

    /// An operand, as an input whose context gives no type.
    pub fn operand(&self, operand: Operand) -> String {
        written(|out| self.write_input(out, operand, None))
    }

    /// The name of a virtual register, with its `%`.
    pub fn vreg(&self, reg: VReg) -> String {
        written(|out| self.write_vreg(out, reg))
    }

    /// The name of a physical register, with its `$`.
    pub fn preg(&self, reg: PReg) -> String {
        written(|out| self.write_preg(out, reg))
    }

    /// The name of a block.
    pub fn block(&self, block: Block) -> String {
        written(|out| self.write_block(out, block))
    }

    pub(super) fn write_block(&self, out: &mut String, block: Block) {
        self.globals.write_block(out, self.function.symbol, block);
    }

    pub(super) fn write_function(
        &self,
        out: &mut String,
        defines_symbol: bool,
        mut places: Option<&mut Places>,
    ) {
        let (function, params, start) = (self.function, self.params_for_header(), out.len());
        self.write_header(out, params, defines_symbol);
        if let Some(places) = &mut places {
            places.header = start..out.len();
        }
        out.push_str(" {\n");
        self.write_declarations(out);
        for block in function.blocks() {
            let start = out.len();
            self.write_label(out, block);
            if let Some(places) = &mut places {
                places.blocks[block] = Some(start..out.len());
            }
            for inst in function.insts(block).filter(|&inst| Some(inst) != params) {
                out.push_str("\n  ");
                let start = out.len();
                self.write_inst(out, inst);
                if let Some(places) = &mut places {
                    places.insts[inst] = Some(start..out.len());
                }
            }
            out.push('\n');
        }
        out.push_str("}\n");
    }

    /// The label that defines the parameters, if it is in its place and fits the signature.
    fn params_for_header(&self) -> Option<Inst> {
        let function = self.function;
        let inst = function.first_inst(function.blocks().next()?)?;
        let (defs, inputs) = function.defs_and_inputs(inst);
        let types = defs.iter().map(|&def| self.register_type(def).filter(|_| def.part.is_none()));
        let fits = types.eq(function.signature().params.iter().map(|param| Some(param.ty)));
        (function.opcode(inst) == Opcode::Params && inputs.is_empty() && fits).then_some(inst)
    }

    fn write_header(&self, out: &mut String, params: Option<Inst>, defines_symbol: bool) {
        let function = self.function;
        out.push_str("function ");
        self.globals.write_symbol(out, function.symbol);
        match params {
            Some(params) => write_signature_with(out, function.signature(), |out, index| {
                self.write_def(out, function.defs(params)[index]);
            }),
            None => write_signature(out, function.signature()),
        }
        if let Some(info) = self.globals.symbols.get(function.symbol).filter(|_| defines_symbol) {
            write_linking(out, info);
        }
        write_flags(out, " ", function.attributes, "");
        if let Some(personality) = function.personality {
            out.push_str(" personality ");
            self.globals.write_symbol(out, personality);
        }
        out.push_str(if params.is_none() { " explicit_params" } else { "" });
        out.push_str(if function.properties.is_empty() { " not_ssa" } else { "" });
        write_flags(out, " ", function.properties, "");
        let frame = &function.frame;
        if (frame.size, frame.align.bytes(), frame.reserved) != (0, 1, 0) {
            put!(out, " frame({}, {}, {})", frame.size, frame.align.bytes(), frame.reserved);
        }
        if !frame.saved.is_empty() {
            out.push_str(" saves(");
            write_list(out, &frame.saved, |out, &reg| self.write_preg(out, reg));
            out.push(')');
        }
    }

    fn write_declarations(&self, out: &mut String) {
        for (slot, info) in &self.function.slots {
            let spill = if info.kind == SlotKind::Spill { " spill" } else { "" };
            put!(out, "  {slot} = size {} align {}{spill}", info.size, info.align.bytes());
            if let Some(offset) = self.function.frame.offsets[slot] {
                put!(out, " at {offset}");
            }
            out.push('\n');
        }
        for block in self.deleted_blocks() {
            out.push_str("  deleted ");
            self.write_block(out, block);
            out.push('\n');
        }
    }

    /// The blocks that the code names and the layout lacks, in order of appearance.
    fn deleted_blocks(&self) -> Vec<Block> {
        let function = self.function;
        let named = |operand: &Operand| match operand.kind {
            OperandKind::Block(block) => Some(block),
            OperandKind::Const(constant) => match *function.constants().get(constant)? {
                Constant::Address(Base::Block(owner, block), _) if owner == function.symbol => {
                    Some(block)
                }
                _ => None,
            },
            _ => None,
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let blocks =
            function.all_insts().flat_map(|inst| function.operands(inst)).filter_map(named);
        blocks.filter(|&block| !function.has_block(block) && seen.insert(block)).collect()
    }

    fn write_label(&self, out: &mut String, block: Block) {
        self.write_block(out, block);
        out.push_str(if self.function.is_address_taken(block) { ": address_taken" } else { ":" });
        let live_ins = self.function.live_ins(block);
        if !live_ins.is_empty() {
            out.push_str(" live_in(");
            write_list(out, live_ins, |out, &reg| self.write_preg(out, reg));
            out.push(')');
        }
    }
}

fn written(write: impl FnOnce(&mut String)) -> String {
    let mut out = String::new();
    write(&mut out);
    out
}
