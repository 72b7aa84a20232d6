//! Symbols: their names, types and linkage, and all that stands outside of function bodies.

use super::data::Data;
use super::prototype::Prototype;
use super::value::{Atom, Label, Value, global_name, list, quoted, when};
use super::{Declarations, Dialect, WriteError};
use phizz_ir::{
    Align, Base, Definition, Function, Linkage, PrimaryMap, SecondaryMap, Signature, Symbol,
    Symbols, Type, Variable, Visibility,
};
use std::fmt::{self, Display};

/// How one symbol is written.
pub struct Spelling {
    /// With the `@`.
    pub name: String,
    /// The type of what it points at.
    pub pointee: String,
    /// Its address, as a value of our one pointer type.
    pub address: String,
}

pub struct Globals<'a> {
    pub symbols: &'a Symbols,
    pub dialect: Dialect,
    pub spellings: PrimaryMap<Symbol, Spelling>,
    bodies: SecondaryMap<Symbol, Option<&'a Function>>,
}

impl<'a> Globals<'a> {
    pub fn new(
        symbols: &'a Symbols,
        functions: &'a [Function],
        dialect: Dialect,
    ) -> Result<Self, WriteError> {
        let (spellings, bodies) = (PrimaryMap::new(), SecondaryMap::new());
        let mut globals = Self { symbols, dialect, spellings, bodies };
        for function in functions {
            globals.bodies[function.symbol] = Some(function);
        }
        for (symbol, _) in symbols.iter() {
            let spelling = globals.spell(symbol).map_err(|reason| globals.error(symbol, reason))?;
            globals.spellings.push(spelling);
        }
        Ok(globals)
    }

    pub fn error(&self, symbol: Symbol, reason: impl Into<String>) -> WriteError {
        WriteError { symbol: self.symbols.name(symbol).into(), reason: reason.into() }
    }

