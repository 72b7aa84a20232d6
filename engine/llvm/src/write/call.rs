//! Parameters, calls, returns and unwinding.

use super::body::Body;
use super::prototype::{Group, Prototype};
use super::registers::Values;
use super::value::{Atom, Value, list, typed_list};
use phizz_ir::{Base, Constant, Inst, Operand, PadClause, PadInfo, Signature, Type};
use smallvec::SmallVec;
use std::fmt::{self, Display};

impl<'a> Body<'a> {
    /// Takes the parameters apart, and gives the names that the header must give them.
    pub fn params(&mut self, defs: &[Operand]) -> SmallVec<[Value<'a>; 8]> {
        let groups = self.globals.prototype(self.function.signature()).params();
        let param = |group: Group| {
            let name = self.name_for_group(group, defs);
            self.unpack(group, name, defs);
            name
        };
        groups.map(param).collect()
    }

    fn name_for_group(&mut self, group: Group, defs: &[Operand]) -> Value<'a> {
        match group.lanes().is_some() || group.needs_cast() {
            true => self.fresh(Type::Ptr),
            false => self.name_for(defs[group.range().start]),
        }
    }

    /// Writes the defs that `group` stands for, from what [`Body::name_for_group`] named.
    fn unpack(&mut self, group: Group, name: Value<'a>, defs: &[Operand]) {
        for (lane, &def) in defs[group.range()].iter().enumerate() {
            if group.lanes().is_some() {
                self.define(def, format_args!("extractelement {group} {name}, i32 {lane}"));
            } else if group.needs_cast() {
                self.define(def, format_args!("bitcast {group} {name} to i8*"));
            } else {
                self.commit(def, name);
            }
        }
    }

    /// The one LLVM value for those of `values` that `group` stands for. Its type is the group's.
    fn pack(&mut self, group: Group, values: &[Value<'a>]) -> Value<'a> {
        let values = &values[group.range()];
        if group.needs_cast() {
            return self.compute(Type::Ptr, format_args!("bitcast {:#} to {group}", values[0]));
        }
        if group.lanes().is_none() {
            return values[0];
        }
        values.iter().enumerate().fold(self.value(Type::Ptr, Atom::Undef), |vector, (lane, it)| {
            self.compute(
                Type::Ptr,
                format_args!("insertelement {group} {vector}, {it:#}, i32 {lane}"),
            )
        })
    }

    pub fn call(&mut self, inst: Inst, signature: &'a Signature) {
        let prototype = self.globals.prototype(signature);
        let (defs, inputs) = self.function.defs_and_inputs(inst);
        let callee = self.callee(inputs[0], prototype);
        let values = self.read_all(&inputs[1..]);
        let packed: Values = prototype.params().map(|group| self.pack(group, &values)).collect();
        let arguments = list(prototype.params().zip(&packed).map(|(group, value)| {
            fmt::from_fn(move |f| write!(f, "{} {value}", prototype.param(group)))
        }));
        let ty = fmt::from_fn(|f| match prototype.is_variadic() {
            true => prototype.function_type().fmt(f),
            false => prototype.result_type().fmt(f),
        });
        let (leading, trailing) = (prototype.leading_attributes(), prototype.trailing_attributes());
        let call = format_args!("{leading}{ty} {callee}({arguments}){trailing}");

        let result = prototype.results().next().map(|first| match prototype.returns_structure() {
            true => self.fresh(Type::Ptr),
            false => self.name_for_group(first, defs),
        });
        let to = fmt::from_fn(|f| result.map_or(Ok(()), |name| write!(f, "{name} = ")));
        if let Some(pad) = self.function.targets(inst).next() {
            let is_done = prototype.returns_scalar() && !defs.iter().any(|&it| self.takes_code(it));
            let (onward, pad) = (self.onward(inst, |_| is_done), self.edge(pad));
            self.exit(
                format_args!("{to}invoke {call} to label %{onward} unwind label %{pad}"),
                onward,
            );
        } else {
            self.line(format_args!("{to}call {call}"));
        }
        let Some(result) = result else { return };
        for (index, group) in prototype.results().enumerate() {
            let mut name = result;
            if prototype.returns_structure() {
                name = self.name_for_group(group, defs);
                self.assign(
                    name,
                    format_args!("extractvalue {} {result}, {index}", prototype.result_type()),
                );
            }
            self.unpack(group, name, defs);
        }
    }

    /// With typed pointers, the callee must have the type of the call.
    fn callee(&mut self, operand: Operand, prototype: Prototype<'_>) -> Value<'a> {
        let address = self.read(operand);
        if !address.ty.typed_pointers {
            return address;
        }
        let ty = prototype.function_type();
        if let Some(Constant::Address(Base::Symbol(symbol), 0)) = self.function.as_constant(operand)
            && let spelling = &self.globals.spellings[symbol]
            && spelling.pointee == ty.to_string()
        {
            return self.value(Type::Ptr, Atom::Global(&spelling.name, 0));
        }
        self.compute(Type::Ptr, format_args!("bitcast {address:#} to {ty}*"))
    }

    pub fn leave(&mut self, inputs: &[Operand]) {
        let prototype = self.globals.prototype(self.function.signature());
        let (ty, values) = (prototype.result_type(), self.read_all(inputs));
        let mut result = self.value(Type::Ptr, Atom::Undef);
        for (index, group) in prototype.results().enumerate() {
            let member = self.pack(group, &values);
            result = match prototype.returns_structure() {
                true => self.compute(
                    Type::Ptr,
                    format_args!("insertvalue {ty} {result}, {group} {member}, {index}"),
                ),
                false => member,
            };
        }
        match inputs {
            [] => self.close("ret void"),
            _ => self.close(format_args!("ret {ty} {result}")),
        }
    }

    pub fn landing_pad(&mut self, pad: &PadInfo, defs: &[Operand]) {
        let (pointer, null) = (self.ty(Type::Ptr), self.number(Type::Ptr, 0));
        let exception = self.compute(Type::Ptr, format_args!("landingpad {{ {pointer}, i32 }}"));
        // LLVM deletes a `resume` that no cleanup leads to.
        if pad.cleanup || pad.clauses.is_empty() || self.buffers.may_resume[self.label.block] {
            self.line("  cleanup");
        }
        let globals = self.globals;
        let address = |&symbol| globals.address(Base::Symbol(symbol), 0);
        for clause in &pad.clauses {
            match clause {
                PadClause::Catch(ty) => {
                    self.line(format_args!("  catch {:#}", ty.as_ref().map_or(null, address)))
                }
                PadClause::Filter(types) if types.is_empty() => {
                    self.line(format_args!("  filter [0 x {pointer}] zeroinitializer"));
                }
                PadClause::Filter(types) => {
                    let types: Values = types.iter().map(address).collect();
                    self.line(format_args!(
                        "  filter [{} x {pointer}] [{}]",
                        types.len(),
                        typed_list(&types)
                    ));
                }
            }
        }
        for (index, &def) in defs.iter().enumerate() {
            self.define(
                def,
                format_args!("extractvalue {{ {pointer}, i32 }} {exception}, {index}"),
            );
        }
    }

    pub fn resume(&mut self, inputs: &[Operand]) {
        let pointer = self.ty(Type::Ptr);
        let ty = format_args!("{{ {pointer}, i32 }}");
        let mut exception = self.value(Type::Ptr, Atom::Undef);
        for (index, member) in self.read_all(inputs).into_iter().enumerate() {
            exception = self.compute(
                Type::Ptr,
                format_args!("insertvalue {ty} {exception}, {member:#}, {index}"),
            );
        }
        self.close(format_args!("resume {ty} {exception}"));
    }
}
