//! What each thread of a campaign does.

use super::cases::{Assignment, Cases, Workbench};
use super::{Skipped, Tally};
use crate::proofs::{Attempt, Proofs, prove_passes};
use crate::shapes::ShapeFinder;
use crate::{Case, CheckError, Checker, Checks, Failure, Guard, Kind};
use phizz_oracle::prover::Prover;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Instant;

/// Measuring which values are observed costs a run of its own, so one case in this many has it.
const FLOW_PERIOD: u64 = 31;

/// Hands out batches, and says when to stop.
pub(super) struct Schedule {
    cases: Arc<dyn Cases>,
    checks: Checks,
    /// How many times the usual size a batch has.
    pub(super) batch_scale: u64,
    proofs: Option<Proofs>,
    next_batch: AtomicU64,
    deadline: Option<Instant>,
    stopped: AtomicBool,
    interrupt: Arc<AtomicBool>,
}

impl Schedule {
    pub(super) fn new(
        cases: Arc<dyn Cases>,
        checks: Checks,
        proofs: Option<Proofs>,
        deadline: Option<Instant>,
        interrupt: Arc<AtomicBool>,
    ) -> Self {
        Self {
            cases,
            checks,
            batch_scale: 1,
            proofs,
            next_batch: AtomicU64::new(0),
            deadline,
            stopped: AtomicBool::new(false),
            interrupt,
        }
    }

    pub(super) fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed) || self.interrupt.load(Relaxed)
    }

    fn is_over(&self) -> bool {
        self.is_stopped() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The numbers of the cases in a batch.
    fn numbers(&self, batch: u64) -> impl Iterator<Item = u64> {
        let size = self.cases.batch_size() * self.batch_scale;
        (batch * size..(batch + 1) * size).map_while(|position| self.cases.number(position))
    }
}

/// What a run of consecutive cases showed.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) tally: Tally,
    pub(super) skipped: Vec<Skipped>,
    /// The numbers of the given functions that it dealt with.
    pub(super) visited: Vec<u64>,
    /// The first case to fail in each way.
    pub(super) failures: Vec<Failed>,
}

pub(super) struct Failed {
    pub(super) number: u64,
    pub(super) case: Case,
    pub(super) checks: Checks,
    pub(super) failure: Box<Failure>,
    /// How many cases of the batch failed in this way.
    pub(super) count: u64,
    /// Whether a pass had to be given up on, which ends the campaign.
    pub(super) spins: bool,
}

impl Batch {
    fn add(&mut self, failed: Failed) {
        match self
            .failures
            .iter_mut()
            .find(|earlier| earlier.failure.identity == failed.failure.identity)
        {
            Some(earlier) => earlier.count += 1,
            None => self.failures.push(failed),
        }
    }
}

thread_local! {
    static TOOLS: RefCell<(Workbench, ShapeFinder)> = RefCell::default();
static PROVER: RefCell<Prover> = RefCell::default();
}

/// Takes batches until there are none left, and sends each with its position in the order.
pub(super) fn work(
    schedule: &Arc<Schedule>,
    mut guard: Guard,
    results: &mpsc::Sender<(u64, Batch)>,
) {
    // If this thread panics, the others must not wait for its batch for ever.
    let _stop_on_panic = StopOnPanic(schedule);
    while !schedule.is_over() {
        let position = schedule.next_batch.fetch_add(1, Relaxed);
        if schedule.numbers(position).next().is_none() {
            return;
        }
        let shared = Arc::clone(schedule);
        let outcome = guard.run(move |checker| {
            TOOLS.with_borrow_mut(|(bench, shapes)| {
                run_batch(&shared, position, checker, bench, shapes)
            })
        });
        let batch = outcome.unwrap_or_else(|hang| {
            let subject = &**guard.subject();
            let Assignment { mut case, metamorphic, other_plans } =
                schedule.cases.make(hang.label.case, subject, &mut Workbench::default());
            case.plan = std::iter::once(case.plan)
                .chain(other_plans)
                .nth(hang.label.plan)
                .expect("the plan was running");
            let (failure, checks) =
                (hang.failure(subject, &case), schedule.checks.with_metamorphic(metamorphic));
            let failed =
                Failed { number: hang.label.case, case, checks, failure, count: 1, spins: true };
            let tally = Tally { cases: 1, ..Tally::default() };
            Batch {
                tally,
                failures: vec![failed],
                visited: vec![hang.label.case],
                skipped: Vec::new(),
            }
        });
        if results.send((position, batch)).is_err() || guard.abandoned() > 0 {
            return;
        }
    }
}

