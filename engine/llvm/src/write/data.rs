//! The types and initializers of variables.

use super::Dialect;
use super::globals::Globals;
use super::value::{list, quoted};
use phizz_ir::{Base, Linkage, Relocation, SymbolInfo, Type, Variable};
use std::fmt::{self, Display};

/// The size of an entry of `llvm.global_ctors`: a priority, a function and a key.
const STRUCTOR_BYTES: usize = 24;
const POINTER_BYTES: usize = 8;

/// A stretch of a variable.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Bytes(&'a [u8]),
    Zeros(u64),
    Address(Relocation),
}

/// The LLVM type that a variable is given, with what goes in it.
pub enum Data<'a> {
    /// A packed structure, or its only member.
    Pieces(Vec<Piece<'a>>),
    /// The array that `llvm.used` must be.
    Pointers(&'a [Relocation]),
    /// The array that `llvm.global_ctors` must be.
    Structors(Vec<(u32, [Option<Relocation>; 2])>),
}

impl<'a> Data<'a> {
    pub fn of(name: &str, info: &SymbolInfo, variable: &'a Variable) -> Result<Self, &'static str> {
        let (bytes, relocations) = match &variable.initializer {
            Some(data) => (&data.bytes[..], &data.relocations[..]),
            None => return Ok(Self::Pieces(vec![Piece::Zeros(variable.size)])),
        };
        if info.linkage != Linkage::Appending {
            return Ok(Self::Pieces(pieces(bytes, relocations, variable.size)));
        }
        let is_plain = relocations.iter().all(is_pointer);
        if matches!(name, "llvm.global_ctors" | "llvm.global_dtors") && is_plain {
            let byte = |at: usize| bytes.get(at).copied().unwrap_or(0);
            let pointer = |at: usize| {
                let found = relocations.binary_search_by_key(&(at as u64), |it| it.offset);
                found.ok().map(|index| relocations[index])
            };
            let end = relocations.last().map_or(0, |last| last.offset as usize);
            let entries = (0..end).step_by(STRUCTOR_BYTES).map(|at| {
                let priority = u32::from_le_bytes(std::array::from_fn(|index| byte(at + index)));
                (priority, [1, 2].map(|index| pointer(at + index * POINTER_BYTES)))
            });
            Ok(Self::Structors(entries.collect()))
        } else if is_plain && (relocations.len() * POINTER_BYTES) as u64 == variable.size {
            Ok(Self::Pointers(relocations))
        } else {
            Err("an appending variable must be a list of constructors or of pointers")
        }
    }

    pub fn ty(&self, dialect: Dialect) -> String {
        match self {
            Self::Pieces(pieces) if let [only] = pieces[..] => only.ty(dialect).to_string(),
            Self::Pieces(pieces) => {
                format!("<{{ {} }}>", list(pieces.iter().map(|piece| piece.ty(dialect))))
            }
            Self::Pointers(all) => format!("[{} x {}]", all.len(), dialect.ty(Type::Ptr)),
            Self::Structors(all) => format!("[{} x {}]", all.len(), structor_type(dialect)),
        }
    }

    pub fn value(&self, globals: &Globals<'_>) -> impl Display {
        let dialect = globals.dialect;
        let typed = move |piece: Piece<'a>| {
            fmt::from_fn(move |f| write!(f, "{} {}", piece.ty(dialect), piece.value(globals)))
        };
        fmt::from_fn(move |f| match self {
            Self::Pieces(pieces) if let [only] = pieces[..] => only.value(globals).fmt(f),
            Self::Pieces(pieces) => {
                write!(f, "<{{ {} }}>", list(pieces.iter().copied().map(typed)))
            }
            Self::Pointers(all) => {
                write!(f, "[{}]", list(all.iter().copied().map(Piece::Address).map(typed)))
            }
            Self::Structors(all) => {
                write!(f, "[{}]", list(all.iter().map(|it| structor(it, globals))))
            }
        })
    }
}

const fn structor_type(dialect: Dialect) -> &'static str {
    if dialect.has_typed_pointers() { "{ i32, void ()*, i8* }" } else { "{ i32, ptr, ptr }" }
}

fn structor(entry: &(u32, [Option<Relocation>; 2]), globals: &Globals<'_>) -> String {
    let (pointer, ty) = (globals.dialect.ty(Type::Ptr), structor_type(globals.dialect));
    let [function, key] = entry.1.map(|address| {
        address.map_or("null".into(), |it| globals.address(it.target, it.addend).to_string())
    });
    let function = match globals.dialect.has_typed_pointers() {
        true => format!("void ()* bitcast (i8* {function} to void ()*)"),
        false => format!("ptr {function}"),
    };
    format!("{ty} {{ i32 {}, {function}, {pointer} {key} }}", entry.0)
}

fn is_pointer(relocation: &Relocation) -> bool {
    relocation.width == Type::Ptr.width() && relocation.relative_to.is_none()
}

fn pieces<'a>(bytes: &'a [u8], relocations: &[Relocation], size: u64) -> Vec<Piece<'a>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for next in relocations.iter().map(Some).chain([None]) {
        let end = next.map_or(size, |relocation| relocation.offset);
        let [from, to] = [start, end].map(|at| at.min(bytes.len() as u64) as usize);
        let given = if bytes[from..to].iter().any(|&byte| byte != 0) { to - from } else { 0 };
        pieces.extend((given > 0).then(|| Piece::Bytes(&bytes[from..to])));
        let zeros = end - start - given as u64;
        pieces.extend((zeros > 0 || size == 0).then_some(Piece::Zeros(zeros)));
        if let Some(&relocation) = next {
            pieces.push(Piece::Address(relocation));
            start = end + u64::from(relocation.width.bytes());
        }
    }
    pieces
}

impl Piece<'_> {
    fn ty(self, dialect: Dialect) -> impl Display {
        fmt::from_fn(move |f| match self {
            Self::Bytes(bytes) => write!(f, "[{} x i8]", bytes.len()),
            Self::Zeros(count) => write!(f, "[{count} x i8]"),
            Self::Address(relocation) if is_pointer(&relocation) => dialect.ty(Type::Ptr).fmt(f),
            Self::Address(relocation) => Type::Int(relocation.width).fmt(f),
        })
    }

    fn value(self, globals: &Globals<'_>) -> impl Display {
        fmt::from_fn(move |f| match self {
            Self::Bytes(bytes) => write!(f, "c{}", quoted(bytes)),
            Self::Zeros(_) => f.write_str("zeroinitializer"),
            Self::Address(it) if is_pointer(&it) => {
                write!(f, "{}", globals.address(it.target, it.addend))
            }
            Self::Address(Relocation { width, target, addend, relative_to, .. }) => {
                let number = |base: Base, offset| {
                    format!("ptrtoint ({:#} to i64)", globals.address(base, offset))
                };
                let mut text = number(target, addend);
                if let Some(base) = relative_to {
                    text = format!("sub (i64 {text}, i64 {})", number(base, 0));
                }
                match width.bits() {
                    64 => f.write_str(&text),
                    bits => write!(f, "trunc (i64 {text} to i{bits})"),
                }
            }
        })
    }
}
