//! Debug records and `llvm.dbg.*` calls. Nothing here may add code or get a function skipped.

use super::{Lowering, Value};
use crate::read::problem::Result;
use crate::read::syntax::Kind;
use crate::read::types::Ty;
use phizz_ir::{Constant, DebugVariable, EntityRef, Opcode, Operand, Type};

impl Lowering<'_, '_> {
    /// Reads `#dbg_value(...)` or its like.
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let Some(kind) = self.parser.spelling(self.parser.token).strip_prefix("#dbg_") else {
            return Err(self.parser.expected("an instruction"));
        };
        self.parser.bump();
        self.debug_arguments(kind).map(drop)
    }

    /// Reads the arguments, with or without `metadata` before each.
    pub(super) fn debug_arguments(&mut self, kind: &str) -> Result<Value> {
        let open = self.parser.expect(Kind::OpenParen)?;
        if kind != "label" {
            self.parser.eat_word("metadata");
            let value = self.described_value()?;
            self.parser.comma()?;
            self.parser.eat_word("metadata");
            let variables = &mut self.progress.debug_variables;
            let next = DebugVariable::new(variables.len());
            let variable = *variables.entry(self.parser.token.number()).or_insert(next);
            self.code.effect(Opcode::Debug(variable), &[value]);
        }
        self.parser.skip_rest_of_group(open)?;
        Ok(Value::VOID)
    }

    /// Anything but one named or literal scalar is described as unknown.
    fn described_value(&mut self) -> Result<Operand> {
        let mut unknown = Constant::Undef(Type::I1);
        if self.parser.at(Kind::Metadata) {
            self.parser.skip_metadata()?;
            return Ok(self.code.function.constant(unknown));
        }
        let ty = self.parser.ty()?;
        if let Ty::Scalar(scalar) = ty {
            if matches!(self.parser.token.kind, Kind::Local | Kind::Number)
                || self.parser.word() == "null"
            {
                return self.value(ty).map(|value| self.lane(value, 0));
            }
            unknown = Constant::Undef(scalar);
        }
        if !self.parser.eat(Kind::Local) {
            self.parser.skip_constant()?;
        }
        Ok(self.code.function.constant(unknown))
    }
}
