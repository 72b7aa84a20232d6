//! Reading one body at a time, so that a compiler needs memory for only one and finds it in cache.

use super::lower::Lowering;
use super::outline::{Item, Outline};
use super::scope::Scope;
use super::syntax::Parser;
use super::{assemble, survey};
use phizz_ir::{Function, Symbols};

/// A module that is to become an object, of which all has been read but the bodies of its functions.
///
/// It only serves a file that is well formed and supported throughout, and does not say what is
/// wrong with any other. [`read_for_object`](super::read_for_object) does.
pub struct Stream<'t> {
    parser: Parser<'t>,
    outline: Outline<'t>,
    scope: Scope<'t>,
    /// The items of the outline that are bodies.
    bodies: Vec<usize>,
}

impl<'t> Stream<'t> {
    /// Reads the symbols of `text`, with their initializers.
    pub fn open(text: &'t str) -> Option<Self> {
        let (parser, outline, mut scope) = survey(text, true).ok()?;
        assemble::data(&parser, &outline, &mut scope)?;
        let is_body = |&index: &usize| matches!(&outline.items[index], Item::Function(text) if text.body.is_some());
        let bodies = (0..outline.items.len()).filter(is_body).collect();
        (!outline.has_assembly).then_some(Self { parser, outline, scope, bodies })
    }

    /// The target triple, if the file names one.
    pub fn triple(&self) -> Option<&str> {
        self.outline.triple.as_deref()
    }

    /// Every symbol.
    pub fn symbols(&self) -> &Symbols {
        &self.scope.symbols
    }

    /// Every symbol, once the bodies have been read.
    pub fn into_symbols(self) -> Symbols {
        self.scope.symbols
    }

    /// How many functions have a body.
    pub fn body_count(&self) -> usize {
        self.bodies.len()
    }

    /// A reader for one of so many `threads`, among which the limits on size are shared.
    pub fn reader(&self, threads: usize) -> BodyReader<'t, '_> {
        let lowering = Lowering::new(self.parser.clone(), &self.scope, threads).without_names();
        BodyReader { stream: self, lowering }
    }
}

/// Reads the bodies of a [`Stream`], in any order.
pub struct BodyReader<'t, 's> {
    stream: &'s Stream<'t>,
    lowering: Lowering<'t, 's>,
}

impl BodyReader<'_, '_> {
    /// The body with this index in the file. Its values and blocks have no names, and the next body
    /// takes over its memory.
    pub fn read(&mut self, index: usize) -> Option<&mut Function> {
        let Stream { outline, scope, bodies, .. } = self.stream;
        let Item::Function(text) = &outline.items[bodies[index]] else { return None };
        self.lowering.body(scope.item_symbols[bodies[index]]?, text).ok()
    }
}
