//! What stands around a function's or a variable's name.

use super::{Attributes, Kind, Parser, Promises, Token};
use crate::read::problem::{Result, unsupported};
use crate::read::types::{Ty, X87_BITS};
use phizz_ir::{Definition, Linkage, Param, Passing, Signature, SymbolInfo, Visibility};
use smallvec::SmallVec;

/// A parameter, an argument or a result.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'t> {
    pub ty: Ty,
    pub attributes: Attributes<'t>,
}

/// How a function is declared or called.
#[derive(Debug)]
pub struct Prototype<'t> {
    /// Its attributes include the calling convention, which stands among them.
    pub result: Argument<'t>,
    pub params: Vec<Argument<'t>>,
    /// For a variadic function, how many parameters are fixed.
    pub fixed_params: Option<usize>,
    pub attributes: Attributes<'t>,
}

impl Prototype<'_> {
    /// The attributes of the function, its result and each parameter.
    pub fn places(&self) -> impl Iterator<Item = &Attributes<'_>> {
        let params = self.params.iter().map(|param| &param.attributes);
        [&self.attributes, &self.result.attributes].into_iter().chain(params)
    }

    pub fn promises(&self) -> Promises {
        self.places().fold(Promises::empty(), |all, it| all | it.promises)
    }

    /// A hash of the promises and their places. It is zero if there are none.
    pub fn pledge(&self) -> u64 {
        self.places().fold(0, |all, it| all.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ it.pledge)
    }
}

/// All of a function but its body.
pub struct Header<'t> {
    pub name: Token,
    /// Its definition is yet to be filled in.
    pub info: SymbolInfo,
    pub prototype: Prototype<'t>,
    pub param_names: Vec<Option<Token>>,
    /// Where the personality's type starts.
    pub personality: Option<Token>,
}

impl<'t> Parser<'t> {
    /// Reads what follows `define` or `declare`, up to the body.
    pub fn header(&mut self) -> Result<Header<'t>> {
        while self.at(Kind::Metadata) {
            self.attachment()?;
        }
        let (mut info, _) = self.linkage();
        let attributes = self.attributes()?;
        let result = Argument { ty: self.ty()?, attributes };
        let name = self.expect(Kind::Global)?;
        let (params, fixed_params, attributes) = Default::default();
        let mut prototype = Prototype { result, params, fixed_params, attributes };
        let param_names = self.params(&mut prototype)?;
        let mut personality = None;
        loop {
            self.add_attributes(&mut prototype.attributes)?;
            match self.word() {
                "unnamed_addr" | "local_unnamed_addr" => drop(self.bump()),
                word @ ("personality" | "prefix" | "prologue" | "gc") => {
                    self.bump();
                    match word {
                        "personality" => personality = Some(self.token),
                        _ => prototype.attributes.unsupported = Some(word),
                    }
                    if word != "gc" {
                        self.ty()?;
                    }
                    self.skip_constant()?;
                }
                _ if self.placement(name, &mut info)? => {}
                _ => break,
            }
        }
        info.align = prototype.attributes.align.unwrap_or_default();
        Ok(Header { name, info, prototype, param_names, personality })
    }

    fn params(&mut self, prototype: &mut Prototype<'t>) -> Result<Vec<Option<Token>>> {
        let mut names = Vec::new();
        self.expect(Kind::OpenParen)?;
        while self.next_item(names.len(), Kind::CloseParen)? {
            if self.eat_word("...") {
                prototype.fixed_params = Some(names.len());
                self.expect(Kind::CloseParen)?;
                break;
            }
            prototype.params.push(self.argument()?);
            names.push(self.at(Kind::Local).then(|| self.bump()));
        }
        Ok(names)
    }

    /// Reads a type and its attributes.
    #[inline]
    pub fn argument(&mut self) -> Result<Argument<'t>> {
        Ok(Argument { ty: self.ty()?, attributes: self.attributes()? })
    }

    /// Reads the linkage and the visibility, and says whether they make a variable a declaration.
    pub fn linkage(&mut self) -> (SymbolInfo, bool) {
        let mut info = SymbolInfo::from(Definition::Function(Signature::default()));
        let linkage = self.eat_keyword();
        info.linkage = linkage.unwrap_or_default();
        info.dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        info.visibility = self.eat_keyword().unwrap_or_default();
        if matches!(self.word(), "dllimport" | "dllexport") {
            self.bump();
        }
        info.dso_local |= matches!(info.linkage, Linkage::Internal | Linkage::Private)
            || (info.visibility != Visibility::Default && info.linkage != Linkage::ExternWeak);
        (info, matches!(linkage, Some(Linkage::External | Linkage::ExternWeak)))
    }

    /// Consumes the section, the comdat or the partition of the symbol `name`, if one is next.
    pub fn placement(&mut self, name: Token, info: &mut SymbolInfo) -> Result<bool> {
        if self.eat_word("section") {
            info.section = Some(self.string()?.into());
        } else if self.eat_word("comdat") {
            let is_named = self.at(Kind::OpenParen);
            let name =
                if is_named { self.parenthesized(|p| p.expect(Kind::Comdat))? } else { name };
            info.comdat = Some(self.name(name)?.to_string().into());
        } else if self.eat_word("partition") {
            self.string()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Takes the vectors and aggregates of `prototype` apart.
    pub fn signature(&mut self, prototype: &Prototype<'t>) -> Result<Signature> {
        prototype.attributes.check_supported()?;
        let mut signature = Signature {
            convention: prototype.result.attributes.convention,
            flags: prototype.attributes.call,
            ..Signature::default()
        };
        let (fixed, extra) =
            prototype.params.split_at(prototype.fixed_params.unwrap_or(prototype.params.len()));
        self.flatten(fixed, &mut signature.params)?;
        signature.fixed_params = prototype.fixed_params.map(|_| signature.params.len() as u32);
        self.flatten(extra, &mut signature.params)?;
        self.flatten(&[prototype.result], &mut signature.results)?;
        Ok(signature)
    }

    fn flatten<const N: usize>(
        &mut self,
        arguments: &[Argument<'t>],
        params: &mut SmallVec<[Param; N]>,
    ) -> Result<()> {
        for Argument { ty, attributes } in arguments {
            attributes.check_supported()?;
            let Ty::Scalar(ty) = *ty else {
                let scalars = self.scalars(*ty)?;
                params.extend(scalars);
                continue;
            };
            let passing = match attributes.by_value {
                Some(object) => {
                    let layout = self.types.layout(object)?;
                    let size = layout.size.try_into();
                    let size = size.map_err(|_| unsupported("a `byval` object of 4 GiB"))?;
                    Passing::ByValue { size, align: attributes.align.unwrap_or(layout.align) }
                }
                None => attributes.passing,
            };
            params.push(Param { ty, passing });
        }
        Ok(())
    }

    /// The scalars that a value of type `ty` is taken apart into.
    pub fn scalars(&mut self, ty: Ty) -> Result<SmallVec<[Param; 4]>> {
        let mut scalars = SmallVec::new();
        self.allowance.spend(self.types.scalar_count(ty)?)?;
        self.types.for_each_leaf(ty, 0, &mut |leaf, _| match leaf {
            Ty::Vector(ty, count) => scalars.extend(
                (0..count).map(|index| Param { ty, passing: Passing::Lane { index, count } }),
            ),
            Ty::X87 => scalars.push(Param { ty: X87_BITS, passing: Passing::X87 }),
            _ => scalars.extend(leaf.element().map(Param::from)),
        });
        Ok(scalars)
    }
}
