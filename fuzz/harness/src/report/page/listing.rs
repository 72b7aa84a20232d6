//! The code of one stage.

use super::escaped;
use crate::report::diff::Line;
use crate::report::journal::Journal;
use crate::report::suspect::Remark;
use phizz_ir::{EntityRef, Inst};
use phizz_oracle::interpreter::Typed;
use rustc_hash::{FxHashMap, FxHashSet};

/// How many of an instruction's values are shown.
const MOST_VALUES: usize = 4;

/// How a line stands to the stages on either side.
#[derive(Clone, Copy, Default)]
pub(super) struct Change {
    pub is_new: bool,
    pub is_gone_next: bool,
}

pub(super) fn write(
    out: &mut String,
    lines: &[Line],
    changes: &[Change],
    journal: Option<&Journal>,
    remarks: &[Remark],
) {
    let mut values = FxHashMap::<Inst, Vec<Typed>>::default();
    let entries = journal.iter().flat_map(|journal| &journal.entries);
    for entry in entries.filter(|entry| entry.site == entry.writer) {
        let list = values.entry(entry.site.0).or_default();
        list.extend((list.len() <= MOST_VALUES).then_some(entry.value));
    }
    let entry = lines.iter().find_map(|line| line.block);
    let run: Option<FxHashSet<_>> =
        journal.map(|journal| journal.edges.iter().map(|&(_, to)| to).chain(entry).collect());

    *out += "<div class=\"view code\" data-view=\"code\">\n";
    for (line, change) in lines.iter().zip(changes) {
        let is_idle =
            run.as_ref().zip(line.block).is_some_and(|(run, block)| !run.contains(&block));
        let notes = || remarks.iter().filter(|remark| Some(remark.inst) == line.inst);
        let classes = [
            (change.is_new, "new"),
            (change.is_gone_next, "gone"),
            (is_idle, "idle"),
            (notes().next().is_some(), "marked"),
        ];
        let classes: Vec<&str> =
            classes.into_iter().filter_map(|(holds, class)| holds.then_some(class)).collect();
        *out += "<div";
        if !classes.is_empty() {
            put!(out, " class=\"{}\"", classes.join(" "));
        }
        if let Some(inst) = line.inst {
            put!(out, " data-inst=\"{}\"", inst.index());
        }
        if let Some(list) = line.inst.and_then(|inst| values.get(&inst)) {
            let shown: Vec<String> = list.iter().take(MOST_VALUES).map(Typed::to_string).collect();
            put!(
                out,
                " title=\"{}{}\"",
                shown.join(", "),
                if list.len() > MOST_VALUES { ", …" } else { "" }
            );
        }
        put!(out, ">{}</div>\n", escaped(&line.text));
        notes()
            .for_each(|remark| put!(out, "<p class=\"remark\">↑ {}</p>\n", escaped(&remark.text)));
    }
    *out += "</div>\n";
}
