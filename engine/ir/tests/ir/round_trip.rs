//! Printing and reading undo each other.

use crate::operands::{boundaries, forms, random_value, seeded, types_with};
use phizz_ir::target::toy;
use phizz_ir::text::{Document, parse_document, print_document, quote, unquote};
use phizz_ir::{Builder, Module, Opcode, Position, Type};
use rand::RngExt;
use rand::seq::IndexedRandom;

/// These are written exactly as they are printed, so they pin the spellings.
pub const SAMPLES: [&str; 3] = [
    include_str!("samples/generic.pz"),
    include_str!("samples/machine.pz"),
    include_str!("samples/malformed.pz"),
];
const MANUAL: &str = include_str!("../../../../docs/text.md");

#[track_caller]
pub fn read(text: &str) -> Document {
    parse_document(text, &[toy()]).unwrap_or_else(|error| panic!("{}", error.render("test", text)))
}

pub fn write(document: &Document) -> String {
    let functions: Vec<_> = document.module.functions.iter().collect();
    let directives: Vec<_> = document.directives.iter().map(|d| (&*d.key, &*d.value)).collect();
    print_document(&document.module.symbols, &functions, &directives)
}

#[track_caller]
pub fn assert_same_text(ours: &str, expected: &str) {
    ours.lines().zip(expected.lines()).for_each(|(ours, expected)| assert_eq!(ours, expected));
    assert_eq!(ours.lines().count(), expected.lines().count());
}

/// The module must name no deleted block.
#[track_caller]
fn assert_round_trip(module: &Module) {
    let again = read(&module.to_string()).module;
    assert_same_text(&again.to_string(), &module.to_string());
    assert_eq!(again.symbols, module.symbols);
    assert_eq!(again.functions.len(), module.functions.len());
    for (ours, theirs) in again.functions.iter().zip(&module.functions) {
        assert!(ours.renumbered(|symbol| symbol).0 == theirs.renumbered(|symbol| symbol).0);
    }
}

#[test]
fn samples_print_as_they_are_written() {
    SAMPLES.iter().for_each(|sample| assert_same_text(&write(&read(sample)), sample));
    SAMPLES[..2].iter().for_each(|sample| assert_round_trip(&read(sample).module));
}

#[test]
fn the_examples_of_the_manual() {
    let examples = MANUAL.split("```pz").skip(1).map(|rest| rest.split("```").next().unwrap());
    let printed: Vec<String> = examples.map(|example| write(&read(example))).collect();
    assert_eq!(printed.len(), 5);
    printed.iter().for_each(|text| assert_same_text(&write(&read(text)), text));
}

#[test]
fn every_operation_with_constants_of_every_type() {
    let (mut module, mut random) = (read("function @f() {}").module, seeded());
    let function = &mut module.functions[0];
    let mut builder = Builder::at(function, Position::End(function.entry()));
    let types = types_with(&[1, 3, 16, 32, 64, 72, 128]);
    for form in forms(&types) {
        let name = <&str>::from(form.op);
        assert!(MANUAL.contains(&format!("`{name}`")) || MANUAL.contains(&format!("`{name}.")));
        for _ in 0..10 {
            let input = |&ty: &Type| match random.random_ratio(1, 3) {
                true => builder.value(Opcode::ImplicitDef, ty, &[]),
                false => builder.bits(ty, random_value(&mut random, ty)),
            };
            let inputs: Vec<_> = form.inputs.iter().map(input).collect();
            builder.value(Opcode::Op(form.op), form.result, &inputs);
        }
    }
    for (ty, bits) in types.iter().flat_map(|&ty| boundaries(ty).into_iter().map(move |b| (ty, b)))
    {
        let constant = builder.bits(ty, bits);
        builder.value(Opcode::Copy, ty, &[constant]);
    }
    assert_round_trip(&module);
}

#[test]
fn symbols_and_bodies_keep_their_orders() {
    let mut module = read("function @a() {}\nvariable @v size 1\nfunction @b() weak {}").module;
    module.functions.reverse();
    assert_round_trip(&module);
    module.functions.pop();
    assert_round_trip(&module);
}

/// A sample with a few of its tokens or bytes dropped, repeated or swapped for others.
fn mutant(random: &mut impl RngExt, sample: &str) -> String {
    let mut pieces: Vec<&str> = sample.split_inclusive([' ', '\n', '(', ')', ',', ':']).collect();
    for _ in 0..random.random_range(1..4) {
        let (index, other) =
            (random.random_range(0..pieces.len()), *pieces.choose(random).unwrap());
        match random.random_range(0..4) {
            0 => pieces[index] = "",
            1 => pieces[index] = other,
            2 => pieces.insert(index, other),
            _ => pieces[index] = &other[..other.floor_char_boundary(random.random_range(0..6))],
        }
    }
    let mut bytes = pieces.concat().into_bytes();
    if random.random_ratio(1, 4) {
        let index = random.random_range(0..bytes.len());
        bytes[index] = random.random();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn a_damaged_file_is_refused_or_round_trips() {
    let (mut random, mut accepted) = (seeded(), 0);
    for sample in SAMPLES.iter().cycle().take(6000) {
        let text = mutant(&mut random, sample);
        match parse_document(&text, &[toy()]) {
            Ok(document) => {
                let printed = write(&document);
                assert_same_text(&write(&read(&printed)), &printed);
                accepted += 1;
            }
            Err(error) => {
                assert!(text.get(error.span.clone()).is_some(), "{error:?}");
                assert!(error.render("test", &text).contains("test:"));
            }
        }
    }
    assert!(accepted > 300, "only {accepted} were accepted");
}

#[test]
fn quoting() {
    let text: String = ('\0'..='\u{17f}').chain("\u{2028}\u{feff}\u{202e}😀".chars()).collect();
    assert_eq!(unquote(&quote(&text)).unwrap(), text);
    assert_eq!(quote("é \"\\\n\0\u{202e}"), r#""é \"\\\n\00\E2\80\AE""#);
    for bad in ["", "a", "\"", r#""a\""#, r#""a" "b""#, r#""\q""#, r#""\0""#, r#""\FF""#] {
        assert!(unquote(bad).is_err(), "{bad}");
    }
}
