//! The block strategies, for every position of uses, interference and last split point.
//!
//! Each case splits `%x` in the block `body`, and asks that the code still does the same, that the
//! rebuilt intervals are exact, and that the piece is where it was asked to be and not where its
//! register is busy.

use super::analysis::{Gap, SplitAnalysis};
use super::blocks::Borders;
use super::editor::{Editor, Edits};
use crate::Stats;
use crate::analysis::{Analyses, AnalysisSet, Point};
use crate::passes::regalloc::live::Live;
use phizz_ir::{Block, Function, Module, Position, VReg, text};
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Trace};
use phizz_oracle::verifier::{self, Claims, IntervalClaims, Verifier};
use std::ops::Range;

const IDLE: &str = "%r = call @see(0)";
const READ: &str = "%r = call @see(%x)";
const UPDATE: &str = "%x = add %x, 3";
const DEFINE: &str = "%x = call @see(1)";
const THROW: &str = "call @phizz_throw_if(%c, 0) unwind pad";
const THROW_READING: &str = "call @phizz_throw_if(%c, %x) unwind pad";

/// What `body` holds, and who needs `%x` after it.
#[derive(Clone, Copy, Debug)]
struct Shape<'a> {
    body: &'a [&'a str],
    is_needed_next: bool,
    is_needed_in_pad: bool,
}

struct Fixture {
    module: Module,
    function: Function,
    live: Live,
    analysis: SplitAnalysis,
    x: VReg,
    body: Block,
}

impl Shape<'_> {
    fn parse(self) -> Module {
        let result = |is_needed| if is_needed { "%x" } else { "0" };
        let pad = format!(
            "pad:\n%e: ptr, %s: i32 = landing_pad cleanup\nreturn {}",
            result(self.is_needed_in_pad)
        );
        let source = format!(
            "declare @see(i32) -> i32
             declare @phizz_throw_if(i32, i32)
             function @f(%x: i32, %c: i32) -> i32 not_ssa {{
             entry:\nbody:\n{}\nnext:\nreturn {}\n{}\n}}",
            self.body.join("\n"),
            result(self.is_needed_next),
            if self.body.iter().any(|line| line.contains("unwind")) { &pad } else { "" },
        );
        text::parse(&source).unwrap_or_else(|error| panic!("{error} in {source}"))
    }
}

impl Fixture {
    fn new(module: Module) -> Self {
        let function = module.functions[0].clone();
        let x = function.defs(function.first_inst(function.entry()).unwrap())[0].vreg().unwrap();
        let body = function.next_block(function.entry()).unwrap();
        let (live, analysis) = Default::default();
        let mut fixture = Self { module, function, live, analysis, x, body };
        fixture.reset();
        fixture
    }

    fn reset(&mut self) {
        self.function.clone_from(&self.module.functions[0]);
        let mut analyses = Analyses::default();
        analyses.require_graph(&self.function, AnalysisSet::FREQUENCIES);
        self.live
            .compute(
                &self.function,
                &analyses.frequencies,
                1 << 16,
                crate::analysis::LiveBudget::AMPLE,
            )
            .unwrap();
        self.analysis.compute(&self.live, self.x);
    }

    fn bounds(&self) -> Range<Point> {
        self.live.indexes.start(self.body)..self.live.indexes.end(self.body)
    }

    fn last_split_point(&self) -> Gap {
        Gap::last_split_point(&self.function, &self.live, self.x, self.body)
    }

    /// Each span that a value or a clobber could make busy, and none.
    fn interferences(&self) -> Vec<Option<Range<Point>>> {
        let slots =
            || self.function.insts(self.body).map(|i| self.live.indexes.point(i).register());
        let starts = std::iter::once(self.bounds().start).chain(slots());
        let spans =
            starts.flat_map(|start| slots().chain([self.bounds().end]).map(move |end| start..end));
        spans.filter(|span| span.start <= span.end).map(Some).chain([None]).collect()
    }

