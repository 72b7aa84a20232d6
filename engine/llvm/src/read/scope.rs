//! The second pass: gives every global its symbol, so that bodies can be read in any order.

use super::lower::{X87_FUNCTIONS, library_functions};
use super::outline::{DataKind, DataText, FunctionText, Item, Outline};
use super::problem::{Result, malformed};
use super::syntax::{Header, Name, Parser, Token};
use super::types::Shape;
use phizz_ir::{Block, Definition, EntityRef, Signature, Symbol, SymbolInfo, Symbols, Variable};
use rustc_hash::FxHashMap;

/// What a body or an initializer needs to know of the rest of the module.
#[derive(Default)]
pub struct Scope<'t> {
    pub symbols: Symbols,
    by_name: FxHashMap<Name<'t>, Symbol>,
    /// The symbol of each item of the outline. Intrinsics have none.
    pub item_symbols: Vec<Option<Symbol>>,
    pub headers: FxHashMap<Symbol, Header<'t>>,
    /// For each function, the labels that are named from outside it. They get its first handles.
    pub exported_labels: FxHashMap<Symbol, Vec<Token>>,
    exported_blocks: FxHashMap<(Symbol, Name<'t>), Block>,
    /// Whether `va_list` is that of x86-64.
    pub is_x86_64: bool,
}

impl<'t> Scope<'t> {
    pub fn declare(parser: &mut Parser<'t>, outline: &Outline<'t>) -> Result<Self> {
        let is_x86_64 = outline.triple.as_ref().is_none_or(|triple| triple.starts_with("x86_64"));
        let mut scope = Self { is_x86_64, ..Self::default() };
        let mut declarer = Declarer { parser, outline, defined: vec![], library: vec![] };
        for item in &outline.items {
            let symbol = match item {
                Item::Function(text) => declarer.function(&mut scope, text)?,
                Item::Data(text) => Some(declarer.data(&mut scope, text)?),
            };
            scope.item_symbols.push(symbol);
        }
        if declarer.parser.types.is_for_object {
            declarer.library.extend(X87_FUNCTIONS.map(|name| (name.into(), Signature::default())));
        }
        for (name, signature) in &declarer.library {
            if scope.symbols.find(name).is_none() {
                scope.symbols.define(name, Definition::Function(signature.clone()));
            }
        }
        for &(function, label) in &outline.block_addresses {
            let symbol = scope.symbol(declarer.parser, function)?;
            if !(scope.headers.contains_key(&symbol) && declarer.defined[symbol.index()]) {
                return Err(malformed("this is not a function with a body").at(function.span()));
            }
            let labels = scope.exported_labels.entry(symbol).or_default();
            scope.exported_blocks.entry((symbol, declarer.parser.name(label)?)).or_insert_with(
                || {
                    labels.push(label);
                    Block::new(labels.len() - 1)
                },
            );
        }
        Ok(scope)
    }

    /// The symbol that an `@` token names.
    #[inline]
    pub fn symbol(&self, parser: &Parser<'t>, token: Token) -> Result<Symbol> {
        self.by_name.get(&parser.name(token)?).copied().ok_or_else(|| {
            malformed(format!("`{}` is not defined", parser.spelling(token))).at(token.span())
        })
    }

    pub fn exported_block(&self, function: Symbol, label: Name<'t>) -> Option<Block> {
        self.exported_blocks.get(&(function, label)).copied()
    }
}

struct Declarer<'a, 't> {
    parser: &'a mut Parser<'t>,
    outline: &'a Outline<'t>,
    /// For each symbol, whether the file gives it a body or a value.
    defined: Vec<bool>,
    /// The C library functions that the declared intrinsics are lowered to.
    library: Vec<(String, Signature)>,
}

impl<'t> Declarer<'_, 't> {
    fn function(&mut self, scope: &mut Scope<'t>, text: &FunctionText) -> Result<Option<Symbol>> {
        self.parser.seek(text.header.start);
        let header = self.parser.header()?;
        if let (Name::Text(name), None) = (self.parser.name(header.name)?, text.body)
            && name.starts_with("llvm.")
        {
            self.library.extend(library_functions(&name, &header.prototype));
            return Ok(None);
        }
        // If the signature is unsupported, its body and every call say so again.
        let signature = self.parser.signature(&header.prototype).or_else(|problem| {
            problem.at(header.name.span()).into_reason().map(|_| Signature::default())
        })?;
        let info =
            SymbolInfo { definition: Definition::Function(signature), ..header.info.clone() };
        let symbol = self.add(scope, header.name, info, text.body.is_some())?;
        if text.body.is_some() || !scope.headers.contains_key(&symbol) {
            scope.headers.insert(symbol, header);
        }
        Ok(Some(symbol))
    }

    /// An alias is declared as what its type suggests, until its target is known.
    fn data(&mut self, scope: &mut Scope<'t>, text: &DataText<'t>) -> Result<Symbol> {
        let types = &mut self.parser.types;
        let mut info = text.info.clone();
        if !matches!(types.shape(text.ty), Some(Shape::Function { .. })) {
            // Only an initializer needs a type with a size, and reading it checks that.
            let layout = types.layout(text.ty).ok();
            info.align = text.align.or(layout.map(|layout| layout.align)).unwrap_or_default();
            info.definition = Definition::Variable(Variable {
                size: layout.map_or(0, |layout| layout.size),
                constant: text.kind == DataKind::Constant,
                thread_local: text.thread_local,
                initializer: None,
            });
        }
        self.add(scope, text.name, info, text.value.is_some())
    }

    fn add(
        &mut self,
        scope: &mut Scope<'t>,
        token: Token,
        mut info: SymbolInfo,
        is_definition: bool,
    ) -> Result<Symbol> {
        let complain = |fault: &str| {
            Err(malformed(format!("`{}` {fault}", self.parser.spelling(token))).at(token.span()))
        };
        if let Some(comdat) = &info.comdat {
            match self.outline.comdats.get(&**comdat) {
                None => {
                    return complain(&format!(
                        "is in the comdat `${comdat}`, which is not defined"
                    ));
                }
                Some(false) => info.comdat = None,
                Some(true) => {}
            }
        }
        let name = self.parser.name(token)?;
        // A leading \01 only turns off name mangling, which ELF does not have.
        let linker_name = match &name {
            Name::Number(number) => &format!("__unnamed_{number}"),
            Name::Text(text) => text.strip_prefix('\u{1}').unwrap_or(text),
        };
        let defined = scope.symbols.find(linker_name).filter(|it| self.defined[it.index()]);
        if scope.by_name.contains_key(&name) || (is_definition && defined.is_some()) {
            return complain("is defined twice");
        }
        let symbol = defined.unwrap_or_else(|| scope.symbols.define(linker_name, info));
        self.defined.resize(scope.symbols.iter().len(), false);
        self.defined[symbol.index()] |= is_definition;
        scope.by_name.insert(name, symbol);
        Ok(symbol)
    }
}
