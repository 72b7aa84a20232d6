//! Turning one run of the interpreter into a script.
//!
//! The code stops only at calls, ordered opaque instructions and its end. What the other events
//! wrote is checked at the next stop. A stack object's address is learnt from the first pointer
//! to it that the code shows.

mod words;

use crate::Skip;
use crate::link::{EXIT, Linker};
use crate::objects::{Objects, Pointer};
use crate::protocol::{Area, Binding, Place, Step, Stop, TICK_MICROSECONDS, Word};
use crate::record::{Happening, Record};
use crate::values::{Entry, assign, places};
use phizz_ir::{Base, Effects, EntityRef, Opcode, Param, Passing, Signature};
use phizz_oracle::interpreter::{Datum, Event, EventKind, FoundWord, Object, Trace, Write};
use phizz_x64::abi::{Assignment, EXCEPTION_REGISTERS, Location, STACK_ALIGN};
use phizz_x64::code::{RESUME_ROUTINE, Referent};
use phizz_x64::registers::{RAX, RDI, preserved_by};
use rustc_hash::{FxHashMap, FxHashSet};
use words::within;

/// The time that code may take whatever its source did. It may take a microsecond more for each step.
const BASE_TICKS: u64 = 3;
/// How much of the stack is filled with garbage, at most, and how much beyond the frame.
const GARBAGE_BYTES: (u64, u64) = (1 << 16, 1 << 10);
/// The binding of the buffer that the call in hand has for its results.
const RESULT_BUFFER: Binding = Binding(0);

/// What a step checks, to say so if it fails.
#[derive(Clone, Copy, Debug)]
pub enum Topic {
    /// The step says it all.
    Step,
    Argument(usize),
    Result(usize),
    /// The word at this address of the interpreter's.
    Memory(u64),
    ResultPointer,
    VectorCount,
    Exception,
}

/// Where a step comes from.
#[derive(Clone, Copy, Debug)]
pub struct Note {
    pub input: usize,
    pub event: usize,
    pub topic: Topic,
}

/// The steps for the runs so far. Its buffers are reused.
#[derive(Default)]
pub struct Script {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    bindings: FxHashMap<Object, Binding>,
    /// The writes that have yet to be checked, oldest first.
    writes: Vec<Write>,
    seen: FxHashSet<u64>,
}

/// One run of the source.
pub struct Run<'a> {
    pub input: usize,
    pub seed: u64,
    pub trace: &'a Trace,
    pub record: &'a Record,
    pub invented: &'a [FoundWord],
}

struct Writer<'a, 'l> {
    script: &'a mut Script,
    linker: &'a mut Linker<'l>,
    objects: Objects<'a>,
    run: &'a Run<'a>,
    /// What is left of the run's record.
    happenings: &'a [Happening],
    invented: &'a [FoundWord],
    epoch: u32,
    next_binding: u16,
    note: Note,
}

impl Script {
    pub fn truncate(&mut self, steps: usize) {
        self.steps.truncate(steps);
        self.notes.truncate(steps);
    }

    /// Adds the steps for `run`. After an error some of them may have been added.
    pub fn add<'a>(
        &'a mut self,
        linker: &'a mut Linker<'_>,
        objects: Objects<'a>,
        run: &'a Run<'a>,
    ) -> Result<(), Skip> {
        self.bindings.clear();
        self.writes.clear();
        let (happenings, invented) = (&run.record.happenings[..], run.invented);
        let note = Note { input: run.input, event: 0, topic: Topic::Step };
        Writer {
            script: self,
            linker,
            objects,
            run,
            happenings,
            invented,
            epoch: 0,
            next_binding: RESULT_BUFFER.0 + 1,
            note,
        }
        .write()
    }
}

