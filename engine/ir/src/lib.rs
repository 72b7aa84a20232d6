//! One representation for generic, target and physical-register code.
//!
//! A [`Module`] holds [`Symbols`] and [`Function`]s. A function is a list of blocks in layout
//! order, and an instruction is an [`Opcode`], the [`Operand`]s that it defines, and its inputs.
//! [`semantics`] says what each operation computes, and [`target`] describes a machine as data.

mod builder;
mod constant;
mod entities;
mod frame;
mod function;
mod module;
mod op;
mod opcode;
mod operand;
mod pool;
pub mod semantics;
mod signature;
mod source;
pub mod target;
pub mod text;
mod types;

pub use builder::Builder;
pub use constant::{Base, Constant};
pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
pub use entities::*;
pub use frame::Frame;
pub use function::{
    Attributes, Function, Home, Names, PadClause, PadInfo, Position, Properties, Runaway, SlotInfo,
    SlotKind, SlotNumbers, VRegs,
};
pub use module::{
    Definition, Initializer, Linkage, Module, Relocation, SymbolInfo, Symbols, Variable, Visibility,
};
pub use op::{FloatCond, IntCond, Op, Typing};
pub use opcode::{Access, Effects, MemoryOrder, OpaqueInfo, Opcode, Sense, Update};
pub use operand::{Constraint, Operand, OperandFlags, OperandKind, Part};
pub use signature::{CallFlags, Convention, Param, Passing, Signature};
pub use source::{SourceError, Span};
pub use types::{Align, Type, Width};
