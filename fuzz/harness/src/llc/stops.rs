//! Where to stop `llc` to see its machine IR before and after a pass.

use crate::mir::Licence;
use phizz_llvm::tools::{Finished, Llc, Tool, ToolError};
use std::time::Duration;

/// The passes that never ask what an instruction computes, in the order in which they run.
pub const REARRANGING: [&str; 8] = [
    "regbankselect",
    "early-tailduplication",
    "phi-node-elimination",
    "register-coalescer",
    "greedy",
    "branch-folder",
    "tailduplication",
    "machine-cp",
];

/// The other passes that cannot be switched off, so that only their machine IR can give them away.
const INDISPENSABLE: [&str; 2] = ["twoaddressinstruction", "regallocfast"];

/// Flags that make a pass do more, by the name that `--llc-stress` knows them by.
pub const PRESETS: [(&str, &str); 10] = [
    ("tail-dup", "-tail-dup-size=10"),
    ("split-edges", "-phi-elim-split-all-critical-edges"),
    ("keep-edges", "-disable-phi-elim-edge-splitting"),
    ("early-intervals", "-early-live-intervals"),
    ("keep-phis", "-disable-lsr -disable-cgp"),
    ("regalloc", "-stress-regalloc=8"),
    ("split-size", "-split-spill-mode=size"),
    ("split-speed", "-split-spill-mode=speed"),
    ("subregisters", "-enable-subreg-liveness"),
    ("no-folding", "-disable-spill-fusing"),
];

/// The oldest release whose opcodes the targets' descriptions have.
const OLDEST: u32 = 19;
const GLOBAL_ISEL: [&str; 4] = ["irtranslator", "legalizer", "regbankselect", "instruction-select"];
/// `llc` counts as hung after this long, and a second more for each so many bytes of input.
const SECONDS: u64 = 60;
const BYTES_PER_SECOND: usize = 5000;

/// The runs of `llc` that show one pass.
#[derive(Clone, Debug)]
pub struct Stops {
    /// For each instance of the pass, the command that stops before it and the one that stops after.
    pub commands: Vec<[Tool; 2]>,
    /// What is known of the pass.
    pub licence: Licence,
}

impl Stops {
    /// [`Stops::find`], in the pipeline of the module's own target unless the flags name one.
    pub fn for_module(llc: &Llc, pass: &str, module: &str) -> Result<Self, ToolError> {
        let mut llc = llc.clone();
        let triple = module.lines().find_map(|line| {
            line.trim_start_matches(['\u{feff}', ' ', '\t'])
                .strip_prefix("target triple")?
                .split('"')
                .nth(1)
        });
        if let Some(triple) = triple.filter(|_| llc.flag("mtriple").or(llc.flag("march")).is_none())
        {
            llc.tool = llc.tool.with([format!("-mtriple={triple}")]);
        }
        Self::find(&llc, pass)
    }

    /// Finds `pass` in the pipeline of `llc`. `NAME,N` is its instance N, counted from 0.
    pub fn find(llc: &Llc, pass: &str) -> Result<Self, ToolError> {
        let mut llc = llc.clone();
        let name = pass.split(',').next().unwrap_or_default();
        if GLOBAL_ISEL.contains(&name) && llc.flag("global-isel").is_none() {
            let fallback =
                llc.flag("global-isel-abort").is_none().then_some("-global-isel-abort=2");
            llc.tool = llc.tool.with(["-global-isel"]).with(fallback);
        }
        Self::in_pipeline(&llc, &llc.pipeline()?, pass)
    }

    /// The passes of `pipeline` that a miscompile can be traced to, in the order in which they run.
    pub(super) fn for_blame(llc: &Llc, pipeline: &[String]) -> Vec<(&'static str, Self)> {
        let mut passes = [&REARRANGING[..], &INDISPENSABLE].concat();
        passes.sort_by_key(|pass| pipeline.iter().position(|it| it == pass));
        let found = |pass| Some((pass, Self::in_pipeline(llc, pipeline, pass).ok()?));
        passes.into_iter().filter_map(found).collect()
    }

    fn in_pipeline(llc: &Llc, pipeline: &[String], pass: &str) -> Result<Self, ToolError> {
        if llc.version < OLDEST {
            let problem =
                format!("is LLVM {}; machine IR is read from LLVM {OLDEST} on", llc.version);
            return Err(llc.tool.unusable(problem));
        }
        let (name, instance) =
            pass.split_once(',').map_or((pass, None), |(name, it)| (name, Some(it)));
        let start = pipeline
            .iter()
            .position(|it| it.ends_with("isel") || it == "irtranslator")
            .unwrap_or(0);
        let places =
            |name| (start..pipeline.len()).filter(|&at| pipeline[at] == name).collect::<Vec<_>>();
        let mut chosen = places(name);
        if chosen.is_empty() {
            let others: Vec<_> =
                REARRANGING.into_iter().filter(|it| !places(it).is_empty()).collect();
            let others = others.join(", ");
            return Err(llc
                .tool
                .unusable(format!("runs no machine pass `{name}`; try one of: {others}")));
        }
        let count = chosen.len();
        match instance.map(|it| it.parse().ok().filter(|&index: &usize| index < count)) {
            Some(Some(index)) => chosen = vec![chosen[index]],
            Some(None) => {
                return Err(llc
                    .tool
                    .unusable(format!("runs `{name}` {count} times, counted from 0")));
            }
            // The earlier allocators only take tiles or scalable vectors.
            None if matches!(name, "greedy" | "regallocfast") => {
                chosen.drain(..count - 1).for_each(drop)
            }
            None => {}
        }
        let stop = |when: &str, at: usize| {
            let instance = pipeline[..at].iter().filter(|&it| *it == pipeline[at]).count();
            llc.tool.with([format!("-stop-{when}={},{instance}", pipeline[at])])
        };
        // An allocator only chooses registers, and the rewriter puts them in the code.
        let last = |at: usize| {
            let next = (at + 1..pipeline.len())
                .find(|&it| matches!(&*pipeline[it], "greedy" | "virtregrewriter"));
            next.filter(|&it| name == "greedy" && pipeline[it] != name).unwrap_or(at)
        };
        Ok(Self {
            commands: chosen
                .into_iter()
                .map(|at| [stop("before", at), stop("after", last(at))])
                .collect(),
            licence: if REARRANGING.contains(&name) {
                Licence::Rearranges
            } else {
                Licence::Unknown
            },
        })
    }
}

/// Runs a command of [`Stops`] on a module. Its output is the machine IR.
pub fn snapshot(command: &Tool, module: &str) -> Result<Finished, ToolError> {
    let timeout = Duration::from_secs(SECONDS + (module.len() / BYTES_PER_SECOND) as u64);
    command.with(["-o", "-"]).run(module.as_bytes(), timeout)
}
