//! Cuts one register into pieces.
//!
//! A strategy opens pieces, says where each is entered and left, and over which ranges it is used.
//! Whatever no piece is used for belongs to the *complement*. Nothing changes until
//! [`Editor::finish`], so every point stays valid meanwhile.
//!
//! The pieces' intervals are not carved out of the old one, but rebuilt from the new code. That is
//! what lets two of them overlap, and what drops a copy that nothing reads.

use super::analysis::Gap;
use crate::analysis::Point;
use crate::passes::regalloc::Count;
use crate::passes::regalloc::live::{Live, Mention, rename};
use crate::{Fault, Stats};
use phizz_ir::{Block, Function, Inst, Opcode, VReg};
use std::ops::Range;

/// One of the registers that the old one is cut into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece(u32);

impl Piece {
    pub const COMPLEMENT: Self = Self(0);
}

/// A copy into a piece, from whichever one is in use just before it.
#[derive(Clone, Copy)]
struct Cut {
    gap: Gap,
    into: Piece,
}

/// The editor's memory.
#[derive(Default)]
pub struct Edits {
    pieces: u32,
    /// Disjoint, once the edit is complete.
    ranges: Vec<(Range<Point>, Piece)>,
    cuts: Vec<Cut>,
    registers: Vec<VReg>,
    mentions: Vec<(Piece, Mention)>,
    inserted: Vec<Inst>,
    components: Vec<VReg>,
    /// The registers that the last edit left, each with the piece that it is or is a component of.
    pub products: Vec<(VReg, Piece)>,
}

impl Edits {
    /// The piece that is in use at `point`.
    fn owner(&self, point: Point) -> Piece {
        let index = self.ranges.partition_point(|(range, _)| range.end <= point);
        let covering = self.ranges.get(index).filter(|(range, _)| range.start <= point);
        covering.map_or(Piece::COMPLEMENT, |&(_, piece)| piece)
    }
}

pub struct Editor<'a> {
    pub function: &'a mut Function,
    pub live: &'a mut Live,
    pub stats: &'a mut Stats,
    /// The register that is being split.
    pub parent: VReg,
    edits: &'a mut Edits,
}

impl<'a> Editor<'a> {
    pub fn new(
        function: &'a mut Function,
        live: &'a mut Live,
        stats: &'a mut Stats,
        edits: &'a mut Edits,
        parent: VReg,
    ) -> Self {
        edits.pieces = 1;
        edits.ranges.clear();
        edits.cuts.clear();
        Self { function, live, stats, parent, edits }
    }

    /// Starts a new piece.
    pub fn open(&mut self) -> Piece {
        self.edits.pieces += 1;
        Piece(self.edits.pieces - 1)
    }

    /// Whether no piece has been opened.
    pub fn is_untouched(&self) -> bool {
        self.edits.pieces == 1
    }

    pub fn last_split_point(&self, block: Block) -> Gap {
        Gap::last_split_point(self.function, self.live, self.parent, block)
    }

    /// Hands the value over to `piece` at `gap`, unless there is none there. Like the methods that
    /// follow, it gives the point at which one range should end and the next start.
    pub fn enter(&mut self, piece: Piece, gap: Gap) -> Point {
        if self.live.interval(self.parent).at(gap.point).is_some() {
            self.edits.cuts.push(Cut { gap, into: piece });
        }
        gap.point
    }

    pub fn enter_before(&mut self, piece: Piece, inst: Inst) -> Point {
        self.enter(piece, Gap::before(self.live, inst))
    }

    pub fn enter_after(&mut self, piece: Piece, inst: Inst) -> Point {
        self.enter(piece, Gap::after(self.function, self.live, inst))
    }

    pub fn enter_at_top(&mut self, piece: Piece, block: Block) -> Point {
        self.enter(piece, Gap::top(self.function, self.live, block))
    }

    /// Enters at the last split point.
    pub fn enter_at_end(&mut self, piece: Piece, block: Block) -> Point {
        self.enter(piece, self.last_split_point(block))
    }

    /// Hands the value back to the complement.
    pub fn leave_before(&mut self, inst: Inst) -> Point {
        self.enter_before(Piece::COMPLEMENT, inst)
    }

