//! What a user asks of the generator.

bitflags::bitflags! {
    /// What the generator may use. With none of these it writes acyclic code over `i1`, `i8`,
    /// `i16`, `i32` and `i64`, with operations, copies, PHIs, jumps, branches and returns.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u64 {
        /// Cycles in the graph.
        const LOOPS = 1;
        /// Loops with several headers. Needs `LOOPS`.
        const IRREDUCIBLE_LOOPS = 1 << 1;
        /// Blocks that no path reaches, and `unreachable` behind edges that are never taken.
        const UNREACHABLE_BLOCKS = 1 << 2;
        /// Blocks that run on into the next one.
        const FALL_THROUGH = 1 << 3;
        /// Several conditional branches at the end of one block.
        const BRANCH_RUNS = 1 << 4;
        /// `switch`.
        const SWITCHES = 1 << 5;
        /// `jump_table`.
        const JUMP_TABLES = 1 << 6;
        /// `indirect_jump` and block addresses.
        const INDIRECT_JUMPS = 1 << 7;
        /// `shift_branch`, the terminator that defines a value.
        const TERMINATOR_VALUES = 1 << 8;
        /// `asm_goto`, with and without outputs.
        const ASM_GOTO = 1 << 9;
        /// Calls to outside functions.
        const CALLS = 1 << 10;
        /// Calls that unwind, landing pads and `resume`. Needs `CALLS`.
        const UNWINDING = 1 << 11;
        /// `trap`, and the `unreachable` that follows it.
        const TRAPS = 1 << 12;
        /// Variables, pointers, loads and stores.
        const MEMORY = 1 << 13;
        /// Volatile accesses. Needs `MEMORY`.
        const VOLATILE = 1 << 14;
        /// Atomic accesses and fences. Needs `MEMORY`.
        const ATOMICS = 1 << 15;
        /// `alloca`, `stack_save` and `stack_restore`. Needs `MEMORY`.
        const DYNAMIC_STACK = 1 << 16;
        /// `f32` and `f64`.
        const FLOATS = 1 << 17;
        /// Integers whose width is not a power of two, or is 2 or 4.
        const ODD_INTEGERS = 1 << 18;
        /// Integers of more than 64 bits.
        const WIDE_INTEGERS = 1 << 19;
        /// `undef`, `poison`, `implicit_def`, `anyext`, `freeze`, `assume` and the `undef` flag.
        const UNDEFINED_VALUES = 1 << 20;
        /// Inputs that read part of a register.
        const PARTIAL_READS = 1 << 21;
        /// PHIs that list a predecessor twice.
        const DUPLICATE_PHI_ENTRIES = 1 << 22;
        /// Debug markers.
        const DEBUG_MARKERS = 1 << 23;
        /// Opaque instructions.
        const OPAQUE = 1 << 24;
        /// Inline assembly with an empty template.
        const INLINE_ASM = 1 << 25;
        /// Tied operands, on opaque instructions and inline assembly.
        const TIED_OPERANDS = 1 << 26;
        /// Early-clobber results, on opaque instructions and inline assembly.
        const EARLY_CLOBBERS = 1 << 27;
        /// Division and remainder.
        const DIVISION = 1 << 28;
        /// `popcount`, `clz`, `ctz`, `bswap` and `bitreverse`.
        const BIT_OPERATIONS = 1 << 29;
        /// `fshl` and `fshr`.
        const FUNNEL_SHIFTS = 1 << 30;
        /// Minimum, maximum and `abs`.
        const MIN_MAX = 1 << 31;
        /// Overflow tests, saturating arithmetic and the upper half of a product.
        const OVERFLOW_OPERATIONS = 1 << 32;
        /// `frem`, `fma` and rounding, which may become library calls. Needs `FLOATS`.
        const FLOAT_LIBRARY = 1 << 33;
        /// Stack slots. Needs `MEMORY`.
        const STACK_SLOTS = 1 << 34;
        /// Lifetime markers on slots. Needs `STACK_SLOTS`.
        const LIFETIME_MARKERS = 1 << 35;
        /// Stack objects that are aligned to more than 16 bytes. Needs `MEMORY`.
        const OVERALIGNED_STACK = 1 << 36;
        /// `memcpy` and `memset`. Needs `MEMORY`.
        const BLOCK_MEMORY = 1 << 37;
        /// Pointers that pass through an integer. Needs `MEMORY`.
        const POINTER_CASTS = 1 << 38;
        /// Symbols that are not `dso_local`.
        const PREEMPTIBLE_SYMBOLS = 1 << 39;
        /// The `stack_protector` attribute.
        const STACK_PROTECTOR = 1 << 40;
        /// The `optsize` attribute.
        const SIZE_ATTRIBUTE = 1 << 41;
        /// Up to 20 parameters and 32 arguments, so that some go on the stack.
        const MANY_ARGUMENTS = 1 << 42;
        /// Narrow arguments and results that are `sext` or `zext`.
        const EXTENDED_ARGUMENTS = 1 << 43;
        /// Signatures with two results.
        const MULTIPLE_RESULTS = 1 << 44;
        /// `byval` and `sret` arguments. Needs `CALLS` and `MEMORY`.
        const STRUCT_ARGUMENTS = 1 << 45;
        /// Pointers as arguments. Needs `CALLS` and `MEMORY`.
        const ESCAPING_POINTERS = 1 << 46;
        /// Calls to variadic functions. Needs `CALLS`.
        const VARIADIC_CALLS = 1 << 47;
        /// Calls through a pointer. Needs `CALLS`.
        const INDIRECT_CALLS = 1 << 48;
        /// Callees that are `fast` or `preserve_most`. Needs `CALLS`.
        const CALLING_CONVENTIONS = 1 << 49;
        /// Calls marked `returns_twice` or `no_duplicate`. They return once. Needs `CALLS`.
        const UNIQUE_CALLS = 1 << 50;
        /// Calls that do not return. Needs `CALLS`.
        const NO_RETURN_CALLS = 1 << 51;
        /// Operands of opaque instructions that [`constrain`](super::constrain) fixes to registers.
        const FIXED_REGISTERS = 1 << 52;
        /// Opaque instructions that [`constrain`](super::constrain) makes clobber registers.
        const CLOBBERS = 1 << 53;
        /// Variables that each thread has its own of. Needs `MEMORY`.
        const THREAD_LOCALS = 1 << 62;
        /// Volatile accesses of any width, and atomic ones of 128 bits. Needs `MEMORY`.
        const WIDE_ORDERED_ACCESSES = 1 << 63;
    }
}

