//! Reading a function: its header, slots, labels and lines.

use super::cursor::unknown;
use super::draft::{Draft, DraftInst, Thing};
use super::lexer::Kind;
use super::outline::Line;
use super::scope::Name;
use super::symbols::{blank_info, default_align};
use super::{Parser, Result};
use crate::text::{Places, words};
use crate::{
    Attributes, Block, CallFlags, Definition, EntityRef, Function, Opcode, OperandFlags,
    OperandKind, Properties, Signature, SlotInfo, SlotKind, SourceError, Symbol, SymbolInfo, Type,
};
use bitflags::Flags;

struct Header<'t> {
    draft: Draft<'t>,
    info: SymbolInfo,
    /// Whether the body has its own `params` instruction, or none.
    explicit_params: bool,
}

impl<'t> Parser<'t> {
    /// Defines a function's symbol from its header, unless a declaration has.
    pub fn function_symbol(&mut self, symbol: Symbol, is_declared: bool) -> Result<()> {
        let Header { draft, info, .. } = self.header(symbol)?;
        if !is_declared {
            let definition = Definition::Function(draft.function.signature().clone());
            *self.symbols.get_mut(symbol) = SymbolInfo { definition, ..info };
        } else if info != blank_info() {
            let message = "this function is declared, so its linkage goes on the `declare` line";
            return Err(SourceError::new(draft.places.header, message));
        }
        Ok(())
    }

