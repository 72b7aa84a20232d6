//! Live intervals as a chart: code down the side, and a lane for each register.

use super::escaped;
use crate::report::diff::{self, Line};
use phizz_ir::text::Printer;
use phizz_ir::{Base, Constant, Function, Inst, Opcode, PReg, SlotKind, Symbols, VReg};
use phizz_oracle::verifier::{Claims, IntervalClaims, Point};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Of a longer function, only so many lines around the finding are charted.
const MOST_ROWS: usize = 400;
const ROW: f64 = 18.0;
const LANE: f64 = 44.0;
const LETTER: f64 = 7.3;

/// One segment of an interval, in rows.
struct Bar {
    reg: VReg,
    rows: Range<f64>,
}

/// A physical register, or room for intervals that have none and do not meet.
struct Lane {
    register: Option<PReg>,
    bars: Vec<Bar>,
}

pub(super) fn write(
    out: &mut String,
    symbols: &Symbols,
    function: &Function,
    claims: &Claims,
    marked: Option<Inst>,
) {
    let Some(intervals) = &claims.live_intervals else { return };
    let (lines, printer) = (diff::lines(symbols, function), Printer::new(symbols, function));
    let focus = lines.iter().position(|line| marked.is_some() && line.inst == marked).unwrap_or(0);
    let first = focus.saturating_sub(MOST_ROWS / 2).min(lines.len().saturating_sub(MOST_ROWS));
    let window = first..lines.len().min(first + MOST_ROWS);
    let assignment = claims.assignment.iter().flatten().copied().collect();
    let lanes = lanes(bars(&lines, intervals, &window), &assignment);

    *out += "<p class=\"legend\">A bar is a live range, in the lane of its register. \
             <span class=\"split\">◆ copy or split</span> <span class=\"spill\">▼ spill</span> \
             <span class=\"reload\">▲ reload</span></p>\n";
    if window.len() < lines.len() {
        put!(
            out,
            "<p class=\"legend\">{} of {} lines are charted.</p>\n",
            window.len(),
            lines.len()
        );
    }
    let left = LANE * lanes.len() as f64 + 8.0;
    let longest =
        lines[window.clone()].iter().map(|line| line.text.chars().count()).max().unwrap_or(0);
    let (width, height) = (left + 20.0 + LETTER * longest as f64, ROW * (window.len() + 1) as f64);
    let y = |row: f64| ROW * (row - first as f64 + 1.0);
    put!(out, "<svg class=\"chart\" width=\"{width:.0}\" height=\"{height:.0}\">\n");
    for (row, line) in lines.iter().enumerate().take(window.end).skip(first) {
        let (top, middle) = (y(row as f64), y(row as f64 + 0.5));
        if line.block.is_some() && line.inst.is_none() {
            put!(out, "<path class=\"rule\" d=\"M0 {top}H{width:.0}\"/>\n");
        }
        if let Some((class, sign)) = line.inst.and_then(|inst| sign(function, inst)) {
            put!(out, "<text class=\"{class}\" x=\"{left}\" y=\"{middle}\">{sign}</text>\n");
        }
        put!(out, "<text x=\"{}\" y=\"{middle}\">{}</text>\n", left + 14.0, escaped(&line.text));
    }
    for (index, lane) in lanes.iter().enumerate() {
        let x = LANE * index as f64;
        if let Some(register) = lane.register {
            put!(
                out,
                "<text class=\"lane\" x=\"{}\" y=\"{}\">{}</text>\n",
                x + 2.0,
                ROW / 2.0,
                escaped(&printer.preg(register))
            );
        }
        for Bar { reg, rows } in &lane.bars {
            let (name, top) = (printer.vreg(*reg), y(rows.start));
            let (name, length) = (escaped(&name), (y(rows.end) - top - 2.0).max(3.0));
            put!(out, "<g class=\"bar\" data-name=\"{name}\"><title>{name}</title>");
            put!(
                out,
                "<rect x=\"{}\" y=\"{top:.0}\" width=\"{}\" height=\"{length:.0}\" rx=\"3\"/>",
                x + 2.0,
                LANE - 4.0
            );
            put!(
                out,
                "<text x=\"{}\" y=\"{:.0}\">{name}</text></g>\n",
                x + 4.0,
                top + length.min(ROW) / 2.0
            );
        }
    }
    *out += "</svg>\n";
}

/// The segments that meet `window`, from the top down. An instruction reads and writes in the
/// middle of its row, and a block starts at the top of its label.
fn bars(lines: &[Line], intervals: &IntervalClaims, window: &Range<usize>) -> Vec<Bar> {
    let points: FxHashMap<Inst, Point> = intervals.insts.iter().copied().collect();
    let starts: FxHashMap<_, Point> =
        intervals.blocks.iter().map(|&(block, start, _)| (block, start)).collect();
    let place = |(row, line): (usize, &Line)| match (line.inst, line.block) {
        (Some(inst), _) => Some((points.get(&inst)?.0, row as f64 + 0.5)),
        (None, block) => Some((starts.get(&block?)?.0, row as f64)),
    };
    let mut places: Vec<(u64, f64)> = lines.iter().enumerate().filter_map(place).collect();
    places.extend(
        intervals
            .blocks
            .iter()
            .map(|block| block.2.0)
            .max()
            .map(|end| (end, lines.len() as f64 - 1.0)),
    );
    places.sort_by_key(|&(point, _)| point);
    let row_of = |point: Point| {
        let before = places.partition_point(|&(at, _)| at <= point.0).checked_sub(1);
        before.map_or(0.0, |before| places[before].1).clamp(window.start as f64, window.end as f64)
    };
    let all = intervals
        .segments
        .iter()
        .map(|segment| Bar { reg: segment.reg, rows: row_of(segment.start)..row_of(segment.end) });
    let mut bars: Vec<Bar> = all
        .filter(|bar| bar.rows.end > window.start as f64 && bar.rows.start < window.end as f64)
        .collect();
    bars.sort_by(|a, b| a.rows.start.total_cmp(&b.rows.start));
    bars
}

fn lanes(bars: Vec<Bar>, assignment: &FxHashMap<VReg, PReg>) -> Vec<Lane> {
    let mut lanes: Vec<Lane> = Vec::new();
    for bar in bars {
        let register = assignment.get(&bar.reg).copied();
        // Two values that wrongly share a register get a lane each, so that both can be seen.
        let has_room = |lane: &&mut Lane| {
            lane.register == register
                && lane.bars.last().is_none_or(|last| last.rows.end <= bar.rows.start)
        };
        match lanes.iter_mut().find(has_room) {
            Some(lane) => lane.bars.push(bar),
            None => lanes.push(Lane { register, bars: vec![bar] }),
        }
    }
    lanes.sort_by_key(|lane| (lane.register.is_none(), lane.register));
    lanes
}

/// The class and the sign of an instruction that moves a value from one place to another.
fn sign(function: &Function, inst: Inst) -> Option<(&'static str, char)> {
    let is_spill_slot = |&operand| matches!(function.as_constant(operand), Some(Constant::Address(Base::Slot(slot), _)) if function.slots[slot].kind == SlotKind::Spill);
    let (defs, inputs) = function.defs_and_inputs(inst);
    match (inputs.iter().any(is_spill_slot), defs.is_empty()) {
        (true, true) => Some(("spill", '▼')),
        (true, false) => Some(("reload", '▲')),
        _ => (function.opcode(inst) == Opcode::Copy && inputs[0].vreg().is_some())
            .then_some(("split", '◆')),
    }
}
