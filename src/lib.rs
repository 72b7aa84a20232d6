//! A compiler back end inside a differential fuzzing and verification harness.
//!
//! phizz generates functions that are full of hard PHIs, takes each through some passes, and checks
//! after every pass that nothing broke. To put a pass of your own under test:
//!
//! ```
//! use phizz::ir::{Function, Op, Opcode};
//! use phizz::{Campaign, Generated, Kind, UserPass};
//!
//! fn commute(function: &mut Function) {
//!     for inst in function.all_insts().collect::<Vec<_>>() {
//!         if matches!(function.opcode(inst), Opcode::Op(Op::Add | Op::Sub)) {
//!             function.inputs_mut(inst).swap(0, 1);
//!         }
//!     }
//! }
//!
//! let campaign = Campaign::new(UserPass::new("commute", commute));
//! let summary = campaign.fuzz(Generated::new(1, 100), |_| {})?;
//! let finding = &summary.findings[0];
//! assert_eq!(finding.failure.identity.kind, Kind::Miscompile);
//! assert!(finding.case.function.size() <= 3);
//! # Ok::<(), phizz::CampaignError>(())
//! ```

mod compiler;

pub use compiler::{CompileError, Compiler, Runner};
pub use phizz_codegen as codegen;
pub use phizz_harness::*;
pub use phizz_ir as ir;
pub use phizz_llvm as llvm;
pub use phizz_native as native;
pub use phizz_object as object;
pub use phizz_oracle as oracle;
pub use phizz_regalloc2::Regalloc2;
pub use phizz_x64 as x64;

#[cfg(doctest)]
#[doc = include_str!("../docs/your-pass.md")]
struct YourPass;
