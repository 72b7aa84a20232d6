//! Analyses of small functions, written out from the manual, and the ways to get them wrong.

use crate::{block, parse, verify, vreg};
use phizz_ir::{Function, Inst, OperandFlags};
use phizz_oracle::verifier::{
    Claims, IntervalClaims, LiveVariableClaims, LoopClaims, LoopId, LoopMember, Point, Rule,
    Segment, Violation,
};

/// The comments give the points.
const SSA: &str = "
    function @f(%n: i32, %c: i1) -> i32 {
    entry:                                                ;   0, and 10 for the parameters
      %a: i32 = add kill %n, 1                            ;  20
      debug var0 %n
    head:                                                 ;  30
      %i: i32 = phi [%a, entry], [%j, latch]              ;  40
      dead %idle: i32 = phi [0, entry], [1, latch]        ;  50
      early_clobber %j: i32, dead %d: i8 = asm kill %i    ;  60
    latch:                                                ;  70
      branch_if %c, head                                  ;  80
    done:                                                 ;  90
      return kill %j                                      ; 100
    }";

const SSA_INTERVALS: &str =
    "n 10r-20r; c 10r-90; a 20r-30; i 30-60r; idle 30-30d; j 60e-100r; d 60r-60d";

const MERGING: &str = "
    declare @g()
    function @f(%x: i32) -> i32 not_ssa {
    entry:                                                ;   0, and 10 for the parameters
    head:                                                 ;  20
      early_clobber %x = asm %x tied(0)                   ;  30
      call @g() unwind pad                                ;  40
      %x = copy 1                                         ;  50
      jump head                                           ;  60
    pad:                                                  ;  70
      %e: ptr, %s: i32 = landing_pad cleanup              ;  80
      %x[0..8] = copy 2                                   ;  90
      return %x                                           ; 100
    }";

const MERGING_INTERVALS: &str =
    "x 10r-20 20-30e 30e-40r 50r-70 70-90r 90r-100r; e 80r-80d; s 80r-80d";

/// Reads a point such as `20r`: a number from the comments, and the first letter of a slot.
fn point(text: &str) -> Point {
    let number = text.trim_end_matches(char::is_alphabetic);
    let slot = ["", "e", "r", "d"].iter().position(|&slot| slot == &text[number.len()..]).unwrap();
    Point(number.parse::<u64>().unwrap() * 4 + slot as u64)
}

/// Numbers `function`, and reads segments `start-end`, or `start-end=value` for an earlier value.
pub fn intervals(function: &Function, text: &str) -> IntervalClaims {
    let (mut claims, mut points) =
        (IntervalClaims::default(), (0..).step_by(40).map(Point).peekable());
    for block in function.blocks() {
        let start = points.next().unwrap();
        let numbered = function.insts(block).filter(|&inst| !function.opcode(inst).is_debug());
        claims.insts.extend(numbered.zip(&mut points));
        claims.blocks.push((block, start, *points.peek().unwrap()));
    }
    for (name, segments) in text.split("; ").filter_map(|interval| interval.split_once(' ')) {
        for segment in segments.split(' ') {
            let points: Vec<_> = segment.split(['-', '=']).map(point).collect();
            let (reg, value) = (vreg(function, name), *points.get(2).unwrap_or(&points[0]));
            claims.segments.push(Segment { reg, start: points[0], end: points[1], value });
        }
    }
    claims
}

fn inst(function: &Function, position: usize) -> Inst {
    function.all_insts().nth(position).unwrap()
}

fn true_claims(f: &Function) -> Claims {
    let [entry, head, latch, done] = ["entry", "head", "latch", "done"].map(|name| block(f, name));
    let [n, c, i, j] = ["n", "c", "i", "j"].map(|name| vreg(f, name));
    let member = |block| LoopMember { block, innermost: LoopId(0), is_header: block == head };
    Claims {
        dominators: Some(vec![(done, latch), (head, entry), (latch, head)]),
        loops: Some(LoopClaims { parents: vec![None], members: vec![member(head), member(latch)] }),
        live_variables: Some(LiveVariableClaims {
            through: vec![(c, head), (c, latch), (j, latch)],
            kills: vec![(j, inst(f, 7)), (n, inst(f, 1)), (i, inst(f, 5))],
        }),
        live_intervals: Some(intervals(f, SSA_INTERVALS)),
        assignment: None,
    }
}

fn after(edit: impl FnOnce(&mut Function, &mut Claims)) -> Result<(), Violation> {
    let mut module = parse(SSA);
    let mut claims = true_claims(&module.functions[0]);
    edit(&mut module.functions[0], &mut claims);
    verify(&module, &claims)
}

fn with_intervals(function: &str, text: &str) -> Result<(), Violation> {
    let module = parse(function);
    let live_intervals = Some(intervals(&module.functions[0], text));
    verify(&module, &Claims { live_intervals, ..Claims::default() })
}

#[test]
fn true_claims_are_accepted() {
    assert_eq!(after(|_, _| {}), Ok(()));
    assert_eq!(with_intervals(MERGING, MERGING_INTERVALS), Ok(()));
    let inherited = MERGING_INTERVALS.replace("50r-70 70-90r", "50r-90r");
    assert_eq!(with_intervals(MERGING, &inherited), Ok(()));
}

