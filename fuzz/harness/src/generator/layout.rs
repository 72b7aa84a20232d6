//! Puts the blocks of a skeleton in order.

use super::Choices;
use super::skeleton::{Form, Node, Role, Skeleton};
use cranelift_entity::EntityRef;
use phizz_ir::{Block, Function};

/// The block of each node.
#[derive(Default)]
pub(super) struct Layout {
    blocks: Vec<Option<Block>>,
    starts: Vec<Node>,
}

impl Layout {
    /// Adds the blocks to `function`, mostly as random chains in which each can fall into the
    /// next. Passes treat the predecessor that falls through differently from the others, and in
    /// reverse post-order that is never a loop's latch.
    pub fn place(&mut self, skeleton: &Skeleton, choices: &mut Choices, function: &mut Function) {
        self.blocks.clear();
        self.blocks.resize(skeleton.nodes.len(), None);
        self.starts.clear();
        self.starts.extend(skeleton.flow.order());
        self.starts.extend(skeleton.nodes.keys().filter(|&n| !skeleton.flow.is_reachable(n)));
        let (shuffled, chaining) =
            choices.weighted(&[(1, (false, 0)), (1, (true, 0)), (3, (true, 12)), (3, (true, 16))]);
        if shuffled {
            choices.shuffle(&mut self.starts[1..]);
        }
        for index in 0..self.starts.len() {
            let mut next = Some(self.starts[index]).filter(|&node| self.is_free(skeleton, node));
            while let Some(node) = next {
                let (block, last) = (function.add_block(), skeleton.last_half(node));
                self.blocks[node.index()] = Some(block);
                self.blocks[last.index()] = Some(block);
                // Ending the entry's chain early leaves its successor for a latch to fall into.
                let rate = if node == Skeleton::ENTRY { chaining / 2 } else { chaining };
                next = self.follower(skeleton, choices, last).filter(|_| choices.chance(rate, 16));
            }
        }
    }

    #[inline]
    pub fn block(&self, node: Node) -> Block {
        self.blocks[node.index()].expect("every node has been placed")
    }

    fn is_free(&self, skeleton: &Skeleton, node: Node) -> bool {
        self.blocks[node.index()].is_none() && skeleton[node].role != Role::SecondHalf
    }

    /// A successor that has no place yet, and that `node` could fall into.
    fn follower(&self, skeleton: &Skeleton, choices: &mut Choices, node: Node) -> Option<Node> {
        let targets = &skeleton[node].targets;
        let by_table = matches!(
            skeleton[node].form,
            Form::Switch { .. } | Form::JumpTable | Form::IndirectJump
        );
        if by_table || targets.is_empty() {
            return None;
        }
        let (before, after) = targets.split_at(choices.below(targets.len()));
        after.iter().chain(before).copied().find(|&target| self.is_free(skeleton, target))
    }
}
