//! The prover's flags, and what `fuzz` and `check` say about proofs.

use super::output::{self, counted, percent};
use anyhow::{Context, Result, bail};
use phizz::proofs::{ProofTally, Proofs};
use serde_json::{Value, json};
use std::path::PathBuf;

/// How many functions without a proof are listed for people.
const LISTED: usize = 10;

#[derive(clap::Args)]
pub struct SolverFlags {
    /// Save each query that takes Z3 in this folder, as SMT-LIB text
    #[arg(long, value_name = "DIR")]
    emit_smt: Option<PathBuf>,
    /// How much Z3 may spend on one query, in its own units; 0 leaves it out [default: 4000000, about a second]
    #[arg(long, value_name = "N")]
    z3_limit: Option<u32>,
}

impl SolverFlags {
    pub fn are_given(&self) -> bool {
        self.emit_smt.is_some() || self.z3_limit.is_some()
    }

    pub fn proofs(&self) -> Result<Proofs> {
        if let Some(folder) = &self.emit_smt {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        let limit = self.z3_limit.unwrap_or(Proofs::default().limit);
        Ok(Proofs { limit, queries: self.emit_smt.clone() })
    }
}

/// Adds the fields of a campaign that made proofs.
pub fn add_json(tally: &ProofTally, object: &mut Value) {
    object["proved"] = tally.proved.into();
    object["unknown"] = tally.unknown.into();
    object["unknown_by_pass"] = json!(tally.unknown_by_pass);
    object["unproved"] = json!(tally.unproved);
}

/// Lists what was not proved, and counts what was.
pub fn show(tally: &ProofTally, noun: &str, json: bool) -> Result<()> {
    if let Some(error) = &tally.save_error {
        bail!("cannot save a query: {error}");
    } else if json {
        return Ok(());
    }
    for unproved in tally.unproved.iter().take(LISTED) {
        output::line(format_args!(
            "unknown: {} on {}: {}",
            unproved.pass, unproved.function, unproved.reason
        ))?;
    }
    let all = tally.proved + tally.unknown;
    let by_pass: Vec<String> =
        tally.unknown_by_pass.iter().map(|(pass, count)| format!("{pass} on {count}")).collect();
    output::line(format_args!(
        "proved every pass on {} of {} ({}){}{}\n",
        indicatif::HumanCount(tally.proved),
        counted(all, noun),
        percent(tally.proved, all),
        if by_pass.is_empty() { "" } else { "; unknown: " },
        by_pass.join(", "),
    ))
}
