//! Calls, returns and unwinding.

use super::accesses::number;
use super::memory::StackMark;
use super::registers::{Frame, Operands};
use super::run::{Next, Role, Run, Step, decide};
use super::trace::{Cause, Ending, EventKind};
use super::world::{fingerprint, stretch};
use super::{Datum, Origin, OutsideCall, THROW_IF, Typed};
use phizz_ir::{
    CallFlags, Function, Inst, Opcode, Operand, Passing, Properties, Signature, Symbol, Type,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many calls of a program may be active, and how many virtual registers they may have in all.
const MAX_DEPTH: usize = 1 << 20;
const MAX_REGISTERS: usize = 1 << 24;

/// The outside functions that a program throws with.
pub const THROWERS: [&str; 4] =
    ["__cxa_throw", "__cxa_rethrow", "_Unwind_RaiseException", "_Unwind_Resume"];
const LONG_JUMPS: [&str; 4] = ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"];

/// A call that has not returned yet.
#[derive(Clone, Copy)]
struct Caller<'a> {
    frame: Frame<'a>,
    call: Inst,
    mark: StackMark,
}

/// The calls that a program is in the middle of. A function in isolation has none.
#[derive(Default)]
pub(super) struct Stack<'a> {
    callers: Vec<Caller<'a>>,
    bodies: FxHashMap<Symbol, &'a Function>,
    /// The calls that can return again, by the address of their buffer, each with its depth.
    checkpoints: FxHashMap<u128, (usize, Caller<'a>)>,
    /// The exception that is being thrown, and its selector.
    exception: [Datum; 2],
}

impl<'a> Stack<'a> {
    pub(super) fn new(role: Role<'a>) -> Self {
        let functions = if let Role::Program(functions) = role { functions } else { &[] };
        Self {
            bodies: functions.iter().map(|body| (body.symbol, body)).collect(),
            ..Self::default()
        }
    }
}

type Values = SmallVec<[Datum; 8]>;

impl<'a> Run<'a> {
    /// Makes `function` the running one, with its registers from `first_register` on, and gives
    /// the label that defines its parameters.
    pub(super) fn push_frame(
        &mut self,
        function: &'a Function,
        first_register: usize,
    ) -> Step<Inst> {
        let end = first_register + function.vregs().len();
        if first_register > MAX_REGISTERS || self.stack.callers.len() > MAX_DEPTH {
            return Err(Ending::OutOfStack);
        }
        let registers = &mut self.operands.files.virtuals;
        if registers.len() < end {
            registers.resize(end, Datum::default());
        }
        // Stale values are never seen in SSA code, where every read follows a write.
        if !function.properties.intersects(Properties::SSA | Properties::ALLOCATED) {
            for (value, reg) in registers[first_register..end].iter_mut().zip(function.vregs()) {
                *value = Datum::undefined(function.vreg_type(reg).width());
            }
        }
        self.operands.frame =
            Frame { function, first_register, first_slot: self.memory.mark().slots };
        for slot in function.slots.values() {
            self.memory.push_slot(slot.size).ok_or(Ending::OutOfStack)?;
        }
        Ok(function.first_inst(function.entry()).expect("the entry block has its label"))
    }

    pub(super) fn call(
        &mut self,
        signature: &Signature,
        defs: &[Operand],
        inputs: &[Operand],
    ) -> Step {
        let address = number(self.operands.read(inputs[0]))?;
        let arguments = &inputs[1..=signature.params.len()];
        let callee = self
            .operands
            .image
            .symbol_at(address)
            .filter(|&(_, offset)| offset == 0)
            .map(|(symbol, _)| symbol);
        if let Some(&body) = callee.and_then(|callee| self.stack.bodies.get(&callee)) {
            return self.enter(body, signature, arguments);
        }

        self.show(&inputs[..1]);
        for (param, argument) in signature.params.iter().zip(arguments) {
            if let Passing::ByValue { size, .. } = param.passing {
                self.read_range(number(self.operands.read(*argument))?, size.into())?;
                self.trace
                    .values
                    .extend(self.in_flight.iter().map(|&datum| Typed { ty: Type::I64, datum }));
            } else {
                self.show(std::slice::from_ref(argument));
            }
        }
        let Signature { convention, params, results, fixed_params, flags } = signature;
        self.event_that_writes(
            EventKind::Call(fingerprint((convention, params, results, fixed_params))),
            &[],
        )?;

        if let Some(rehearsal) = &mut self.memory.rehearsal {
            let (event, signature) = (self.trace.events.len() - 1, signature.clone());
            rehearsal.calls.push(OutsideCall {
                event,
                callee,
                signature,
                unwinds: false,
                results: None,
            });
        }

        let name = callee.map_or("", |callee| self.operands.image.symbols.name(callee));
        let in_program = matches!(self.role, Role::Program(_));
        let first = arguments.first().map_or(Datum::default(), |&first| self.operands.read(first));
        if in_program && LONG_JUMPS.contains(&name) {
            return self.long_jump(
                first,
                arguments.get(1).map_or(Datum::default(), |&value| self.operands.read(value)),
            );
        }
        let unwinds = if name.starts_with(THROW_IF) {
            decide(first)? != 0
        } else if flags.contains(CallFlags::NO_UNWIND) {
            false
        } else {
            in_program && THROWERS.contains(&name)
                || self.memory.world.draw(Origin::Unwinds { event: self.latest_event() }) == 1
        };
        self.operands.clobber(inputs);
        if unwinds {
            self.note_reply(|call, _| call.unwinds = true);
            return self.throw();
        }
        if flags.contains(CallFlags::NO_RETURN) {
            return Err(Ending::Exited);
        }
        self.invent_results(defs);
        if in_program && flags.contains(CallFlags::RETURNS_TWICE) {
            self.stack.checkpoints.insert(first.bits, (self.stack.callers.len(), self.here()));
            self.write_all(defs, &[Datum::default()]);
        }
        self.note_reply(|call, operands| {
            call.results = Some(defs.iter().map(|&def| operands.typed(def)).collect());
        });
        Ok(Next::Onward)
    }

