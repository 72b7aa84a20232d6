//! The description, as the passes see it. The harness tests its meanings against the processor.

mod abi;
mod facts;
