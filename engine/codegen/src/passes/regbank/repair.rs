//! Rewriting the code to follow the choices, with a copy wherever a value changes its place.

use super::{Choices, Count, pairs, registers};
use crate::cfg::Edge;
use crate::passes::phi_edges::PhiEdges;
use crate::passes::wide;
use crate::table::{ScratchMap, Table};
use crate::{Env, Fault};
use phizz_ir::{
    Block, Builder, Constant, EntityRef, Function, Home, Inst, Opcode, Operand, OperandKind,
    Position, Type, VReg,
};
use phizz_x64::banks::Place;
use smallvec::SmallVec;

/// A value in some place. Only a pair has two different operands.
pub(super) type Parts = [Operand; 2];

#[derive(Default)]
pub(super) struct Repairer {
    /// What stands for each register that is broken in two.
    halves: Table<VReg, Option<Parts>>,
    /// The repairs that were made so far in the block in hand. A type has only one other place.
    repaired: ScratchMap<VReg, Parts>,
    insts: Vec<Inst>,
    /// Each PHI with the PHIs that take its place: itself, or one for each half.
    phis: Vec<(Inst, [Inst; 2])>,
    on_edge: ScratchMap<Block, Parts>,
}

impl Repairer {
    pub fn repair(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        edges: &mut PhiEdges,
        choices: &Choices,
    ) {
        let first_new = function.vregs().len();
        self.halves.reset(first_new, None);
        self.repaired.clear();
        self.phis.clear();
        for (reg, place) in choices.places.iter() {
            place.inspect(|place| function.set_home(reg, Home::Bank(place.bank())));
        }
        // A block's instructions are listed before any branch is moved out of it.
        self.insts.clear();
        self.insts.extend(choices.blocks.iter().flat_map(|&block| function.insts(block)));
        let is_misplaced = |function: &Function, phi: Inst, value: Operand| {
            let wanted = choices.mappings[phi].place_of(function, phi, 0);
            value.vreg().is_some_and(|reg| choices.places[reg] != Some(wanted))
        };
        let split = edges.split_where(function, env, is_misplaced);
        env.stats.add(Count::RepairOnSplitEdge, split as u64);

        let mut current = None;
        for index in 0..self.insts.len() {
            let inst = self.insts[index];
            let block = Some(function.block_of(inst));
            if std::mem::replace(&mut current, block) != block
                && !Fault::BankReusesFarRepair.is_on()
            {
                self.repaired.clear();
            }
            self.rewrite(function, env, choices, inst);
        }
        for index in 0..self.phis.len() {
            self.fill_phi(function, env, edges, choices, self.phis[index]);
        }
        // What puts halves together and takes them apart is in its natural place.
        for reg in (first_new..function.vregs().len()).map(VReg::new) {
            if function.home(reg) == Home::Any {
                function.set_home(reg, Home::Bank(Place::natural(function.vreg_type(reg)).bank()));
            }
        }
    }

    fn rewrite(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        choices: &Choices,
        inst: Inst,
    ) {
        let (mapping, opcode) = (choices.mappings[inst], function.opcode(inst));
        if opcode.is_debug() {
            let marked = function.inputs(inst)[0];
            if marked.vreg().is_some_and(|reg| choices.places[reg] == Some(Place::Pair)) {
                let ty = function.type_of(marked).expect("it names a register");
                function.inputs_mut(inst)[0] = function.constant(Constant::Undef(ty));
            }
            return;
        }
        let is_pair = mapping.place == Some(Place::Pair);
        if opcode == Opcode::Phi {
            self.phis.push((inst, [inst; 2]));
        }
        if is_pair {
            env.count(Count::BrokenInTwo);
            return self.break_in_two(function, env, choices, inst);
        }
        let wanted = |(index, reg)| (index, reg, mapping.place_of(function, inst, index));
        let is_misplaced =
            |&(_, reg, wanted): &(usize, VReg, Place)| choices.places[reg] != Some(wanted);
        let misplaced: SmallVec<[_; 4]> =
            registers(function, inst).map(wanted).filter(is_misplaced).collect();
        for (index, reg, wanted) in misplaced {
            let replacement = if index < function.defs(inst).len() {
                let own = new_register(function, function.vreg_type(reg), wanted);
                self.assign(function, env, choices, inst, (reg, [own; 2], wanted));
                own
            } else if let Some(position) = before_uses(function, inst, reg) {
                self.use_in(&mut Builder::at(function, position), env, choices, reg, wanted)[0]
            } else {
                continue;
            };
            function.operands_mut(inst)[index].kind = replacement.kind;
        }
    }

