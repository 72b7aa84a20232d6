//! Grows a skeleton from a single exit, by small steps that can build any graph.
//!
//! Each step keeps two invariants. Every node is reachable, since a new one hangs on an old one.
//! Code 0 leads to an exit, since a new node's first target is old, and an old node's first edge is
//! only ever subdivided.
//!
//! Nodes come in *regions*, which share one word of the tape and have most edges among themselves.

use super::skeleton::{Form, Node, Role, Skeleton};
use super::style::Style;
use super::{Choices, Features};
use cranelift_entity::EntityRef;

/// The features that let a block end in more than two ways.
pub(super) const MULTIWAY: Features = Features::SWITCHES
    .union(Features::JUMP_TABLES)
    .union(Features::INDIRECT_JUMPS)
    .union(Features::BRANCH_RUNS);

#[derive(Clone, Copy)]
enum Step {
    /// A node on an edge.
    Subdivide,
    /// An edge between old nodes.
    Link,
    /// A node on a new edge.
    Arm,
    Diamond,
    Exit,
    /// A multiway branch whose arms mostly loop back to it.
    Dispatch,
    /// Blocks that all lead to the same two blocks.
    Crossing,
    /// A loop of one block, with several ways in.
    Spin,
    EarlyExit(Form),
}

struct Grower<'a, 'b> {
    skeleton: &'a mut Skeleton,
    choices: &'a mut Choices<'b>,
    style: &'a Style,
    /// The index of the current region's first node.
    region: usize,
    /// The exit that the regions lead up to.
    end: Node,
    /// The region's newest landing pad.
    pad: Option<Node>,
    /// A node that attracts edges, so that it gets wide PHIs.
    hub: Option<Node>,
}

/// Replaces `skeleton` with a new graph, in which only early exits have their form yet.
pub(super) fn grow(skeleton: &mut Skeleton, choices: &mut Choices, style: &Style) {
    skeleton.nodes.clear();
    skeleton.words = 1;
    let end = skeleton.add(Skeleton::ENTRY, None);
    let mut grower = Grower { skeleton, choices, style, region: 0, end, pad: None, hub: None };
    let steps = grower.draw_steps();
    let region_size = style.word.bits() as usize / 3;
    // Edges cost instructions as nodes do.
    let mut links = 0;
    while let Some(room @ 1..) = style.nodes.checked_sub(grower.skeleton.nodes.len() + links / 2) {
        if grower.choices.is_exhausted() {
            break;
        }
        if grower.skeleton.nodes.len() - grower.region >= region_size && room > 3 {
            grower.open_region();
        }
        let step = grower.choices.weighted(&steps);
        links += usize::from(matches!(step, Step::Link));
        grower.take(step, room);
    }
    if !style.has(Features::IRREDUCIBLE_LOOPS) {
        grower.cut_forbidden_cycles();
    }
}

impl Grower<'_, '_> {
    fn draw_steps(&mut self) -> [(usize, Step); 10] {
        let style = self.style;
        let tables = style.features.intersects(MULTIWAY - Features::BRANCH_RUNS);
        let mut steps = [
            (6, Step::Arm),
            (10, Step::Link),
            (2, Step::Subdivide),
            (3, Step::Diamond),
            // Each exit takes an input of its own, which is long in a big function.
            (if style.nodes < 100 { 2 } else { 1 }, Step::Exit),
            (3 * usize::from(tables), Step::Dispatch),
            (3, Step::Crossing),
            (style.weight(Features::LOOPS, 2), Step::Spin),
            (style.weight(Features::ASM_GOTO, 4), Step::EarlyExit(Form::AsmGoto)),
            (style.weight(Features::UNWINDING, 4), Step::EarlyExit(Form::Throw)),
        ];
        steps[self.choices.below(steps.len())].0 *= 3;
        steps
    }

    /// Starts a region after all others, or nested on an edge of an earlier one.
    fn open_region(&mut self) {
        let count = self.skeleton.nodes.len();
        let host = match self.choices.below(4) {
            0 | 1 => self.end,
            2 => self.any_node(),
            _ => Node::new(self.choices.below(count)),
        };
        self.skeleton.words += 1;
        (self.region, self.pad, self.hub) = (count, None, None);
        self.fresh_after(host);
    }

