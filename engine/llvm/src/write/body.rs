//! One function: its header, its blocks in order, and the PHIs that are filled in last.
//!
//! LLVM leaves a block only at its end, so a block with several exits becomes several *pieces*. A
//! PHI needs an entry for each edge from each piece, and those are known once all is written.

use super::Declarations;
use super::globals::Globals;
use super::lifetimes::Lifetimes;
use super::value::{Atom, Label, Ty, Value, when};
use phizz_ir::{
    Attributes, Base, Block, Constant, Function, Inst, Opcode, OperandKind, Part, Properties,
    SecondaryMap, Type, VReg,
};
use smallvec::SmallVec;
use std::fmt::{self, Display};

/// What a function with landing pads gets if it names no personality.
const DEFAULT_PERSONALITY: &str = "__gxx_personality_v0";

/// An edge of the LLVM function that leads to the start of a block of the IR.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub to: Block,
    pub from: Block,
    pub piece: u32,
}

/// Memory that is kept from one function to the next.
#[derive(Default)]
pub struct Buffers {
    /// The blocks, without their PHIs.
    pub code: String,
    pub edges: Vec<Edge>,
    /// Where in `code` the PHIs of each block go.
    phi_places: Vec<(Block, usize)>,
    /// The last PHI that wrote its entries for each predecessor.
    listed_by: SecondaryMap<Block, Option<Inst>>,
    /// In non-SSA code, any def of each register.
    pub definitions: SecondaryMap<VReg, Option<Inst>>,
    /// The parts of each register that PHIs read.
    pub parts: SecondaryMap<VReg, SmallVec<[Part; 2]>>,
    /// Whether a path leads from each block to a `resume`.
    pub may_resume: SecondaryMap<Block, bool>,
    pub lifetimes: Lifetimes,
}

pub struct Body<'a> {
    pub globals: &'a Globals<'a>,
    pub function: &'a Function,
    pub declarations: &'a mut Declarations,
    pub buffers: &'a mut Buffers,
    /// The piece that is being written.
    pub label: Label<'a>,
    /// Whether that piece has its terminator.
    pub is_closed: bool,
    /// Whether something branches to the block `never`, which is unreachable.
    pub needs_never: bool,
    /// Whether memory is accessed through a pointer that could be null.
    pub may_access_null: bool,
    temporaries: u32,
}

pub fn write(
    globals: &Globals<'_>,
    function: &Function,
    out: &mut String,
    declarations: &mut Declarations,
    buffers: &mut Buffers,
) -> Result<(), &'static str> {
    buffers.survey(function)?;
    let label = Label::of(function, function.entry());
    let mut body = Body {
        globals,
        function,
        declarations,
        buffers,
        label,
        is_closed: false,
        needs_never: false,
        may_access_null: false,
        temporaries: 0,
    };
    let params = body.enter();
    function.blocks().for_each(|block| body.block(block));
    body.header(&params, out);
    body.splice(out);
    Ok(())
}

impl Buffers {
    fn survey(&mut self, function: &Function) -> Result<(), &'static str> {
        self.code.clear();
        self.edges.clear();
        self.phi_places.clear();
        self.listed_by.clear();
        self.definitions.clear();
        self.parts.clear();
        if function.is_address_taken(function.entry()) {
            return Err("the address of its entry block is taken");
        }
        for inst in function.all_insts() {
            let (opcode, (defs, inputs)) = (function.opcode(inst), function.defs_and_inputs(inst));
            let mut kinds = function.operands(inst).iter().map(|operand| operand.kind);
            if matches!(opcode, Opcode::Target(_)) {
                return Err("it has target instructions; stop before instruction selection");
            }
            if kinds.any(|kind| matches!(kind, OperandKind::Physical(..))) {
                return Err("it uses physical registers; stop before instruction selection");
            }
            for reg in defs.iter().filter_map(|def| def.vreg()) {
                self.definitions[reg] = Some(inst);
            }
            for input in inputs.iter().filter(|it| opcode == Opcode::Phi && !it.is_undef()) {
                if let (Some(reg), Some(part)) = (input.vreg(), input.part)
                    && !self.parts[reg].contains(&part)
                {
                    self.parts[reg].push(part);
                }
            }
        }
        self.lifetimes.compute(function);
        self.find_paths_to_resume(function);
        Ok(())
    }

    fn find_paths_to_resume(&mut self, function: &Function) {
        let resumes = |&block: &Block| {
            function.last_inst(block).is_some_and(|last| function.opcode(last) == Opcode::Resume)
        };
        let mut pending: SmallVec<[Block; 16]> = function.blocks().filter(resumes).collect();
        self.may_resume.clear();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut self.may_resume[block], true) {
                pending.extend_from_slice(function.predecessors(block));
            }
        }
    }
}

