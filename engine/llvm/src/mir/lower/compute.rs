//! The instructions whose meaning is not known: one opaque instruction each.

use super::normal::{Access, Normal};
use super::registers::By;
use super::{Lanes, Lowering, Result, Role, Step, Unsupported};
use crate::mir::machine::Kind;
use crate::mir::operand::{Operand, Value, numbered};
use phizz_ir::{Constant, Effects, Inst, Op, OpaqueInfo, Opcode, Operand as Lane, Type};
use std::fmt::Write;
use std::rc::Rc;

/// In a search each event also draws the decisions afresh, so that a loop over memory can end.
pub const EVENT: Effects = Effects::ORDERED.union(Effects::READS).union(Effects::WRITES);

impl<'a> Lowering<'a> {
    /// Lowers anything but a pseudo-instruction, and says whether control can reach the next.
    pub(super) fn operation(&mut self, normal: &Normal<'a>) -> Result<bool> {
        match normal.facts.kind {
            Kind::Branch => return self.branch(normal),
            Kind::Return => return self.leave(normal),
            _ if normal.opcode == "INLINEASM_BR" => self.assembly_goto(normal)?,
            _ if normal.opcode != "load" && self.is_call(normal.text) => self.call(normal)?,
            _ if normal.text.targets().next().is_some() || normal.inverted => {
                let message =
                    format!("the target's description lacks the branch `{}`", normal.opcode);
                return Err(Unsupported(message));
            }
            _ => {
                let (effects, defs) = (self.effects(normal), self.results(normal)?);
                let role =
                    if effects.contains(Effects::ORDERED) { Role::Effect } else { Role::Value };
                self.apply(normal, effects, role, &defs)?;
                self.finish_results(normal)?;
            }
        }
        Ok(true)
    }

    /// A proof assumes the worst of what is not known, and a search the best: there nothing changes
    /// a load, since the pass may know that nothing does.
    fn effects(&self, normal: &Normal<'a>) -> Effects {
        let has_result = normal.explicit.first().is_some_and(Operand::is_def);
        let is_unknown = normal.facts.kind == Kind::Unknown && normal.opcode != "MOVE";
        match (normal.facts.kind, normal.access) {
            (Kind::Effects, _) | (_, Access::Ordered) => EVENT,
            _ if is_unknown && !(self.is_search() && has_result) => EVENT,
            _ if self.is_search() => Effects::empty(),
            (_, Access::Invariant) => Effects::empty(),
            (Kind::Reads, _) | (_, Access::Load) => Effects::READS,
            _ => Effects::empty(),
        }
    }

    pub(super) fn opaque(
        &mut self,
        name: &str,
        effects: Effects,
        defs: &[Lane],
        inputs: &[Lane],
    ) -> Inst {
        let opcode =
            Opcode::Opaque(self.out.function.add_opaque(OpaqueInfo { name: name.into(), effects }));
        for reg in defs.iter().filter_map(|def| def.vreg()) {
            self.undefined.remove(&reg);
        }
        self.builder().inst(opcode, defs, inputs)
    }

    /// The lanes of each result, in order. One that is dropped or written twice gets a stand-in.
    pub(super) fn results(&mut self, normal: &Normal<'a>) -> Result<Lanes> {
        let mut lanes = Lanes::new();
        for def in normal.explicit.iter().chain(&normal.implicit).filter(|it| it.is_def()) {
            for lane in self.named_lanes(def)? {
                let is_lost = lane.vreg().is_none() || lanes.contains(&lane);
                lanes.push(if is_lost { self.temporary(lane) } else { lane });
            }
        }
        Ok(lanes)
    }

    pub(super) fn finish_results(&mut self, normal: &Normal<'a>) -> Result {
        let is_foreign = normal.facts.kind == Kind::Call || normal.opcode.starts_with("INLINEASM");
        let defs = || normal.explicit.iter().chain(&normal.implicit).filter(|it| it.is_def());
        for def in defs() {
            if !defs().any(|wider| wider.value != def.value && self.covers(wider, def)) {
                self.finish_write(def, if is_foreign { By::Stranger } else { By::Instruction })?;
            }
        }
        self.apply_notes(normal, By::Instruction)
    }

