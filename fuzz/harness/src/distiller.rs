//! Picks the few cases that a corpus lacks: one for each counter that none of its cases reaches.

use crate::campaign::Workbench;
use crate::reducer::{Verdict, reduce};
use crate::{Campaign, Case, CaseFile, Checks, Given, Guard};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Knows which counters a corpus reaches, and reduces the cases that reach others.
pub struct Distiller {
    guard: Guard,
    interrupt: Arc<AtomicBool>,
    bench: Workbench,
    reached: BTreeSet<&'static str>,
}

impl Distiller {
    /// A distiller for the subject of `campaign`, with an empty corpus.
    pub fn new(campaign: &Campaign) -> Self {
        let interrupt = Arc::clone(&campaign.interrupt);
        Self {
            guard: campaign.guard(),
            interrupt,
            bench: Workbench::default(),
            reached: BTreeSet::new(),
        }
    }

    /// The counters that the corpus reaches.
    pub fn reached(&self) -> &BTreeSet<&'static str> {
        &self.reached
    }

    /// The cases that replaying the well-formed `file` would check.
    pub fn cases_of(&mut self, file: &Arc<CaseFile>) -> Vec<Case> {
        let (subject, given) = (self.guard.subject(), Given::new("", Arc::clone(file)));
        let is_ours = file.subject() == subject.name() && subject.validate(&file.plan).is_ok();
        let numbers = (0..file.module.functions.len() as u64).filter(|_| is_ours);
        numbers.flat_map(|number| given.cases(number, &**subject, &mut self.bench)).collect()
    }

    /// Notes a case that the corpus has.
    pub fn learn(&mut self, case: Case) {
        let counters = self.counters(&Arc::new(case));
        self.reached.extend(counters);
    }

    /// For each new counter that `case` reaches, a reduced case that reaches it, unless an earlier
    /// one does too. They count as part of the corpus from now on.
    pub fn distil(&mut self, case: Case) -> Vec<(&'static str, Case)> {
        let (case, mut distilled) = (Arc::new(case), Vec::new());
        for counter in self.counters(&case) {
            if self.reached.contains(counter) {
                continue;
            }
            let reduced =
                reduce(&case, &mut |candidate| match self.counters(candidate).contains(&counter) {
                    _ if self.interrupt.load(Relaxed) => Verdict::Stop,
                    true => Verdict::Shows(0),
                    false => Verdict::Lost,
                });
            let reduced = Arc::new(reduced.tidied());
            let counters = self.counters(&reduced);
            if counters.contains(&counter) && !self.interrupt.load(Relaxed) {
                self.reached.extend(counters);
                distilled.push((counter, Arc::unwrap_or_clone(reduced)));
            }
        }
        distilled
    }

    /// The counters that `case` reaches, or none if it is not clean.
    fn counters(&mut self, case: &Arc<Case>) -> Vec<&'static str> {
        let case = Arc::clone(case);
        let counters = self.guard.run(move |checker| {
            let (is_clean, mut counters) =
                (checker.check(&case, Checks::default()).is_ok(), Vec::new());
            checker.take_counters(&mut |name, count| {
                counters.extend((is_clean && count > 0).then_some(name))
            });
            counters
        });
        counters.unwrap_or_default()
    }
}