    /// Whether a placement could ask for this.
    fn allows(&self, borders: Borders, busy: Option<&Range<Point>>) -> bool {
        let interval = self.live.interval(self.x);
        let fits_entry = interval.at(self.bounds().start).is_some()
            && busy.is_none_or(|busy| busy.start > self.bounds().start);
        let fits_exit = interval.before(self.bounds().end).is_some()
            && busy.is_none_or(|busy| busy.end <= self.last_split_point().point);
        (!borders.entry || fits_entry) && (!borders.exit || fits_exit)
    }

    /// Splits as a region would that has these borders in `body`, and gives the region's registers.
    fn split(&mut self, borders: Borders, busy: Option<&Range<Point>>) -> Vec<VReg> {
        let Self { function, live, analysis, x, body, .. } = self;
        let (mut edits, mut stats, entry) = (Edits::default(), Stats::default(), function.entry());
        let mut editor = Editor::new(function, live, &mut stats, &mut edits, *x);
        let piece = editor.open();
        for block in &analysis.use_blocks {
            let (wanted, busy) = match block.block {
                same if same == *body => (borders, busy),
                earlier if earlier == entry => {
                    (Borders { entry: false, exit: borders.entry }, None)
                }
                _ => (Borders { entry: borders.exit, exit: false }, None),
            };
            let (entry, exit) = (wanted.entry && block.live_in, wanted.exit && block.live_out);
            if entry || exit {
                editor.around_uses(analysis, piece, block, Borders { entry, exit }, busy);
            } else if block.block == *body {
                editor.isolate(block, analysis.uses_in(block));
            }
        }
        for &block in &analysis.through {
            editor.live_through(piece, block, borders, busy.is_some());
        }
        editor.finish(false);
        live.settle(function);
        let in_region = edits.products.iter().filter(|&&(_, made)| made == piece);
        in_region.map(|&(reg, _)| reg).collect()
    }

    fn claims(&self) -> Claims {
        let Self { function, live, .. } = self;
        let point = |point: Point| verifier::Point(point.0);
        let bounds =
            |block| (block, point(live.indexes.start(block)), point(live.indexes.end(block)));
        let segments = function.vregs().flat_map(|reg| {
            live.interval(reg).segments.iter().map(move |segment| verifier::Segment {
                reg,
                start: point(segment.start),
                end: point(segment.end),
                value: point(segment.value),
            })
        });
        let claims = IntervalClaims {
            blocks: function.blocks().map(bounds).collect(),
            insts: function
                .all_insts()
                .map(|inst| (inst, point(live.indexes.point(inst))))
                .collect(),
            segments: segments.collect(),
        };
        Claims { live_intervals: Some(claims), ..Claims::default() }
    }

    /// What is wrong with the split code, if anything.
    fn fault(&mut self, oracles: &mut (Verifier, Interpreter)) -> Option<String> {
        self.live.sweep(&mut self.function);
        let (symbols, (verifier, interpreter)) = (&self.module.symbols, oracles);
        if let Err(violation) = verifier.verify_with_claims(symbols, &self.function, &self.claims())
        {
            return Some(violation.to_string());
        }
        let (image, [mut expected, mut actual]) = (Image::new(symbols), <[Trace; 2]>::default());
        [0, 1].into_iter().find_map(|throws| {
            let input = Input { arguments: vec![40, throws], ..Input::default() };
            let job = |function| Job { image: &image, function, input: &input };
            interpreter.run_source(job(&self.module.functions[0]), 100, &mut expected, &mut ());
            let mismatch = interpreter
                .run_target(job(&self.function), &expected, &mut actual, &mut ())
                .err()?;
            Some(mismatch.describe(&image, &expected, &actual).actual)
        })
    }
}

