//! Live-range splitting: cutting an interval that fits no register into some that do.
//!
//! The [`analysis`] describes an interval, and the [`editor`] cuts it. [`blocks`] holds the cuts for
//! one block, and the four strategies here choose among them. A strategy only ever makes the
//! problem easier; the pieces go back to the allocator, so a poor choice cannot make wrong code.

mod analysis;
mod blocks;
mod editor;
mod local;
mod placement;
mod region;
#[cfg(test)]
mod tests;

use super::live::Live;
use super::matrix::Matrix;
use super::units::Units;
use super::{Count, machine};
use crate::{Options, Stats};
use analysis::SplitAnalysis;
use editor::{Editor, Edits, Piece};
use phizz_ir::{Class, Function, Home, VReg};
use std::str::FromStr;

bitflags::bitflags! {
    /// The ways in which an interval may be split.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Strategies: u8 {
        /// Across blocks, by their frequencies.
        const REGION = 1;
        /// A piece for each block with uses.
        const BLOCK = 1 << 1;
        /// Runs of uses within one block.
        const LOCAL = 1 << 2;
        /// A piece for each instruction.
        const INSTRUCTION = 1 << 3;
    }
}

impl FromStr for Strategies {
    type Err = ();

    fn from_str(names: &str) -> Result<Self, ()> {
        let parse = |name| match name {
            "none" => Ok(Self::empty()),
            "all" => Ok(Self::all()),
            "region" => Ok(Self::REGION),
            "block" => Ok(Self::BLOCK),
            "local" => Ok(Self::LOCAL),
            "instruction" => Ok(Self::INSTRUCTION),
            _ => Err(()),
        };
        names.split('+').map(parse).collect()
    }
}

/// What a new register is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It was cut out to get a register, and may be split again.
    Contender,
    /// It is what was left, or cannot be cut further. If it gets no register it is spilled.
    Remainder,
}

/// An interval to split, and what it competes with.
pub struct Request<'a, W> {
    pub reg: VReg,
    /// How many splits have led to it.
    pub generation: u8,
    pub matrix: &'a Matrix,
    /// The units that it may use.
    pub candidates: Units,
    pub hinted: Units,
    /// The spill weight of an assigned register.
    pub weight: W,
}

/// The module's memory.
#[derive(Default)]
pub struct Splitter {
    analysis: SplitAnalysis,
    edits: Edits,
    region: region::Region,
    local: local::Local,
}

impl Splitter {
    /// Forgets the last function.
    pub fn reset(&mut self) {
        self.region.has_bundles = false;
    }

    /// Tries the strategies in turn. If one applies, gives the registers that replace the old one.
    pub fn split(
        &mut self,
        function: &mut Function,
        live: &mut Live,
        (options, stats): (&Options, &mut Stats),
        request: Request<'_, impl Fn(VReg) -> f32>,
    ) -> Option<impl Iterator<Item = (VReg, Role)>> {
        let Request { reg, generation, matrix, candidates, hinted, weight } = request;
        let Self { analysis, edits, region, local } = self;
        let (is_local, wider) = (live.is_local(function, reg), wider_class(function, reg));
        if options.split.is_empty() || is_local && live.mentions(reg).len() < 2 {
            return None;
        }
        let may_repeat = generation < options.split_rounds;
        let single_uses = wider.is_some() || options.split_single_uses;
        let is_on = |strategy| options.split.contains(strategy);
        analysis.compute(live, reg);
        let mut editor = Editor::new(function, live, stats, edits, reg);

        let mut strategy = Count::SplitRegion;
        if !is_local && may_repeat && is_on(Strategies::REGION) {
            region.split(
                &mut editor,
                analysis,
                matrix,
                (candidates, hinted),
                (single_uses, options.split_effort),
            );
        }
        if editor.is_untouched() && !is_local && is_on(Strategies::BLOCK) {
            strategy = Count::SplitBlock;
            split_blocks(&mut editor, analysis, single_uses);
        }
        // A local piece of a region gets its turn however late it was made.
        if is_local && generation <= options.split_rounds + 1 && is_on(Strategies::LOCAL) {
            strategy = Count::SplitLocal;
            local.split(&mut editor, analysis, matrix, candidates, weight);
        }
        if editor.is_untouched() && is_local && single_uses && is_on(Strategies::INSTRUCTION) {
            strategy = Count::SplitInstruction;
            split_instructions(&mut editor, analysis);
        }
        if editor.is_untouched() {
            return None;
        }
        editor.stats.count(strategy);
        editor.finish(options.rematerialise);

        let products = &edits.products;
        if let Some(class) = wider {
            products.iter().for_each(|&(reg, _)| widen(function, live, stats, reg, class));
        }
        Some(products.iter().map(move |&(reg, piece)| {
            let is_final = piece == Piece::COMPLEMENT || strategy == Count::SplitInstruction;
            (reg, if is_final { Role::Remainder } else { Role::Contender })
        }))
    }
}

/// Gives the uses of each block a piece.
fn split_blocks(editor: &mut Editor<'_>, analysis: &SplitAnalysis, single_uses: bool) {
    for block in &analysis.use_blocks {
        let uses = analysis.uses_in(block);
        if editor.is_worth_isolating(block, uses, single_uses) {
            editor.isolate(block, uses);
        }
    }
}

/// Gives each instruction but a copy a piece, so that what is left has no constraints.
fn split_instructions(editor: &mut Editor<'_>, analysis: &SplitAnalysis) {
    for block in &analysis.use_blocks {
        for single in analysis.uses_in(block).chunks(1) {
            if !machine::is_move(editor.function.opcode(single[0].inst)) {
                editor.isolate(block, single);
            }
        }
    }
}

/// The largest class that holds all of the class of `reg`, and more.
fn wider_class(function: &Function, reg: VReg) -> Option<Class> {
    let (target, Home::Class(own)) = (function.machine(), function.home(reg)) else { return None };
    let size = |class: Class| target.classes[class].registers.len();
    let wider = target.classes.iter().filter(|&(class, info)| {
        info.bank == target.classes[own].bank
            && size(class) > size(own)
            && target.is_subclass(own, class)
    });
    wider.map(|(class, _)| class).max_by_key(|&class| size(class))
}

/// Moves `reg` to `class` if only copies mention it, since they take any.
fn widen(function: &mut Function, live: &Live, stats: &mut Stats, reg: VReg, class: Class) {
    let is_copy = |inst| function.opcode(inst) == phizz_ir::Opcode::Copy;
    let is_free = live.mentions(reg).iter().all(|mention| is_copy(mention.inst));
    if is_free && !live.is_constant(function, reg) {
        function.set_home(reg, Home::Class(class));
        stats.count(Count::SplitWidenedClass);
    }
}
