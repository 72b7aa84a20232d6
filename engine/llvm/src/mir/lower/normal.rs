//! One spelling for the instructions that the target's description says are the same.

use super::{Lowering, Result, Unsupported};
use crate::mir::body::Instruction;
use crate::mir::machine::{Facts, Fold, Kind};
use crate::mir::operand::{Flags, Operand, Value, numbered};
use std::sync::LazyLock;

/// How many rules may apply to one instruction, one after the other.
const REWRITES: usize = 4;
const ORDERED: [&str; 7] =
    ["volatile", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

/// What memory operands say of an instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    #[default]
    Unstated,
    Invariant,
    Load,
    /// A store, or a volatile or atomic load.
    Ordered,
}

pub struct Normal<'a> {
    pub text: &'a Instruction<'a>,
    pub opcode: &'a str,
    pub facts: &'a Facts,
    pub explicit: Vec<Operand<'a>>,
    /// The implicit operands that are part of its meaning.
    pub implicit: Vec<Operand<'a>>,
    /// Those that only say what is live.
    pub notes: Vec<Operand<'a>>,
    pub access: Access,
    /// Whether a branch is taken when its opcode's condition fails.
    pub inverted: bool,
}

impl<'a> Lowering<'a> {
    fn facts(&self, opcode: &str) -> &'a Facts {
        static NONE: LazyLock<Facts> = LazyLock::new(Facts::default);
        self.machine.opcodes.get(opcode).unwrap_or(&NONE)
    }

    /// A folded load is emitted on the way.
    pub(super) fn normalise(&mut self, text: &'a Instruction<'a>) -> Result<Normal<'a>> {
        let (implicit, explicit) = text.operands.iter().partition(|it| it.is_implicit());
        let (opcode, access) = (text.opcode, self.access(text));
        let facts = self.facts(opcode);
        let mut normal = Normal {
            text,
            opcode,
            facts,
            explicit,
            implicit,
            notes: Vec::new(),
            access,
            inverted: false,
        };
        self.apply_constraints(&mut normal);
        self.set_notes_aside(&mut normal);
        self.find_slot(&mut normal)?;
        if self.machine.transfers.contains(opcode) {
            self.expose_transfer(&mut normal)?;
        } else if let Some(fold) = self.machine.folds.get(opcode) {
            self.unfold(&mut normal, fold)?;
        }
        for _ in 0..REWRITES {
            self.rewrite(&mut normal);
        }
        if let Some(inverse) = self.machine.inverses.get(normal.opcode) {
            self.rename(&mut normal, inverse);
            normal.inverted = true;
        }
        normal.make_condition_even();
        Ok(normal)
    }

    fn rename(&self, normal: &mut Normal<'a>, opcode: &'a str) {
        (normal.opcode, normal.facts) = (opcode, self.facts(opcode));
    }

    fn access(&self, text: &Instruction<'_>) -> Access {
        let is_invariant = |word: &str| {
            let object =
                numbered(word, "%fixed-stack.").and_then(|id| self.parsed.fixed_stack.get(&id));
            matches!(word, "invariant" | "got" | "constant-pool" | "jump-table")
                || object.is_some_and(|it| it.is_immutable)
        };
        let kinds = text.accesses().map(|mut words| {
            match words.clone().any(|it| it == "store" || ORDERED.contains(&it)) {
                true => Access::Ordered,
                false if words.any(is_invariant) => Access::Invariant,
                false => Access::Load,
            }
        });
        kinds.max().unwrap_or_default()
    }

    /// The processor reads a tied input from the def's register, and may overwrite an input that
    /// shares a register with an early def.
    fn apply_constraints(&self, normal: &mut Normal<'a>) {
        let (operands, facts) = (&mut normal.explicit, normal.facts);
        for (operand, &width) in operands.iter_mut().zip(&facts.widths) {
            *operand = operand.narrowed(width);
        }
        for &(def, input) in &facts.ties {
            if let Some(value @ Value::Physical(_)) = operands.get(def).map(|it| it.value)
                && let Some(input @ Operand { value: Value::Physical(_), .. }) =
                    operands.get_mut(input)
            {
                input.value = value;
            }
        }
        let knows_ties = facts.kind != Kind::Unknown || normal.opcode.starts_with("INLINEASM");
        let early = normal
            .text
            .operands
            .iter()
            .filter(|it| knows_ties && it.flags.contains(Flags::EARLY_CLOBBER));
        for def in early {
            let is_tied = |at| facts.ties.iter().any(|tie| tie.1 == at);
            let is_written_back = facts
                .ties
                .iter()
                .any(|tie| normal.text.operands.get(tie.0).is_some_and(|it| it.value == def.value));
            for (at, input) in operands.iter_mut().enumerate() {
                let is_free = !(input.is_def()
                    || input.flags.contains(Flags::TIED)
                    || is_tied(at)
                    || is_written_back);
                if is_free && (self.covers(def, input) || self.covers(input, def)) {
                    input.flags |= Flags::UNDEF;
                }
            }
        }
    }

    /// Whether both are physical, and `inner` lies within `outer`.
    pub(super) fn covers(&self, outer: &Operand<'_>, inner: &Operand<'_>) -> bool {
        let (Value::Physical(outer), Value::Physical(inner)) = (outer.value, inner.value) else {
            return false;
        };
        let registers = self.machine.registers(outer).zip(self.machine.registers(inner));
        registers.is_some_and(|(outer, inner)| {
            inner.iter().all(|inner| outer.iter().any(|it| it.contains(inner)))
        })
    }

    /// Passes add implicit operands to keep a wider or narrower register alive. What a call or a
    /// return has is its arguments and results.
    fn set_notes_aside(&self, normal: &mut Normal<'a>) {
        let is_global = |operand: &Operand<'_>| match operand.value {
            Value::Physical(name) => self.machine.registers(name).iter().flatten().any(|it| {
                let root = &self.machine.roots[it.root];
                root.status || root.reserved
            }),
            _ => false,
        };
        let is_pseudo = super::pseudo::OPCODES.contains(&normal.opcode);
        let mut position = 0..;
        let is_note = |operand: &mut Operand<'a>| match (normal.facts.kind, position.next()) {
            _ if is_pseudo => true,
            (Kind::Call | Kind::Return, _) => false,
            (Kind::Unknown, _) => {
                let is_wider =
                    |it: &Operand<'_>| it.value != operand.value && self.covers(operand, it);
                !self.is_call(normal.text) && normal.explicit.iter().any(is_wider)
            }
            (_, position) => position >= Some(normal.facts.implicit) && !is_global(operand),
        };
        normal.notes = normal.implicit.extract_if(.., is_note).collect();
    }

    /// Makes the address of a spill slot one operand.
    fn find_slot(&self, normal: &mut Normal<'a>) -> Result {
        let slot = |operand: &Operand<'_>| {
            let Value::Text(text) = operand.value else { return None };
            numbered(text, "%stack.")
                .filter(|id| self.parsed.stack.get(id).is_some_and(|it| it.kind == "spill-slot"))
        };
        let Some((at, id)) =
            normal.explicit.iter().enumerate().find_map(|(at, it)| Some((at, slot(it)?)))
        else {
            return Ok(());
        };
        let wanted = self.machine.slot_address.iter().map(|text| Operand::parse(text).value);
        let end = at + 1 + wanted.len();
        if !normal
            .explicit
            .get(at + 1..end)
            .is_some_and(|rest| rest.iter().map(|it| it.value).eq(wanted))
        {
            return Err(Unsupported(format!(
                "`{}` addresses the middle of a spill slot",
                normal.opcode
            )));
        }
        normal.explicit.splice(at..end, [Operand::new(Value::Slot(id))]);
        normal.access = Access::Unstated;
        Ok(())
    }

    /// A spill or a reload is a copy, and any other plain load is the one that folds stand for.
    fn expose_transfer(&mut self, normal: &mut Normal<'a>) -> Result {
        match normal.explicit[..] {
            [register, slot @ Operand { value: Value::Slot(_), .. }]
            | [slot @ Operand { value: Value::Slot(_), .. }, register] => {
                let slot = slot.narrowed(self.width_of(&register)?);
                let written = Operand { flags: Flags::DEF, ..slot };
                normal.explicit =
                    if register.is_def() { vec![register, slot] } else { vec![written, register] };
                self.rename(normal, "COPY");
            }
            [def, ..] if def.is_def() => normal.become_load(),
            _ => {}
        }
        Ok(())
    }

    fn unfold(&mut self, normal: &mut Normal<'a>, fold: &'a Fold) -> Result {
        let address = fold.at..fold.at + 1 + self.machine.slot_address.len();
        let loaded = Operand::new(Value::Loaded).narrowed(fold.width);
        let as_def = |operand| Operand { flags: Flags::DEF, ..operand };
        match normal.explicit.get(fold.at) {
            Some(&slot @ Operand { value: Value::Slot(_), .. }) => {
                let slot = slot.narrowed(fold.width);
                let places = [fold.stores.then_some(as_def(slot)), fold.loads.then_some(slot)];
                normal.explicit.splice(fold.at..=fold.at, places.into_iter().flatten());
            }
            Some(_) if !fold.stores && address.end <= normal.explicit.len() => {
                let explicit = [as_def(loaded)]
                    .into_iter()
                    .chain(normal.explicit.splice(address, [loaded]))
                    .collect();
                // What a push stores is no part of its load.
                let is_plain =
                    normal.text.accesses().flatten().all(|word| !ORDERED.contains(&word));
                let access = std::mem::take(&mut normal.access);
                let access = if is_plain { access.min(Access::Load) } else { access };
                let mut load =
                    Normal { explicit, implicit: Vec::new(), notes: Vec::new(), access, ..*normal };
                load.become_load();
                self.operation(&load)?;
                self.begin(normal.text.span.clone());
            }
            _ => return Ok(()),
        }
        self.rename(normal, &fold.plain);
        Ok(())
    }

    fn rewrite(&self, normal: &mut Normal<'a>) {
        let flags_are_dead =
            normal.implicit.iter().all(|it| it.flags.contains(Flags::DEF | Flags::DEAD));
        let rules = self.machine.rules.get(normal.opcode).into_iter().flatten();
        let mut rules = rules.filter(|rule| flags_are_dead || !rule.needs_dead_flags);
        if let Some((rule, operands)) =
            rules.find_map(|rule| Some((rule, rule.apply(&normal.explicit)?)))
        {
            normal.explicit = operands;
            if rule.needs_dead_flags || super::pseudo::OPCODES.contains(&&*rule.opcode) {
                normal.notes.append(&mut normal.implicit);
            }
            self.rename(normal, &rule.opcode);
        }
    }
}

impl Normal<'_> {
    fn become_load(&mut self) {
        static READS: LazyLock<Facts> =
            LazyLock::new(|| Facts { kind: Kind::Reads, ..Facts::default() });
        (self.opcode, self.facts) = ("load", &READS);
    }

    fn make_condition_even(&mut self) {
        let condition = self.facts.condition.and_then(|at| self.explicit.get_mut(at));
        if let Some(Operand { value: Value::Number(code), .. }) = condition
            && *code & 1 == 1
        {
            *code ^= 1;
            match self.facts.selects {
                Some((a, b)) if a.max(b) < self.explicit.len() => self.explicit.swap(a, b),
                _ => self.inverted = !self.inverted,
            }
        }
    }
}
