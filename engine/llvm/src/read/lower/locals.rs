//! The values and labels of one function, which may be used before they are defined.

use super::{Lowering, Value};
use crate::read::problem::{Problem, Result, malformed};
use crate::read::syntax::{Kind, Name, Token};
use crate::read::types::Ty;
use phizz_ir::{Block, EntityRef, Names, Operand, SecondaryMap, VReg};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
enum Meaning {
    Value(Value),
    Block(Block),
}

#[derive(Clone, Copy)]
struct Local {
    meaning: Meaning,
    /// Its first use, until it is defined.
    early_use: Option<Token>,
}

#[derive(Default)]
pub struct Locals<'t> {
    /// By number. Numbers may leave gaps, so those past `dense_bound` go with the names.
    numbered: Vec<Option<Local>>,
    dense_bound: u32,
    named: FxHashMap<Name<'t>, Option<Local>>,
    next_number: u32,
    undefined_count: usize,
    /// What the registers that stood in for a value before its definition turned out to be.
    stand_ins: SecondaryMap<VReg, Option<Operand>>,
    pub has_stand_ins: bool,
    pub names: Names,
    /// Whether the names are of no use, because the code will never be printed.
    pub forgets_names: bool,
}

impl<'t> Locals<'t> {
    /// Prepares for a function that is `length` bytes long.
    pub fn reset(&mut self, length: usize) {
        self.numbered.clear();
        self.stand_ins.clear();
        // Clearing takes time in proportion to the capacity, which one huge function can raise.
        self.named.clear();
        self.named.shrink_to(length / 16);
        self.names = Names::default();
        self.dense_bound = (length / 4) as u32;
        (self.next_number, self.undefined_count, self.has_stand_ins) = (0, 0, false);
    }

    #[inline(always)]
    fn entry(&mut self, name: Name<'t>) -> &mut Option<Local> {
        match name {
            Name::Number(number) if (number as usize) < self.numbered.len() => {
                &mut self.numbered[number as usize]
            }
            name => self.other_entry(name),
        }
    }

    fn other_entry(&mut self, name: Name<'t>) -> &mut Option<Local> {
        match name {
            Name::Number(number) if number < self.dense_bound => {
                self.numbered.resize(self.dense_bound.min(number + 64) as usize, None);
                &mut self.numbered[number as usize]
            }
            name => self.named.entry(name).or_default(),
        }
    }

    /// The first use of anything that was never defined, and whether that is a label.
    fn first_undefined(&self) -> Option<(Token, bool)> {
        let all = self.numbered.iter().chain(self.named.values()).flatten();
        all.filter_map(|local| Some((local.early_use?, matches!(local.meaning, Meaning::Block(_)))))
            .min_by_key(|(token, _)| token.start)
    }

    /// Records that the register `stand_in` is really `actual`.
    pub fn replace(&mut self, stand_in: Operand, actual: Operand) {
        self.stand_ins[stand_in.vreg().expect("a stand-in is a register")] = Some(actual);
        self.has_stand_ins = true;
    }

    #[inline]
    pub fn is_stand_in(&self, operand: Operand) -> bool {
        operand.vreg().is_some_and(|reg| self.stand_ins[reg].is_some())
    }

    /// What `operand` turned out to be. Chains of stand-ins are shortened on the way.
    #[inline]
    pub fn resolve(&mut self, operand: Operand) -> Operand {
        let mut actual = operand;
        while let Some(next) = actual.vreg().and_then(|reg| self.stand_ins[reg]) {
            actual = next;
        }
        let mut link = operand;
        while link != actual
            && let Some(reg) = link.vreg()
        {
            link = self.stand_ins[reg].replace(actual).unwrap_or(actual);
        }
        actual
    }
}

