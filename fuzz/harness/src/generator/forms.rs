//! Decides how each node of a grown skeleton branches, and where its code is read.

use super::growth::MULTIWAY;
use super::skeleton::{Form, Node, Role, Skeleton};
use super::style::Style;
use super::{Choices, Features};
use cranelift_entity::EntityRef;
use phizz_ir::Type;

/// A switch whose cases are yet to be drawn.
const SWITCH: Form = Form::Switch { scale: 1, base: 0 };

struct Former<'a, 'b> {
    skeleton: &'a mut Skeleton,
    choices: &'a mut Choices<'b>,
    style: &'a Style,
    /// The node that edges which are never taken lead to.
    never: Option<Node>,
}

/// Finishes `skeleton`, and leaves its `flow` up to date.
pub(super) fn choose(skeleton: &mut Skeleton, choices: &mut Choices, style: &Style) {
    let mut former = Former { skeleton, choices, style, never: None };
    if former.skeleton.nodes.values().all(|data| data.targets.len() < 2) {
        former.skeleton.words = 0;
    } else if style.has(Features::UNREACHABLE_BLOCKS) {
        former.add_dead_nodes();
    }
    for node in former.skeleton.nodes.keys() {
        former.choose_form(node);
    }
    former.skeleton.analyse();
    for node in former.skeleton.nodes.keys() {
        former.freeze_tape_between_halves(node);
    }
    for node in former.skeleton.nodes.keys() {
        former.maybe_hoist(node);
    }
}

impl Former<'_, '_> {
    /// Adds nodes that nothing reachable leads to. They lead to any node, themselves included.
    fn add_dead_nodes(&mut self) {
        let live = self.skeleton.nodes.len();
        for _ in 0..self.choices.below(3 + live / 50) {
            let node = self.skeleton.add(Skeleton::ENTRY, None);
            for _ in 0..self.choices.pick(&[1, 1, 2, 2, 0]) {
                let least = if self.choices.chance(1, 4) { live } else { 1 };
                let target = Node::new(self.choices.between(least, node.index()));
                let cyclic = target == node && !self.style.has(Features::LOOPS);
                if self.skeleton[target].role == Role::Plain && !cyclic {
                    self.skeleton[node].targets.push(target);
                    self.skeleton[node].form = Form::Jump;
                }
            }
        }
    }

    fn choose_form(&mut self, node: Node) {
        let data = &self.skeleton[node];
        let (style, form, count) = (self.style, data.form, data.targets.len());
        let form = match form {
            Form::Jump if count == 2 && self.may_branch_on_data(node) => Form::DataBranch,
            Form::Jump if count >= 2 => self.draw_form(node),
            form => form,
        };
        self.skeleton[node].form = form;
        self.skeleton[node].bare = (self.skeleton[node].role, form)
            == (Role::SecondHalf, Form::Jump)
            && self.choices.chance(style.empty_blocks, 16);
        self.skeleton[node].selector = match form {
            Form::Throw => Type::I32,
            Form::IndirectJump => Type::Ptr,
            Form::Branch => Type::I1,
            _ => style.word,
        };
        match form {
            Form::Switch { .. } => self.shape_switch(node),
            Form::AsmGoto => self.maybe_add_idle_edge(node, 1),
            _ => self.fill_codes(node, count),
        }
    }

    fn draw_form(&mut self, node: Node) -> Form {
        let (style, data) = (self.style, &self.skeleton[node]);
        let count = data.targets.len();
        let has_tables = style.features.intersects(MULTIWAY - Features::BRANCH_RUNS);
        let short = count <= 4 && !(data.dispatches && has_tables);
        let two_way = if short && count == 2 { 16 } else { 0 };
        self.choices.weighted(&[
            (two_way, Form::Branch),
            (style.weight(Features::TERMINATOR_VALUES, 2 * two_way), Form::ShiftBranch),
            (style.weight(Features::BRANCH_RUNS, 2 * usize::from(short)), Form::BranchRun),
            (style.weight(Features::SWITCHES, 3), SWITCH),
            (style.weight(Features::JUMP_TABLES, 2), Form::JumpTable),
            (
                style.weight(Features::INDIRECT_JUMPS, if data.dispatches { 4 } else { 2 }),
                Form::IndirectJump,
            ),
        ])
    }

