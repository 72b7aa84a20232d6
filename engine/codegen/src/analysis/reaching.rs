//! Which def of a variable reaches each block, and where several merge.
//!
//! Each block first takes the value of one predecessor, which makes a forest under the defs. A
//! block with a predecessor in another tree has two disjoint paths from different values, so it
//! must merge them: it becomes a root itself, which may force more merges further on. No merge is
//! ever made that is not needed, in irreducible graphs too.

use crate::table::ScratchMap;
use phizz_ir::{Block, Function};

/// The value that a variable has at the start of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaching<V> {
    /// This one, on every path.
    Def(V),
    /// The merge of different values at the start of this block.
    Merge(Block),
}

#[derive(Clone, Copy)]
struct Entry<V> {
    value: Option<Reaching<V>>,
    /// The predecessor that it has the value from, unless that one defines it.
    parent: Option<Block>,
}

/// Solves one variable at a time, in time that depends only on where it is live.
pub struct ReachingValues<V> {
    defs: ScratchMap<Block, V>,
    live_in: ScratchMap<Block, Entry<V>>,
    /// Blocks whose value is to be handed on.
    spreading: Vec<Block>,
    /// Blocks that may have to merge.
    suspects: Vec<Block>,
}

impl<V> Default for ReachingValues<V> {
    fn default() -> Self {
        let (defs, live_in, spreading, suspects) = Default::default();
        Self { defs, live_in, spreading, suspects }
    }
}

impl<V: Copy + Eq> ReachingValues<V> {
    /// Starts on another variable.
    pub fn clear(&mut self) {
        self.defs.clear();
        self.live_in.clear();
    }

    /// Says that `block` ends with `value`.
    pub fn define(&mut self, block: Block, value: V) {
        self.defs.insert(block, value);
    }

    /// Asks for the value at the start of `block`.
    pub fn need_at_start(&mut self, block: Block) {
        self.live_in.get_or(block, Entry { value: None, parent: None });
    }

    /// Asks for the value at the end of `block`.
    pub fn need_at_end(&mut self, block: Block) {
        if !self.defs.contains(block) {
            self.need_at_start(block);
        }
    }

    /// Finds the values. A block that no def reaches has the one that `undefined` gives it.
    pub fn solve(&mut self, function: &Function, undefined: impl Fn(Block) -> Reaching<V>) {
        let mut next = 0;
        while let Some(&(block, _)) = self.live_in.entries().get(next) {
            next += 1;
            let predecessors = function.predecessors(block);
            predecessors.iter().for_each(|&from| self.need_at_end(from));
            match predecessors.iter().find_map(|&from| self.defs.get(from)) {
                Some(value) => self.plant(block, Reaching::Def(value)),
                None if predecessors.is_empty() => self.plant(block, undefined(block)),
                None => {}
            }
        }
        self.spread(function);
        // What is left hangs on a cycle that nothing enters.
        for index in 0..next {
            if let (block, Entry { value: None, .. }) = self.live_in.entries()[index] {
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
        self.live_in.insert(root, Entry { value: Some(value), parent: None });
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
            if self.defs.contains(block) {
                continue;
            }
            let value = Some(self.at_start(block));
            for &to in function.successors(block) {
                let Some(entry) = self.live_in.get(to) else { continue };
                if entry.value.is_none() || entry.parent == Some(block) {
                    self.live_in.insert(to, Entry { value, parent: Some(block) });
                    self.spreading.push(to);
                } else if entry.value != value && entry.value != Some(Reaching::Merge(to)) {
                    self.suspects.push(to);
                }
            }
        }
        self.spreading.clear();
    }

    /// The value at the start of a block where it is needed.
    pub fn at_start(&self, block: Block) -> Reaching<V> {
        self.live_in.get(block).and_then(|entry| entry.value).expect("the value was asked for")
    }

    /// The value at the end of a block where it is needed.
    pub fn at_end(&self, block: Block) -> Reaching<V> {
        self.defs.get(block).map_or_else(|| self.at_start(block), Reaching::Def)
    }

    /// The blocks that merge values.
    pub fn merges(&self) -> impl Iterator<Item = Block> {
        let entries = self.live_in.entries().iter();
        entries.filter(|&&(at, entry)| entry.value == Some(Reaching::Merge(at))).map(|&(at, _)| at)
    }
}
