//! The notation of the table, and how a row becomes one instruction for each size and form.

use super::Table;
use super::ports::{Describe, Port, Ports, write_meaning};
use super::steps::Steps;
use crate::encoding::{Encoding, Head, RegField, RmField, Tail, Template};
use crate::registers::{FLAGS, FLAGS_TYPE, GPR, XMM};
use crate::{Address, Form, Key, Kind, Mnemonic, Size};
use phizz_ir::target::{InstructionInfo, LazyMeaning, OperandRule, Step, StepId};
use phizz_ir::{Class, Constraint, Effects, PReg, Type};
use smallvec::SmallVec;
use std::sync::Arc;

/// What an instruction does with an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Read,
    Write,
    Update,
    /// A memory operand whose address is the value.
    Address,
    /// A result in a fixed register, which has no letter in the form.
    ImplicitWrite,
    /// The flags are read. They have no letter either.
    Flags,
}

/// One operand of a row.
#[derive(Clone, Copy)]
pub(super) struct Arg {
    role: Role,
    class: Class,
    is_float: bool,
    /// Its size, if that is not the instruction's.
    size: Option<Size>,
    /// Its register, if it is one.
    fixed: Option<PReg>,
    is_early: bool,
}

pub(super) const READ: Arg =
    Arg { role: Role::Read, class: GPR, is_float: false, size: None, fixed: None, is_early: false };
pub(super) const WRITE: Arg = Arg { role: Role::Write, ..READ };
pub(super) const UPDATE: Arg = Arg { role: Role::Update, ..READ };
pub(super) const ADDRESS: Arg = Arg { role: Role::Address, ..READ };
pub(super) const READ_FLAGS: Arg = Arg { role: Role::Flags, ..READ };

impl Arg {
    pub const fn result_in(reg: PReg) -> Self {
        Self { role: Role::ImplicitWrite, ..READ }.fixed(reg)
    }

    pub const fn fixed(self, reg: PReg) -> Self {
        Self { fixed: Some(reg), ..self }
    }

    pub const fn early(self) -> Self {
        Self { is_early: true, ..self }
    }

    pub const fn sized(self, size: Size) -> Self {
        Self { size: Some(size), ..self }
    }

    /// An integer in a vector register.
    pub const fn vector(self) -> Self {
        Self { class: XMM, ..self }
    }

    pub const fn float(self) -> Self {
        Self { is_float: true, ..self.vector() }
    }
}

/// Which operands the ModRM byte names, among those that are neither fixed nor immediate.
#[derive(Clone, Copy)]
enum Layout {
    RegRm,
    RmReg,
    Digit(u8),
    InOpcode,
}

/// The encoding of one form, for every size.
#[derive(Clone, Copy)]
pub(super) struct Code {
    layout: Layout,
    opcode: u32,
    head: fn(u32, Size) -> Head,
    before: fn(Size) -> &'static [u8],
    short_opcode: Option<u8>,
    has_byte_immediate: bool,
    last_byte: Option<u8>,
}

/// `opcode /r`, with the first operand in the reg field.
pub(super) const fn reg_rm(opcode: u32) -> Code {
    Code {
        layout: Layout::RegRm,
        opcode,
        head: Head::integer,
        before: |_| &[],
        short_opcode: None,
        has_byte_immediate: false,
        last_byte: None,
    }
}

/// `opcode /r`, with the first operand in the r/m field.
pub(super) const fn rm_reg(opcode: u32) -> Code {
    Code { layout: Layout::RmReg, ..reg_rm(opcode) }
}

/// `opcode /digit`.
pub(super) const fn digit(opcode: u32, digit: u8) -> Code {
    Code { layout: Layout::Digit(digit), ..reg_rm(opcode) }
}

/// `opcode +r`.
pub(super) const fn in_opcode(opcode: u32) -> Code {
    Code { layout: Layout::InOpcode, ..reg_rm(opcode) }
}

