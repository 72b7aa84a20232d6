//! What a pass declares, and what it is given to work with.

use crate::analysis::{Analyses, AnalysisSet};
use crate::{Counter, Options, Stats};
use phizz_ir::{Function, Properties, Symbols};

/// A row of the [pass table](crate::PASSES).
#[derive(Debug)]
pub struct Pass {
    /// The name that users know it by.
    pub name: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// What must hold of its input.
    pub needs: Properties,
    /// What must not hold of its input.
    pub refuses: Properties,
    /// What holds afterwards.
    pub sets: Properties,
    /// What no longer holds afterwards.
    pub clears: Properties,
    /// The analyses that it updates in place. The others are dropped when it ends.
    pub preserves: AnalysisSet,
    /// The passes that must have run before it, for something that no property states.
    pub follows: &'static [&'static Pass],
    /// The names of its counters. Laid end to end, they are in the order of [`Counter::index`].
    pub counters: &'static [&'static [&'static str]],
    /// Makes its scratch memory.
    pub new: fn() -> Box<dyn Transform>,
}

impl Pass {
    /// A pass that asks and promises nothing, for rows to start from.
    pub(crate) const fn of<T: Transform + Default>(
        name: &'static str,
        summary: &'static str,
    ) -> Self {
        Self {
            name,
            summary,
            needs: Properties::empty(),
            refuses: Properties::empty(),
            sets: Properties::empty(),
            clears: Properties::empty(),
            preserves: AnalysisSet::empty(),
            follows: &[],
            counters: &[],
            new: || Box::new(T::default()),
        }
    }

    /// The names of its counters, in order.
    pub fn counter_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.counters.iter().flat_map(|names| names.iter().copied())
    }

    /// Whether it can run on a function with these properties.
    pub fn accepts(&self, properties: Properties) -> bool {
        properties.contains(self.needs) && !properties.intersects(self.refuses)
    }

    /// The properties of its output.
    pub fn properties_after(&self, before: Properties) -> Properties {
        before.difference(self.clears) | self.sets
    }
}

/// Each pass has one row, so two are equal only if they are the same one.
impl PartialEq for Pass {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// The code of a pass. Its value is scratch memory: nothing in it may affect the next run.
pub trait Transform: Send + 'static {
    /// Changes `function`.
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported>;

    /// The machine code that its last run made, if it makes any.
    fn code(&self) -> Option<&phizz_x64::code::Code> {
        None
    }
}

/// A construct that the back end cannot compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

/// All that a pass touches besides its function.
pub struct Env<'a> {
    /// The module's symbols.
    pub symbols: &'a Symbols,
    /// The heuristics and modes.
    pub options: &'a Options,
    /// The cached analyses.
    pub analyses: &'a mut Analyses,
    /// The counters.
    pub stats: &'a mut Stats,
    /// Whoever wants to see inside the pass.
    pub watcher: &'a mut dyn Watcher,
}

/// Sees the steps inside a pass. `()` sees nothing.
pub trait Watcher {
    /// Whether it is worth getting anything ready to be shown.
    fn is_watching(&self) -> bool {
        true
    }

    /// The pass has reached an inner stage, where the function is well formed and the analyses
    /// that the cache has are true.
    fn stage(&mut self, _name: &'static str, _function: &Function, _analyses: &Analyses) {}

    /// The pass can draw a graph. Calling `dot` makes the drawing, in Graphviz's language.
    fn drawing(&mut self, _name: std::fmt::Arguments<'_>, _dot: &dyn Fn() -> String) {}
}

impl Watcher for () {
    fn is_watching(&self) -> bool {
        false
    }
}

impl Env<'_> {
    /// Notes that a behaviour occurred.
    #[inline]
    pub fn count(&mut self, counter: impl Counter) {
        self.stats.add(counter, 1);
    }
}
