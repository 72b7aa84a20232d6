//! A record of one run: the edges that it took, and the values that it wrote and read.

use phizz_ir::{Block, Function, Inst, Opcode, Operand, OperandKind};
use phizz_oracle::interpreter::{Draw, Observer, Operands, Typed};
use rustc_hash::{FxHashMap, FxHashSet};

/// Values past this many are not recorded.
const MAX_ENTRIES: usize = 1 << 20;

/// An operand: an instruction, and an index into its defs and then its inputs.
pub(super) type Site = (Inst, usize);

/// One register operand of one execution of an instruction.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub site: Site,
    pub value: Typed,
    /// The def that made the value. For a def, that is `site`.
    pub writer: Site,
}

#[derive(Default)]
pub(super) struct Journal {
    /// In the order of execution.
    pub entries: Vec<Entry>,
    pub edges: FxHashSet<(Block, Block)>,
    /// The last def of each register.
    latest: FxHashMap<OperandKind, Entry>,
}

impl Journal {
    /// Records the inputs of `inst`. An observer is not told of the instruction that ends a run.
    pub fn record_inputs(&mut self, function: &Function, inst: Inst) {
        let inputs = function.operands(inst).iter().enumerate().skip(function.defs(inst).len());
        for (index, input) in inputs.filter(|(_, input)| input.part.is_none() && !input.is_undef())
        {
            let def = self.latest.get(&input.kind).filter(|_| self.entries.len() < MAX_ENTRIES);
            self.entries.extend(def.map(|&def| Entry { site: (inst, index), ..def }));
        }
    }

    fn record_defs(&mut self, inst: Inst, operands: &Operands<'_>) {
        let function = operands.function();
        for (index, def) in function.defs(inst).iter().enumerate() {
            let whole = Operand::new(def.kind);
            if let Some(ty) = function.type_of(whole).filter(|_| self.entries.len() < MAX_ENTRIES) {
                let (site, value) = ((inst, index), Typed { ty, datum: operands.read(whole) });
                self.entries.push(Entry { site, value, writer: site });
                if let Some(reg) = def.preg() {
                    self.latest.retain(|&kind, _| Operand::new(kind).preg() != Some(reg));
                }
                self.latest.insert(def.kind, Entry { site, value, writer: site });
            }
        }
    }
}

impl Observer for Journal {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, _: Option<Draw>) {
        if operands.function().opcode(inst) != Opcode::Copy {
            self.record_inputs(operands.function(), inst);
        }
        self.record_defs(inst, operands);
    }

    fn edge(&mut self, from: Block, _: Option<Inst>, to: Block, operands: &Operands<'_>) {
        self.edges.insert((from, to));
        operands.function().phis(to).for_each(|phi| self.record_defs(phi, operands));
    }
}
