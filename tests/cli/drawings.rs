//! `compile --draw` and `compile --stats`.

use crate::support::Sandbox;

const MODULE: &str = r#"
function @clamp(%p: ptr, %n: i32) -> i32 {
  %v: i32 = load %p
  store %p, 0:i32
  %twice = mul %n, 2
  %least = smin %v, %twice
  return %least
}
function @"../a \"b\""() -> i32 {
  return 1
}
"#;

#[test]
fn each_phase_is_drawn() {
    let sandbox = Sandbox::with("a.pz", MODULE);
    sandbox.run(0, "compile a.pz --stop-after isel --emit pz --draw out");
    let phase = |name| sandbox.read(&format!("out/clamp.region1.{name}.dot"));
    assert!(phase("1-build").contains("mul: i32") && phase("1-build").contains("style=dashed"));
    assert!(phase("2-combine").contains("shl: i32") && phase("2-combine").contains("smin"));
    assert!(phase("3-legalise").contains("select: i32") && !phase("3-legalise").contains("smin"));
    assert!(
        phase("4-select").contains("x64.cmovl32rr") && phase("4-select").contains("style=bold")
    );
    assert!(phase("5-schedule").contains("xlabel=\"#1\""));
    assert!(phase("6-emit").contains("return"));
}

#[test]
fn a_name_stays_text() {
    let sandbox = Sandbox::with("a.pz", MODULE);
    sandbox.run(
        0,
        r#"compile a.pz --stop-after isel --emit pz --draw out --draw-function '../a "b"'"#,
    );
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 6);
    assert!(sandbox.read("out/___a__b_-1.region1.1-build.dot").contains(r#"@../a \"b\""#));
    sandbox.run(2, "compile a.pz --draw out --draw-function other").says("no function `other`");
}

#[test]
fn stats_count_rules_and_fallbacks() {
    let sandbox = Sandbox::with("a.pz", MODULE);
    let command = "compile a.pz --stop-after isel --emit pz --stats";
    sandbox.run(0, command).says("isel.combine.mul.power-of-two");
    sandbox.run(0, &format!("{command} -O0")).says("isel.fast-fallback-arithmetic");
    let strict = sandbox.run(2, &format!("{command} -O0 --option isel-fallback=false"));
    strict.says("`smin` in the fast selector");
}
