//! Picks the few cases that a corpus lacks: those that reach counters which none of its own do.

use crate::campaign::Workbench;
use crate::reducer::{Verdict, reduce};
use crate::{Campaign, Case, CaseFile, Checks, Given, Guard};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One case stands for at most so many counters of a family.
const MAX_COUNTERS: usize = 12;

/// The first two words of a counter's name. A family, such as `isel.pattern`, may have hundreds.
fn family(counter: &str) -> &str {
    counter.match_indices('.').nth(1).map_or(counter, |(end, _)| &counter[..end])
}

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

    /// Reduced cases that between them reach every new counter that `case` does, each with the
    /// counters that it is for. They count as part of the corpus from now on.
    pub fn distil(&mut self, case: Case) -> Vec<(Vec<&'static str>, Case)> {
        let (case, mut distilled) = (Arc::new(case), Vec::new());
        let mut new = self.counters(&case);
        loop {
            new.retain(|counter| !self.reached.contains(counter));
            let Some(&first) = new.first() else { return distilled };
            let wanted: Vec<_> = new
                .extract_if(.., |counter| family(counter) == family(first))
                .take(MAX_COUNTERS)
                .collect();
            let has_all =
                |counters: &[&str]| wanted.iter().all(|counter| counters.contains(counter));
            let reduced =
                reduce(&case, &mut |candidate| match has_all(&self.counters(candidate)) {
                    _ if self.interrupt.load(Relaxed) => Verdict::Stop,
                    true => Verdict::Shows(0),
                    false => Verdict::Lost,
                });
            for reduced in [reduced.tidied(), reduced.compacted()].map(Arc::new) {
                let counters = self.counters(&reduced);
                if has_all(&counters) && !self.interrupt.load(Relaxed) {
                    self.reached.extend(counters);
                    distilled.push((wanted, Arc::unwrap_or_clone(reduced)));
                    break;
                }
            }
        }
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
