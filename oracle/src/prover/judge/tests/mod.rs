//! Each rewrite, fact and rule of refinement against the meanings of the operations.

mod pool;

use super::sharper::sharper_forms;
use super::sums::is_same_sum;
use super::{Judge, Means};
use crate::interpreter::Datum;
use crate::prover::terms::{Facts, Kind, Poison, Term};
use phizz_ir::{EntityRef, Op, Op::*, Width};
use pool::{Pool, VALUATIONS};
use std::collections::HashSet;

const SEEDS: u64 = 600;

/// Grows a pool and checks all that is said of it. Gives the kinds that had sharper forms.
fn check(seed: u64, widths: &'static [u32], ops: &[Op]) -> Vec<Kind> {
    let mut pool = Pool::new(seed, widths);
    (0..40).for_each(|_| pool.grow(ops));
    let (mut terms, mut refinements): (Vec<Term>, _) =
        (pool.values.iter().map(|it| it.0).collect(), vec![]);
    for &term in &terms {
        let forms = sharper_forms(&mut pool.judge.terms, term);
        refinements.extend(forms.into_iter().map(|form| [term, form]));
    }
    let sharpened = refinements.iter().map(|it| pool.judge.terms[it[0]].kind).collect();
    terms.extend(refinements.iter().map(|it| it[1]));
    terms.sort_unstable();
    terms.dedup();
    let mut same_sums = Vec::new();
    for &source in &terms {
        refinements.push([pool.judge.terms.unfrozen(source), source]);
        for &target in terms.iter().filter(|&&it| it != source) {
            let Pool { judge, .. } = &mut pool;
            refinements.extend(judge.refines(source, target).then_some([source, target]));
            if judge.terms.width(source) == judge.terms.width(target)
                && is_same_sum(&mut judge.terms, source, target)
            {
                same_sums.push([source, target]);
            }
        }
    }
    for at in 0..VALUATIONS {
        let actual = pool.evaluate_all(at);
        let node = |term: Term| pool.judge.terms[term];
        for &(term, expected) in &pool.values {
            assert_eq!(actual[term.index()], expected[at], "seed {seed}: {:?}", node(term));
        }
        for (term, &value) in (0..).map(Term::new).zip(&actual) {
            let facts = pool.judge.terms.facts(term);
            assert!(
                has_facts(value, facts),
                "seed {seed}: {:?} is {value:?}: {facts:?}",
                node(term)
            );
        }
        let defined_sums = same_sums.iter().filter(|it| actual[it[0].index()].undefined == 0);
        for pair in refinements.iter().chain(defined_sums) {
            let [source, target] = pair.map(|term| actual[term.index()]);
            assert!(target.refines(source), "seed {seed}: {:?}", pair.map(node));
        }
    }
    sharpened
}

fn has_facts(Datum { bits, undefined }: Datum, facts: &Facts) -> bool {
    undefined & !facts.undefined == 0
        && bits & !undefined & facts.zeros == 0
        && (bits & undefined == 0 || facts.poison != Poison::Never)
}

fn all_operations() -> Vec<Op> {
    let common =
        [Add, Sub, Mul, And, And, Or, Or, Xor, Shl, LShr, AShr, Select, Trunc, ZExt, SExt, AnyExt];
    common.repeat(3).into_iter().chain(Op::all().filter(|&op| op != PtrAdd)).collect()
}

#[test]
fn terms_mean_what_their_operations_do() {
    let ops = all_operations();
    let narrow = (0..SEEDS).flat_map(|seed| check(seed, &[1, 2, 4, 4, 8, 8], &ops));
    let wide = (0..SEEDS).flat_map(|seed| check(seed, &[1, 16, 32, 32, 64, 64], &ops));
    let wider = (0..SEEDS / 2).flat_map(|seed| check(seed, &[1, 64, 72, 128, 128], &ops));
    let sharpened: HashSet<Kind> = narrow.chain(wide).chain(wider).collect();
    let expected =
        [Mul, UDiv, SDiv, URem, Shl, Fshr, UMin, SMax, Abs, Clz, Ctz, USubSat, UIToF, FToUI];
    assert_eq!(expected.map(|op| sharpened.contains(&Kind::Op(op))), [true; 14]);
}

/// Among so few bits, different sums are often equal.
#[test]
fn sums_are_only_the_same_if_their_values_are() {
    let ops = [Add, Add, Add, Sub, Sub, Mul, Mul, Shl, Shl, LShr, Trunc, ZExt, SExt];
    (0..SEEDS).for_each(|seed| _ = check(seed, if seed % 3 == 0 { &[3] } else { &[2, 4] }, &ops));
}

#[test]
fn a_product_is_a_quotient_exactly_when_it_is_for_every_dividend() {
    let (mut judge, [byte, word]) = (Judge::default(), [8, 16].map(Width::of));
    judge.start(Means::Rules);
    let x = judge.terms.fresh(Kind::Variable, byte, Facts::any(byte));
    let wide = judge.terms.pad_with_zeros(x, word);
    for divisor in [3, 5, 7, 9, 10, 19, 57, 100] {
        let quotient = judge.terms.with(UDiv, x, divisor);
        for (factor, shift) in
            (3..256).step_by(2).flat_map(|it| (8..15).map(move |shift| (it, shift)))
        {
            let product = judge.terms.with(Mul, wide, factor);
            let scaled = judge.terms.with(LShr, product, shift);
            let is_right = (0..256).all(|x| (x * factor) >> shift == x / divisor);
            for width in [byte, Width::BIT] {
                let [source, target] = [quotient, scaled].map(|term| judge.terms.low(term, width));
                assert_eq!(judge.refines(source, target), is_right, "{factor} >> {shift}");
            }
        }
        for (first, shift) in (2..30).flat_map(|it| (1..4).map(move |shift| (it, shift))) {
            let partial = judge.terms.with(UDiv, x, first);
            let scaled = judge.terms.with(LShr, partial, shift);
            assert_eq!(judge.refines(quotient, scaled), first << shift == divisor);
        }
    }
}
