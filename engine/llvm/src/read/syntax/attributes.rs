//! The attributes of functions, calls, parameters and results.

use super::{Kind, Parser, Promises};
use crate::read::problem::{Result, unsupported};
use crate::read::types::Ty;
use phizz_ir::{Align, CallFlags, Convention, Passing};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// What a run of attributes says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'t> {
    pub passing: Passing,
    pub by_value: Option<Ty>,
    pub align: Option<Align>,
    pub convention: Convention,
    pub call: CallFlags,
    pub compile: phizz_ir::Attributes,
    pub promises: Promises,
    /// A hash of the promises as they are spelled, in any order. It is zero if there are none.
    pub pledge: u64,
    /// One that changes what the code does, in a way that the IR cannot express.
    pub unsupported: Option<&'t str>,
}

enum Meaning {
    Passing(Passing),
    ByValue,
    Align,
    AddressSpace,
    NumberedConvention,
    Convention(Convention),
    Call(CallFlags),
    Compile(phizz_ir::Attributes),
    Promise(Promises),
    Hint,
    Unsupported,
}

/// The attributes that may be ignored.
#[rustfmt::skip]
const HINTS: &[&str] = &[
    "alwaysinline", "builtin", "cold", "disable_sanitizer_instrumentation", "elementtype", "hot",
    "immarg", "inlinehint", "jumptable", "nobuiltin", "nocf_check", "noext", "nodivergencesource",
    "noimplicitfloat", "noinline", "nomerge", "nonlazybind", "nooutline", "noprofile", "noredzone",
    "null_pointer_is_valid", "optdebug", "optforfuzzing", "skipprofile", "uwtable", "vscale_range",
];
/// The attributes that change what the code does, in a way that the IR cannot express.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "inreg", "nest", "inalloca", "preallocated", "byref", "swiftself", "swifterror", "swiftasync",
    "alignstack", "naked", "strictfp", "safestack", "shadowcallstack", "speculative_load_hardening",
    "fn_ret_thunk_extern", "presplitcoroutine", "coro_elide_safe",
    "coro_only_destroy_when_complete", "hybrid_patchable", "spir_func", "spir_kernel", "ptx_kernel",
    "ptx_device",
];

fn meaning(word: &str) -> Option<Meaning> {
    use phizz_ir::Attributes as Compile;
    Some(match word {
        // What most often ends a run of attributes, without a search through the lists.
        "ptr" | "void" | "i1" | "i8" | "i16" | "i32" | "i64" | "double" | "null" | "true"
        | "false" | "load" | "store" | "br" | "call" | "tail" | "ret" | "to" | "getelementptr"
        | "unnamed_addr" | "local_unnamed_addr" | "unreachable" => return None,
        "noundef" => Meaning::Promise(Promises::DEFINED),
        "nonnull" => Meaning::Promise(Promises::NOT_NULL),
        "range" | "nofpclass" => Meaning::Promise(Promises::RANGE),
        "dereferenceable" | "dereferenceable_or_null" | "writable" => {
            Meaning::Promise(Promises::DEREFERENCEABLE)
        }
        "noalias"
        | "nocapture"
        | "captures"
        | "readnone"
        | "readonly"
        | "writeonly"
        | "memory"
        | "argmemonly"
        | "inaccessiblememonly"
        | "inaccessiblemem_or_argmemonly"
        | "nofree"
        | "initializes"
        | "dead_on_unwind"
        | "dead_on_return" => Meaning::Promise(Promises::MEMORY),
        "returned"
        | "willreturn"
        | "mustprogress"
        | "norecurse"
        | "nosync"
        | "nocallback"
        | "speculatable"
        | "allocsize"
        | "allockind"
        | "allocalign"
        | "allocptr"
        | "nocreateundeforpoison" => Meaning::Promise(Promises::BEHAVIOUR),
        "signext" => Meaning::Passing(Passing::SignExtended),
        "zeroext" => Meaning::Passing(Passing::ZeroExtended),
        "sret" => Meaning::Passing(Passing::StructReturn),
        "byval" => Meaning::ByValue,
        "align" => Meaning::Align,
        "addrspace" => Meaning::AddressSpace,
        "cc" => Meaning::NumberedConvention,
        "ccc" | "x86_64_sysvcc" => Meaning::Convention(Convention::C),
        "fastcc" => Meaning::Convention(Convention::Fast),
        "coldcc" => Meaning::Convention(Convention::Cold),
        "preserve_mostcc" => Meaning::Convention(Convention::PreserveMost),
        "noreturn" => Meaning::Call(CallFlags::NO_RETURN),
        "nounwind" => Meaning::Call(CallFlags::NO_UNWIND),
        "returns_twice" => Meaning::Call(CallFlags::RETURNS_TWICE),
        "noduplicate" | "convergent" => Meaning::Call(CallFlags::NO_DUPLICATE),
        "optnone" => Meaning::Compile(Compile::OPTNONE),
        "optsize" | "minsize" => Meaning::Compile(Compile::OPTSIZE),
        "ssp" | "sspstrong" | "sspreq" => Meaning::Compile(Compile::STACK_PROTECTOR),
        // The sanitizers have added their checks by the time that the text is written.
        _ if word.starts_with("sanitize_") || word.starts_with("nosanitize_") => Meaning::Hint,
        _ if word.ends_with("cc") || word.starts_with("amdgpu_") => Meaning::Unsupported,
        _ if HINTS.contains(&word) => Meaning::Hint,
        _ if UNSUPPORTED.contains(&word) => Meaning::Unsupported,
        _ => return None,
    })
}

