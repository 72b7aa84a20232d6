//! Faults that the text form cannot hold, and those of a module as a whole.

use crate::{block, parse, verify};
use phizz_ir::{
    Base, Constant, Definition, EntityRef, Function, Module, Opcode, Operand, Relocation, SigRef,
    Slot, Symbol, Type, VReg,
};
use phizz_oracle::verifier::{Claims, Violation, verify_symbols};

const FUNCTION: &str = "
    function @f(%n: i8) -> i8 {
    entry:
      %a: i8 = copy %n
    done:
      return %a
    }";

fn edited(edit: impl FnOnce(&mut Function)) -> Violation {
    let mut module = parse(FUNCTION);
    edit(&mut module.functions[0]);
    verify(&module, &Claims::default()).unwrap_err()
}

fn returning(value: impl FnOnce(&mut Function) -> Operand) -> Violation {
    edited(|f| {
        let (value, last) = (value(f), f.all_insts().last().unwrap());
        f.inputs_mut(last)[0] = value;
    })
}

fn in_module(text: &str, edit: impl FnOnce(&mut Module)) -> Violation {
    let mut module = parse(&format!("{text}\n{FUNCTION}"));
    edit(&mut module);
    verify_symbols(&module).unwrap_err()
}

/// Edits the size of a table of two addresses, or its second address.
fn with_table(edit: impl FnOnce(&mut u64, &mut Relocation)) -> Violation {
    in_module("variable @v size 12 align 1 = \"ab\", at 0 i64 @f, at 8 i32 @f", |module| {
        let info = module.symbols.get_mut(Symbol::new(0));
        let Definition::Variable(table) = &mut info.definition else { unreachable!() };
        edit(&mut table.size, &mut table.initializer.as_mut().unwrap().relocations[1]);
    })
}

pub fn broken() -> Vec<(Violation, &'static str)> {
    let address = |base| move |f: &mut Function| f.constant(Constant::Address(base, 0));
    vec![
        (returning(|_| VReg::new(9).into()), "handle: %9 was never made"),
        (returning(address(Base::Slot(Slot::new(0)))), "handle: slot0 was never made"),
        (returning(address(Base::Symbol(Symbol::new(5)))), "handle: symbol5 is not in the module"),
        (
            edited(|f| f.set_opcode(f.last_inst(f.entry()).unwrap(), Opcode::Call(SigRef::new(0)))),
            "handle: sig0 is not a signature of this function",
        ),
        (
            returning(|f| f.constant(Constant::Bits(Type::I8, 256))),
            "constant: 0x100 does not fit in i8",
        ),
        (
            edited(|f| f.remove_edge(f.entry(), block(f, "done"))),
            "successors: entry leads to done, but does not list it as a successor",
        ),
        (
            edited(|f| f.add_edge(block(f, "done"), block(f, "done"))),
            "successors: done lists done as a successor, but does not lead there",
        ),
        (
            edited(|f| {
                let unplaced = f.make_block();
                f.add_edge(unplaced, block(f, "done"));
            }),
            "predecessors: done lists bb2 as a predecessor, which does not lead there",
        ),
        (in_module("", |m| m.functions.push(m.functions[0].clone())), "body: @f has two bodies"),
        (
            in_module("alias @a = @f", |m| {
                let alias = m.symbols.find("a").unwrap();
                m.symbols.define("b", Definition::Alias(alias, 0));
            }),
            "alias: in @b, the target @a is an alias too",
        ),
        (with_table(|size, _| *size = 1), "initializer: in @v, 2 bytes are given for a size of 1"),
        (
            with_table(|_, second| second.offset = 4),
            "initializer: in @v, the address at 4 starts before the last one ends",
        ),
        (
            with_table(|_, second| second.offset = u64::MAX),
            "initializer: in @v, the address at 18446744073709551615 runs past the size of 12",
        ),
        (
            in_module("variable @v size 8 align 8 = \"\", at 0 i64 blockaddress(@f, done)", |_| {}),
            "address-taken: in @v, the address of done is used, but it is not marked as taken",
        ),
        (
            in_module("function @other() -> ptr {\nreturn blockaddress(@f, done)\n}", |_| {}),
            "address-taken: the address of done is used, but it is not marked as taken",
        ),
    ]
}
