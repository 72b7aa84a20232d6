//! Finding the types of the registers that hand-written code leaves bare.

use super::cursor::{brief, unknown};
use super::draft::{Draft, Thing};
use super::scope::Name;
use crate::SourceError;
use crate::text::context::{Inference, def_type};

impl Draft<'_> {
    pub fn infer_types(&mut self) {
        // Pairs of a register with no type yet, and one that will take its type from it.
        let mut waiting = Vec::new();
        for inst in &self.insts {
            for (position, def) in self.operands[inst.defs.clone()].iter().enumerate() {
                let (Thing::Virtual(register), None) = (def.thing, self.type_of(def)) else {
                    continue;
                };
                self.registers[register].ty = match def_type(&self.function, inst.opcode, position)
                {
                    Some(Inference::Fixed(ty)) => Some(ty),
                    Some(Inference::Inputs(range)) => {
                        let inputs = self.operands[inst.inputs.clone()].iter();
                        inputs.take(range.end).skip(range.start).find_map(|input| {
                            if let (Thing::Virtual(source), None) =
                                (input.thing, self.type_of(input))
                            {
                                waiting.push((source, register));
                            }
                            self.type_of(input)
                        })
                    }
                    None => None,
                };
            }
        }
        waiting.sort_unstable();
        let mut typed: Vec<usize> = waiting.iter().map(|&(source, _)| source).collect();
        typed.dedup();
        typed.retain(|&source| self.registers[source].ty.is_some());
        while let Some(source) = typed.pop() {
            let first = waiting.partition_point(|pair| pair.0 < source);
            for &(_, register) in waiting[first..].iter().take_while(|pair| pair.0 == source) {
                if self.registers[register].ty.is_none() {
                    self.registers[register].ty = self.registers[source].ty;
                    typed.push(register);
                }
            }
        }
    }

    /// The error for a function in which some register has no type. One that is never defined
    /// comes first, since it may be a misspelling that left the others without theirs.
    pub fn untyped_register(&self) -> SourceError {
        let written = |index: usize| match &self.names.entries[index].0 {
            Name::Number(number) => format!("%{number}"),
            Name::Text(text) => format!("%{}", brief(text)),
            Name::Unlabelled => unreachable!("only a block has no name"),
        };
        let mut defined = vec![false; self.registers.len()];
        self.register_defs().for_each(|(index, _)| defined[index] = true);
        let is_untyped = |index: usize| self.registers[index].ty.is_none();
        if let Some(index) = (0..defined.len()).find(|&index| is_untyped(index) && !defined[index])
        {
            let known = (0..defined.len()).filter(|&index| defined[index]).map(written);
            return unknown(
                self.names.entries[index].1.clone(),
                "register",
                &written(index),
                known,
            );
        }
        let mut defs = self.register_defs();
        let (index, def) = defs.find(|&(index, _)| is_untyped(index)).expect("one has no type");
        let name = written(index);
        SourceError::new(def.span.clone(), format!("`{name}` needs a type, as in `{name}: i32`"))
    }
}