impl<'a> Writer<'a, '_> {
    fn push(&mut self, step: Step) {
        self.script.steps.push(step);
        self.script.notes.push(self.note);
    }

    fn write(&mut self) -> Result<(), Skip> {
        let (trace, function) = (self.run.trace, self.objects.function);
        if trace.strayed {
            return Err(Skip::UnknownMemory);
        }
        let own = assign(function.signature())?;
        let (entry, arguments) = self.enter(&own)?;
        let mut shown = Err(Skip::NothingShown);
        for (index, event) in trace.events.iter().enumerate() {
            self.note.event = index;
            self.script.writes.extend(trace.writes(event));
            match (event.kind, function.opcode(event.inst)) {
                (EventKind::Call(_), Opcode::Call(signature)) => {
                    self.call(event, &function[signature])?
                }
                (EventKind::Opaque(name), _) => self.opaque(event, name)?,
                (EventKind::Return, _) => self.returns(event, &own, &entry, arguments)?,
                (EventKind::Unwind, Opcode::Resume) => {
                    self.stop_at(Referent::Runtime(RESUME_ROUTINE))?;
                    self.note.topic = Topic::Exception;
                    self.check(Place::Register(RDI, 0), trace.values(event)[0].datum)?;
                    self.check_call_state()?;
                }
                (EventKind::Unwind, _) => {
                    self.push(Step::Unwind);
                    self.stop(Stop::Unwound);
                }
                (EventKind::Trap, _) => {
                    self.stop(Stop::Trapped);
                    self.check_memory()?;
                }
                (EventKind::VaStart, _) => return Err(Skip::InventedMeaning),
                (_, Opcode::Asm(effects))
                    if effects.intersects(Effects::WRITES | Effects::CALLS) =>
                {
                    return Err(Skip::InventedMeaning);
                }
                _ => {
                    // By the next stop a stack object may be gone.
                    let (image, writes) = (self.objects.image, &mut self.script.writes);
                    let first = writes.len() - trace.writes(event).len();
                    writes
                        .extract_if(first.., |write| {
                            !matches!(
                                image.object_at(write.address),
                                Some((Object::Named(Base::Symbol(_)), _))
                            )
                        })
                        .for_each(drop);
                    continue;
                }
            }
            shown = Ok(());
        }
        shown
    }

    /// Sets up the call of the function, and gives its arguments.
    fn enter(&mut self, own: &Assignment) -> Result<(Entry, &'a [Datum]), Skip> {
        let (function, compiled) = (self.objects.function, self.linker.functions[0].function);
        let params = &function.signature().params;
        if params.iter().any(|param| matches!(param.passing, Passing::ByValue { .. })) {
            return Err(Skip::UnknownMemory);
        }
        let frame = u64::from(compiled.frame.size + own.stack_bytes + own.buffer_bytes)
            + compiled.frame.align.bytes();
        let depth = frame.saturating_add(self.run.record.allocated_bytes);
        if depth > Area::BYTES / 2 {
            return Err(Skip::TooLarge);
        }
        let stack_bytes = (depth + GARBAGE_BYTES.1).min(GARBAGE_BYTES.0) as u32;
        let ticks = (BASE_TICKS + self.run.trace.steps / TICK_MICROSECONDS) as u32;
        self.push(Step::Reset { stack_bytes, seed: self.run.seed, ticks });

        let entry = Entry::new(self.linker.host, own, self.run.input as u64 + 1);
        let exit = self.linker.address(Referent::Runtime(EXIT))?;
        self.push(Step::Enter {
            entry: self.linker.entry(compiled.symbol),
            anchor: entry.anchor,
            exit,
        });
        let Some(Happening::Received(arguments)) = self.next_happening() else {
            return Err(Skip::NothingShown);
        };
        let arguments = &self.run.record.values[arguments.clone()];
        self.put_all(params, &own.params, arguments)?;
        if own.buffer_bytes != 0 {
            self.push(Step::Put(Place::Register(RDI, 0), Word::whole(entry.buffer)));
        }
        self.supply_memory()?;
        Ok((entry, arguments))
    }

    fn next_happening(&mut self) -> Option<&'a Happening> {
        self.happenings.split_off_first()
    }

    /// Runs the code up to `stop`.
    fn stop(&mut self, stop: Stop) {
        self.note.topic = Topic::Step;
        self.push(Step::Run);
        self.push(Step::CheckStop(stop));
    }

    fn stop_at(&mut self, referent: Referent) -> Result<(), Skip> {
        let stub = self.linker.address(referent)?;
        self.stop(Stop::Stub(stub));
        Ok(())
    }

    fn note_allocations(&mut self) {
        while let [Happening::Allocated { address, size, align }, rest @ ..] = self.happenings {
            self.happenings = rest;
            if let Some(object) = self.objects.allocate(*address, *size, *align) {
                self.script.bindings.remove(&object);
            }
        }
    }

    fn call(&mut self, event: &Event, signature: &Signature) -> Result<(), Skip> {
        self.note_allocations();
        let (call, mut values) = (assign(signature)?, self.run.trace.values(event).iter().copied());
        let callee = values.next().and_then(|callee| self.objects.pointer(callee.datum));
        let Some(Pointer { object: Object::Named(callee @ Base::Symbol(_)), size: 0, .. }) = callee
        else {
            return Err(Skip::UnknownMemory);
        };
        self.stop_at(Referent::Module(callee))?;
        for (index, (&param, &location)) in signature.params.iter().zip(&call.params).enumerate() {
            self.note.topic = Topic::Argument(index);
            if let (Passing::ByValue { size, .. }, Location::Stack(start)) =
                (param.passing, location)
            {
                for (offset, word) in (0..size).step_by(8).zip(&mut values) {
                    self.check(
                        Place::Stack(start + offset),
                        within((size - offset).into(), word.datum),
                    )?;
                }
            } else if let Some(value) = values.next() {
                self.check_value(param, places(location, Place::Absolute(0)), value)?;
            }
        }
        if signature.fixed_params.is_some() {
            self.note.topic = Topic::VectorCount;
            self.check(
                Place::Register(RAX, 0),
                within(1, Datum::defined(call.vector_registers.into())),
            )?;
        }
        if call.buffer_bytes != 0 {
            self.note.topic = Topic::ResultPointer;
            self.push(Step::Bind {
                place: Place::Register(RDI, 0),
                object: RESULT_BUFFER,
                offset: 0,
                align: 16,
            });
        }
        self.check_call_state()?;

        match self.next_happening() {
            Some(Happening::Received(results)) => {
                self.push(Step::Clobber);
                self.put_all(
                    &signature.results,
                    &call.results,
                    &self.run.record.values[results.clone()],
                )?;
                self.push(Step::Return);
            }
            Some(Happening::Landed(values)) => {
                self.push(Step::Clobber);
                self.push(Step::Unwind);
                let params = [phizz_ir::Type::Ptr, phizz_ir::Type::I32].map(Param::from);
                self.put_all(
                    &params,
                    &EXCEPTION_REGISTERS.map(Location::Register),
                    &self.run.record.values[values.clone()],
                )?;
            }
            _ => return Ok(()),
        }
        self.epoch += 1;
        self.supply_memory()
    }

    fn check_call_state(&mut self) -> Result<(), Skip> {
        self.check_memory()?;
        let frame = &self.linker.functions[0].function.frame;
        self.push(Step::CheckAlignment(frame.align.max(STACK_ALIGN).bytes()));
        self.push(Step::CheckUnwinding);
        Ok(())
    }

    fn opaque(&mut self, event: &Event, name: u64) -> Result<(), Skip> {
        self.note_allocations();
        self.stop(Stop::Opaque(name));
        let location = |index: usize| Location::Stack(16 * index as u32);
        for (index, &value) in self.run.trace.values(event).iter().enumerate() {
            self.note.topic = Topic::Argument(index);
            self.check_value(value.ty.into(), places(location(index), Place::Absolute(0)), value)?;
        }
        self.check_memory()?;
        let Some(Happening::Received(results)) = self.next_happening() else { return Ok(()) };
        let function = self.objects.function;
        let types = function.defs(event.inst).iter().filter_map(|&def| function.type_of(def));
        for (index, (ty, &value)) in types.zip(&self.run.record.values[results.clone()]).enumerate()
        {
            self.put_all(&[ty.into()], &[location(index)], &[value])?;
        }
        self.push(Step::Return);
        if function.effects(event.inst).intersects(Effects::WRITES | Effects::CALLS) {
            self.epoch += 1;
            self.supply_memory()?;
        }
        Ok(())
    }

    fn returns(
        &mut self,
        event: &Event,
        own: &Assignment,
        entry: &Entry,
        arguments: &[Datum],
    ) -> Result<(), Skip> {
        self.note_allocations();
        self.stop_at(Referent::Runtime(EXIT))?;
        let signature = self.objects.function.signature();
        let mut kept: u16 = preserved_by(signature.convention).map(|reg| 1 << reg.index()).sum();
        let mut carries_result = |place| {
            if let Place::Register(reg, _) = place {
                kept &= !1_u16.unbounded_shl(reg.index() as u32);
            }
        };
        for (index, &value) in self.run.trace.values(event).iter().enumerate() {
            self.note.topic = Topic::Result(index);
            let places = places(own.results[index], Place::Absolute(entry.buffer));
            places.into_iter().for_each(&mut carries_result);
            self.check_value(signature.results[index], places, value)?;
        }
        let sret = signature.params.iter().position(|param| param.passing == Passing::StructReturn);
        let pointer = match sret {
            _ if own.buffer_bytes != 0 => Some(Datum::defined(entry.buffer.into())),
            Some(index) if own.results.is_empty() => Some(arguments[index]),
            _ => None,
        };
        if pointer.is_some() || sret.is_some() {
            carries_result(Place::Register(RAX, 0));
        }
        self.note.topic = Topic::ResultPointer;
        pointer.map_or(Ok(()), |pointer| self.check(Place::Register(RAX, 0), pointer))?;
        self.check_memory()?;
        self.push(Step::CheckKept(kept));
        Ok(())
    }
}
