//! Checking machine code against the function that it was compiled from.

use crate::Skip;
use crate::link::{Compiled, EXIT, Linked, Linker, Mode};
use crate::objects::Objects;
use crate::portability::Portability;
use crate::protocol::{Failure, Step, Stop};
use crate::record::Record;
use crate::script::{Note, Run, Script, Topic};
use crate::worker::Worker;
use phizz_ir::{EntityRef, Function, PReg};
use phizz_oracle::interpreter::{Image, Input, Interpreter, Job, Rehearsal, Trace};
use phizz_x64::code::Referent;

/// The source of some machine code, and what to run it on.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    /// The symbols of both the source and the code.
    pub image: &'a Image<'a>,
    /// The function before any pass.
    pub source: &'a Function,
    /// Its inputs.
    pub inputs: &'a [Input],
    /// The fuel for each.
    pub fuel: u64,
}

/// Something that the machine code does and its source could not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The index of the input.
    pub input: usize,
    /// What the source does.
    pub expected: String,
    /// What the machine code does.
    pub actual: String,
}

/// The oracle, for one thread. It starts its worker when it first needs one.
#[derive(Default)]
pub struct Native {
    worker: Option<Worker>,
    linked: Linked,
    script: Script,
    interpreter: Interpreter,
    trace: Trace,
    record: Record,
    rehearsal: Rehearsal,
    /// For each input of the last check, whether it was judged.
    judged: Vec<Result<(), Skip>>,
}

impl Native {
    /// Runs `compiled` on every input, in one exchange with the worker, and gives the first
    /// difference. If there is none, it says for each input whether it was judged.
    pub fn check(
        &mut self,
        runs: Runs<'_>,
        compiled: Compiled<'_>,
    ) -> Result<&[Result<(), Skip>], Difference> {
        self.judged.clear();
        self.judged.resize(runs.inputs.len(), Ok(()));
        let (mut first, mut was_used) = (0, self.worker.is_some());
        while first < runs.inputs.len() {
            let mut outcome = self.check_from(first, runs, compiled);
            // An old worker may have been killed or damaged by something else than this code.
            if std::mem::take(&mut was_used) && matches!(outcome, Ok(Some(_))) {
                outcome = self.check_from(first, runs, compiled);
            }
            match outcome {
                Ok(None) => break,
                Ok(Some(difference)) if self.is_portable(runs, difference.input) => {
                    return Err(difference);
                }
                Ok(Some(Difference { input, .. })) => {
                    (self.judged[input], first) = (Err(Skip::NotPortable), input + 1)
                }
                Err(skip) => {
                    self.judged[first..].fill(Err(skip));
                    break;
                }
            }
        }
        Ok(&self.judged)
    }

    fn check_from(
        &mut self,
        first: usize,
        runs: Runs<'_>,
        compiled: Compiled<'_>,
    ) -> Result<Option<Difference>, Skip> {
        let Self { worker: slot, linked, script, interpreter, trace, record, rehearsal, judged } =
            self;
        let worker = match slot {
            Some(worker) => worker,
            None => slot.insert(Worker::start()?),
        };
        let (symbols, functions) = (runs.image.symbols, &[compiled]);
        let mut linker =
            Linker { host: worker.host(), symbols, functions, mode: Mode::Isolated, out: linked };
        linker.link()?;
        script.truncate(0);
        let job = |input: usize| Job {
            image: runs.image,
            function: runs.source,
            input: &runs.inputs[input],
        };
        for (input, judged) in judged.iter_mut().enumerate().skip(first) {
            record.clear();
            interpreter.record_source(job(input), runs.fuel, trace, record, rehearsal);
            let (run, before) = (
                Run {
                    input,
                    seed: runs.inputs[input].seed,
                    trace,
                    record,
                    invented: &rehearsal.memory,
                },
                script.steps.len(),
            );
            *judged = script.add(&mut linker, Objects::new(runs.image, runs.source), &run);
            if judged.is_err() {
                script.truncate(before);
            }
        }
        if script.steps.is_empty() {
            return Ok(None);
        }
        linker.write_initializers()?;
        worker.load(linker.out)?;
        let (note, actual) =
            match worker.play(&script.steps)?.map(|(report, _)| (report.failure, report.stop)) {
                Some((None, _)) => return Ok(None),
                Some((Some(failure), stop)) => {
                    let note = script.notes[failure.step];
                    (
                        note,
                        describe_failure(
                            &linker,
                            runs.image,
                            script.steps[failure.step],
                            note,
                            failure,
                            stop,
                        ),
                    )
                }
                None => (script.notes[0], "it brings down the process that runs it".to_owned()),
            };
        // Wrong code may have damaged the worker.
        *slot = None;
        interpreter.run_source(job(note.input), runs.fuel, trace, &mut ());
        let mut expected = trace.describe_event(runs.image, &trace.events[note.event]);
        if let Topic::Memory(address) = note.topic {
            let mut writes =
                trace.events[..=note.event].iter().flat_map(|event| trace.writes(event));
            let word = writes
                .rfind(|write| write.address == address)
                .map_or(0, |write| write.new.bits as u64);
            expected = format!(
                "the word at {} is {} at {expected}",
                runs.image.describe(address),
                runs.image.describe(word)
            );
        }
        Ok(Some(Difference { input: note.input, expected, actual }))
    }

