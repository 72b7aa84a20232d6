//! The commands in the README and in `docs/`, and the links between those pages.

use crate::support::Sandbox;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PROGRAM: &str =
    "int main(int n) {\n  int sum = 0;\n  while (n > 0) sum += sum ^ n--;\n  return sum;\n}\n";

fn pages() -> Vec<(PathBuf, String)> {
    let docs =
        std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|it| it.unwrap().path());
    let paths = docs.chain([Path::new(ROOT).join("README.md")]);
    paths
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap().replace('\r', "")))
        .collect()
}

/// The code blocks of `page` that are in `language`.
fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A folder with the files that the manual's commands name.
fn workplace() -> Sandbox {
    let sandbox = Sandbox::with("program.c", PROGRAM);
    sandbox.tool(&format!(
        "set -e; mkdir -p build/bin corpus fuzz/corpus; root={}
         cp -r \"$root/examples\" .; cp -r \"$root/corpus/phi-elim\" \"$root/corpus/regalloc2\" corpus
         ln -s \"$(command -v llc-22)\" build/bin/llc
         clang-22 -w -O1 -S -emit-llvm program.c
         for name in f real before after; do cp program.ll $name.ll; done
         llc-22 program.ll -stop-before=phi-node-elimination -o before.mir
         llc-22 program.ll -stop-after=phi-node-elimination -o after.mir",
        shlex::try_quote(ROOT).unwrap()
    ));
    sandbox
}

/// The arguments of a `phizz` command, with a budget that a test can afford.
fn hasty(words: &[String]) -> String {
    let mut kept = Vec::new();
    let mut rest = words.iter().map(String::as_str);
    while let Some(word) = rest.next() {
        match word {
            "--time" | "--cases" | "--size" => drop(rest.next()),
            _ => kept.push(word),
        }
    }
    kept.extend(match kept[0] {
        "fuzz" => &["--cases", "3", "--size", "20", "--no-reduce"][..],
        "distill" => &["--cases", "3", "--passes", "split-edges"],
        "faults" => {
            &["--fault", "phi-lost-copy", "--passes", "phi-elim", "--size", "30", "--seed", "1"]
        }
        _ => &[],
    });
    shlex::try_join(kept).unwrap()
}

/// Commands that build, install or run for minutes must at least name what exists.
fn check_names(words: &[String]) {
    let exists = |path: &str| Path::new(ROOT).join(path).exists();
    assert!(!words[0].contains('/') || exists(&words[0]), "{words:?}");
    for pair in words.windows(2).filter(|pair| pair[0] == "--example") {
        let file = format!("examples/{}.rs", pair[1]);
        assert!(exists(&file) || exists(&format!("engine/llvm/{file}")), "{words:?}");
    }
}

#[test]
fn every_command_works() {
    let (sandbox, mut ran) = (workplace(), 0);
    for (path, page) in pages() {
        let commands = blocks(&page, "sh").collect::<String>().replace("\\\n", "");
        for line in commands.lines() {
            println!("{}: {line}", path.display());
            let words = shlex::split(line).unwrap();
            let arguments = match words.first().map(String::as_str) {
                None => continue,
                Some("phizz") => &words[1..],
                Some("cargo") if words[1] == "run" && !line.contains("--example") => {
                    words.rsplit(|word| word == "--").next().unwrap()
                }
                Some("clang") => {
                    sandbox.tool(&line.replacen("clang", "clang-22 -w", 1));
                    continue;
                }
                Some(_) => {
                    check_names(&words);
                    continue;
                }
            };
            if line.contains("fault") && !cfg!(feature = "faults") {
                continue;
            }
            let (status, output) = sandbox.shell(&format!("phizz {}", hasty(arguments)));
            let may_find = ["--fault", "--llc", "regalloc2"].iter().any(|it| line.contains(it));
            let is_fine = matches!(status, Some(0 | 3)) || (may_find && status == Some(1));
            assert!(is_fine, "{status:?}\n{}{}", output.stdout, output.stderr);
            ran += 1;
        }
    }
    assert!(ran > 25, "only {ran} commands were found");
}

#[cfg(feature = "faults")]
#[test]
fn the_finding_in_the_readme_is_real() {
    let (readme, sandbox) = (include_str!("../../README.md").replace('\r', ""), workplace());
    let command = readme.lines().find(|line| line.contains("--fault ")).unwrap();
    let printed = sandbox.run(1, command.split_once(" -- ").unwrap().1);
    blocks(&readme, "diff").next().unwrap().lines().for_each(|line| printed.says(line));
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| -> String {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&it| it.is_alphanumeric() || "-_".contains(it)).collect()
    };
    for (path, page) in pages() {
        let prose: String = page.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|it| it.starts_with('#') && anchor(it) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                path.display()
            );
        }
    }
}
