//! The domain of formulas, in which equal ones are shared and constants are folded.

use cranelift_entity::PrimaryMap;
use hashbrown::HashTable;
use phizz_ir::semantics::{Concrete, Domain, Primitive, Relation};
use phizz_ir::{Op, Type, Width};
use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash, Hasher};

/// A bit vector that is computed from variables.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Formula(u32);
cranelift_entity::entity_impl!(Formula, "f");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// The low and the high word.
    Constant(u64, u64),
    Variable,
    Binary(Primitive),
    /// These hold the width of their inputs.
    Relate(Relation, Width),
    Resize(Width),
    SignExtend(Width),
    Select,
    /// Holds the type of the result and of the inputs.
    Float(Op, Type, Type),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Node {
    pub step: Step,
    pub width: Width,
    inputs: [Formula; 3],
    arity: u8,
}

impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c] = self.inputs.map(|input| u64::from(input.0));
        (self.step, a << 32 | b, c << 8 | u64::from(self.width.bits())).hash(state);
    }
}

impl Node {
    #[inline]
    fn new(step: Step, width: Width, given: &[Formula]) -> Self {
        let input = |index: usize| given.get(index).copied().unwrap_or(Formula(0));
        Self { step, width, inputs: [input(0), input(1), input(2)], arity: given.len() as u8 }
    }

    pub fn inputs(&self) -> &[Formula] {
        &self.inputs[..self.arity.into()]
    }

    pub fn inputs_mut(&mut self) -> &mut [Formula] {
        &mut self.inputs[..self.arity.into()]
    }

    pub fn number(&self) -> Option<u128> {
        let Step::Constant(low, high) = self.step else { return None };
        Some(u128::from(high) << 64 | u128::from(low))
    }

    /// Its value, unless it is a variable.
    pub fn compute(&self, value: impl Fn(Formula) -> u128) -> u128 {
        let input = |index: usize| self.inputs().get(index).map_or(0, |&input| value(input));
        let (a, b, width) = (input(0), input(1), self.width);
        match self.step {
            Step::Constant(..) | Step::Variable => self.number().unwrap_or_default(),
            Step::Binary(op) => Concrete.binary(op, width, a, b),
            Step::Relate(op, from) => Concrete.relate(op, from, a, b),
            Step::Resize(from) => Concrete.resize(from, width, a),
            Step::SignExtend(from) => Concrete.sign_extend(from, width, a),
            Step::Select => Concrete.select(width, a, b, input(2)),
            Step::Float(op, ty, from) => Concrete.float(op, ty, from, &[a, b, input(2)]),
        }
    }
}

/// Any number of formulas, over shared variables.
#[derive(Default)]
pub struct Formulas {
    pub(super) nodes: PrimaryMap<Formula, Node>,
    handles: HashTable<Formula>,
}

impl Formulas {
    /// Forgets every formula.
    pub fn clear(&mut self) {
        self.handles.clear();
        self.handles.shrink_to(4 * self.nodes.len().max(256), |_| 0);
        self.nodes.clear();
    }

    /// A new variable.
    pub fn variable(&mut self, width: Width) -> Formula {
        self.nodes.push(Node::new(Step::Variable, width, &[]))
    }

    /// The value of every formula, by its index, where the variables are as `model` says.
    pub fn values(&self, model: &super::Model) -> Vec<u128> {
        let mut values = Vec::with_capacity(self.nodes.len());
        for (formula, node) in &self.nodes {
            values.push(match node.step {
                Step::Variable => model.value(formula),
                _ => node.compute(|input| values[input.0 as usize]),
            });
        }
        values
    }

    fn make(&mut self, step: Step, width: Width, inputs: &[Formula]) -> Formula {
        let node = Node::new(step, width, inputs);
        if !inputs.is_empty() && inputs.iter().all(|&input| self.known(input).is_some()) {
            let number = node.compute(|input| self.known(input).unwrap_or_default());
            return self.constant(width, number);
        }
        self.share(&node)
    }

    #[inline]
    fn share(&mut self, node: &Node) -> Formula {
        let hash = |node: &Node| FxBuildHasher.hash_one(node);
        let known = self.handles.find(hash(node), |&it| self.nodes[it] == *node).copied();
        known.unwrap_or_else(|| {
            let formula = self.nodes.push(*node);
            self.handles.insert_unique(hash(node), formula, |&it| hash(&self.nodes[it]));
            formula
        })
    }
}

impl Domain for Formulas {
    type Bits = Formula;

    fn constant(&mut self, width: Width, bits: u128) -> Formula {
        self.share(&Node::new(Step::Constant(bits as u64, (bits >> 64) as u64), width, &[]))
    }

    fn binary(&mut self, op: Primitive, width: Width, mut a: Formula, mut b: Formula) -> Formula {
        use Primitive::*;
        let order = |formula| (self.known(formula).is_some(), formula);
        if matches!(op, Add | Mul | And | Or | Xor) && order(a) > order(b) {
            (a, b) = (b, a);
        }
        match (op, self.known(b)) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, Some(0)) | (Mul, Some(1)) => a,
            (And | Mul, Some(0)) => b,
            (And, Some(ones)) if ones == width.mask() => a,
            (Or, Some(ones)) if ones == width.mask() => b,
            (And | Or, _) if a == b => a,
            (Sub | Xor, _) if a == b => self.constant(width, 0),
            (Shl | LShr | AShr, _) if self.known(a) == Some(0) => a,
            _ => self.make(Step::Binary(op), width, &[a, b]),
        }
    }

    fn relate(&mut self, op: Relation, width: Width, a: Formula, b: Formula) -> Formula {
        if a == b {
            return self.constant(Width::BIT, (op == Relation::Equal).into());
        }
        self.make(Step::Relate(op, width), Width::BIT, &[a, b])
    }

    fn select(&mut self, width: Width, test: Formula, a: Formula, b: Formula) -> Formula {
        match self.known(test) {
            Some(0) => b,
            None if a != b => self.make(Step::Select, width, &[test, a, b]),
            _ => a,
        }
    }

    fn resize(&mut self, from: Width, to: Width, a: Formula) -> Formula {
        if from == to { a } else { self.make(Step::Resize(from), to, &[a]) }
    }

    fn sign_extend(&mut self, from: Width, to: Width, a: Formula) -> Formula {
        self.make(Step::SignExtend(from), to, &[a])
    }

    fn float(&mut self, op: Op, ty: Type, from: Type, inputs: &[Formula]) -> Formula {
        self.make(Step::Float(op, ty, from), ty.width(), inputs)
    }

    fn known(&self, a: Formula) -> Option<u128> {
        self.nodes[a].number()
    }
}
