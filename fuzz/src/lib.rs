//! Connects a [`Target`] to libFuzzer or honggfuzz. `docs/fuzzing.md` lists the settings, which come
//! from the environment because the command line is the fuzzer's.

pub use phizz_harness::targets::Target;

use anyhow::{Context, Result, anyhow};
use phizz_harness::targets::{Crash, Runner};
use phizz_harness::{Campaign, CaseFile, Engine, Identity, Plan};
use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// Instrumented passes are slow, and fuzzers often share their cores.
const PASS_TIMEOUT: Duration = Duration::from_secs(20);

/// Defines the entry point of a fuzz target, for whichever fuzzer it is built for.
#[macro_export]
macro_rules! target {
    ($target:ident) => {
        #[cfg(libfuzzer)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $crate::check($crate::Target::$target, bytes));

        #[cfg(honggfuzz)]
        fn main() {
            loop {
                honggfuzz::fuzz(|bytes| $crate::check($crate::Target::$target, bytes));
            }
        }

        #[cfg(not(fuzzing))]
        fn main() {
            eprintln!("build `{}` with `cargo fuzz` or `cargo hfuzz`", $crate::Target::$target);
            std::process::exit(2);
        }
    };
}

thread_local! {
    static RUNNER: RefCell<Option<Runner>> = const { RefCell::new(None) };
}

/// Checks one input. If it fails, this prints the reduced case and aborts, for the fuzzer to see.
pub fn check(target: Target, bytes: &[u8]) {
    let start = || {
        runner(target).unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            std::process::exit(2)
        })
    };
    let Err(mut crash) =
        RUNNER.with_borrow_mut(|runner| runner.get_or_insert_with(start).run(bytes))
    else {
        return;
    };
    eprintln!("\n{crash}");
    if let (Crash::Finding(finding), Some(out)) = (&mut crash, setting("PHIZZ_OUT"))
        && let Err(error) = finding.save(Path::new(&out))
    {
        eprintln!("error: {error}");
    }
    std::process::abort();
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn runner(target: Target) -> Result<Runner> {
    let list = |name| {
        setting(name).iter().flat_map(|list| list.split(',')).map(String::from).collect::<Vec<_>>()
    };
    let mut plan = Plan::new(list("PHIZZ_PASSES"));
    for option in list("PHIZZ_OPTIONS") {
        let (name, value) =
            option.split_once('=').context("PHIZZ_OPTIONS is a list of NAME=VALUE")?;
        plan.options.push((name.to_owned().into(), value.to_owned().into()));
    }
    let plan = setting("PHIZZ_FAULT").iter().fold(plan, |plan, fault| plan.with_fault(fault));
    let mut runner = Runner::new(target, plan, PASS_TIMEOUT)?;
    runner.known =
        setting("PHIZZ_KNOWN").map_or(Ok(Vec::new()), |folder| known_findings(&folder))?;
    Ok(runner)
}

fn known_findings(folder: &str) -> Result<Vec<Identity>> {
    let (campaign, mut known) = (Campaign::new(Engine), Vec::new());
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "pz") {
            let (name, text) = (path.display().to_string(), std::fs::read_to_string(&path)?);
            let file =
                CaseFile::parse(&text).map_err(|error| anyhow!(error.render(&name, &text)))?;
            let findings = campaign.replay(&name, &Arc::new(file))?.findings;
            known.extend(findings.into_iter().map(|finding| finding.failure.identity));
        }
    }
    Ok(known)
}