    pub fn leave_after(&mut self, inst: Inst) -> Point {
        self.enter_after(Piece::COMPLEMENT, inst)
    }

    pub fn leave_at_top(&mut self, block: Block) -> Point {
        self.enter_at_top(Piece::COMPLEMENT, block)
    }

    /// Hands the value back just before `exit`, the last split point, and lets the piece in use go
    /// on beside the complement up to `last_use`. Nothing between them may write the register.
    pub fn overlap(&mut self, exit: Inst, last_use: Inst) -> Point {
        self.stats.count(Count::SplitOverlap);
        if !Fault::OverlapSkipsComplement.is_on() {
            self.leave_before(exit);
        }
        self.live.indexes.point(last_use).dead()
    }

    /// Makes the instructions in `range` name `piece`.
    pub fn use_over(&mut self, piece: Piece, range: Range<Point>) {
        if range.start < range.end {
            self.edits.ranges.push((range, piece));
        }
    }

    /// Changes the code, and leaves the new registers in [`Edits::products`].
    pub fn finish(mut self, rematerialise: bool) {
        let family = self.live.family(self.function, self.parent, rematerialise);
        self.live.families[family].was_split = true;
        self.edits.ranges.sort_unstable_by_key(|(range, _)| range.start);
        self.edits.registers.clear();
        for _ in 0..self.edits.pieces {
            self.edits.registers.push(self.live.add_register(self.function, self.parent));
        }

        self.edits.mentions.clear();
        for &mention in self.live.mentions(self.parent) {
            let piece = self.edits.owner(self.live.indexes.point(mention.inst).register());
            rename(
                self.function,
                mention.inst,
                self.parent,
                self.edits.registers[piece.0 as usize],
            );
            self.edits.mentions.push((piece, mention));
        }
        self.insert_copies();
        self.live.retire(self.parent);
        self.rebuild_intervals();
    }

    fn insert_copies(&mut self) {
        let Self { function, live, stats, edits, parent } = self;
        let family = live.family(function, *parent, false);
        edits.cuts.sort_by_key(|cut| cut.gap.point);
        edits.inserted.clear();
        for &Cut { gap, into } in &edits.cuts {
            let from = edits.owner(Point(gap.point.0 - 1));
            if from == into {
                continue;
            }
            let [to, source] = [into, from].map(|piece| edits.registers[piece.0 as usize]);
            let inst = if let Some(recipe) = &live.families[family].recipe {
                stats.count(Count::SplitRematerialised);
                recipe.insert(function, gap.position, to)
            } else {
                stats.count(Count::SplitCopy);
                let copy =
                    function.insert(gap.position, Opcode::Copy, &[to.into()], &[source.into()]);
                edits.mentions.push((from, Mention::read(copy)));
                copy
            };
            let early =
                function.defs(inst)[0].flags.contains(phizz_ir::OperandFlags::EARLY_CLOBBER);
            edits.mentions.push((into, Mention { early, ..Mention::write(inst) }));
            edits.inserted.push(inst);
        }
        // Numbering may move points, so it waits until the ranges are no longer needed.
        edits.inserted.iter().for_each(|&inst| live.number(function, inst));
    }

    fn rebuild_intervals(&mut self) {
        let Self { function, live, stats, edits, .. } = self;
        edits.mentions.sort_by_key(|&(piece, mention)| (piece, live.indexes.point(mention.inst)));
        for group in edits.mentions.chunk_by(|a, b| a.0 == b.0) {
            let reg = edits.registers[group[0].0.0 as usize];
            live.set_mentions(function, reg, group.iter().map(|&(_, mention)| mention));
        }
        for &reg in &edits.registers {
            live.refresh(function, reg);
            stats.add(Count::DeadDefErased, live.erase_dead_defs(function, reg));
        }
        edits.products.clear();
        for (&reg, piece) in edits.registers.iter().zip((0..).map(Piece)) {
            live.refresh(function, reg);
            edits.components.clear();
            edits.components.extend(live.is_in_use(reg).then_some(reg));
            live.separate_components(function, reg, &mut edits.components);
            stats.add(Count::SplitComponent, edits.components.len().saturating_sub(1) as u64);
            edits.products.extend(edits.components.iter().map(|&component| (component, piece)));
        }
    }
}
