//! The code that finds the target of one switch.

use super::Count;
use super::clusters::{Cluster, Kind, Run, span, targets};
use crate::{Env, Fault};
use phizz_ir::{Block, Builder, IntCond, Op, Opcode, Operand, Sense, Type};
use smallvec::SmallVec;

/// The least and the greatest value that the selector can have somewhere, read as signed.
#[derive(Clone, Copy)]
struct Bounds {
    low: i128,
    high: i128,
}

/// So few clusters are tried one after another.
const LEAF_SIZE: usize = 3;

pub(super) struct Tree<'a, 'e> {
    pub builder: Builder<'a>,
    pub env: &'a mut Env<'e>,
    pub selector: Operand,
    pub default: Block,
    /// Whether a value may match no case.
    pub has_default: bool,
    pub runs: &'a [Run],
}

impl Tree<'_, '_> {
    /// Writes the tree from the builder's block on. Every block ends in a barrier.
    pub fn write(mut self, clusters: &[Cluster]) {
        if clusters.is_empty() {
            self.env.count(Count::NoCases);
            self.builder.jump(self.default);
            return;
        }
        let width = self.builder.type_of(self.selector).width();
        let low = width.signed(width.sign_bit());
        self.write_node(clusters, Bounds { low, high: !low });
    }

    fn current(&self) -> Block {
        self.builder.function.block_at(self.builder.position)
    }

    /// Makes a block that will follow the current one, and whatever that one gives rise to.
    fn add_block(&mut self) -> Block {
        let (current, block) = (self.current(), self.builder.function.make_block());
        self.builder.function.place_block_after(block, current);
        block
    }

    /// Ends the current block in a branch to `taken`, and goes on in a new one.
    fn branch_off(&mut self, condition: Operand, taken: Block) {
        let next = self.add_block();
        self.branch(condition, taken, next);
        self.builder.switch_to(next);
    }

    fn branch(&mut self, condition: Operand, taken: Block, otherwise: Block) {
        self.builder.branch(Sense::If, condition, taken);
        self.builder.jump(otherwise);
    }

    fn compare(&mut self, condition: IntCond, value: Operand, with: i128) -> Operand {
        self.builder.op_with(Op::ICmp(condition), value, with.cast_unsigned())
    }

    fn write_node(&mut self, clusters: &[Cluster], bounds: Bounds) {
        if clusters.len() <= LEAF_SIZE {
            return self.write_leaf(clusters, bounds);
        }
        self.env.count(Count::Pivot);
        let (lower, upper) = clusters.split_at(clusters.len() / 2);
        let (pivot, above) = (self.runs[upper[0].runs.start].low, self.add_block());
        let is_above = self.compare(IntCond::Sge, self.selector, pivot);
        self.branch_off(is_above, above);
        self.write_node(lower, Bounds { high: pivot - 1, ..bounds });
        self.builder.switch_to(above);
        self.write_node(upper, Bounds { low: pivot, ..bounds });
    }

    fn write_leaf(&mut self, clusters: &[Cluster], mut bounds: Bounds) {
        for (index, cluster) in clusters.iter().enumerate() {
            let runs = &self.runs[cluster.runs.clone()];
            let own = Bounds { low: runs[0].low, high: runs[runs.len() - 1].high };
            let is_last = index + 1 == clusters.len();
            let starts_in = own.low <= bounds.low;
            let is_implied = starts_in
                && (bounds.high <= own.high || is_last && Fault::SwitchChecksOneSide.is_on());
            let miss = if is_implied {
                self.env.count(Count::CheckImplied);
                None
            } else if is_last && !self.has_default {
                self.env.count(Count::CheckNeedless);
                None
            } else {
                Some(if is_last { self.default } else { self.add_block() })
            };
            match cluster.kind {
                Kind::Range => self.write_range(runs[0], miss),
                Kind::Table => self.write_table(runs, miss),
                Kind::BitTests => self.write_bit_tests(runs, miss),
            }
            let Some(next) = miss.filter(|_| !is_last) else { return };
            self.builder.switch_to(next);
            if starts_in {
                bounds.low = own.high + 1;
            }
        }
    }