struct StopOnPanic<'a>(&'a Schedule);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.stop();
        }
    }
}

/// Makes the cases of a batch in advance and shows them to the subject, if it wants that.
fn preview(
    schedule: &Schedule,
    position: u64,
    checker: &mut Checker,
    bench: &mut Workbench,
) -> Vec<Assignment> {
    if !checker.subject().works_in_batches() {
        return Vec::new();
    }
    let make = |number| schedule.cases.make(number, &**checker.subject(), bench);
    let assignments: Vec<_> = schedule.numbers(position).map(make).collect();
    checker.preview(&assignments.iter().map(|it| &it.case).collect::<Vec<_>>(), None);
    assignments
}

fn run_batch(
    schedule: &Schedule,
    position: u64,
    checker: &mut Checker,
    bench: &mut Workbench,
    shapes: &mut ShapeFinder,
) -> Batch {
    let (cases, mut batch) = (&*schedule.cases, Batch::default());
    batch.tally.proofs = schedule.proofs.as_ref().map(|_| Default::default());
    let mut previewed = preview(schedule, position, checker, bench).into_iter();
    // The work of a preview is not thrown away when time runs out.
    let is_paid_for = previewed.len() > 0;
    let goes_on = || if is_paid_for { !schedule.is_stopped() } else { !schedule.is_over() };
    for number in schedule.numbers(position).take_while(|_| goes_on()) {
        let Assignment { mut case, other_plans, metamorphic } =
            previewed.next().unwrap_or_else(|| cases.make(number, &**checker.subject(), bench));
        let checks = schedule.checks.with_metamorphic(metamorphic);
        let is_generated = cases.given_name(number).is_none();
        batch.visited.extend((!is_generated).then_some(number));
        let mut changed = Vec::new();
        let mut plans = other_plans.into_iter();
        let (mut verdict, mut attempt, mut fully_defined) = (Ok(()), Attempt::default(), true);

        for plan in 0.. {
            checker.label(crate::check::Label { case: number, plan });
            verdict = checker.check(&case, checks);
            changed.extend(
                case.plan
                    .passes
                    .iter()
                    .cloned()
                    .zip(checker.observations().changed.iter().copied()),
            );
            fully_defined &= checker.observations().fully_defined;
            if let Some(proofs) = schedule.proofs.as_ref().filter(|_| verdict.is_ok()) {
                verdict = PROVER.with_borrow_mut(|prover| {
                    prove_passes(proofs, prover, checker, &mut case, &mut attempt)
                });
            }
            let Some(next) = plans.next().filter(|_| verdict.is_ok()) else { break };
            case.plan = next;
        }
        let failure = match verdict {
            Ok(()) => None,
            Err(CheckError::Failed(failure)) => Some(failure),
            Err(problem) => {
                assert!(
                    !(is_generated && matches!(problem, CheckError::Malformed(_))),
                    "{} is malformed: {problem}",
                    cases.origin(number)
                );
                let function = case.symbols.name(case.function.symbol).to_owned();
                batch.skipped.push(Skipped { function, reason: problem.to_string() });
                continue;
            }
        };
        batch.tally.add_case(&case.function, &checker.observations().coverage, &mut changed);
        if is_generated {
            assert!(fully_defined, "{} is not fully defined", cases.origin(number));
            batch.tally.add_shapes(shapes.measure(&case.function));
            if number.is_multiple_of(FLOW_PERIOD) {
                batch.tally.flow.measure(&case);
            }
        }
        if let Some(failure) = failure {
            // Each further hang would cost another whole timeout.
            let spins = failure.identity.kind == Kind::Hang && checker.subject().keeps_time();
            batch.add(Failed { number, case, checks, failure, count: 1, spins });
            if spins {
                break;
            }
        } else {
            if let Some(proofs) = &mut batch.tally.proofs {
                proofs.add(attempt, || cases.origin(number));
            }
            bench.recycle(case);
        }
    }
    checker
        .take_counters(&mut |name, count| *batch.tally.counters.entry(name).or_default() += count);
    batch
}
