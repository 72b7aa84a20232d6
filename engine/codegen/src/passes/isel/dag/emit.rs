//! Puts the selected instructions in the order of the schedule, and the debug markers among them.

use super::graph::{Graph, Kind, NodeId, Stage};
use super::schedule::glued;
use super::{Dag, Marker};
use crate::Fault;
use crate::passes::isel::code::Code;
use crate::passes::isel::counters::Count;
use phizz_ir::{Inst, Position};

/// The last instruction goes just above `end`.
pub fn run(dag: &mut Dag, code: &mut Code<'_, '_>, end: Position) {
    let mut below = end;
    for (index, &unit) in (0..).zip(&dag.scheduler.line) {
        dag.graph[unit].position = index;
        let whole = if Fault::IselSeparatesGlue.is_on() { 1 } else { usize::MAX };
        for inst in glued(&dag.graph, unit).take(whole).map(|node| inst_of(&dag.graph, node)) {
            if code.function.after(inst) != below {
                code.function.move_inst(inst, below);
            }
            below = Position::Before(inst);
        }
    }
    place_markers(dag, code, end);
}

fn inst_of(graph: &Graph, node: NodeId) -> Inst {
    let Kind::Machine(inst) = graph[node].kind else { unreachable!("it is scheduled") };
    inst
}

/// Markers keep their order. Each goes as high as its value and the effect before it allow.
fn place_markers(dag: &Dag, code: &mut Code<'_, '_>, end: Position) {
    let (graph, line) = (&dag.graph, &dag.scheduler.line);
    let mut units_below = line.len();
    for &Marker { inst, value, after } in &dag.markers {
        // What took the place of a folded load has another value.
        let value = value.filter(|&value| graph.resolve(value) == value);
        let is_emitted = |node: NodeId| graph[node].stage == Stage::Scheduled;
        for mut node in value.into_iter().chain([graph.resolve(after)]) {
            if let Kind::Result(_) = graph[node].kind {
                node = graph.inputs(node)[0];
            }
            if is_emitted(node) && matches!(graph[node].kind, Kind::Machine(_)) {
                units_below = units_below.min(graph[node].position as usize);
            }
        }
        let next = line[..units_below].last().and_then(|&unit| glued(graph, unit).last());
        code.function.move_inst(inst, next.map_or(end, |n| Position::Before(inst_of(graph, n))));
        let holder = value.and_then(|value| match graph[value].kind {
            Kind::Import(reg) | Kind::Result(reg) => Some(reg.into()),
            Kind::Machine(_) => graph[value].register.expand().map(Into::into),
            _ => graph.constant(value, code.function),
        });
        if let Some(holder) = holder.filter(|&holder| holder != code.function.inputs(inst)[0]) {
            code.function.inputs_mut(inst)[0] = holder;
            code.env.count(Count::DagDebugValueMoved);
        }
    }
}
