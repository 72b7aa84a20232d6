//! Turns a run of the interpreter into the steps that compiled code must take.
//!
//! The code is seen at its calls and at its end, with the memory that it has changed by then. A
//! run that cannot be played to its end is played up to a call.

use super::step::{ARENA, Action, Anchor, CELL_BYTES, CELLS, Half, Step, Term, Topic};
use phizz_ir::semantics::{Concrete, is_nan};
use phizz_ir::{
    Convention, Definition, EntityRef, Function, Param, Passing, Signature, Symbol, Symbols, Type,
};
use phizz_oracle::interpreter::{
    Ending, Event, Image, Input, Origin, OutsideCall, Pointee, Rehearsal, Trace, Typed, Write,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// No stub can stand in for these, so the C library's own are called.
const NONLOCAL_JUMPS: [&str; 8] = [
    "setjmp",
    "_setjmp",
    "sigsetjmp",
    "__sigsetjmp",
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "__longjmp_chk",
];

/// What the bits above a narrow value hold, where nothing is promised of them.
const SCRUBBED: u128 = u128::from_le_bytes([0x5a; 16]);

pub fn is_nonlocal_jump(name: &str) -> bool {
    NONLOCAL_JUMPS.contains(&name)
}

/// How many cells a parameter or a result takes.
pub fn cells_of(param: &Param) -> usize {
    match param.passing {
        Passing::ByValue { size, .. } => size.div_ceil(CELL_BYTES as u32) as usize,
        _ => param.ty.bits().div_ceil(64) as usize,
    }
}

/// Whether a parameter or a result travels alone in a general register, or in a word of the stack.
pub fn fills_a_register(param: &Param) -> bool {
    matches!(param.passing, Passing::Plain | Passing::SignExtended | Passing::ZeroExtended)
        && !param.ty.is_float()
        && param.ty.bits() <= 64
}

/// Whether the runtime has room for the arguments and for the results.
pub fn fits_cells(signature: &Signature) -> bool {
    [&signature.params[..], &signature.results]
        .iter()
        .all(|list| list.iter().map(cells_of).sum::<usize>() <= CELLS)
}

/// What the scripts of one case need of the driver.
#[derive(Clone, Debug, Default)]
pub struct Cast {
    /// How each outside function is called.
    pub stubs: BTreeMap<Symbol, Signature>,
    /// How many bytes of each outside variable are touched.
    pub extents: FxHashMap<Symbol, u64>,
}

/// One run, from just after its [`Action::Begin`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    pub steps: Vec<Step>,
    /// Whether it goes on to the end of the run.
    pub is_whole: bool,
}

/// A run that the interpreter has made.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub image: &'a Image<'a>,
    pub function: &'a Function,
    pub input: &'a Input,
    pub trace: &'a Trace,
    pub rehearsal: &'a Rehearsal,
}

struct Author<'a> {
    run: Run<'a>,
    symbols: &'a Symbols,
    steps: Vec<Step>,
    /// The events before this one have had their writes checked.
    next_event: usize,
    /// The stack objects that the current call's arguments point into: the start of each, the
    /// cell, and the address in it.
    pointers: Vec<(u64, usize, u64)>,
}

/// The script of `run`, unless nothing of it can be played.
pub fn write(run: Run<'_>, cast: &mut Cast) -> Option<Script> {
    let symbols = run.image.symbols;
    let mut author =
        Author { run, symbols, steps: Vec::new(), next_event: 0, pointers: Vec::new() };
    let stray = run.rehearsal.memory.iter().find(|word| author.place(word.address).is_none());
    let calls = &run.rehearsal.calls[..stray.map_or(run.rehearsal.calls.len(), |word| word.calls)];
    author.set_up(cast);

    let (mut last_reply, mut jumps, mut is_whole) = (None, false, stray.is_none());
    for call in calls {
        if call.callee.is_some_and(|callee| is_nonlocal_jump(symbols.name(callee))) {
            jumps = true;
        } else if let Some(reply) = author.call(call, cast) {
            last_reply = Some(reply);
            // The unwinder only restores the registers that the platform's own convention keeps.
            if call.unwinds && call.signature.convention == Convention::PreserveMost {
                is_whole = false;
                break;
            }
        } else {
            is_whole = false;
            break;
        }
    }
    is_whole = is_whole && author.ending(jumps).is_some();
    if !is_whole {
        author.steps.truncate(last_reply?);
        author.steps.push(Step::of(Action::Leave));
    }
    Some(Script { steps: author.steps, is_whole })
}

