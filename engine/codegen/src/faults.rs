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

    // Instruction selection.

    // The shape of the graph, and leaving SSA form.
    ["split-edges", "phi-elim", "strong-phi-elim", "regbank"] {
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
        LivenessIgnoresUnwinding: "Does not carry liveness along an unwind edge.",
        LivenessSkipsTerminators: "Overlooks the registers that terminators read.",
        LivenessLateEarlyClobber: "Starts an early-clobber def at the register slot.",
    }
    ["tail-dup"] {
        SsaReusesSimilarPhi: "Reuses an existing PHI that matches on only some edges.",
    }
    ["strong-phi-elim", "regalloc"] {
        CopiesInSequence: "Emits the copies of one edge in sequence, not in parallel.",
        CopiesBreakOnlySwaps: "Breaks cycles of two copies, but not longer ones.",
    }

    // Register allocation.

    // Machine code.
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
