//! The last pass: reads each item, and leaves out what depends on one that could not be read.

use super::lower::Lowering;
use super::outline::{DataKind, Item, Outline};
use super::problem::{Result, malformed};
use super::scope::Scope;
use super::syntax::Parser;
use super::{FunctionSource, Imported, Omitted, Skipped};
use phizz_ir::{
    Base, Constant, Definition, Function, Initializer, Linkage, Module, Span, Symbol, SymbolInfo,
    Symbols,
};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

enum Contents {
    Body(Box<(Function, FunctionSource)>),
    Initializer(Initializer),
    Alias(Symbol, i64),
}

/// An item that the file defines.
struct Defined {
    symbol: Symbol,
    span: Span,
    is_function: bool,
    /// Or the reason why it is left out.
    contents: std::result::Result<Contents, String>,
}

pub fn module<'t>(
    parser: Parser<'t>,
    outline: Outline<'t>,
    scope: Scope<'t>,
    jobs: usize,
) -> Result<Imported> {
    let mut items = read_items(&parser, &outline, &scope, jobs)?;
    let index_of = index(&items);
    resolve_aliases(&mut items, &index_of)?;
    leave_out_dependents(&mut items, &index_of, &scope.symbols);
    let mut imported = Imported {
        module: Module { symbols: scope.symbols, functions: vec![] },
        skipped: vec![],
        omitted: vec![],
        sources: vec![],
        triple: outline.triple,
    };
    if outline.has_assembly {
        let reason = "there is no assembler".into();
        imported.omitted.push(Omitted { item: "module asm".into(), reason });
    }
    items.into_iter().for_each(|item| add(&mut imported, item));
    Ok(imported)
}

/// Reads the variables and aliases alone into the symbols of `scope`, if each can be read.
pub fn data<'t>(parser: &Parser<'t>, outline: &Outline<'t>, scope: &mut Scope<'t>) -> Option<()> {
    let (mut lowering, mut items) = (Lowering::new(parser.clone(), scope, 1), Vec::new());
    for (item, &symbol) in outline.items.iter().zip(&scope.item_symbols) {
        if let Item::Data(_) = item {
            items.extend(read_item(&mut lowering, item, symbol).ok()?);
        }
    }
    let index_of = index(&items);
    resolve_aliases(&mut items, &index_of).ok()?;
    for item in items {
        item.contents.ok()?.define(scope.symbols.get_mut(item.symbol));
    }
    Some(())
}

fn index(items: &[Defined]) -> FxHashMap<Symbol, usize> {
    items.iter().enumerate().map(|(index, item)| (item.symbol, index)).collect()
}

/// Each thread has a share of the limits. If one meets an error, a single thread reads the file
/// again, so that neither the result nor the error depends on `jobs`.
fn read_items<'t>(
    parser: &Parser<'t>,
    outline: &Outline<'t>,
    scope: &Scope<'t>,
    jobs: usize,
) -> Result<Vec<Defined>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut lowering, mut items) = (Lowering::new(parser.clone(), scope, jobs), Vec::new());
        while let index = next.fetch_add(1, Relaxed)
            && let Some(item) = outline.items.get(index)
        {
            items.extend(read_item(&mut lowering, item, scope.item_symbols[index])?);
        }
        Ok(items)
    };
    let shares: Result<Vec<_>> = std::thread::scope(|threads| {
        let others: Vec<_> = (1..jobs).map(|_| threads.spawn(work)).collect();
        let joined =
            others.into_iter().map(|thread| thread.join().expect("reading does not panic"));
        [work()].into_iter().chain(joined).collect()
    });
    if shares.is_err() && jobs > 1 {
        return read_items(parser, outline, scope, 1);
    }
    let mut items: Vec<Defined> = shares?.into_iter().flatten().collect();
    items.sort_by_key(|item| item.span.start);
    Ok(items)
}

