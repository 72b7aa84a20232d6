//! Catches passes that never end.
//!
//! A thread cannot be killed, so the checker gets one of its own, which can be abandoned.

use super::{CheckError, Checker, Checks};
use crate::{Case, Failure, Kind, Oracle, Subject, Symptom};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// How often the watchdog looks. It counts looks and not seconds, so that a process which was
/// suspended does not seem to have hung.
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Users' passes may recurse once for each block. Untouched stack costs nothing.
const STACK_BYTES: usize = 256 << 20;

/// What the checker's thread is doing, for the watchdog to read.
#[derive(Default)]
// Each is written after every pass, so no two threads may share a cache line.
#[repr(align(128))]
pub(super) struct Watch {
    /// Counts the entries to passes and the exits from them, so it is odd within one.
    crossings: AtomicU64,
    step: AtomicU64,
    case: AtomicU64,
    plan: AtomicU64,
}

impl Watch {
    pub(super) fn enter(&self, step: usize) {
        self.step.store(step as u64, Relaxed);
        self.leave();
    }

    pub(super) fn leave(&self) {
        self.crossings.store(self.crossings.load(Relaxed) + 1, Relaxed);
    }
}

impl Checker {
    /// Labels the work that follows, so that a [`Hang`] can say where it was.
    pub(crate) fn label(&self, label: Label) {
        self.watch.case.store(label.case, Relaxed);
        self.watch.plan.store(label.plan as u64, Relaxed);
    }
}

/// Which of many checks is running.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Label {
    /// The number of the case.
    pub(crate) case: u64,
    /// Which of its plans.
    pub(crate) plan: usize,
}

/// A pass that was given up on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hang {
    pub(crate) label: Label,
    step: usize,
}

impl Hang {
    /// The hang as a failure of the case that was being checked.
    pub(crate) fn failure(self, subject: &dyn Subject, case: &Case) -> Box<Failure> {
        Symptom::new(Kind::Hang, Oracle::Guard, None, "the pass does not end".into()).at(
            self.step,
            subject,
            case,
            &case.symbols,
        )
    }
}

type Task = Box<dyn FnOnce(&mut Checker) + Send>;

/// A [`Checker`] on a thread of its own, with a watchdog.
pub struct Guard {
    subject: Arc<dyn Subject>,
    /// How long one pass may take.
    pub timeout: Duration,
    worker: Option<(mpsc::Sender<Task>, Arc<Watch>)>,
    abandoned: usize,
}

impl Guard {
    /// How long one pass may take unless the user says otherwise.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

    /// A guard for `subject`.
    pub fn new(subject: Arc<dyn Subject>, timeout: Duration) -> Self {
        Self { subject, timeout, worker: None, abandoned: 0 }
    }

    /// The thing under test.
    pub fn subject(&self) -> &Arc<dyn Subject> {
        &self.subject
    }

    /// How many threads it has left behind. They run until the process ends.
    pub fn abandoned(&self) -> usize {
        self.abandoned
    }

    /// Checks one case.
    pub fn check(&mut self, case: &Arc<Case>, checks: Checks) -> Result<(), CheckError> {
        let shared = Arc::clone(case);
        self.run(move |checker| checker.check(&shared, checks))
            .unwrap_or_else(|hang| Err(CheckError::Failed(hang.failure(&*self.subject, case))))
    }

    /// Gives the subject a [preview](crate::Session::preview) of candidates for `suspect`.
    pub(crate) fn preview(&mut self, cases: &[Arc<Case>], suspect: &crate::Identity) {
        let (cases, suspect) = (cases.to_vec(), suspect.clone());
        // No pass runs, so none can hang.
        _ = self.run(move |checker| {
            checker.preview(&cases.iter().map(|case| &**case).collect::<Vec<_>>(), Some(&suspect));
        });
    }

    /// Runs `work` on the checker's thread, and waits for it unless a pass hangs.
    pub(crate) fn run<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Checker) -> T + Send + 'static,
    ) -> Result<T, Hang> {
        let (tasks, watch) = self.worker.get_or_insert_with(|| spawn(Arc::clone(&self.subject)));
        let (sender, result) = mpsc::sync_channel(1);
        // Either send fails only if the other side has gone, which the loop below notices.
        let timeout = self.timeout;
        _ = tasks.send(Box::new(move |checker| {
            checker.session.limit_time(timeout);
            _ = sender.send(work(checker));
        }));

        let (mut seen, mut stuck_for) = (0, Duration::ZERO);
        loop {
            match result.recv_timeout(LOOK_EVERY) {
                Ok(value) => return Ok(value),
                Err(mpsc::RecvTimeoutError::Disconnected) => panic!("the checker itself panicked"),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
            let crossings = watch.crossings.load(Relaxed);
            let in_same_pass =
                std::mem::replace(&mut seen, crossings) == crossings && crossings % 2 == 1;
            stuck_for = if in_same_pass { stuck_for + LOOK_EVERY } else { Duration::ZERO };
            if in_same_pass && stuck_for >= timeout && !self.subject.keeps_time() {
                let label = Label {
                    case: watch.case.load(Relaxed),
                    plan: watch.plan.load(Relaxed) as usize,
                };
                let hang = Hang { label, step: watch.step.load(Relaxed) as usize };
                self.worker = None;
                self.abandoned += 1;
                return Err(hang);
            }
        }
    }
}

fn spawn(subject: Arc<dyn Subject>) -> (mpsc::Sender<Task>, Arc<Watch>) {
    let (sender, tasks) = mpsc::channel::<Task>();
    let watch = Arc::<Watch>::default();
    let shared = Arc::clone(&watch);
    let serve = move || {
        let mut checker = Checker { watch: shared, ..Checker::new(subject) };
        tasks.into_iter().for_each(|task| task(&mut checker));
    };
    let thread = std::thread::Builder::new().name("checker".into()).stack_size(STACK_BYTES);
    thread.spawn(serve).expect("the system can start a thread");
    (sender, watch)
}
