//! How types are written.

use super::{Kind, Parser, Token};
use crate::read::limits;
use crate::read::problem::{Problem, Result, malformed};
use crate::read::types::{Shape, Ty};
use phizz_ir::{Type, Width};

impl Parser<'_> {
    /// Reads a type. Every pointer of the default address space is `ptr`.
    #[inline]
    pub fn ty(&mut self) -> Result<Ty> {
        let scalar = match self.token.kind {
            Kind::IntType => self.token.number().and_then(Width::new).map(Type::Int),
            Kind::PtrType => Some(Type::Ptr),
            _ => None,
        };
        let Some(scalar) = scalar else { return self.other_type() };
        self.bump();
        let has_suffix = matches!(self.token.kind, Kind::Star | Kind::OpenParen);
        if has_suffix || self.word() == "addrspace" {
            return self.suffixes(scalar.into());
        }
        Ok(scalar.into())
    }

    fn other_type(&mut self) -> Result<Ty> {
        let base = self.nested(Self::base_type)?;
        self.suffixes(base)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enter()?;
        let result = read(self);
        self.leave();
        result
    }

    fn base_type(&mut self) -> Result<Ty> {
        match self.token.kind {
            Kind::Local => self.named_type(),
            Kind::OpenBracket => {
                self.bump();
                let (count, element) = self.count_and_element(Kind::CloseBracket)?;
                Ok(self.types.intern(Shape::Array(element, count)))
            }
            Kind::OpenBrace | Kind::OpenAngle => match self.structure()? {
                Some(shape) => Ok(self.types.intern(shape)),
                None => self.vector(),
            },
            Kind::IntType if self.token.number().is_some_and(|bits| bits > 0) => {
                let bits = self.bump().number().unwrap_or_default();
                Ok(match bits {
                    ..=limits::INTEGER_BITS => Ty::Wide(bits as u16),
                    _ => self.types.intern(Shape::WideInt(bits)),
                })
            }
            _ => self.keyword_type(),
        }
    }

    fn keyword_type(&mut self) -> Result<Ty> {
        let word = self.word();
        let is_for_object = self.types.is_for_object;
        let mut foreign = |bits| self.types.intern(Shape::Foreign(word.into(), bits));
        let ty = match word {
            "void" => Ty::Void,
            "float" => Type::F32.into(),
            "double" => Type::F64.into(),
            "half" | "bfloat" => foreign(Some(16)),
            "x86_mmx" => foreign(Some(64)),
            "x86_fp80" if is_for_object => Ty::X87,
            "x86_fp80" => foreign(Some(80)),
            "fp128" | "ppc_fp128" => foreign(Some(128)),
            "label" | "metadata" | "token" | "x86_amx" | "target" => foreign(None),
            _ => return Err(self.expected("a type")),
        };
        self.bump();
        if word == "target" {
            self.skip_group(Kind::OpenParen)?;
        }
        Ok(ty)
    }

    fn suffixes(&mut self, mut ty: Ty) -> Result<Ty> {
        loop {
            ty = if self.eat(Kind::Star) {
                Type::Ptr.into()
            } else if self.at(Kind::OpenParen) {
                self.nested(|parser| parser.function_type(ty))?
            } else if self.eat_word("addrspace") {
                let space = self.parenthesized(Self::count)?;
                self.eat(Kind::Star);
                let name = format!("ptr addrspace({space})");
                // x86-64 has 32-bit pointers in two address spaces.
                let bits = if matches!(space, 270 | 271) { 32 } else { 64 };
                let foreign = Shape::Foreign(name.into(), Some(bits));
                if space == 0 { Type::Ptr.into() } else { self.types.intern(foreign) }
            } else {
                return Ok(ty);
            };
        }
    }

    fn function_type(&mut self, result: Ty) -> Result<Ty> {
        self.bump();
        let (mut params, mut variadic) = (Vec::new(), false);
        while self.next_item(params.len(), Kind::CloseParen)? {
            variadic = self.eat_word("...");
            if variadic {
                self.expect(Kind::CloseParen)?;
                break;
            }
            params.push(self.ty()?);
        }
        Ok(self.types.intern(Shape::Function { result, params, variadic }))
    }

    /// Reads a structure. If there is only the `<` of a vector, it consumes that.
    fn structure(&mut self) -> Result<Option<Shape>> {
        let packed = self.eat(Kind::OpenAngle);
        if !self.eat(Kind::OpenBrace) {
            return Ok(None);
        }
        let mut fields = Vec::new();
        while self.next_item(fields.len(), Kind::CloseBrace)? {
            fields.push(self.ty()?);
        }
        if packed {
            self.expect(Kind::CloseAngle)?;
        }
        Ok(Some(Shape::Struct { fields, packed }))
    }

    fn vector(&mut self) -> Result<Ty> {
        let first = self.token;
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let (lanes, element) = self.count_and_element(Kind::CloseAngle)?;
        let Some(bits) = self.types.element_bits(element).filter(|_| lanes > 0) else {
            let message = "a vector needs at least one integer, float or pointer";
            return Err(malformed(message).at(self.span_from(first)));
        };
        Ok(match element {
            Ty::Scalar(scalar) if !scalable && lanes <= limits::SCALARS => {
                Ty::Vector(scalar, lanes as u16)
            }
            _ => {
                let scale = if scalable { "vscale x " } else { "" };
                let name = format!("<{scale}{lanes} x {}>", self.types.show(element));
                let bits = lanes.checked_mul(bits).filter(|_| !scalable);
                self.types.intern(Shape::Foreign(name.into(), bits))
            }
        })
    }

    fn count_and_element(&mut self, close: Kind) -> Result<(u64, Ty)> {
        let count = self.count()?;
        self.expect_word("x")?;
        let element = self.ty()?;
        self.expect(close)?;
        Ok((count, element))
    }

    fn named_type(&mut self) -> Result<Ty> {
        let token = self.bump();
        let name = self.name(token)?;
        if let Some(&ty) = self.named_types.get(&name) {
            return Ok(ty);
        }
        if self.outline_is_known {
            return Err(self.undefined_type(token));
        }
        let ty = self.types.declare(self.spelling(token));
        self.undefined_types.insert(name.clone(), token);
        self.named_types.insert(name, ty);
        Ok(ty)
    }

    fn undefined_type(&self, token: Token) -> Problem {
        malformed(format!("the type `{}` is not defined", self.spelling(token))).at(token.span())
    }

    /// Reads `%name = type ...`.
    pub fn type_definition(&mut self) -> Result<()> {
        let token = self.token;
        let name = self.name(token)?;
        let was_used = self.undefined_types.contains_key(&name);
        let ty = self.named_type()?;
        if self.undefined_types.remove(&name).is_none() {
            return Err(malformed(format!("the type `%{name}` is defined twice")).at(token.span()));
        }
        self.expect(Kind::Equals)?;
        self.expect_word("type")?;
        let start = self.token.start;
        if self.eat_word("opaque") {
            return Ok(());
        }
        if let Some(shape) = self.structure()? {
            self.types.define(ty, shape);
        } else if was_used {
            let message = "only a structure may be used before it is defined";
            return Err(malformed(message).at(token.span()));
        } else {
            self.seek(start);
            let alias = self.ty()?;
            self.named_types.insert(name, alias);
        }
        Ok(())
    }

    /// Notes that every named type and metadata node has been seen.
    pub fn finish_outline(&mut self, metadata_bound: u32) -> Result<()> {
        (self.outline_is_known, self.metadata_bound) = (true, metadata_bound);
        let first = self.undefined_types.values().min_by_key(|token| token.start);
        first.map_or(Ok(()), |&token| Err(self.undefined_type(token)))
    }
}