impl<'a> Body<'a> {
    pub fn ty(&self, ty: Type) -> Ty {
        self.globals.dialect.ty(ty)
    }

    pub fn value(&self, ty: Type, atom: Atom<'a>) -> Value<'a> {
        Value { ty: self.ty(ty), atom }
    }

    pub fn number(&self, ty: Type, bits: u128) -> Value<'a> {
        self.value(ty, Atom::Bits(bits & ty.width().mask()))
    }

    pub fn is_ssa(&self) -> bool {
        self.function.properties.contains(Properties::SSA)
    }

    /// A name for a value that is yet to be computed. An aggregate is given any type.
    pub fn fresh(&mut self, ty: Type) -> Value<'a> {
        self.temporaries += 1;
        self.value(ty, Atom::Temporary(self.temporaries))
    }

    pub fn line(&mut self, text: impl Display) {
        put!(&mut self.buffers.code, "  {text}\n");
    }

    pub fn assign(&mut self, name: Value<'a>, text: impl Display) -> Value<'a> {
        self.line(format_args!("{name} = {text}"));
        name
    }

    pub fn compute(&mut self, ty: Type, text: impl Display) -> Value<'a> {
        let name = self.fresh(ty);
        self.assign(name, text)
    }

    /// Writes the stack objects and takes the parameters apart. Gives the parameters' names.
    fn enter(&mut self) -> SmallVec<[Value<'a>; 8]> {
        let function = self.function;
        put!(&mut self.buffers.code, "{}:\n", self.label);
        self.allocate_slots();
        self.allocate_homes();
        for (handle, &constant) in function.constants() {
            if let Constant::Address(Base::Slot(slot), offset) = constant
                && offset != 0
                && function.slots.is_valid(slot)
            {
                let base = self.value(Type::Ptr, Atom::Slot(slot));
                let name = self.value(Type::Ptr, Atom::InSlot(handle));
                self.assign(name, format_args!("getelementptr i8, {base:#}, i64 {offset}"));
            }
        }
        let label = function.first_inst(function.entry()).expect("the entry has its label");
        self.params(function.defs(label))
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        (self.label, self.is_closed) = (Label::of(function, block), false);
        if block != function.entry() {
            put!(&mut self.buffers.code, "{}:\n", self.label);
        }
        self.buffers.phi_places.push((block, self.buffers.code.len()));
        let mut insts = function.insts(block).skip(function.phis(block).count()).peekable();
        if let Some(pad) = insts.next_if(|&inst| function.opcode(inst).is_label()) {
            self.instruction(pad);
        }
        for phi in function.phis(block) {
            let def = function.defs(phi)[0];
            let value = self.name_for(def);
            self.commit(def, value);
        }
        for inst in insts {
            // A conditional exit takes the jump after it as its other target.
            if !self.is_closed {
                self.instruction(inst);
            }
        }
        if !self.is_closed {
            self.jump(function.next_block(block).expect("no block falls off the end"));
        }
    }

    fn instruction(&mut self, inst: Inst) {
        let function = self.function;
        let (defs, inputs) = function.defs_and_inputs(inst);
        match function.opcode(inst) {
            Opcode::Params | Opcode::Phi | Opcode::Debug(_) => {}
            Opcode::Target(_) => unreachable!("machine code was refused"),
            Opcode::Copy => {
                let value = self.read(inputs[0]);
                self.copy(defs[0], value);
            }
            Opcode::ImplicitDef => {
                self.copy(defs[0], self.value(self.type_of(defs[0]), Atom::Undef))
            }
            Opcode::Freeze => {
                let value = self.read(inputs[0]);
                self.define(defs[0], format_args!("freeze {value:#}"));
            }
            Opcode::Op(op) => self.operation(op, defs[0], inputs),
            Opcode::Assume => {
                let condition = self.read(inputs[0]);
                self.effect("assume", &[condition]);
            }
            Opcode::Trap => self.effect("trap", &[]),
            Opcode::Call(signature) => self.call(inst, &function[signature]),
            Opcode::Return => self.leave(inputs),
            Opcode::LandingPad(pad) => self.landing_pad(&function[pad], defs),
            Opcode::Resume => self.resume(inputs),
            Opcode::Asm(effects) => self.asm(effects, defs, inputs),
            Opcode::AsmGoto => self.asm_goto(inst),
            Opcode::Opaque(opaque) => self.opaque(inst, &function[opaque]),
            Opcode::Jump => self.jump(function.targets(inst).next().expect("a jump has a target")),
            Opcode::Branch(sense) | Opcode::ShiftBranch(sense) => self.branch(inst, sense),
            Opcode::Switch => self.switch(inputs),
            Opcode::JumpTable => self.jump_table(inst),
            Opcode::IndirectJump => self.indirect_jump(inst),
            Opcode::Unreachable => self.close("unreachable"),
            opcode => self.memory(opcode, defs, inputs),
        }
    }

    fn header(&mut self, params: &[Value<'a>], out: &mut String) {
        let (globals, function) = (self.globals, self.function);
        let prototype = globals.prototype(function.signature());
        let (leading, result) = (prototype.leading_attributes(), prototype.result_type());
        let name = &globals.spellings[function.symbol].name;
        put!(out, "\ndefine {}{leading}{result} {name}(", globals.binding(function.symbol));
        for (index, (group, name)) in prototype.params().zip(params).enumerate() {
            put!(out, "{}{} {name}", when(index > 0, ", "), prototype.param(group));
        }
        let has = |attribute| function.attributes.contains(attribute);
        put!(
            out,
            "{}){}{}{}{}{}{}",
            prototype.ellipsis(),
            prototype.trailing_attributes(),
            when(has(Attributes::OPTNONE), " noinline optnone"),
            when(has(Attributes::OPTSIZE) && !has(Attributes::OPTNONE), " optsize"),
            when(has(Attributes::STACK_PROTECTOR), " sspstrong"),
            when(self.may_access_null, " null_pointer_is_valid"),
            globals.placement(function.symbol, " "),
        );
        self.personality(out);
        out.push_str(" {\n");
    }

    fn personality(&mut self, out: &mut String) {
        let (globals, function) = (self.globals, self.function);
        let mut opcodes = function.all_insts().map(|inst| function.opcode(inst));
        if function.personality.is_none()
            && !opcodes.any(|opcode| matches!(opcode, Opcode::LandingPad(_) | Opcode::Resume))
        {
            return;
        }
        if let Some(symbol) = function.personality.or(globals.symbols.find(DEFAULT_PERSONALITY)) {
            return put!(out, " personality {:#}", globals.address(Base::Symbol(symbol), 0));
        }
        self.declarations.add(format_args!("declare i32 @{DEFAULT_PERSONALITY}(...)"));
        let ty = if globals.dialect.has_typed_pointers() { "i32 (...)*" } else { "ptr" };
        put!(out, " personality {ty} @{DEFAULT_PERSONALITY}");
    }

    /// Writes the code with the PHIs in their places.
    fn splice(&mut self, out: &mut String) {
        self.buffers.edges.sort_unstable();
        let mut written = 0;
        for index in 0..self.buffers.phi_places.len() {
            let (block, place) = self.buffers.phi_places[index];
            out.push_str(&self.buffers.code[written..place]);
            written = place;
            self.function.phis(block).for_each(|phi| self.phi(block, phi, out));
        }
        out.push_str(&self.buffers.code[written..]);
        put!(out, "{}}}\n", when(self.needs_never, "never:\n  unreachable\n"));
    }

    fn phi(&mut self, block: Block, phi: Inst, out: &mut String) {
        let function = self.function;
        let result = self.name_for(function.defs(phi)[0]);
        put!(out, "  {result} = phi {}", result.ty);
        let mut separator = " ";
        for (operand, from) in function.phi_entries(phi) {
            if self.buffers.listed_by[from].replace(phi) == Some(phi) {
                continue;
            }
            let (value, edges) = (self.phi_input(operand), &self.buffers.edges);
            let first = edges.partition_point(|edge| (edge.to, edge.from) < (block, from));
            for edge in edges[first..].iter().take_while(|it| (it.to, it.from) == (block, from)) {
                let label = Label::of(function, from).with_piece(edge.piece);
                put!(out, "{separator}[ {value}, %{label} ]");
                separator = ", ";
            }
        }
        out.push('\n');
    }

    /// Declares an intrinsic, and gives the text of a call to it.
    pub fn intrinsic<N: Display, R: Display>(
        &mut self,
        name: N,
        result: R,
        arguments: &[Value<'a>],
    ) -> impl Display + use<'a, N, R> {
        let types = super::value::list(arguments.iter().map(|argument| argument.ty));
        self.declarations.add(format_args!("declare {result} @llvm.{name}({types})"));
        let arguments = SmallVec::<[Value<'a>; 4]>::from_slice(arguments);
        fmt::from_fn(move |f| {
            write!(f, "call {result} @llvm.{name}({})", super::value::typed_list(&arguments))
        })
    }

    /// Calls an intrinsic that has no result.
    pub fn effect(&mut self, name: impl Display, arguments: &[Value<'a>]) {
        let call = self.intrinsic(name, "void", arguments);
        self.line(call);
    }
}
