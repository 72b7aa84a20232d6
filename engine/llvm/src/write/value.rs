//! How types, values, labels and strings are spelled.

use phizz_ir::{Block, Const, EntityRef, Function, Part, Slot, Type, VReg};
use std::fmt::{self, Display, Formatter, Write};

/// How much of a user's name for a register or block is kept. LLVM cuts long ones short.
const NAME_LENGTH: usize = 200;

#[derive(Clone, Copy)]
pub struct Ty {
    pub ty: Type,
    pub typed_pointers: bool,
}

impl Ty {
    /// How the name of an intrinsic that is overloaded on this type ends.
    pub fn mangled(self) -> impl Display {
        fmt::from_fn(move |f| match self.ty {
            Type::Ptr => f.write_str(if self.typed_pointers { "p0i8" } else { "p0" }),
            ty => ty.fmt(f),
        })
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.ty {
            Type::Int(width) => write!(f, "i{}", width.bits()),
            Type::Ptr => f.write_str(if self.typed_pointers { "i8*" } else { "ptr" }),
            Type::F32 => f.write_str("float"),
            Type::F64 => f.write_str("double"),
        }
    }
}

/// An LLVM block: the piece of a block of the IR that follows so many of its exits.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub block: Block,
    pub piece: u32,
    name: Option<&'a str>,
}

impl<'a> Label<'a> {
    pub fn of(function: &'a Function, block: Block) -> Self {
        Self { block, piece: 0, name: function.names().blocks.get(&block).map(|name| &**name) }
    }

    pub fn with_piece(self, piece: u32) -> Self {
        Self { piece, ..self }
    }
}

/// Without the `%`.
impl Display for Label<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_stem(f, self.name)?;
        write!(f, "bb{}", self.block.index())?;
        if self.piece > 0 { write!(f, "_{}", self.piece) } else { Ok(()) }
    }
}

/// Writes a user's name and a dot. What follows the last dot makes each local name unique.
fn write_stem(f: &mut Formatter<'_>, name: Option<&str>) -> fmt::Result {
    let Some(name) = name else { return Ok(()) };
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        f.write_char('_')?;
    }
    for letter in name.chars().take(NAME_LENGTH) {
        f.write_char(if letter.is_ascii_alphanumeric() || letter == '.' { letter } else { '_' })?;
    }
    f.write_char('.')
}

/// A value without its type.
#[derive(Clone, Copy)]
pub enum Atom<'a> {
    Register(VReg, Option<&'a str>),
    /// Some bits of a register, taken out where it is defined.
    Part(VReg, Part),
    /// The stack object in which a register of non-SSA code lives.
    Home(VReg),
    Slot(Slot),
    /// An address within a slot, computed in the entry block.
    InSlot(Const),
    Temporary(u32),
    Bits(u128),
    Undef,
    Poison,
    /// A constant pointer as it is spelled, and an offset.
    Global(&'a str, i64),
    /// A function's name, one of its blocks, and an offset.
    Block(&'a str, Label<'a>, i64),
}

/// Displayed bare, or with `{:#}` after its type.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub ty: Ty,
    pub atom: Atom<'a>,
}

impl Value<'_> {
    pub fn bits(self) -> u32 {
        self.ty.ty.bits()
    }

    fn write_bits(self, f: &mut Formatter<'_>, bits: u128) -> fmt::Result {
        match self.ty.ty {
            Type::I1 => write!(f, "{}", bits != 0),
            Type::Int(width) => write!(f, "{}", width.signed(bits)),
            Type::Ptr if bits == 0 => f.write_str("null"),
            Type::Ptr => write!(f, "inttoptr (i64 {} to {})", bits as i64, self.ty),
            Type::F32 => write!(f, "0x{:016X}", widened(bits as u32)),
            Type::F64 => write!(f, "0x{bits:016X}"),
        }
    }

    fn write_address(self, f: &mut Formatter<'_>, base: impl Display, offset: i64) -> fmt::Result {
        match offset {
            0 => write!(f, "{base}"),
            _ => write!(f, "getelementptr (i8, {} {base}, i64 {offset})", self.ty),
        }
    }
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            write!(f, "{} ", self.ty)?;
        }
        match self.atom {
            Atom::Register(reg, None) => write!(f, "%v{}", reg.index()),
            Atom::Register(reg, name) => {
                f.write_char('%')?;
                write_stem(f, name)?;
                write!(f, "{}", reg.index())
            }
            Atom::Part(reg, part) => write!(f, "%v{}_{}_{}", reg.index(), part.offset, part.end()),
            Atom::Home(reg) => write!(f, "%home{}", reg.index()),
            Atom::Slot(slot) => write!(f, "%slot{}", slot.index()),
            Atom::InSlot(constant) => write!(f, "%within{}", constant.index()),
            Atom::Temporary(number) => write!(f, "%t{number}"),
            Atom::Bits(bits) => self.write_bits(f, bits),
            Atom::Undef => f.write_str("undef"),
            Atom::Poison => f.write_str("poison"),
            Atom::Global(base, offset) => self.write_address(f, base, offset),
            Atom::Block(function, label, offset) => {
                self.write_address(f, format_args!("blockaddress({function}, %{label})"), offset)
            }
        }
    }
}

/// A `float` is written as the `double` of the same value. Converting a NaN would make it quiet.
fn widened(bits: u32) -> u64 {
    let value = f32::from_bits(bits);
    if !value.is_nan() {
        return f64::from(value).to_bits();
    }
    u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29
}

/// The items with a comma between each two.
pub fn list<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { ", " } else { "" }))
    })
}

/// The values, each after its type.
pub fn typed_list(values: &[Value<'_>]) -> impl Display {
    list(values.iter().map(|value| fmt::from_fn(move |f| write!(f, "{value:#}"))))
}

/// `text`, or nothing.
pub const fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

pub fn quoted(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for &byte in bytes {
            match byte {
                b' '..=b'~' if !b"\"\\".contains(&byte) => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    })
}

/// The name of a symbol or a comdat, to follow its sigil.
pub fn global_name(name: &str) -> impl Display {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte))
        && name.starts_with(|first: char| !first.is_ascii_digit());
    fmt::from_fn(move |f| if is_plain { f.write_str(name) } else { quoted(name.as_bytes()).fmt(f) })
}
