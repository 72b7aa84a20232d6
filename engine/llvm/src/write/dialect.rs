//! What differs between releases of LLVM, and between the machines that it compiles for.

use super::value::Ty;
use phizz_ir::Type;

/// The machines whose inline assembly can be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// x86-64.
    #[default]
    X86_64,
    /// 64-bit Arm, little-endian.
    AArch64,
    /// 64-bit RISC-V.
    RiscV64,
}

impl Architecture {
    /// The architecture of a target triple, or of a value of `llc`'s `-march`.
    pub fn of(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "x86_64" | "amd64" => Some(Self::X86_64),
            "x86" if triple == "x86-64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::AArch64),
            "riscv64" => Some(Self::RiscV64),
            _ => None,
        }
    }

    /// How triples, QEMU and Rust call it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::AArch64 => "aarch64",
            Self::RiscV64 => "riscv64",
        }
    }

    /// Its triple for Linux.
    pub fn triple(self) -> String {
        format!("{}-unknown-linux-gnu", self.name())
    }
}

/// Whom a text is for. The default is read by LLVM 17 to 22.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// LLVM's major version, from [`Dialect::OLDEST`] on.
    pub version: u32,
    /// The machine.
    pub architecture: Architecture,
}

impl Default for Dialect {
    fn default() -> Self {
        Self { version: 17, architecture: Architecture::default() }
    }
}

impl Dialect {
    /// The first release that can be written for.
    pub const OLDEST: u32 = 14;

    /// Whether there is no `ptr`. Every pointer is then an `i8*`, cast where it is used.
    pub(super) const fn has_typed_pointers(self) -> bool {
        self.version < 15
    }

    /// Whether `callbr` takes its labels as arguments too, and may not name a block twice.
    pub(super) const fn passes_labels(self) -> bool {
        self.version < 15
    }

    /// Whether the result of `callbr` holds on the edges to its labels.
    pub(super) const fn has_outputs_on_labels(self) -> bool {
        self.version >= 17
    }

    pub(super) const fn sizes_lifetime_markers(self) -> bool {
        self.version < 22
    }

    pub(super) const fn ty(self, ty: Type) -> Ty {
        Ty { ty, typed_pointers: self.has_typed_pointers() }
    }
}