    /// Whether the branch of `node` is to depend on data. The plan of a run cannot tell which way
    /// it will go, so both ways must exit, or meet again with the tape as it was.
    fn may_branch_on_data(&mut self, node: Node) -> bool {
        let [left, right] = [0, 1].map(|code| {
            (0..4).fold(self.skeleton[node].targets[code], |at, _| {
                if let [next] = self.skeleton[at].targets[..] { next } else { at }
            })
        });
        let exits = |at: Node| self.skeleton[at].targets.is_empty();
        let on_data = (left == right || exits(left) && exits(right)) && self.choices.chance(1, 4);
        self.skeleton[left].pinned |= on_data;
        on_data
    }

    /// Gives `node` at least `codes` codes, and a power of two of them, by repeating targets.
    fn fill_codes(&mut self, node: Node, codes: usize) {
        let targets = &mut self.skeleton[node].targets;
        let count = targets.len();
        if codes > 2 {
            for _ in count..codes.next_power_of_two() {
                targets.push(targets[self.choices.below(count)]);
            }
            self.choices.shuffle(&mut targets[1..]);
        }
    }

    /// Makes a switch dense, sparse, or fit for bit tests: many close cases with few targets.
    fn shape_switch(&mut self, node: Node) {
        let count = self.skeleton[node].targets.len();
        let dispatches = self.skeleton[node].dispatches;
        let bit_tests = count <= 4 && self.choices.chance(if dispatches { 1 } else { 3 }, 8);
        let codes = if bit_tests { self.choices.pick(&[8, 16, 32]) } else { count };
        self.fill_codes(node, codes);
        let sparse = !bit_tests && self.choices.chance(if dispatches { 1 } else { 3 }, 8);
        // An odd scale keeps the cases distinct at any width.
        let scale = if sparse { self.choices.pick(&[101, 3, 0x1_0001, 0x9e37_79b9]) } else { 1 };
        let base = self.choices.pick(&[0, 0, 0, 0, 1, 10, -2, 126, 0x7fff_fffe, i64::MAX - 1]);
        let other = self.choices.pick(&self.style.integers);
        let data = &mut self.skeleton[node];
        data.form = Form::Switch { scale, base };
        if other.bits() >= data.code_bits() && self.choices.chance(1, 2) {
            data.selector = other;
        }
        self.maybe_add_idle_edge(node, if dispatches { 12 } else { 4 });
    }

    fn maybe_add_idle_edge(&mut self, node: Node, rate: usize) {
        if self.choices.chance(self.style.weight(Features::UNREACHABLE_BLOCKS, rate), 16) {
            let never = *self.never.get_or_insert_with(|| self.skeleton.add(node, None));
            self.skeleton[never].form = Form::Unreachable;
            self.skeleton[node].idle = Some(never);
        }
    }

    /// A PHI has one value for a block, however it is left. So where both halves lead to one
    /// node, the second half must not move the tape.
    fn freeze_tape_between_halves(&mut self, node: Node) {
        let (Form::AsmGoto, &[second, label]) =
            (self.skeleton[node].form, &self.skeleton[node].targets[..])
        else {
            return;
        };
        let Skeleton { nodes, flow, .. } = self.skeleton;
        if flow.successors(second).contains(&label) {
            for &successor in flow.successors(second) {
                nodes[successor].pinned = true;
            }
            self.hoist(second);
        }
    }

    fn maybe_hoist(&mut self, node: Node) {
        let data = &self.skeleton[node];
        let fits = (1..=4).contains(&self.skeleton.flow.predecessors(node).len())
            && data.code_bits() > 0
            && data.form != Form::ShiftBranch;
        if fits && !data.pinned && self.choices.chance(self.style.hoisting, 16) {
            self.hoist(node);
        }
    }

    fn hoist(&mut self, node: Node) {
        let data = &mut self.skeleton[node];
        data.hoisted = data.code_bits() > 0;
        if data.form == Form::ShiftBranch {
            (data.form, data.selector) = (Form::Branch, Type::I1);
        }
    }
}