    /// Emits `defs = name inputs`, where the name is all of `normal` but its registers.
    pub(super) fn apply(
        &mut self,
        normal: &Normal<'a>,
        effects: Effects,
        role: Role,
        defs: &[Lane],
    ) -> Result {
        let name: Rc<str> = self.name(normal)?.into();
        let is_input = |it: &&Operand<'_>| it.is_register() && !it.is_def();
        let mut inputs = Vec::new();
        for operand in normal.explicit.iter().chain(&normal.implicit).filter(is_input) {
            let spelling = if self.is_search() { operand.spelling() } else { String::new() };
            inputs.push((spelling, self.read(operand)?));
        }
        let commutes = normal.facts.commutes
            && normal.explicit.iter().filter(is_input).count() == 2
            && inputs[0].1.len() == inputs[1].1.len();
        let mut lanes = Lanes::new();
        if commutes {
            let digests = [0, 1].map(|side| {
                let digest = self.out.function.add_vreg(Type::I128).into();
                self.opaque(
                    &format!("an input of {name}"),
                    Effects::empty(),
                    &[digest],
                    &inputs[side].1,
                );
                digest
            });
            lanes.push(self.builder().op(Op::Add, &digests));
        }
        lanes.extend(
            inputs.iter().skip(if commutes { 2 } else { 0 }).flat_map(|it| it.1.iter().copied()),
        );
        if role == Role::Transfer && self.reading.is_source {
            self.expose_undefined(&mut lanes);
        }
        let inst = self.opaque(&name, effects, defs, &lanes);
        self.count(&name);
        if self.is_search() {
            self.out.steps.insert(inst, Step { name, role, inputs, commutes });
        }
        Ok(())
    }

    /// Where the source hands over undefined bits, the target may hand over any.
    fn expose_undefined(&mut self, lanes: &mut Lanes) {
        for lane in lanes.iter_mut() {
            if self.is_undefined(*lane) {
                let ty = self.type_of(*lane);
                *lane = self.out.function.constant(Constant::Undef(ty));
            }
        }
    }

    fn name(&self, normal: &Normal<'a>) -> Result<String> {
        // Which register a call or a return uses is part of the calling convention.
        let is_transfer = normal.facts.kind == Kind::Return
            || (normal.opcode != "load" && self.is_call(normal.text));
        let conventional = if is_transfer {
            normal.facts.operands.unwrap_or(normal.explicit.len())
        } else {
            usize::MAX
        };
        let implicit = normal.implicit.iter().filter(|it| is_transfer || !it.is_def());
        let mut name = String::from(normal.opcode);
        for (position, operand) in normal.explicit.iter().chain(implicit).enumerate() {
            name += if operand.is_def() { " =" } else { " " };
            _ = match operand.value {
                Value::Physical(register) if position >= conventional => {
                    write!(name, "${register}")
                }
                Value::Number(number) => write!(name, "{number}"),
                Value::Block(_) => write!(name, "block"),
                Value::Text(text) => write!(name, "{}", self.object(text)?),
                Value::Slot(_) if operand.width == 0 => {
                    let message = format!(
                        "the target's description lacks how `{}` uses a spill slot",
                        normal.opcode
                    );
                    return Err(Unsupported(message));
                }
                _ => match self.generic_type(operand).filter(|_| normal.opcode.starts_with("G_")) {
                    Some(ty) => write!(name, "{ty}"),
                    None => write!(name, "r{}", self.width_of(operand)?),
                },
            };
        }
        Ok(name)
    }

    /// An operand by what it stands for, where passes may renumber it.
    fn object(&self, text: &str) -> Result<String> {
        let Some((at, _)) = text.match_indices('%').next().filter(|_| !text.contains(['"', '@']))
        else {
            return Ok(text.into());
        };
        let (flags, object) = text.split_at(at);
        let offset = object.split_once(' ').map_or("", |(_, offset)| offset);
        let missing = || Unsupported(format!("`{object}` is not defined"));
        let meaning = if let Some(id) = numbered(object, "%const.") {
            format!("constant({})", self.parsed.constants.get(&id).ok_or_else(missing)?)
        } else if let Some(id) = numbered(object, "%stack.") {
            let object = self.parsed.stack.get(&id).ok_or_else(missing)?;
            format!("stack({id}, {} bytes, aligned to {})", object.size, object.alignment)
        } else if let Some(id) = numbered(object, "%fixed-stack.") {
            format!("fixed-stack({})", self.parsed.fixed_stack.get(&id).ok_or_else(missing)?.offset)
        } else if object.starts_with("%bb.") {
            return Err(Unsupported("it takes the address of a machine block".into()));
        } else {
            return Ok(text.into());
        };
        Ok(format!("{flags}{meaning}{offset}"))
    }
}
