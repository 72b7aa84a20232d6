//! `lower-switch`: turns each switch into a balanced tree of compares, whose leaves are range
//! checks, jump tables and bit tests.

mod clusters;
mod tree;

use crate::cfg::{branches, edit_phis, split_block};
use crate::stats::counters;
use crate::table::{ScratchMap, Table};
use crate::{Env, Fault, Pass, Transform, Unsupported};
use clusters::{Cluster, Run};
use phizz_ir::{Block, Builder, EntityRef, Function, Inst, Opcode, Operand, Position, Properties};
use tree::Tree;

/// Its row in the table.
pub static PASS: Pass = Pass {
    refuses: Properties::BANKED.union(Properties::SELECTED).union(Properties::ALLOCATED),
    counters: &[Count::NAMES],
    ..Pass::of::<LowerSwitch>(
        "lower-switch",
        "Turn switches into compares, jump tables and bit tests",
    )
};

counters! {
    enum Count {
        Pivot,
        SingleValue,
        Range,
        JumpTable,
        BitTests,
        CheckImplied,
        CheckNeedless,
        LastBitTestOmitted,
        NoCases,
    }
}

#[derive(Default)]
struct LowerSwitch {
    switches: Vec<Inst>,
    runs: Vec<Run>,
    clusters: Vec<Cluster>,
    /// For each block of a tree, the block that held its switch.
    heads: Table<Block, Option<Block>>,
    /// The blocks that a switch led to.
    targets: ScratchMap<Block, ()>,
    /// What the PHI in hand takes from each block that held a switch.
    values: ScratchMap<Block, Operand>,
}

impl Transform for LowerSwitch {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        let lasts = function.blocks().filter_map(|block| function.last_inst(block));
        self.switches.clear();
        self.switches.extend(lasts.filter(|&last| function.opcode(last) == Opcode::Switch));
        if self.switches.is_empty() {
            return Ok(());
        }
        // The first compare cannot stand among other branches.
        for &switch in &self.switches {
            if function.first_terminator(function.block_of(switch)) != Some(switch) {
                split_block(function, Position::Before(switch));
            }
        }
        self.heads.reset(function.block_bound(), None);
        self.targets.clear();
        for index in 0..self.switches.len() {
            self.lower(function, env, self.switches[index]);
        }
        // Many switches may share a target, so its edges and PHIs are gone through only once.
        function.update_edges();
        for index in 0..self.targets.entries().len() {
            self.spread_phi_entries(function, self.targets.entries()[index].0);
        }
        Ok(())
    }
}

impl LowerSwitch {
    fn lower(&mut self, function: &mut Function, env: &mut Env<'_>, switch: Inst) {
        let head = function.block_of(switch);
        let (selector, default) = self.read_cases(function, switch);
        clusters::cluster(&self.runs, env.options, &mut self.clusters);
        function.successors(head).iter().for_each(|&target| self.targets.insert(target, ()));

        let first_new = function.block_bound();
        function.remove_inst(switch);
        let has_default = !is_unreachable(function, default);
        let builder = Builder::at(function, Position::End(head));
        Tree { builder, env, selector, default, has_default, runs: &self.runs }
            .write(&self.clusters);
        for block in
            std::iter::once(head).chain((first_new..function.block_bound()).map(Block::new))
        {
            if let Some(branches) = branches::analyse(function, block) {
                branches::set_otherwise(function, block, branches.otherwise);
            }
        }
        self.heads[head] = Some(head);
        self.heads.grow(function.block_bound(), Some(head));
    }

    /// Replaces the entries that the PHIs of `block` have for a switch by one for each block of its
    /// tree that leads there.
    fn spread_phi_entries(&mut self, function: &mut Function, block: Block) {
        let Self { heads, values, .. } = self;
        edit_phis(function, block, |function, phi| {
            values.clear();
            function.retain_phi_entries(phi, |&mut value, &mut from| {
                let is_repeat = values.contains(from);
                if heads[from].is_some() {
                    values.get_or(from, value);
                }
                heads[from].is_none() || is_repeat && Fault::SwitchUpdatesOneEntry.is_on()
            });
            for index in 0..function.predecessors(block).len() {
                let (from, next) = (
                    function.predecessors(block)[index],
                    function.predecessors(block).get(index + 1),
                );
                let Some(head) = heads[from] else { continue };
                let has_sibling =
                    from != head && next.is_some_and(|&next| heads[next] == Some(head));
                if !(has_sibling && Fault::SwitchForgetsPhiEntry.is_on()) {
                    let value = values.get(head).expect("a PHI has a value for each predecessor");
                    function.add_phi_entry(phi, value, from);
                }
            }
        });
    }

    /// Fills `runs`, and returns the selector and the default.
    fn read_cases(&mut self, function: &Function, switch: Inst) -> (Operand, Block) {
        let target = |operand: Operand| operand.block().expect("a switch lists values and blocks");
        let (&[selector, default], cases) =
            function.inputs(switch).as_chunks().0.split_first().expect("a switch has a default");
        let width = function.type_of(selector).expect("the selector is a value").width();
        self.runs.clear();
        for &[case, block] in cases.iter().filter(|[_, block]| *block != default) {
            let value = width.signed(function.as_bits(case).expect("a case is a number"));
            self.runs.push(Run { low: value, high: value, target: target(block) });
        }
        clusters::join_runs(&mut self.runs);
        (selector.without_liveness(), target(default))
    }
}

fn is_unreachable(function: &Function, block: Block) -> bool {
    let Position::Before(first) = function.after_phis_and_labels(block) else { return false };
    function.opcode(first) == Opcode::Unreachable
}