impl Author<'_> {
    /// Where the compiled code has the memory at `address`, if the runtime can tell.
    fn place(&self, address: u64) -> Option<Term> {
        match self.run.image.pointee(address) {
            Pointee::Symbol(symbol, offset) => Some(Term::address(symbol.index(), offset)),
            Pointee::World => ARENA.contains(&address).then_some(Term::number(address)),
            Pointee::Stack(object) => {
                let &(_, cell, pointer) = self.pointers.iter().find(|it| it.0 == object)?;
                Some(Term {
                    anchor: Anchor::Pointer,
                    index: cell as u32,
                    offset: address.wrapping_sub(pointer),
                })
            }
            Pointee::Nothing => None,
        }
    }

    /// The variables that the module defines and that the code may write, with their sizes.
    fn variables(&self) -> Vec<Step> {
        let step = |(symbol, info): (Symbol, &phizz_ir::SymbolInfo)| match &info.definition {
            Definition::Variable(it) if !it.constant && it.size > 0 => Some(Step {
                place: Term::address(symbol.index(), 0),
                mask: it.size,
                ..Step::of(Action::Watch)
            }),
            _ => None,
        };
        self.symbols.iter().filter_map(step).collect()
    }

    fn set_up(&mut self, cast: &mut Cast) {
        let Run { function, input, rehearsal, .. } = self.run;
        let signature = function.signature();
        let mut seen = FxHashSet::default();
        for word in rehearsal.memory.iter().filter(|word| seen.insert(word.address)) {
            let Some(place) = self.place(word.address) else { break };
            if place.anchor == Anchor::Address {
                let extent = cast.extents.entry(Symbol::new(place.index as usize)).or_default();
                *extent = (*extent).max(place.offset + CELL_BYTES);
            }
            self.store(place, word.draw.word);
        }
        self.steps.extend(self.variables());
        let arguments =
            (0..).zip(&signature.params).map(|(index, it)| input.argument(index, it.ty));
        self.fill_cells(&signature.params, arguments);
        self.steps.push(Step {
            place: Term::address(function.symbol.index(), 0),
            value: Term::address(self.symbols.iter().len(), 0),
            ..Step::of(Action::Enter)
        });
    }

    fn store(&mut self, place: Term, word: u64) {
        self.steps.push(Step {
            place,
            value: Term::number(word),
            mask: u64::MAX,
            ..Step::of(Action::Store)
        });
    }

    fn fill_cells(&mut self, params: &[Param], values: impl Iterator<Item = u128>) {
        let words = params.iter().zip(values).flat_map(|(param, bits)| {
            let width = param.ty.width();
            let bits = match param.passing {
                Passing::SignExtended => width.signed(bits) as u128,
                // AArch64 promises that a Boolean is extended to a byte.
                Passing::Plain if param.ty != Type::I1 => bits | SCRUBBED & !width.mask(),
                _ => bits,
            };
            [bits as u64, (bits >> 64) as u64].into_iter().take(cells_of(param))
        });
        words.enumerate().for_each(|(cell, word)| self.store(Term::cell(cell), word));
    }

    /// Plays one call, if a stub can take it, and gives the position at which its reply starts.
    fn call(&mut self, call: &OutsideCall, cast: &mut Cast) -> Option<usize> {
        let is_function =
            |&callee: &Symbol| matches!(self.symbols[callee].definition, Definition::Function(_));
        let callee = call.callee.filter(is_function).filter(|_| fits_cells(&call.signature))?;
        let stub = cast.stubs.entry(callee).or_insert_with(|| call.signature.clone());
        let shown = visible_params(stub, &call.signature)?;
        let event = &self.run.trace.events[call.event];
        self.steps
            .push(Step { value: Term::number(callee.index() as u64), ..Step::of(Action::Calls) });
        self.pointers.clear();
        self.check_cells(
            &call.signature.params[..shown],
            &self.run.trace.values(event)[1..],
            Topic::Argument,
        );
        self.check_memory(call.event);
        self.pointers.clear();

        let reply = self.steps.len();
        let results = call.results.iter().flatten().map(|result| result.datum.bits);
        self.fill_cells(&call.signature.results, results);
        self.steps.push(Step::of(match call.results {
            _ if call.unwinds => Action::Throw,
            Some(_) => Action::Return,
            None => Action::Leave,
        }));
        Some(reply)
    }

    /// Plays the end of the run, if it has one that can be seen.
    fn ending(&mut self, has_jump_buffers: bool) -> Option<()> {
        let Run { trace, function, .. } = self.run;
        let last = trace.events.last()?;
        match trace.ending {
            Ending::Returned => {
                self.steps.push(Step::of(Action::Returns));
                self.check_cells(&function.signature().results, trace.values(last), Topic::Result);
                self.pointers.clear();
            }
            Ending::Unwound if self.was_thrown(last) => self.steps.push(Step::of(Action::Unwinds)),
            // LLVM need not finish its stores before a trap.
            Ending::Trapped => self.steps.push(Step::of(Action::Traps)),
            Ending::Exited if self.steps.last()?.action == Action::Leave => return Some(()),
            _ => return None,
        }
        if trace.ending != Ending::Trapped {
            self.check_memory(trace.events.len() - 1);
            let variables = self.variables().into_iter().filter(|_| !has_jump_buffers);
            self.steps.extend(variables.map(|watch| Step { action: Action::Unchanged, ..watch }));
        }
        Some(())
    }

    /// Whether the exception that leaves the function is a real one, and not made up by the code.
    fn was_thrown(&self, unwinding: &Event) -> bool {
        let Run { trace, input, rehearsal, .. } = self.run;
        let exception =
            |call: &OutsideCall| input.word(Origin::Result { event: call.event as u32, index: 0 });
        let mut thrown = rehearsal.calls.iter().filter(|call| call.unwinds).map(exception);
        thrown.any(|pointer| trace.values(unwinding)[0].datum.known() == Some(pointer.into()))
    }

    fn check_cells(
        &mut self,
        params: &[Param],
        mut values: &[Typed],
        topic: fn(usize, Type, Half) -> Topic,
    ) {
        let mut cell = 0;
        for (index, param) in params.iter().enumerate() {
            // A copied object is shown a word at a time.
            let (count, bytes) = match param.passing {
                Passing::ByValue { size, .. } => (cells_of(param), u64::from(size)),
                _ => (1, CELL_BYTES),
            };
            for (offset, &Typed { ty, datum }) in
                (0..).step_by(CELL_BYTES as usize).zip(&values[..count])
            {
                let known = ty.width().mask() & !datum.undefined;
                for (half, shift) in
                    [(Half::Lower, 0), (Half::Upper, 64)].into_iter().take(cells_of(&ty.into()))
                {
                    let (word, mask) = (
                        (datum.bits >> shift) as u64,
                        (known >> shift) as u64 & leading_bytes(bytes - offset),
                    );
                    let step = match ty.is_float()
                        && datum.undefined == 0
                        && is_nan(&mut Concrete, ty, datum.bits) == 1
                    {
                        true => Step {
                            place: Term::cell(cell),
                            mask: ty.bits().into(),
                            ..Step::of(Action::CheckNan)
                        },
                        false => self.check(Term::cell(cell), word, mask, ty == Type::Ptr),
                    };
                    self.steps.push(Step { topic: topic(index, ty, half), ..step });
                    if let (Pointee::Stack(object), Type::Ptr, u64::MAX) =
                        (self.run.image.pointee(word), ty, mask)
                    {
                        self.pointers.push((object, cell, word));
                    }
                    cell += 1;
                }
            }
            values = &values[count..];
        }
    }

    /// An address is compared with where the compiled code has that object, if that is known.
    fn check(&self, place: Term, word: u64, mask: u64, is_pointer: bool) -> Step {
        let value = match self.run.image.pointee(word) {
            Pointee::Symbol(..) | Pointee::Stack(_) if mask == u64::MAX => self.place(word),
            Pointee::Nothing if is_pointer => None,
            _ => Some(Term::number(word & mask)),
        };
        let mask = value.map_or(0, |_| mask);
        Step { place, value: value.unwrap_or(Term::ZERO), mask, ..Step::of(Action::Check) }
    }

    /// Checks what has been written up to `last`. The events before it are not seen, and the stack
    /// objects that they show may have died since.
    fn check_memory(&mut self, last: usize) {
        let Run { trace, image, .. } = self.run;
        let mut latest = BTreeMap::new();
        for index in std::mem::replace(&mut self.next_event, last + 1)..=last {
            let is_current = |write: &&Write| {
                index == last || !matches!(image.pointee(write.address), Pointee::Stack(_))
            };
            latest.extend(
                trace
                    .writes(&trace.events[index])
                    .iter()
                    .filter(is_current)
                    .map(|it| (it.address, it.new)),
            );
        }
        for (address, datum) in latest {
            let Some(place) = self.place(address) else { continue };
            let room = match image.pointee(address) {
                Pointee::Symbol(symbol, offset)
                    if let Definition::Variable(it) = &self.symbols[symbol].definition
                        && it.initializer.is_some() =>
                {
                    it.size - offset
                }
                _ => CELL_BYTES,
            };
            let mask = !datum.undefined as u64 & leading_bytes(room);
            self.steps.push(self.check(place, datum.bits as u64, mask, false));
        }
    }
}

/// The bits of a word's first `count` bytes.
fn leading_bytes(count: u64) -> u64 {
    if count >= CELL_BYTES { u64::MAX } else { (1 << (8 * count)) - 1 }
}

/// How many of a call's arguments a stub sees, if it can take the call at all. The stub is not
/// variadic, but it finds the extra arguments that it expects and that fit a register.
fn visible_params(stub: &Signature, call: &Signature) -> Option<usize> {
    let fixed = call.fixed_params.map_or(call.params.len(), |fixed| fixed as usize);
    let is_alike = |(a, b): &(&Param, &Param)| a == b;
    let common = stub.params.iter().zip(&call.params).take_while(is_alike).count();
    let narrow = call.params[fixed..]
        .iter()
        .take_while(|it| it.ty.bits() <= 64 && it.passing == Passing::Plain);
    let fits = (stub.convention, stub.fixed_params, &stub.results) == (call.convention, call.fixed_params, &call.results)
        && common >= fixed
        && (stub.fixed_params.is_some() || stub.params.len() == fixed)
        // A stub reads every object that it expects a copy of.
        && stub.params[common..].iter().all(|it| it.passing == Passing::Plain);
    fits.then(|| common.min(fixed + narrow.count()))
}
