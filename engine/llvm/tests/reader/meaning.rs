//! What is read computes what the text says.

use super::{PROGRAMS, read, run};
use std::process::Command;

/// Each test function of `programs.ll`, with the result that its comment gives.
fn programs() -> impl Iterator<Item = (&'static str, &'static str)> {
    PROGRAMS.split("\ndefine i64 @").skip(1).map(|body| {
        let result = body.split_once("; gives ").unwrap().1.lines().next().unwrap();
        (body.split_once('(').unwrap().0, result)
    })
}

#[test]
fn programs_give_their_results_however_the_file_is_saved() {
    let windows = format!("\u{feff}{}", PROGRAMS.replace('\n', "\r\n").replace("  ", "\t"));
    for imported in [PROGRAMS, &windows].map(read) {
        assert_eq!(imported.module.functions.len(), programs().count());
        for (name, result) in programs() {
            assert_eq!(run(&imported, name, &[]), result, "{name}");
        }
    }
}

#[test]
fn llvm_agrees_with_those_results() {
    let mut text = format!("{PROGRAMS}\n@line = constant [5 x i8] c\"%ld\\0A\\00\"\n");
    text += "declare i32 @printf(ptr, ...)\ndefine i32 @main() {\n";
    for (name, _) in programs() {
        text += &format!("%{name} = call i64 @{name}()\n");
        text += &format!("call i32 (ptr, ...) @printf(ptr @line, i64 %{name})\n");
    }
    let file = tempfile::NamedTempFile::with_suffix(".ll").unwrap();
    std::fs::write(&file, text + "ret i32 0\n}\n").unwrap();
    let output = Command::new("lli-22").arg("-O0").arg(file.path()).output().expect("lli-22 runs");
    let expected: String = programs().map(|(_, result)| format!("{result}\n")).collect();
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
}

#[test]
fn functions_that_llvm_miscompiles_give_the_right_values() {
    for (text, argument, result) in [
        (include_str!("cases/taildup_phi_chain.ll"), 1, "70071"),
        (include_str!("cases/phielim_shared_copy.ll"), 1, "8"),
        (include_str!("cases/phielim_shared_copy.ll"), 2, "109"),
        (include_str!("cases/lrshrink_landingpad.ll"), 0, "211"),
        (include_str!("cases/stackcolor_setjmp.ll"), 42, "42"),
    ] {
        assert_eq!(run(&read(text), "f", &[argument]), result);
    }
}

#[test]
fn both_forms_of_debug_information_become_markers() {
    for marker in [
        "#dbg_value(i32 %x, !0, !DIExpression(), !0)",
        "call void @llvm.dbg.value(metadata i32 %x, metadata !0, metadata !DIExpression()), !dbg !0",
    ] {
        let imported =
            read(&format!("define i32 @f(i32 %x) {{\n{marker}\nret i32 %x\n}}\n!0 = !{{}}"));
        let function = &imported.module.functions[0];
        assert_eq!(function.all_insts().filter(|&it| function.opcode(it).is_debug()).count(), 1);
        assert_eq!(run(&imported, "f", &[4]), "4");
    }
}

#[test]
fn an_instruction_knows_its_text() {
    let text = "define i8 @f(i8 %x) {\n  %y = mul i8 %x, 3\n  ret i8 %y\n}";
    let imported = read(text);
    let multiply = imported.module.functions[0].all_insts().nth(1).unwrap();
    assert_eq!(&text[imported.sources[0].inst_span(multiply).unwrap()], "%y = mul i8 %x, 3");
}

#[test]
fn threads_change_neither_the_module_nor_the_error() {
    let function =
        |n| format!("define i32 @f{n}(i32 %x) {{\n  %y = mul i32 %x, {n}\n  ret i32 %y\n}}\n");
    let text: String = (0..10_000).map(function).collect();
    let read =
        |text: &str, jobs: usize| phizz_llvm::read_in_parallel(text, jobs.try_into().unwrap());
    assert!(read(&text, 3).unwrap().module.functions == read(&text, 1).unwrap().module.functions);
    let broken = text.replace("99\n  ret i32 %y", "99\n  ret i32 %z");
    assert_eq!(read(&broken, 3).unwrap_err(), read(&broken, 1).unwrap_err());
}
