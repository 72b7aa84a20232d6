//! Puts a PHI elimination of your own under test: first with each of the two textbook mistakes,
//! and then with neither.
//!
//! Run it with `cargo run --release --example phi_elimination`.

use phizz::generator::Features;
use phizz::ir::text::print_function;
use phizz::ir::{Block, Builder, Function, Opcode, Operand, Position, Properties};
use phizz::{Campaign, CampaignError, Generated, Summary, UserPass};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mistake {
    /// The copies go at the end of the predecessor, where its other edges run them too.
    LostCopy,
    /// The copies of one edge run one after another, though PHIs act in parallel.
    Swap,
}

/// Replaces each PHI by a copy into its result on every edge that leads to it.
fn eliminate_phis(function: &mut Function, mistake: Option<Mistake>) {
    for block in function.blocks().collect::<Vec<_>>() {
        let phis: Vec<_> = function.phis(block).collect();
        if phis.is_empty() {
            continue;
        }
        for predecessor in function.predecessors(block).to_vec() {
            let copies: Vec<(Operand, Operand)> = phis
                .iter()
                .map(|&phi| (function.defs(phi)[0], function.phi_value(phi, predecessor).unwrap()))
                .collect();
            let home = match mistake {
                Some(Mistake::LostCopy) => predecessor,
                _ => split_edge(function, predecessor, block),
            };
            let mut builder = Builder::at(function, function.before_terminators(home));
            if mistake == Some(Mistake::Swap) {
                for (result, value) in copies {
                    builder.copy(result, value);
                }
            } else {
                copy_in_parallel(&mut builder, copies);
            }
        }
        phis.into_iter().for_each(|phi| function.remove_inst(phi));
    }
    function.update_edges();
    function.properties = Properties::PHI_FREE;
}

/// Reads every value before it writes any result.
fn copy_in_parallel(builder: &mut Builder<'_>, mut copies: Vec<(Operand, Operand)>) {
    for (_, value) in &mut copies {
        *value = builder.value(Opcode::Copy, builder.type_of(*value), &[*value]);
    }
    for (result, temporary) in copies {
        builder.copy(result, temporary);
    }
}

/// Gives the edge a block of its own.
fn split_edge(function: &mut Function, from: Block, to: Block) -> Block {
    if function.fall_through(from) == Some(to) {
        Builder::at(function, Position::End(from)).jump(to);
    }
    let middle = function.add_block();
    Builder::at(function, Position::End(middle)).jump(to);
    let terminators: Vec<_> =
        function.insts(from).filter(|&inst| function.is_terminator(inst)).collect();
    for terminator in terminators {
        for input in
            function.inputs_mut(terminator).iter_mut().filter(|input| input.block() == Some(to))
        {
            *input = middle.into();
        }
    }
    middle
}

fn fuzz(seed: u64, mistake: Option<Mistake>) -> Result<Summary, CampaignError> {
    let mut campaign = Campaign::new(UserPass::new("my-phi-elim", move |function| {
        eliminate_phis(function, mistake)
    }));
    campaign.stop_at_first_finding = true;

    // The pass knows nothing of edges that leave mid-block or cannot be split.
    let mut cases = Generated::new(seed, 5000);
    cases.settings.features -= Features::UNWINDING
        | Features::ASM_GOTO
        | Features::INDIRECT_JUMPS
        | Features::TERMINATOR_VALUES;
    campaign.fuzz(cases, |_| {})
}

fn main() -> Result<(), CampaignError> {
    for mistake in [Some(Mistake::LostCopy), Some(Mistake::Swap), None] {
        let summary = fuzz(0, mistake)?;
        println!(
            "== {} ==",
            mistake.map_or("No mistake".to_owned(), |mistake| format!("{mistake:?}"))
        );
        let Some(finding) = summary.findings.first() else {
            println!("no finding in {} cases", summary.tally.cases);
            continue;
        };
        let case = &finding.case;
        println!(
            "found and reduced to {} instructions in {:.0?}",
            case.function.size(),
            summary.elapsed
        );
        println!("{}\n\n{}", finding.failure, print_function(&case.symbols, &case.function));
    }
    Ok(())
}

#[test]
fn each_mistake_is_found_and_reduced() {
    for (seed, mistake) in
        (0..5).flat_map(|seed| [(seed, Mistake::LostCopy), (seed, Mistake::Swap)])
    {
        let summary = fuzz(seed, Some(mistake)).unwrap();
        let finding = &summary.findings[0];
        assert_eq!(finding.failure.identity.kind, phizz::Kind::Miscompile);
        let text = finding.print(None);
        assert!(finding.case.function.size() <= 12 && !text.contains("shift_branch"), "{text}");
    }
}

#[test]
fn the_mended_pass_is_clean() {
    let summary = fuzz(0, None).unwrap();
    assert_eq!((summary.tally.cases, summary.findings.len()), (5000, 0));
}
