//! Signatures as LLVM has them: lanes are vectors again, and several results are a structure.

use super::Dialect;
use super::value::{list, when};
use phizz_ir::{CallFlags, Convention, Param, Passing, Signature, Type};
use std::fmt::{self, Display};
use std::ops::Range;

/// One parameter or result of LLVM's.
#[derive(Clone, Copy)]
pub struct Group {
    /// Which of the signature's parameters or results it starts with.
    first: usize,
    param: Param,
    dialect: Dialect,
}

impl Group {
    pub fn range(self) -> Range<usize> {
        self.first..self.first + self.lanes().unwrap_or(1)
    }

    pub fn lanes(self) -> Option<usize> {
        if let Passing::Lane { count, .. } = self.param.passing { Some(count.into()) } else { None }
    }

    /// Whether its type is not that of the scalar, as with a typed pointer to a copied object.
    pub fn needs_cast(self) -> bool {
        matches!(self.param.passing, Passing::ByValue { .. }) && self.dialect.has_typed_pointers()
    }
}

/// Its type.
impl Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = self.dialect.ty(self.param.ty);
        match self.param.passing {
            Passing::Lane { count, .. } => write!(f, "<{count} x {ty}>"),
            Passing::ByValue { size, .. } if self.needs_cast() => write!(f, "[{size} x i8]*"),
            _ => ty.fmt(f),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Prototype<'a> {
    pub signature: &'a Signature,
    pub dialect: Dialect,
}

impl<'a> Prototype<'a> {
    fn groups(self, list: &'a [Param]) -> impl Iterator<Item = Group> + Clone {
        let groups = list.iter().enumerate();
        groups
            .filter(|(_, param)| !matches!(param.passing, Passing::Lane { index: 1.., .. }))
            .map(move |(first, &param)| Group { first, param, dialect: self.dialect })
    }

    pub fn params(self) -> impl Iterator<Item = Group> + Clone {
        self.groups(&self.signature.params)
    }

    pub fn results(self) -> impl Iterator<Item = Group> + Clone {
        self.groups(&self.signature.results)
    }

    pub fn returns_structure(self) -> bool {
        self.results().nth(1).is_some()
    }

    /// Whether it gives nothing, or one value that needs no taking apart.
    pub fn returns_scalar(self) -> bool {
        !self.returns_structure() && self.results().all(|group| group.lanes().is_none())
    }

    pub fn is_variadic(self) -> bool {
        self.signature.fixed_params.is_some()
    }

    pub fn result_type(self) -> impl Display {
        fmt::from_fn(move |f| match self.signature.results.len() {
            0 => f.write_str("void"),
            _ if self.returns_structure() => write!(f, "{{ {} }}", list(self.results())),
            _ => list(self.results()).fmt(f),
        })
    }

    pub fn function_type(self) -> impl Display {
        let count = self.signature.fixed_params.map_or(usize::MAX, |fixed| fixed as usize);
        let fixed = self.params().filter(move |group| group.first < count);
        fmt::from_fn(move |f| {
            write!(f, "{} ({}{})", self.result_type(), list(fixed.clone()), self.ellipsis())
        })
    }

    /// What follows the fixed parameters.
    pub fn ellipsis(self) -> &'static str {
        match self.signature.fixed_params {
            None => "",
            Some(0) => "...",
            Some(_) => ", ...",
        }
    }

    /// The convention and the result's attribute, each with a space after it.
    pub fn leading_attributes(self) -> impl Display {
        let convention = match self.signature.convention {
            Convention::PreserveMost => "preserve_mostcc ",
            // LLVM refuses the next two for a variadic function.
            Convention::Fast if !self.is_variadic() => "fastcc ",
            Convention::Cold if !self.is_variadic() => "coldcc ",
            _ => "",
        };
        let extension = match self.signature.results[..] {
            [Param { passing: Passing::SignExtended, .. }] => "signext ",
            [Param { passing: Passing::ZeroExtended, .. }] => "zeroext ",
            _ => "",
        };
        fmt::from_fn(move |f| write!(f, "{convention}{extension}"))
    }

    /// The attributes that follow the parameters, each with a space before it.
    pub fn trailing_attributes(self) -> impl Display {
        let words = [
            (CallFlags::NO_RETURN, " noreturn"),
            (CallFlags::NO_UNWIND, " nounwind"),
            (CallFlags::RETURNS_TWICE, " returns_twice"),
            (CallFlags::NO_DUPLICATE, " noduplicate"),
        ];
        let has = move |flag| self.signature.flags.contains(flag);
        fmt::from_fn(move |f| {
            words.iter().try_for_each(|&(flag, word)| f.write_str(when(has(flag), word)))
        })
    }

    /// A parameter's type and attributes.
    pub fn param(self, group: Group) -> impl Display {
        fmt::from_fn(move |f| match group.param.passing {
            Passing::SignExtended => write!(f, "{group} signext"),
            Passing::ZeroExtended => write!(f, "{group} zeroext"),
            Passing::ByValue { size, align } => {
                write!(f, "{group} byval([{size} x i8]) align {}", align.bytes())
            }
            Passing::StructReturn if self.struct_return() == Some(group.first) => {
                write!(f, "{} sret(i8)", self.dialect.ty(Type::Ptr))
            }
            _ => group.fmt(f),
        })
    }

    /// LLVM allows one `sret`, among the first two parameters of a function with no result.
    fn struct_return(self) -> Option<usize> {
        let Signature { params, results, fixed_params, .. } = self.signature;
        let mut leading = params.iter().take(fixed_params.unwrap_or(2).min(2) as usize);
        leading.position(|it| it.passing == Passing::StructReturn).filter(|_| results.is_empty())
    }
}
