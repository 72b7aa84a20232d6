//! `regbank`: gives each virtual register a bank.
//!
//! The target offers each instruction a few *mappings*, which say where its operands live. [`choose`]
//! picks one for each instruction, and puts each register where it is first wanted. Then [`repair`]
//! copies a value wherever an instruction wants it in another place.

mod choose;
mod cost;
mod pairs;
mod physical;
mod repair;

pub use cost::Cost;

use super::phi_edges::PhiEdges;
use crate::analysis::{Analyses, AnalysisSet, forget_liveness_flags};
use crate::stats::counters;
use crate::table::Table;
use crate::{Env, Pass, Transform, Unsupported};
use choose::Chooser;
use phizz_ir::{Block, Constraint, Function, Home, Inst, Opcode, Operand, Properties, Type, VReg};
use phizz_x64::banks::{Mapping, Place, mappings};
use repair::Repairer;

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::SSA,
    refuses: Properties::BANKED.union(Properties::SELECTED),
    sets: Properties::BANKED,
    follows: &[&super::legalize::PASS, &super::lower_switch::PASS],
    counters: &[Count::NAMES],
    ..Pass::of::<RegBank>("regbank", "Put each register in the general or the floating-point bank")
};

/// How an instruction's mapping is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Mode {
    /// The default.
    Fast,
    /// The cheapest, with its repairs.
    Greedy,
}

counters! {
    enum Count {
        AllNatural,
        Default,
        Alternative,
        Reassigned,
        BrokenInTwo,
        RepairBeforeUse,
        RepairReused,
        RepairAfterDef,
        RepairAfterPhis,
        RepairInPredecessor,
        RepairOnSplitEdge,
    }
}

/// What has been decided.
#[derive(Default)]
struct Choices {
    /// Every block: the reachable ones first, in reverse post-order.
    blocks: Vec<Block>,
    mappings: Table<Inst, Mapping>,
    places: Table<VReg, Option<Place>>,
}

#[derive(Default)]
struct RegBank {
    choices: Choices,
    edges: PhiEdges,
    chooser: Chooser,
    repairer: Repairer,
}

impl Transform for RegBank {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        let target = phizz_x64::target();
        if let Some(other) = function.target.as_ref().filter(|&own| *own != target) {
            return Err(Unsupported(format!("code for the target `{}`", other.name)));
        }
        function.target = Some(target);
        forget_liveness_flags(function);
        env.analyses.invalidate(AnalysisSet::LIVENESS);
        physical::repair_branch_defs(function, env);
        if has_no_choice(function, env.options.regbank) {
            env.count(Count::AllNatural);
            for reg in function.vregs() {
                function.set_home(reg, Home::Bank(Place::natural(function.vreg_type(reg)).bank()));
            }
            return Ok(());
        }
        self.edges.scan(function);
        self.chooser.choose(function, env, &self.edges, &mut self.choices);
        self.repairer.repair(function, env, &mut self.edges, &self.choices);
        Ok(())
    }
}

/// Whether every register is sure to get its natural place, so that nothing needs repair. That is
/// so in most real functions: only a constraint, an `i128`, or in the greedy mode a float, can pull
/// a value away.
fn has_no_choice(function: &Function, mode: Mode) -> bool {
    let is_settled = |ty: Type| ty.bits() <= 64 && !(mode == Mode::Greedy && ty.is_float());
    let is_plain = |operand: &Operand| {
        operand.flags.is_empty() && operand.part.is_none() && operand.constraint == Constraint::Any
    };
    function.vregs().all(|reg| is_settled(function.vreg_type(reg)))
        && function.constants().values().all(|constant| constant.ty().bits() <= 64)
        && function.operand_pool().iter().all(is_plain)
}

/// What the banked `function` is estimated to cost on each call, its repairs included.
pub fn weighted_cost(function: &Function) -> Cost {
    let mut analyses = Analyses::default();
    analyses.require_graph(function, AnalysisSet::FREQUENCIES);
    let cost = |inst: Inst| {
        let is_followed = |mapping: &Mapping| {
            let mut operands = function.operands(inst).iter().enumerate();
            operands.all(|(index, operand)| {
                let wanted = || Home::Bank(mapping.place_of(function, inst, index).bank());
                operand.vreg().is_none_or(|reg| function.home(reg) == wanted())
            })
        };
        let followed = mappings(function, inst).into_iter().filter(is_followed);
        // Only a repair follows no mapping.
        let units = followed.map(|mapping| mapping.cost).min();
        let units = units.unwrap_or(Place::General.repair_cost(Place::Float));
        Cost::new(units, analyses.frequencies.block(function.block_of(inst)))
    };
    function
        .all_insts()
        .filter(|&inst| !matches!(function.opcode(inst), Opcode::Debug(_)))
        .map(cost)
        .sum()
}

/// The virtual registers among the operands of `inst`, each with its index.
fn registers(function: &Function, inst: Inst) -> impl Iterator<Item = (usize, VReg)> {
    let operands = if function.opcode(inst).is_debug() { &[] } else { function.operands(inst) };
    operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.vreg()?)))
}

/// Whether `inst` leaves its block after it writes its defs, so that no repair can follow it.
fn leaves_after_defs(function: &Function, inst: Inst) -> bool {
    function.is_terminator(inst)
        || function.targets(inst).next().is_some() && !crate::cfg::unwinds(function, inst)
}
