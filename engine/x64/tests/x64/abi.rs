//! The calling convention.

use phizz_ir::{Definition, Signature, text};
use phizz_x64::abi::Location::{Buffer, Lane, Pair, Register, Stack};
use phizz_x64::abi::{Assignment, Place, TooLarge};
use phizz_x64::registers::*;

fn signature(written: &str) -> Signature {
    let module = text::parse(&format!("declare @f{written}")).unwrap();
    let Definition::Function(signature) = &module.symbols.iter().next().unwrap().1.definition
    else {
        unreachable!()
    };
    signature.clone()
}

fn assign(written: &str) -> Assignment {
    Assignment::of(&signature(written)).unwrap()
}

#[test]
fn a_wide_integer_that_does_not_fit_leaves_its_register_to_the_next() {
    let call = assign("(i128, i8, ptr, i32, i128, f32, i64, i64) -> i128");
    let registers = [Pair(RDI, RSI), Register(RDX), Register(RCX), Register(R8)];
    let rest = [Stack(0), Register(xmm(0)), Register(R9), Stack(16)];
    assert_eq!(call.params[..], [registers, rest].concat());
    assert_eq!((call.results[0], call.stack_bytes), (Pair(RAX, RDX), 24));
    let cells = call.param_places().filter(|place| matches!(place, Place::Cell(_)));
    assert!(cells.eq((0..3).map(|number| Place::Cell(cell(number).unwrap()))));
}

#[test]
fn objects_and_lanes_keep_their_alignment() {
    let call = assign(
        "(ptr byval(3, 1), ptr byval(40, 32), f32 lane(0, 3), f32 lane(1, 3), f32 lane(2, 3))",
    );
    let expected = [Stack(0), Stack(32), Lane(xmm(0), 0), Lane(xmm(0), 4), Lane(xmm(0), 8)];
    assert_eq!(call.params[..], expected);
    assert_eq!((call.align.bytes(), call.vector_registers), (32, 1));
}

#[test]
fn too_many_results_go_through_a_hidden_pointer() {
    let call = assign("(i32) -> (i8, i64, i16, i32)");
    assert_eq!(call.results[..], [Buffer(0), Buffer(8), Buffer(16), Buffer(20)]);
    assert_eq!((call.params[0], call.buffer_bytes), (Register(RSI), 24));
}

#[test]
fn a_signature_past_the_limit_is_refused() {
    let with = |count| Assignment::of(&signature(&format!("({})", vec!["i8"; count].join(", "))));
    assert!(with(6 + CELLS).is_ok());
    assert_eq!(with(7 + CELLS), Err(TooLarge));
}
