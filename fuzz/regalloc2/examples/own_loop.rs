//! The peer of `benches/peers`: regalloc2's own loop, which generates a function from random
//! bytes, allocates it and runs its checker.
//!
//!     own_loop MOST_BLOCKS CASES
//!
//! It prints the instructions that reached the checker, as JSON.

use arbitrary::Unstructured;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use regalloc2::checker::Checker;
use regalloc2::fuzzing::func::{Func, Options, machine_env};
use regalloc2::{Ctx, Function, RegallocOptions};

/// What one case may draw on.
const CASE_BYTES: usize = 64 << 10;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<usize> =
        std::env::args().skip(1).map(|word| word.parse()).collect::<Result<_, _>>()?;
    let &[most_blocks, cases] = &arguments[..] else {
        return Err("usage: own_loop MOST_BLOCKS CASES".into());
    };
    let options = Options {
        reused_inputs: true,
        fixed_regs: true,
        fixed_nonallocatable: true,
        clobbers: true,
        // With these, nine functions in ten cannot be allocated, and never reach the checker.
        fixed_def_clobbers: false,
        reftypes: true,
        callsite_ish_constraints: true,
        cold_blocks: true,
        num_blocks: 1..=most_blocks,
        ..Options::DEFAULT
    };

    // The bytes are drawn once, so that drawing them is not counted against the peer.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut pool = vec![0; 32 * CASE_BYTES];
    random.fill_bytes(&mut pool);

    let (machine, mut context) = (machine_env(), Ctx::default());
    let (mut checked, mut instructions) = (0, 0);
    for _ in 0..cases {
        let bytes = &pool[random.random_range(..pool.len() - CASE_BYTES)..][..CASE_BYTES];
        let Ok(function) = Func::arbitrary_with_options(&mut Unstructured::new(bytes), &options)
        else {
            continue;
        };
        let settings = RegallocOptions::default();
        if let Ok(output) = regalloc2::run_with_ctx(&function, &machine, &settings, &mut context) {
            let mut checker = Checker::new(&function, &machine);
            checker.prepare(output);
            checker.run().map_err(|errors| format!("{errors:?}"))?;
            checked += 1;
            instructions += function.num_insts();
        }
    }
    println!(r#"{{"cases": {checked}, "instructions": {instructions}}}"#);
    Ok(())
}
