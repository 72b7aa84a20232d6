//! What keeps a hostile file from exhausting the stack or the memory.

use super::problem::{Result, malformed};

/// How deeply types and constants may nest.
pub const NESTING: u32 = 128;
/// How many scalars one vector or aggregate value may have.
pub const SCALARS: u64 = 4096;
/// How many bits an integer may have.
pub const INTEGER_BITS: u32 = 4096;
/// How many constraints inline assembly may have.
pub const ASSEMBLY_OPERANDS: usize = 256;
/// How many more bytes than the file has its initializers may take, trailing zeros apart.
pub const INITIALIZER_BYTES: usize = 1 << 28;
/// How many more scalars and instructions than the file has bytes it may expand to.
const EXPANSION: usize = 1 << 21;

/// How much more a file may expand. A few bytes of text can stand for thousands of scalars.
#[derive(Clone)]
pub struct Allowance(usize);

impl Allowance {
    pub fn for_text(text: &str) -> Self {
        Self(EXPANSION + text.len())
    }

    pub fn share_among(&mut self, peers: usize) {
        self.0 /= peers;
    }

    #[inline]
    pub fn spend(&mut self, amount: usize) -> Result<()> {
        self.0 = self.0.checked_sub(amount).ok_or_else(|| {
            malformed("the file's vectors and aggregates expand to too many scalars")
        })?;
        Ok(())
    }
}
