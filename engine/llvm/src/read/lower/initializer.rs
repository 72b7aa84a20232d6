//! The first contents of variables, and the targets of aliases.
//!
//! A constant expression is lowered as it is in a body. If that leaves instructions, they must
//! come to a sum of addresses that a relocation can express.

use super::{Lowering, Scalars, Value};
use crate::read::outline::DataText;
use crate::read::problem::{Result, malformed, unsupported};
use crate::read::syntax::Kind;
use crate::read::types::{Shape, Ty};
use phizz_ir::{
    Base, Constant, EntityRef, Function, Initializer, Op, Opcode, Operand, Relocation,
    SecondaryMap, Signature, Symbol, Type, VReg,
};

/// `plus - minus + addend`
#[derive(Clone, Copy, Default)]
struct Sum {
    plus: Option<Base>,
    minus: Option<Base>,
    addend: u128,
}

impl Sum {
    fn negated(self) -> Self {
        Self { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }

    fn add(mut self, mut other: Self) -> Option<Self> {
        for (plus, minus) in
            [(&mut self.plus, &mut other.minus), (&mut other.plus, &mut self.minus)]
        {
            if plus == minus {
                (*plus, *minus) = (None, None);
            }
        }
        let only = |a: Option<Base>, b: Option<Base>| (a.is_none() || b.is_none()).then(|| a.or(b));
        let addend = self.addend.wrapping_add(other.addend);
        Some(Self {
            plus: only(self.plus, other.plus)?,
            minus: only(self.minus, other.minus)?,
            addend,
        })
    }
}

/// The sums that the registers of a function hold.
struct Sums(SecondaryMap<VReg, Option<Sum>>);

impl Sums {
    fn of(function: &Function) -> Self {
        let mut sums = Self(SecondaryMap::new());
        for inst in function.all_insts() {
            let input = |index: usize| sums.get(function, function.inputs(inst)[index]);
            let sum = || match function.opcode(inst) {
                Opcode::Op(Op::Bitcast | Op::Trunc) => input(0),
                Opcode::Op(Op::Add | Op::PtrAdd) => input(0)?.add(input(1)?),
                Opcode::Op(Op::Sub) => input(0)?.add(input(1)?.negated()),
                _ => None,
            };
            if let (Some(result), sum) = (function.defs(inst)[0].vreg(), sum()) {
                sums.0[result] = sum;
            }
        }
        sums
    }

    fn get(&self, function: &Function, value: Operand) -> Option<Sum> {
        let (plus, addend) = match function.as_constant(value) {
            Some(Constant::Address(base, offset)) => (Some(base), offset as u128),
            Some(Constant::Bits(_, bits)) => (None, bits),
            Some(Constant::Undef(_) | Constant::Poison(_)) => (None, 0),
            None => return self.0[value.vreg()?],
        };
        Some(Sum { plus, minus: None, addend })
    }
}

impl<'t> Lowering<'t, '_> {
    pub fn alias(&mut self, text: &DataText<'t>) -> Result<(Symbol, i64)> {
        self.seek_value(text)?;
        let target = self.lone_constant(Type::Ptr.into())?;
        let function = &self.code.function;
        match Sums::of(function).get(function, self.lane(target, 0)) {
            Some(Sum { plus: Some(Base::Symbol(symbol)), minus: None, addend }) => {
                Ok((symbol, addend as i64))
            }
            _ => Err(unsupported("a target that is not an offset from a symbol")),
        }
    }

    pub fn initializer(&mut self, text: &DataText<'t>) -> Result<Initializer> {
        self.seek_value(text)?;
        self.parser.types.layout(text.ty)?;
        let mut initializer = Initializer::default();
        self.initialize(&mut initializer, text.ty, 0)?;
        Ok(initializer)
    }

    fn seek_value(&mut self, text: &DataText<'t>) -> Result<()> {
        if let Some(word) = text.unsupported {
            return Err(unsupported(format!("`{word}`")));
        }
        self.parser.seek(text.value.unwrap_or_default().start);
        Ok(())
    }

    /// Reads a constant into an empty function.
    fn lone_constant(&mut self, ty: Ty) -> Result<Value> {
        self.reset(Symbol::new(0), Signature::default(), 0);
        self.code.block = self.code.function.add_block();
        self.code.in_constant = true;
        let value = self.value(ty);
        self.code.in_constant = false;
        self.parser.allowance.spend(self.code.function.inst_bound())?;
        value
    }

