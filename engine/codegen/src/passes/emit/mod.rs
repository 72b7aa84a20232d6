//! `emit`: turns framed code into x86-64 machine code, and leaves the function as it is.
//!
//! A target instruction fills in the template that the table gives it. The generic instructions
//! that are left become short sequences, which may use `r11`, `xmm15` and the red zone.
//! `docs/x64.md` says what each may look like here.

mod addresses;
mod assembler;
mod atomics;
mod blocks;
mod calls;
mod cells;
mod jumps;
mod moves;
mod opcodes;
mod stack;
pub(super) mod staging;

use crate::analysis::AnalysisSet;
use crate::parallel_copy::ParallelCopy;
use crate::stats::counters;
use crate::{Env, Fault, Pass, Stats, Transform, Unsupported};
use assembler::{Assembler, Immediate, Label, Mark, Rm};
use phizz_ir::{
    Block, EntityRef, Function, Inst, Op, Opcode, Operand, OperandFlags, PReg, Properties, Symbols,
    TargetOp, Type, text,
};
use phizz_x64::abi::{Assignment, EXCEPTION_REGISTERS};
use phizz_x64::code::{CallSite, Code, Unwind};
use phizz_x64::encoding::{Encoding, RegField, RmField, Tail, Template};
use phizz_x64::registers::{FLAGS, GPR, SCRATCH, VECTOR_SCRATCH, class_of, number};
use phizz_x64::{Address, Size, encoding};

/// Its row in the table. [`Context::code`](crate::Context::code) gives what it made.
pub static PASS: Pass = Pass {
    needs: Properties::SELECTED.union(Properties::ALLOCATED).union(Properties::FRAMED),
    preserves: AnalysisSet::GRAPH,
    counters: &[Count::NAMES],
    ..Pass::of::<Emit>("emit", "Encode the function as x86-64 machine code")
};

/// How the refusal of an instruction starts, if no pass should have made it.
const MALFORMED: &str = "malformed machine code";

/// Whether `emit` gave up because its input is not as `docs/x64.md` describes.
pub fn is_malformed(refusal: &Unsupported) -> bool {
    refusal.0.starts_with(MALFORMED)
}

counters! {
    enum Count {
        ShortJump,
        LongJump,
        ShortImmediate,
        MoveDropped,
        ZeroedByXor,
        ZeroedByMove,
        ScratchAddress,
        ThroughOffsetTable,
        ThreadLocal,
        OddSizedAccess,
        StackArgument,
        StagedValue,
        ObjectCopied,
        Extended,
        LibraryCall,
        InlinedCopy,
        InlinedFill,
        AtomicInPlace,
        AtomicLoop,
        JumpTable,
        AsmGoto,
        Alloca,
        Probed,
    }
}

#[derive(Default)]
struct Emit {
    buffers: Buffers,
    code: Code,
}

/// What is collected for one function, in memory that is kept for the next.
#[derive(Default)]
struct Buffers {
    asm: Assembler,
    /// The start and the end of each call.
    calls: Vec<(Mark, Mark, Inst)>,
    unwinding: Vec<(Mark, Unwind)>,
    tables: Vec<(Label, Inst)>,
    cells: cells::Cells,
    copies: ParallelCopy<PReg>,
}

/// The emission of one function.
struct Emitter<'a> {
    function: &'a Function,
    symbols: &'a Symbols,
    trusts_dso_local: bool,
    has_static_tls: bool,
    inline_bytes: u8,
    stats: &'a mut Stats,
    asm: &'a mut Assembler,
    calls: &'a mut Vec<(Mark, Mark, Inst)>,
    unwinding: &'a mut Vec<(Mark, Unwind)>,
    tables: &'a mut Vec<(Label, Inst)>,
    cells: &'a mut cells::Cells,
    copies: &'a mut ParallelCopy<PReg>,
    /// Where the function's own parameters and results are.
    own: &'a Assignment,
    stack: stack::Stack,
    /// The instruction in hand.
    inst: Inst,
    flags: Flags,
    /// The first instruction that could not be encoded, and what is wrong with it.
    refusal: Option<(Inst, String)>,
}

/// Whether the status flags hold anything of value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flags {
    Dead,
    /// They do if a later instruction reads them.
    Written,
    /// The sequence in hand needs them.
    Needed,
}

