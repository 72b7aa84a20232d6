//! The places that hold values: virtual registers, physical ones, and private stack slots.

use crate::analysis::refill;
use phizz_ir::target::Step;
use phizz_ir::{
    Base, Constant, EntityRef, Function, Inst, Opcode, Operand, OperandKind, PReg, Slot, SlotKind,
    VReg, Width,
};

/// A virtual register, a root physical register, or one cell of a private slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::prover) struct Place(u32);
cranelift_entity::entity_impl!(Place, "place");

/// The bytes in one cell of a private slot.
pub(super) const CELL: u32 = 16;
/// A larger slot stays in the world's memory.
const LARGEST_PRIVATE_SLOT: u32 = 16 * CELL;

/// The boldest thing that a function does with the address of a slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    Unused,
    /// Plain loads and stores.
    Accessed,
    /// It is an operand of a target instruction.
    Selected,
    Exposed,
}

/// What a function has that the proof must allow for.
#[derive(Default)]
pub(in crate::prover) struct Survey {
    slots: Vec<Usage>,
    pub has_poison: bool,
    pub has_lifetimes: bool,
    pub has_allocas: bool,
    pub has_target_code: bool,
    pub has_conditional_traps: bool,
    pub returns_twice: bool,
    pub switches: usize,
    pub size: usize,
}

impl Survey {
    /// Whether any instruction names `slot`.
    pub fn names(&self, slot: Slot) -> bool {
        self.slots[slot.index()] != Usage::Unused
    }

    pub fn take(&mut self, function: &Function) {
        let mut slots = std::mem::take(&mut self.slots);
        refill(&mut slots, function.slots.len(), Usage::Unused);
        *self = Self { slots, ..Self::default() };
        for inst in function.all_insts() {
            let opcode = function.opcode(inst);
            let mut usage = [Usage::Exposed; 2];
            match opcode {
                Opcode::Debug(_) => continue,
                Opcode::Load(access) | Opcode::Store(access) if !access.is_ordered() => {
                    usage[0] = Usage::Accessed;
                }
                Opcode::LifetimeStart | Opcode::LifetimeEnd => self.has_lifetimes = true,
                Opcode::Switch => self.switches += 1,
                Opcode::Alloca(_) => self.has_allocas = true,
                Opcode::Call(_) => self.returns_twice |= super::returns_twice(function, inst),
                Opcode::Target(op) => {
                    let mut steps = function.machine().instructions[op].meaning.steps.values();
                    self.has_conditional_traps |=
                        steps.any(|step| matches!(step.1, Step::TrapIf(_)));
                    self.has_target_code = true;
                    usage = [Usage::Selected; 2];
                }
                _ => {}
            }
            self.size += function.operands(inst).len().max(1);
            for (index, &input) in function.inputs(inst).iter().enumerate() {
                match function.as_constant(input) {
                    Some(Constant::Poison(_)) => self.has_poison = true,
                    Some(Constant::Address(Base::Slot(slot), _)) => {
                        let so_far = &mut self.slots[slot.index()];
                        *so_far = usage[index.min(1)].max(*so_far);
                    }
                    _ => {}
                }
            }
        }
    }
}

/// How an instruction uses a place. A write to a part of one is neither of these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    /// It is replaced, on every edge that the instruction takes.
    Clobber,
    Write,
}

/// Numbers the places of one function.
#[derive(Default)]
pub(in crate::prover) struct Places {
    widths: Vec<Width>,
    physicals: std::ops::Range<usize>,
    /// The first cell of each private slot.
    cells: Vec<Option<Place>>,
}

impl Places {
    pub(super) fn compute(&mut self, function: &Function, own: &Survey, other: &Survey) {
        self.widths.clear();
        self.widths.extend(function.vregs().map(|reg| function.vreg_type(reg).width()));
        let first_physical = self.widths.len();
        let registers = function.target.iter().flat_map(|target| target.registers.values());
        self.widths.extend(registers.map(|info| info.part.width));
        self.physicals = first_physical..self.widths.len();
        self.cells.clear();
        for (slot, info) in &function.slots {
            let usage = own.slots[slot.index()];
            // A slot that both functions have must be private to both or to neither.
            let is_private = match other.slots.get(slot.index()) {
                // The world covers whatever a slot may hold when a call returns a second time.
                Some(_) if own.returns_twice || other.returns_twice => false,
                Some(&theirs) if info.kind == SlotKind::Local => {
                    usage.max(theirs) <= Usage::Accessed
                }
                _ => usage < Usage::Exposed,
            } && info.size <= LARGEST_PRIVATE_SLOT;
            self.cells.push(is_private.then(|| Place::new(self.widths.len())));
            let starts = (0..info.size).step_by(CELL as usize).take_while(|_| is_private);
            self.widths.extend(starts.map(|start| Width::of(8 * CELL.min(info.size - start))));
        }
    }

