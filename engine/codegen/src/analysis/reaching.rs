//! Which def of a variable reaches each block, and where several merge.
//!
//! Each block first takes the value of one predecessor, which makes a forest under the defs. A
//! block with a predecessor in another tree has two disjoint paths from different values, so it
//! must merge them: it becomes a root itself, which may force more merges further on. No merge is
//! ever made that is not needed, in irreducible graphs too.

use crate::table::Table;
use phizz_ir::{Block, Function};

/// The value that a variable has at the start of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaching<V> {
    /// This one, on every path.
    Def(V),
    /// The merge of different values at the start of this block.
    Merge(Block),
}

/// What is known of a block. It only counts if its `round` is the current one.
#[derive(Clone, Copy)]
struct Entry<V> {
    round: u64,
    /// The value that it ends with, if it defines one.
    def: Option<V>,
    /// Whether the value at its start has been asked for.
    is_needed: bool,
    value: Option<Reaching<V>>,
    /// The predecessor that it has the value from, unless that one defines it.
    parent: Option<Block>,
}

impl<V> Entry<V> {
    const fn blank(round: u64) -> Self {
        Self { round, def: None, is_needed: false, value: None, parent: None }
    }
}

/// Solves one variable at a time, in time that depends only on where it is live.
pub struct ReachingValues<V> {
    blocks: Table<Block, Entry<V>>,
    /// Counts the variables, so that nothing has to be wiped between them.
    round: u64,
    defining: Vec<Block>,
    needed: Vec<Block>,
    /// Blocks whose value is to be handed on.
    spreading: Vec<Block>,
    /// Blocks that may have to merge.
    suspects: Vec<Block>,
}

impl<V> Default for ReachingValues<V> {
    fn default() -> Self {
        let (blocks, defining, needed, spreading, suspects) = Default::default();
        Self { blocks, round: 0, defining, needed, spreading, suspects }
    }
}

impl<V: Copy + Eq> ReachingValues<V> {
    /// Starts on another variable of `function`.
    #[inline]
    pub fn start(&mut self, function: &Function) {
        self.blocks.grow(function.block_bound(), Entry::blank(self.round));
        self.round += 1;
        self.defining.clear();
        self.needed.clear();
    }

    #[inline]
    fn entry(&mut self, block: Block) -> &mut Entry<V> {
        let entry = &mut self.blocks[block];
        if entry.round != self.round {
            *entry = Entry::blank(self.round);
        }
        entry
    }

    /// Says that `block` ends with `value`.
    #[inline]
    pub fn define(&mut self, block: Block, value: V) {
        if self.entry(block).def.replace(value).is_none() {
            self.defining.push(block);
        }
    }

    /// The value that is defined, if only one block ends with one.
    pub fn only_def(&self) -> Option<V> {
        if let [only] = self.defining[..] { self.blocks[only].def } else { None }
    }

    /// Asks for the value at the start of `block`.
    #[inline]
    pub fn need_at_start(&mut self, block: Block) {
        if !std::mem::replace(&mut self.entry(block).is_needed, true) {
            self.needed.push(block);
        }
    }

    /// Asks for the value at the end of `block`, and gives it if the block defines it.
    #[inline]
    pub fn need_at_end(&mut self, block: Block) -> Option<V> {
        let def = self.entry(block).def;
        if def.is_none() {
            self.need_at_start(block);
        }
        def
    }

    /// Finds the values. A block that no def reaches has the one that `undefined` gives it.
    pub fn solve(&mut self, function: &Function, undefined: impl Fn(Block) -> Reaching<V>) {
        let mut next = 0;
        while let Some(&block) = self.needed.get(next) {
            next += 1;
            let predecessors = function.predecessors(block);
            match predecessors.iter().fold(None, |first, &from| first.or(self.need_at_end(from))) {
                Some(value) => self.plant(block, Reaching::Def(value)),
                None if predecessors.is_empty() => self.plant(block, undefined(block)),
                None => {}
            }
        }
        self.spread(function);
        // What is left hangs on a cycle that nothing enters.
        for index in 0..next {
            let block = self.needed[index];
            if self.blocks[block].value.is_none() {
                self.plant(block, undefined(block));
                self.spread(function);
            }
        }
        while let Some(block) = self.suspects.pop() {
            let value = self.at_start(block);
            let differs = |&from: &Block| self.at_end(from) != value;
            if value != Reaching::Merge(block) && function.predecessors(block).iter().any(differs) {
                self.plant(block, Reaching::Merge(block));
                self.spread(function);
            }
        }
    }

    fn plant(&mut self, root: Block, value: Reaching<V>) {
        let entry = &mut self.blocks[root];
        (entry.value, entry.parent) = (Some(value), None);
        self.spreading.push(root);
    }

    /// Hands the values of the new roots down their trees, which grow breadth first.
    fn spread(&mut self, function: &Function) {
        let mut next = 0;
        while let Some(&block) = self.spreading.get(next) {
            next += 1;
            if function.predecessors(block).len() > 1 {
                self.suspects.push(block);
            }
            let Entry { def: None, value, .. } = self.blocks[block] else { continue };
            for &to in function.successors(block) {
                let entry = &mut self.blocks[to];
                if entry.round != self.round || !entry.is_needed {
                    continue;
                }
                if entry.value.is_none() || entry.parent == Some(block) {
                    (entry.value, entry.parent) = (value, Some(block));
                    self.spreading.push(to);
                } else if entry.value != value && entry.value != Some(Reaching::Merge(to)) {
                    self.suspects.push(to);
                }
            }
        }
        self.spreading.clear();
    }

    /// The value at the start of a block where it is needed.
    #[inline]
    pub fn at_start(&self, block: Block) -> Reaching<V> {
        let entry = &self.blocks[block];
        entry.value.filter(|_| entry.round == self.round).expect("the value was asked for")
    }

    /// The value at the end of a block where it is needed.
    #[inline]
    pub fn at_end(&self, block: Block) -> Reaching<V> {
        let entry = &self.blocks[block];
        let def = entry.def.filter(|_| entry.round == self.round);
        def.map_or_else(|| self.at_start(block), Reaching::Def)
    }

    /// The blocks that merge values.
    pub fn merges(&self) -> impl Iterator<Item = Block> {
        let merges = |&block: &Block| self.blocks[block].value == Some(Reaching::Merge(block));
        self.needed.iter().copied().filter(merges)
    }
}
