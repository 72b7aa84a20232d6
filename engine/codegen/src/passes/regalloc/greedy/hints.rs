//! The units that would make an interval's copies vanish.

use super::Run;
use crate::passes::regalloc::units::{Unit, Units};
use crate::passes::regalloc::{Count, machine};
use phizz_ir::{OperandKind, VReg};
use smallvec::SmallVec;

/// Each unit with how often the copies that it saves would run, the best first.
#[derive(Default)]
pub struct Hints(SmallVec<[(Unit, f32); 4]>);

impl Hints {
    pub fn best_first(&self) -> impl Iterator<Item = Unit> + Clone {
        self.0.iter().map(|&(unit, _)| unit)
    }

    pub fn units(&self) -> Units {
        self.best_first().collect()
    }

    fn saving(&self, unit: Unit) -> f32 {
        self.0.iter().find(|&&(hinted, _)| hinted == unit).map_or(0.0, |&(_, saving)| saving)
    }
}

impl Run<'_> {
    /// Where the other ends of the moves of `reg` are now.
    #[inline]
    pub(super) fn hints(&self, reg: VReg) -> Hints {
        let mut hints = Hints::default();
        for mention in self.state.live.mentions(reg).iter().filter(|_| self.options.hints) {
            if !machine::is_move(self.function.opcode(mention.inst)) {
                continue;
            }
            let unit = match self.function.operands(mention.inst)[usize::from(mention.writes)].kind
            {
                OperandKind::Virtual(other) if other != reg => self.state.statuses[other].unit,
                OperandKind::Physical(other, _) => self.file.unit(other),
                _ => None,
            };
            let Some(unit) = unit else { continue };
            let frequency = self.state.live.frequency(self.function, mention.inst);
            match hints.0.iter_mut().find(|(hinted, _)| *hinted == unit) {
                Some((_, saving)) => *saving += frequency,
                None => hints.0.push((unit, frequency)),
            }
        }
        if hints.0.len() > 1 {
            hints.0.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        hints
    }

    /// Once everything is placed, moves each interval whose hint was taken to a better unit that has
    /// since become free, or that its partners have since gone to.
    pub(super) fn mend_hints(&mut self) {
        for reg in self.function.vregs() {
            let status = self.state.statuses[reg];
            let is_piece = status.generation > 0;
            let Some(current) = status.unit.filter(|_| status.has_broken_hint || is_piece) else {
                continue;
            };
            let hints = self.hints(reg);
            let mut better =
                hints.best_first().take_while(|&unit| hints.saving(unit) > hints.saving(current));
            let allowed = self.file.class_of(self.function, reg).members & self.file.usable;
            let clobbered = || self.state.matrix.clobbered_during(self.state.live.interval(reg));
            let is_open = |unit| {
                allowed.contains(unit) && self.is_free(reg, unit) && !clobbered().contains(unit)
            };
            if let Some(unit) = better.find(|&unit| is_open(unit)) {
                self.stats.count(Count::MendedHint);
                self.unassign(reg);
                self.assign(reg, unit);
            }
        }
    }
}