    fn is_portable(&mut self, runs: Runs<'_>, input: usize) -> bool {
        let mut portability = Portability::new(Objects::new(runs.image, runs.source));
        let job = Job { image: runs.image, function: runs.source, input: &runs.inputs[input] };
        self.interpreter.run_source(job, runs.fuel, &mut self.trace, &mut portability);
        portability.is_portable
    }
}

/// What the code did, in words that follow "it".
pub fn describe_stop(linker: &Linker<'_>, stop: Stop) -> String {
    match stop {
        Stop::Stub(stub) if linker.referent_at(stub) == Some(Referent::Runtime(EXIT)) => {
            "returns".to_owned()
        }
        Stop::Stub(stub) => format!("calls {}", linker.describe(stub)),
        Stop::Opaque(_) => "reaches an ordered opaque instruction".to_owned(),
        Stop::Unwound => "unwinds".to_owned(),
        Stop::Trapped => "traps".to_owned(),
        Stop::Crashed(signal, address) => {
            let place = linker.body_at(address).map_or("outside its code".to_owned(), |_| {
                format!("at {}", linker.describe(address))
            });
            let name = match signal {
                4 => "an illegal instruction",
                5 => "a breakpoint",
                8 => "a division fault",
                _ => "a memory fault",
            };
            format!("crashes with {name} {place}")
        }
        Stop::OutOfTime | Stop::Ready => "is still running when its time is up".to_owned(),
    }
}

fn describe_failure(
    linker: &Linker<'_>,
    image: &Image<'_>,
    step: Step,
    note: Note,
    failure: Failure,
    stop: Stop,
) -> String {
    let found = linker.describe(failure.found);
    let register = || phizz_x64::target().registers[PReg::new(failure.place as usize)].name.clone();
    let what = match note.topic {
        Topic::Argument(index) => format!("argument {index}"),
        Topic::Result(index) => format!("result {index}"),
        Topic::Memory(address) => format!("the word at {}", image.describe(address)),
        Topic::ResultPointer => "the pointer to the results".to_owned(),
        Topic::VectorCount => "the count of vector registers".to_owned(),
        Topic::Exception => "the exception".to_owned(),
        Topic::Step => "the stack pointer".to_owned(),
    };
    let words = match step {
        Step::CheckStop(_) => format!("it {}", describe_stop(linker, stop)),
        Step::CheckData => format!("it also writes {found} at {}", linker.describe(failure.place)),
        Step::CheckAlignment(bytes) => format!("the stack is not aligned to {bytes} bytes there"),
        Step::CheckUnwinding => format!("the unwind table does not restore ${} there", register()),
        Step::CheckKept(_) => format!("${} is not restored", register()),
        Step::Bind { align, .. } => {
            format!("{what} is {found}, not in a stack object aligned to {align} bytes")
        }
        _ => format!("{what} is {found}"),
    };
    format!("on the processor, {words}")
}
