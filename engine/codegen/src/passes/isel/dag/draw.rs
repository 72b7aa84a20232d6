//! Draws the graph in Graphviz's language.
//!
//! Value edges are black, chains dashed and blue, and glue bold and red. An edge points from the
//! node that waits to the one that it waits for.

use super::graph::{ENTRY, Kind, NodeId};
use super::schedule::glued;
use super::{Dag, Phase};
use phizz_ir::text::print_inst;
use phizz_ir::{Base, Block, Constant, Function, Symbols, VReg};
use std::fmt::Write;

const CHAIN: &str = "color=blue, style=dashed";
const GLUE: &str = "color=red, style=bold";

pub fn dot(
    dag: &Dag,
    function: &Function,
    symbols: &Symbols,
    block: Block,
    phase: Phase,
) -> String {
    let drawing = Drawing { dag, function, symbols };
    let name = symbols.name(function.symbol);
    let title = quoted(&format!("@{name}, {}, after {phase}", drawing.block(block)));
    let mut out = format!("digraph {{\n  label={title}\n  labelloc=t\n  rankdir=BT\n");
    out.push_str("  node [shape=box, fontname=monospace]\n");
    let written =
        if phase == Phase::Emit { drawing.line(&mut out) } else { drawing.graph(&mut out) };
    written.expect("a string takes any text");
    out + "}\n"
}

fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", escaped.replace(char::is_control, " "))
}

struct Drawing<'a> {
    dag: &'a Dag,
    function: &'a Function,
    symbols: &'a Symbols,
}

impl Drawing<'_> {
    fn graph(&self, out: &mut String) -> std::fmt::Result {
        let graph = &self.dag.graph;
        for node in graph.order.iter().flat_map(|&unit| glued(graph, unit)) {
            writeln!(out, "  {node} [label={}]", quoted(&self.label(node)))?;
            for (index, &input) in graph.inputs(node).iter().enumerate() {
                let input = graph.resolve(input);
                match graph[node].kind {
                    Kind::TokenFactor => writeln!(out, "  {node} -> {input} [{CHAIN}]")?,
                    _ => writeln!(out, "  {node} -> {input} [taillabel={index}]")?,
                }
            }
            for (target, style) in [(graph[node].chain, CHAIN), (graph[node].glue, GLUE)] {
                if target != ENTRY {
                    writeln!(out, "  {node} -> {} [{style}]", graph.resolve(target))?;
                }
            }
        }
        for (number, unit) in (1..).zip(self.dag.scheduler.line.iter().rev()) {
            writeln!(out, "  {unit} [xlabel=\"#{number}\"]")?;
        }
        Ok(())
    }

    /// The instructions as they now stand in the block.
    fn line(&self, out: &mut String) -> std::fmt::Result {
        let mut below = None;
        for node in self.dag.scheduler.line.iter().flat_map(|&unit| glued(&self.dag.graph, unit)) {
            writeln!(out, "  {node} [label={}]", quoted(&self.label(node)))?;
            if let Some(below) = below.replace(node) {
                writeln!(out, "  {below} -> {node} [dir=back]")?;
            }
        }
        Ok(())
    }

    fn label(&self, node: NodeId) -> String {
        let (kind, ty) = (self.dag.graph[node].kind, self.dag.graph[node].ty);
        let name = kind.operator().name();
        match kind {
            _ if node == ENTRY => "entry".to_owned(),
            Kind::TokenFactor => "token factor".to_owned(),
            Kind::Number(bits) if ty.is_float() => format!("{bits:#x}: {ty}"),
            Kind::Number(bits) => format!("{}: {ty}", ty.width().signed(bits.into())),
            Kind::Slot(handle) | Kind::Symbol(handle) | Kind::Undefined(handle) => {
                self.constant(self.function[handle])
            }
            Kind::Import(reg) => format!("import {}: {ty}", self.register(reg)),
            Kind::Export(reg) => format!("export {}", self.register(reg)),
            Kind::Result(reg) => format!("result {}: {ty}", self.register(reg)),
            Kind::Op(_) | Kind::Load | Kind::Store => format!("{name}: {ty}"),
            Kind::Branch(_, target) => format!("{name} {}", self.block(target)),
            Kind::Lowered(inst) | Kind::Machine(inst) => {
                print_inst(self.symbols, self.function, inst)
            }
        }
    }

    fn constant(&self, constant: Constant) -> String {
        let Constant::Address(base, offset) = constant else { return "undef".to_owned() };
        let base = match base {
            Base::Symbol(symbol) => format!("@{}", self.symbols.name(symbol)),
            Base::Slot(slot) => slot.to_string(),
            Base::Block(_, block) => format!("blockaddress({block})"),
        };
        if offset == 0 { base } else { format!("{base}{offset:+}") }
    }

    fn register(&self, reg: VReg) -> String {
        self.function.names().vregs.get(&reg).map_or_else(|| reg.to_string(), |n| format!("%{n}"))
    }

    fn block(&self, block: Block) -> String {
        let name = self.function.names().blocks.get(&block);
        name.map_or_else(|| block.to_string(), ToString::to_string)
    }
}
