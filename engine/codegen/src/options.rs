//! Every heuristic and mode, in one table. The fuzzer varies each from case to case.

use crate::analysis::AnalysisSet;
use crate::faults::Injected;
use std::sync::LazyLock;

/// An option as users see it.
#[derive(Debug)]
pub struct OptionInfo {
    /// Its name.
    pub name: &'static str,
    /// The passes that it affects. If empty, it may affect any.
    pub passes: &'static [&'static str],
    /// What it does.
    pub help: &'static str,
    /// Its value unless it is set.
    pub default: &'static str,
    /// The values that the fuzzer draws from. A repeated one is drawn more often.
    pub samples: &'static [&'static str],
    parse: fn(&mut Options, &str) -> Option<()>,
}

impl OptionInfo {
    /// The option called `name`.
    pub fn named(name: &str) -> Option<&'static Self> {
        OPTIONS.iter().find(|option| option.name == name)
    }
}

/// Why an option cannot be set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    /// There is no such option.
    #[error("there is no option `{0}`")]
    Name(String),
    /// The option does not take this value.
    #[error("`{value}` is not a value of `{name}`: {help}")]
    Value {
        /// The option.
        name: &'static str,
        /// What was given.
        value: String,
        /// What the option does.
        help: &'static str,
    },
}