    /// Reads a constant of type `ty`, which goes at `offset`.
    fn initialize(&mut self, data: &mut Initializer, ty: Ty, offset: u64) -> Result<()> {
        if self.parser.eat_word("zeroinitializer") || self.parser.eat_undefined() {
            return Ok(());
        }
        let first = self.parser.token;
        if let Ty::Scalar(scalar) = ty
            && let Some(Constant::Bits(_, bits)) = self.parser.literal(scalar)?
        {
            let outcome = self.write_bits(data, offset, scalar.width().bytes(), bits);
            return outcome.map_err(|problem| problem.at(first.span()));
        }
        let outcome = match (ty, self.parser.types.shape(ty)) {
            (Ty::Scalar(_) | Ty::Vector(..) | Ty::Wide(_) | Ty::X87, _) => {
                self.initialize_scalars(data, ty, offset)
            }
            (_, Some(Shape::Foreign(..) | Shape::WideInt(_))) => {
                self.initialize_foreign(data, ty, offset)
            }
            _ if self.parser.word() == "c" => {
                self.string_bytes(ty).and_then(|bytes| self.write(data, offset, &bytes))
            }
            _ => self.members(ty, |this, ty, at| this.initialize(data, ty, offset + at)),
        };
        outcome.map_err(|problem| problem.at(self.parser.span_from(first)))
    }

    fn initialize_scalars(
        &mut self,
        data: &mut Initializer,
        ty: Ty,
        mut offset: u64,
    ) -> Result<()> {
        let value = self.lone_constant(ty)?;
        let mut scalars = Scalars::from_slice(self.scalars_of(value));
        if scalars.len() > 1 && !self.code.type_of(scalars[0]).bits().is_multiple_of(8) {
            scalars = self.pack_into_bytes(scalars)?;
        }
        let sums = Sums::of(&self.code.function);
        for scalar in scalars {
            let width = self.code.type_of(scalar).width();
            match sums.get(&self.code.function, scalar) {
                Some(Sum { plus: None, minus: None, addend }) => {
                    self.write_bits(data, offset, width.bytes(), addend & width.mask())?;
                }
                Some(Sum { plus: Some(target), minus: relative_to, addend })
                    if matches!(width.bits(), 8 | 16 | 32 | 64) =>
                {
                    let addend = width.signed(addend & width.mask()) as i64;
                    data.relocations.push(Relocation {
                        offset,
                        width,
                        target,
                        addend,
                        relative_to,
                    });
                }
                _ => return Err(unsupported("a constant that no relocation can express")),
            }
            offset += u64::from(width.bytes());
        }
        Ok(())
    }

    /// Packs lanes that are not whole bytes. Eight of them always fill whole bytes.
    fn pack_into_bytes(&mut self, mut lanes: Scalars) -> Result<Scalars> {
        let zero = self.code.like(lanes[0], 0);
        let size = (lanes.len() * self.code.type_of(zero).bits() as usize).div_ceil(8);
        lanes.resize(lanes.len().next_multiple_of(8), zero);
        for lane in &mut lanes {
            if let Some(Constant::Undef(_)) = self.code.function.as_constant(*lane) {
                *lane = zero;
            }
        }
        self.code.in_constant = true;
        let bytes = self.code.regroup(&lanes, Type::I8);
        self.code.in_constant = false;
        Ok(bytes?.into_iter().take(size).collect())
    }

    /// No register holds these floats, but code may copy them about.
    fn initialize_foreign(&mut self, data: &mut Initializer, ty: Ty, offset: u64) -> Result<()> {
        let spelling = self.parser.spelling(self.parser.token);
        let bits = self.parser.types.element_bits(ty);
        let (digits, rotation) = match (spelling.split_at_checked(3), bits) {
            (Some(("0xK", digits)), Some(80)) | (Some(("0xH" | "0xR", digits)), Some(16)) => {
                (digits, 0)
            }
            // The low half comes first.
            (Some(("0xL", digits)), Some(128)) => (digits, 64),
            _ => return Err(self.parser.types.foreign(ty)),
        };
        let value =
            u128::from_str_radix(digits, 16).map_err(|_| malformed("this is not a float"))?;
        self.parser.expect(Kind::Number)?;
        self.write_bits(
            data,
            offset,
            bits.unwrap_or_default() as u32 / 8,
            value.rotate_left(rotation),
        )
    }

    fn write_bits(
        &mut self,
        data: &mut Initializer,
        offset: u64,
        size: u32,
        bits: u128,
    ) -> Result<()> {
        self.write(data, offset, &bits.to_le_bytes()[..size as usize])
    }

    /// Writes come by ascending offset. Zeros are left out until something follows them.
    fn write(&mut self, data: &mut Initializer, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
        let growth = (offset as usize - data.bytes.len()).saturating_add(last + 1);
        let left = self.initializer_bytes_left.checked_sub(growth);
        self.initializer_bytes_left =
            left.ok_or_else(|| unsupported("too large an initializer"))?;
        data.bytes.resize(offset as usize, 0);
        data.bytes.extend_from_slice(&bytes[..=last]);
        Ok(())
    }
}
