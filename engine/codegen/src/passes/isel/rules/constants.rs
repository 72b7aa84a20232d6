//! Works out a rule's guards and constant expressions.

use super::{Form, Operator, Rule, Term};
use crate::passes::isel::known_bits::KnownBits;
use phizz_ir::semantics::{Concrete, compute};

/// What is known of the variables of one match.
pub trait Constants {
    /// What is known of the variable with this index: of a number, everything.
    fn known(&self, variable: usize) -> KnownBits;
}

impl Term {
    /// The value of a constant expression. Bits that come out undefined are zero.
    #[inline]
    pub fn evaluate(&self, constants: &impl Constants) -> u128 {
        match self.form {
            Form::Literal(bits) => bits,
            Form::Variable(index) | Form::Ones(index) => constants.known(index).ones.into(),
            Form::Zeros(index) => constants.known(index).zeros.into(),
            _ => self.apply(constants),
        }
    }

    fn apply(&self, constants: &impl Constants) -> u128 {
        let Form::Apply(Operator::Op(op)) = self.form else {
            unreachable!("{:?} is not constant", self.form)
        };
        let mut inputs = [0; 3];
        for (bits, input) in inputs.iter_mut().zip(&self.inputs) {
            *bits = input.evaluate(constants);
        }
        compute(&mut Concrete, op, self.ty, self.inputs[0].ty, inputs).bits
    }
}

impl Rule {
    /// Whether every guard is 1.
    #[inline]
    pub fn guards_hold(&self, constants: &impl Constants) -> bool {
        self.guards.iter().all(|guard| guard.evaluate(constants) == 1)
    }
}
