//! Calls, the edges on which they unwind, and returns.

use super::compute::EVENT;
use super::lanes::Cell;
use super::normal::Normal;
use super::{Lanes, Lowering, Result, Role, Unsupported};
use crate::mir::body::Instruction;
use crate::mir::machine::{Kind, Register};
use crate::mir::operand::{Flags, Operand, Value};
use phizz_ir::{Effects, Opcode, Type};

fn mask_name<'a>(operand: &Operand<'a>) -> Option<&'a str> {
    let Value::Text(text) = operand.value else { return None };
    (text.starts_with("csr_") || text.starts_with("CustomRegMask(") || text == "noregs")
        .then_some(text)
}

impl<'a> Lowering<'a> {
    pub(super) fn is_call(&self, text: &Instruction<'_>) -> bool {
        text.operands.iter().any(|it| mask_name(it).is_some())
            || self.machine.opcodes.get(text.opcode).is_some_and(|it| it.kind == Kind::Call)
    }

    fn preserved(&self, mask: &str) -> Result<Vec<Register>> {
        let Some(list) = mask.strip_prefix("CustomRegMask(") else {
            let missing =
                || Unsupported(format!("the target's description lacks the mask `{mask}`"));
            return self.machine.masks.get(mask).cloned().ok_or_else(missing);
        };
        // It also lists halves that cannot be named alone, and that no description has.
        let names = list.split([',', ')', ' ']).filter_map(|it| it.strip_prefix('$'));
        Ok(names.filter_map(|name| self.machine.registers(name)).flatten().collect())
    }

    fn clobber(&mut self, mask: &str) -> Result {
        let preserved = self.preserved(mask)?;
        for register in
            preserved.iter().filter(|it| self.extents[it.root] > it.bits.end).collect::<Vec<_>>()
        {
            self.register_lanes(register);
        }
        for root in (0..self.extents.len()).filter(|&root| !self.machine.roots[root].reserved) {
            for (start, lane) in self.placed_lanes(Cell::Root(root), 0..self.extents[root]) {
                if !preserved.iter().any(|it| it.root == root && it.bits.contains(&start)) {
                    self.lose(&[lane]);
                }
            }
        }
        Ok(())
    }

    /// The results wait in temporaries until the clobbers and the unwind edge have been passed.
    pub(super) fn call(&mut self, normal: &Normal<'a>) -> Result {
        let results = self.results(normal)?;
        let mut waiting: Lanes = results.iter().map(|&lane| self.temporary(lane)).collect();
        let outcome = self.out.function.add_vreg(Type::I64).into();
        waiting.push(outcome);
        self.apply(normal, EVENT, Role::Transfer, &waiting)?;
        normal.explicit.iter().filter_map(mask_name).try_for_each(|mask| self.clobber(mask))?;
        if let Some(pad) = self.graph.pad_of(normal.text) {
            let onward = self.side_exit(outcome, false);
            for (index, register) in self.machine.exception.iter().enumerate() {
                let lanes = self.register_lanes(register);
                self.opaque(&format!("exception {index}"), Effects::empty(), &lanes, &[outcome]);
            }
            self.jump(pad)?;
            self.go_on_in(onward);
        }
        self.transfer(&results, &waiting)?;
        self.finish_results(normal)
    }

    /// A return or a tail call. Says whether it is conditional.
    pub(super) fn leave(&mut self, normal: &Normal<'a>) -> Result<bool> {
        let mut implicit = normal.implicit.clone();
        if self.reading.source.is_framed {
            let saved = self
                .machine
                .callee_saved_names
                .iter()
                .map(|name| Operand::new(Value::Physical(name)));
            implicit.extend(saved.map(|it| Operand { flags: Flags::IMPLICIT, ..it }));
        }
        let exit =
            Normal { explicit: normal.explicit.clone(), implicit, notes: Vec::new(), ..*normal };
        if normal.facts.barrier {
            self.apply(&exit, EVENT, Role::Transfer, &[])?;
            self.end_with(Opcode::Return, &[]);
            return Ok(false);
        }
        // Where it is not taken, it writes nothing.
        let outcome = self.out.function.add_vreg(Type::I64).into();
        self.apply(&exit, EVENT, Role::Transfer, &[outcome])?;
        let onward = self.side_exit(outcome, false);
        self.end_with(Opcode::Return, &[]);
        self.go_on_in(onward);
        Ok(true)
    }
}
