//! Local splitting: within one block, find runs of uses that could win a register.

use super::analysis::{SplitAnalysis, Use};
use super::editor::Editor;
use crate::analysis::Point;
use crate::passes::regalloc::matrix::Matrix;
use crate::passes::regalloc::units::{Unit, Units};
use crate::passes::regalloc::weights::density;
use phizz_ir::VReg;
use std::ops::Range;

/// A gap between two uses with more stays than this is taken to be closed, unread.
const MOST_STAYS: usize = 8;

/// The strategy's memory.
#[derive(Default)]
pub struct Local {
    /// The units that are destroyed in each gap between two uses.
    clobbered: Vec<Units>,
    runs: Vec<Range<usize>>,
    best: Vec<Range<usize>>,
}

impl Local {
    /// Gives a piece to each run of uses that is dense enough to evict what is in its way, for the
    /// candidate on which those runs join the most uses.
    pub fn split(
        &mut self,
        editor: &mut Editor<'_>,
        analysis: &SplitAnalysis,
        matrix: &Matrix,
        candidates: Units,
        weight: impl Fn(VReg) -> f32,
    ) {
        let uses = &analysis.uses[..];
        if uses.len() <= 2 {
            return;
        }
        self.clobbered.clear();
        self.clobbered.extend((1..uses.len()).map(|next| matrix.clobbered_inside(gap(uses, next))));
        let frequency = editor.live.frequency(editor.function, uses[0].inst);
        let step = editor.live.indexes.step();
        // The copies at the ends of a run count as uses.
        let estimate = |run: &[Use]| {
            let length = (run[run.len() - 1].point.0 - run[0].point.0) / step;
            density(frequency * (run.len() + 1) as f32, length)
        };

        self.best.clear();
        let mut best_score = 0;
        for unit in candidates.iter() {
            self.find_runs(
                uses,
                |next| self::blocker(matrix, unit, gap(uses, next), &weight),
                unit,
                estimate,
            );
            let score: usize = self.runs.iter().map(|run| run.len() - 1).sum();
            // A run of all the uses is the same problem again.
            if score > best_score && score < uses.len() - 1 {
                best_score = score;
                std::mem::swap(&mut self.runs, &mut self.best);
                if score == uses.len() - 2 {
                    break;
                }
            }
        }
        for run in &self.best {
            let piece = editor.open();
            let start = editor.enter_before(piece, uses[run.start].inst);
            let end = editor.leave_after(uses[run.end - 1].inst);
            editor.use_over(piece, start..end);
        }
    }

    /// Cuts the uses wherever going on would meet something heavier than the run so far.
    fn find_runs(
        &mut self,
        uses: &[Use],
        blocker: impl Fn(usize) -> f32,
        unit: Unit,
        estimate: impl Fn(&[Use]) -> f32,
    ) {
        self.runs.clear();
        let (mut first, mut heaviest) = (0, 0.0f32);
        for next in 1..=uses.len() {
            if next < uses.len() && !self.clobbered[next - 1].contains(unit) {
                heaviest = heaviest.max(blocker(next));
                if estimate(&uses[first..=next]) > heaviest {
                    continue;
                }
            }
            self.runs.extend((next - first > 1).then_some(first..next));
            (first, heaviest) = (next, 0.0);
        }
    }
}

/// Where a register must be free to join the use `next` to the one before it.
fn gap(uses: &[Use], next: usize) -> Range<Point> {
    let (from, to) = (uses[next - 1], uses[next]);
    let start = if next == 1 { from.point } else { from.point.entry() };
    start..if next == uses.len() - 1 && !to.writes { to.point } else { to.point.dead() }
}

/// The weight that it takes to clear `unit` over `range`.
fn blocker(matrix: &Matrix, unit: Unit, range: Range<Point>, weight: impl Fn(VReg) -> f32) -> f32 {
    let mut stays = matrix.track(unit).within(range);
    let weights =
        stays.by_ref().take(MOST_STAYS).map(|stay| stay.owner.map_or(f32::INFINITY, &weight));
    let heaviest = weights.fold(0.0, f32::max);
    if stays.next().is_some() { f32::INFINITY } else { heaviest }
}