impl Transform for Emit {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        super::frame::require_x64(function)?;
        let own = Assignment::of(function.signature())?;
        let Buffers { asm, calls, unwinding, tables, cells, copies } = &mut self.buffers;
        asm.reset(function.block_bound());
        calls.clear();
        unwinding.clear();
        tables.clear();
        let mut emitter = Emitter {
            function,
            symbols: env.symbols,
            trusts_dso_local: env.options.trust_dso_local,
            has_static_tls: env.options.static_tls,
            inline_bytes: env.options.inline_bytes,
            stats: env.stats,
            asm,
            calls,
            unwinding,
            tables,
            cells,
            copies,
            own: &own,
            stack: stack::Stack::new(function, &own)?,
            inst: Inst::new(0),
            flags: Flags::Dead,
            refusal: None,
        };
        function.blocks().for_each(|block| emitter.block(block));
        if let Some((inst, what)) = emitter.refusal {
            let inst = text::Printer::new(env.symbols, function).inst(inst);
            return Err(Unsupported(format!("{what}, in `{inst}`")));
        }
        let instructions_end = emitter.asm.mark();
        emitter.reserve_tables();
        let (short, long) = emitter.asm.relax(env.options.short_jumps);
        emitter.stats.add(Count::ShortJump, short);
        emitter.stats.add(Count::LongJump, long);
        emitter.finish(instructions_end, &mut self.code);
        Ok(())
    }

    fn code(&self) -> Option<&Code> {
        Some(&self.code)
    }
}

fn label_of(block: Block) -> Label {
    Label(block.as_u32())
}

