//! All that an object file needs is kept.

use super::read;
use phizz_ir::{Base, Definition, Linkage, Passing, Visibility};

#[test]
fn symbols_keep_how_they_link() {
    let imported = read(
        r#"$group = comdat any
        @counter = hidden thread_local global i32 7, section ".tdata.own", align 16
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @f, ptr null }]
        @g = weak alias void (ptr), ptr @f
        define linkonce_odr void @f(ptr byval({ i64, i8 }) %p) comdat($group) { ret void }"#,
    );
    let symbols = &imported.module.symbols;
    let symbol = |name| symbols.find(name).unwrap();
    let counter = &symbols[symbol("counter")];
    assert_eq!((counter.visibility, counter.align.bytes()), (Visibility::Hidden, 16));
    assert_eq!(counter.section.as_deref(), Some(".tdata.own"));
    assert!(
        matches!(&counter.definition, Definition::Variable(it) if it.thread_local && it.size == 4)
    );
    let f = &symbols[symbol("f")];
    assert_eq!((f.linkage, f.comdat.as_deref()), (Linkage::LinkonceOdr, Some("group")));
    assert_eq!(symbols[symbol("g")].definition, Definition::Alias(symbol("f"), 0));
    let constructor = symbols[symbol("llvm.global_ctors")].relocations()[0];
    assert_eq!((constructor.offset, constructor.target), (8, Base::Symbol(symbol("f"))));
    let passing = imported.module.functions[0].signature().params[0].passing;
    assert!(matches!(passing, Passing::ByValue { size: 16, .. }));
}

#[test]
fn what_is_unsupported_costs_one_function_and_is_named() {
    for (statement, reason) in [
        ("%x = fadd x86_fp80 undef, undef", "x86_fp80"),
        ("%x = add <vscale x 4 x i32> undef, undef", "vscale"),
        ("%x = add i5000 0, 0", "i5000"),
        ("call void asm sideeffect \"cpuid\", \"\"()", "cpuid"),
        ("call void @llvm.x86.sse2.mfence()", "llvm.x86.sse2.mfence"),
    ] {
        let imported = read(&format!(
            "define void @f() {{\n{statement}\nret void\n}}\ndefine void @g() {{ call void @f() ret void }}"
        ));
        let [skipped] = &imported.skipped[..] else { panic!("{statement}") };
        assert!(skipped.function == "f" && skipped.reason.contains(reason), "{skipped:?}");
        assert_eq!(imported.module.functions.len(), 1);
    }
}

#[test]
fn module_assembly_is_reported() {
    assert_eq!(read("module asm \"nop\"").omitted[0].item, "module asm");
}

#[test]
fn a_slot_keeps_its_number_when_an_earlier_one_was_deleted() {
    let imported = crate::read("define ptr @f() {\n %slot2 = alloca i32\n ret ptr %slot2\n}");
    let slots = &imported.module.functions[0].slots;
    assert_eq!(slots.values().map(|slot| slot.size).collect::<Vec<_>>(), [0, 0, 4]);
}

#[test]
fn a_count_of_bytes_stays_a_dynamic_object() {
    let imported = crate::read("define ptr @f() {\n %p = alloca i8, i64 32\n ret ptr %p\n}");
    assert!(imported.module.functions[0].slots.is_empty());
}
