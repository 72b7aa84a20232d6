//! The generator keeps its promises, and the shapes that it reaches are measured rightly.

mod flow;
mod promises;
mod reach;
mod shapes;

use phizz_harness::generator::{Choices, Generated, Generator, Settings};

/// Calls `inspect` on the first `count` cases of `seed`.
fn for_each_case(seed: u64, count: u64, settings: Settings, mut inspect: impl FnMut(&Generated)) {
    let mut generator = Generator::default();
    for case in 0..count {
        let generated = generator.generate(&mut Choices::seeded(seed, case), &settings);
        inspect(&generated);
        generator.recycle(generated);
    }
}