/// Whether a string attribute changes how calls are made, or asks for code that the text omits.
fn changes_code(key: &str, value: &str) -> bool {
    match key {
        "\"use-soft-float\"" => value == "\"true\"",
        "\"patchable-function-entry\"" | "\"patchable-function-prefix\"" => value != "\"0\"",
        "\"interrupt\""
        | "\"no_caller_saved_registers\""
        | "\"no_callee_saved_registers\""
        | "\"split-stack\""
        | "\"stackrealign\""
        | "\"fentry-call\""
        | "\"thunk\"" => true,
        _ => key.starts_with("\"instrument-function-"),
    }
}

impl<'t> Attributes<'t> {
    /// Adds what the attributes of a group, or of a call's callee, say about the whole function.
    pub fn include(&mut self, other: &Self) {
        self.call |= other.call;
        self.compile |= other.compile;
        self.promises |= other.promises;
        self.pledge = self.pledge.wrapping_add(other.pledge);
        self.align = self.align.or(other.align);
    }

    pub fn check_supported(&self) -> Result<()> {
        self.unsupported.map_or(Ok(()), |word| Err(unsupported(format!("the attribute `{word}`"))))
    }
}

impl<'t> Parser<'t> {
    /// Consumes any attributes.
    #[inline]
    pub fn attributes(&mut self) -> Result<Attributes<'t>> {
        let mut attributes = Attributes::default();
        self.add_attributes(&mut attributes)?;
        Ok(attributes)
    }

    /// Consumes any attributes, and adds them to `attributes`.
    #[inline]
    pub fn add_attributes(&mut self, attributes: &mut Attributes<'t>) -> Result<()> {
        loop {
            match (self.token.kind, self.token.number()) {
                (Kind::Word, _) if self.keyword_attribute(attributes)? => {}
                (Kind::String, _) => self.string_attribute(attributes)?,
                (Kind::Hash, Some(number)) => {
                    // As in LLVM, a group that is never defined is empty.
                    if let Some(group) = self.attribute_groups.get(&number) {
                        attributes.include(group);
                        attributes.unsupported = attributes.unsupported.or(group.unsupported);
                    }
                    self.bump();
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// Reads `#0 = { ... }`. An attribute that is not known spoils only the group's users.
    pub fn attribute_group(&mut self) -> Result<()> {
        let number = self.token.number().filter(|_| self.at(Kind::Hash));
        let number = number.ok_or_else(|| self.expected_kind(Kind::Hash))?;
        self.bump();
        self.expect(Kind::Equals)?;
        self.expect(Kind::OpenBrace)?;
        let mut group = self.attributes()?;
        while self.at(Kind::Word) {
            group.unsupported = Some(self.word());
            self.bump();
            self.skip_arguments()?;
            self.add_attributes(&mut group)?;
        }
        self.expect(Kind::CloseBrace)?;
        self.attribute_groups.insert(number, group);
        Ok(())
    }

    fn string_attribute(&mut self, attributes: &mut Attributes<'t>) -> Result<()> {
        let key = self.bump();
        let value = if self.eat(Kind::Equals) { self.expect(Kind::String)? } else { key };
        if changes_code(self.spelling(key), self.spelling(value)) {
            attributes.unsupported = Some(self.spelling(key));
        }
        Ok(())
    }

    fn keyword_attribute(&mut self, attributes: &mut Attributes<'t>) -> Result<bool> {
        let Some(meaning) = meaning(self.word()) else { return Ok(false) };
        let keyword = self.bump();
        // A group spells `align 8` as `align=8`.
        let has_value = self.eat(Kind::Equals);
        let mut supported = true;
        let pledges = matches!(meaning, Meaning::Promise(_) | Meaning::Align | Meaning::Call(_));
        match meaning {
            Meaning::Passing(passing) => attributes.passing = passing,
            Meaning::ByValue => attributes.by_value = Some(self.parenthesized(Self::ty)?),
            Meaning::Align => {
                let in_parentheses = self.at(Kind::OpenParen);
                let align = if in_parentheses {
                    self.parenthesized(Self::alignment)
                } else {
                    self.alignment()
                };
                attributes.align = Some(align?);
                attributes.promises |= Promises::ALIGNED;
            }
            Meaning::AddressSpace => supported = self.parenthesized(Self::count)? == 0,
            Meaning::NumberedConvention => match self.count()? {
                0 | 78 => attributes.convention = Convention::C,
                8 => attributes.convention = Convention::Fast,
                9 => attributes.convention = Convention::Cold,
                14 => attributes.convention = Convention::PreserveMost,
                _ => supported = false,
            },
            Meaning::Convention(convention) => attributes.convention = convention,
            Meaning::Call(flag) => attributes.call |= flag,
            Meaning::Compile(flag) => attributes.compile |= flag,
            Meaning::Promise(promise) => attributes.promises |= promise,
            Meaning::Hint => {}
            Meaning::Unsupported => supported = false,
        }
        if has_value {
            self.eat(Kind::Number);
        }
        self.skip_arguments()?;
        if pledges {
            let hash = FxBuildHasher.hash_one(self.text_from(keyword));
            attributes.pledge = attributes.pledge.wrapping_add(hash);
        }
        if !supported {
            attributes.unsupported = Some(self.text_from(keyword));
        }
        Ok(true)
    }
}
