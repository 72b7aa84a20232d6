//! A case that is ready to be compiled: the runs that its code must repeat.

use super::disturb::disturbed;
use super::program::Program;
use super::script::{self, Cast, Run, Script};
use super::step::ARENA;
use crate::Case;
use phizz_ir::{Base, Constant, Definition, Function, Inst, Opcode, Passing, Type};
use phizz_oracle::interpreter::{
    Draw, Image, Input, Interpreter, Job, Observer, Operands, Origin, Rehearsal, Trace,
};
use std::borrow::Cow;

/// The most that one run is followed for. Compiled code does as much within a tick.
const FUEL: u64 = 1_000_000;
/// How much stack a run may use. A process usually has 8 MiB.
const STACK_BYTES: u64 = 2 << 20;
/// The most stack that one register takes.
const SPILL_BYTES: u64 = 16;
/// The most that a case's variables may hold, since the runtime copies them for each run.
const VARIABLE_BYTES: u64 = 16 << 20;
/// The room that an invented pointer has on each side.
const OBJECT_BYTES: u64 = 1 << 16;
/// How long a chain of invented pointers may be.
const POINTER_DEPTH: usize = 12;
/// In how many disturbed worlds a run must be the same before a difference from it counts.
const DISTURBANCES: u64 = 4;

pub struct Performance {
    /// Which of the case's inputs it is for.
    pub index: usize,
    /// That input, with its pointers moved into the arena.
    pub input: Input,
    pub script: Script,
}

pub struct Trial<'c> {
    pub case: Cow<'c, Case>,
    /// The bodies that its calls are followed into.
    pub callees: Vec<Function>,
    pub performances: Vec<Performance>,
    pub cast: Cast,
}

/// The interpreter and its trace.
#[derive(Default)]
pub struct Stage {
    interpreter: Interpreter,
    trace: Trace,
}

/// Watches for what would be different in a real process.
#[derive(Default)]
struct Watcher {
    /// What each call adds to the stack, if calls are followed.
    frame: u64,
    stack: u64,
    /// The invented words that were loaded as pointers.
    pointers: Vec<Draw>,
}

impl Observer for Watcher {
    fn executed(&mut self, inst: Inst, operands: &Operands<'_>, draw: Option<Draw>) {
        let function = operands.function();
        // After a call that is followed, `inst` belongs to the frame that was left.
        match function.has_inst(inst).then(|| function.opcode(inst)) {
            Some(Opcode::Alloca(align)) => {
                let size = operands.read(function.inputs(inst)[0]).bits as u64;
                self.stack = self.stack.saturating_add(size).saturating_add(align.bytes());
            }
            Some(Opcode::Call(_)) => self.stack += self.frame,
            Some(Opcode::Load(_))
                if function.type_of(function.defs(inst)[0]) == Some(Type::Ptr) =>
            {
                self.pointers.extend(draw)
            }
            _ => {}
        }
    }
}

impl<'c> Trial<'c> {
    /// Rehearses each input, or says why the case cannot be run.
    pub fn new(case: &'c Case, stage: &mut Stage) -> Result<Self, &'static str> {
        let Program { case: linked, callees } = Program::of(case)?;
        let (case, fuel) = (&*linked, case.fuel.min(FUEL));
        check_supported(case)?;
        let (image, mut cast, mut performances) =
            (Image::new(&case.symbols), Cast::default(), Vec::new());
        for (index, input) in case.inputs.iter().enumerate() {
            let mut input = input.clone();
            let mut rehearsed = stage.rehearse(&image, &case.function, &callees, &input, fuel);
            for _ in 0..POINTER_DEPTH {
                let Some((rehearsal, watcher)) = rehearsed.as_ref().filter(|_| stage.trace.strayed)
                else {
                    break;
                };
                if !move_pointers(&mut input, &case.function, rehearsal, &watcher.pointers) {
                    break;
                }
                rehearsed = stage.rehearse(&image, &case.function, &callees, &input, fuel);
            }
            let script = rehearsed
                .and_then(|(it, _)| stage.script(&image, &case.function, &input, &it, &mut cast));
            performances.extend(script.map(|script| Performance { index, input, script }));
        }
        Ok(Self { case: linked, callees, performances, cast })
    }

    /// How many instructions are compiled for it.
    pub fn size(&self) -> usize {
        self.callees.iter().chain([&self.case.function]).map(Function::size).sum()
    }

    /// Whether a performance is the same wherever objects lie, whichever NaNs operations give and
    /// whatever the unwinder hands over. If not, compiled code is free to differ from it.
    pub fn is_binding(&self, performance: &Performance, stage: &mut Stage) -> bool {
        let (case, mut input) = (&*self.case, performance.input.clone());
        let (callees, fuel) = (&self.callees, case.fuel.min(FUEL));
        let plain =
            stage.rehearse(&Image::new(&case.symbols), &case.function, callees, &input, fuel);
        let throws: Vec<_> =
            plain.iter().flat_map(|(it, _)| &it.calls).filter(|call| call.unwinds).collect();
        (0..DISTURBANCES).all(|round| {
            for origin in throws.iter().flat_map(|call| {
                [0, 1].map(|index| Origin::Result { event: call.event as u32, index })
            }) {
                input.choices.push((origin, !input.word(origin).rotate_left(round as u32)));
            }
            let (image, function) =
                (Image::displaced(&case.symbols, 2 * round + 1), disturbed(&case.function, round));
            let rehearsed = stage.rehearse(&image, &function, callees, &input, 4 * fuel);
            let script = rehearsed.and_then(|(it, _)| {
                stage.script(&image, &function, &input, &it, &mut self.cast.clone())
            });
            // With its extra instructions the disturbed code has more fuel, and may get further.
            let steps = &performance.script.steps;
            let common = &steps[..steps.len() - usize::from(!performance.script.is_whole)];
            script.is_some_and(|script| script.steps.starts_with(common))
        })
    }
}

impl Stage {
    /// Gives nothing if a real stack might overflow.
    fn rehearse(
        &mut self,
        image: &Image<'_>,
        function: &Function,
        callees: &[Function],
        input: &Input,
        fuel: u64,
    ) -> Option<(Rehearsal, Watcher)> {
        let itself = Constant::Address(Base::Symbol(function.symbol), 0);
        let follows_calls =
            !callees.is_empty() || function.constants().values().any(|&it| it == itself);
        let functions = match follows_calls {
            true => Cow::Owned([callees, std::slice::from_ref(function)].concat()),
            false => Cow::Borrowed(std::slice::from_ref(function)),
        };
        let slots = |function: &Function| -> u64 {
            function.slots.values().map(|slot| u64::from(slot.size) + slot.align.bytes()).sum()
        };
        let frame = functions
            .iter()
            .map(|it| slots(it) + SPILL_BYTES * (it.vregs().len() as u64 + 4))
            .max();
        let mut watcher = Watcher {
            frame: frame.filter(|_| follows_calls).unwrap_or(0),
            stack: slots(function),
            pointers: Vec::new(),
        };
        let job = Job { image, function, input };
        let rehearsal =
            self.interpreter.rehearse(job, &functions, fuel, &mut self.trace, &mut watcher);
        (watcher.stack <= STACK_BYTES).then_some((rehearsal, watcher))
    }