impl Emitter<'_> {
    #[inline]
    fn count(&mut self, counter: Count) {
        self.stats.add(counter, 1);
    }

    /// Notes that the instruction in hand cannot be encoded. The bytes from here on mean nothing.
    #[cold]
    fn unsupported(&mut self, what: impl ToString) {
        self.refusal.get_or_insert_with(|| (self.inst, what.to_string()));
    }

    /// Like [`Emitter::unsupported`], for what no pass should have made.
    #[cold]
    fn refuse(&mut self, what: &str) {
        self.unsupported(format_args!("{MALFORMED}: {what}"));
    }

    #[inline]
    fn type_of(&self, operand: Operand) -> Type {
        self.function.type_of(operand).expect("the operand is a value")
    }

    #[inline]
    fn size_of(&self, operand: Operand) -> Size {
        Size::of(self.type_of(operand))
    }

    /// The general or vector register that `operand` names.
    #[inline]
    fn register(&mut self, operand: Operand) -> PReg {
        operand.preg().filter(|&reg| class_of(reg).is_some()).unwrap_or_else(|| {
            self.refuse("an operand that is not a general or vector register");
            VECTOR_SCRATCH
        })
    }

    #[inline]
    fn general_register(&mut self, operand: Operand) -> PReg {
        operand.preg().filter(|&reg| class_of(reg) == Some(GPR)).unwrap_or_else(|| {
            self.refuse("an operand that is not a general register");
            SCRATCH
        })
    }

    /// Checks that `operand` is where the calling convention wants it.
    fn expect_in(&mut self, operand: Operand, reg: PReg) {
        if operand.preg() != Some(reg) {
            self.refuse("a value that is not where the calling convention puts it");
        }
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        self.asm.bind(label_of(block));
        self.flags =
            if function.live_ins(block).contains(&FLAGS) { Flags::Written } else { Flags::Dead };
        self.cells.forget();
        for inst in function.insts(block) {
            self.inst = inst;
            self.instruction(function.opcode(inst));
        }
    }

    #[inline]
    fn instruction(&mut self, opcode: Opcode) {
        let function = self.function;
        let (defs, inputs) = function.defs_and_inputs(self.inst);
        match opcode {
            Opcode::Target(op) => self.target_instruction(op, defs, inputs),
            Opcode::Copy | Opcode::Freeze | Opcode::Op(Op::Trunc | Op::AnyExt | Op::Bitcast) => {
                self.move_instruction(defs[0], inputs[0]);
            }
            Opcode::Load(access) => self.load_instruction(access, defs[0], inputs[0]),
            Opcode::Store(access) => self.store_instruction(access, inputs[0], inputs[1]),
            Opcode::AtomicUpdate(update, _) => self.atomic_update(update, Some(defs[0]), inputs),
            Opcode::CompareExchange(_) => self.compare_exchange(defs, inputs),
            Opcode::Fence(order) => self.fence(order),

            Opcode::Params => self.enter(defs),
            Opcode::Return => self.leave(inputs),
            Opcode::Call(signature) => self.call(&function[signature], defs, inputs),
            Opcode::MemCopy { volatile } => self.copy_block(volatile, inputs),
            Opcode::MemSet { volatile } => self.fill_block(volatile, inputs),
            Opcode::Opaque(_) => self.opaque(defs, inputs),
            Opcode::Resume => self.resume(inputs[0]),
            Opcode::LandingPad(_) => {
                defs.iter()
                    .zip(EXCEPTION_REGISTERS)
                    .for_each(|(&def, reg)| self.expect_in(def, reg));
            }
            Opcode::Alloca(align) => self.alloca(align, defs[0], inputs[0]),
            Opcode::StackSave => self.save_stack(defs[0]),
            Opcode::StackRestore => self.restore_stack(inputs[0]),
            Opcode::VaStart => self.va_start(inputs[0]),

            Opcode::Jump => self.jump(inputs[0]),
            Opcode::JumpTable => self.jump_table(inputs[0]),
            Opcode::IndirectJump => self.indirect_jump(inputs[0]),
            Opcode::AsmGoto => self.asm_goto(defs, inputs),
            Opcode::Trap => self.asm.raw(&opcodes::INVALID),
            // The byte keeps the return address of a last call inside the function.
            Opcode::Unreachable => self.asm.raw(&[opcodes::BREAKPOINT]),

            Opcode::Debug(_) | Opcode::ImplicitDef | Opcode::Assume | Opcode::Asm(_) => {}
            Opcode::LifetimeStart | Opcode::LifetimeEnd => {}
            Opcode::Phi
            | Opcode::Op(_)
            | Opcode::Branch(_)
            | Opcode::ShiftBranch(_)
            | Opcode::Switch => {
                self.refuse("a generic instruction");
            }
        }
    }

    #[inline]
    fn target_instruction(&mut self, op: TargetOp, defs: &[Operand], inputs: &[Operand]) {
        match encoding(op) {
            Encoding::Template(template) => self.fill(template),
            Encoding::Branch(cond) => self.asm.jump(Some(*cond), jumps::label_in(inputs[1])),
            Encoding::Library(name) => self.library_call(name, defs, inputs),
        }
        if let Some(def) = defs.last().filter(|def| def.preg() == Some(FLAGS)) {
            self.flags =
                if def.flags.contains(OperandFlags::DEAD) { Flags::Dead } else { Flags::Written };
        }
    }

    #[inline]
    fn fill(&mut self, template: &Template) {
        let operands = self.function.operands(self.inst);
        let Template { before, mut head, reg, rm, tail } = *template;
        let rm = match rm {
            RmField::Register(index) => Rm::Reg(self.register(operands[index as usize])),
            RmField::Memory(index) => {
                Rm::Mem(self.memory(Address::read(self.function, &operands[index as usize..])))
            }
        };
        if !before.is_empty() {
            self.asm.raw(before);
        }
        let immediate = match tail {
            Tail::None => Immediate::default(),
            Tail::Byte(byte) => Immediate::byte(byte),
            Tail::Immediate { operand, size, short_opcode } => {
                let bits = self.function.as_bits(operands[operand as usize]).unwrap_or(0);
                let value = size.int().width().signed(bits & size.int().width().mask()) as i64;
                let largest = if Fault::EmitShortImmediateUnsigned.is_on() { 255 } else { 127 };
                match short_opcode.filter(|_| (-128..=largest).contains(&value)) {
                    Some(opcode) => {
                        self.count(Count::ShortImmediate);
                        head.opcode = opcode.into();
                        Immediate { value, bytes: 1 }
                    }
                    None => Immediate { value, bytes: size.bytes() },
                }
            }
        };
        match (reg, rm) {
            (RegField::Operand(index), _) => {
                let reg = self.register(operands[index as usize]);
                self.asm.encode(head, number(reg), rm, immediate);
            }
            (RegField::Digit(digit), _) => self.asm.encode(head, digit, rm, immediate),
            (RegField::Absent, Rm::Reg(reg)) => self.asm.short_form(head, reg),
            (RegField::Absent, Rm::Mem(_)) => unreachable!("an opcode cannot hold an address"),
        }
    }

    /// Whether a sequence may change the flags, before or as the instruction in hand.
    fn may_change_flags(&self) -> bool {
        /// Looking further would be quadratic, and is rarely of use.
        const LOOKAHEAD: usize = 16;
        if self.flags != Flags::Written || Fault::EmitZeroesOverFlags.is_on() {
            return self.flags != Flags::Needed;
        }
        let function = self.function;
        let names_flags =
            |operands: &[Operand]| operands.iter().any(|operand| operand.preg() == Some(FLAGS));
        let onwards = std::iter::successors(Some(self.inst), |&inst| function.next_inst(inst));
        for (distance, inst) in
            onwards.filter(|&inst| !function.opcode(inst).is_debug()).enumerate()
        {
            let (defs, inputs) = function.defs_and_inputs(inst);
            if names_flags(inputs) || distance == LOOKAHEAD {
                return false;
            } else if names_flags(defs) || matches!(function.opcode(inst), Opcode::Call(_)) {
                return true;
            }
        }
        let successors = function.successors(function.block_of(self.inst));
        successors.len() <= LOOKAHEAD
            && !successors.iter().any(|&to| function.live_ins(to).contains(&FLAGS))
    }

    fn finish(&self, instructions_end: Mark, code: &mut Code) {
        let (function, asm) = (self.function, &*self.asm);
        asm.finish(code);
        code.instructions_end = asm.offset(instructions_end);
        code.blocks.clear();
        for block in function.blocks() {
            code.blocks[block] = asm.offset_of(label_of(block));
        }
        self.fill_tables(code);
        code.calls.clear();
        code.calls.extend(self.calls.iter().map(|&(start, end, inst)| {
            let pad = function.targets(inst).next();
            CallSite { start: asm.offset(start), end: asm.offset(end), inst, pad }
        }));
        code.unwinding.clear();
        code.unwinding
            .extend(self.unwinding.iter().map(|&(mark, change)| (asm.offset(mark), change)));
    }
}
