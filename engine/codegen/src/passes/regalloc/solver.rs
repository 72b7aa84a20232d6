//! Finds registers for the operands of one instruction, whenever its constraints can be met.
//!
//! An instruction has two phases: it reads, then it writes. Two operands may share a unit only if
//! they need it in different phases. The search backtracks, but the usual instruction is settled
//! by its first choices.

use super::file::RegisterFile;
use super::fixed::Footprint;
use super::units::{Unit, Units};
use phizz_ir::{Function, Inst, OperandFlags, VReg};

/// How many choices may be taken back before the search may borrow units outside the usable ones.
const RETRIES_BEFORE_BORROWING: u32 = 64;
/// How many may be taken back in all. The problem is list colouring, so an instruction that cannot
/// be satisfied would otherwise take exponential time to refuse.
const RETRIES: u32 = 1 << 20;

/// What one virtual register needs of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub reg: VReg,
    pub reads: bool,
    pub writes: bool,
    /// Whether it is written before the inputs are read.
    pub early: bool,
    /// The units that it may take.
    pub allowed: Units,
    /// The answer.
    pub unit: Option<Unit>,
}

pub type Demands = Vec<Demand>;

impl Demand {
    fn needs_unit_before(&self) -> bool {
        self.reads || self.early
    }

    /// Keeps it out of the physical registers that its instruction needs or leaves live.
    #[inline]
    pub fn avoid(&mut self, footprint: &Footprint) {
        if self.needs_unit_before() {
            self.allowed -= footprint.live_before | footprint.early;
        }
        if self.writes {
            self.allowed -= footprint.live_after | footprint.written;
        }
        if self.early {
            self.allowed -= footprint.clobbered;
        }
    }
}

/// Lists the virtual registers that `inst` reads or writes, each with its whole class.
#[inline]
pub fn list_demands(function: &Function, file: &RegisterFile, inst: Inst, demands: &mut Demands) {
    demands.clear();
    let def_count = function.defs(inst).len();
    for (index, operand) in function.operands(inst).iter().enumerate() {
        let writes = index < def_count;
        let Some(reg) = operand.vreg().filter(|_| writes || !operand.is_undef()) else { continue };
        let early = operand.flags.contains(OperandFlags::EARLY_CLOBBER);
        match demands.iter_mut().find(|demand| demand.reg == reg) {
            Some(demand) => demand.reads |= !writes,
            None => {
                let allowed = file.class_of(function, reg).members;
                demands.push(Demand { reg, reads: !writes, writes, early, allowed, unit: None });
            }
        }
    }
}

/// Gives each demand a unit, from `usable` if that is enough, and tells whether it could.
/// `choose` picks the best of the units that are left for a demand.
#[inline]
pub fn solve(
    demands: &mut [Demand],
    usable: Units,
    choose: impl FnMut(&Demand, Units) -> Unit,
) -> bool {
    if demands.len() > 2 * Unit::LIMIT {
        return false;
    }
    // Those that are hardest to please go first. Most often they do already.
    let needs_one_phase = |demand: &Demand| !(demand.needs_unit_before() && demand.writes);
    let is_in_order =
        |a: &Demand, b: &Demand| needs_one_phase(a) <= needs_one_phase(b) && a.allowed == b.allowed;
    if !demands.is_sorted_by(is_in_order) {
        demands.sort_by_key(|demand| (needs_one_phase(demand), demand.allowed.len()));
    }
    let mut search = Search { usable, within: usable, retries: RETRIES_BEFORE_BORROWING, choose };
    search.place(demands, Units::NONE, Units::NONE) || {
        demands.sort_by_key(|demand| demand.allowed.len());
        (search.within, search.retries) = (Units::ALL, RETRIES);
        search.place(demands, Units::NONE, Units::NONE)
    }
}

struct Search<F> {
    usable: Units,
    within: Units,
    retries: u32,
    choose: F,
}

impl<F: FnMut(&Demand, Units) -> Unit> Search<F> {
    /// `before` and `after` are the units that are taken in each phase.
    fn place(&mut self, demands: &mut [Demand], before: Units, after: Units) -> bool {
        let Some((demand, rest)) = demands.split_first_mut() else { return true };
        let when = |needed: bool, units: Units| if needed { units } else { Units::NONE };
        let (in_before, in_after) = (demand.needs_unit_before(), demand.writes);
        let mut left =
            (demand.allowed & self.within) - when(in_before, before) - when(in_after, after);
        while !left.is_empty() {
            let unit = (self.choose)(demand, left.preferring(self.usable));
            demand.unit = Some(unit);
            let taken = Units::from(unit);
            if self.place(rest, before | when(in_before, taken), after | when(in_after, taken)) {
                return true;
            }
            let Some(retries) = self.retries.checked_sub(1) else { return false };
            self.retries = retries;
            left -= unit;
        }
        false
    }
}
