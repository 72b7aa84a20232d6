//! Turns bodies and initializers into IR, in one pass over their tokens.

mod arithmetic;
mod asm;
mod asm_template;
mod body;
mod call;
mod code;
mod control;
mod debug;
mod expand;
mod finish;
mod initializer;
mod intrinsic;
mod library;
mod locals;
mod masked;
mod memory;
mod sse;
mod value;
mod vector;
mod wide;
mod words;
mod x87;

pub use library::library_functions;
pub use x87::X87_FUNCTIONS;

use super::limits;
use super::scope::Scope;
use super::syntax::Parser;
use super::types::Ty;
use code::Code;
use locals::Locals;
use phizz_ir::Operand;
use smallvec::SmallVec;

/// The scalars of one value.
type Scalars = SmallVec<[Operand; 4]>;

/// An LLVM value, taken apart: a run of [`Lowering::scalars`].
#[derive(Clone, Copy, Debug)]
struct Value {
    ty: Ty,
    start: u32,
    len: u32,
}

impl Value {
    const VOID: Self = Self { ty: Ty::Void, start: 0, len: 0 };
}

/// Reads one item after another, and keeps its buffers between them. Items share nothing else but
/// the limits on size.
pub struct Lowering<'t, 's> {
    parser: Parser<'t>,
    scope: &'s Scope<'t>,
    code: Code,
    /// The scalars of every [`Value`] of the current item.
    scalars: Vec<Operand>,
    locals: Locals<'t>,
    progress: body::Progress,
    initializer_bytes_left: usize,
}

impl<'t, 's> Lowering<'t, 's> {
    /// One of so many `peers`, among which the limits are shared.
    pub fn new(mut parser: Parser<'t>, scope: &'s Scope<'t>, peers: usize) -> Self {
        parser.allowance.share_among(peers);
        Self {
            initializer_bytes_left: (limits::INITIALIZER_BYTES + parser.text_len()) / peers,
            parser,
            scope,
            code: Code::new(),
            scalars: Vec::new(),
            locals: Locals::default(),
            progress: body::Progress::default(),
        }
    }

    /// Makes it keep no names of values and blocks.
    pub fn without_names(mut self) -> Self {
        self.locals.forgets_names = true;
        self
    }

    #[inline]
    fn scalars_of(&self, value: Value) -> &[Operand] {
        &self.scalars[value.start as usize..][..value.len as usize]
    }

    /// One scalar of `value`. A lone scalar stands for every lane.
    #[inline]
    fn lane(&self, value: Value, index: usize) -> Operand {
        self.scalars_of(value)[if value.len == 1 { 0 } else { index }]
    }

    #[inline]
    fn make(&mut self, ty: Ty, scalars: impl IntoIterator<Item = Operand>) -> Value {
        let start = self.scalars.len() as u32;
        self.scalars.extend(scalars);
        Value { ty, start, len: self.scalars.len() as u32 - start }
    }
}