/// A row is `field: Type = "default", "name", [passes], [samples], "help";`, for any `FromStr`.
macro_rules! options {
    ($($field:ident: $ty:ty = $default:literal, $name:literal, $passes:tt, $samples:tt,
       $help:literal;)*) => {
        /// The value of every option. The defaults are those of `-O2`.
        #[derive(Clone, Debug)]
        pub struct Options {
            $(#[doc = $help] pub(crate) $field: $ty,)*
        }

        static DEFAULTS: LazyLock<Options> = LazyLock::new(|| Options {
            $($field: $default.parse().ok().expect("a default is valid"),)*
        });

        /// Every option.
        pub static OPTIONS: &[OptionInfo] = &[$(OptionInfo {
            name: $name,
            passes: &$passes,
            help: $help,
            default: $default,
            samples: &$samples,
            parse: |options, value| value.parse().ok().map(|value| options.$field = value),
        },)*];
    };
}

options! {
    analyses: AnalysisSet = "none", "analyses", [],
        ["none", "none", "none", "all", "dominators+loops", "live-variables", "live-intervals"],
        "Analyses to compute before each pass that can keep them up to date: `none`, `all`, or \
         some of `dominators`, `loops`, `live-variables` and `live-intervals`, joined by `+`. \
         Live variables are computed before every pass, for their kill and dead flags.";
    index_gap: u32 = "1000000000", "index-gap", [], ["1000000000", "1000000000", "3", "0"],
        "How many instructions fit between two slot indexes before any is renumbered.";
    live_limit: u32 = "512", "live-limit", ["phi-elim", "two-address", "coalesce", "regalloc"],
        ["512", "512", "512", "512", "512", "512", "512", "512", "512", "512", "512", "0"],
        "How many registers may be live in the average block of a huge function. Past that, these \
         passes do as at -O0, since their time would grow with the square of its size.";
    fault: Injected = "none", "fault", [], [],
        "The mistake to inject, in a build with the `faults` feature.";

    // Generic code.
    switch_table_size: usize = "4", "switch-table-size", ["lower-switch"], ["2", "4", "4", "1000"],
        "The fewest ranges of cases that make a jump table.";
    switch_density: std::num::NonZeroU8 = "10", "switch-density", ["lower-switch"],
        ["10", "10", "40", "90"],
        "The least share of a jump table that its cases must fill, in percent.";
    switch_bit_tests: bool = "true", "switch-bit-tests", ["lower-switch"],
        ["true", "true", "true", "false"],
        "Whether nearby cases with few targets become bit tests.";
    regbank: crate::passes::regbank::Mode = "greedy", "regbank", ["regbank"], ["greedy", "fast"],
        "How banks are chosen: `fast` takes each instruction's default, and `greedy` the cheapest.";

    // Instruction selection.
    isel: crate::passes::isel::Selector = "dag", "isel", ["isel"], ["dag", "dag", "fast"],
        "The selector: `dag` or `fast`.";
    isel_fallback: bool = "true", "isel-fallback", ["isel"], [],
        "Whether the fast selector hands what it cannot select to the DAG selector, or fails.";
    isel_combine: bool = "true", "isel-combine", ["isel"], ["true", "true", "true", "false"],
        "Whether the DAG selector simplifies each graph before it selects.";
    isel_known_bits: bool = "true", "isel-known-bits", ["isel"], ["true", "true", "true", "false"],
        "Whether the DAG selector carries known bits across blocks and through PHIs.";
    isel_sink: bool = "true", "isel-sink", ["isel"], ["true", "false"],
        "Whether the DAG selector repeats comparisons and offsets in the blocks that can fold them.";
    isel_fold_loads: bool = "true", "isel-fold-loads", ["isel"], ["true", "true", "true", "false"],
        "Whether a load may become the memory operand of the instruction that uses it.";
    isel_fold_search: u32 = "256", "isel-fold-search", ["isel"], ["256", "256", "256", "4"],
        "How many nodes and edges the search for a cycle may visit before a fold is given up.";
    isel_pressure: u32 = "12", "isel-pressure", ["isel"], ["12", "12", "3", "0", "1000000"],
        "How many live values of one bank make the scheduler leave the order of the source.";

    // The shape of the graph, and leaving SSA form.
    tail_dup_size: usize = "2", "tail-dup-size", ["tail-dup", "late-tail-dup"],
        ["1", "2", "4", "8", "8", "20", "20"],
        "The most instructions that a copied block may hold, besides PHIs and debug markers. It \
         is at most 1 in a function that is optimised for size.";
    tail_dup_indirect_size: usize = "20", "tail-dup-indirect-size", ["tail-dup"], ["4", "20", "20"],
        "The same limit for a block that ends in an indirect jump or a jump table.";
    tail_dup_partial: bool = "false", "tail-dup-partial", ["tail-dup"], ["false", "true"],
        "Whether to copy a block although some of its predecessors cannot take it.";
    tail_dup_edges: usize = "256", "tail-dup-edges", ["tail-dup", "late-tail-dup"],
        ["2", "64", "256", "256"],
        "The most edges that copying one block may add.";
    phi_split: crate::passes::phi_elim::Splitting = "auto", "phi-split", ["phi-elim"],
        ["never", "auto", "all"],
        "Which critical edges get a block for their copies: `never`, `all`, or with `auto` those \
         where the copy could not be coalesced otherwise.";
    phi_share: bool = "true", "phi-share", ["phi-elim"], ["true", "true", "true", "false"],
        "Whether identical PHIs share one incoming register.";

    // Register allocation.
    reshape_ties: bool = "true", "reshape-ties", ["two-address"], ["true", "true", "false"],
        "Whether to commute an instruction, give it a three-address form or move it, to save a copy.";
    coalesce_by_value: bool = "true", "coalesce-by-value", ["coalesce"], ["true", "true", "false"],
        "Whether two registers may be joined although both are live, if they hold one value.";
    regalloc: crate::passes::regalloc::Allocator = "greedy", "regalloc", ["regalloc"],
        ["greedy", "greedy", "greedy", "fast"],
        "The allocator: `greedy` or `fast`.";
    regs: std::num::NonZeroU8 = "16", "regs", ["regalloc"],
        ["1", "2", "3", "4", "5", "6", "8", "12", "16", "16"],
        "How many registers of each bank to allocate, from 1 to 255. An instruction that cannot do \
         with so few borrows more for its own operands.";
    hints: bool = "true", "hints", ["regalloc"], ["true", "true", "true", "false"],
        "Whether to prefer the register at the other end of a copy.";
    locals_in_order: bool = "true", "locals-in-order", ["regalloc"], ["true", "true", "false"],
        "Whether intervals within one block are placed last and in order, rather than by length.";
    split: crate::passes::regalloc::Strategies = "all", "split", ["regalloc"],
        ["all", "all", "all", "all", "none", "region", "block+local", "block+instruction"],
        "How live ranges may be split: `none`, `all`, or some of `region`, `block`, `local` and \
         `instruction`, joined by `+`.";
    split_rounds: u8 = "2", "split-rounds", ["regalloc"], ["1", "2", "2", "3"],
        "How many times over the pieces of a live range may be split into regions.";
    split_effort: usize = "512", "split-effort", ["regalloc"], ["0", "512", "512"],
        "About how many blocks to weigh for one region split, over all the registers that are tried.";
    split_single_uses: bool = "false", "split-single-uses", ["regalloc"], ["false", "false", "true"],
        "Whether a lone instruction gets a piece of its own even if no wider class would take the rest.";
    rematerialise: bool = "true", "rematerialise", ["regalloc"], ["true", "true", "true", "false"],
        "Whether to compute a constant again rather than copy or spill it.";
    fold_spills: bool = "true", "fold-spills", ["regalloc"], ["true", "true", "true", "false"],
        "Whether an instruction may work on a spill slot in place of a reloaded register.";
    drop_spills: bool = "true", "drop-spills", ["regalloc"], ["true", "true", "true", "false"],
        "Whether to drop the spills of a value that its slot already holds, or move them to its def.";
    share_slots: bool = "true", "share-slots", ["regalloc"], ["true", "true", "true", "false"],
        "Whether values that are never live together may share a spill slot.";
    show_stages: bool = "true", "show-stages", ["regalloc"],
        ["true", "false", "false", "false", "false", "false", "false", "false"],
        "Whether the oracles also see the code between spilling and rewriting, with its intervals.";

    // Machine code.
    inline_bytes: u8 = "128", "inline-bytes", ["emit"], ["128", "128", "16", "0"],
        "The longest `memcpy` or `memset` that is loads and stores and not a call, up to 240.";
    layout_cold: bool = "true", "layout-cold", ["layout"], ["true", "true", "false"],
        "Whether blocks that rarely run go to the end of the function.";
    trust_dso_local: bool = "false", "trust-dso-local", ["emit"], ["true", "true", "false"],
        "Whether to reach a `dso_local` symbol directly. The object may then not link into a shared library.";
    static_tls: bool = "false", "static-tls", ["emit"], ["true", "false"],
        "Whether to reach thread-locals by the faster initial-exec model. `dlopen` may then refuse the library.";
    short_jumps: bool = "true", "short-jumps", ["emit"], ["true", "true", "true", "false"],
        "Whether a jump to a near block takes two bytes.";
}

impl Default for Options {
    fn default() -> Self {
        DEFAULTS.clone()
    }
}

impl Options {
    /// Sets the option called `name`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), OptionError> {
        let option = OptionInfo::named(name).ok_or_else(|| OptionError::Name(name.into()))?;
        let OptionInfo { name, help, .. } = *option;
        (option.parse)(self, value).ok_or_else(|| OptionError::Value {
            name,
            value: value.into(),
            help,
        })
    }
}
