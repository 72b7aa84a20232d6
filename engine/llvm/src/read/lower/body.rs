//! A function's body: its blocks, and the instruction that each keyword starts.

use super::{Lowering, Scalars, Value};
use crate::read::outline::FunctionText;
use crate::read::problem::{Problem, Result, malformed, unsupported};
use crate::read::syntax::{Attributes, Header, Kind, Promises, Token};
use crate::read::types::Ty;
use crate::read::{FunctionSource, Note};
use phizz_ir::{
    Base, Block, Constant, DebugVariable, Function, Inst, Opcode, Operand, PrimaryMap, Signature,
    Symbol,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// What has been read of the current function, and what is left to do at its end.
#[derive(Default)]
pub struct Progress {
    pub result: Option<Ty>,
    /// Whether the current block has had its terminator.
    pub terminated: bool,
    /// Where the current block goes on. The jump is written once it is known not to fall through.
    pub continuation: Option<Block>,
    pub spans: PrimaryMap<Inst, Range<u32>>,
    /// The code for PHIs' constant expressions, and the predecessors that it will move to.
    pub edge_code: Vec<(Inst, Block)>,
    /// Where that code waits. It never enters the layout.
    pub holding_block: Option<Block>,
    pub lifetime_markers: Vec<Inst>,
    /// The stand-in for the result of each `llvm.eh.typeid.for`, and its argument.
    pub type_ids: Vec<(Operand, Option<Symbol>)>,
    pub takes_block_addresses: bool,
    /// Whether the latest operation was on an emulated type.
    pub is_emulated: bool,
    /// The block that the latest label started.
    labelled: Option<Block>,
    /// Where each block ends that a loop of our own has cut in pieces.
    pub last_pieces: FxHashMap<Block, Block>,
    /// The hash of the current call's attributes.
    pub pledge: u64,
    pub notes: Vec<Note>,
    /// By the number of their metadata node.
    pub debug_variables: FxHashMap<Option<u32>, DebugVariable>,
}

impl<'t> Lowering<'t, '_> {
    pub fn function(
        &mut self,
        symbol: Symbol,
        text: &FunctionText,
    ) -> Result<(Function, FunctionSource)> {
        // The copy's tables are no larger than they need be, and the next function reuses these.
        let function = self.body(symbol, text)?.clone();
        let (insts, notes) = (self.progress.spans.clone(), self.progress.notes.clone());
        let header = self.header_notes(&self.scope.headers[&symbol])?;
        Ok((function, FunctionSource { span: text.span.clone(), insts, notes, header }))
    }

    /// Reads a body into memory that the next item reuses.
    pub fn body(&mut self, symbol: Symbol, text: &FunctionText) -> Result<&mut Function> {
        let header = &self.scope.headers[&symbol];
        self.start(symbol, header, text.span.len())?;
        self.parser.seek(text.body.unwrap_or_default().end);
        self.start_block()?;
        let params = Scalars::from_slice(
            &self.scalars[self.scalars.len() - self.code.function.signature().params.len()..],
        );
        self.code.builder().inst(Opcode::Params, &params, &[]);
        let mut previous = header.name.start..header.name.end;
        self.record(&previous)?;
        while !(self.progress.terminated && self.parser.at(Kind::CloseBrace)) {
            if self.parser.word() == "uselistorder" {
                self.parser.skip_use_list_order()?;
                continue;
            }
            if self.progress.terminated {
                self.start_block()?;
                self.record(&previous)?;
            }
            let first = self.parser.token;
            let outcome = self.statement();
            self.note_promises();
            let span = self.parser.span_from(first);
            previous = span.start as u32..span.end as u32;
            outcome.and_then(|()| self.record(&previous)).map_err(|problem| problem.at(span))?;
        }
        self.go_on_to(None);
        self.record(&previous)?;
        self.finish()?;
        Ok(&mut self.code.function)
    }

    fn start(&mut self, symbol: Symbol, header: &Header<'t>, length: usize) -> Result<()> {
        let prototype = &header.prototype;
        let signature = self.parser.signature(prototype)?;
        self.reset(symbol, signature, length);
        self.code.function.attributes = prototype.attributes.compile;
        self.progress.result = Some(prototype.result.ty);
        self.parser.promises = Promises::empty();
        for &label in self.scope.exported_labels.get(&symbol).into_iter().flatten() {
            let block = self.block_named(label)?;
            self.code.function.set_address_taken(block, true);
        }
        if let Some(start) = header.personality {
            self.parser.seek(start.start);
            self.code.function.personality = self.symbol_operand("a personality")?;
        }
        for (param, &name) in prototype.params.iter().zip(&header.param_names) {
            let value = self.fresh(param.ty)?;
            self.define(name, value, 0)?;
        }
        Ok(())
    }

    /// Forgets the previous item.
    pub(super) fn reset(&mut self, symbol: Symbol, signature: Signature, length: usize) {
        self.code.function.reset(symbol, signature);
        self.scalars.clear();
        self.locals.reset(length);
        let Progress { mut spans, mut notes, .. } = std::mem::take(&mut self.progress);
        spans.clear();
        notes.clear();
        self.progress = Progress { spans, notes, ..Progress::default() };
    }

    /// Reads a pointer that must be a symbol or null. It is no part of the code.
    pub(super) fn symbol_operand(&mut self, role: &str) -> Result<Option<Symbol>> {
        let value = self.without_code(Self::pointer)?;
        self.as_symbol(value, role)
    }

    pub(super) fn as_symbol(&self, value: Operand, role: &str) -> Result<Option<Symbol>> {
        match self.code.function.as_constant(value) {
            Some(Constant::Address(Base::Symbol(symbol), 0)) => Ok(Some(symbol)),
            Some(Constant::Bits(_, 0)) => Ok(None),
            _ => Err(unsupported(format!("{role} that is not a symbol"))),
        }
    }

    /// Calls `read`, and keeps any instructions that it makes out of the layout.
    pub(super) fn without_code<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let holding =
            *self.progress.holding_block.get_or_insert_with(|| self.code.function.make_block());
        let block = std::mem::replace(&mut self.code.block, holding);
        let result = read(self);
        self.code.block = block;
        result
    }

    /// Hands what the statement promised to the instructions that it made.
    #[inline]
    fn note_promises(&mut self) {
        let promises = std::mem::take(&mut self.parser.promises);
        let pledge = std::mem::take(&mut self.progress.pledge);
        if !promises.is_empty() || pledge != 0 {
            let insts = self.progress.spans.len() as u32..self.code.function.inst_bound() as u32;
            self.progress.notes.push(Note { insts, promises, pledge });
        }
    }

    fn header_notes(&mut self, header: &Header<'t>) -> Result<Vec<(Promises, u64)>> {
        let note = |it: &Attributes<'_>| (it.promises, it.pledge);
        let mut notes: Vec<_> = header.prototype.places().take(2).map(note).collect();
        for param in &header.prototype.params {
            let count = self.parser.types.scalar_count(param.ty)?;
            notes.extend(std::iter::repeat_n(note(&param.attributes), count));
        }
        Ok(notes)
    }

    /// Notes that the instructions made since the last call came from `span`.
    #[inline]
    fn record(&mut self, span: &Range<u32>) -> Result<()> {
        let count = self.code.function.inst_bound() - self.progress.spans.len();
        for _ in 0..count {
            self.progress.spans.push(span.clone());
        }
        self.parser.allowance.spend(count)
    }

    fn start_block(&mut self) -> Result<()> {
        let label = self.parser.at(Kind::Label).then(|| self.parser.bump());
        let block = self.define_block(label)?;
        self.go_on_to(Some(block));
        self.code.function.append_block(block);
        (self.code.block, self.progress.terminated) = (block, false);
        self.progress.labelled = Some(block);
        Ok(())
    }

    /// Ends the current block, which `next` follows in the layout.
    fn go_on_to(&mut self, next: Option<Block>) {
        if let Some(first) = self.progress.labelled.filter(|&it| it != self.code.block) {
            self.progress.last_pieces.insert(first, self.code.block);
        }
        if let Some(target) = self.progress.continuation.take().filter(|&it| Some(it) != next) {
            self.code.builder().jump(target);
        }
    }

    /// A slot's number is its identity, and the writer puts it in the name. If a tool has since
    /// deleted some unused slots, empty ones take their places.
    fn keep_slot_number(&mut self, name: &str) {
        const MOST_DELETED: usize = 256;
        let number = name.strip_prefix("%slot").and_then(|digits| digits.parse::<usize>().ok());
        let deleted = number.and_then(|number| number.checked_sub(self.code.function.slots.len()));
        if let Some(deleted @ ..=MOST_DELETED) = deleted
            && self.parser.word() == "alloca"
        {
            for _ in 0..deleted {
                self.code.slot(0, phizz_ir::Align::BYTE);
            }
        }
    }

    #[inline]
    fn statement(&mut self) -> Result<()> {
        if self.parser.at(Kind::Hash) {
            return self.debug_record();
        }
        let name = self.parser.at(Kind::Local).then(|| self.parser.bump());
        if let Some(name) = name {
            self.parser.expect(Kind::Equals)?;
            if name.number().is_none() {
                self.keep_slot_number(self.parser.spelling(name));
            }
        }
        let first_new = self.code.function.vregs().len();
        let value = self.instruction()?;
        self.parser.attachments()?;
        match (value.ty, name) {
            (Ty::Void, None) => Ok(()),
            (Ty::Void, Some(_)) => Err(malformed("this instruction has no result to name")),
            _ => self.define(name, value, first_new),
        }
    }

    #[inline]
    fn instruction(&mut self) -> Result<Value> {
        let read = match self.parser.word() {
            "load" => Self::load,
            "store" => Self::store,
            "br" => Self::branch,
            "phi" => Self::phi,
            "call" => Self::call,
            "tail" | "notail" => Self::tail_call,
            "alloca" => Self::alloca,
            "ret" => Self::ret,
            "switch" => Self::switch,
            "invoke" => Self::invoke,
            "callbr" => Self::call_branch,
            "landingpad" => Self::landing_pad,
            "resume" => Self::resume,
            "unreachable" => Self::unreachable,
            "indirectbr" => Self::indirect_branch,
            "freeze" => Self::freeze,
            "fence" => Self::fence,
            "atomicrmw" => Self::atomic_update,
            "cmpxchg" => Self::compare_exchange,
            "va_arg" => Self::va_arg,
            _ => {
                return self
                    .operation()?
                    .ok_or_else(|| self.unknown_instruction(self.parser.token));
            }
        };
        self.parser.bump();
        read(self)
    }

    fn unknown_instruction(&self, token: Token) -> Problem {
        match (token.kind, self.parser.word()) {
            (Kind::Label | Kind::CloseBrace, _) => self.parser.expected("a terminator"),
            (_, "musttail") => unsupported("a `musttail` call"),
            (
                _,
                word @ ("addrspacecast" | "catchswitch" | "catchpad" | "catchret" | "cleanuppad"
                | "cleanupret"),
            ) => unsupported(format!("the instruction `{word}`")),
            _ => self.parser.expected("an instruction"),
        }
    }

    fn freeze(&mut self) -> Result<Value> {
        let value = self.typed_value()?;
        let frozen: Scalars = (0..value.len as usize)
            .map(|index| self.code.freeze(self.lane(value, index)))
            .collect();
        Ok(self.make(value.ty, frozen))
    }
}
