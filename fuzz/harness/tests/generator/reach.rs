//! The cases reach every shape, operation and width, and their inputs take their edges.

use crate::for_each_case;
use phizz_harness::generator::Settings;
use phizz_harness::shapes::{Shape, ShapeFinder};
use phizz_ir::{Block, Function, Op, Opcode};
use phizz_oracle::interpreter::{Coverage, Image, Interpreter, Job, Trace};
use std::collections::HashSet;
use strum::IntoEnumIterator;

fn reachable_blocks(function: &Function) -> Vec<Block> {
    let mut found = vec![function.entry()];
    let mut seen = HashSet::from([function.entry()]);
    let mut next = 0;
    while let Some(&block) = found.get(next) {
        found.extend(function.successors(block).iter().filter(|&&to| seen.insert(to)));
        next += 1;
    }
    found
}

#[test]
fn every_shape_is_common() {
    const CASES: u64 = 4000;
    let (mut finder, mut counts) = (ShapeFinder::default(), [0; Shape::COUNT]);
    for_each_case(1, CASES, Settings::default(), |case| {
        let shapes = finder.measure(&case.module.functions[0]);
        shapes.iter().for_each(|shape| counts[shape as usize] += 1);
    });
    for shape in Shape::iter() {
        let count = counts[shape as usize];
        println!("{shape} {count}");
        assert!(count >= CASES / 200, "{count} of {CASES} cases have {shape}");
    }
}

#[test]
fn every_operation_and_width_occurs() {
    let (mut ops, mut widths) = (HashSet::new(), HashSet::new());
    for_each_case(2, 8000, Settings::default(), |case| {
        let function = &case.module.functions[0];
        for inst in function.all_insts() {
            if let Opcode::Op(op) = function.opcode(inst) {
                ops.insert(op);
                widths.extend(function.type_of(function.defs(inst)[0]).map(|ty| ty.bits()));
            }
        }
    });
    assert_eq!(Op::all().filter(|op| !ops.contains(op)).collect::<Vec<_>>(), []);
    assert_eq!((1..=128).filter(|bits| !widths.contains(bits)).collect::<Vec<_>>(), []);
}

#[test]
fn inputs_take_the_edges_and_sizes_are_as_asked() {
    let (mut interpreter, mut trace) = (Interpreter::default(), Trace::default());
    let mut coverage = Coverage::default();
    for (size, count) in [(100, 2000), (2000, 60), (20, 2000)] {
        let (mut edges, mut taken, mut instructions, mut steps) = (0, 0, 0, 0);
        for_each_case(5, count, Settings { size, ..Settings::default() }, |case| {
            let (function, image) = (&case.module.functions[0], Image::new(&case.module.symbols));
            coverage.reset(function);
            for input in &case.inputs {
                let job = Job { image: &image, function, input };
                interpreter.run_source(job, u64::MAX, &mut trace, &mut coverage);
                steps += trace.steps;
            }
            taken += coverage.edges();
            for block in reachable_blocks(function) {
                edges += function.successors(block).len();
                instructions += function.insts(block).filter(|&at| function.is_counted(at)).count();
            }
        });
        let mean = instructions / count as usize;
        println!("size {size}: mean {mean}, {taken} of {edges} edges, {} steps", steps / count);
        assert!(100 * taken >= 90 * edges, "{taken} of {edges} edges at size {size}");
        assert!(mean.abs_diff(size) <= size / 8, "the mean is {mean} at size {size}");
    }
}
