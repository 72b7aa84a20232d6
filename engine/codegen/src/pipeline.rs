//! The table of passes, and the order in which each level runs them.

use crate::passes::*;
use crate::{Options, Pass};
use phizz_ir::{Attributes, Function};

/// Every pass, in an order in which they can all run.
#[rustfmt::skip]
pub static PASSES: &[&Pass] = &[
    // Generic code.
    &legalize::PASS,
    &lower_switch::PASS,
    &regbank::PASS,

    // Instruction selection.
    &isel::PASS,

    // The shape of the graph, and leaving SSA form.
    &tail_dup::PASS,
    &split_edges::PASS,
    &phi_elim::PASS,
    &strong_phi_elim::PASS,

    // Register allocation.
    &two_address::PASS,
    &coalesce::PASS,
    &regalloc::PASS,

    // Machine code.
    &frame::PASS,
    &tail_dup::LATE_PASS,
    &layout::PASS,
    &emit::PASS,
];

impl Pass {
    /// The pass called `name`.
    pub fn named(name: &str) -> Option<&'static Self> {
        PASSES.iter().copied().find(|pass| pass.name == name)
    }

    /// Its place in [`PASSES`].
    pub(crate) fn index(&self) -> usize {
        PASSES.iter().position(|&pass| pass == self).expect("the pass is in the table")
    }
}

/// How hard the back end tries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Level {
    /// Compile fast.
    O0,
    /// Make fast code.
    #[default]
    O2,
}

impl Level {
    /// The level that `function` is compiled at when this one is asked for.
    #[must_use]
    pub fn for_function(self, function: &Function) -> Self {
        if function.attributes.contains(Attributes::OPTNONE) { Self::O0 } else { self }
    }

    /// Its passes, in order.
    pub fn passes(self) -> impl Iterator<Item = &'static Pass> {
        #[rustfmt::skip]
        static FAST: &[&Pass] = &[
            &legalize::PASS, &lower_switch::PASS, &regbank::PASS, &isel::PASS,
            &phi_elim::PASS, &two_address::PASS, &regalloc::PASS,
            &frame::PASS, &emit::PASS,
        ];
        #[rustfmt::skip]
        static THOROUGH: &[&Pass] = &[
            &legalize::PASS, &lower_switch::PASS, &regbank::PASS, &isel::PASS,
            &tail_dup::PASS, &phi_elim::PASS, &two_address::PASS, &coalesce::PASS, &regalloc::PASS,
            &frame::PASS, &tail_dup::LATE_PASS, &layout::PASS, &emit::PASS,
        ];
        match self {
            Self::O0 => FAST.iter().copied(),
            Self::O2 => THOROUGH.iter().copied(),
        }
    }

    /// The options in which it differs from the defaults, as a user would write them.
    pub fn settings(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let settings: &[_] = match self {
            Self::O0 => &[
                ("regbank", "fast"),
                ("isel", "fast"),
                ("phi-split", "never"),
                ("reshape-ties", "false"),
                ("regalloc", "fast"),
            ],
            Self::O2 => &[],
        };
        settings.iter().copied()
    }

    /// Its options.
    pub fn options(self) -> Options {
        let mut options = Options::default();
        for (name, value) in self.settings() {
            options.set(name, value).expect("a level's settings are valid");
        }
        options
    }
}