    fn take(&mut self, step: Step, room: usize) {
        let place = self.any_node();
        match step {
            Step::Dispatch if room >= 3 => self.dispatch(place, room),
            Step::Crossing if room >= 4 => self.crossing(place),
            Step::Spin if room >= 3 => self.spin(place),
            Step::EarlyExit(form) => self.early_exit(place, form),
            Step::Subdivide => drop(self.fresh_after(place)),
            Step::Diamond if room >= 2 => {
                let fork = self.single_target_at(place);
                let join = self.skeleton[fork].targets[0];
                self.subdivide(fork, 0);
                self.arm(fork, Some(join));
            }
            Step::Exit => {
                let from = self.source_at(place);
                self.arm(from, None);
            }
            Step::Link => {
                let from = self.source_at(place);
                let to = self.target_for(from);
                self.skeleton[from].targets.push(to);
            }
            _ => {
                let from = self.source_at(place);
                let to = self.target_for(from);
                self.arm(from, Some(to));
            }
        }
    }

    fn any_node(&mut self) -> Node {
        Node::new(self.choices.between(self.region, self.skeleton.nodes.len() - 1))
    }

    /// Hangs a new node on a new edge of `from`.
    fn arm(&mut self, from: Node, to: Option<Node>) -> Node {
        let arm = self.skeleton.add(from, to);
        self.skeleton[from].targets.push(arm);
        arm
    }

    /// Puts a new node on an edge that a terminator takes.
    fn subdivide(&mut self, from: Node, code: usize) -> Node {
        let to = self.skeleton[from].targets[code];
        let middle = self.skeleton.add(from, Some(to));
        self.skeleton[from].targets[code] = middle;
        if self.skeleton[to].parent == from {
            self.skeleton[to].parent = middle;
        }
        middle
    }

    /// The node that ends the block of `place`. If that exits, it now jumps to a new exit.
    fn open_end(&mut self, place: Node) -> Node {
        let node = self.skeleton.last_half(place);
        if self.skeleton[node].targets.is_empty() {
            let exit = self.arm(node, None);
            self.skeleton[node].form = Form::Jump;
            if self.end == node {
                self.end = exit;
            }
        }
        node
    }

    /// A new node with one target, on an edge out of the block of `place`.
    fn fresh_after(&mut self, place: Node) -> Node {
        let from = self.open_end(place);
        let code = self.choices.below(self.skeleton[from].targets.len());
        self.subdivide(from, code)
    }

    /// A node with one target, at or just after `place`.
    fn single_target_at(&mut self, place: Node) -> Node {
        let node = self.open_end(place);
        if self.skeleton[node].targets.len() == 1 { node } else { self.fresh_after(node) }
    }

    /// A node that can take one more edge, at or just after `place`.
    fn source_at(&mut self, place: Node) -> Node {
        let node = self.open_end(place);
        let may_widen =
            self.style.features.intersects(MULTIWAY) && self.skeleton[node].targets.len() < 4;
        if may_widen && self.choices.chance(1, 4) { node } else { self.single_target_at(node) }
    }

    /// A node that `from`, which has a target already, may branch to.
    fn target_for(&mut self, from: Node) -> Node {
        let mut node = from;
        match self.choices.below(16) {
            0..=4 => {
                for _ in 0..self.choices.between(1, 4) {
                    let targets = &self.skeleton[node].targets;
                    node = if targets.is_empty() { node } else { self.choices.pick(targets) };
                }
            }
            5..=10 => {
                for _ in 0..self.choices.pick(&[0, 0, 1, 1, 2, 2, 3, 5]) {
                    node = self.skeleton[node].parent;
                }
            }
            11 | 12 => node = self.hub.unwrap_or(from),
            // An edge across many regions needs a PHI for each of their words, so there are few.
            13 if self.choices.chance(2, self.skeleton.words.max(2)) => {
                node = Node::new(self.choices.below(self.skeleton.nodes.len()));
            }
            _ => node = self.any_node(),
        }
        node = self.skeleton.first_half(node);
        if node == Skeleton::ENTRY || self.skeleton[node].role == Role::Pad {
            node = self.skeleton[self.skeleton.last_half(from)].targets[0];
        }
        self.hub.get_or_insert(node);
        node
    }

    fn dispatch(&mut self, place: Node, room: usize) {
        let centre = self.fresh_after(place);
        self.skeleton[centre].dispatches = true;
        let most = self.choices.weighted(&[(40, 3), (16, 7), (6, 24), (1, 250)]).min(room);
        let arms = self.choices.between(most.div_ceil(2), most);
        let loops = self.style.has(Features::LOOPS) && (arms > 7 || self.choices.chance(7, 8));
        let meeting = if loops { centre } else { self.skeleton[centre].targets[0] };
        for _ in 0..arms {
            let to = if self.choices.chance(1, 6) { self.target_for(centre) } else { meeting };
            let arm = self.arm(centre, Some(to));
            if self.choices.chance(2, arms.max(3)) {
                let other = self.target_for(centre);
                self.skeleton[arm].targets.push(other);
            }
        }
    }