impl<'t> Lowering<'t, '_> {
    /// Consumes the name of a value of type `ty`.
    #[inline]
    pub(super) fn local(&mut self, ty: Ty) -> Result<Value> {
        let token = self.parser.bump();
        match self.locals.entry(self.parser.name(token)?).map(|local| local.meaning) {
            Some(Meaning::Value(value)) if value.ty == ty => Ok(value),
            Some(other) => Err(self.wrong_kind(token, other, Some(ty))),
            None => {
                let value = self.fresh(ty)?;
                self.use_early(token, Meaning::Value(value))?;
                Ok(value)
            }
        }
    }

    /// Reads `label %name`.
    #[inline]
    pub(super) fn label(&mut self) -> Result<Block> {
        self.parser.expect_word("label")?;
        let token = self.parser.expect(Kind::Local)?;
        self.block_named(token)
    }

    #[inline]
    pub(super) fn block_named(&mut self, token: Token) -> Result<Block> {
        match self.locals.entry(self.parser.name(token)?).map(|local| local.meaning) {
            Some(Meaning::Block(block)) => Ok(block),
            Some(other) => Err(self.wrong_kind(token, other, None)),
            None => {
                let block = self.code.function.make_block();
                self.use_early(token, Meaning::Block(block))?;
                Ok(block)
            }
        }
    }

    fn use_early(&mut self, token: Token, meaning: Meaning) -> Result<()> {
        *self.locals.entry(self.parser.name(token)?) =
            Some(Local { meaning, early_use: Some(token) });
        self.locals.undefined_count += 1;
        Ok(())
    }

    /// Gives `value` its name, or else the next number. Registers from `first_new` on are its own.
    #[inline]
    pub(super) fn define(
        &mut self,
        token: Option<Token>,
        value: Value,
        first_new: usize,
    ) -> Result<()> {
        let name = self.new_name(token)?;
        if let (Name::Text(text), false) = (&name, self.locals.forgets_names) {
            for index in 0..value.len as usize {
                if let Some(reg) =
                    self.lane(value, index).vreg().filter(|it| it.index() >= first_new)
                {
                    let name = if value.len == 1 {
                        (**text).into()
                    } else {
                        format!("{text}.{index}").into()
                    };
                    self.locals.names.vregs.insert(reg, name);
                }
            }
        }
        match self.bind(name, token, Meaning::Value(value))? {
            None => Ok(()),
            Some((_, Meaning::Value(early))) if early.ty == value.ty => {
                for index in 0..value.len as usize {
                    let stand_in = self.lane(early, index);
                    let actual = self.locals.resolve(self.lane(value, index));
                    // Unreachable code may define a value as itself.
                    let undefined = || self.code.undef(self.code.type_of(actual));
                    let actual =
                        Some(actual).filter(|&it| it != stand_in).unwrap_or_else(undefined);
                    self.locals.replace(stand_in, actual);
                }
                Ok(())
            }
            Some((used, early)) => Err(self.wrong_kind(used, Meaning::Value(value), early.ty())),
        }
    }

    /// The block that this label, or else the next number, starts.
    pub(super) fn define_block(&mut self, token: Option<Token>) -> Result<Block> {
        let name = self.new_name(token)?;
        let block = match self.locals.entry(name.clone()).map(|local| local.meaning) {
            Some(Meaning::Block(block)) => block,
            _ => self.code.function.make_block(),
        };
        if let (Name::Text(text), false) = (&name, self.locals.forgets_names) {
            self.locals.names.blocks.insert(block, (**text).into());
        }
        match self.bind(name, token, Meaning::Block(block))? {
            Some((used, Meaning::Value(early))) => {
                Err(self.wrong_kind(used, Meaning::Block(block), Some(early.ty)))
            }
            _ => Ok(block),
        }
    }

    #[inline]
    fn new_name(&mut self, token: Option<Token>) -> Result<Name<'t>> {
        let next = self.locals.next_number;
        let name = token.map_or(Ok(Name::Number(next)), |token| self.parser.name(token))?;
        if let Name::Number(number) = name {
            if number < next {
                let message =
                    format!("numbers must rise: `%{number}` should be at least `%{next}`");
                return Err(malformed(message).at(token.unwrap_or_default().span()));
            }
            self.locals.next_number = number + 1;
        }
        Ok(name)
    }

    /// Returns the first use and what it took the name for, if that came earlier.
    #[inline]
    fn bind(
        &mut self,
        name: Name<'t>,
        token: Option<Token>,
        meaning: Meaning,
    ) -> Result<Option<(Token, Meaning)>> {
        match self.locals.entry(name).replace(Local { meaning, early_use: None }) {
            None => Ok(None),
            Some(Local { meaning, early_use: Some(used) }) => {
                self.locals.undefined_count -= 1;
                Ok(Some((used, meaning)))
            }
            Some(_) => {
                let token = token.unwrap_or(self.parser.token);
                let name = self.parser.name(token)?;
                Err(malformed(format!("`%{name}` is defined twice")).at(token.span()))
            }
        }
    }

    pub(super) fn check_all_defined(&self) -> Result<()> {
        let has_undefined = self.locals.undefined_count > 0;
        let Some((token, is_label)) =
            has_undefined.then(|| self.locals.first_undefined()).flatten()
        else {
            return Ok(());
        };
        let (kind, name) = (if is_label { "label" } else { "value" }, self.parser.spelling(token));
        Err(malformed(format!("the {kind} `{name}` is not defined")).at(token.span()))
    }

    /// No type stands for a label.
    #[cold]
    fn wrong_kind(&self, token: Token, actual: Meaning, wanted: Option<Ty>) -> Problem {
        let show = |ty: Option<Ty>| ty.map_or("label".into(), |ty| self.parser.types.show(ty));
        let (name, actual, wanted) = (self.parser.spelling(token), show(actual.ty()), show(wanted));
        malformed(format!("`{name}` has type `{actual}`, but is used as `{wanted}`"))
            .at(token.span())
    }
}

impl Meaning {
    fn ty(self) -> Option<Ty> {
        if let Self::Value(value) = self { Some(value.ty) } else { None }
    }
}
