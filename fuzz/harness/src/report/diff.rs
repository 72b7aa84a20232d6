//! Listings as lines, and the difference between two.

use imara_diff::{Algorithm, Diff, InternedInput};
use phizz_ir::{Block, Function, Inst, Symbols, text};

pub(super) struct Line {
    pub text: String,
    /// The block that it is the label of, or is in.
    pub block: Option<Block>,
    /// The header stands for the label that defines the parameters.
    pub inst: Option<Inst>,
}

/// The listing of `function`, which need not be well formed.
pub(super) fn lines(symbols: &Symbols, function: &Function) -> Vec<Line> {
    let (listing, places) = text::listing(symbols, function);
    let mut starts = Vec::new();
    let mut lines = Vec::new();
    for text in listing.split_inclusive('\n') {
        starts.push(text.as_ptr().addr() - listing.as_ptr().addr());
        lines.push(Line { text: text.trim_end().to_owned(), block: None, inst: None });
    }
    let line_at = |offset: usize| starts.partition_point(|&start| start <= offset) - 1;
    for block in function.blocks() {
        lines[line_at(places.block(block).start)].block = Some(block);
        for inst in function.insts(block) {
            let line = &mut lines[line_at(places.inst(inst).start)];
            (line.block, line.inst) = (Some(block), Some(inst));
        }
    }
    lines
}

/// A line of either listing, by its index. One that both have goes by its index in the new one.
#[derive(Clone, Copy)]
pub(super) enum Row {
    Kept(usize),
    Removed(usize),
    Added(usize),
}

/// Kill and dead flags come and go with an analysis, so they are no change.
pub(super) fn compare(old: &[Line], new: &[Line]) -> Vec<Row> {
    let plain = |line: &Line| line.text.replace("kill ", "").replace("dead ", "");
    let mut input = InternedInput::default();
    input.update_before(old.iter().map(plain));
    input.update_after(new.iter().map(plain));
    let (mut rows, mut done) = (Vec::new(), 0);
    for hunk in Diff::compute(Algorithm::Histogram, &input).hunks() {
        let [removed, added] =
            [hunk.before, hunk.after].map(|lines| lines.start as usize..lines.end as usize);
        rows.extend((done..added.start).map(Row::Kept));
        done = added.end;
        rows.extend(removed.map(Row::Removed).chain(added.map(Row::Added)));
    }
    rows.extend((done..new.len()).map(Row::Kept));
    rows
}