impl Code {
    /// How the size shows in the prefixes, if not as it does for integers.
    pub const fn head(self, head: fn(u32, Size) -> Head) -> Self {
        Self { head, ..self }
    }

    pub const fn after(self, before: fn(Size) -> &'static [u8]) -> Self {
        Self { before, ..self }
    }

    pub const fn or_short(self, opcode: u8) -> Self {
        Self { short_opcode: Some(opcode), ..self }
    }

    pub const fn byte_immediate(self) -> Self {
        Self { has_byte_immediate: true, ..self }
    }

    pub const fn then(self, byte: u8) -> Self {
        Self { last_byte: Some(byte), ..self }
    }
}

/// An instruction that is being put together.
struct Draft {
    size: Size,
    defs: Vec<OperandRule>,
    inputs: Vec<OperandRule>,
    effects: Effects,
    /// How its meaning gets each value, and where it puts each.
    ports: Ports,
    /// The operands that the ModRM byte may name, each with its size.
    fields: SmallVec<[(Field, Size); 3]>,
    /// The index among the inputs.
    immediate: Option<usize>,
}

#[derive(Clone, Copy)]
enum Field {
    Def(usize),
    Input(usize),
    /// The index of the first of its inputs.
    Memory(usize),
}

impl Table {
    pub(super) fn row(
        &mut self,
        mnemonic: Mnemonic,
        sizes: &[Size],
        args: &[Arg],
        forms: &[(Form, Code)],
        describe: impl Fn(&mut Steps, &[StepId]) -> Vec<StepId> + Send + Sync + 'static,
    ) {
        self.expand(mnemonic, sizes, args, forms, &(Arc::new(describe) as Describe));
    }

    fn expand(
        &mut self,
        mnemonic: Mnemonic,
        sizes: &[Size],
        args: &[Arg],
        forms: &[(Form, Code)],
        describe: &Describe,
    ) {
        // These two hold for the whole row, so the other meanings can wait until they are read.
        let first = Draft::new(sizes[0], args, forms[0].0);
        let sample = write_meaning(first.size, &first.ports, describe);
        let sets_flags = sample.results.len() > first.defs.len();
        let divides = (sample.steps.values())
            .any(|(_, step)| matches!(step, Step::Op(op, _) if op.is_division()));

        for &size in sizes {
            for &(form, code) in forms {
                let mut draft = Draft::new(size, args, form);
                draft.defs.extend(sets_flags.then_some(OperandRule::Physical(FLAGS, FLAGS_TYPE)));
                let (key, template) = (Key { mnemonic, size, form }, draft.template(code));
                let Draft { defs, inputs, mut effects, ports, .. } = draft;
                // A division may be undefined behaviour, so it must not run where it did not.
                effects.set(Effects::ORDERED, divides);
                let (name, describe, results) = (key.to_string(), describe.clone(), defs.len());
                let meaning = LazyMeaning::new(move || {
                    let meaning = write_meaning(size, &ports, &describe);
                    assert_eq!(meaning.results.len(), results, "{key} is unlike its row");
                    meaning
                });
                let info = InstructionInfo { name, defs, inputs, effects, meaning, inverse: None };
                self.push(key, info, Encoding::Template(template));
            }
        }
    }
}

impl Draft {
    fn new(size: Size, args: &[Arg], form: Form) -> Self {
        let (defs, effects, ports, fields) = Default::default();
        let inputs = Vec::with_capacity(args.len() + Address::INPUTS - 1);
        let mut draft = Self { size, defs, inputs, effects, ports, fields, immediate: None };
        let mut kinds = form.kinds().iter();
        for &arg in args {
            let size = arg.size.unwrap_or(size);
            let ty = if arg.is_float { size.float() } else { size.int() };
            if arg.role == Role::Flags {
                draft.read(OperandRule::Physical(FLAGS, FLAGS_TYPE));
                continue;
            }
            let is_listed = arg.role != Role::ImplicitWrite;
            match if is_listed { kinds.next() } else { Some(&Kind::Register) } {
                Some(Kind::Register) => draft.register(arg, ty),
                Some(Kind::Memory) => draft.memory(arg.role, ty),
                Some(Kind::Immediate) => draft.immediate(ty),
                None => unreachable!("{form:?} has a letter for each operand"),
            }
        }
        draft
    }

