//! The pass's counters: one for each branch of behaviour, and then one for each rule.

use super::rules::{self, Rule};
use crate::Counter;
use crate::stats::counters;

counters! {
    pub(super) enum Count {
        UnreachableBlock,
        SplitBranches,
        StackProtector,
        StackProtectorCheck,
        SunkCondition,
        SunkAddress,
        DroppedAssumption,

        DagRegion,
        DagShared,
        DagTokenFactor,
        DagForwardedStore,
        DagFoldedConstant,
        DagKnownConstant,
        DagKnownAcrossBlocks,
        DagKnownThroughPhi,
        DagExportCopy,
        DagGlue,
        DagFoldedLoad,
        DagMergedChains,
        DagFoldRefusedShared,
        DagFoldRefusedCycle,
        DagFoldRefusedFar,
        DagScheduledForPressure,
        DagDebugValueMoved,

        FastSelected,
        FastDead,
        FastFoldedLoad,
        FastFoldRefused,
        FastFallbackArithmetic,
        FastFallbackTest,
        FastFallbackConversion,

        ReadLowPart,
        CopiedToClass,
        ExpandedSelect,
        DebugValueLost,

        Call,
        IndirectCall,
        VariadicCall,
        UnwindingCall,
        ReturnsTwice,
        RegisterValue,
        CellValue,
        ByValue,
        StructReturn,
        LandingPad,
        BlockMemory,
        Atomic,
        Volatile,
        StackOperation,
        InlineAsm,
        AsmGoto,
        Opaque,
        ShiftBranch,
        JumpTable,
        WideOperation,
        RuntimeCall,
    }
}

pub(super) const NAMES: &[&[&str]] = &[Count::NAMES, rules::NAMES];

impl Counter for &Rule {
    #[inline]
    fn index(self) -> usize {
        Count::NAMES.len() + self.counter
    }
}
