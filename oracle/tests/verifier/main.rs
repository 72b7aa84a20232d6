//! The verifier against functions that break each rule, and against the plain definitions.

mod allocations;
mod claims;
mod definitions;
mod edits;
mod garbage;
mod rules;
mod scale;

use phizz_ir::target::toy;
use phizz_ir::text::parse_document;
use phizz_ir::{Block, Function, Module, VReg};
use phizz_oracle::verifier::{Claims, Verifier, Violation};

fn parse(text: &str) -> Module {
    parse_document(text, &[toy()]).unwrap().module
}

/// Verifies the last function of `module`.
fn verify(module: &Module, claims: &Claims) -> Result<(), Violation> {
    let function = module.functions.last().unwrap();
    Verifier::default().verify_with_claims(&module.symbols, function, claims)
}

fn block(function: &Function, name: &str) -> Block {
    *function.names().blocks.iter().find(|(_, given)| &***given == name).unwrap().0
}

fn vreg(function: &Function, name: &str) -> VReg {
    *function.names().vregs.iter().find(|(_, given)| &***given == name).unwrap().0
}
