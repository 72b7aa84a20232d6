//! The analyses that a pass says it kept up to date, as plain data.
//!
//! `docs/ir.md` defines each. The lists are flat, so that one `Claims` serves case after case
//! without allocating.

use phizz_ir::{Block, Inst, PReg, VReg};

/// What a pass claims of the function that it left. An analysis that is `None` is not checked.
#[derive(Clone, Debug, Default)]
pub struct Claims {
    /// Each reachable block but the entry, with its immediate dominator, in any order.
    pub dominators: Option<Vec<(Block, Block)>>,
    /// The loop nest.
    pub loops: Option<LoopClaims>,
    /// Live variables. Claiming them also claims that every kill and dead flag is exact.
    pub live_variables: Option<LiveVariableClaims>,
    /// Slot indexes and live intervals.
    pub live_intervals: Option<IntervalClaims>,
    /// The physical register that each live one is about to become. It is checked only together
    /// with live intervals.
    pub assignment: Option<Vec<(VReg, PReg)>>,
}

/// A loop, by its position in [`LoopClaims::parents`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopId(pub u32);

/// A loop nest. Loops may be numbered in any order.
#[derive(Clone, Debug, Default)]
pub struct LoopClaims {
    /// For each loop, the one just outside it.
    pub parents: Vec<Option<LoopId>>,
    /// Each block that is in a loop, in any order.
    pub members: Vec<LoopMember>,
}

/// A block's place in the loop nest.
#[derive(Clone, Copy, Debug)]
pub struct LoopMember {
    /// The block.
    pub block: Block,
    /// The innermost loop that holds it.
    pub innermost: LoopId,
    /// Whether it is a header of that loop.
    pub is_header: bool,
}

/// Live variables. Both lists are in any order, without repeats.
#[derive(Clone, Debug, Default)]
pub struct LiveVariableClaims {
    /// Each register with each block that it is live through.
    pub through: Vec<(VReg, Block)>,
    /// Each register with each instruction that kills it.
    pub kills: Vec<(VReg, Inst)>,
}

/// A program point: a gapped number that is a multiple of 4, plus one of four slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point(pub u64);

impl Point {
    /// Where an early-clobber def of the instruction at this point starts.
    pub const fn early_clobber(self) -> Self {
        Self(self.0 & !3 | 1)
    }

    /// Where its inputs end and its other defs start.
    pub const fn register(self) -> Self {
        Self(self.0 & !3 | 2)
    }

    /// Where a def that nothing reads ends.
    pub const fn dead(self) -> Self {
        Self(self.0 | 3)
    }
}

/// Slot indexes and live intervals.
#[derive(Clone, Debug, Default)]
pub struct IntervalClaims {
    /// Each block with its start and its end, in any order. Its end is the next block's start.
    pub blocks: Vec<(Block, Point, Point)>,
    /// Each instruction with its point, in any order. Debug markers have none.
    pub insts: Vec<(Inst, Point)>,
    /// The segments. Those of one register stand together, in the order of its interval.
    pub segments: Vec<Segment>,
}

/// A half-open range of points in which a register holds one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The register.
    pub reg: VReg,
    /// The first point.
    pub start: Point,
    /// The point just past the last.
    pub end: Point,
    /// The value number, given as the point that defines it: a def's slot, or the start of a
    /// block for a PHI and for values that merge there.
    pub value: Point,
}
