//! Inline assembly: its constraints, and the instruction that it becomes.

use super::asm_template::{Machine, Register};
use super::call::Call;
use super::{Lowering, Scalars, Value};
use crate::read::limits;
use crate::read::problem::{Problem, Result, malformed, unsupported};
use phizz_ir::{
    Access, Base, Block, Constant, Constraint, Effects, Op, Opcode, Operand, OperandFlags, Passing,
    Type,
};
use std::borrow::Cow;

pub struct Assembly<'t> {
    template: Cow<'t, str>,
    constraints: Cow<'t, str>,
    has_side_effects: bool,
    is_intel: bool,
}

/// Whether a template has only comments, padding and hints.
fn does_nothing(template: &str) -> bool {
    const IDLE: [&str; 5] = ["nop", "pause", ".p2align", ".balign", ".align"];
    let code = template.lines().filter_map(|line| line.split('#').next());
    let mut statements = code.flat_map(|line| line.split(';'));
    statements.all(|it| it.split_whitespace().next().is_none_or(|word| IDLE.contains(&word)))
}

/// One operand of the template, in the order in which `$0`, `$1` and so on count.
#[derive(Clone, Copy)]
enum Role {
    /// A register that is a result, or else is stored at an address.
    Output {
        ty: Type,
        early: bool,
        address: Option<Operand>,
    },
    Input(Value),
    /// An input in the register of the output at this index.
    Tied(Operand, usize),
    Memory {
        address: Operand,
        written: bool,
    },
    Label(usize),
}

