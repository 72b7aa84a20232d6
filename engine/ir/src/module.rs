//! Modules: the symbols of a program and the bodies of its functions.

use crate::{Align, Base, Function, Signature, Symbol, Width};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use std::ops::Index;
use std::sync::Arc;
use strum::{EnumIter, EnumString, IntoStaticStr};

/// A program, or one file of it.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// Everything that has a name. Passes only read these, so functions compile in parallel.
    pub symbols: Symbols,
    /// The bodies. A function symbol with no body here is an outside function.
    pub functions: Vec<Function>,
}

impl Module {
    /// The body of the function called `name`.
    pub fn function(&self, name: &str) -> Option<&Function> {
        let symbol = self.symbols.find(name)?;
        self.functions.iter().find(|function| function.symbol == symbol)
    }
}

/// A module's functions, variables and aliases, each with a name of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbols {
    infos: PrimaryMap<Symbol, SymbolInfo>,
    names: PrimaryMap<Symbol, Arc<str>>,
    by_name: FxHashMap<Arc<str>, Symbol>,
}

impl Symbols {
    /// Adds a symbol, or redefines the one that has this name and keeps its handle.
    pub fn define(&mut self, name: &str, info: impl Into<SymbolInfo>) -> Symbol {
        if let Some(symbol) = self.find(name) {
            self.infos[symbol] = info.into();
            return symbol;
        }
        let name = Arc::<str>::from(name);
        self.by_name.insert(name.clone(), self.names.push(name));
        self.infos.push(info.into())
    }

    /// The symbol called `name`.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.by_name.get(name).copied()
    }

    /// The name of `symbol`.
    pub fn name(&self, symbol: Symbol) -> &str {
        &self.names[symbol]
    }

    /// What `symbol` is, if it belongs to this table.
    #[inline]
    pub fn get(&self, symbol: Symbol) -> Option<&SymbolInfo> {
        self.infos.get(symbol)
    }

    /// What `symbol` is, to change it.
    pub fn get_mut(&mut self, symbol: Symbol) -> &mut SymbolInfo {
        &mut self.infos[symbol]
    }

    /// Every symbol, in the order of definition.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Symbol, &SymbolInfo)> {
        self.infos.iter()
    }
}

impl Index<Symbol> for Symbols {
    type Output = SymbolInfo;

    #[inline]
    fn index(&self, symbol: Symbol) -> &SymbolInfo {
        &self.infos[symbol]
    }
}

/// What a symbol is and how it links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SymbolInfo {
    /// What it is.
    pub definition: Definition,
    /// How the linker resolves it.
    pub linkage: Linkage,
    /// Who outside the linked image sees it.
    pub visibility: Visibility,
    /// Whether it is known to be in the same linked image as this module.
    pub dso_local: bool,
    /// The alignment of its address.
    pub align: Align,
    /// The section that it must go in.
    pub section: Option<Box<str>>,
    /// The group with which the linker keeps or drops it.
    pub comdat: Option<Box<str>>,
}

impl SymbolInfo {
    /// The addresses in its initializer, if it has one.
    pub fn relocations(&self) -> &[Relocation] {
        match &self.definition {
            Definition::Variable(Variable { initializer: Some(data), .. }) => &data.relocations,
            _ => &[],
        }
    }

    /// The addresses in its initializer, to change them.
    pub fn relocations_mut(&mut self) -> &mut [Relocation] {
        match &mut self.definition {
            Definition::Variable(Variable { initializer: Some(data), .. }) => &mut data.relocations,
            _ => &mut [],
        }
    }
}

impl From<Definition> for SymbolInfo {
    fn from(definition: Definition) -> Self {
        Self {
            definition,
            linkage: Linkage::default(),
            visibility: Visibility::default(),
            dso_local: false,
            align: Align::BYTE,
            section: None,
            comdat: None,
        }
    }
}

/// The kinds of symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Code.
    Function(Signature),
    /// Data.
    Variable(Variable),
    /// Another name for an offset into a symbol that is not itself an alias.
    Alias(Symbol, i64),
}

/// A global variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// Its size in bytes. For one that is defined elsewhere this is a lower bound.
    pub size: u64,
    /// Whether writing it is undefined behaviour.
    pub constant: bool,
    /// Whether each thread has its own.
    pub thread_local: bool,
    /// Its first contents, unless it is defined elsewhere.
    pub initializer: Option<Initializer>,
}

/// The first contents of a variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Initializer {
    /// The leading bytes. The rest are zero.
    pub bytes: Vec<u8>,
    /// The addresses that replace some of the bytes, by ascending offset and with no overlap.
    pub relocations: Vec<Relocation>,
}

/// An address within an initializer: `target + addend - relative_to`, cut to `width`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where it goes, in bytes from the start of the variable.
    pub offset: u64,
    /// How many bits it takes: 8, 16, 32 or 64.
    pub width: Width,
    /// A symbol or a block.
    pub target: Base,
    /// Bytes added to the target.
    pub addend: i64,
    /// The symbol or block whose address is subtracted, in a relative table.
    pub relative_to: Option<Base>,
}

impl Relocation {
    /// The symbols and blocks that it names.
    pub fn bases(&self) -> impl Iterator<Item = Base> {
        std::iter::once(self.target).chain(self.relative_to)
    }

    /// The symbols and blocks that it names, to change them.
    pub fn bases_mut(&mut self) -> impl Iterator<Item = &mut Base> {
        std::iter::once(&mut self.target).chain(&mut self.relative_to)
    }
}

/// How the linker resolves a symbol. The kinds are those of LLVM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the usual names")]
pub enum Linkage {
    #[default]
    External,
    Internal,
    Private,
    Weak,
    WeakOdr,
    Linkonce,
    LinkonceOdr,
    Common,
    ExternWeak,
    AvailableExternally,
    Appending,
}

/// The ELF visibility of a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the usual names")]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}
