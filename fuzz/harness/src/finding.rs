//! A failure, reduced to a case that is worth a person's time.

use crate::reducer::{Verdict, reduce};
use crate::{Case, CheckError, Checks, Evidence, Failure, Guard, Kind, Subject};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// While a hang is reduced, a pass that takes this long counts as hung. The result is then
/// confirmed with the full timeout.
const HASTY_TIMEOUT: Duration = Duration::from_millis(100);
/// Each step in reducing a hang leaves a thread spinning, so only so many are taken.
const MAX_ABANDONED_THREADS: usize = 24;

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
        let reduced = reduce(case, &mut |candidate| {
            if stop.load(Relaxed) || guard.abandoned() >= last_thread {
                return Verdict::Stop;
            }
            match same_failure(guard, candidate).map(|again| again.evidence) {
                Some(Evidence::Behaviour { input, .. }) => Verdict::Shows(input),
                Some(Evidence::Message(_)) => Verdict::Shows(0),
                None => Verdict::Lost,
            }
        });
        guard.timeout = timeout;

        // A pass may depend on the order of the handles, which tidying changes.
        let mut results = [reduced.tidied(), reduced].map(Arc::new).into_iter();
        if let Some((again, case)) =
            results.find_map(|case| Some((same_failure(guard, &case)?, case)))
        {
            (self.case, self.failure) = (Arc::unwrap_or_clone(case), again);
        }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.failure)
    }
}