    fn header(&mut self, symbol: Symbol) -> Result<Header<'t>> {
        let keyword = self.cursor.at - 2;
        let mut draft = Draft::new(Function::new(symbol, Signature::default()));
        draft.function.target = self.dialect().map(|dialect| dialect.target.clone());
        let mut signature = self.signature_with(|parser| parser.parameter(&mut draft))?;
        let (mut info, mut properties) = (blank_info(), Properties::empty());
        let (mut explicit_params, mut not_ssa) = (false, false);
        while self.cursor.kind() == Kind::Word {
            if self.cursor.eat_word("personality") {
                draft.function.personality = Some(self.symbol()?);
            } else if self.cursor.eat_opening("frame") {
                self.frame(&mut draft.function.frame)?;
            } else if self.cursor.eat_opening("saves") {
                let saved = &mut draft.function.frame.saved;
                self.closed_list(|parser| parser.physical_register().map(|reg| saved.push(reg)))?;
            } else if self.cursor.eat_word("explicit_params") {
                explicit_params = true;
            } else if self.cursor.eat_word("not_ssa") {
                not_ssa = true;
            } else if !(self.cursor.eat_flag(&mut properties)
                || self.cursor.eat_flag(&mut draft.function.attributes)
                || self.signature_word(&mut signature)
                || self.linking_word(&mut info)?)
            {
                return Err(unknown(
                    self.cursor.span(),
                    "property",
                    self.cursor.word(),
                    header_words(),
                ));
            }
        }
        draft.places.header = self.cursor.span_from(keyword);
        let error = |message| Err(SourceError::new(draft.places.function(), message));
        if not_ssa && properties.contains(Properties::SSA) {
            return error("a function cannot be both `ssa` and `not_ssa`");
        } else if explicit_params && !draft.operands.is_empty() {
            return error("with `explicit_params`, the header gives only the parameters' types");
        } else if !explicit_params && draft.operands.len() != signature.params.len() {
            return error("each parameter needs a register, as in `%n: i32`");
        }
        self.cursor.open_body()?;
        draft.lists_properties = not_ssa || !properties.is_empty();
        draft.function.properties = properties;
        *draft.function.signature_mut() = signature;
        Ok(Header { draft, info, explicit_params })
    }

    /// The rest of `frame(SIZE, ALIGN, RESERVED)`.
    fn frame(&mut self, frame: &mut crate::Frame) -> Result<()> {
        frame.size = self.cursor.number("the size of a frame")?;
        self.cursor.expect(Kind::Comma, "`,`")?;
        frame.align = self.cursor.align()?;
        self.cursor.expect(Kind::Comma, "`,`")?;
        frame.reserved = self.cursor.number("the reserved part of a frame")?;
        self.cursor.close()
    }

    /// A register with its type, or a bare type.
    fn parameter(&mut self, draft: &mut Draft<'t>) -> Result<Type> {
        let is_flag = words::flag::<OperandFlags>(self.cursor.word()).is_some();
        if !is_flag && !matches!(self.cursor.kind(), Kind::Virtual | Kind::Physical) {
            let ty = self.cursor.ty()?;
            if self.cursor.kind() == Kind::Virtual {
                return Err(self.cursor.error("the type follows the register, as in `%n: i32`"));
            }
            return Ok(ty);
        }
        self.operand(draft)?;
        let def = draft.operands.last().expect("one was just read");
        let is_register =
            matches!(def.thing, Thing::Virtual(_) | Thing::Finished(OperandKind::Physical(..)));
        draft.type_of(def).filter(|_| is_register).ok_or_else(|| {
            SourceError::new(
                def.span.clone(),
                "a parameter is a register with a type, as in `%n: i32`",
            )
        })
    }

    pub fn function(&mut self, symbol: Symbol) -> Result<(Function, Places)> {
        let Header { mut draft, explicit_params, .. } = self.header(symbol)?;
        self.cursor.end_line()?;
        let labels = &self.labels[&symbol];
        for _ in 0..labels.bound() {
            draft.function.make_block();
        }
        let names = labels.texts().map(|(handle, text)| (Block::new(handle), text.into()));
        draft.function.names_mut().blocks.extend(names);
        let unlabelled =
            labels.find(&Name::Unlabelled).map(|index| Block::new(labels.handles[index]));
        let mut current = None;
        loop {
            let line = self.cursor.line_kind()?;
            let opened = match line {
                Line::Label => Some(self.label(&mut draft)?),
                Line::Instruction if current.is_none() => unlabelled,
                Line::End if current.is_none() && !explicit_params => unlabelled,
                _ => None,
            };
            if let Some(block) = opened {
                draft.function.append_block(block);
                if current.replace(block).is_none() && !explicit_params {
                    add_params(&mut draft, block);
                }
            }
            match line {
                Line::End => return draft.finish(&mut self.allowance),
                Line::Slot => self.slot(&mut draft.function)?,
                Line::Deleted => {
                    self.cursor.at += 2;
                    self.cursor.end_line()?;
                }
                Line::Label if self.cursor.eat(Kind::EndOfLine) => {}
                Line::Label | Line::Instruction => {
                    self.instruction(&mut draft, current.expect("a block is open"))?;
                }
            }
        }
    }

    fn label(&mut self, draft: &mut Draft<'t>) -> Result<Block> {
        let start = self.cursor.at;
        let block = self.block(draft.function.symbol)?;
        self.cursor.take();
        loop {
            if self.cursor.eat_word("address_taken") {
                draft.function.set_address_taken(block, true);
            } else if self.cursor.eat_opening("live_in") {
                self.closed_list(|parser| {
                    parser.physical_register().map(|reg| draft.function.add_live_in(block, reg))
                })?;
            } else {
                draft.places.blocks[block] = Some(self.cursor.span_from(start));
                return Ok(block);
            }
        }
    }

    /// `slot0 = size 8 align 8 spill at 16`.
    fn slot(&mut self, function: &mut Function) -> Result<()> {
        let next = function.slots.next_key().to_string();
        if !self.cursor.eat_word(&next) {
            return Err(self
                .cursor
                .expected(&format!("`{next}`, since slots are numbered in order")));
        }
        self.cursor.at += 2;
        let size: u32 = self.cursor.number("the size of a slot")?;
        let mut info = SlotInfo { size, align: default_align(size.into()), kind: SlotKind::Local };
        loop {
            if self.cursor.eat_word("align") {
                info.align = self.cursor.align()?;
            } else if self.cursor.eat_word("spill") {
                info.kind = SlotKind::Spill;
            } else if self.cursor.eat_word("at") {
                let offset = self.cursor.number("the offset of a slot")?;
                function.frame.offsets[function.slots.next_key()] = Some(offset);
            } else {
                function.slots.push(info);
                return self.cursor.end_line();
            }
        }
    }
}

/// Opens the entry block with the parameters of the header, which are the only operands so far.
fn add_params(draft: &mut Draft<'_>, block: Block) {
    let count = draft.operands.len();
    draft.insts.push(DraftInst {
        opcode: Opcode::Params,
        span: draft.places.function(),
        block,
        defs: 0..count,
        inputs: count..count,
        align: None,
        has_extra_arguments: false,
    });
}

/// What a misspelt word in a header may have been meant as.
fn header_words() -> impl Iterator<Item = String> {
    fn names<F: Flags>() -> impl Iterator<Item = String> {
        F::FLAGS.iter().map(|flag| flag.name().to_lowercase())
    }
    let others = ["not_ssa", "personality", "explicit_params", "internal"].map(String::from);
    names::<Properties>().chain(names::<Attributes>()).chain(names::<CallFlags>()).chain(others)
}
