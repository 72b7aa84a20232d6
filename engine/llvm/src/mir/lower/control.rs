//! Blocks, branches and PHIs.
//!
//! Each PHI has a cell of its own that is written just before control leaves for its block. That
//! makes the PHIs of a block parallel, and reads their values wherever the edge starts.

use super::compute::EVENT;
use super::lanes::Cell;
use super::normal::Normal;
use super::{Lowering, Result, Role, Unsupported};
use crate::mir::Parsed;
use crate::mir::body::{self, Instruction};
use crate::mir::operand::{Operand, Value};
use phizz_ir::{Access, Block, Effects, Function, Op, Opcode, Operand as Lane, Sense, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;

/// Aligned addresses that belong to no object, so that an input can choose what they hold.
const DECISION_ADDRESSES: u128 = 0x3_ffff_fff8;

pub struct Graph<'a> {
    blocks: FxHashMap<u32, (Block, &'a body::Block<'a>)>,
    /// What the PHI at a place in the text takes from a block.
    incoming: FxHashMap<(usize, u32), &'a Operand<'a>>,
    current: u32,
    /// The current block's call that unwinds, by its place in the text, and the pad.
    unwind: Option<(usize, u32)>,
}

impl<'a> Graph<'a> {
    pub fn new(parsed: &'a Parsed<'a>, function: &mut Function) -> Result<Self> {
        let blocks =
            parsed.blocks.iter().map(|it| (it.number, (function.add_block(), it))).collect();
        let mut incoming = FxHashMap::default();
        for phi in parsed.instructions().filter(|it| it.is_phi()) {
            for entry in phi.operands.get(1..).unwrap_or_default().chunks(2) {
                let [value, Operand { value: Value::Block(from), .. }] = entry else {
                    return Err(Unsupported(
                        "a PHI does not list values and blocks in turn".into(),
                    ));
                };
                if incoming
                    .insert((phi.span.start, *from), value)
                    .is_some_and(|it| it.value != value.value)
                {
                    return Err(Unsupported(format!("a PHI takes two values from `%bb.{from}`")));
                }
            }
        }
        Ok(Self { blocks, incoming, current: 0, unwind: None })
    }

    pub fn pad_of(&self, call: &Instruction<'_>) -> Option<u32> {
        self.unwind.filter(|&(place, _)| place == call.span.start).map(|(_, pad)| pad)
    }

    fn successors(&self) -> &'a [u32] {
        self.blocks[&self.current].1.successors.as_deref().unwrap_or_default()
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn lower_block(&mut self, index: usize) -> Result {
        let block = &self.parsed.blocks[index];
        self.graph.current = block.number;
        self.graph.unwind = self.find_unwind(block)?;
        self.go_on_in(self.graph.blocks[&block.number].0);
        for instruction in &block.instructions {
            if !self.machine.ignored.contains(instruction.opcode)
                && !self.instruction(instruction)?
            {
                return Ok(());
            }
        }
        let is_listed = |next: &u32| block.successors.as_ref().is_none_or(|it| it.contains(next));
        let next = self.parsed.blocks.get(index + 1).filter(|next| !next.is_landing_pad);
        match next.map(|next| next.number).filter(is_listed) {
            Some(next) => self.jump(next)?,
            None => self.end_with(Opcode::Unreachable, &[]),
        }
        Ok(())
    }

    /// The call that unwinds is the last before the label that closes its range.
    fn find_unwind(&self, block: &body::Block<'_>) -> Result<Option<(usize, u32)>> {
        let mut pads =
            self.graph.successors().iter().filter(|it| self.graph.blocks[it].1.is_landing_pad);
        let Some(&pad) = pads.next() else { return Ok(None) };
        if pads.next().is_some() {
            return Err(Unsupported("a block has several landing pads".into()));
        }
        let last_call = |code: &[Instruction<'_>]| {
            code.iter().rfind(|it| self.is_call(it)).map(|it| it.span.start)
        };
        let close = block.instructions.iter().rposition(|it| it.opcode == "EH_LABEL").unwrap_or(0);
        let call =
            last_call(&block.instructions[..close]).or_else(|| last_call(&block.instructions));
        Ok(call.map(|call| (call, pad)))
    }

    pub(super) fn go_on_in(&mut self, block: Block) {
        self.block = block;
        self.undefined.clear();
    }

    pub(super) fn jump_to_first_block(&mut self) {
        match self.parsed.blocks.first().map(|first| self.graph.blocks[&first.number].0) {
            Some(first) => self.end_with(Opcode::Jump, &[first.into()]),
            None => self.end_with(Opcode::Unreachable, &[]),
        }
    }

    fn incoming_lanes(&mut self, phi: &'a Instruction<'a>) -> Result<super::Lanes> {
        let result =
            phi.operands.first().ok_or_else(|| Unsupported("a PHI has no result".into()))?;
        let width = self.width_of(result)?;
        Ok(self.lanes_of(Cell::Incoming(phi.span.start), 0..width))
    }

    pub(super) fn phi(&mut self, phi: &'a Instruction<'a>) -> Result {
        let (values, lanes) = (self.incoming_lanes(phi)?, self.named_lanes(&phi.operands[0])?);
        self.transfer(&lanes, &values)
    }

    /// Prepares the PHIs of the block with this number for an edge from here, and gives the block.
    fn edge_to(&mut self, number: u32) -> Result<Lane> {
        let (block, text) = self.graph.blocks[&number];
        let leading =
            text.instructions.iter().filter(|it| !self.machine.ignored.contains(it.opcode));
        for phi in leading.take_while(|it| it.is_phi()) {
            let value = self.graph.incoming.get(&(phi.span.start, self.graph.current)).copied();
            let values = value.map(|value| self.read(value)).transpose()?.unwrap_or_default();
            let lanes = self.incoming_lanes(phi)?;
            self.transfer(&lanes, &values)?;
        }
        Ok(block.into())
    }