    fn break_in_two(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        choices: &Choices,
        inst: Inst,
    ) {
        let (opcode, result) =
            (function.opcode(inst), function.defs(inst).first().and_then(|def| def.vreg()));
        let mut builder = Builder::at(function, Position::Before(inst));
        let parts = if opcode == Opcode::Phi {
            let [low, high] = [(); 2].map(|()| builder.phi(Type::I64));
            *self.phis.last_mut().expect("it was just listed") = (inst, [low.0, high.0]);
            [low.1, high.1]
        } else {
            let defs = builder.function.defs(inst).len();
            let mut inputs = SmallVec::<[Parts; 2]>::new();
            for index in defs..builder.function.operands(inst).len() {
                let wanted = choices.mappings[inst].place_of(builder.function, inst, index);
                let input = builder.function.operands(inst)[index];
                inputs.push(match input.vreg().filter(|_| !input.is_undef()) {
                    Some(reg) => self.use_in(&mut builder, env, choices, reg, wanted),
                    None => constant_in(&mut builder, input, wanted),
                });
            }
            pairs::write(&mut builder, opcode, &inputs)
        };
        if let Some(result) = result {
            let place = choices.mappings[inst].place_of(function, inst, 0);
            self.assign(function, env, choices, inst, (result, parts, place));
        }
        if opcode != Opcode::Phi {
            function.remove_inst(inst);
        }
    }

    /// The register in its own place.
    fn parts_of(
        &mut self,
        function: &mut Function,
        choices: &Choices,
        reg: VReg,
    ) -> (Parts, Place) {
        let place = choices.places[reg].expect("every operand has a place");
        let halves = || [(); 2].map(|()| new_register(function, Type::I64, place));
        (
            if place == Place::Pair {
                *self.halves[reg].get_or_insert_with(halves)
            } else {
                [reg.into(); 2]
            },
            place,
        )
    }

    /// The value of `reg` in the `wanted` place.
    fn use_in(
        &mut self,
        builder: &mut Builder<'_>,
        env: &mut Env<'_>,
        choices: &Choices,
        reg: VReg,
        wanted: Place,
    ) -> Parts {
        let (parts, place) = self.parts_of(builder.function, choices, reg);
        if place == wanted {
            return parts;
        }
        let known = self.repaired.get(reg);
        env.count(if known.is_some() { Count::RepairReused } else { Count::RepairBeforeUse });
        let repaired = known.unwrap_or_else(|| convert(builder, parts, place, wanted));
        *self.repaired.get_or(reg, repaired)
    }

    /// Gives `reg` the value that `inst` has left in `parts`, in `place`.
    fn assign(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        choices: &Choices,
        inst: Inst,
        (reg, mut parts, place): (VReg, Parts, Place),
    ) {
        let own = choices.places[reg].expect("every operand has a place");
        let is_phi = function.opcode(inst) == Opcode::Phi;
        if own != place {
            env.count(if is_phi { Count::RepairAfterPhis } else { Count::RepairAfterDef });
        }
        let position = match is_phi && !Fault::BankRepairsAmongPhis.is_on() {
            true => function.after_phis_and_labels(function.block_of(inst)),
            false => function.after(inst),
        };
        let builder = &mut Builder::at(function, position);
        if (own == Place::Pair) != (place == Place::Pair) {
            parts = convert(builder, parts, place, own);
        }
        if own != Place::Pair {
            builder.copy(reg, parts[0]);
        } else if let Some(named) = self.halves[reg] {
            // Only unreachable code can have read it already.
            for (to, from) in named.into_iter().zip(parts) {
                builder.copy(to, from);
            }
        } else {
            self.halves[reg] = Some(parts);
        }
    }

