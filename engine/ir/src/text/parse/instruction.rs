//! Reading one instruction: `defs = mnemonic inputs`.

use super::cursor::unknown;
use super::draft::{Draft, DraftInst, Thing};
use super::lexer::Kind;
use super::symbols::default_align;
use super::{Parser, Result};
use crate::text::context::align_of;
use crate::text::words::{self, PLAIN_OPCODES, value_for};
use crate::{
    Access, Base, Block, Constant, DebugVariable, Definition, Effects, EntityRef, FloatCond,
    IntCond, MemoryOrder, Op, OpaqueInfo, Opcode, OperandKind, PadClause, PadInfo, Signature,
    SourceError, Span, Update,
};
use strum::IntoEnumIterator;

impl<'t> Parser<'t> {
    pub fn instruction(&mut self, draft: &mut Draft<'t>, block: Block) -> Result<()> {
        let (start, first_def) = (self.cursor.at, draft.operands.len());
        let has_defs = matches!(self.cursor.kind(), Kind::Virtual | Kind::Physical)
            || self.cursor.rest_of_line().any(|kind| kind == Kind::Equals);
        if has_defs {
            self.operands(draft)?;
            self.cursor.expect(Kind::Equals, "`,` or `=`")?;
        }
        let defs = first_def..draft.operands.len();
        let mut has_extra_arguments = false;
        let mut opcode = if self.cursor.eat_word("call") {
            let signature = self.call(draft, defs.len(), &mut has_extra_arguments)?;
            Opcode::Call(draft.function.add_signature(signature))
        } else {
            let opcode = self.opcode(draft)?;
            if matches!(opcode, Opcode::Debug(_) | Opcode::LandingPad(_) | Opcode::Opaque(_)) {
                self.cursor.eat(Kind::Comma);
            }
            if self.starts_operand(0) || self.cursor.kind() == Kind::OpenBracket {
                self.operands(draft)?;
            }
            opcode
        };
        let is_aligned = align_of(&mut opcode).is_some() && self.cursor.eat_word("align");
        let align = is_aligned.then(|| self.cursor.align()).transpose()?;
        let (span, inputs) = (self.cursor.span_from(start), defs.end..draft.operands.len());
        draft.insts.push(DraftInst {
            opcode,
            span,
            block,
            defs,
            inputs,
            align,
            has_extra_arguments,
        });
        self.cursor.expect(Kind::EndOfLine, "`,` or the end of the line")
    }

    /// One operand or more. Brackets around a pair are only for the eye.
    fn operands(&mut self, draft: &mut Draft<'t>) -> Result<()> {
        loop {
            let is_pair = self.cursor.eat(Kind::OpenBracket);
            self.operand(draft)?;
            if is_pair {
                self.cursor.expect(Kind::Comma, "`,`")?;
                self.operand(draft)?;
                self.cursor.expect(Kind::CloseBracket, "`]`")?;
            }
            let goes_on = self.cursor.eat(Kind::Comma);
            if !goes_on || self.cursor.word() == "align" && !self.starts_operand(0) {
                return Ok(());
            }
        }
    }

    /// A mnemonic other than `call`, and what goes between it and the inputs.
    fn opcode(&mut self, draft: &mut Draft<'t>) -> Result<Opcode> {
        let span = self.cursor.span();
        let mnemonic = self.cursor.plain_name("an opcode")?;
        if let Some(opcode) = generic_opcode(&mnemonic) {
            return Ok(opcode);
        }
        if let Some(effects) = effects_after("opaque", &mnemonic) {
            let name = self.cursor.plain_name("the name of the opaque instruction")?.into();
            return Ok(Opcode::Opaque(draft.function.add_opaque(OpaqueInfo { name, effects })));
        }
        match &*mnemonic {
            "landing_pad" => Ok(Opcode::LandingPad(draft.function.add_pad(self.pad()?))),
            "debug" => {
                let number = self.cursor.numbered("var")?;
                let number =
                    number.ok_or_else(|| self.cursor.expected("a variable such as `var0`"))?;
                Ok(Opcode::Debug(DebugVariable::new(number as usize)))
            }
            _ => match self.dialect().and_then(|dialect| dialect.instruction(&mnemonic)) {
                Some(op) => Ok(Opcode::Target(op)),
                None => Err(self.unknown_opcode(span, &mnemonic)),
            },
        }
    }

