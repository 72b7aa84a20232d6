//! Pairs that are judged under LLVM's rules.

use super::{read, run};
use phizz_llvm::strict::{Pair, Side};
use phizz_oracle::verifier::Verifier;

fn pair(before: &str, after: &str) -> Pair {
    let files = [before, after].map(|text| (text, read(text)));
    let [before, after] =
        files.each_ref().map(|(text, imported)| Side { text, imported, index: 0 });
    let pair = Pair::new(before, after);
    for functions in [&pair.exact, &pair.guarded] {
        for (function, side) in functions.iter().zip([before, after]) {
            Verifier::default().verify(&side.imported.module.symbols, function).unwrap();
        }
    }
    pair
}

fn function(body: &str) -> String {
    format!(
        "define i8 @f(i8 %x, i8 %y, ptr %p) {{\n{body}\nret i8 %r\n}}\ndeclare i8 @g(i8)\n!0 = !{{}}"
    )
}

#[test]
fn flags_give_poison_exactly_when_they_are_broken() {
    for (operation, kept, broken) in [
        ("add nsw i8 %x, %y", [126, 1], [127, 1]),
        ("add nuw i8 %x, %y", [127, 1], [255, 1]),
        ("sub nsw i8 %x, %y", [0, 1], [128, 1]),
        ("sub nuw i8 %x, %y", [128, 1], [0, 1]),
        ("mul nsw i8 %x, %y", [255, 2], [64, 2]),
        ("mul nuw i8 %x, %y", [64, 2], [255, 2]),
        ("shl nsw i8 %x, %y", [255, 1], [64, 1]),
        ("shl nuw i8 %x, %y", [64, 1], [255, 1]),
        ("lshr i8 %x, %y", [1, 7], [1, 8]),
        ("ashr exact i8 %x, %y", [252, 2], [254, 2]),
        ("sdiv exact i8 %x, %y", [250, 3], [251, 3]),
        ("or disjoint i8 %x, %y", [1, 2], [3, 2]),
        ("call i8 @llvm.abs.i8(i8 %x, i1 true)", [129, 0], [128, 0]),
        ("call i8 @llvm.cttz.i8(i8 %x, i1 true)", [2, 0], [0, 0]),
    ] {
        let text = function(&format!("%r = {operation}"));
        let mut imported = read(&text);
        let plain = run(&imported, "f", &kept);
        imported.module.functions[0] = pair(&text, &text).exact[0].clone();
        assert_eq!(
            [kept, broken].map(|it| run(&imported, "f", &it)),
            [&plain, "poison"],
            "{operation}"
        );
    }
}

#[test]
fn what_is_not_modelled_casts_doubt_on_the_verdict_that_it_could_change() {
    let (load, ranged) = ("%r = load i8, ptr %p", "%r = load i8, ptr %p, !range !0");
    let (call, promising) = ("%r = call i8 @g(i8 %x)", "%r = call range(i8 0, 2) i8 @g(i8 %x)");
    let (double, undefined) = ("%r = mul i8 %x, 2", "%r = mul i8 undef, 2");
    // Whether a proof is in doubt, and whether a refutation is.
    for (before, after, expected) in [
        (double, "%r = shl nsw i8 %x, 1", [false, false]),
        (double, "%r = add i8 %x, %x", [true, false]),
        (load, ranged, [true, false]),
        (ranged, load, [false, true]),
        (ranged, ranged, [false, true]),
        (call, promising, [true, false]),
        (promising, &format!("%unused = add i8 0, 0\n{promising}"), [false, true]),
        (undefined, double, [true, false]),
        (double, undefined, [false, true]),
        ("%s = alloca i8\n%v = load i8, ptr %s\n%r = mul i8 %v, 2", double, [true, false]),
        (
            "%q = getelementptr inbounds i8, ptr %p, i8 %x\n%r = load i8, ptr %q",
            load,
            [false, true],
        ),
    ] {
        let pair = pair(&function(before), &function(after));
        let doubts = [pair.proof_doubt, pair.refutation_doubt];
        assert_eq!(
            doubts.each_ref().map(Option::is_some),
            expected,
            "{before} / {after}: {doubts:?}"
        );
    }
}

#[test]
fn an_added_attribute_casts_doubt_and_a_dropped_one_does_not() {
    let [plain, promising] =
        ["", "nonnull"].map(|it| format!("define ptr @f(ptr {it} %p) {{ ret ptr %p }}"));
    assert!(pair(&plain, &promising).proof_doubt.is_some());
    assert!(pair(&promising, &plain).proof_doubt.is_none());
}