    pub fn len(&self) -> usize {
        self.widths.len()
    }

    #[inline]
    pub fn width(&self, place: Place) -> Width {
        self.widths[place.index()]
    }

    #[inline]
    pub fn of_virtual(reg: VReg) -> Place {
        Place::new(reg.index())
    }

    #[inline]
    pub fn of_root(&self, root: PReg) -> Place {
        Place::new(self.physicals.start + root.index())
    }

    /// The root register that `place` is.
    pub fn root(&self, place: Place) -> Option<PReg> {
        self.physicals
            .contains(&place.index())
            .then(|| PReg::new(place.index() - self.physicals.start))
    }

    /// The cell that holds the byte at `offset`, if `slot` is private.
    pub fn cell(&self, slot: Slot, offset: u32) -> Option<Place> {
        Some(Place::new(self.cells[slot.index()]?.index() + (offset / CELL) as usize))
    }

    /// The cells of `slot`, if it is private.
    pub(super) fn cells(&self, function: &Function, slot: Slot) -> impl Iterator<Item = Place> {
        let starts = (0..function.slots[slot].size).step_by(CELL as usize);
        starts.map_while(move |offset| self.cell(slot, offset))
    }

    /// The place of a register operand.
    #[inline]
    pub(super) fn of_register(&self, function: &Function, operand: Operand) -> Option<Place> {
        match operand.kind {
            OperandKind::Virtual(reg) => Some(Self::of_virtual(reg)),
            OperandKind::Physical(reg, _) => {
                let info = &function.machine().registers[reg];
                info.constant.is_none().then(|| self.of_root(info.root))
            }
            _ => None,
        }
    }

    /// Reports what `inst`, which is not a PHI, reads and then what it replaces.
    pub(super) fn uses(&self, function: &Function, inst: Inst, mut report: impl FnMut(Place, Use)) {
        if function.opcode(inst).is_debug() {
            return;
        }
        let (defs, inputs) = function.defs_and_inputs(inst);
        let mut stored = None;
        for &input in inputs.iter().filter(|input| !input.is_undef()) {
            if let Some(place) = self.of_register(function, input) {
                report(place, Use::Read);
            } else if let Some(Constant::Address(Base::Slot(slot), _)) = function.as_constant(input)
                && let Some(first) = self.cell(slot, 0)
            {
                let size = function.slots[slot].size;
                match only_stores(function, inst) {
                    Some(bytes) => stored = (bytes == size).then_some(first),
                    None => self.cells(function, slot).for_each(|cell| report(cell, Use::Read)),
                }
            }
        }
        let mut replace = |reg: PReg, bits: u128, how| {
            let root = self.of_root(function.machine().registers[reg].root);
            if bits == self.width(root).mask() {
                report(root, how);
            }
        };
        for reg in clobbered(function, inputs) {
            replace(reg, function.machine().registers[reg].part.mask(), Use::Clobber);
        }
        for reg in defs.iter().filter_map(|def| def.preg()) {
            replace(reg, function.machine().written_bits(reg), Use::Write);
        }
        let virtuals =
            defs.iter().filter(|def| !def.keeps_other_bits()).filter_map(|def| def.vreg());
        virtuals.map(Self::of_virtual).chain(stored).for_each(|place| report(place, Use::Write));
    }
}

/// The registers of the clobber sets among `inputs`.
pub(super) fn clobbered(function: &Function, inputs: &[Operand]) -> impl Iterator<Item = PReg> {
    let last = inputs.iter().rev().take_while(|input| !input.is_value());
    last.flat_map(|input| match input.kind {
        OperandKind::Clobbers(set) => &function.machine().clobber_sets[set].registers[..],
        _ => &[],
    })
    .copied()
}

/// How many bytes `inst` stores, if it loads none.
fn only_stores(function: &Function, inst: Inst) -> Option<u32> {
    let ty = match function.opcode(inst) {
        Opcode::Store(_) => function.type_of(function.inputs(inst)[1])?,
        Opcode::Target(op) => {
            let meaning = &function.machine().instructions[op].meaning;
            let loads = meaning.steps.values().any(|step| matches!(step.1, Step::Load(_)));
            meaning.type_of(meaning.store.filter(|_| !loads)?.value)
        }
        _ => return None,
    };
    Some(ty.width().bytes())
}