    fn script(
        &self,
        image: &Image<'_>,
        function: &Function,
        input: &Input,
        rehearsal: &Rehearsal,
        cast: &mut Cast,
    ) -> Option<Script> {
        script::write(Run { image, function, input, trace: &self.trace, rehearsal }, cast)
    }
}

fn check_supported(case: &Case) -> Result<(), &'static str> {
    let (function, signature) = (&case.function, case.function.signature());
    let size = |definition: &Definition| {
        if let Definition::Variable(it) = definition { it.size } else { 0 }
    };
    let bytes = case
        .symbols
        .iter()
        .fold(0, |sum: u64, (_, info)| sum.saturating_add(size(&info.definition)));
    if function.all_insts().any(|inst| matches!(function.opcode(inst), Opcode::Opaque(_))) {
        Err("it has opaque instructions, whose meaning compiled code cannot know")
    } else if signature.params.iter().any(|param| matches!(param.passing, Passing::ByValue { .. }))
    {
        Err("it has a `byval` parameter")
    } else if function.all_insts().any(|inst| is_wrong_call(case, inst)) {
        Err("it calls something that is not a function of that type")
    } else if !script::fits_cells(signature) {
        Err("it has too many parameters or results")
    } else if bytes > VARIABLE_BYTES {
        Err("its variables take more than 16 MiB")
    } else {
        Ok(())
    }
}

/// Whether `inst` is a call that LLVM can see to be undefined behaviour.
fn is_wrong_call(case: &Case, inst: Inst) -> bool {
    let function = &case.function;
    let Opcode::Call(signature) = function.opcode(inst) else { return false };
    let call = &function[signature];
    match function.as_constant(function.inputs(inst)[0]) {
        Some(Constant::Address(Base::Symbol(symbol), 0)) => {
            match &case.symbols[symbol].definition {
                Definition::Function(own) => {
                    let fixed = call.fixed_params.map_or(call.params.len(), |fixed| fixed as usize);
                    (own.convention, own.params.len(), own.results.len())
                        != (call.convention, fixed, call.results.len())
                }
                definition => matches!(definition, Definition::Variable(_)),
            }
        }
        constant => constant.is_some(),
    }
}

/// Points the invented pointers of a run into the arena, and says whether there were any. A null
/// pointer stays null on every other input, since code often tests for it.
fn move_pointers(
    input: &mut Input,
    function: &Function,
    rehearsal: &Rehearsal,
    loaded: &[Draw],
) -> bool {
    let (keeps_null, mut count) = (input.seed % 4 >= 2, input.choices.len() as u64);
    let mut moved = |word: u64| {
        count += 1;
        let objects = (ARENA.end - ARENA.start) / OBJECT_BYTES - 1;
        let stays = ARENA.contains(&word) || word == 0 && keeps_null;
        (!stays).then(|| ARENA.start + (1 + count % objects) * OBJECT_BYTES)
    };
    let (before, params) = (input.clone(), &function.signature().params);
    input.arguments =
        (0..).zip(params).map(|(index, param)| before.argument(index, param.ty)).collect();
    let mut has_moved = false;
    let mut choices = Vec::new();
    for (index, _) in params.iter().enumerate().filter(|(_, param)| param.ty == Type::Ptr) {
        if let Some(pointer) = moved(input.arguments[index] as u64) {
            (input.arguments[index], has_moved) = (pointer.into(), true);
            // The choice changes nothing, but keeps the next pointers from landing here too.
            choices.push((Origin::Argument(index as u32), pointer));
        }
    }
    let returned = rehearsal.calls.iter().flat_map(|call| {
        let results =
            (0..).zip(call.results.iter().flatten()).filter(|(_, result)| result.ty == Type::Ptr);
        results.map(|(index, it)| Draw {
            origin: Origin::Result { event: call.event as u32, index },
            word: it.datum.bits as u64,
        })
    });
    choices.extend(
        returned
            .chain(loaded.iter().copied())
            .filter_map(|draw| Some((draw.origin, moved(draw.word)?))),
    );
    has_moved |= !choices.is_empty();
    input.choices.extend(choices);
    has_moved
}
