//! x86-64 as a [`Target`](phizz_ir::target::Target): its registers, the System V calling
//! convention, and the operands, meaning and encoding of each instruction.
//!
//! `docs/x64.md` says what code for this target looks like at each stage.

pub mod abi;
pub mod banks;
mod build;
pub mod code;
pub mod encoding;
pub mod facts;
mod names;
pub mod registers;
pub mod routines;
mod table;

pub use build::{Address, Operands, build, operands};
pub use names::{Cond, Form, Key, Kind, Mnemonic, Size};
pub use table::{describe, encoding, find, key, op, runtime_call, target};