/// Tries every interference and every pair of borders, and tells how many there were.
fn check_every_split(shape: Shape<'_>, oracles: &mut (Verifier, Interpreter)) -> usize {
    let (mut fixture, mut count) = (Fixture::new(shape.parse()), 0);
    for busy in fixture.interferences() {
        for [entry, exit] in [[false, false], [true, false], [false, true], [true, true]] {
            let borders = Borders { entry, exit };
            if !fixture.allows(borders, busy.as_ref()) || !entry && !exit && busy.is_some() {
                continue;
            }
            let (region, bounds) = (fixture.split(borders, busy.as_ref()), fixture.bounds());
            let segments = || region.iter().flat_map(|&reg| &fixture.live.interval(reg).segments);
            let meets = |range: Range<Point>| {
                segments().any(|s| s.start < range.end && range.start < s.end)
            };
            let fault = if busy.clone().is_some_and(meets) {
                Some("the piece is live where its register is busy".into())
            } else if meets(bounds.start..bounds.start.dead()) != entry {
                Some("the entry is not as asked".into())
            } else if meets(Point(bounds.end.0 - 1)..bounds.end) != exit {
                Some("the exit is not as asked".into())
            } else {
                fixture.fault(oracles)
            };
            let listing = || text::print_function(&fixture.module.symbols, &fixture.function);
            assert_eq!(fault, None, "{shape:?} {borders:?} {busy:?}\n{}", listing());
            fixture.reset();
            count += 1;
        }
    }
    count
}

/// Every sequence of `length` of `lines`.
fn sequences(lines: &[&'static str], length: u32) -> impl Iterator<Item = Vec<&'static str>> {
    let digit = move |number: usize, place| lines[number / lines.len().pow(place) % lines.len()];
    (0..lines.len().pow(length))
        .map(move |number| (0..length).map(|place| digit(number, place)).collect())
}

#[test]
fn every_block_that_ends_at_its_terminator() {
    let (mut oracles, mut count) = (Default::default(), 0);
    for mut body in sequences(&[IDLE, READ, UPDATE, DEFINE], 3) {
        for ending in ["", "jump next", "switch %x, next"] {
            body.truncate(3);
            body.push(ending);
            for is_needed_next in [false, true] {
                let shape = Shape { body: &body, is_needed_next, is_needed_in_pad: false };
                count += check_every_split(shape, &mut oracles);
            }
        }
    }
    assert!(count > 5000, "only {count} splits were tried");
}

#[test]
fn every_block_that_can_unwind() {
    let (mut oracles, mut count) = (Default::default(), 0);
    for others in sequences(&[IDLE, READ, UPDATE], 2) {
        for (place, throw) in (0..=2).flat_map(|place| [(place, THROW), (place, THROW_READING)]) {
            let body = [&others[..place], &[throw], &others[place..]].concat();
            for [is_needed_next, is_needed_in_pad] in [[false, true], [true, false], [true, true]] {
                // The allocator has ended the block at the call if the pad needs an older value.
                if !(is_needed_in_pad && others[place..].contains(&UPDATE)) {
                    let shape = Shape { body: &body, is_needed_next, is_needed_in_pad };
                    count += check_every_split(shape, &mut oracles);
                }
            }
        }
    }
    assert!(count > 1000, "only {count} splits were tried");
}

#[test]
fn a_block_with_a_gap_counts_twice() {
    let body = [READ, IDLE, DEFINE, UPDATE];
    let Fixture { analysis, body, .. } =
        Fixture::new(Shape { body: &body, is_needed_next: true, is_needed_in_pad: false }.parse());
    let halves = analysis.use_blocks.iter().filter(|block| block.block == body);
    let halves =
        halves.map(|half| (half.uses.clone(), half.first_def, half.live_in, half.live_out));
    let expected = [(1..2, None, true, false), (2..4, Some(analysis.uses[2].point), false, true)];
    assert_eq!(halves.collect::<Vec<_>>(), expected);
    assert_eq!(analysis.through, []);
}

#[test]
fn the_last_split_point_is_the_call_only_if_the_pad_needs_the_value() {
    for (is_needed_in_pad, place) in [(true, 1), (false, 3)] {
        let body = [IDLE, THROW, IDLE, "jump next"];
        let fixture =
            Fixture::new(Shape { body: &body, is_needed_next: true, is_needed_in_pad }.parse());
        let inst = fixture.function.insts(fixture.body).nth(place).unwrap();
        assert_eq!(fixture.last_split_point().position, Position::Before(inst));
        assert_eq!(fixture.analysis.through, [fixture.body]);
    }
}