    pub(super) fn jump(&mut self, number: u32) -> Result {
        let target = self.edge_to(number)?;
        self.end_with(Opcode::Jump, &[target]);
        Ok(())
    }

    /// The number that picks one of `ways`, for what a decision computed.
    fn selector(&mut self, outcome: Lane, ways: usize) -> Lane {
        if !self.is_search() {
            return outcome;
        }
        let mut builder = self.builder();
        let address = builder.op_with(Op::And, outcome, DECISION_ADDRESSES);
        let address = builder.convert(Op::Bitcast, Type::Ptr, address);
        let word = builder.load(Access::default(), Type::I64, address);
        builder.op_with(Op::URem, word, ways as u128)
    }

    /// Branches on `outcome`, and goes on where the branch is taken. Gives the block where it is not.
    pub(super) fn side_exit(&mut self, outcome: Lane, inverted: bool) -> Block {
        let selector = self.selector(outcome, 2);
        let [taken, onward] = [(); 2].map(|()| self.out.function.add_block());
        let mut builder = self.builder();
        let bit = builder.convert(Op::Trunc, Type::I1, selector);
        builder.branch(if inverted { Sense::Unless } else { Sense::If }, bit, taken);
        builder.jump(onward);
        self.go_on_in(taken);
        onward
    }

    /// Emits `normal` with one more result, which says where control goes.
    fn decide(&mut self, normal: &Normal<'a>, effects: Effects, role: Role) -> Result<Lane> {
        let outcome = self.out.function.add_vreg(Type::I64).into();
        let mut defs = self.results(normal)?;
        defs.insert(0, outcome);
        self.apply(normal, effects, role, &defs)?;
        self.finish_results(normal).map(|()| outcome)
    }

    /// Says whether control can reach the next instruction.
    pub(super) fn branch(&mut self, normal: &Normal<'a>) -> Result<bool> {
        match (&normal.text.targets().collect::<Vec<_>>()[..], normal.facts.barrier) {
            (&[target], true) if normal.explicit.len() == 1 => self.jump(target)?,
            (&[target], false) => {
                let outcome = self.decide(normal, Effects::empty(), Role::Decision)?;
                let onward = self.side_exit(outcome, normal.inverted);
                self.jump(target)?;
                self.go_on_in(onward);
            }
            ([], true) => self.indirect_branch(normal)?,
            _ => {
                return Err(Unsupported(format!("the branch `{}` is not modelled", normal.opcode)));
            }
        }
        Ok(!normal.facts.barrier)
    }

    /// Blocks are renumbered and split, so a way is known by its place in a jump table, or by the
    /// block of LLVM IR whose address leads there.
    fn indirect_branch(&mut self, normal: &Normal<'a>) -> Result {
        let successors: FxHashSet<u32> = self.graph.successors().iter().copied().collect();
        let covered = |table: &[u32]| table.iter().collect::<FxHashSet<_>>().len();
        let mut tables: Vec<_> = self.parsed.jump_tables.iter().collect();
        tables.retain(|(_, table)| {
            !table.is_empty() && table.iter().all(|it| successors.contains(it))
        });
        if tables.iter().any(|(_, table)| covered(table) == successors.len()) {
            tables.retain(|(_, table)| covered(table) == successors.len());
        }
        let mut labels: Vec<_> = successors
            .iter()
            .filter_map(|it| Some((self.graph.blocks[it].1.address?, *it)))
            .collect();
        labels.sort_unstable();
        let entries = tables.iter().flat_map(|(_, table)| table.iter().copied());
        let ways: Vec<u32> = entries.chain(labels.iter().map(|&(_, block)| block)).collect();
        if ways.iter().collect::<FxHashSet<_>>().len() < successors.len() || ways.is_empty() {
            return Err(Unsupported(
                "an indirect branch has a successor that no table or address leads to".into(),
            ));
        }
        let outcome = self.decide(normal, Effects::empty(), Role::Decision)?;
        let keys = (
            tables.iter().map(|(id, table)| (id, table.len())).collect::<Vec<_>>(),
            labels.iter().map(|it| it.0).collect::<Vec<_>>(),
        );
        let (way, name) =
            (self.out.function.add_vreg(Type::I64).into(), format!("the way among {keys:?}"));
        self.opaque(&name, Effects::empty(), &[way], &[outcome]);
        self.count(&name.into());
        self.dispatch(way, &ways, None)
    }

    /// Its outputs hold on every edge.
    pub(super) fn assembly_goto(&mut self, normal: &Normal<'a>) -> Result {
        let outcome = self.decide(normal, EVENT, Role::Transfer)?;
        let onward = self.out.function.add_block();
        self.dispatch(outcome, &normal.text.targets().collect::<Vec<_>>(), Some(onward))?;
        self.go_on_in(onward);
        Ok(())
    }

    /// Leaves for one of `ways`, or for `onward`. There must be one.
    fn dispatch(&mut self, outcome: Lane, ways: &[u32], onward: Option<Block>) -> Result {
        let mut prepared = FxHashMap::default();
        let mut targets = Vec::new();
        for &way in ways {
            targets.push(match prepared.entry(way) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(self.edge_to(way)?),
            });
        }
        targets.extend(onward.map(Lane::from));
        let mut inputs = vec![self.selector(outcome, targets.len()), targets[0]];
        for (case, &target) in (0..).zip(&targets).skip(1) {
            inputs.extend([self.out.function.bits(Type::I64, case), target]);
        }
        self.end_with(Opcode::Switch, &inputs);
        Ok(())
    }
}
