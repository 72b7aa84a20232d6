//! The files that show a finding without phizz: the case as LLVM IR, and a script that runs it.

use super::batch::{begin, cases_text};
use super::modules::{driver, linked_name};
use super::step::{Action, Step};
use super::toolchain::{RUNTIME, RUNTIME_FLAGS, Toolchain};
use super::trial::{Performance, Stage, Trial};
use crate::{Attachment, Evidence, Finding};
use phizz_oracle::interpreter::{Datum, Typed};

pub fn files(toolchain: &Toolchain, finding: &Finding) -> Option<Vec<Attachment>> {
    let trial = Trial::new(&finding.case, &mut Stage::default()).ok()?;
    let performance = match finding.failure.evidence {
        Evidence::Behaviour { input, .. } => trial.performances.iter().find(|it| it.index == input),
        Evidence::Message(_) => None,
    };
    let llc = &toolchain.llc.tool;
    let call =
        performance.map(|it| format!("\n  call:     {}", call(&trial, it))).unwrap_or_default();
    let summary = format!("{}{call}\n  command:  {llc}", finding.failure);
    let code = comment(';', &summary) + &cases_text(toolchain, &[&trial]).ok()?;

    let mut script = format!(
        "#!/bin/sh\n{}# This exits with 0 once the bug is fixed.\nset -e\n",
        comment('#', &summary)
    );
    script += "folder=$(mktemp -d)\ntrap 'rm -r \"$folder\"' EXIT\n\n";
    script += &document("case.ll", &code);
    let mut commands =
        vec![format!("{llc} -filetype=obj \"$folder/case.ll\" -o \"$folder/case.o\"")];
    if let Some(performance) = performance {
        let steps =
            [&[begin(toolchain, 0)], &performance.script.steps[..], &[Step::of(Action::End)]]
                .concat();
        let steps: String = steps
            .iter()
            .enumerate()
            .map(|(number, step)| format!("/* {number} */ {},\n", step.in_c()))
            .collect();
        script += &document("driver.ll", &driver(&[&trial], toolchain.dialect).ok()?.0);
        script += &(document("steps.h", &steps) + &document("runtime.c", RUNTIME));
        let (cc, flags) = (toolchain.cc.with(RUNTIME_FLAGS), toolchain.link_flags.join(" "));
        commands.extend([
            format!("{} -filetype=obj \"$folder/driver.ll\" -o \"$folder/driver.o\"", toolchain.plain_llc),
            format!("(cd \"$folder\" && {cc} -DSCRIPT='\"steps.h\"' case.o driver.o runtime.c -o case {flags})"),
            format!("(cd \"$folder\" && {})", toolchain.launcher("./case")),
        ]);
    }
    script += &(commands.join("\n") + "\n");
    Some(vec![
        Attachment { extension: "ll", text: code },
        Attachment { extension: "sh", text: script },
    ])
}

fn call(trial: &Trial<'_>, performance: &Performance) -> String {
    let (case, params) = (&*trial.case, &trial.case.function.signature().params);
    let argument = |(index, param): (u32, &phizz_ir::Param)| {
        Typed { ty: param.ty, datum: Datum::defined(performance.input.argument(index, param.ty)) }
            .to_string()
    };
    let arguments: Vec<_> = (0..).zip(params).map(argument).collect();
    format!("@{}({})", linked_name(case, case.function.symbol, 0), arguments.join(", "))
}

fn comment(mark: char, text: &str) -> String {
    text.split(['\n', '\r']).map(|line| format!("{mark} {line}\n")).collect()
}

/// A command that writes a file. No line of LLVM IR or of our C is the word that ends it.
fn document(name: &str, text: &str) -> String {
    format!("cat > \"$folder/{name}\" <<'END_OF_FILE'\n{text}END_OF_FILE\n\n")
}
