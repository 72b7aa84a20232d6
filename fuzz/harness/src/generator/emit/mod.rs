//! Fills a skeleton with instructions.
//!
//! Nodes are written in preorder of the dominator tree, so the values that a node may read are a
//! stack. A block's PHIs are made when its first predecessor is written, and each predecessor adds
//! its own entries.

mod addresses;
mod branches;
mod calls;
mod floats;
mod foreign;
mod idioms;
mod integers;
mod memory;
mod operands;
mod phis;
mod rules;
mod scope;
mod sinks;
mod stack;
mod tape;

pub(super) use calls::draw_signature;

use super::layout::Layout;
use super::skeleton::{Form, Node, Role, Skeleton};
use super::style::{Statement, Style};
use super::{Choices, Features};
use phizz_ir::{
    Attributes, Builder, DebugVariable, EntityRef, Function, Opcode, Operand, Position, Symbol,
    Symbols, Type, VReg,
};
use scope::{Mark, Scope, Value};
use smallvec::SmallVec;
use std::fmt::Write;

/// About how many instructions a node has besides its statements.
const NODE_OVERHEAD: usize = 6;
/// About how many instructions it takes to observe a value.
const DEBT_COST: usize = 2;

/// What has been decided before any instruction is written.
#[derive(Clone, Copy)]
pub(super) struct Blueprint<'a> {
    pub style: &'a Style,
    pub skeleton: &'a Skeleton,
    pub layout: &'a Layout,
    /// The PHIs that the tape needs, as nodes and words in ascending order.
    pub word_phis: &'a [(Node, usize)],
}

/// What a node takes over from its immediate dominator, besides the scope.
#[derive(Clone, Copy, Default)]
struct Inherited {
    checksum: Option<Operand>,
    /// The results of a landing pad, if `resume` may pass them on.
    exception: Option<[Operand; 2]>,
    /// The result of an `implicit_def` of the main type.
    undefined: Option<Operand>,
}

#[derive(Clone, Default)]
struct NodeState {
    phis: Option<phis::Span>,
    /// The value that its branch tests, once that is known.
    selector: Option<Operand>,
    /// An integer to read first, which is also read on the other side of an early exit.
    straddling: Option<Value>,
    /// The scope at its end.
    mark: Mark,
    bequest: Inherited,
}

/// The tables that are kept from one case to the next.
#[derive(Default)]
pub(super) struct State {
    nodes: Vec<NodeState>,
    costs: Vec<usize>,
    scope: Scope,
    phis: Vec<phis::Phi>,
    callees: Vec<calls::Callee>,
    name: String,
}

impl State {
    /// How many instructions each node has.
    pub fn costs(&self) -> &[usize] {
        &self.costs
    }
}

struct Writer<'a, 'b> {
    style: &'a Style,
    skeleton: &'a Skeleton,
    layout: &'a Layout,
    word_phis: &'a [(Node, usize)],
    choices: &'a mut Choices<'b>,
    state: &'a mut State,
    symbols: &'a mut Symbols,
    code: Builder<'a>,
    node: Node,
    inherited: Inherited,
    /// What the instruction that leaves the node will define. Until then only PHIs may name these.
    late: SmallVec<[Value; 2]>,
    /// The last node whose PHIs were planned from the current block.
    last_planned: Option<Node>,
    /// The variable that results are stored in, and how much of it is taken.
    output: Option<(Symbol, u32)>,
    /// Whether a stack object that is soon to be freed is in use.
    in_episode: bool,
}

