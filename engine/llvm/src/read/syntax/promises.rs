//! Flags and metadata that only make more executions poison or undefined.

use super::{Kind, Parser};
use crate::read::problem::Result;

bitflags::bitflags! {
    /// What LLVM code may promise and the IR has no place for. Code without its promises is a
    /// refinement of the code with them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Promises: u32 {
        /// `nsw`, or `nusw`.
        const NO_SIGNED_WRAP = 1;
        /// `nuw`.
        const NO_UNSIGNED_WRAP = 1 << 1;
        /// `exact`.
        const EXACT = 1 << 2;
        /// `disjoint`.
        const DISJOINT = 1 << 3;
        /// `nneg`.
        const NOT_NEGATIVE = 1 << 4;
        /// `samesign`.
        const SAME_SIGN = 1 << 5;
        /// `inbounds` or `inrange`.
        const IN_BOUNDS = 1 << 6;
        /// Any fast-math flag.
        const FAST_MATH = 1 << 7;
        /// `noundef`.
        const DEFINED = 1 << 8;
        /// `nonnull`.
        const NOT_NULL = 1 << 9;
        /// `range` or `nofpclass`.
        const RANGE = 1 << 10;
        /// `align`, of a pointer's value.
        const ALIGNED = 1 << 11;
        /// `dereferenceable` and its like.
        const DEREFERENCEABLE = 1 << 12;
        /// What memory is read, written, captured or aliased.
        const MEMORY = 1 << 13;
        /// What else a function does, such as `willreturn` or `returned`.
        const BEHAVIOUR = 1 << 14;
        /// The constant `poison`, which is read as `undef`.
        const POISON = 1 << 15;
        /// The constant `undef`, which tells the two apart.
        const UNDEF = 1 << 16;
        /// The flag of `ctlz`, `cttz` or `abs`.
        const NO_EDGE_CASE = 1 << 17;
        /// The flags beside this one belong to a `getelementptr`.
        const OF_ADDRESS = 1 << 18;
        /// LLVM allows several behaviours, and the IR has only one of them.
        const CHOICE = 1 << 19;
        /// `!llvm.loop`, which may hold `mustprogress`.
        const LOOP_ENDS = 1 << 20;
    }
}

impl Parser<'_> {
    /// Consumes the flags of a PHI or a call.
    #[inline]
    pub fn note_flags(&mut self) -> Result<()> {
        let flags = self.flags()?;
        self.promises |= flags;
        Ok(())
    }

    /// Consumes the flags after an opcode. The caller notes them.
    #[inline]
    pub fn flags(&mut self) -> Result<Promises> {
        let mut flags = Promises::empty();
        while self.at(Kind::Word) {
            let word = self.word();
            flags |= match word {
                "nsw" | "nusw" => Promises::NO_SIGNED_WRAP,
                "nuw" => Promises::NO_UNSIGNED_WRAP,
                "inbounds" | "inrange" => Promises::IN_BOUNDS,
                "exact" => Promises::EXACT,
                "disjoint" => Promises::DISJOINT,
                "nneg" => Promises::NOT_NEGATIVE,
                "samesign" => Promises::SAME_SIGN,
                "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc" => {
                    Promises::FAST_MATH
                }
                _ => break,
            };
            self.bump();
            if word == "inrange" {
                self.skip_arguments()?;
            }
        }
        Ok(flags)
    }

    /// Consumes one `!name !node`.
    #[inline]
    pub fn attachment(&mut self) -> Result<Promises> {
        let name = self.expect(Kind::Metadata)?;
        let promise = match self.spelling(name) {
            "!tbaa" | "!tbaa.struct" | "!noalias" | "!alias.scope" | "!invariant.load"
            | "!invariant.group" | "!captures" => Promises::MEMORY,
            "!range" | "!nofpclass" => Promises::RANGE,
            "!noundef" => Promises::DEFINED,
            "!nonnull" => Promises::NOT_NULL,
            "!align" => Promises::ALIGNED,
            "!dereferenceable" | "!dereferenceable_or_null" => Promises::DEREFERENCEABLE,
            "!callees" => Promises::BEHAVIOUR,
            "!llvm.loop" => Promises::LOOP_ENDS,
            _ => Promises::empty(),
        };
        self.promises |= promise;
        self.skip_metadata()?;
        Ok(promise)
    }

    /// Consumes the attachments of an instruction. Their first comma may be gone already.
    #[inline]
    pub fn attachments(&mut self) -> Result<Promises> {
        let mut promises = Promises::empty();
        while self.eat(Kind::Comma) || self.at(Kind::Metadata) {
            promises |= self.attachment()?;
        }
        Ok(promises)
    }
}
