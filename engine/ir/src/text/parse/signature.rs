//! Reading signatures: `(params) -> results convention flags`.

use super::lexer::Kind;
use super::{Parser, Result};
use crate::text::words::{PLAIN_PASSING, value_for};
use crate::{Param, Passing, Signature, Type};

impl Parser<'_> {
    pub fn signature(&mut self) -> Result<Signature> {
        let mut signature = self.signature_with(|parser| parser.cursor.ty())?;
        while self.signature_word(&mut signature) {}
        Ok(signature)
    }

    /// The parameters and results of a signature in which `param` reads each parameter's type.
    pub fn signature_with(
        &mut self,
        mut param: impl FnMut(&mut Self) -> Result<Type>,
    ) -> Result<Signature> {
        let mut signature = Signature::default();
        self.cursor.expect(Kind::Open, "`(`")?;
        self.closed_list(|parser| {
            if signature.fixed_params.is_none() && parser.cursor.eat(Kind::Ellipsis) {
                signature.fixed_params = Some(signature.params.len() as u32);
            } else {
                signature.params.push(Param { ty: param(parser)?, passing: parser.passing()? });
            }
            Ok(())
        })?;
        if self.cursor.eat(Kind::Arrow) {
            let mut result = |parser: &mut Self| {
                signature
                    .results
                    .push(Param { ty: parser.cursor.ty()?, passing: parser.passing()? });
                Ok(())
            };
            if self.cursor.eat(Kind::Open) { self.closed_list(result)? } else { result(self)? }
        }
        Ok(signature)
    }

    /// Takes a convention or a call flag, if one is next.
    pub fn signature_word(&mut self, signature: &mut Signature) -> bool {
        let convention = self.cursor.eat_known(|word| word.parse().ok());
        signature.convention = convention.unwrap_or(signature.convention);
        convention.is_some() || self.cursor.eat_flag(&mut signature.flags)
    }

    fn passing(&mut self) -> Result<Passing> {
        let cursor = &mut self.cursor;
        let passing = if cursor.eat_opening("byval") {
            let size = cursor.number("a size")?;
            cursor.expect(Kind::Comma, "`,` and an alignment")?;
            Passing::ByValue { size, align: cursor.align()? }
        } else if cursor.eat_opening("lane") {
            let index = cursor.number("a lane")?;
            cursor.expect(Kind::Comma, "`,` and a count of lanes")?;
            Passing::Lane { index, count: cursor.number("a count of lanes")? }
        } else {
            return Ok(cursor
                .eat_known(|word| value_for(&PLAIN_PASSING, word))
                .unwrap_or_default());
        };
        cursor.close()?;
        Ok(passing)
    }
}
