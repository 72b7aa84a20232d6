//! Compiles the selector's rules, so that no run of the compiler has to.
//!
//! Each `.rules` file is unrolled by [`template`], read by [`syntax`], checked by [`typing`] and
//! compiled by [`matcher`]. Then [`output`] writes all of it as static tables.

#[path = "../src/passes/isel/rules/form.rs"]
mod form;
#[path = "../src/passes/isel/rules/operator.rs"]
#[expect(dead_code, reason = "some of it is only for matching")]
mod operator;
#[path = "../src/passes/isel/rules/steps.rs"]
#[expect(dead_code, reason = "some fields are only printed here")]
mod steps;

mod matcher;
mod output;
mod syntax;
mod template;
mod typing;

use form::Table;
use std::error::Error;
use std::path::PathBuf;
use strum::IntoEnumIterator;

fn main() -> Result<(), Box<dyn Error>> {
    let mut output = output::Output::default();
    for table in Table::iter() {
        let path = format!("src/passes/isel/rules/{}.rules", <&str>::from(table));
        println!("cargo::rerun-if-changed={path}");
        let mut rules = Vec::new();
        template::unroll(&std::fs::read_to_string(&path)?, |line| {
            let rule = syntax::parse_entry(line.text)
                .and_then(|entry| typing::check(table, &entry, line.default_type));
            match rule {
                Ok(rule) => rules.push(rule),
                Err(why) => println!("cargo::error={path}:{}: {why}", line.number),
            }
        });
        output.add_table(&rules, &matcher::Matcher::new(&rules));
    }
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    Ok(std::fs::write(folder.join("rules.rs"), output.finish())?)
}