    fn unknown_opcode(&self, span: Span, mnemonic: &str) -> SourceError {
        fn dotted<T: IntoEnumIterator + Into<&'static str>>(head: &str) -> Vec<String> {
            T::iter().map(|modifier| format!("{head}.{}", modifier.into())).collect()
        }
        let others = [
            "load",
            "load.volatile",
            "store",
            "store.volatile",
            "compare_exchange",
            "alloca",
            "call",
            "asm",
            "opaque",
            "debug",
            "landing_pad",
        ];
        let ops =
            Op::iter().filter(|op| !matches!(op, Op::ICmp(_) | Op::FCmp(_))).map(<&str>::from);
        let plain = PLAIN_OPCODES.iter().map(|entry| entry.0).chain(others).chain(ops);
        let mut known: Vec<String> = plain.map(String::from).collect();
        known.extend(dotted::<IntCond>("icmp").into_iter().chain(dotted::<FloatCond>("fcmp")));
        known.extend(dotted::<Update>("atomic").into_iter().chain(dotted::<MemoryOrder>("fence")));
        let mut meant = match mnemonic {
            "ret" => Some("return".to_owned()),
            "br" | "branch" => Some("branch_if".to_owned()),
            _ => known.iter().find(|known| known.split('.').next() == Some(mnemonic)).cloned(),
        };
        if let Some(target) = self.dialect().map(|dialect| dialect.target) {
            for info in target.instructions.values() {
                known.push(format!("{}.{}", target.name, info.name));
                if info.name == mnemonic {
                    meant = known.last().cloned();
                }
            }
        }
        match meant {
            Some(meant) => SourceError::new(
                span,
                format!("unknown opcode `{mnemonic}`; did you mean `{meant}`?"),
            ),
            None => unknown(span, "opcode", mnemonic, known),
        }
    }

    fn pad(&mut self) -> Result<PadInfo> {
        let mut info = PadInfo::default();
        loop {
            if self.cursor.eat_word("cleanup") {
                info.cleanup = true;
            } else if self.cursor.eat_opening("catch") {
                let symbol = (!self.cursor.eat(Kind::Ellipsis)).then(|| self.symbol());
                info.clauses.push(PadClause::Catch(symbol.transpose()?));
                self.cursor.close()?;
            } else if self.cursor.eat_opening("filter") {
                let mut symbols = Vec::new();
                self.closed_list(|parser| parser.symbol().map(|symbol| symbols.push(symbol)))?;
                info.clauses.push(PadClause::Filter(symbols));
            } else {
                return Ok(info);
            }
        }
    }

    /// The rest of a call: `signature callee(arguments) unwind pad clobbers(set)`.
    fn call(
        &mut self,
        draft: &mut Draft<'t>,
        def_count: usize,
        has_extra_arguments: &mut bool,
    ) -> Result<Signature> {
        let written = (self.cursor.kind() == Kind::Open).then(|| self.signature()).transpose()?;
        self.cursor.eat(Kind::Comma);
        let callee = draft.operands.len();
        if written.is_none() || self.cursor.kind() != Kind::EndOfLine {
            self.operands(draft)?;
        }
        if draft.operands.len() == callee + 1 && self.cursor.eat(Kind::Open) {
            self.closed_list(|parser| parser.operand(draft))?;
            if self.cursor.eat_word("unwind") {
                self.operand(draft)?;
            }
            if self.starts_operand(0) && (self.cursor.word() == "clobbers" || written.is_some()) {
                self.operand(draft)?;
            }
        }
        if let Some(signature) = written {
            return Ok(signature);
        }
        let error = |message| SourceError::new(draft.operands[callee].span.clone(), message);
        let Some(signature) = self.signature_of(draft, callee).cloned() else {
            return Err(error("this call needs a signature, as in `call (i32) -> i32 %f(%x)`"));
        };
        let spelled = def_count + draft.operands.len() - callee;
        let size = signature.params.len() + signature.results.len();
        if !self.allowance.spend(size.saturating_sub(spelled)) {
            return Err(error("this call has far fewer operands than its callee takes"));
        }
        *has_extra_arguments = signature.fixed_params.is_some();
        Ok(signature)
    }

    fn signature_of(&self, draft: &Draft<'t>, callee: usize) -> Option<&Signature> {
        if let Thing::Finished(OperandKind::Const(constant)) = draft.operands[callee].thing
            && let Constant::Address(Base::Symbol(symbol), 0) = draft.function[constant]
            && let Definition::Function(signature) = &self.symbols[symbol].definition
        {
            return Some(signature);
        }
        None
    }
}

/// The opcode that `mnemonic` alone stands for.
fn generic_opcode(mnemonic: &str) -> Option<Opcode> {
    let (head, modifier) = mnemonic.split_once('.').unwrap_or((mnemonic, ""));
    let modifiers = || mnemonic.split('.').skip(1);
    Some(match head {
        "icmp" => Opcode::Op(Op::ICmp(modifier.parse().ok()?)),
        "fcmp" => Opcode::Op(Op::FCmp(modifier.parse().ok()?)),
        "load" => Opcode::Load(access(modifiers())?),
        "store" => Opcode::Store(access(modifiers())?),
        "compare_exchange" => Opcode::CompareExchange(access(modifiers())?),
        "atomic" => {
            Opcode::AtomicUpdate(modifiers().next()?.parse().ok()?, access(modifiers().skip(1))?)
        }
        "fence" => Opcode::Fence(modifier.parse().ok()?),
        "asm" => Opcode::Asm(effects_after("asm", mnemonic)?),
        _ if mnemonic == "alloca" => Opcode::Alloca(default_align(u64::MAX)),
        _ => {
            mnemonic.parse().ok().map(Opcode::Op).or_else(|| value_for(&PLAIN_OPCODES, mnemonic))?
        }
    })
}

fn access<'a>(modifiers: impl Iterator<Item = &'a str>) -> Option<Access> {
    let mut access = Access::default();
    for modifier in modifiers {
        match (modifier, access.order) {
            ("volatile", _) => access.volatile = true,
            (order, None) => access.order = Some(order.parse().ok()?),
            _ => return None,
        }
    }
    Some(access)
}

/// The effects in a mnemonic such as `head.reads.ordered`.
fn effects_after(head: &str, mnemonic: &str) -> Option<Effects> {
    let mut words = mnemonic.split('.');
    words.next().filter(|&first| first == head)?;
    words.map(words::flag::<Effects>).collect()
}
