//! Terminators, PHIs and landing pads.

use super::{Lowering, Scalars, Value};
use crate::read::problem::{Result, malformed, unsupported};
use crate::read::syntax::Kind;
use crate::read::types::Ty;
use phizz_ir::{Block, EntityRef, Inst, Opcode, Operand, PadClause, PadInfo, Sense, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

impl Lowering<'_, '_> {
    /// Ends the block by going on to `target`.
    pub(super) fn continue_at(&mut self, target: Block) {
        (self.progress.terminated, self.progress.continuation) = (true, Some(target));
    }

    fn barrier(&mut self, opcode: Opcode, inputs: &[Operand]) -> Result<Value> {
        self.code.effect(opcode, inputs);
        self.progress.terminated = true;
        Ok(Value::VOID)
    }

    pub(super) fn branch(&mut self) -> Result<Value> {
        if self.parser.word() != "label" {
            let test = self.value_of_type(Type::I1)?;
            self.parser.comma()?;
            let taken = self.label()?;
            self.parser.comma()?;
            self.code.effect(Opcode::Branch(Sense::If), &[self.lane(test, 0), taken.into()]);
        }
        let target = self.label()?;
        self.continue_at(target);
        Ok(Value::VOID)
    }

    pub(super) fn switch(&mut self) -> Result<Value> {
        let selector = self.integer()?;
        self.parser.comma()?;
        let mut inputs = vec![selector, self.label()?.into()];
        let mut seen = FxHashSet::default();
        self.parser.expect(Kind::OpenBracket)?;
        while !self.parser.eat(Kind::CloseBracket) {
            let first = self.parser.token;
            let case =
                self.value_of_type(self.code.type_of(selector)).map(|it| self.lane(it, 0))?;
            if !self.code.function.as_bits(case).is_some_and(|bits| seen.insert(bits)) {
                let message = "each case must be a different constant";
                return Err(malformed(message).at(self.parser.span_from(first)));
            }
            self.parser.comma()?;
            inputs.extend([case, self.label()?.into()]);
        }
        self.barrier(Opcode::Switch, &inputs)
    }

    pub(super) fn indirect_branch(&mut self) -> Result<Value> {
        let address = self.pointer()?;
        self.parser.comma()?;
        let mut inputs = vec![address];
        for target in self.labels()? {
            // A target's address may be taken by code that has been optimised away.
            self.code.function.set_address_taken(target, true);
            inputs.push(target.into());
        }
        match inputs.len() {
            1 => self.unreachable(),
            _ => self.barrier(Opcode::IndirectJump, &inputs),
        }
    }

    /// Reads `[label %a, label %b]`.
    pub(super) fn labels(&mut self) -> Result<Vec<Block>> {
        let mut labels = Vec::new();
        self.parser.expect(Kind::OpenBracket)?;
        while self.parser.next_item(labels.len(), Kind::CloseBracket)? {
            labels.push(self.label()?);
        }
        Ok(labels)
    }

    pub(super) fn ret(&mut self) -> Result<Value> {
        let ty = self.expect_type(self.progress.result.unwrap_or(Ty::Void))?;
        let value = if ty == Ty::Void { Value::VOID } else { self.value(ty)? };
        self.barrier(Opcode::Return, &Scalars::from_slice(self.scalars_of(value)))
    }

    pub(super) fn unreachable(&mut self) -> Result<Value> {
        self.barrier(Opcode::Unreachable, &[])
    }

    pub(super) fn resume(&mut self) -> Result<Value> {
        let value = self.typed_value()?;
        self.check_exception(value)?;
        self.barrier(Opcode::Resume, &[self.lane(value, 0), self.lane(value, 1)])
    }

    fn check_exception(&self, value: Value) -> Result<()> {
        let types = self.scalars_of(value).iter().map(|&it| self.code.type_of(it));
        if types.eq([Type::Ptr, Type::I32]) {
            return Ok(());
        }
        let ty = self.parser.types.show(value.ty);
        Err(unsupported(format!("an exception of type `{ty}`")))
    }

    pub(super) fn landing_pad(&mut self) -> Result<Value> {
        const ROLE: &str = "an exception type";
        let ty = self.parser.ty()?;
        let value = self.fresh(ty)?;
        self.check_exception(value)?;
        let mut pad = PadInfo { cleanup: self.parser.eat_word("cleanup"), clauses: vec![] };
        loop {
            pad.clauses.push(if self.parser.eat_word("catch") {
                PadClause::Catch(self.symbol_operand(ROLE)?)
            } else if self.parser.eat_word("filter") {
                let list = self.without_code(Self::typed_value)?;
                let symbols = self.scalars_of(list).iter().map(|&it| self.as_symbol(it, ROLE));
                // A null lets every exception through, so the filter never matches.
                let Some(symbols) = symbols.collect::<Result<_>>()? else { continue };
                PadClause::Filter(symbols)
            } else {
                break;
            });
        }
        let opcode = Opcode::LandingPad(self.code.function.add_pad(pad));
        let defs = [self.lane(value, 0), self.lane(value, 1)];
        self.code.builder().inst(opcode, &defs, &[]);
        Ok(value)
    }

    pub(super) fn phi(&mut self) -> Result<Value> {
        self.parser.note_flags()?;
        let ty = self.parser.ty()?;
        let result = self.fresh(ty)?;
        let mut entries = SmallVec::<[(Value, Block); 8]>::new();
        let mut computed = FxHashMap::default();
        let mut has_more = self.parser.at(Kind::OpenBracket);
        while has_more {
            entries.push(self.phi_entry(ty, &mut computed)?);
            has_more = self.parser.more_operands();
        }
        for index in 0..result.len as usize {
            let mut inputs = SmallVec::<[Operand; 16]>::with_capacity(2 * entries.len());
            for &(value, from) in &entries {
                inputs.extend_from_slice(&[self.lane(value, index), from.into()]);
            }
            let def = self.lane(result, index);
            self.code.builder().inst(Opcode::Phi, &[def], &inputs);
        }
        Ok(result)
    }

    /// Reads `[value, %predecessor]`. A value that takes code is `computed` once per predecessor.
    #[inline]
    fn phi_entry(
        &mut self,
        ty: Ty,
        computed: &mut FxHashMap<Block, Value>,
    ) -> Result<(Value, Block)> {
        self.parser.expect(Kind::OpenBracket)?;
        let first_inst = self.code.function.inst_bound();
        let mut value = self.value(ty)?;
        self.parser.comma()?;
        let label = self.parser.expect(Kind::Local)?;
        let from = self.block_named(label)?;
        self.parser.expect(Kind::CloseBracket)?;
        let code = (first_inst..self.code.function.inst_bound()).map(Inst::new);
        if code.len() > 0 {
            code.clone().for_each(|inst| self.code.function.remove_inst(inst));
            value = *computed.entry(from).or_insert_with(|| {
                self.progress.edge_code.extend(code.map(|inst| (inst, from)));
                value
            });
        }
        Ok((value, from))
    }
}
