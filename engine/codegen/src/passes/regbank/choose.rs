//! Choosing a mapping for each instruction, and a place for each register.

use super::{Choices, Cost, Count, Mode, leaves_after_defs, registers};
use crate::Env;
use crate::analysis::{Analyses, AnalysisSet};
use crate::cfg::{Edge, check_retarget};
use crate::passes::phi_edges::PhiEdges;
use crate::table::Table;
use phizz_ir::{Block, Function, Inst, Opcode, VReg};
use phizz_x64::banks::{Mapping, Place, mappings};
use strum::VariantArray;

/// The jump that a block on an edge is likely to need.
const SPLIT_SURCHARGE: u32 = 1;

#[derive(Default)]
pub(super) struct Chooser {
    /// For each register and each place that it may get: what its uses will then cost extra, and
    /// its def, if that has no choice.
    outlook: Table<VReg, [Cost; Place::VARIANTS.len()]>,
}

impl Chooser {
    pub fn choose(
        &mut self,
        function: &Function,
        env: &mut Env<'_>,
        edges: &PhiEdges,
        choices: &mut Choices,
    ) {
        let is_greedy = env.options.regbank == Mode::Greedy;
        let needed = if is_greedy {
            AnalysisSet::GRAPH - AnalysisSet::DOMINATORS
        } else {
            AnalysisSet::ORDER
        };
        env.analyses.require_graph(function, needed);
        let order = &env.analyses.order;
        order.blocks().clone_into(&mut choices.blocks);
        choices.blocks.extend(function.blocks().filter(|&block| !order.is_reachable(block)));
        choices.places.reset(function.vregs().len(), None);
        choices.mappings.reset(function.inst_bound(), Mapping { place: None, cost: 0 });
        if is_greedy {
            self.look_ahead(function, env.analyses, &choices.blocks);
        }
        for index in 0..choices.blocks.len() {
            for inst in function
                .insts(choices.blocks[index])
                .filter(|&inst| !function.opcode(inst).is_debug())
            {
                let offers = mappings(function, inst);
                let mut mapping = offers[0];
                if is_greedy && offers.len() > 1 {
                    let cost = |&offer: &Mapping| {
                        self.cost(function, env.analyses, edges, choices, inst, offer)
                    };
                    mapping = offers.iter().copied().min_by_key(cost).unwrap_or(mapping);
                }
                env.count(if mapping == offers[0] { Count::Default } else { Count::Alternative });
                apply(function, env, choices, inst, mapping);
            }
        }
    }

    /// Goes backwards, so that what a use wants is known to the copies and bit casts that feed it.
    fn look_ahead(&mut self, function: &Function, analyses: &Analyses, blocks: &[Block]) {
        self.outlook.reset(function.vregs().len(), Default::default());
        for &block in blocks.iter().rev() {
            for inst in function.insts_backwards(block) {
                let (offers, defs) = (mappings(function, inst), function.defs(inst).len());
                let result = function
                    .defs(inst)
                    .first()
                    .and_then(|def| def.vreg())
                    .filter(|_| offers.len() > 1);
                // A PHI gives a place to what comes round a loop, before the def of that has a say.
                let is_counted = |&(index, _): &(usize, VReg)| index >= defs || offers.len() == 1;
                for (index, reg) in registers(function, inst).filter(is_counted) {
                    let from = function.operands(inst).get(index + 1).and_then(|from| from.block());
                    let frequency = analyses.frequencies.block(
                        from.filter(|_| function.opcode(inst) == Opcode::Phi).unwrap_or(block),
                    );
                    let mut costs = [Cost::IMPOSSIBLE; Place::VARIANTS.len()];
                    for offer in &offers {
                        let wanted = offer.place_of(function, inst, index);
                        let later = result.map(|result| {
                            self.outlook[result][offer.place_of(function, inst, 0) as usize]
                        });
                        for (place, least) in Place::VARIANTS.iter().zip(&mut costs) {
                            let now = Cost::new(offer.cost + place.repair_cost(wanted), frequency);
                            *least = (now + later.unwrap_or_default()).min(*least);
                        }
                    }
                    // Only the differences matter, and whole costs would double at each shared use.
                    let least = costs.into_iter().min().unwrap_or_default();
                    for (total, cost) in self.outlook[reg].iter_mut().zip(costs) {
                        *total = *total + cost.above(least);
                    }
                }
            }
        }
    }

    /// The instruction, the repairs that it needs now, and those that it will cause later.
    fn cost(
        &self,
        function: &Function,
        analyses: &Analyses,
        edges: &PhiEdges,
        choices: &Choices,
        inst: Inst,
        mapping: Mapping,
    ) -> Cost {
        let block = function.block_of(inst);
        let frequency = analyses.frequencies.block(block);
        let operand_cost = |(index, reg): (usize, VReg)| {
            let wanted = mapping.place_of(function, inst, index);
            let units = match choices.places[reg] {
                None => return self.outlook[reg][wanted as usize],
                Some(place) if place == wanted => return Cost::default(),
                Some(place) => place.repair_cost(wanted),
            };
            let from = function.operands(inst).get(index + 1).and_then(|from| from.block());
            let Some(from) = from.filter(|_| function.opcode(inst) == Opcode::Phi) else {
                return Cost::new(units, frequency);
            };
            let edge = Edge { from, to: block };
            if !edges.is_defined_on_leaving(function, edge, reg) {
                Cost::new(units, analyses.frequencies.block(from))
            } else if check_retarget(function, edge).is_ok() {
                Cost::new(units + SPLIT_SURCHARGE, analyses.frequencies.edge(&analyses.loops, edge))
            } else {
                Cost::IMPOSSIBLE
            }
        };
        Cost::new(mapping.cost, frequency) + registers(function, inst).map(operand_cost).sum()
    }
}

fn apply(
    function: &Function,
    env: &mut Env<'_>,
    choices: &mut Choices,
    inst: Inst,
    mapping: Mapping,
) {
    choices.mappings[inst] = mapping;
    for (index, reg) in registers(function, inst) {
        let wanted = mapping.place_of(function, inst, index);
        let place = choices.places[reg].get_or_insert(wanted);
        // A copy on each edge would give the register several defs. Its uses are repaired instead.
        if *place != wanted
            && index < function.defs(inst).len()
            && leaves_after_defs(function, inst)
        {
            env.count(Count::Reassigned);
            *place = wanted;
        }
    }
}