/// Writes the code of `function`, whose blocks are in place.
pub(super) fn write(
    blueprint: Blueprint<'_>,
    choices: &mut Choices,
    state: &mut State,
    symbols: &mut Symbols,
    function: &mut Function,
) {
    let Blueprint { style, skeleton, layout, word_phis } = blueprint;
    state.nodes.clear();
    state.nodes.resize(skeleton.nodes.len(), NodeState::default());
    state.costs.clear();
    state.costs.resize(skeleton.nodes.len(), 0);
    state.phis.clear();
    state.callees.clear();
    let code = Builder::at(function, Position::End(layout.block(Skeleton::ENTRY)));
    let (inherited, late, last_planned, output, in_episode) = Default::default();
    let mut writer = Writer {
        style,
        skeleton,
        layout,
        word_phis,
        choices,
        state,
        symbols,
        code,
        node: Skeleton::ENTRY,
        inherited,
        late,
        last_planned,
        output,
        in_episode,
    };
    writer.write_prologue();
    writer.write_reachable_nodes();
    writer.write_dead_nodes();
    writer.code.function.update_edges();
}

impl Writer<'_, '_> {
    fn write_prologue(&mut self) {
        let params = &self.code.function.signature().params;
        let types: SmallVec<[Type; 16]> = params.iter().map(|param| param.ty).collect();
        let params = self.code.values(Opcode::Params, &types, &[]);
        let (words, data) = params.split_at(self.skeleton.words);
        self.state.scope.reset(words);
        for &param in data {
            self.define_exact(param);
        }
        self.inherited.checksum = self.style.checksum.then_some(data[0]);
        if self.sometimes(Features::UNDEFINED_VALUES, 6) {
            let undefined = self.code.value(Opcode::ImplicitDef, self.style.main, &[]);
            self.inherited.undefined = Some(undefined);
        }
        if self.style.has(Features::MEMORY) {
            self.declare_variables();
        }
        if self.sometimes(Features::STACK_PROTECTOR, 6) {
            self.code.function.attributes |= Attributes::STACK_PROTECTOR;
        }
        if self.sometimes(Features::SIZE_ATTRIBUTE, 3) {
            self.code.function.attributes |= Attributes::OPTSIZE;
        }
    }

    fn write_reachable_nodes(&mut self) {
        let skeleton = self.skeleton;
        let order = skeleton.flow.preorder();
        for (index, &node) in order.iter().enumerate() {
            if index > 0 {
                self.continue_from(skeleton.flow.dominator(node));
            }
            let later = &order[index + 1..];
            // A first half observes the values that would otherwise be left to a bare second half.
            let is_idle = |it: Node| {
                skeleton[it].form == Form::Unreachable
                    || skeleton[it].bare && skeleton[it].parent == node
            };
            let next = later.iter().find(|&&next| !is_idle(next));
            let survivors = match next.map(|&next| skeleton.flow.dominator(next)) {
                Some(dominator) if dominator == node || is_idle(dominator) => None,
                Some(dominator) => Some(self.state.nodes[dominator.index()].mark),
                None => Some(Mark::default()),
            };
            let budget = if skeleton[node].bare { 0 } else { self.draw_budget(later.len()) };
            self.write_node(node, budget, survivors);
        }
    }

    fn write_dead_nodes(&mut self) {
        let (skeleton, reachable_registers) = (self.skeleton, self.code.function.vregs().len());
        for node in skeleton.nodes.keys().filter(|&node| !skeleton.flow.is_reachable(node)) {
            self.continue_from(Skeleton::ENTRY);
            // Every def dominates unreachable code, so it may read what is dead everywhere else.
            for _ in 0..self.choices.below(4) {
                let reg = VReg::new(self.choices.below(reachable_registers));
                if self.code.function.vreg_type(reg).is_int() {
                    self.define(reg.into());
                }
            }
            let budget = self.choices.below(3);
            self.write_node(node, budget, None);
        }
    }

    fn continue_from(&mut self, dominator: Node) {
        let state = &self.state.nodes[dominator.index()];
        self.inherited = state.bequest;
        self.state.scope.rewind(state.mark);
    }

