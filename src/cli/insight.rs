//! `--stats` and `--draw`: looking inside the passes while they compile.

use super::output;
use anyhow::{Context as _, Result};
use phizz::codegen::{Context, Pass, Watcher};
use phizz::ir::{Function, Symbols};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The longest piece of a function's name that goes into a file's name.
const MAX_NAME_BYTES: usize = 100;

#[derive(clap::Args, Default)]
pub struct Insight {
    /// Print how often each behaviour of the passes occurred, to standard error
    #[arg(long)]
    stats: bool,
    /// Write a Graphviz file for each phase of each instruction-selection graph to this folder
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
    /// Draw only this function
    #[arg(long, value_name = "NAME", requires = "draw")]
    draw_function: Option<String>,
}

/// Each drawing's name and text.
#[derive(Default)]
struct Drawings(Vec<(String, String)>);

impl Watcher for Drawings {
    fn drawing(&mut self, name: std::fmt::Arguments<'_>, dot: &dyn Fn() -> String) {
        self.0.push((name.to_string(), dot()));
    }
}

impl Insight {
    pub fn is_drawing(&self) -> bool {
        self.draw.is_some()
    }

    /// Checks that the function to draw is one of `functions`.
    pub fn check(&self, symbols: &Symbols, functions: &[Function]) -> Result<()> {
        let Some(wanted) = &self.draw_function else { return Ok(()) };
        let found = functions.iter().find(|function| symbols.name(function.symbol) == wanted);
        found.map(drop).with_context(|| format!("there is no function `{wanted}` to draw"))
    }

    /// Runs one pass, and saves what it draws.
    pub fn run(
        &self,
        context: &mut Context,
        pass: &'static Pass,
        symbols: &Symbols,
        function: &mut Function,
    ) -> Result<()> {
        let name = symbols.name(function.symbol);
        let is_wanted = self.draw_function.as_deref().is_none_or(|wanted| wanted == name);
        let Some(folder) = self.draw.as_ref().filter(|_| is_wanted) else {
            return Ok(context.run(pass, symbols, function)?);
        };
        let mut drawings = Drawings::default();
        let outcome = context.run_watched(pass, symbols, function, &mut drawings);
        // The symbol's number keeps apart the names that look alike once they are made safe.
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let mut stem: String = name.chars().map(safe).take(MAX_NAME_BYTES).collect();
        if stem != name {
            stem += &format!("-{}", function.symbol.as_u32());
        }
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        for (drawing, dot) in drawings.0 {
            output::write_result(Some(&folder.join(format!("{stem}.{drawing}.dot"))), &dot)?;
        }
        Ok(outcome?)
    }

    /// Prints the counters of `contexts` that are not zero, if they were asked for.
    pub fn report<'c>(&self, contexts: impl IntoIterator<Item = &'c mut Context>) {
        if !self.stats {
            return;
        }
        let mut totals = BTreeMap::<&str, u64>::new();
        for (name, count) in contexts.into_iter().flat_map(|context| context.stats().iter()) {
            *totals.entry(name).or_default() += count;
        }
        totals.retain(|_, count| *count != 0);
        output::message(super::report::counter_table(&totals));
    }
}
