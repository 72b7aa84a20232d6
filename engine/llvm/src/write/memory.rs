//! The instructions that touch memory and the stack.

use super::body::Body;
use super::value::{Atom, Value, when};
use phizz_ir::{Access, Base, Constant, MemoryOrder, Opcode, Operand, Type, Update};
use std::fmt::{self, Display};

const fn ordering(order: MemoryOrder) -> &'static str {
    match order {
        MemoryOrder::Relaxed => "monotonic",
        MemoryOrder::Acquire => "acquire",
        MemoryOrder::Release => "release",
        MemoryOrder::AcqRel => "acq_rel",
        MemoryOrder::SeqCst => "seq_cst",
    }
}

/// What follows the address of an access, or its last value.
fn tail(access: Access, on_failure: Option<MemoryOrder>) -> impl Display {
    fmt::from_fn(move |f| {
        for order in access.order.into_iter().chain(on_failure) {
            write!(f, " {}", ordering(order))?;
        }
        write!(f, ", align {}", access.align.bytes())
    })
}

/// What follows `load` or `store`.
fn manner(access: Access) -> impl Display {
    let (atomic, volatile) =
        (when(access.order.is_some(), " atomic"), when(access.volatile, " volatile"));
    fmt::from_fn(move |f| write!(f, "{atomic}{volatile}"))
}

impl<'a> Body<'a> {
    pub fn allocate_slots(&mut self) {
        for (slot, info) in &self.function.slots {
            let (name, size) = (self.value(Type::Ptr, Atom::Slot(slot)), info.size);
            let alloca = format_args!("alloca [{size} x i8], align {}", info.align.bytes());
            if name.ty.typed_pointers {
                let array = self.compute(Type::Ptr, alloca);
                self.assign(name, format_args!("bitcast [{size} x i8]* {array} to i8*"));
            } else {
                self.assign(name, alloca);
            }
        }
    }

    pub fn memory(&mut self, opcode: Opcode, defs: &[Operand], inputs: &[Operand]) {
        let pointer = self.ty(Type::Ptr);
        match opcode {
            Opcode::Load(access) => self.load(access, defs[0], inputs[0]),
            Opcode::Store(access) => {
                let value = self.read(inputs[1]);
                let address = self.pointer_to(value.ty.ty, inputs[0]);
                self.line(format_args!(
                    "store{} {value:#}, {address}{}",
                    manner(access),
                    tail(access, None)
                ));
            }
            Opcode::AtomicUpdate(update, access) => {
                self.atomic_update(update, access, defs[0], inputs)
            }
            Opcode::CompareExchange(access) => self.compare_exchange(access, defs, inputs),
            Opcode::Fence(order) => self.line(format_args!("fence {}", ordering(order))),
            Opcode::MemCopy { volatile } | Opcode::MemSet { volatile } => {
                let mut arguments = self.read_all(inputs);
                arguments.push(self.number(Type::I1, volatile.into()));
                self.note_access(inputs[0]);
                let suffix = pointer.mangled();
                if matches!(opcode, Opcode::MemSet { .. }) {
                    return self.effect(format_args!("memset.{suffix}.i64"), &arguments);
                }
                self.note_access(inputs[1]);
                self.effect(format_args!("memmove.{suffix}.{suffix}.i64"), &arguments);
            }
            Opcode::Alloca(align) => {
                let size = self.read(inputs[0]);
                self.define(defs[0], format_args!("alloca i8, {size:#}, align {}", align.bytes()));
            }
            Opcode::StackSave => {
                let call = self.intrinsic("stacksave", pointer, &[]);
                self.define(defs[0], call);
            }
            Opcode::StackRestore | Opcode::VaStart => {
                let arguments = self.read_all(inputs);
                self.effect(
                    if opcode == Opcode::VaStart { "va_start" } else { "stackrestore" },
                    &arguments,
                );
            }
            Opcode::LifetimeStart => self.lifetime_marker("start", inputs[0]),
            Opcode::LifetimeEnd => self.lifetime_marker("end", inputs[0]),
            _ => unreachable!("{opcode:?} does not touch memory"),
        }
    }