    fn read(&mut self, rule: OperandRule) {
        self.inputs.push(rule);
        self.ports.push(Port::Input(rule.ty().expect("a value has a type")));
    }

    fn register(&mut self, Arg { role, class, fixed, is_early, .. }: Arg, ty: Type) {
        let own = fixed.map_or(Constraint::Any, Constraint::Fixed);
        let rule =
            |constraint| OperandRule::Register { class, ty, constraint, early_clobber: is_early };
        let (def, input) = (self.defs.len(), self.inputs.len());
        match role {
            Role::Read => self.read(rule(own)),
            Role::Update => self.read(rule(Constraint::Tied(def as u8))),
            _ => {}
        }
        if role != Role::Read {
            self.defs.push(rule(own));
            self.ports.push(Port::Def);
        }
        if fixed.is_none() {
            let field = if role == Role::Read { Field::Input(input) } else { Field::Def(def) };
            self.fields.push((field, Size::of(ty)));
        }
    }

    fn immediate(&mut self, ty: Type) {
        self.immediate = Some(self.inputs.len());
        self.inputs.push(OperandRule::Constant(ty));
        self.ports.push(Port::Immediate(ty));
    }

    fn memory(&mut self, role: Role, ty: Type) {
        self.fields.push((Field::Memory(self.inputs.len()), Size::of(ty)));
        let (reads, writes) = (role != Role::Write, role != Role::Read);
        let (port, ty) = if role == Role::Address {
            (Port::Address(ty), ty)
        } else {
            self.effects.set(Effects::READS, reads);
            self.effects.set(Effects::WRITES, writes);
            (Port::Memory { ty, reads, writes }, Type::I64)
        };
        self.ports.push(port);
        let constraint = Constraint::Any;
        let register = OperandRule::Register { class: GPR, ty, constraint, early_clobber: false };
        let [shift, displacement] = [Type::I64, Type::Ptr].map(OperandRule::Constant);
        self.inputs.extend([register, register, shift, displacement]);
    }

    fn template(&self, code: Code) -> Template {
        let size = self.size;
        let index = |field| match field {
            Field::Def(index) => index as u8,
            Field::Input(index) | Field::Memory(index) => (self.defs.len() + index) as u8,
        };
        let operand = |at: usize| (RegField::Operand(index(self.fields[at].0)), self.fields[at].1);
        let ((reg, reg_size), (rm, rm_size)) = match code.layout {
            Layout::RegRm => (operand(0), self.fields[1]),
            Layout::RmReg => (operand(1), self.fields[0]),
            Layout::Digit(digit) => ((RegField::Digit(digit), Size::S64), self.fields[0]),
            Layout::InOpcode => ((RegField::Absent, Size::S64), self.fields[0]),
        };
        let (reg_is_byte, rm_is_byte) = (reg_size == Size::S8, rm_size == Size::S8);
        let head = Head { reg_is_byte, rm_is_byte, ..(code.head)(code.opcode, size) };
        let is_memory = matches!(rm, Field::Memory(_));
        let rm = if is_memory { RmField::Memory(index(rm)) } else { RmField::Register(index(rm)) };
        let immediate = self.immediate.map(|input| Tail::Immediate {
            operand: index(Field::Input(input)),
            size: if code.has_byte_immediate { Size::S8 } else { size.min(Size::S32) },
            short_opcode: code.short_opcode.filter(|_| size != Size::S8),
        });
        let tail = immediate.or(code.last_byte.map(Tail::Byte)).unwrap_or(Tail::None);
        Template { before: (code.before)(size), head, reg, rm, tail }
    }
}
