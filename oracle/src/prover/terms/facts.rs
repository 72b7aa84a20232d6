//! What is known of a term's bits, whatever its variables are.

use super::{Kind, Node, Term, Terms};
use phizz_ir::{Op, Width};

/// How much of a value can be poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::prover) enum Poison {
    #[default]
    Never,
    /// All of its bits or none.
    Wholly,
    /// Any of its bits, as in memory or in a register that is written in parts.
    Partly,
}

/// Bounds on a value. Those of a world say whether any bit of its memory is undefined or poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::prover) struct Facts {
    /// The bits that can be undefined or poison.
    pub undefined: u128,
    /// The bits that are 0 whenever they are defined.
    pub zeros: u128,
    pub poison: Poison,
    /// Whether it is computed from the address of a private slot.
    pub private: bool,
}

impl Facts {
    /// Nothing is known, except that it is not poison.
    pub fn any(width: Width) -> Self {
        Self { undefined: width.mask(), ..Self::default() }
    }

    /// The bits that are always a defined 0.
    pub fn sure_zeros(self) -> u128 {
        self.zeros & !self.undefined
    }

    /// What holds of both.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        Self {
            undefined: self.undefined | other.undefined,
            zeros: self.zeros & other.zeros,
            poison: self.poison.max(other.poison),
            private: self.private || other.private,
        }
    }

    /// Whether a value with these facts also has those of `other`.
    pub fn implies(self, other: Self) -> bool {
        self.join(other) == other
    }
}

/// Every bit from the lowest set one upwards.
fn upwards(bits: u128) -> u128 {
    bits | bits.wrapping_neg()
}

/// Every bit above the highest set one.
fn above(bits: u128) -> u128 {
    !u128::MAX.unbounded_shr(bits.leading_zeros())
}

impl Terms {
    pub(super) fn deduce(&self, node: &Node) -> Facts {
        let of =
            |input: Term| if input == Term::NONE { Facts::default() } else { self.facts[input] };
        let (a, b, c) = (of(node.inputs[0]), of(node.inputs[1]), of(node.inputs[2]));
        let all = Facts { zeros: 0, ..a.join(b).join(c) };
        let any_undefined = if all.undefined == 0 { 0 } else { u128::MAX };
        let in_parts = if all.poison == Poison::Never { Poison::Never } else { Poison::Partly };
        let mut facts = match node.kind {
            Kind::Constant(low, high) => {
                Facts { zeros: !(u128::from(high) << 64 | u128::from(low)), ..all }
            }
            Kind::Undefined => Facts { undefined: u128::MAX, zeros: u128::MAX, ..all },
            Kind::Poison => {
                Facts { undefined: u128::MAX, zeros: u128::MAX, poison: Poison::Wholly, ..all }
            }
            Kind::Variable | Kind::World | Kind::Symbol(_) | Kind::Slot(_) => Facts::default(),
            Kind::PrivateSlot(_) => Facts { private: true, ..all },
            Kind::Op(op) => {
                let (undefined, zeros) = self.bits_of(op, node, [a, b, c]);
                Facts { undefined, zeros, poison: all.poison.min(Poison::Wholly), ..all }
            }
            Kind::Extract(offset) => {
                Facts { undefined: a.undefined >> offset, zeros: a.zeros >> offset, ..a }
            }
            Kind::Concat => {
                let low = self.width(node.inputs[0]).bits();
                let undefined = a.undefined | b.undefined << low;
                Facts { undefined, zeros: a.zeros | b.zeros << low, poison: in_parts, ..all }
            }
            Kind::Whole => Facts { poison: Poison::Wholly, ..a },
            Kind::Thawed => Facts { poison: Poison::Never, ..a },
            Kind::Frozen => Facts { zeros: a.sure_zeros(), ..Facts::default() },
            Kind::List | Kind::Opaque(..) | Kind::Choice(..) => {
                Facts { undefined: any_undefined, poison: Poison::Never, ..all }
            }
            Kind::Load => Facts { undefined: if a.undefined == 0 { 0 } else { u128::MAX }, ..a },
            Kind::Store | Kind::Fill => {
                let value =
                    if node.kind == Kind::Fill { of(self[node.inputs[2]].inputs[0]) } else { c };
                let both = a.join(value);
                let poison =
                    if both.poison == Poison::Never { both.poison } else { Poison::Partly };
                Facts { undefined: (both.undefined != 0).into(), poison, ..Facts::default() }
            }
            Kind::Copy => a,
        };
        if facts.poison == Poison::Wholly {
            facts.undefined = u128::MAX;
        }
        facts.undefined &= node.width.mask();
        facts.zeros &= node.width.mask();
        facts
    }

    /// The bits of an operation's result that can be undefined, and those that cannot be 1.
    fn bits_of(&self, op: Op, node: &Node, [a, b, c]: [Facts; 3]) -> (u128, u128) {
        let (mask, from) = (node.width.mask(), self.width(node.inputs[0]));
        let either = a.undefined | b.undefined | c.undefined;
        let any = if either == 0 { 0 } else { u128::MAX };
        // A result bit is defined only if it is the same when undefined input bits are 0.
        let (most_a, most_b) = (!a.zeros & mask, !b.zeros & mask);
        let below_both = !upwards(most_a | most_b);
        match op {
            Op::And => {
                let may_be_set = (most_a | a.undefined) & (most_b | b.undefined);
                (either & may_be_set, a.zeros | b.zeros)
            }
            Op::Or | Op::Xor => (either, a.zeros & b.zeros),
            Op::Add => (upwards(either), below_both | most_a.checked_add(most_b).map_or(0, above)),
            Op::Sub => (upwards(either), below_both),
            Op::Mul => {
                let low = most_a.trailing_zeros() + most_b.trailing_zeros();
                let high = most_a.checked_mul(most_b).map_or(0, above);
                (upwards(either), !u128::MAX.unbounded_shl(low) | high)
            }
            Op::Select if a.undefined == 0 => (either, b.zeros & c.zeros),
            Op::Select => (!(b.sure_zeros() & c.sure_zeros()), b.zeros & c.zeros),
            Op::SExt => {
                let sign = |bits: u128| from.signed(bits) as u128;
                (sign(a.undefined), sign(a.zeros))
            }
            Op::Shl | Op::LShr | Op::AShr => {
                let in_range = most_b < node.width.bits().into();
                let zeros = if op == Op::LShr { above(most_a) } else { 0 };
                (if in_range { any } else { u128::MAX }, zeros)
            }
            Op::FToSI | Op::FToUI => (u128::MAX, 0),
            Op::Popcount | Op::Clz | Op::Ctz => (any, above(node.width.bits().into())),
            Op::UMin => (any, above(most_a.min(most_b))),
            _ => (any, 0),
        }
    }
}