    /// In the IR the null pointer is an address like any other.
    fn note_access(&mut self, address: Operand) {
        self.may_access_null |=
            !matches!(self.function.as_constant(address), Some(Constant::Address(..)));
    }

    /// `address` as a pointer to `ty`, after its type.
    fn pointer_to(&mut self, ty: Type, address: Operand) -> impl Display + use<'a> {
        self.note_access(address);
        let (ty, mut address) = (self.ty(ty), self.read(address));
        if ty.typed_pointers && ty.ty != Type::I8 {
            address = self.compute(Type::Ptr, format_args!("bitcast {address:#} to {ty}*"));
        }
        fmt::from_fn(move |f| match ty.typed_pointers {
            true => write!(f, "{ty}* {address}"),
            false => write!(f, "ptr {address}"),
        })
    }

    /// LLVM leaves a load of an odd width undefined unless a store of that type came before it,
    /// so whole bytes are loaded.
    fn load(&mut self, access: Access, def: Operand, address: Operand) {
        let ty = self.type_of(def);
        let whole = if ty.is_int() { Type::int(8 * ty.width().bytes()) } else { ty };
        let (loaded, address) = (self.ty(whole), self.pointer_to(whole, address));
        let load = format_args!("load{} {loaded}, {address}{}", manner(access), tail(access, None));
        if whole == ty {
            return self.define(def, load);
        }
        let bytes = self.compute(whole, load);
        self.define(def, format_args!("trunc {bytes:#} to {ty}"));
    }

    fn atomic_update(&mut self, update: Update, access: Access, def: Operand, inputs: &[Operand]) {
        let mut value = self.read(inputs[1]);
        let exchanges_typed_pointer = value.ty.ty == Type::Ptr && value.ty.typed_pointers;
        if exchanges_typed_pointer {
            value = self.as_integer(value);
        }
        let address = self.pointer_to(value.ty.ty, inputs[0]);
        let word = match update {
            Update::Exchange => "xchg",
            Update::SMin => "min",
            Update::SMax => "max",
            _ => update.into(),
        };
        let (volatile, tail) = (when(access.volatile, " volatile"), tail(access, None));
        let text = format_args!("atomicrmw{volatile} {word} {address}, {value:#}{tail}");
        if !exchanges_typed_pointer {
            return self.define(def, text);
        }
        let old = self.compute(Type::I64, text);
        self.define(def, format_args!("inttoptr {old:#} to i8*"));
    }

    fn compare_exchange(&mut self, access: Access, defs: &[Operand], inputs: &[Operand]) {
        let [expected, new] = [inputs[1], inputs[2]].map(|input| self.read(input));
        let address = self.pointer_to(new.ty.ty, inputs[0]);
        let on_failure = access.order.map(|order| match order {
            MemoryOrder::Release => MemoryOrder::Relaxed,
            MemoryOrder::AcqRel => MemoryOrder::Acquire,
            order => order,
        });
        let (volatile, tail) = (when(access.volatile, " volatile"), tail(access, on_failure));
        let pair = self.compute(
            Type::I1,
            format_args!("cmpxchg{volatile} {address}, {expected:#}, {new:#}{tail}"),
        );
        for (index, &def) in defs.iter().enumerate() {
            self.define(def, format_args!("extractvalue {{ {}, i1 }} {pair}, {index}", new.ty));
        }
    }

    fn lifetime_marker(&mut self, which: &str, object: Operand) {
        let Some(Constant::Address(Base::Slot(slot), _)) = self.function.as_constant(object) else {
            unreachable!("a lifetime marker names a slot")
        };
        if self.buffers.lifetimes.keeps_markers(slot) {
            let size = self.number(Type::I64, self.function.slots[slot].size.into());
            let arguments: [Value<'a>; 2] = [size, self.read(object)];
            let first = usize::from(!self.globals.dialect.sizes_lifetime_markers());
            self.effect(
                format_args!("lifetime.{which}.{}", arguments[1].ty.mangled()),
                &arguments[first..],
            );
        }
    }
}