impl<'t> Lowering<'t, '_> {
    /// Reads what follows `asm`.
    pub(super) fn assembly(&mut self) -> Result<Assembly<'t>> {
        let has_side_effects = self.parser.eat_word("sideeffect");
        self.parser.eat_word("alignstack");
        let is_intel = self.parser.eat_word("inteldialect");
        self.parser.eat_word("unwind");
        let template = self.parser.string()?;
        self.parser.comma()?;
        Ok(Assembly { template, constraints: self.parser.string()?, has_side_effects, is_intel })
    }

    fn roles(&mut self, assembly: &Assembly<'t>, call: &Call<'t>) -> Result<Vec<Role>> {
        let mismatch = || malformed("the constraints do not match the arguments and results");
        if assembly.constraints.split(',').count() > limits::ASSEMBLY_OPERANDS {
            return Err(unsupported(format!(
                "assembly with over {} constraints",
                limits::ASSEMBLY_OPERANDS
            )));
        }
        if let Some(emulated) = call
            .arguments
            .iter()
            .map(|it| it.ty)
            .chain([call.prototype.result.ty])
            .find(|ty| ty.is_emulated())
        {
            return Err(self.parser.types.complain(emulated, "is not for assembly"));
        }
        let mut results = self.parser.scalars(call.prototype.result.ty)?.into_iter();
        let mut arguments = call.arguments.iter().copied();
        let (mut roles, mut labels) = (Vec::new(), 0..);
        for constraint in
            assembly.constraints.split(',').filter(|it| !it.is_empty() && !it.starts_with('~'))
        {
            let code = constraint.trim_start_matches(['=', '&', '*', '%']);
            let has = |modifier| constraint[..constraint.len() - code.len()].contains(modifier);
            if code.contains(['{', '@', '^', 'A', 't', 'u', 'f']) {
                return Err(unsupported(format!("the assembly constraint `{constraint}`")));
            }
            let role = if code.starts_with('!') {
                Role::Label(labels.next().unwrap_or_default())
            } else if has('*') {
                let address = self.as_scalar(arguments.next().ok_or_else(mismatch)?, Type::Ptr)?;
                Role::Memory { address, written: has('=') }
            } else if has('=') {
                let result = results.next().ok_or_else(mismatch)?;
                if result.passing != Passing::Plain {
                    return Err(unsupported("inline assembly with a vector output"));
                }
                Role::Output { ty: result.ty, early: has('&'), address: None }
            } else {
                let value = arguments.next().ok_or_else(mismatch)?;
                code.parse()
                    .map_or(Ok(Role::Input(value)), |output| self.tie(&mut roles, value, output))?
            };
            roles.push(role);
        }
        if arguments.next().is_some() || results.next().is_some() {
            return Err(mismatch());
        }
        Ok(roles)
    }

    fn tie(&mut self, roles: &mut [Role], value: Value, output: usize) -> Result<Role> {
        let (Some(from), 1) = (value.ty.element(), value.len) else {
            return Err(unsupported("inline assembly with a tied vector or aggregate"));
        };
        let is_taken =
            roles.iter().any(|role| matches!(*role, Role::Tied(_, other) if other == output));
        let role = roles.get_mut(output).filter(|_| !is_taken);
        let to = match role {
            Some(&mut Role::Output { ty, .. }) => ty,
            Some(role) if let Role::Memory { address, written: true } = *role => {
                *role = Role::Output { ty: from, early: false, address: Some(address) };
                from
            }
            _ => return Err(malformed(format!("an input cannot be tied to operand {output}"))),
        };
        let mut input = self.lane(value, 0);
        if from != to {
            input = self.code.as_integer(input)?;
            input = self.code.resize(Op::ZExt, Type::Int(to.width()), input)?;
            input = self.code.reinterpret(to, input)?;
        }
        Ok(Role::Tied(input, output))
    }

    pub(super) fn inline_assembly(
        &mut self,
        assembly: &Assembly<'t>,
        call: &Call<'t>,
    ) -> Result<Value> {
        if !does_nothing(&assembly.template) {
            return Err(assembly.refusal());
        }
        let roles = self.roles(assembly, call)?;
        let mut effects = Effects::empty();
        effects.set(Effects::ORDERED, assembly.has_side_effects);
        effects.set(Effects::READS | Effects::WRITES, assembly.constraints.contains("~{memory}"));
        let (defs, mut inputs) = (self.outputs(&roles), Scalars::new());
        let def_index =
            |output| roles[..output].iter().filter(|it| matches!(it, Role::Output { .. })).count();
        for &role in &roles {
            match role {
                Role::Output { .. } => {}
                Role::Input(value) => inputs.extend_from_slice(self.scalars_of(value)),
                Role::Tied(value, output) => {
                    let constraint = Constraint::Tied(def_index(output) as u8);
                    inputs.push(Operand { constraint, ..value });
                }
                Role::Memory { address, written } => {
                    effects |= if written { Effects::WRITES } else { Effects::READS };
                    inputs.push(address);
                }
                Role::Label(_) => return Err(malformed("only `callbr` may have labels")),
            }
        }
        self.code.builder().inst(Opcode::Asm(effects), &defs, &inputs);
        let mut results = Scalars::new();
        let outputs = roles.iter().enumerate().filter(|(_, it)| matches!(it, Role::Output { .. }));
        for ((index, role), def) in outputs.zip(defs) {
            let value = Operand::new(def.kind);
            let is_tied =
                roles.iter().any(|it| matches!(*it, Role::Tied(_, output) if output == index));
            match *role {
                Role::Output { address: Some(address), .. } => {
                    self.code.builder().store(Access::default(), address, value);
                }
                // In LLVM a register that the template leaves alone holds some value, not `undef`.
                _ => results.push(if is_tied { value } else { self.code.freeze(value) }),
            }
        }
        Ok(self.make(call.prototype.result.ty, results))
    }

    fn outputs(&mut self, roles: &[Role]) -> Scalars {
        let def = |role: &Role| {
            let Role::Output { ty, early, .. } = *role else { return None };
            let flags = if early { OperandFlags::EARLY_CLOBBER } else { OperandFlags::empty() };
            Some(Operand::from(self.code.function.add_vreg(ty)).with(flags))
        };
        roles.iter().filter_map(def).collect()
    }

    pub(super) fn assembly_goto(
        &mut self,
        assembly: &Assembly<'t>,
        call: &Call<'t>,
        labels: &[Block],
    ) -> Result<Value> {
        let roles = self.roles(assembly, call)?;
        let mut registers: Vec<_> = roles.iter().map(|&role| self.register(role, labels)).collect();
        for role in &roles {
            match *role {
                Role::Tied(value, output) => {
                    registers[output] = Register::Output(self.code.type_of(value), Some(value))
                }
                Role::Output { address: Some(_), .. } => return Err(assembly.refusal()),
                _ => {}
            }
        }
        if assembly.is_intel || labels.is_empty() {
            return Err(assembly.refusal());
        }
        let mut machine = Machine::new(&mut self.code, registers);
        let jump = machine.run(&assembly.template).ok_or_else(|| assembly.refusal())?;
        let mut inputs = vec![jump.tested, jump.mask];
        inputs.extend(machine.outputs());
        let first = labels.iter().position(|&label| Some(label) == jump.target).unwrap_or(0);
        let others = labels[..first].iter().chain(&labels[first + 1..]);
        inputs
            .extend([&labels[first]].into_iter().chain(others).map(|&label| Operand::from(label)));
        // The instruction itself sees to it that its moves spoil no input.
        let defs: Scalars = self.outputs(&roles).iter().map(|def| Operand::new(def.kind)).collect();
        self.code.builder().inst(Opcode::AsmGoto, &defs, &inputs);
        Ok(self.make(call.prototype.result.ty, defs))
    }

    fn register(&self, role: Role, labels: &[Block]) -> Register {
        match role {
            Role::Output { ty, .. } => Register::Output(ty, None),
            Role::Tied(_, output) => Register::SameAs(output),
            Role::Label(index) => {
                labels.get(index).map_or(Register::Other, |&it| Register::Label(it))
            }
            Role::Input(value) if value.len == 1 => {
                match self.code.function.as_constant(self.lane(value, 0)) {
                    // LLVM 14 passes each label as an argument.
                    Some(Constant::Address(Base::Block(_, block), 0))
                        if labels.contains(&block) =>
                    {
                        Register::Label(block)
                    }
                    _ => Register::Input(self.lane(value, 0)),
                }
            }
            Role::Input(_) | Role::Memory { .. } => Register::Other,
        }
    }
}

impl Assembly<'_> {
    fn refusal(&self) -> Problem {
        let shown = &self.template[..self.template.floor_char_boundary(60)];
        unsupported(format!("the inline assembly {shown:?}"))
    }
}