    /// Two blocks with the same two successors, which can then have identical PHIs.
    fn crossing(&mut self, place: Node) {
        let form = self.choices.weighted(&[
            (2, Form::Jump),
            (self.style.weight(Features::ASM_GOTO, 3), Form::AsmGoto),
            (self.style.weight(Features::UNWINDING, 2), Form::Throw),
        ]);
        let fork = self.single_target_at(place);
        let other = if self.choices.chance(1, 4) { None } else { Some(self.target_for(fork)) };
        let left = self.subdivide(fork, 0);
        let first = self.subdivide(left, 0);
        let right = self.arm(fork, Some(first));
        let second = self.skeleton.add(left, other);
        for side in [left, right] {
            if form != Form::Jump {
                self.halve(side, form);
            }
            self.skeleton[side].targets.push(second);
        }
        if form == Form::Throw {
            self.skeleton[second].role = Role::Pad;
        }
    }

    /// A block that loops to itself. Edges from a table or an asm goto cannot be split, so they keep
    /// passes from giving it a preheader, and its PHIs' copies land at both ends of the one block.
    fn spin(&mut self, place: Node) {
        let mut gate = self.fresh_after(place);
        let onward = self.skeleton[gate].targets[0];
        let body = self.subdivide(gate, 0);
        self.skeleton[body].targets.push(body);
        if self.choices.chance(1, 2) {
            self.skeleton[gate].dispatches = true;
            self.skeleton[gate].targets.push(body);
            gate = self.subdivide(gate, 0);
        }
        if self.choices.chance(self.style.weight(Features::ASM_GOTO, 3), 4) {
            self.halve(gate, Form::AsmGoto);
            self.skeleton[gate].targets.push(body);
            if self.choices.chance(3, 4) {
                let second = self.skeleton[gate].targets[0];
                self.skeleton[second].targets[0] = onward;
            }
        }
    }

    fn early_exit(&mut self, place: Node, form: Form) {
        let mut node = self.open_end(place);
        if self.skeleton[node].role == Role::SecondHalf {
            node = self.fresh_after(node);
        }
        let mut to = self.target_for(node);
        if form == Form::AsmGoto && self.choices.chance(1, 4) {
            to = self.choices.pick(&self.skeleton[node].targets);
        }
        self.halve(node, form);
        match (form, self.pad) {
            (Form::AsmGoto, _) if self.choices.chance(3, 4) => self.skeleton[node].targets.push(to),
            (Form::AsmGoto, _) => drop(self.arm(node, Some(to))),
            (_, Some(pad)) if self.choices.chance(2, 3) => self.skeleton[node].targets.push(pad),
            _ => {
                let to = Some(to).filter(|_| self.choices.chance(3, 4));
                let pad = self.arm(node, to);
                self.skeleton[pad].role = Role::Pad;
                self.pad = Some(pad);
            }
        }
    }

    /// Moves the edges of `node` to a new second half. The caller adds the early edge.
    fn halve(&mut self, node: Node, form: Form) {
        let second = self.skeleton.add(node, None);
        let first = &mut self.skeleton[node];
        let targets = std::mem::replace(&mut first.targets, smallvec::smallvec![second]);
        let dispatches = std::mem::take(&mut first.dispatches);
        first.form = form;
        let data = &mut self.skeleton[second];
        (data.role, data.form) = (Role::SecondHalf, Form::Jump);
        (data.targets, data.dispatches) = (targets, dispatches);
    }

    /// Sends to the last exit each edge that closes a kind of cycle that the case may not have.
    /// That leaves the search tree whole, and takes no dominator from a node with successors.
    fn cut_forbidden_cycles(&mut self) {
        self.skeleton.analyse();
        let Skeleton { nodes, flow, .. } = self.skeleton;
        let loops = self.style.has(Features::LOOPS);
        for node in nodes.keys() {
            let forbidden = |to| flow.retreats(node, to) && !(loops && flow.dominates(to, node));
            let data = &mut nodes[node];
            if data.form == Form::Throw && forbidden(data.targets[1]) {
                data.targets.pop();
                data.form = Form::Jump;
                let second = data.targets[0];
                nodes[second].role = Role::Plain;
            } else {
                data.targets.iter_mut().filter(|to| forbidden(**to)).for_each(|to| *to = self.end);
            }
        }
    }
}
