//! `lower-switch`: turns each switch into a balanced tree of compares, whose leaves are range
//! checks, jump tables and bit tests.

mod clusters;
mod tree;

use crate::cfg::{branches, edit_phis, split_block};
use crate::stats::counters;
use crate::{Env, Fault, Pass, Transform, Unsupported};
use clusters::{Cluster, Run};
use phizz_ir::{Block, Builder, EntityRef, Function, Inst, Opcode, Operand, Position, Properties};
use tree::Tree;

/// Its row in the table.
pub static PASS: Pass = Pass {
    refuses: Properties::BANKED.union(Properties::SELECTED).union(Properties::ALLOCATED),
    counters: Count::names,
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
    successors: Vec<Block>,
}

impl Transform for LowerSwitch {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        let lasts = function.blocks().filter_map(|block| function.last_inst(block));
        self.switches.clear();
        self.switches.extend(lasts.filter(|&last| function.opcode(last) == Opcode::Switch));
        for index in 0..self.switches.len() {
            self.lower(function, env, self.switches[index]);
        }
        Ok(())
    }
}

impl LowerSwitch {
    fn lower(&mut self, function: &mut Function, env: &mut Env<'_>, switch: Inst) {
        // The first compare cannot stand among other branches.
        if function.first_terminator(function.block_of(switch)) != Some(switch) {
            split_block(function, Position::Before(switch));
        }
        let head = function.block_of(switch);
        let (selector, default) = self.read_cases(function, switch);
        clusters::cluster(&self.runs, env.options, &mut self.clusters);
        function.successors(head).clone_into(&mut self.successors);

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
            function.update_successors(block);
        }
        for &successor in &self.successors {
            spread_phi_entries(function, successor, head, Block::new(first_new));
        }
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

/// Replaces the entries for `head` in the PHIs of `block` by one for each block of the tree that
/// leads there. The tree's other blocks are those from `first_new` on.
fn spread_phi_entries(function: &mut Function, block: Block, head: Block, first_new: Block) {
    let stays = function.predecessors(block).binary_search(&head).is_ok();
    let mut start = function.predecessors(block).partition_point(|&from| from < first_new);
    if Fault::SwitchForgetsPhiEntry.is_on() && start + 1 < function.predecessors(block).len() {
        start += 1;
    }
    edit_phis(function, block, |function, phi| {
        let value = function.phi_value(phi, head).expect("a PHI has a value for each predecessor");
        let mut seen = false;
        function.retain_phi_entries(phi, |_, &mut from| {
            from != head
                || std::mem::replace(&mut seen, true) && Fault::SwitchUpdatesOneEntry.is_on()
        });
        if stays {
            function.add_phi_entry(phi, value, head);
        }
        for index in start..function.predecessors(block).len() {
            function.add_phi_entry(phi, value, function.predecessors(block)[index]);
        }
    });
}
