//! What the printer makes of odd names and broken functions.

use crate::round_trip::{SAMPLES, assert_same_text, read};
use phizz_ir::text::{Printer, listing, print_document, print_function, print_inst};
use phizz_ir::{
    Base, Block, Builder, Const, Constant, EntityRef, Inst, OpaqueRef, Opcode, Operand,
    OperandKind, PadRef, Position, SigRef, Slot, Symbol, Symbols, TargetOp, Type, VReg,
};

#[test]
fn any_names_come_back_distinct() {
    let odd = [
        "",
        "x",
        "x",
        "x.2",
        "x.2.2",
        "5",
        "007",
        "%5",
        "bb3",
        "bb03",
        "slot0",
        "undef",
        "dead",
        "kill",
        "nan",
        "align",
        "tied",
        "deleted",
        "unwind",
        "function",
        "clobbers",
        "blockaddress",
        "address_taken",
        ".L1",
        "a b",
        "a\"b\\",
        "a;b",
        "line\nbreak",
        "\0",
        "é",
        "i32",
        "size",
    ];
    let mut module = read("function @f() {}").module;
    let function = &mut module.functions[0];
    for name in odd.into_iter().chain(odd) {
        let block = function.add_block();
        let mut builder = Builder::at(function, Position::End(block));
        let value = builder.value(Opcode::ImplicitDef, Type::I8, &[]);
        builder.inst(Opcode::JumpTable, &[], &[value, block.into(), block.into()]);
        builder.jump(block);
        function.names_mut().blocks.insert(block, name.into());
        function.names_mut().vregs.insert(value.vreg().unwrap(), name.into());
        module.symbols.define(name, module.symbols[function.symbol].clone());
    }
    let again = read(&module.to_string()).module;
    assert_same_text(&again.to_string(), &module.to_string());
    assert_eq!(again.symbols, module.symbols);
    assert!(again.functions[0].same_code(&module.functions[0]));
}

#[test]
fn handles_out_of_range_are_shown() {
    let mut function = read("function @f() {}").module.functions.remove(0);
    let end = Position::End(function.entry());
    let inputs = [
        VReg::new(9).into(),
        Block::new(9).into(),
        Operand::new(OperandKind::Const(Const::new(9))),
        function.constant(Constant::Address(Base::Slot(Slot::new(9)), 0)),
        function.constant(Constant::Address(Base::Symbol(Symbol::new(9)), 0)),
        function.constant(Constant::Bits(Type::I1, 2)),
    ];
    for opcode in [
        Opcode::Call(SigRef::new(9)),
        Opcode::Opaque(OpaqueRef::new(9)),
        Opcode::LandingPad(PadRef::new(9)),
        Opcode::Target(TargetOp::new(9)),
    ] {
        function.insert(end, opcode, &inputs[..1], &inputs);
    }
    let rest = "%9, bb9, <const9>, slot9, <symbol9>, 0x2:i1";
    let expected = format!(
        "function <symbol0>() ssa {{
  deleted bb9
bb0:
  %9 = call <sig9> {rest}
  %9 = opaque <opaque9> {rest}
  %9 = landing_pad <pad9> {rest}
  %9 = <op9> {rest}
}}"
    );
    let symbols = Symbols::default();
    assert_same_text(&print_function(&symbols, &function), &expected);
    assert!(print_document(&symbols, &[&function], &[]).contains(&expected));
    assert_eq!(print_inst(&symbols, &function, Inst::new(99)), "<inst99>");
}

#[test]
fn machine_code_prints_without_its_target() {
    let mut module = read(SAMPLES[1]).module;
    module.functions.iter_mut().for_each(|function| function.target = None);
    assert!(module.to_string().contains("$0: i64 = call @g(kill $0: i64) clobbers(0)"));
}

#[test]
fn places_point_at_the_right_text() {
    for sample in SAMPLES {
        let document = read(sample);
        let symbols = &document.module.symbols;
        for (function, source_places) in document.module.functions.iter().zip(&document.places) {
            let (printer, (text, places)) =
                (Printer::new(symbols, function), listing(symbols, function));
            assert_eq!(text, print_function(symbols, function));
            for (text, places) in [(&*text, &places), (sample, source_places)] {
                assert!(text[places.function()].starts_with("function @"));
                for block in function.blocks() {
                    assert!(text[places.block(block)].starts_with(&(printer.block(block) + ":")));
                }
                for inst in function.all_insts() {
                    if places.inst(inst) == places.function() {
                        assert_eq!(function.opcode(inst), Opcode::Params);
                    } else {
                        assert_eq!(text[places.inst(inst)], printer.inst(inst));
                    }
                }
            }
        }
    }
}

#[test]
fn a_directive_stays_on_its_line() {
    let text = print_document(&Symbols::default(), &[], &[("note", "a\ntarget b"), ("flag", "")]);
    assert_eq!(text, "phizz 1\n!note a target b\n!flag\n");
}
