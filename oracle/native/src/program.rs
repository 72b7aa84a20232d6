//! Running a whole program, as `phizz run --native` does.
//!
//! Calls between its functions are real, and so are `setjmp` and `longjmp`. At any other outside
//! call the worker stops, and the results are invented as the interpreter would.

use crate::Skip;
use crate::check::describe_stop;
use crate::link::{Compiled, EXIT, Linked, Linker, Mode};
use crate::protocol::{Area, Binding, Place, Report, Step, Stop, TICK_MICROSECONDS, Word};
use crate::values::{Entry, assign, extended, halves, places};
use crate::worker::{Worker, library_function};
use phizz_ir::{Base, CallFlags, Opcode, Param, Signature, Symbol, Symbols, Type, Width};
use phizz_oracle::interpreter::{
    Datum, Event, EventKind, Image, Input, Interpreter, Job, Object, OpaqueMix, Origin, THROW_IF,
    THROWERS, Trace, Typed,
};
use phizz_x64::abi::{EXCEPTION_REGISTERS, Location};
use phizz_x64::code::{RESUME_ROUTINE, Referent};
use phizz_x64::registers::RDI;
use std::time::Duration;

/// An invented pointer leads to one of so many blocks of scratch memory, of this size.
const SCRATCH: (u64, u64) = (1 << 8, 1 << 16);
/// How far the interpreter follows a program to number its events. Later stops are just counted.
const NUMBERING_FUEL: u64 = 5_000_000;
const RESULT_BUFFER: Binding = Binding(0);

/// A call of a function that has no body.
pub struct Call {
    /// The callee.
    pub callee: Symbol,
    /// The call as a reader would write it.
    pub description: String,
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// With these results.
    Returned(Vec<Typed>),
    /// In another way, in words that follow "it".
    Other(String),
}

struct Program<'a> {
    worker: Worker,
    linker: Linker<'a>,
    input: &'a Input,
    /// The steps for the next exchange.
    steps: Vec<Step>,
    scratch: u64,
    pointers: u64,
    /// The function that the program starts in.
    entry: usize,
    /// How many times it has stopped for an answer.
    stops: usize,
    /// The interpreter's number for the event at each of those, once one is needed.
    events: Option<Vec<u32>>,
}