    /// How far the selector is above `low`. Below it, that wraps round to a large unsigned number.
    fn offset_from(&mut self, low: i128) -> Operand {
        if low == 0 {
            self.selector
        } else {
            self.builder.op_with(Op::Sub, self.selector, low.cast_unsigned())
        }
    }

    fn write_range(&mut self, run: Run, miss: Option<Block>) {
        let Some(miss) = miss else {
            self.builder.jump(run.target);
            return;
        };
        let is_hit = if run.low == run.high {
            self.env.count(Count::SingleValue);
            self.compare(IntCond::Eq, self.selector, run.low)
        } else {
            self.env.count(Count::Range);
            let offset = self.offset_from(run.low);
            self.compare(IntCond::Ule, offset, span(&[run]).cast_signed())
        };
        self.branch(is_hit, run.target, miss);
    }

    /// The selector's place among `runs` as an `i64`, in a block that other values do not reach.
    fn checked_index(&mut self, runs: &[Run], miss: Option<Block>) -> Operand {
        let mut offset = self.offset_from(runs[0].low);
        if Fault::SwitchChecksAfterTruncating.is_on() {
            offset = self.builder.resize(Op::ZExt, Type::I8, offset);
        }
        if let Some(miss) = miss {
            let above = if Fault::SwitchChecksSigned.is_on() { IntCond::Sgt } else { IntCond::Ugt };
            let is_outside = self.compare(above, offset, span(runs).cast_signed());
            self.branch_off(is_outside, miss);
        }
        self.builder.resize(Op::ZExt, Type::I64, offset)
    }

    fn write_table(&mut self, runs: &[Run], miss: Option<Block>) {
        self.env.count(Count::JumpTable);
        let mut inputs = vec![self.checked_index(runs, miss)];
        let gap = if self.has_default { self.default } else { runs[0].target };
        for run in runs {
            let end = |value: i128| 1 + value.abs_diff(runs[0].low) as usize;
            inputs.resize(end(run.low), gap.into());
            inputs.resize(end(run.high) + 1, run.target.into());
        }
        self.builder.inst(Opcode::JumpTable, &[], &inputs);
    }

    fn write_bit_tests(&mut self, runs: &[Run], miss: Option<Block>) {
        self.env.count(Count::BitTests);
        let mask_of =
            |run: &Run| (u128::MAX >> (127 - span(&[*run]))) << run.low.abs_diff(runs[0].low);
        let masks = |target| runs.iter().filter(move |run| run.target == target).map(mask_of);
        let mut tests: SmallVec<[(u128, Block); 3]> =
            targets(runs).map(|to| (masks(to).sum(), to)).collect();
        tests.sort_by_key(|(mask, _)| std::cmp::Reverse(mask.count_ones()));

        // With no gap in the range, what passes the other tests needs none of its own.
        let has_gap =
            u128::from(tests.iter().map(|(mask, _)| mask.count_ones()).sum::<u32>()) <= span(runs);
        let mut otherwise = self.default;
        if !(has_gap && self.has_default) || Fault::SwitchOmitsLastBitTest.is_on() {
            self.env.count(Count::LastBitTestOmitted);
            otherwise = tests.pop().expect("a cluster has a target").1;
        }
        let index = self.checked_index(runs, miss);
        let one = self.builder.bits(Type::I64, 1);
        let mut bit = None;
        for (number, &(mask, target)) in tests.iter().enumerate() {
            let bit = *bit.get_or_insert_with(|| self.builder.op(Op::Shl, &[one, index]));
            let masked = self.builder.op_with(Op::And, bit, mask);
            let is_hit = self.compare(IntCond::Ne, masked, 0);
            if number + 1 == tests.len() {
                return self.branch(is_hit, target, otherwise);
            }
            self.branch_off(is_hit, target);
        }
        self.builder.jump(otherwise);
    }
}
