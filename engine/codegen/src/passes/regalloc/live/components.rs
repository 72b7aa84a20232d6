//! Giving each connected part of an interval a register of its own.

use super::{Live, rename};
use crate::Fault;
use crate::analysis::{Point, Segment};
use phizz_ir::{Function, VReg};
use smallvec::SmallVec;

impl Live {
    /// Moves all components of `reg` but the first to new registers, which are added to `made`.
    /// Values are connected where one flows into a merge, or one instruction reads and writes.
    pub fn separate_components(
        &mut self,
        function: &mut Function,
        reg: VReg,
        made: &mut Vec<VReg>,
    ) {
        let segments = &self.intervals[reg].segments;
        let mut values: SmallVec<[Point; 8]> =
            segments.iter().map(|segment| segment.value).collect();
        values.dedup();
        values.sort_unstable();
        values.dedup();
        if values.len() < 2 {
            return;
        }
        let number = |value: Point| values.binary_search(&value).expect("the value was listed");
        self.partition.reset(values.len());
        for [earlier, later] in segments.array_windows() {
            let is_one_instruction =
                earlier.end == later.start && later.start != later.start.entry();
            if is_one_instruction {
                self.partition.join(number(earlier.value), number(later.value));
            }
        }
        for &merge in values.iter().filter(|&&value| value == value.entry()) {
            let skipped = usize::from(Fault::ComponentsMissAnEdge.is_on());
            for &from in function.predecessors(self.indexes.block_at(merge)).iter().skip(skipped) {
                let incoming = self.intervals[reg].before(self.indexes.end(from));
                let incoming = incoming.expect("what is live in is live out of each predecessor");
                self.partition.join(number(merge), number(incoming.value));
            }
        }

        let mut owners: SmallVec<[Option<VReg>; 8]> = smallvec::smallvec![None; values.len()];
        owners[self.partition.leader(0)] = Some(reg);
        let first_new = made.len();
        for value in 0..values.len() {
            let leader = self.partition.leader(value);
            owners[value] = Some(*owners[leader].get_or_insert_with(|| {
                made.push(self.add_register(function, reg));
                made[made.len() - 1]
            }));
        }
        if made.len() > first_new {
            self.distribute(function, reg, |value| owners[number(value)].expect("it has an owner"));
        }
    }

    /// Hands each segment and mention of `reg` to the owner of its value.
    fn distribute(&mut self, function: &mut Function, reg: VReg, owner: impl Fn(Point) -> VReg) {
        let whole = std::mem::take(self.intervals.get_mut(reg));
        let mut mentions: Vec<_> = (self.mentions(reg).iter())
            .map(|&mention| {
                let point = self.slot(mention);
                let segment = if mention.writes { whole.at(point) } else { whole.before(point) };
                (owner(segment.expect("a mention is covered").value), mention)
            })
            .collect();
        for &segment @ Segment { value, .. } in &whole.segments {
            self.intervals.get_mut(owner(value)).push(segment);
        }
        mentions.sort_by_key(|&(owner, _)| owner);
        for group in mentions.chunk_by(|a, b| a.0 == b.0) {
            group.iter().for_each(|&(owner, mention)| rename(function, mention.inst, reg, owner));
            self.store_mentions(group[0].0, group.iter().map(|&(_, mention)| mention));
        }
    }
}
