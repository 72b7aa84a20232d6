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

/// Declares an enum of counters, whose `NAMES` go in the row of its pass.
macro_rules! counters {
    ($visibility:vis enum $name:ident $(shared = $shared:literal)? { $($variants:tt)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantNames)]
        #[strum(serialize_all = "kebab-case")]
        $visibility enum $name { $($variants)* }

        impl $name {
            $visibility const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;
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

/// Every counter's full name. Those of the CFG utilities come first, and then each pass's.
static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let shared = crate::cfg::Count::NAMES.iter().map(|name| format!("cfg.{name}"));
    let own = PASSES
        .iter()
        .flat_map(|pass| pass.counter_names().map(|name| format!("{}.{name}", pass.name)));
    shared.chain(own).collect()
});

/// How often each behaviour has occurred.
#[derive(Clone, Debug)]
pub struct Stats {
    counts: Vec<u64>,
    /// Where the counters of each pass start.
    starts: Vec<usize>,
    /// Where those of the running pass do.
    start: usize,
}

impl Default for Stats {
    fn default() -> Self {
        let (mut starts, mut total) = (Vec::new(), crate::cfg::Count::NAMES.len());
        for pass in PASSES {
            starts.push(total);
            total += pass.counter_names().count();
        }
        Self { counts: vec![0; total], starts, start: 0 }
    }
}

impl Stats {
    pub(crate) fn enter(&mut self, pass: usize) {
        self.start = self.starts[pass];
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
        NAMES.iter().map(String::as_str).zip(self.counts.iter().copied())
    }

    /// Sets every count to zero.
    pub fn clear(&mut self) {
        self.counts.fill(0);
    }
}
