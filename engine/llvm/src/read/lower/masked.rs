//! Masked loads and stores. A lane that is off goes to a scratch slot, so there are no branches.

use super::intrinsic::exactly;
use super::{Lowering, Scalars, Value};
use crate::read::problem::{Result, unsupported};
use crate::read::types::Ty;
use phizz_ir::{Access, Align, Opcode, Type};

/// Where the lanes lie.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Addressing {
    Consecutive,
    /// Each has its own pointer.
    Scattered,
    /// Those that are on are consecutive.
    Compressed,
}

#[derive(Clone, Copy)]
pub struct Masked {
    stores: bool,
    addressing: Addressing,
}

impl Masked {
    pub fn named(stem: &str) -> Option<Self> {
        let (stores, addressing) = match stem.strip_prefix("masked.")? {
            "load" => (false, Addressing::Consecutive),
            "store" => (true, Addressing::Consecutive),
            "gather" => (false, Addressing::Scattered),
            "scatter" => (true, Addressing::Scattered),
            "expandload" => (false, Addressing::Compressed),
            "compressstore" => (true, Addressing::Compressed),
            _ => return None,
        };
        Some(Self { stores, addressing })
    }
}

impl Lowering<'_, '_> {
    pub(super) fn masked(&mut self, masked: Masked, arguments: &[Value]) -> Result<Value> {
        let mut arguments = arguments.to_vec();
        if arguments.len() == 4 {
            // Before LLVM 22 the alignment follows the pointer.
            arguments.remove(1 + usize::from(masked.stores));
        }
        let [a, b, c] = exactly(&arguments)?;
        let (pointer, mask, data) = if masked.stores { (b, c, a) } else { (a, b, c) };
        let ty = self.lane_type(data)?;
        self.check_type(mask, data.ty.with_element(Type::I1))?;
        let is_scattered = masked.addressing == Addressing::Scattered;
        self.check_type(
            pointer,
            if is_scattered { data.ty.with_element(Type::Ptr) } else { Ty::Scalar(Type::Ptr) },
        )?;
        if !(ty.bits() >= 8 && ty.bits().is_power_of_two()) {
            return Err(unsupported(format!("a masked access to lanes of type `{ty}`")));
        }
        let size = ty.width().bytes();
        let scratch = self.code.slot(size, Align::natural(ty));
        let (mut next, mut loaded) = (self.lane(pointer, 0), Scalars::new());
        for index in 0..data.len as usize {
            let (is_on, lane) = (self.lane(mask, index), self.lane(data, index));
            let wanted = match masked.addressing {
                Addressing::Consecutive => {
                    self.code.offset(next, index as u64 * u64::from(size))?
                }
                Addressing::Scattered => self.lane(pointer, index),
                Addressing::Compressed => next,
            };
            if masked.addressing == Addressing::Compressed {
                let after = self.code.offset(next, size.into())?;
                next = self.code.select(is_on, after, next)?;
            }
            let address = self.code.select(is_on, wanted, scratch)?;
            if masked.stores {
                self.code.effect(Opcode::Store(Access::default()), &[address, lane]);
            } else {
                let value = self.code.builder().load(Access::default(), ty, address);
                loaded.push(self.code.select(is_on, value, lane)?);
            }
        }
        Ok(if masked.stores { Value::VOID } else { self.make(data.ty, loaded) })
    }
}
