//! Reading one operand: `flags thing[part]: type home constraint`.

use super::draft::{Draft, DraftOperand, DraftRegister, Thing};
use super::lexer::Kind;
use super::literal::Literal;
use super::{Parser, Result};
use crate::text::words;
use crate::{
    Base, Constant, Constraint, EntityRef, Home, OperandFlags, OperandKind, Part, Slot,
    SourceError, Span, Type, Width,
};

impl<'t> Parser<'t> {
    /// Adds the next operand to the draft's.
    pub fn operand(&mut self, draft: &mut Draft<'t>) -> Result<()> {
        let mut flags = OperandFlags::empty();
        while self.cursor.kind() == Kind::Word
            && self.starts_operand(1)
            && self.cursor.eat_flag(&mut flags)
        {}
        let start = self.cursor.at;
        let (mut thing, implied) = self.thing(draft)?;
        let span = self.cursor.span_from(start);
        let part = self.cursor.eat(Kind::OpenBracket).then(|| self.part()).transpose()?;
        let written = self.cursor.eat(Kind::Colon).then(|| self.cursor.ty()).transpose()?;
        let mut ty = written.or(implied);
        let error = |message| Err(SourceError::new(span.clone(), message));
        match &mut thing {
            Thing::Virtual(index) => {
                let home = self.home()?;
                annotate(&mut draft.registers[*index], ty.take(), home, &span)?;
            }
            Thing::Finished(OperandKind::Physical(_, view)) => match ty {
                Some(ty) => *view = ty,
                None => return error("a register that the target does not describe needs a type"),
            },
            Thing::Literal(_) if implied.is_none() => {}
            _ if ty != implied => return error("this operand cannot have that type"),
            _ => {}
        }
        let constraint = self.constraint()?;
        draft.operands.push(DraftOperand { thing, span, ty, flags, part, constraint });
        Ok(())
    }

    /// Whether an operand starts so far ahead. A word such as `undef` is a flag only before one.
    pub fn starts_operand(&self, ahead: usize) -> bool {
        match self.cursor.kind_at(ahead) {
            Kind::Virtual | Kind::Physical | Kind::Symbol => true,
            Kind::Number | Kind::Minus | Kind::Quoted => true,
            Kind::Word => {
                !words::follows_operand(self.cursor.word_at(ahead))
                    || !matches!(self.cursor.kind_at(ahead + 1), Kind::Number | Kind::Open)
            }
            _ => false,
        }
    }

    /// What an operand names, and the type that goes without saying.
    fn thing(&mut self, draft: &mut Draft<'t>) -> Result<(Thing<'t>, Option<Type>)> {
        let (kind, word, span) = (self.cursor.kind(), self.cursor.word(), self.cursor.span());
        let has_arguments = self.cursor.kind_at(1) == Kind::Open;
        let finished = |kind, ty| Ok((Thing::Finished(kind), ty));
        let base = match kind {
            Kind::Virtual => {
                let index = draft.names.intern(self.cursor.numbered_name("%")?, span);
                draft.registers.resize(draft.names.entries.len(), DraftRegister::default());
                return Ok((Thing::Virtual(index), None));
            }
            Kind::Physical => {
                let reg = self.physical_register()?;
                let info = self.dialect().and_then(|dialect| dialect.target.registers.get(reg));
                let ty = info.map(|info| Type::Int(info.part.width));
                return finished(OperandKind::Physical(reg, ty.unwrap_or(Type::I64)), ty);
            }
            Kind::Symbol => Base::Symbol(self.symbol()?),
            Kind::Word if has_arguments && word == "blockaddress" => {
                self.global_base(Some(draft.function.symbol))?
            }
            Kind::Word if self.cursor.eat_opening("clobbers") => {
                let set = self.described("clobber set", |target| {
                    target.clobber_sets.values().map(|info| &info.name).collect()
                })?;
                return finished(OperandKind::Clobbers(set), None);
            }
            Kind::Word if let Some(number) = self.cursor.numbered("slot")? => {
                let slot = Slot::new(number as usize);
                if draft.highest_slot.as_ref().is_none_or(|&(highest, _)| slot > highest) {
                    draft.highest_slot = Some((slot, span));
                }
                Base::Slot(slot)
            }
            Kind::Word | Kind::Quoted if !words::is_constant(word) => {
                return finished(OperandKind::Block(self.block(draft.function.symbol)?), None);
            }
            _ => return self.literal().map(|(literal, ty)| (Thing::Literal(literal), ty)),
        };
        let address = Constant::Address(base, self.cursor.offset()?);
        finished(draft.function.constant(address).kind, Some(Type::Ptr))
    }

    fn literal(&mut self) -> Result<(Literal<'t>, Option<Type>)> {
        let negative = self.cursor.eat(Kind::Minus);
        let number = |text| Literal::Number { negative, text };
        let literal = match (self.cursor.kind(), self.cursor.text()) {
            (Kind::Number, text) | (Kind::Word, text @ ("inf" | "nan")) => (number(text), None),
            _ if negative => return Err(self.cursor.expected("a number")),
            (Kind::Word, "undef") => (Literal::Undef, None),
            (Kind::Word, "poison") => (Literal::Poison, None),
            (Kind::Word, "true") => (number("1"), Some(Type::I1)),
            (Kind::Word, "false") => (number("0"), Some(Type::I1)),
            (Kind::Word, "null") => (number("0"), Some(Type::Ptr)),
            _ => return Err(self.cursor.expected("an operand")),
        };
        self.cursor.take();
        Ok(literal)
    }

    /// The rest of `[low..high]`.
    fn part(&mut self) -> Result<Part> {
        let start = self.cursor.at - 1;
        let offset: u8 = self.cursor.number("the number of a bit")?;
        self.cursor.expect(Kind::Range, "`..`")?;
        let end: u32 = self.cursor.number("the number of a bit")?;
        self.cursor.expect(Kind::CloseBracket, "`]`")?;
        let width = Width::new(end.saturating_sub(offset.into())).ok_or_else(|| {
            let message = "a part is `[lowest..one past the highest]`, and has 1 to 128 bits";
            SourceError::new(self.cursor.span_from(start), message)
        })?;
        Ok(Part { offset, width })
    }

    fn home(&mut self) -> Result<Home> {
        if self.cursor.eat_opening("bank") {
            self.described("bank", |target| target.banks.values().collect()).map(Home::Bank)
        } else if self.cursor.eat_opening("class") {
            self.described("class", |target| target.classes.values().map(|c| &c.name).collect())
                .map(Home::Class)
        } else {
            Ok(Home::Any)
        }
    }

    fn constraint(&mut self) -> Result<Constraint> {
        let constraint = if self.cursor.eat_opening("tied") {
            Constraint::Tied(self.cursor.number("the index of a def")?)
        } else if self.cursor.eat_opening("fixed") {
            Constraint::Fixed(self.physical_register()?)
        } else {
            return Ok(Constraint::Any);
        };
        self.cursor.close()?;
        Ok(constraint)
    }
}

/// Records what one mention says of a register, which must agree with the others.
fn annotate(register: &mut DraftRegister, ty: Option<Type>, home: Home, span: &Span) -> Result<()> {
    if let (Some(old), Some(new)) = (register.ty, ty)
        && old != new
    {
        return Err(SourceError::new(
            span.clone(),
            format!("this register already has type `{old}`"),
        ));
    }
    register.ty = register.ty.or(ty);
    if register.home == Home::Any {
        register.home = home;
    } else if home != Home::Any && home != register.home {
        return Err(SourceError::new(
            span.clone(),
            "this register already has another bank or class",
        ));
    }
    Ok(())
}