    pub fn prototype<'s>(&self, signature: &'s Signature) -> Prototype<'s> {
        Prototype { signature, dialect: self.dialect }
    }

    fn spell(&self, symbol: Symbol) -> Result<Spelling, &'static str> {
        let (text, info) = (self.symbols.name(symbol), &self.symbols[symbol]);
        if text.is_empty() || text.contains('\0') {
            return Err("a name may not be empty or hold a zero byte");
        }
        let pointee = match &info.definition {
            Definition::Variable(variable) => Data::of(text, info, variable)?.ty(self.dialect),
            _ if text.starts_with("llvm.") => return Err("names in `llvm.` are for intrinsics"),
            Definition::Function(signature) => {
                self.prototype(signature).function_type().to_string()
            }
            // LLVM tells by its type whether an alias is a function.
            Definition::Alias(target, _) => match &self.symbols[*target].definition {
                Definition::Function(signature) => {
                    self.prototype(signature).function_type().to_string()
                }
                _ => "i8".into(),
            },
        };
        let name = format!("@{}", global_name(text));
        let address = match self.dialect.has_typed_pointers() {
            true => format!("bitcast ({pointee}* {name} to i8*)"),
            false => name.clone(),
        };
        Ok(Spelling { name, pointee, address })
    }

    /// The address of a symbol or a block.
    pub fn address(&self, base: Base, offset: i64) -> Value<'_> {
        let atom = match base {
            Base::Symbol(symbol) => Atom::Global(&self.spellings[symbol].address, offset),
            Base::Block(owner, block) => {
                let function = self.bodies[owner].expect("a named block has a body");
                Atom::Block(&self.spellings[owner].name, Label::of(function, block), offset)
            }
            Base::Slot(_) => unreachable!("a slot's address is not a constant"),
        };
        Value { ty: self.dialect.ty(Type::Ptr), atom }
    }

    fn is_defined(&self, symbol: Symbol) -> bool {
        match &self.symbols[symbol].definition {
            Definition::Function(_) => self.bodies[symbol].is_some(),
            Definition::Variable(variable) => variable.initializer.is_some(),
            Definition::Alias(..) => true,
        }
    }

    /// The nearest linkage that LLVM allows for this kind of symbol.
    fn linkage(&self, symbol: Symbol) -> Linkage {
        let info = &self.symbols[symbol];
        let variable =
            if let Definition::Variable(it) = &info.definition { Some(it) } else { None };
        let may_be_common = variable.is_some_and(|variable| {
            let data = variable.initializer.as_ref();
            let is_zero = data.is_some_and(|data| data.bytes.iter().all(|&byte| byte == 0));
            is_zero && info.relocations().is_empty() && !variable.constant && info.comdat.is_none()
        });
        match info.linkage {
            Linkage::ExternWeak if !self.is_defined(symbol) => Linkage::ExternWeak,
            _ if !self.is_defined(symbol) => Linkage::External,
            Linkage::ExternWeak => Linkage::Weak,
            Linkage::Common if !may_be_common => Linkage::Weak,
            Linkage::Appending if variable.is_none() => Linkage::External,
            linkage => linkage,
        }
    }

    /// Linkage, preemption and visibility, each with a space after it.
    pub fn binding(&self, symbol: Symbol) -> impl Display {
        let (info, linkage) = (&self.symbols[symbol], self.linkage(symbol));
        fmt::from_fn(move |f| {
            if linkage != Linkage::External {
                write!(f, "{} ", <&str>::from(linkage))?;
            }
            if !matches!(linkage, Linkage::Internal | Linkage::Private) {
                f.write_str(when(info.dso_local, "dso_local "))?;
                if info.visibility != Visibility::Default {
                    write!(f, "{} ", <&str>::from(info.visibility))?;
                }
            }
            Ok(())
        })
    }

    fn comdat(&self, symbol: Symbol) -> Option<&str> {
        let emitted =
            self.is_defined(symbol) && self.linkage(symbol) != Linkage::AvailableExternally;
        self.symbols[symbol].comdat.as_deref().filter(|_| emitted)
    }

    /// Section, comdat and alignment, each after `separator`.
    pub fn placement(&self, symbol: Symbol, separator: &'static str) -> impl Display {
        let info = &self.symbols[symbol];
        fmt::from_fn(move |f| {
            if let Some(section) = &info.section {
                write!(f, "{separator}section {}", quoted(section.as_bytes()))?;
            }
            if let Some(comdat) = self.comdat(symbol) {
                write!(f, "{separator}comdat(${})", global_name(comdat))?;
            }
            if info.align != Align::BYTE || matches!(info.definition, Definition::Variable(_)) {
                write!(f, "{separator}align {}", info.align.bytes())?;
            }
            Ok(())
        })
    }

    pub fn write_all_but_bodies(
        &self,
        out: &mut String,
        declarations: &mut Declarations,
    ) -> Result<(), WriteError> {
        for (symbol, info) in self.symbols.iter() {
            if let Some(comdat) = self.comdat(symbol) {
                declarations.add(format_args!("${} = comdat any", global_name(comdat)));
            }
            let written = match &info.definition {
                Definition::Function(_) if self.is_defined(symbol) => Ok(()),
                Definition::Function(signature) => {
                    self.declare(symbol, self.prototype(signature), declarations);
                    Ok(())
                }
                Definition::Variable(variable) => {
                    self.variable(symbol, variable, out, declarations)
                }
                &Definition::Alias(target, offset) => self.alias(symbol, target, offset, out),
            };
            written.map_err(|reason| self.error(symbol, reason))?;
        }
        Ok(())
    }

    fn declare(&self, symbol: Symbol, prototype: Prototype<'_>, declarations: &mut Declarations) {
        declarations.add(format_args!(
            "declare {}{}{} {}({}{}){}",
            self.binding(symbol),
            prototype.leading_attributes(),
            prototype.result_type(),
            self.spellings[symbol].name,
            list(prototype.params().map(|group| prototype.param(group))),
            prototype.ellipsis(),
            prototype.trailing_attributes(),
        ));
    }

    fn variable(
        &self,
        symbol: Symbol,
        variable: &Variable,
        out: &mut String,
        declarations: &mut Declarations,
    ) -> Result<(), &'static str> {
        let Spelling { name, pointee, .. } = &self.spellings[symbol];
        let is_outside = !self.is_defined(symbol) && self.linkage(symbol) == Linkage::External;
        let head = format_args!(
            "{name} = {}{}{}{} {pointee}",
            when(is_outside, "external "),
            self.binding(symbol),
            when(variable.thread_local, "thread_local "),
            if variable.constant { "constant" } else { "global" },
        );
        let placement = self.placement(symbol, ", ");
        if self.is_defined(symbol) {
            let data = Data::of(self.symbols.name(symbol), &self.symbols[symbol], variable)?;
            put!(out, "{head} {}{placement}\n", data.value(self));
        } else {
            declarations.add(format_args!("{head}{placement}"));
        }
        Ok(())
    }

    fn alias(
        &self,
        symbol: Symbol,
        target: Symbol,
        offset: i64,
        out: &mut String,
    ) -> Result<(), &'static str> {
        if !self.is_defined(target) || self.linkage(target) == Linkage::AvailableExternally {
            return Err("an alias must name something that the module defines");
        }
        let Spelling { name, pointee, .. } = &self.spellings[symbol];
        let definition = &self.symbols[target].definition;
        let is_thread_local = matches!(definition, Definition::Variable(it) if it.thread_local);
        let (binding, locality) = (self.binding(symbol), when(is_thread_local, "thread_local "));
        put!(out, "{name} = {binding}{locality}alias {pointee}, ");
        let address = self.address(Base::Symbol(target), offset);
        match (self.dialect.has_typed_pointers(), offset) {
            // An expression stands here without its type.
            (true, _) => put!(out, "bitcast ({address:#} to {pointee}*)\n"),
            (false, 0) => put!(out, "{address:#}\n"),
            (false, _) => put!(out, "{address}\n"),
        }
        Ok(())
    }
}
