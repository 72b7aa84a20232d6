//! The catalogue of injected faults: mistakes that back ends make, to measure what the fuzzer
//! catches.
//!
//! Each is one line in the code that it breaks, guarded by [`Fault::is_on`]. Without the `faults`
//! feature that is constantly false, and the line is compiled out.

use std::cell::Cell;
use std::str::FromStr;
use strum::{EnumString, IntoStaticStr, VariantArray};

/// What the catalogue says of a fault.
#[derive(Clone, Copy, Debug)]
pub struct FaultInfo {
    /// The name that users know it by.
    pub name: &'static str,
    /// The passes that can take the blame. There are several if the line is in shared code.
    pub passes: &'static [&'static str],
    /// What goes wrong.
    pub mistake: &'static str,
}

macro_rules! catalogue {
    ($($passes:tt { $($name:ident: $mistake:literal,)* })*) => {
        /// A mistake that can be injected.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Fault {
            $($(#[doc = $mistake] $name,)*)*
        }

        impl Fault {
            /// Its entry in the catalogue.
            pub fn info(self) -> FaultInfo {
                let (passes, mistake): (&[_], _) = match self {
                    $($(Self::$name => (&$passes, $mistake),)*)*
                };
                FaultInfo { name: self.into(), passes, mistake }
            }
        }
    };
}

catalogue! {
    // Generic code.
    ["legalize"] {
        LegalizeComparesGarbage: "Leaves garbage in the promoted bits of an unsigned input.",
        LegalizeShiftsInGarbage: "Leaves garbage in the promoted bits before a right shift.",
        LegalizeZeroExtendsSigned: "Zero-extends the inputs of a signed operation.",
        LegalizeDropsExtension: "Drops a zero extension that stays within one register.",
        LegalizeSwitchesOnGarbage: "Leaves garbage in the promoted bits of a selector.",
        LegalizeCountsSpareBits: "Counts the promoted bits among the trailing zeros.",
        LegalizeBorrowsAsCarry: "Takes the borrow of a wide subtraction from an addition.",
        LegalizeSignsLowHalf: "Compares the low halves of wide numbers as signed.",
        LegalizeWidensAccess: "Widens an access of an odd size past its object.",
    }
    ["lower-switch"] {
        SwitchUpdatesOneEntry: "Updates only one of several PHI entries for the switch's block.",
        SwitchForgetsPhiEntry: "Gives a PHI an entry for the last test, but not the first.",
        SwitchChecksOneSide: "Drops the range check when only its lower half is implied.",
        SwitchChecksSigned: "Does the range check signed.",
        SwitchChecksAfterTruncating: "Does the range check after truncating the selector.",
        SwitchOmitsLastBitTest: "Omits the last bit test although the range has gaps.",
    }
    ["regbank"] {
        BankSkipsPhiRepair: "Omits the repair copy on an input of a PHI.",
        BankRepairsAmongPhis: "Puts the repair of a PHI's result among the PHIs.",
        BankReusesFarRepair: "Reuses a repair copy that does not dominate the use.",
        BankSwapsHalves: "Puts the halves of a wide value together the wrong way round.",
    }

    // Instruction selection.
    ["isel"] {
        IselFoldsIntoCycle: "Folds a load into an instruction that needs a later store.",
        IselFoldsSharedLoad: "Folds a load that has another user.",
        IselFoldDropsChain: "Does not give an instruction the chain of the load that it folds.",
        IselFastFoldsAcrossStore: "Folds a load across a store that may alias.",
        IselLoadsHaveNoChain: "Shares two loads of one address across a store.",
        IselStoreOvertakesLoads: "Does not chain a store after the loads before it.",
        IselForwardsOtherStore: "Gives a load the last value stored, whatever its address.",
        IselKnowsFirstPhiInput: "Takes the known bits of a PHI from its first value alone.",
        IselCombineZeroExtends: "Makes a zero extension where a rule asks for a sign extension.",
        IselExportsAfterUnwind: "Computes a value that a pad reads after the call that unwinds.",
        IselSeparatesGlue: "Moves an instruction without those that are glued to it.",
        IselSelectKeepsPhiPredecessor: "Names the first block of an expanded select in PHIs.",
        IselReadsWrongPart: "Reads a truncated value one bit too high.",
        IselDropsAnchorOffset: "Drops the offset of a constant address when it adds another.",
        IselShiftBranchIgnoresSense: "Branches on the carry where it should on its absence.",
        IselSharesOneCell: "Passes every stack argument in one place.",
        IselGuardCheckInverted: "Reports a smashed stack when the guard is intact.",
    }

    // The shape of the graph, and leaving SSA form.
    ["split-edges", "phi-elim", "strong-phi-elim", "legalize", "regbank", "tail-dup",
     "late-tail-dup", "layout"] {
        SplitKeepsPhiPredecessor: "Does not rename the predecessor in the target's PHIs.",
        SplitOneParallelEdge: "Redirects only the first of several parallel edges.",
        SplitSkipsJumpTable: "Updates the successor list but not the jump table.",
        SplitIndirectEdge: "Splits an edge out of an indirect branch.",
        SplitUnwindEdge: "Splits an edge into a landing pad.",
        SplitBreaksFallThrough: "Places the new block where another block falls through.",
        SplitKeepsDominator: "Never makes the new block the target's immediate dominator.",
        SplitJoinsSourceLoop: "Puts the new block in the source's loop, on an exit too.",
        SplitForgetsPhiInput: "Does not make a PHI's input live through the new block.",
        SplitTakesTargetValue: "Extends an interval with the value that the target starts with.",
    }
    // The `analyses` option solves liveness before every pass.
    ["split-edges", "phi-elim", "strong-phi-elim", "tail-dup", "late-tail-dup", "legalize",
     "lower-switch", "regbank", "isel", "two-address", "coalesce", "regalloc"] {
        LivenessIgnoresUnwinding: "Does not carry liveness along an unwind edge.",
        LivenessSkipsTerminators: "Overlooks the registers that terminators read.",
        LivenessLateEarlyClobber: "Starts an early-clobber def at the register slot.",
    }
    ["tail-dup"] {
        SsaReusesSimilarPhi: "Reuses an existing PHI that matches on only some edges.",
        TailDupReadsSibling: "Resolves a PHI's input to the new value of a sibling PHI.",
        TailDupChainsPhis: "Lets a PHI stand for a sibling whose uses are then rewritten.",
        TailDupRemovesOneEntry: "Removes only the first entry of a predecessor.",
        TailDupSkipsSuccessor: "Gives one successor's PHIs no entry for the new predecessor.",
        TailDupKeepsFirstRenaming: "Gives successor PHIs the first copy's values for all copies.",
        TailDupIgnoresPhiUses: "Does not count a use in a PHI as a use outside the block.",
        TailDupBypassesPhiConflict: "Bypasses a jump although a PHI tells the two edges apart.",
        TailDupKeepsKills: "Keeps kill flags on values that now live longer.",
    }
    ["tail-dup", "late-tail-dup"] {
        TailDupDeletesAddressTaken: "Deletes a block whose address is taken.",
    }
    ["phi-elim", "strong-phi-elim", "legalize", "regbank"] {
        PhiCopyAfterExit: "Puts the copy after the call that unwinds, or after the asm goto.",
        PhiCopyBeforeDef: "Puts the copy before the branch that defines its source.",
    }
    ["phi-elim"] {
        PhiLostCopy: "Writes the PHI's result directly in the predecessor.",
        PhiCopyAboveLabel: "Puts the copies out of the PHIs above the pad's label.",
        PhiUndefSpreads: "Takes the whole PHI for undefined when one input is.",
        PhiSharesAcrossExits: "Shares a copy that stands after the exit that needs it.",
        PhiCopyKillsSource: "Marks each copy as the kill of its source.",
        PhiKeepsSourceLive: "Leaves a source live to the end of the predecessor.",
    }
    ["strong-phi-elim"] {
        StrongLostCopy: "Copies into a register that another edge still needs.",
        StrongIgnoresBranchInputs: "Copies into a register that the branch goes on to read.",
        StrongIgnoresEarlyExit: "Copies into a register that is used from the early exit on.",
        StrongSharesLocation: "Carries two different values in one register.",
        StrongUndefOverwrites: "Marks a register as undefined while it holds another value.",
        StrongLooksOneBlockUp: "Looks for interference no further than the immediate dominator.",
    }
    ["strong-phi-elim", "emit"] {
        CopiesInSequence: "Emits the copies of one edge in sequence, not in parallel.",
        CopiesBreakOnlySwaps: "Breaks cycles of two copies, but not longer ones.",
    }

    // Register allocation.
    ["two-address"] {
        TieOmitsCopy: "Computes in the register of a tied source that stays live.",
        TieOverwritesOtherInput: "Copies into the def although another input is read from it.",
        TieSharesEarlyClobber: "Reads another input from the register of an early-clobber def.",
        CommuteKeepsCondition: "Commutes a conditional move without inverting its condition.",
    }
    ["coalesce"] {
        CoalesceTrustsSourceName: "Takes all copies of one register to have one value.",
        CoalesceSkipsDeadDefs: "Gives a def that nothing reads no range.",
        CoalesceKeepsKills: "Keeps kill flags on registers that now live longer.",
        CoalesceAcrossClasses: "Joins registers whose classes have nothing in common.",
    }
    ["regalloc"] {
        EdgeDefMissesAnEdge: "Copies what a branch defines out of its register on all edges but one.",
        FastIgnoresClobbers: "Keeps a value in a register that a call destroys, in the fast allocator.",
        FastIgnoresLoopCarriedValue: "Does not store a value that is read above its def.",
        FastSpillsAfterReloads: "Stores a result after the reloads that may overwrite it.",
        ExitTakesLaterValue: "Lets a def after an early exit serve that exit's target.",
        EarlyClobberAsPlainDef: "Treats an early-clobber def as a normal one.",
        DeadDefTakesNoRegister: "Reserves no register for a def that nothing reads.",
        IgnoresClobbers: "Keeps a value in a register that a call destroys.",
        IgnoresFixedRegisters: "Assigns a register while a fixed operand is in it.",
        ValuesSurviveUnwinding: "Assumes that a call with a landing pad destroys no register.",
        EvictsOnlyFirstVictim: "Evicts only the first of the intervals in the way.",
        PadLacksLiveIns: "Lists no live-in registers for a landing pad.",
        LastSplitPointAtTerminator: "Takes the terminator as the last split point of a block that can throw.",
        SplitAboveLabel: "Leaves a register above a landing pad's label.",
        EntersPastExit: "Enters a region at its first use, though that is past the last split point.",
        OverlapSkipsComplement: "Gives the complement no value where a use is past the last split point.",
        ThroughBlockSkipsSpill: "Omits the copy out of a region in a block with no uses.",
        ThroughBlockSkipsReload: "Omits the copy into a region on one incoming edge.",
        ComponentsMissAnEdge: "Separates a value from a merge that it flows into.",
        RematerialisesLoad: "Rematerialises a load across a store.",
        RematerialisesStaleInput: "Rematerialises with an operand that has since changed.",
        RematerialisesOneOfManyDefs: "Rematerialises a register that has other defs.",
        SpillSkipsUpdate: "Does not store a spilled value that an instruction updates in place.",
        DropsMoveBetweenSlots: "Deletes a load and store as a no-op when the slots differ.",
        UpdateKeepsSlotCurrent: "Takes a spill for redundant although a tied def came before it.",

        HoistsSpillOfOneDef: "Hoists a spill to a def that does not reach every reload.",
        SharedSlotStaysSmall: "Shares a slot and keeps the smaller size.",
        SlotSharedWhileLive: "Shares a slot with a value that is still live.",
    }

    // Machine code.
    ["frame"] {
        FrameOverlapsSlots: "Gives no slot more than eight bytes.",
        FrameIgnoresAlignment: "Packs the slots with no regard for their alignment.",
        FrameForgetsSavedRegister: "Does not save one of the callee-saved registers.",
    }
    ["frame", "emit"] {
        FrameSkimpsOnArguments: "Keeps too little room for outgoing stack arguments.",
    }
    ["layout"] {
        LayoutLosesFallThrough: "Moves a block away from one that falls into it, and adds no jump.",
        LayoutSwapsWithoutInverting: "Swaps the targets of a branch, and keeps its condition.",
    }
    ["emit"] {
        EmitOmitsByteRex: "Leaves out the prefix that tells `sil` from `dh`.",
        EmitRelativeToDisplacement: "Counts from the end of a displacement, not of its instruction.",
        EmitShortJumpTooFar: "Shortens a jump whose target is just out of reach.",
        EmitShortImmediateUnsigned: "Writes 128 to 255 as a byte that is sign-extended.",
        EmitZeroesOverFlags: "Loads zero with `xor` while the flags are live.",
        EmitZeroExtendsAll: "Zero-extends an argument or result that must be sign-extended.",
        EmitSkipsVectorCount: "Does not tell a variadic callee how many vector registers it gets.",
        EmitMisalignsStack: "Does not pad the frame to the alignment that calls need.",
        EmitSkipsRealignment: "Does not align the stack for an over-aligned object.",
        EmitPopsInPushOrder: "Restores the saved registers in the order in which it saved them.",
        EmitHidesSavedRegister: "Does not tell the unwinder where `rbx` is saved.",
        EmitTestsAfterMoves: "Writes the outputs of an asm goto before it tests its input.",
    }
}

thread_local! {
    static ACTIVE: Cell<Option<Fault>> = const { Cell::new(None) };
}

impl Fault {
    /// Whether this build can inject faults.
    pub const ENABLED: bool = cfg!(feature = "faults");

    /// Every fault.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Whether the pass that is running on this thread must make this mistake.
    #[inline(always)]
    pub(crate) fn is_on(self) -> bool {
        Self::ENABLED && ACTIVE.get() == Some(self)
    }

    pub(crate) fn inject(fault: Option<Self>) {
        ACTIVE.set(fault);
    }
}

/// The value of the `fault` option.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Injected(pub Option<Fault>);

impl FromStr for Injected {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        match name {
            "none" => Ok(Self(None)),
            _ if Fault::ENABLED => name.parse().map(|fault| Self(Some(fault))).map_err(drop),
            _ => Err(()),
        }
    }
}
