//! `regalloc`: gives every virtual register a physical one, or a place in memory.
//!
//! [`prepare`] reduces the operands' constraints to classes and physical registers. Then either the
//! [`greedy`] allocator runs, with [`split`] and [`spill`], or the [`fast`] one. `docs/regalloc.md`
//! describes the whole.

mod fast;
mod file;
mod fixed;
mod greedy;
mod live;
pub(super) mod machine;
mod matrix;
mod memory;
mod physical;
mod prepare;
mod solver;
mod spill;
mod split;
mod track;
mod units;
mod weights;

pub(super) use fixed::returns_twice;
pub use split::Strategies;

use crate::analysis::{AnalysisSet, TooLive};
use crate::stats::counters;
use crate::{Env, Pass, Transform, Unsupported};
use machine::Facts;
use phizz_ir::{Function, Inst, Properties, Symbols, text};

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::PHI_FREE,
    refuses: Properties::ALLOCATED,
    sets: Properties::ALLOCATED,
    clears: Properties::SSA,
    follows: &[&super::two_address::PASS],
    counters: &[Count::NAMES],
    ..Pass::of::<Regalloc>("regalloc", "Give each virtual register a physical one, or a slot")
};

/// Which allocator runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Allocator {
    /// The one that makes good code.
    Greedy,
    /// The one that takes little time.
    Fast,
}

counters! {
    enum Count {
        // Preparation.
        FixedInput,
        FixedDef,
        EdgeDef,
        SeparatedTerminator,
        MovedOperand,
        UnreachableBlock,
        BlockEndedAtExit,
        TooLive,
        ReturnsTwice,
        // Both allocators.
        Borrowed,
        IdleCopy,
        // The fast allocator.
        FastLiveIn,
        FastDisplaced,
        FastSpill,
        // The greedy allocator.
        AssignedFree,
        AssignedHint,
        Evicted,
        EvictedForHint,
        EvictedForPinned,
        Deferred,
        PlacedTogether,
        MendedHint,
        DeadDefErased,
        Renumbered,
        // The splitting strategies.
        SplitRegion,
        SplitBlock,
        SplitLocal,
        SplitInstruction,
        SplitWidenedClass,
        // Splitting within a block.
        SplitIsolated,
        SplitRefusedLoneCopy,
        SplitRefusedEarlierEnd,
        SplitThroughKept,
        SplitThroughLeft,
        SplitThroughEntered,
        SplitInWhole,
        SplitInPart,
        SplitOutWhole,
        SplitOutPart,
        SplitAroundInterference,
        // The editor.
        SplitOverlap,
        SplitCopy,
        SplitRematerialised,
        SplitComponent,
        // The spiller.
        Spill,
        Reload,
        SpillForCopy,
        ReloadForCopy,
        SpillIdleMove,
        FoldedReload,
        FoldedUpdate,
        Rematerialised,
        RematerialisedCopy,
        RedundantSpill,
        HoistedSpill,
        NewSlot,
        SharedSlot,
        SharedSlotAcrossCopy,
        GrewSlot,
        // What the greedy allocator's code is estimated to run.
        WeightedSpills,
        WeightedReloads,
        WeightedCopies,
    }
}

/// Why no allocation exists, or none that keeps one value in each whole register.
#[derive(Clone, Copy, Debug)]
enum Infeasible {
    TooManyRegisters,
    Operands(Inst),
    NoClass(Inst),
    TiedTypes(Inst),
    Part(Inst),
}

impl Infeasible {
    fn explain(self, symbols: &Symbols, function: &Function) -> Unsupported {
        let (inst, reason) = match self {
            Self::TooManyRegisters => {
                let limit = units::Unit::LIMIT;
                return Unsupported(format!("a target with over {limit} registers to allocate"));
            }
            Self::Operands(inst) => {
                (inst, "whose operands do not all fit in the registers at once")
            }
            Self::NoClass(inst) => (inst, "which has a value too wide for every register class"),
            Self::TiedTypes(inst) => (inst, "which ties two types that no register can be seen as"),
            Self::Part(inst) => {
                (inst, "which is selected and names a part that is not whole bytes")
            }
        };
        Unsupported(format!("`{}`, {reason}", text::print_inst(symbols, function, inst).trim()))
    }
}

#[derive(Default)]
struct Regalloc {
    file: file::RegisterFile,
    scan: fixed::FixedScan,
    fast: fast::Fast,
    greedy: greedy::Greedy,
}

impl Transform for Regalloc {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        self.allocate(function, env).map_err(|reason| reason.explain(env.symbols, function))
    }
}

impl Regalloc {
    fn allocate(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Infeasible> {
        let Self { file, scan, fast, greedy } = self;
        let blocks = function.block_bound();
        let withheld = Facts::of(function).withheld(function);
        function.properties -= Properties::SSA;
        let target = function.target.get_or_insert_with(phizz_ir::target::generic);
        file.configure(target, env.options.regs.get().into(), withheld)?;
        prepare::Preparation { function, file, scan, stats: env.stats }.run()?;
        let is_same_graph = function.block_bound() == blocks;
        env.analyses.invalidate(if is_same_graph {
            !AnalysisSet::GRAPH
        } else {
            AnalysisSet::all()
        });
        if env.options.regalloc == Allocator::Greedy {
            match greedy.start(function, env) {
                Ok(()) => return greedy.run(function, file, scan, env),
                Err(TooLive) => env.count(Count::TooLive),
            }
        }
        fast.run(function, file, scan, env.stats)
    }
}