    /// Completes the record of the latest outside call, if one is kept.
    #[inline]
    fn note_reply(&mut self, note: impl FnOnce(&mut OutsideCall, &Operands<'_>)) {
        if let Some(call) = self.memory.rehearsal.as_mut().and_then(|it| it.calls.last_mut()) {
            note(call, &self.operands);
        }
    }

    fn here(&self) -> Caller<'a> {
        Caller { frame: self.operands.frame, call: self.inst, mark: self.memory.mark() }
    }

    fn go_back_to(&mut self, caller: Caller<'a>) {
        self.operands.frame = caller.frame;
        self.memory.release(caller.mark);
    }

    fn enter(&mut self, body: &'a Function, signature: &Signature, arguments: &[Operand]) -> Step {
        let own = body.signature();
        let types = |params: &[phizz_ir::Param]| {
            params.iter().map(|param| param.ty).collect::<SmallVec<[Type; 8]>>()
        };
        if !types(&signature.params).starts_with(&types(&own.params))
            || !types(&own.results).starts_with(&types(&signature.results))
        {
            return Err(Cause::BadCall.into());
        }
        let caller = self.here();
        let mut values: Values =
            arguments.iter().map(|&argument| self.operands.read(argument)).collect();
        for (param, value) in own.params.iter().zip(&mut values) {
            if let Passing::ByValue { size, .. } = param.passing {
                let copy = self.memory.push_alloca(size.into()).ok_or(Ending::OutOfStack)?;
                self.read_range(number(*value)?, size.into())?;
                self.write_range(copy, size.into())?;
                *value = Datum::defined(copy.into());
            }
        }
        self.stack.callers.push(caller);
        let label = self
            .push_frame(body, caller.frame.first_register + caller.frame.function.vregs().len())?;
        self.write_all(body.defs(label), &values);
        Ok(Next::From(label, None))
    }

    pub(super) fn leave(&mut self, results: &[Operand]) -> Step {
        let Some(caller) = self.stack.callers.pop() else {
            return Err(self.end(EventKind::Return, results, Ending::Returned));
        };
        let values: Values = results.iter().map(|&result| self.operands.read(result)).collect();
        self.go_back_to(caller);
        let (defs, inputs) = self.function().defs_and_inputs(caller.call);
        if self.promises(caller.call, CallFlags::NO_RETURN) {
            return Err(Cause::BadCall.into());
        }
        self.operands.clobber(inputs);
        self.write_all(defs, &values);
        Ok(Next::From(caller.call, None))
    }

    fn promises(&self, inst: Inst, flag: CallFlags) -> bool {
        let function = self.function();
        matches!(function.opcode(inst), Opcode::Call(signature) if function[signature].flags.contains(flag))
    }

    fn long_jump(&mut self, buffer: Datum, value: Datum) -> Step {
        let &(depth, checkpoint) =
            self.stack.checkpoints.get(&buffer.bits).ok_or(Cause::BadCall)?;
        let active =
            self.stack.callers.get(depth).map_or(self.operands.frame, |caller| caller.frame);
        if depth > self.stack.callers.len()
            || !std::ptr::eq(active.function, checkpoint.frame.function)
        {
            return Err(Cause::BadCall.into());
        }
        self.stack.callers.truncate(depth);
        self.go_back_to(Caller { frame: active, ..checkpoint });
        let result = decide(value)?.max(1);
        for &def in self.function().defs(checkpoint.call) {
            self.operands.write(def, Datum::defined(result & self.width_of(def).mask()));
        }
        Ok(Next::From(checkpoint.call, None))
    }

    /// The outside call that was just made unwinds.
    fn throw(&mut self) -> Step {
        let event = self.latest_event();
        self.stack.exception = [(0, Type::Ptr), (1, Type::I32)].map(|(index, ty)| {
            stretch(self.memory.world.draw(Origin::Result { event, index }), ty.width())
        });
        self.unwind()
    }

    pub(super) fn resume(&mut self, inputs: &[Operand]) -> Step {
        self.stack.exception = [inputs[0], inputs[1]].map(|input| self.operands.read(input));
        self.unwind()
    }

    /// Leaves calls until one has a landing pad.
    fn unwind(&mut self) -> Step {
        let mut inst = self.inst;
        loop {
            if self.promises(inst, CallFlags::NO_UNWIND) {
                return Err(Cause::BadCall.into());
            }
            if let Some(pad) = self.function().targets(inst).next() {
                return Ok(Next::From(inst, Some(pad)));
            }
            let Some(caller) = self.stack.callers.pop() else {
                let shown = [Type::Ptr, Type::I32].into_iter().zip(self.stack.exception);
                self.trace.values.extend(shown.map(|(ty, datum)| Typed { ty, datum }));
                return Err(self.end(EventKind::Unwind, &[], Ending::Unwound));
            };
            self.go_back_to(caller);
            inst = caller.call;
        }
    }

    pub(super) fn land(&mut self, defs: &[Operand]) {
        let exception = self.stack.exception;
        self.write_all(defs, &exception);
    }
}
