//! The intrinsics that become calls to the C library.

use super::intrinsic::{check_count, stem};
use super::x87::x87_function;
use super::{Lowering, Scalars, Value};
use crate::read::problem::{Result, malformed, unsupported};
use crate::read::syntax::Prototype;
use crate::read::types::Ty;
use phizz_ir::{Access, Align, Base, CallFlags, Signature, Type};

/// What a function takes after its first float.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Unary,
    Binary,
    Exponent,
    /// The address of a second result, which is an `int` or else a float.
    TwoResults {
        is_int: bool,
    },
    /// Two functions in one.
    SineAndCosine,
}

#[derive(Clone, Copy)]
pub struct Library {
    stem: &'static str,
    form: Form,
}

const UNARY: [&str; 15] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "exp2", "exp10",
    "log", "log2", "log10",
];
const OTHERS: [(&str, Form); 7] = [
    ("pow", Form::Binary),
    ("atan2", Form::Binary),
    ("powi", Form::Exponent),
    ("ldexp", Form::Exponent),
    ("frexp", Form::TwoResults { is_int: true }),
    ("modf", Form::TwoResults { is_int: false }),
    ("sincos", Form::SineAndCosine),
];

impl Library {
    pub fn named(name: &str) -> Option<Self> {
        let mut all = UNARY.into_iter().map(|stem| (stem, Form::Unary)).chain(OTHERS);
        all.find(|&(stem, _)| stem == name).map(|(stem, form)| Self { stem, form })
    }

    /// The functions to call for floats of type `ty`.
    fn functions(self, ty: Type) -> Vec<(String, Signature)> {
        let params: &[Type] = match self.form {
            Form::Unary | Form::SineAndCosine => &[ty],
            Form::Binary => &[ty, ty],
            Form::Exponent => &[ty, Type::I32],
            Form::TwoResults { .. } => &[ty, Type::Ptr],
        };
        let signature = Signature { flags: CallFlags::NO_UNWIND, ..Signature::new(params, &[ty]) };
        let name = |stem| match (stem, ty) {
            ("powi", Type::F32) => "__powisf2".into(),
            ("powi", _) => "__powidf2".into(),
            (_, Type::F32) => format!("{stem}f"),
            _ => String::from(stem),
        };
        let stems =
            if self.form == Form::SineAndCosine { &["sin", "cos"][..] } else { &[self.stem] };
        stems.iter().map(|&stem| (name(stem), signature.clone())).collect()
    }
}

/// The library functions that a module needs if it declares the intrinsic `name`.
pub fn library_functions(name: &str, prototype: &Prototype<'_>) -> Vec<(String, Signature)> {
    let stem = stem(name.trim_start_matches("llvm."));
    if prototype.params.first().is_some_and(|param| param.ty == Ty::X87) {
        return vec![(x87_function(stem), Signature::default())];
    }
    let library = Library::named(stem);
    let ty =
        prototype.params.first().and_then(|param| param.ty.element()).filter(|it| it.is_float());
    library.zip(ty).map(|(library, ty)| library.functions(ty)).unwrap_or_default()
}

impl Lowering<'_, '_> {
    pub(super) fn library_call(
        &mut self,
        library: Library,
        stated: Ty,
        arguments: &[Value],
    ) -> Result<Value> {
        check_count(
            arguments,
            1 + usize::from(matches!(library.form, Form::Binary | Form::Exponent)),
        )?;
        let floats = arguments[0].ty;
        let float = floats.element().filter(|it| it.is_float());
        let float = float.ok_or_else(|| malformed("this intrinsic takes a float"))?;
        match (library.form, arguments[arguments.len() - 1]) {
            (Form::Exponent, power) if power.ty.element() != Some(Type::I32) => {
                return Err(unsupported("an exponent that is not an `i32`"));
            }
            (Form::Exponent, power) if power.ty.lanes().is_none() => {}
            (Form::Exponent, power) => self.check_type(power, floats.with_element(Type::I32))?,
            (_, last) => self.check_type(last, floats)?,
        }
        let second =
            if library.form == (Form::TwoResults { is_int: true }) { Type::I32 } else { float };
        let has_slot = matches!(library.form, Form::TwoResults { .. });
        let slot = has_slot.then(|| self.code.slot(second.width().bytes(), Align::natural(second)));
        let (mut results, mut stored) = (Scalars::new(), Scalars::new());
        for (name, signature) in library.functions(float) {
            let undeclared =
                || unsupported(format!("`llvm.{}` without declaring it", library.stem));
            let symbol = self.scope.symbols.find(&name).ok_or_else(undeclared)?;
            let callee = self.code.address(Base::Symbol(symbol));
            for lane in 0..arguments[0].len as usize {
                let inputs: Scalars =
                    arguments.iter().map(|&it| self.lane(it, lane)).chain(slot).collect();
                let mut builder = self.code.builder();
                results.extend(builder.call(signature.clone(), callee, &inputs, None));
                stored.extend(slot.map(|slot| builder.load(Access::natural(second), second, slot)));
            }
        }
        results.extend(stored);
        let is_pair = results.len() > arguments[0].len as usize;
        let ty = if is_pair {
            self.pair_like(stated, floats, floats.with_element(second))
        } else {
            floats
        };
        Ok(self.make(ty, results))
    }
}
