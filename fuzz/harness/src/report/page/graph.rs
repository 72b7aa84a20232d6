//! The control-flow graph of one stage, with the path that the run took.

use super::svg;
use crate::report::story::Chapter;
use phizz_ir::text::Printer;
use phizz_ir::{Block, EntityRef, Function, Symbols};
use rustc_hash::{FxHashMap, FxHashSet};

/// Of a bigger graph, only so many blocks around the finding are drawn.
const MOST_BLOCKS: usize = 48;

pub(super) fn write(out: &mut String, symbols: &Symbols, chapter: &Chapter, marked: Option<Block>) {
    let function = &chapter.function;
    let edges = edges(function);
    let mut neighbours = FxHashMap::<Block, [Vec<Block>; 2]>::default();
    for &(from, to) in &edges {
        neighbours.entry(from).or_default()[0].push(to);
        neighbours.entry(to).or_default()[1].push(from);
    }
    let count = function.blocks().count();
    let mut shown: Vec<Block> = function.blocks().collect();
    if count > MOST_BLOCKS {
        shown = nearest(marked.unwrap_or(shown[0]), &neighbours);
        put!(out, "<p class=\"legend\">{} of {count} blocks are drawn.</p>\n", shown.len());
    }
    let run = if chapter.journal.is_some() { "The run took the green path. " } else { "" };
    put!(out, "<p class=\"legend\">{run}Dashed edges are critical.</p>\n");

    let taken =
        |edge| chapter.journal.as_ref().is_some_and(|journal| journal.edges.contains(&edge));
    let (printer, mut dot) = (Printer::new(symbols, function), "digraph {\n".to_owned());
    let mut order = nearest(shown.first().copied().unwrap_or(Block::new(0)), &neighbours);
    order.retain(|block| shown.contains(block));
    order.extend(shown.iter().filter(|block| !order.contains(block)).collect::<Vec<_>>());
    for &block in &order {
        let is_entry = chapter.journal.is_some() && function.blocks().next() == Some(block);
        let is_run = is_entry
            || neighbours
                .get(&block)
                .is_some_and(|[_, from]| from.iter().any(|&from| taken((from, block))));
        let colour = if marked == Some(block) {
            "red"
        } else if is_run {
            "green"
        } else {
            "black"
        };
        let label = printer.block(block).replace('\\', "\\\\").replace('"', "\\\"");
        put!(&mut dot, "{block} [shape=box, color={colour}, label=\"{label}\"]\n");
    }
    for &from in &order {
        for &to in
            neighbours.get(&from).iter().flat_map(|[to, _]| to).filter(|to| shown.contains(to))
        {
            let is_critical = neighbours[&from][0].len() > 1 && neighbours[&to][1].len() > 1;
            let colour = if taken((from, to)) { "green" } else { "black" };
            put!(
                &mut dot,
                "{from} -> {to} [color={colour}, style={}]\n",
                if is_critical { "dashed" } else { "solid" }
            );
        }
    }
    *out += &svg::of_dot(&(dot + "}\n"));
}

/// The edges that the code has. In a malformed function the stored lists may say otherwise.
fn edges(function: &Function) -> Vec<(Block, Block)> {
    let mut seen = FxHashSet::default();
    let all =
        function.blocks().flat_map(|from| function.branch_targets(from).map(move |to| (from, to)));
    all.filter(|&edge| function.has_block(edge.1) && seen.insert(edge)).collect()
}

/// The blocks that are the fewest edges away from `centre`, in either direction.
fn nearest(centre: Block, neighbours: &FxHashMap<Block, [Vec<Block>; 2]>) -> Vec<Block> {
    let (mut found, mut next) = (vec![centre], 0);
    while let Some(block) = found.get(next) {
        for &other in neighbours.get(block).into_iter().flatten().flatten() {
            if found.len() < MOST_BLOCKS && !found.contains(&other) {
                found.push(other);
            }
        }
        next += 1;
    }
    found
}
