//! Counters: one for each branch of behaviour, so that a campaign can show what it reached.

use crate::PASSES;
use std::sync::LazyLock;

/// A behaviour of the pass that is running, or of the CFG utilities.
pub trait Counter: Copy {
    /// Whether it belongs to the CFG utilities, whichever pass calls them.
    const SHARED: bool = false;

    /// Its place among the [names](crate::Pass::counters) of its pass.
    fn index(self) -> usize;
}

/// Declares an enum of counters, whose `names` go in the row of its pass.
macro_rules! counters {
    ($visibility:vis enum $name:ident $(shared = $shared:literal)? { $($variants:tt)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantNames)]
        #[strum(serialize_all = "kebab-case")]
        $visibility enum $name { $($variants)* }

        impl $name {
            $visibility fn names() -> Vec<String> {
                <Self as strum::VariantNames>::VARIANTS.iter().map(|&name| name.into()).collect()
            }
        }

        impl $crate::Counter for $name {
            $(const SHARED: bool = $shared;)?

            #[inline]
            fn index(self) -> usize {
                self as usize
            }
        }
    };
}
pub(crate) use counters;

/// Every counter's full name, and where those of each pass start.
struct Directory {
    names: Vec<String>,
    starts: Vec<usize>,
}

static DIRECTORY: LazyLock<Directory> = LazyLock::new(|| {
    let qualify = |group: &'static str, names: Vec<String>| {
        names.into_iter().map(move |name| format!("{group}.{name}"))
    };
    let mut names: Vec<_> = qualify("cfg", crate::cfg::Count::names()).collect();
    let mut starts = Vec::new();
    for pass in PASSES {
        starts.push(names.len());
        names.extend(qualify(pass.name, (pass.counters)()));
    }
    Directory { names, starts }
});

/// How often each behaviour has occurred.
#[derive(Clone, Debug)]
pub struct Stats {
    counts: Vec<u64>,
    /// Where the counters of the running pass start.
    start: usize,
}

impl Default for Stats {
    fn default() -> Self {
        Self { counts: vec![0; DIRECTORY.names.len()], start: 0 }
    }
}

impl Stats {
    pub(crate) fn enter(&mut self, pass: usize) {
        self.start = DIRECTORY.starts[pass];
    }

    /// Notes that a behaviour occurred so many times.
    #[inline]
    pub fn add<C: Counter>(&mut self, counter: C, times: u64) {
        self.counts[if C::SHARED { 0 } else { self.start } + counter.index()] += times;
    }

    /// Notes that a behaviour occurred.
    #[inline]
    pub fn count(&mut self, counter: impl Counter) {
        self.add(counter, 1);
    }

    /// Every counter, named `pass.behaviour` or `cfg.behaviour`, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        DIRECTORY.names.iter().map(String::as_str).zip(self.counts.iter().copied())
    }

    /// Sets every count to zero.
    pub fn clear(&mut self) {
        self.counts.fill(0);
    }
}