#[test]
fn moving_any_point_of_a_segment_is_noticed() {
    for (text, true_intervals) in [(SSA, SSA_INTERVALS), (MERGING, MERGING_INTERVALS)] {
        let module = parse(text);
        let truth = intervals(&module.functions[0], true_intervals);
        for (index, field) in
            (0..truth.segments.len()).flat_map(|index| [0, 1, 2].map(|field| (index, field)))
        {
            for moved in (0..460).map(Point) {
                let mut claims = truth.clone();
                let Segment { start, end, value, .. } = &mut claims.segments[index];
                let was = std::mem::replace([start, end, value][field], moved);
                let verdict =
                    verify(&module, &Claims { live_intervals: Some(claims), ..Claims::default() });
                assert_eq!(
                    verdict.is_ok(),
                    was == moved,
                    "{:?} to {moved:?}",
                    truth.segments[index]
                );
            }
        }
    }
}

#[test]
fn an_unreachable_cycle_cannot_agree_on_a_value_that_nothing_defines() {
    let text = "function @f(%c: i1) {\nreturn\nlost:\nassume %c\njump lost\n}";
    assert_eq!(with_intervals(text, "c 10r-10d 30-60"), Ok(()));
    let violation = with_intervals(text, "c 10r-10d 30-60=20r").unwrap_err();
    assert_eq!(violation.rule, Rule::IntervalValue);
}

pub fn broken() -> Vec<(Violation, &'static str)> {
    let cases = broken_analyses().into_iter().chain(broken_intervals());
    cases.map(|(verdict, expected)| (verdict.expect_err(expected), expected)).collect()
}

fn broken_analyses() -> Vec<(Result<(), Violation>, &'static str)> {
    let without = |flag, position| {
        after(|f, _| {
            let inst = inst(f, position);
            f.operands_mut(inst).iter_mut().for_each(|operand| operand.flags -= flag);
        })
    };
    let variables =
        |edit: fn(&mut LiveVariableClaims)| after(|_, c| edit(c.live_variables.as_mut().unwrap()));
    let points =
        |edit: fn(&mut IntervalClaims)| after(|_, c| edit(c.live_intervals.as_mut().unwrap()));
    vec![
        (
            after(|f, c| c.dominators.as_mut().unwrap()[0].1 = f.entry()),
            "dominators: the immediate dominator of done is latch, but entry is claimed",
        ),
        (
            after(|_, c| c.loops = Some(LoopClaims::default())),
            "loops: head is on a cycle that no loop accounts for",
        ),
        (
            without(OperandFlags::KILL, 1),
            "kill-flag: %n is read for the last time, but has no kill flag",
        ),
        (without(OperandFlags::DEAD, 4), "dead-flag: %idle is dead, but is not marked so"),
        (
            variables(|claims| claims.through.truncate(2)),
            "live-variables: that %j is live through latch is true, but not claimed",
        ),
        (
            variables(|claims| claims.through.push(claims.through[0])),
            "live-variables: that %c is live through head is claimed twice",
        ),
        (
            variables(|claims| claims.kills.push((claims.through[0].0, claims.kills[0].1))),
            "live-variables: that %c is killed by `return kill %j` is claimed, but not true",
        ),
        (points(|claims| claims.insts.truncate(6)), "slot-indexes: `return kill %j` has no point"),
        (
            points(|claims| claims.insts[1].1 = claims.insts[0].1),
            "slot-indexes: `%a: i32 = add kill %n, 1` is at 40, which is not a multiple of 4 above 40",
        ),
        (
            points(|claims| claims.blocks[1].1.0 += 4),
            "slot-indexes: head does not start where the block before it ends",
        ),
    ]
}

fn broken_intervals() -> Vec<(Result<(), Violation>, &'static str)> {
    let ssa = |from, to| with_intervals(SSA, &SSA_INTERVALS.replace(from, to));
    let merging = |from, to| with_intervals(MERGING, &MERGING_INTERVALS.replace(from, to));
    vec![
        (
            ssa("c 10r-90", "c 10r-70 70-90=10r"),
            "interval-order: two segments of %c with one value meet at 280 (in latch)",
        ),
        (
            ssa("c 10r-90", "c 10r-80r"),
            "interval-gap: %c is live at 322 (`branch_if %c, head`), which its interval does not cover",
        ),
        (
            ssa("a 20r-30", "a 20r-40r"),
            "interval-excess: the interval of %a covers 120 (in head), where it is not live",
        ),
        (
            merging("70-90r 90r-100r", "70-100r"),
            "interval-value: %x is defined at 362 (`%x[0..8]: i32 = copy 2`), but has the value of 280 (in pad) there",
        ),
        (
            merging("10r-20 20-30e", "10r-30e"),
            "interval-edge: %x enters head with the value of 42 (`%x: i32 = params`), but leaves head with another",
        ),
        (
            ssa("j 60e-100r", "j 60e-90 90-100r"),
            "interval-edge: %j has a new value in done, though all predecessors end with the same one",
        ),
    ]
}
