//! A failure, reduced to a case that is worth a person's time.

use crate::reducer::{Verdict, reduce, reduce_in_batches};
use crate::{Case, CheckError, Checks, Evidence, Failure, Guard, Identity, Kind, Oracle, Subject};
use smallvec::SmallVec;
use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// While a hang is reduced, a pass that takes this long counts as hung. The result is then
/// confirmed with the full timeout.
const HASTY_TIMEOUT: Duration = Duration::from_millis(100);
/// Each step in reducing a hang leaves a thread spinning, so only so many are taken.
const MAX_ABANDONED_THREADS: usize = 24;
/// A subject that works in batches starts programs for each, so a reduction gets only so many.
const MAX_BATCHES: usize = 300;
/// Blaming a candidate costs such a subject several batches.
const BATCHES_PER_BLAME: usize = 8;

/// One distinct thing that is wrong with a subject.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The name of the subject.
    pub subject: String,
    /// The subject's [flags](Subject::replay_flags) for `phizz replay`.
    pub replay_flags: Option<Vec<String>>,
    /// The case.
    pub case: Case,
    /// How it fails.
    pub failure: Failure,
    /// Where the case came from, such as `seed 7, case 120`.
    pub origin: String,
    /// The number of that case in its campaign.
    pub number: u64,
    /// How many cases failed in this way.
    pub count: u64,
    /// Whether it matches a case that the user said was known.
    pub known: bool,
    /// Where it was saved.
    pub file: Option<PathBuf>,
    /// Where the subject's [attachments](Subject::attachments) were saved.
    pub attachments: Vec<PathBuf>,
}

impl Finding {
    /// A finding that has not been reduced.
    pub fn new(subject: &dyn Subject, case: Case, failure: Failure, origin: String) -> Self {
        Self {
            subject: subject.name().to_owned(),
            replay_flags: subject.replay_flags(),
            case,
            failure,
            origin,
            number: 0,
            count: 1,
            known: false,
            file: None,
            attachments: Vec::new(),
        }
    }

    /// Reduces the case, which failed under `checks`. Setting `stop` ends the reduction early.
    pub fn reduce(&mut self, guard: &mut Guard, checks: Checks, stop: &AtomicBool) {
        let Self { case, failure, .. } = &*self;
        let checks = checks.needed_for(failure);
        let timeout = guard.timeout;
        if failure.identity.kind == Kind::Hang {
            guard.timeout = timeout.min(HASTY_TIMEOUT);
        }
        let last_thread = guard.abandoned() + MAX_ABANDONED_THREADS;
        let same_failure = |guard: &mut Guard, case: &Arc<Case>| match guard.check(case, checks) {
            Err(CheckError::Failed(again)) if again.identity == failure.identity => Some(*again),
            _ => None,
        };
        let verdict = |guard: &mut Guard, candidate: &Arc<Case>| {
            if stop.load(Relaxed) || guard.abandoned() >= last_thread {
                return Verdict::Stop;
            }
            match same_failure(guard, candidate).map(|again| again.evidence) {
                Some(Evidence::Behaviour { input, .. }) => Verdict::Shows(input),
                Some(Evidence::Message(_)) => Verdict::Shows(0),
                None => Verdict::Lost,
            }
        };
        let reduced = match guard.subject().works_in_batches() {
            true => reduce_previewed(case, &failure.identity, guard, verdict),
            false => reduce(case, &mut |candidate| verdict(guard, candidate)),
        };
        guard.timeout = timeout;

        // A pass may depend on the order of the handles, which tidying changes.
        let mut results =
            [reduced.tidied(), reduced.compacted(), reduced].map(Arc::new).into_iter();
        if let Some((again, case)) =
            results.find_map(|case| Some((same_failure(guard, &case)?, case)))
        {
            (self.case, self.failure) = (
                Arc::unwrap_or_clone(case),
                Failure {
                    oracle: if failure.oracle == Oracle::Prover {
                        Oracle::Prover
                    } else {
                        again.oracle
                    },
                    ..again
                },
            );
        }
    }
}

/// Reduces with verdicts that take the blame for granted, which is cheap. If the result turns out
/// to be another finding, the search goes on from the last step that was not, with every step
/// confirmed.
fn reduce_previewed(
    case: &Case,
    suspect: &Identity,
    guard: &mut Guard,
    verdict: impl Fn(&mut Guard, &Arc<Case>) -> Verdict,
) -> Case {
    let shows = |verdict: &Verdict| matches!(verdict, Verdict::Shows(_));
    let spent = Cell::new(0);
    let pay = |batches| spent.replace(spent.get() + batches) < MAX_BATCHES;
    let hasty = |guard: &mut Guard, batch: &[Arc<Case>]| -> SmallVec<[Verdict; 1]> {
        if batch.is_empty() || !pay(1) {
            return batch.iter().map(|_| Verdict::Stop).collect();
        }
        guard.preview(batch, suspect);
        let mut verdicts = SmallVec::new();
        for candidate in batch {
            // A crash ends the subject's batch, so the candidates after it are left for the next.
            if suspect.kind != Kind::Miscompile && verdicts.last().is_some_and(shows) {
                break;
            }
            verdicts.push(verdict(guard, candidate));
        }
        verdicts
    };
    let mut steps = vec![Arc::new(case.clone())];
    let reduced = reduce_in_batches(case, &mut |batch| {
        let verdicts = hasty(guard, batch);
        steps.extend(batch.iter().zip(&verdicts).find(|it| shows(it.1)).map(|it| it.0.clone()));
        verdicts
    });
    if verdict(guard, &Arc::new(reduced.clone())) != Verdict::Lost {
        return reduced;
    }
    let confirmed = steps[1..].partition_point(|step| shows(&verdict(guard, step)));
    reduce_in_batches(&steps[confirmed], &mut |batch| {
        let (mut verdicts, mut is_done) = (hasty(guard, batch), false);
        for (candidate, found) in batch.iter().zip(&mut verdicts).filter(|it| shows(it.1)) {
            *found = if is_done || !pay(BATCHES_PER_BLAME) {
                Verdict::Lost
            } else {
                verdict(guard, candidate)
            };
            is_done |= *found != Verdict::Lost;
        }
        verdicts
    })
}