/// Runs the function at the position `entry` for at most `time` on the processor.
pub fn run_program(
    symbols: &Symbols,
    functions: &[Compiled<'_>],
    (entry, input): (usize, &Input),
    time: Duration,
    on_call: &mut dyn FnMut(Call),
) -> Result<Outcome, Skip> {
    let (mut worker, mut linked) = (Worker::start()?, Linked::default());
    let mut linker =
        Linker { host: worker.host(), symbols, functions, mode: Mode::Program, out: &mut linked };
    linker.link()?;
    let exit = linker.address(Referent::Runtime(EXIT))?;
    let scratch = linker.reserve_data(SCRATCH.0 * SCRATCH.1, 16)?;
    linker.write_initializers()?;
    worker.load(linker.out)?;

    let function = functions[entry].function;
    let own = assign(function.signature())?;
    if u64::from(own.stack_bytes) > Area::BYTES / 2 {
        return Err(Skip::TooLarge);
    }
    let stack = Entry::new(linker.host, &own, 0);
    let ticks = (time.as_micros() / u128::from(TICK_MICROSECONDS)).try_into().unwrap_or(u32::MAX);
    let steps = vec![
        Step::Reset { stack_bytes: 1 << 16, seed: input.seed, ticks: ticks.max(1) },
        Step::Enter { entry: linker.entry(function.symbol), anchor: stack.anchor, exit },
    ];
    let mut program = Program {
        worker,
        linker,
        input,
        steps,
        scratch,
        pointers: 0,
        entry,
        stops: 0,
        events: None,
    };
    for (index, (&param, &location)) in
        (0..).zip(function.signature().params.iter().zip(&own.params))
    {
        let given = input.arguments.get(index as usize).map(|bits| bits & param.ty.width().mask());
        let value = given.unwrap_or_else(|| program.invent(Origin::Argument(index), param.ty));
        program.put(param, location, value);
    }
    if own.buffer_bytes != 0 {
        program.steps.push(Step::Put(Place::Register(RDI, 0), Word::whole(stack.buffer)));
    }
    match program.run_until(exit, on_call) {
        Ok(()) => {
            program.read(&function.signature().results, &own.results, Place::Absolute(stack.buffer))
        }
        Err(ending) => Err(ending),
    }
    .map_or_else(|ending| Ok(Outcome::Other(ending)), |results| Ok(Outcome::Returned(results)))
}

/// A value, or how the program ended instead.
type Going<T> = Result<T, String>;

impl Program<'_> {
    fn play(&mut self) -> Going<(Report, Vec<u64>)> {
        let played = self.worker.play(&std::mem::take(&mut self.steps)).ok().flatten();
        let sound = played.filter(|(report, _)| report.failure.is_none());
        sound
            .map(|(report, reads)| (report, reads.to_vec()))
            .ok_or_else(|| "damages its stack or its process".to_owned())
    }

    /// An invented value hangs on the number of its event. Volatile and atomic accesses count too,
    /// and the processor does not report those, so the interpreter is asked.
    fn next_event(&mut self) -> u32 {
        let (linker, input, entry) = (&self.linker, self.input, self.entry);
        let events = self.events.get_or_insert_with(|| {
            let functions: Vec<_> = linker.functions.iter().map(|it| it.function.clone()).collect();
            let (image, mut trace) = (Image::new(linker.symbols), Trace::default());
            let job = Job { image: &image, function: &functions[entry], input };
            Interpreter::default().run_program(job, &functions, NUMBERING_FUEL, &mut trace);
            let is_real = |callee: Datum| {
                matches!(image.object_at(callee.bits as u64), Some((Object::Named(Base::Symbol(symbol)), 0))
                    if library_function(linker.symbols.name(symbol)).is_some())
            };
            let stops = |(_, event): &(u32, &Event)| match event.kind {
                EventKind::Call(_) => !is_real(trace.values(event)[0].datum),
                kind => matches!(kind, EventKind::Opaque(_)),
            };
            (0..).zip(&trace.events).filter(stops).map(|(number, _)| number).collect()
        });
        self.stops += 1;
        let counted = || {
            events
                .last()
                .map_or(0, |last| last + 1)
                .wrapping_add((self.stops - 1 - events.len()) as u32)
        };
        events.get(self.stops - 1).copied().unwrap_or_else(counted)
    }

    fn invent(&mut self, origin: Origin, ty: Type) -> u128 {
        if ty != Type::Ptr {
            return self.input.invent(origin, ty.width());
        }
        self.pointers += 1;
        (self.scratch + self.pointers % SCRATCH.0 * SCRATCH.1).into()
    }

    fn put(&mut self, param: Param, location: Location, bits: u128) {
        let (value, width) = extended(param, Datum::defined(bits));
        for (place, half) in
            places(location, Place::Object(RESULT_BUFFER, 0)).into_iter().zip(halves(value, width))
        {
            self.steps.push(Step::Put(
                place,
                Word { mask: !half.undefined as u64, ..Word::whole(half.bits as u64) },
            ));
        }
    }

    fn read(
        &mut self,
        params: &[Param],
        locations: &[Location],
        buffer: Place,
    ) -> Going<Vec<Typed>> {
        for (param, &location) in params.iter().zip(locations) {
            let [low, high] = places(location, buffer);
            self.steps.extend([low, if param.ty.bits() > 64 { high } else { low }].map(Step::Read));
        }
        let typed = |(param, &[low, high]): (&Param, &[u64; 2])| {
            let bits = (u128::from(high) << 64 | u128::from(low)) & param.ty.width().mask();
            Typed { ty: param.ty, datum: Datum::defined(bits) }
        };
        Ok(params.iter().zip(self.play()?.1.as_chunks().0).map(typed).collect())
    }

    fn run_until(&mut self, exit: u64, on_call: &mut dyn FnMut(Call)) -> Going<()> {
        loop {
            self.steps.push(Step::Run);
            let (Report { stop, return_address, .. }, _) = self.play()?;
            let ending = || describe_stop(&self.linker, stop);
            let callee = match stop {
                Stop::Stub(stub) if stub == exit => return Ok(()),
                Stop::Stub(stub) => self.linker.referent_at(stub),
                Stop::Opaque(_) => None,
                _ => return Err(ending()),
            };
            let (Compiled { function, code }, offset) =
                self.linker.body_at(return_address).ok_or_else(ending)?;
            let site =
                code.calls.iter().find(|call| u64::from(call.end) == offset).ok_or_else(ending)?;
            match (callee, function.opcode(site.inst)) {
                (Some(Referent::Runtime(RESUME_ROUTINE)), _) => {
                    let exception = self.read(
                        &[Type::Ptr.into()],
                        &[Location::Register(RDI)],
                        Place::Absolute(0),
                    )?;
                    self.steps.push(Step::Unwind);
                    self.put(
                        Type::Ptr.into(),
                        Location::Register(EXCEPTION_REGISTERS[0]),
                        exception[0].datum.bits,
                    );
                }
                (Some(Referent::Module(Base::Symbol(callee))), Opcode::Call(signature)) => {
                    self.answer(callee, &function[signature], on_call)?;
                }
                (None, Opcode::Opaque(opaque)) => {
                    let (mix, event) =
                        (OpaqueMix::named(&function[opaque].name), self.next_event());
                    let hash = mix.hash(self.input.seed, event.into(), std::iter::empty());
                    for index in 0..function.defs(site.inst).len() as u32 {
                        let result = OpaqueMix::result(hash, index.into(), Width::MAX).bits;
                        self.put(Type::I128.into(), Location::Stack(16 * index), result);
                    }
                    self.steps.push(Step::Return);
                }
                _ => return Err(ending()),
            }
        }
    }

    fn answer(
        &mut self,
        callee: Symbol,
        signature: &Signature,
        on_call: &mut dyn FnMut(Call),
    ) -> Going<()> {
        let call = assign(signature)
            .map_err(|why| format!("makes a call that cannot be played: {why}"))?;
        let arguments = self.read(&signature.params, &call.params, Place::Absolute(0))?;
        let describe = |value: &Typed| match value.ty {
            Type::Ptr => self.linker.describe(value.datum.bits as u64),
            _ => value.to_string(),
        };
        let (name, shown) =
            (self.linker.symbols.name(callee), arguments.iter().map(describe).collect::<Vec<_>>());
        on_call(Call {
            callee,
            description: format!("call @{}({})", name.escape_debug(), shown.join(", ")),
        });

        let event = self.next_event();
        let is_asked_to = name.starts_with(THROW_IF)
            && arguments.first().is_some_and(|first| first.datum.bits != 0);
        let unwinds = is_asked_to || THROWERS.contains(&name);
        if !unwinds && signature.flags.contains(CallFlags::NO_RETURN) {
            return Err("makes a call that does not return".to_owned());
        } else if call.buffer_bytes != 0 {
            self.steps.push(Step::Bind {
                place: Place::Register(RDI, 0),
                object: RESULT_BUFFER,
                offset: 0,
                align: 1,
            });
        }
        let exception =
            ([Type::Ptr, Type::I32].map(Param::from), EXCEPTION_REGISTERS.map(Location::Register));
        let (results, locations) = if unwinds {
            (&exception.0[..], &exception.1[..])
        } else {
            (&signature.results[..], &call.results[..])
        };
        self.steps.push(Step::Clobber);
        for (index, (&result, &location)) in (0..).zip(results.iter().zip(locations)) {
            let value = self.invent(Origin::Result { event, index }, result.ty);
            self.put(result, location, value);
        }
        self.steps.push(if unwinds { Step::Unwind } else { Step::Return });
        Ok(())
    }
}
