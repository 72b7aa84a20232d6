//! One formula on its own, numbered so that the same question always looks the same.

use super::formulas::{Formula, Formulas, Node, Step};
use phizz_ir::{EntityRef, Width};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Query {
    /// Each comes after its inputs, and the last is the bit that is asked about.
    pub nodes: Vec<Node>,
    pub limit: u32,
    pub is_repeatable: bool,
}

impl Query {
    /// The query for `bit`, and the variables of `formulas` that its own stand for.
    pub fn new(formulas: &Formulas, bit: Formula) -> (Self, Vec<Formula>) {
        assert_eq!(formulas.nodes[bit].width, Width::BIT, "a query is about one bit");
        let mut numbers: Vec<Option<Formula>> = vec![None; bit.index() + 1];
        let (mut nodes, mut variables, mut pending) = (Vec::new(), Vec::new(), vec![bit]);
        while let Some(&formula) = pending.last() {
            let mut node = formulas.nodes[formula];
            if let Some(&input) =
                node.inputs().iter().find(|input| numbers[input.index()].is_none())
            {
                pending.push(input);
                continue;
            }
            for input in node.inputs_mut() {
                *input = numbers[input.index()].expect("its inputs are numbered");
            }
            variables.extend((node.step == Step::Variable).then_some(formula));
            numbers[formula.index()] = Some(Formula::new(nodes.len()));
            nodes.push(node);
            pending.pop();
        }
        (Self { nodes, limit: 0, is_repeatable: false }, variables)
    }

    /// The position and the width of each variable.
    pub fn variables(&self) -> impl Iterator<Item = (usize, Width)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.filter(|(_, node)| node.step == Step::Variable).map(|(at, node)| (at, node.width))
    }
}
