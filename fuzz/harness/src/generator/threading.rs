//! Finds the nodes at which each word of the tape needs a PHI.

use super::skeleton::{Node, Skeleton};
use cranelift_entity::EntityRef;

const NO_WORD: usize = usize::MAX;

#[derive(Clone, Copy)]
struct NodeState {
    /// The lowest word that is read at or after the node.
    lowest_word: usize,
    /// The start of its dominance frontier in `frontiers`.
    frontier: Option<u32>,
    /// The last word that was given a PHI here.
    merged_word: usize,
}

/// The classic construction of SSA form, by iterated dominance frontiers.
#[derive(Default)]
pub(super) struct Threading {
    /// Each PHI that is needed, as its node and its word, in ascending order.
    pub phis: Vec<(Node, usize)>,
    states: Vec<NodeState>,
    /// Linked lists: a node of a frontier, and the next entry.
    frontiers: Vec<(Node, Option<u32>)>,
    /// Each word, with a node that shifts it.
    reads: Vec<(usize, Node)>,
    stack: Vec<Node>,
}

impl Threading {
    pub fn compute(&mut self, skeleton: &Skeleton) {
        self.states.clear();
        let blank = NodeState { lowest_word: NO_WORD, frontier: None, merged_word: NO_WORD };
        self.states.resize(skeleton.nodes.len(), blank);
        self.list_reads(skeleton);
        self.find_live_words(skeleton);
        self.find_frontiers(skeleton);
        self.phis.clear();
        for &(word, reader) in &self.reads {
            self.stack.push(reader);
            while let Some(node) = self.stack.pop() {
                let mut entry = self.states[node.index()].frontier;
                while let Some((join, next)) = entry.map(|entry| self.frontiers[entry as usize]) {
                    let state = &mut self.states[join.index()];
                    if state.lowest_word <= word && state.merged_word != word {
                        state.merged_word = word;
                        self.phis.push((join, word));
                        self.stack.push(join);
                    }
                    entry = next;
                }
            }
        }
        self.phis.sort_unstable();
    }

    fn list_reads(&mut self, skeleton: &Skeleton) {
        self.reads.clear();
        for (node, data) in skeleton.nodes.iter().filter(|(_, data)| data.code_bits() > 0) {
            let own = [node];
            let readers = if data.hoisted { skeleton.flow.predecessors(node) } else { &own };
            self.reads.extend(readers.iter().map(|&reader| (data.word, reader)));
        }
        self.reads.sort_unstable_by_key(|&(word, _)| word);
    }

    /// Runs mostly move on to higher words, so the lowest live word tells most of the dead ones.
    fn find_live_words(&mut self, skeleton: &Skeleton) {
        for &(word, reader) in &self.reads {
            self.stack.push(reader);
            while let Some(node) = self.stack.pop() {
                let lowest = &mut self.states[node.index()].lowest_word;
                if *lowest == NO_WORD {
                    *lowest = word;
                    self.stack.extend(skeleton.flow.predecessors(node));
                }
            }
        }
    }

    fn find_frontiers(&mut self, skeleton: &Skeleton) {
        self.frontiers.clear();
        let flow = &skeleton.flow;
        for &join in flow.order() {
            if flow.predecessors(join).len() < 2 || self.states[join.index()].lowest_word == NO_WORD
            {
                continue;
            }
            let top = flow.dominator(join);
            for &from in flow.predecessors(join).iter().filter(|&&from| flow.is_reachable(from)) {
                let mut node = from;
                while node != top {
                    let head = &mut self.states[node.index()].frontier;
                    if head.is_some_and(|entry| self.frontiers[entry as usize].0 == join) {
                        break;
                    }
                    let next = head.replace(self.frontiers.len() as u32);
                    self.frontiers.push((join, next));
                    node = flow.dominator(node);
                }
            }
        }
    }
}