impl Default for Features {
    fn default() -> Self {
        Self::all()
    }
}

impl Features {
    /// These features, without the ones that need another that is missing.
    #[must_use]
    pub fn usable(self) -> Self {
        let needs = [
            (Self::LOOPS, Self::IRREDUCIBLE_LOOPS),
            (Self::FLOATS, Self::FLOAT_LIBRARY),
            (Self::CALLS, Self::UNWINDING | Self::VARIADIC_CALLS | Self::INDIRECT_CALLS),
            (Self::CALLS, Self::CALLING_CONVENTIONS | Self::UNIQUE_CALLS | Self::NO_RETURN_CALLS),
            (Self::MEMORY, Self::VOLATILE | Self::ATOMICS | Self::DYNAMIC_STACK),
            (Self::MEMORY, Self::STACK_SLOTS | Self::OVERALIGNED_STACK),
            (Self::MEMORY, Self::BLOCK_MEMORY | Self::POINTER_CASTS),
            (Self::MEMORY | Self::STACK_SLOTS, Self::LIFETIME_MARKERS),
            (Self::MEMORY | Self::CALLS, Self::STRUCT_ARGUMENTS | Self::ESCAPING_POINTERS),
        ];
        let unmet = needs.into_iter().filter(|&(needed, _)| !self.contains(needed));
        unmet.fold(self, |features, (_, dependants)| features - dependants)
    }
}

/// What kind of functions to generate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The mean number of reachable instructions.
    pub size: usize,
    /// What may be used. Each case draws its own subset.
    pub features: Features,
}

impl Default for Settings {
    fn default() -> Self {
        Self { size: 100, features: Features::all() }
    }
}