    /// How many instructions of statements the next node gets, when `later` nodes follow it.
    fn draw_budget(&mut self, later: usize) -> usize {
        let debts = DEBT_COST * self.state.scope.debts();
        let committed = self.code.function.inst_bound() + debts + NODE_OVERHEAD * later;
        let left = self.style.size.saturating_sub(committed);
        if later == 0 {
            return left.saturating_sub(1) * 7 / 8;
        }
        if self.choices.chance(self.style.empty_blocks, 16) {
            return 0;
        }
        let share = 16 * left / (16 + later * (16 - self.style.empty_blocks));
        self.choices.between(1, (2 * share).min(left).max(1))
    }

    /// `survivors` is what is left of the scope for later nodes, unless all of it is.
    fn write_node(&mut self, node: Node, budget: usize, survivors: Option<Mark>) {
        let data = &self.skeleton[node];
        self.node = node;
        self.code.switch_to(self.layout.block(node));
        if data.form == Form::Unreachable {
            self.code.inst(Opcode::Unreachable, &[], &[]);
            return;
        }
        if data.role == Role::SecondHalf {
            self.state.scope.release();
        } else {
            self.last_planned = None;
        }
        self.plan_phis(node);
        let start = self.code.function.inst_bound();
        if data.role == Role::Pad {
            self.write_pad_label();
        }
        self.receive_phis();
        self.reserve_late_values();
        self.read_straddling_value();

        // An early read leaves a condition live across the rest of the block.
        let reads_early = self.choices.chance(1, 4);
        if reads_early {
            self.read_tape();
        }
        self.write_statements(budget);
        self.maybe_straddle_exit();
        self.feed_data_phis();
        if data.form == Form::Exit {
            self.write_exit(survivors.unwrap_or(self.state.scope.mark()));
        } else {
            self.settle_debts(survivors, budget > 0);
            if !reads_early {
                self.read_tape();
            }
            self.write_branches();
            self.feed_threaded_phis();
        }

        self.state.costs[node.index()] = self.code.function.inst_bound() - start;
        let state = &mut self.state.nodes[node.index()];
        (state.mark, state.bequest) = (self.state.scope.mark(), self.inherited);
    }

    fn write_statements(&mut self, budget: usize) {
        let end = self.code.function.inst_bound() + budget;
        self.maybe_write_debug_marker();
        while self.code.function.inst_bound() < end && !self.choices.is_exhausted() {
            self.write_statement();
            self.maybe_write_debug_marker();
        }
    }

    fn write_statement(&mut self) {
        match self.choices.weighted(&self.style.statements) {
            Statement::Mix => self.write_mix(),
            Statement::Integer => self.write_integer_operation(),
            Statement::Idiom => self.write_idiom(),
            Statement::Rule => self.write_rule(),
            Statement::Float => self.write_float_operation(),
            Statement::Select => self.write_select(),
            Statement::Copy => self.write_copy(),
            Statement::Memory => self.write_memory_operation(),
            Statement::Call => self.write_call(),
            Statement::Undefined => self.write_undefined(),
            Statement::Opaque => self.write_opaque(),
            Statement::Asm => self.write_asm(),
        }
    }

    fn maybe_write_debug_marker(&mut self) {
        if self.sometimes(Features::DEBUG_MARKERS, 2) {
            let value = self.state.scope.any(self.choices).operand;
            let variable = DebugVariable::new(self.choices.below(4));
            self.code.inst(Opcode::Debug(variable), &[], &[value]);
        }
    }

    /// True `rate` times in 16 if the case has `features`, and otherwise never.
    #[inline]
    fn sometimes(&mut self, features: Features, rate: usize) -> bool {
        self.choices.chance(self.style.weight(features, rate), 16)
    }

    /// Adds a symbol whose name is `stem` and a number.
    fn declare(&mut self, stem: &str, info: impl Into<phizz_ir::SymbolInfo>) -> Symbol {
        let name = &mut self.state.name;
        name.clear();
        write!(name, "{stem}{}", self.symbols.iter().len()).expect("a string takes any text");
        self.symbols.define(name, info)
    }
}