    fn fill_phi(
        &mut self,
        function: &mut Function,
        env: &mut Env<'_>,
        edges: &PhiEdges,
        choices: &Choices,
        (phi, halves): (Inst, [Inst; 2]),
    ) {
        let (to, wanted) =
            (function.block_of(phi), choices.mappings[phi].place_of(function, phi, 0));
        self.on_edge.clear();
        for index in (0..function.inputs(phi).len()).step_by(2) {
            let value = function.inputs(phi)[index];
            let from = function.inputs(phi)[index + 1].block().expect("it is a predecessor");
            let parts = self.on_edge.get(from).unwrap_or_else(|| {
                let Some(reg) = value.vreg().filter(|_| !value.is_undef()) else {
                    return constant_in(
                        &mut Builder::at(function, Position::End(from)),
                        value,
                        wanted,
                    );
                };
                let (parts, place) = self.parts_of(function, choices, reg);
                let is_skipped =
                    index > 0 && place != Place::Pair && Fault::BankSkipsPhiRepair.is_on();
                if place == wanted || is_skipped && wanted != Place::Pair {
                    return parts;
                }
                env.count(Count::RepairInPredecessor);
                let position =
                    edges.position(function, from, edges.exit(function, Edge { from, to }));
                convert(&mut Builder::at(function, position), parts, place, wanted)
            });
            self.on_edge.insert(from, parts);
            if wanted == Place::Pair {
                halves
                    .into_iter()
                    .zip(parts)
                    .for_each(|(half, part)| function.add_phi_entry(half, part, from));
            } else {
                function.inputs_mut(phi)[index] =
                    Operand { part: value.part.filter(|_| !value.is_undef()), ..parts[0] };
            }
        }
        if wanted == Place::Pair {
            function.remove_inst(phi);
        }
    }
}

fn new_register(function: &mut Function, ty: Type, place: Place) -> Operand {
    let reg = function.add_vreg(ty);
    function.set_home(reg, Home::Bank(place.bank()));
    reg.into()
}

/// A constant or an undefined operand, in the `wanted` place. It takes no code.
fn constant_in(builder: &mut Builder<'_>, mut value: Operand, wanted: Place) -> Parts {
    if matches!(value.kind, OperandKind::Virtual(_)) {
        value = builder.function.constant(Constant::Undef(builder.type_of(value)));
    }
    if wanted == Place::Pair { wide::split(builder, value) } else { [value; 2] }
}

/// Copies a value from one place to another.
fn convert(builder: &mut Builder<'_>, mut parts: Parts, from: Place, to: Place) -> Parts {
    match (from, to) {
        (Place::Pair, _) => {
            if Fault::BankSwapsHalves.is_on() {
                parts.reverse();
            }
            // An operand with a constraint needs a register.
            let whole = wide::join(builder, parts);
            [if whole.vreg().is_some() {
                whole
            } else {
                builder.value(Opcode::Copy, Type::I128, &[whole])
            }; 2]
        }
        (_, Place::Pair) => wide::split(builder, parts[0]),
        _ => {
            let copy = new_register(builder.function, builder.type_of(parts[0]), to);
            builder.copy(copy, parts[0]);
            [copy; 2]
        }
    }
}

/// Where a repair for the use of `reg` by `inst` goes. A PHI's come later. If one branch defines
/// what the next reads there is no such place, but both take their operands in either bank.
fn before_uses(function: &Function, inst: Inst, reg: VReg) -> Option<Position> {
    if !function.is_terminator(inst) {
        return (function.opcode(inst) != Opcode::Phi).then_some(Position::Before(inst));
    }
    let block = function.block_of(inst);
    let branches = function.insts_backwards(block).take_while(|&inst| function.is_terminator(inst));
    let mut defs = branches.flat_map(|branch| function.defs(branch));
    defs.all(|def| def.vreg() != Some(reg)).then(|| function.before_terminators(block))
}
