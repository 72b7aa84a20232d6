//! Orders of passes that can run: each pass comes after those that make its input.

use crate::{Error, Level, PASSES, Pass};
use phizz_ir::Properties;
use smallvec::SmallVec;

/// Passes in an order in which they can run on some function.
#[derive(Clone, Debug)]
pub struct Schedule {
    passes: SmallVec<[&'static Pass; 16]>,
    /// What holds after the last of them.
    properties: Properties,
}

impl Schedule {
    /// No passes yet, for a function with these properties.
    pub fn new(properties: Properties) -> Self {
        Self { passes: SmallVec::new(), properties }
    }

    /// `passes` in their order, each after any others that it needs.
    pub fn of(
        properties: Properties,
        passes: impl IntoIterator<Item = &'static Pass>,
    ) -> Result<Self, Error> {
        passes.into_iter().try_fold(Self::new(properties), Self::then)
    }

    /// Those of `passes` that can still run on a function with these properties.
    pub fn remaining(
        properties: Properties,
        passes: impl IntoIterator<Item = &'static Pass>,
    ) -> Self {
        passes.into_iter().fold(Self::new(properties), Self::then_if_possible)
    }

    /// What `level` runs before `last`, and then `last`, which need not be one of its passes.
    pub fn up_to(properties: Properties, level: Level, last: &'static Pass) -> Result<Self, Error> {
        let before = level.passes().take_while(|pass| pass.index() < last.index());
        Self::remaining(properties, before.filter(|pass| !last.can_replace(pass))).then(last)
    }

    /// The passes, in order.
    pub fn passes(&self) -> &[&'static Pass] {
        &self.passes
    }

    /// These passes, then any that `pass` needs, then `pass`.
    pub fn then(mut self, pass: &'static Pass) -> Result<Self, Error> {
        // Code that is past a prerequisite's stage is taken to have been through it.
        for &prerequisite in pass.follows {
            if !self.passes.contains(&prerequisite) {
                self = self.then_if_possible(prerequisite);
            }
        }
        let needs = pass.needs | self.further_needs(pass);
        while let missing = needs - self.properties
            && !missing.is_empty()
            && let Some(provider) =
                PASSES.iter().find(|other| (other.sets - other.needs).intersects(missing))
            && let Ok(longer) = self.clone().then(provider)
        {
            self = longer;
        }
        pass.check_input(self.properties)?;
        if !self.properties.contains(needs) {
            return Err(Error::TooEarly { pass: pass.name, missing: needs - self.properties });
        }
        self.properties = pass.properties_after(self.properties);
        self.passes.push(pass);
        Ok(self)
    }

    /// Choosing banks binds the code to x86-64, whose registers hold the operands of a call or of the
    /// parameters only once `isel` has put the rest on the stack.
    fn further_needs(&self, pass: &Pass) -> Properties {
        let allocates = pass.needs.contains(Properties::PHI_FREE)
            && pass.refuses.contains(Properties::ALLOCATED);
        let is_bound = self.passes.iter().any(|earlier| earlier.sets.contains(Properties::BANKED));
        if allocates && is_bound { Properties::SELECTED } else { Properties::empty() }
    }

    /// Like [`Schedule::then`], but with no change if it is too late for `pass`.
    #[must_use]
    pub fn then_if_possible(self, pass: &'static Pass) -> Self {
        self.clone().then(pass).unwrap_or(self)
    }
}

impl Pass {
    /// Whether it is another way to do the job of `other`.
    pub fn can_replace(&self, other: &Self) -> bool {
        self != other && !self.sets.is_empty() && self.sets == other.sets
    }
}