fn read_item<'t>(
    lowering: &mut Lowering<'t, '_>,
    item: &Item<'t>,
    symbol: Option<Symbol>,
) -> Result<Option<Defined>> {
    let Some(symbol) = symbol else { return Ok(None) };
    let (span, contents) = match item {
        Item::Function(text) if text.body.is_some() => {
            let body = lowering.function(symbol, text);
            (text.span.clone(), body.map(|body| Contents::Body(body.into())))
        }
        Item::Data(text) if text.kind == DataKind::Alias => {
            let target = lowering.alias(text);
            (text.name.span(), target.map(|(target, offset)| Contents::Alias(target, offset)))
        }
        Item::Data(text) if text.value.is_some() || text.unsupported.is_some() => {
            (text.name.span(), lowering.initializer(text).map(Contents::Initializer))
        }
        _ => return Ok(None),
    };
    let contents = match contents {
        Ok(contents) => Ok(contents),
        Err(problem) => Err(problem.at(span.clone()).into_reason()?),
    };
    Ok(Some(Defined { symbol, span, is_function: matches!(item, Item::Function(_)), contents }))
}

/// Makes each alias name a symbol that is not an alias.
fn resolve_aliases(items: &mut [Defined], index_of: &FxHashMap<Symbol, usize>) -> Result<()> {
    for start in 0..items.len() {
        let mut chain = Vec::new();
        let mut next = Some(start);
        while let Some(index) = next
            && let Ok(Contents::Alias(target, offset)) = items[index].contents
        {
            if chain.len() == items.len() {
                return Err(malformed("this alias leads to a cycle").at(items[start].span.clone()));
            }
            chain.push((index, target, offset));
            next = index_of.get(&target).copied();
        }
        let Some((_, target, mut total)) = chain.pop() else { continue };
        for (index, _, offset) in chain.into_iter().rev() {
            total = total.wrapping_add(offset);
            items[index].contents = Ok(Contents::Alias(target, total));
        }
    }
    Ok(())
}

/// A skipped function can still be called, as an outside function. But its blocks are gone, and so
/// are the contents of a variable that was left out, so whatever names those goes too.
fn leave_out_dependents(
    items: &mut [Defined],
    index_of: &FxHashMap<Symbol, usize>,
    symbols: &Symbols,
) {
    let mut lost: Vec<usize> = (0..items.len()).filter(|&it| items[it].contents.is_err()).collect();
    if lost.is_empty() {
        return;
    }
    let mut dependents = vec![Vec::new(); items.len()];
    for (user, item) in items.iter().enumerate() {
        let is_alias = matches!(item.contents, Ok(Contents::Alias(..)));
        for base in item.contents.iter().flat_map(Contents::addresses) {
            if let Base::Symbol(symbol) | Base::Block(symbol, _) = base
                && let Some(&used) = index_of.get(&symbol)
                && (is_alias || !items[used].is_function || matches!(base, Base::Block(..)))
            {
                dependents[used].push(user);
            }
        }
    }
    while let Some(used) = lost.pop() {
        for &user in &dependents[used] {
            if items[user].contents.is_ok() {
                let name = symbols.name(items[used].symbol);
                items[user].contents = Err(format!("uses `@{name}`, which could not be read"));
                lost.push(user);
            }
        }
    }
}

impl Contents {
    /// Gives a variable or an alias these contents.
    fn define(self, info: &mut SymbolInfo) {
        match (self, &mut info.definition) {
            (Self::Initializer(initializer), Definition::Variable(variable)) => {
                variable.initializer = Some(initializer);
            }
            (Self::Alias(target, offset), own) => *own = Definition::Alias(target, offset),
            _ => {}
        }
    }

    fn addresses(&self) -> Vec<Base> {
        match self {
            Self::Body(body) => {
                let base = |it: &Constant| {
                    if let Constant::Address(base, _) = *it { Some(base) } else { None }
                };
                body.0.constants().values().filter_map(base).collect()
            }
            Self::Initializer(initializer) => {
                let relocations = initializer.relocations.iter();
                relocations.flat_map(|it| [Some(it.target), it.relative_to]).flatten().collect()
            }
            Self::Alias(target, _) => vec![Base::Symbol(*target)],
        }
    }
}

fn add(imported: &mut Imported, item: Defined) {
    let info = imported.module.symbols.get_mut(item.symbol);
    match item.contents {
        Ok(Contents::Body(body)) => {
            imported.module.functions.push(body.0);
            imported.sources.push(body.1);
        }
        Ok(data) => data.define(info),
        Err(reason) => {
            (info.linkage, info.comdat) = (Linkage::External, None);
            let name = imported.module.symbols.name(item.symbol);
            if item.is_function {
                imported.skipped.push(Skipped { function: name.into(), reason });
            } else {
                imported.omitted.push(Omitted { item: format!("@{name}"), reason });
            }
        }
    }
}
