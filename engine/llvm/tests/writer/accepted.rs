//! What LLVM makes of the text.

use crate::{SHAPES, operations, parse};
use phizz_ir::Module;
use phizz_llvm::tools::Llc;
use phizz_llvm::{Dialect, Writer, write, write_as};
use std::time::Duration;

fn compile(llc: &Llc, text: &str) {
    let tool = llc.tool.with(["-O0", "-filetype=obj", "-relocation-model=pic", "-o", "-"]);
    let finished = tool.run(text.as_bytes(), Duration::from_secs(600)).unwrap();
    assert!(
        finished.succeeded() && finished.errors.is_empty(),
        "{tool}: {}\n{text}",
        finished.errors
    );
}

fn samples() -> [Module; 2] {
    [SHAPES, include_str!("symbols.pz")].map(parse)
}

#[test]
fn each_release_compiles_its_dialect_for_each_architecture() {
    for release in [14, 19, 22] {
        for architecture in ["x86_64", "aarch64", "riscv64"] {
            let llc =
                Llc::find(&format!("llc-{release} -mtriple={architecture}-linux-gnu")).unwrap();
            for module in samples() {
                compile(&llc, &write_as(&module, llc.dialect().unwrap()).unwrap());
            }
        }
    }
}

#[test]
fn the_default_dialect_suits_every_later_release() {
    for release in ["llc-19", "llc-22"] {
        let llc = Llc::find(release).unwrap();
        samples().iter().for_each(|module| compile(&llc, &write(module).unwrap()));
    }
}

#[test]
fn every_operation_compiles() {
    for release in ["llc-14", "llc-22"] {
        let llc = Llc::find(release).unwrap();
        compile(&llc, &write_as(&operations(), llc.dialect().unwrap()).unwrap());
    }
}

#[test]
fn modules_in_one_file_share_their_declarations() {
    let mut writer = Writer::new(Dialect::default());
    for name in ["f", "g"] {
        let module =
            parse(&format!("declare @h()\nfunction @{name}() {{\n call @h()\n trap\n return\n}}"));
        writer.add(&module.symbols, &module.functions).unwrap();
    }
    compile(&Llc::find("llc-22").unwrap(), &writer.finish());
}

#[test]
fn what_llvm_cannot_say_is_refused_by_name() {
    let refusal = |text: &str| write(&parse(text)).unwrap_err().to_string();
    assert_eq!(
        refusal("declare @g()\nalias @a = @g"),
        "cannot write `@a` as LLVM IR: an alias must name something that the module defines"
    );
    assert!(refusal("declare @llvm.mine()").contains("for intrinsics"));
    assert!(refusal("variable @v size 3 align 1 appending = \"a\"").contains("appending"));

    let mut module = parse("function @f(%a: i32) -> i32 {\n return %a\n}");
    let function = &mut module.functions[0];
    let last = function.last_inst(function.entry()).unwrap();
    let register = phizz_ir::EntityRef::new(0);
    function.inputs_mut(last)[0].kind =
        phizz_ir::OperandKind::Physical(register, phizz_ir::Type::I32);
    assert!(write(&module).unwrap_err().reason.contains("physical registers"));
}
