//! What one case is like. Each draws its own features and rates, since a shape that needs many
//! of one thing is rare in a blend of everything.

use super::{Choices, Features, Settings};
use phizz_ir::Type;

/// The fewest instructions that a case aims for.
const LEAST_SIZE: usize = 3;

/// The kinds of straight-line code.
#[derive(Clone, Copy)]
pub(super) enum Statement {
    /// An operation that keeps every bit of its inputs visible.
    Mix,
    Integer,
    /// Several integer operations that are selected as one.
    Idiom,
    /// What one of the instruction selector's rules matches.
    Rule,
    Float,
    Select,
    Copy,
    Memory,
    Call,
    Undefined,
    Opaque,
    Asm,
}

/// The decisions that hold for a whole case. A rate is a number of times in 16.
pub(super) struct Style {
    /// How many reachable instructions to aim for.
    pub size: usize,
    /// How many nodes the skeleton should have.
    pub nodes: usize,
    pub features: Features,
    /// The type of most values, of the first data parameter, and of the checksum.
    pub main: Type,
    /// The type of the tape's words.
    pub word: Type,
    /// The integer types in use, with repeats.
    pub integers: [Type; 4],
    /// The float types in use, with repeats.
    pub floats: [Type; 2],
    pub statements: [(usize, Statement); 12],
    /// Whether a checksum of values is threaded through the function and returned.
    pub checksum: bool,
    /// The rate of blocks with no statements.
    pub empty_blocks: usize,
    /// The rate of decisions that are computed in the predecessors.
    pub hoisting: usize,
    /// The most data PHIs that a block usually has.
    pub phis: usize,
    /// How many values a block may leave for the blocks below it to read.
    pub pressure: usize,
}

impl Style {
    pub fn draw(choices: &mut Choices, settings: &Settings) -> Self {
        let size = draw_size(choices, settings.size);
        let features = draw_features(choices, settings.features);
        let main = choices.pick(&[Type::I64, Type::I32]);
        let mut integers = [main; 4];
        let others = choices.below(4);
        integers[..others].fill_with(|| draw_integer(choices, features));
        let has_sinks = features.intersects(Features::MEMORY | Features::CALLS);
        Self {
            size,
            nodes: size / choices.pick(&[7, 6, 6, 7, 8, 9, 12, 20]),
            features,
            main,
            word: choices.pick(&[Type::I64, Type::I64, Type::I64, Type::I32]),
            integers,
            floats: [(); 2].map(|()| choices.pick(&[Type::F64, Type::F32])),
            statements: draw_statements(choices, features),
            checksum: !has_sinks || choices.chance(1, 4),
            empty_blocks: choices.pick(&[8, 4, 10, 13]),
            hoisting: choices.pick(&[0, 2, 4, 10]),
            phis: choices.pick(&[2, 3, 3, 4]),
            pressure: choices.pick(&[2, 0, 4, 8, 24]),
        }
    }

    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// `weight` if the case has `features`, and otherwise zero.
    #[inline]
    pub fn weight(&self, features: Features, weight: usize) -> usize {
        usize::from(self.has(features)) * weight
    }

    /// A type for a parameter, a result or a PHI. It is never a pointer.
    #[inline]
    pub fn data_type(&self, choices: &mut Choices) -> Type {
        if choices.chance(self.weight(Features::FLOATS, 1), 5) {
            choices.pick(&self.floats)
        } else {
            choices.pick(&self.integers)
        }
    }
}

/// A size whose mean is `mean`, with a long tail. Big means have a narrower spread, so that a few
/// cases already come close to them.
fn draw_size(choices: &mut Choices, mean: usize) -> usize {
    // Ranges in hundredths of the spread, with weights that make the mean one hundred.
    const RANGES: [(usize, (usize, usize)); 5] =
        [(49, (0, 40)), (90, (40, 100)), (49, (100, 200)), (11, (200, 500)), (1, (500, 2500))];
    let mean = mean.max(LEAST_SIZE);
    let spread = (mean - LEAST_SIZE).min(100 + mean / 5);
    let (least, most) = choices.weighted(&RANGES);
    mean - spread + (spread * choices.between(least, most) + 50) / 100
}

fn draw_features(choices: &mut Choices, allowed: Features) -> Features {
    let mut half = || Features::from_bits_truncate(choices.word());
    let (a, b, c) = (half(), half(), half());
    let some = choices.pick(&[a, a, a & b, a | b]);
    // Most hard shapes need these, so they are seldom left out.
    let staples = Features::LOOPS | Features::FALL_THROUGH | Features::MEMORY | Features::CALLS;
    let loops = if choices.chance(3, 4) { Features::LOOPS } else { Features::empty() };
    (allowed & (some | staples & c | loops)).usable()
}

fn draw_integer(choices: &mut Choices, features: Features) -> Type {
    let (odd, wide) =
        (features.contains(Features::ODD_INTEGERS), features.contains(Features::WIDE_INTEGERS));
    let usual = choices.pick(&[32, 64, 8, 16, 8, 16, 1]);
    let limit = if wide { 127 } else { 63 };
    let any = if odd { choices.between(2, limit) as u32 } else { usual };
    let bytes = if odd { any.next_multiple_of(8) } else { usual };
    Type::int(choices.weighted(&[(4, usual), (3, any), (1, bytes), (2 * usize::from(wide), 128)]))
}

fn draw_statements(choices: &mut Choices, features: Features) -> [(usize, Statement); 12] {
    let table = [
        (10, Features::empty(), Statement::Mix),
        (5, Features::empty(), Statement::Integer),
        (3, Features::empty(), Statement::Idiom),
        (3, Features::empty(), Statement::Rule),
        (5, Features::FLOATS, Statement::Float),
        (2, Features::empty(), Statement::Select),
        (2, Features::empty(), Statement::Copy),
        (4, Features::MEMORY, Statement::Memory),
        (1, Features::CALLS, Statement::Call),
        (1, Features::UNDEFINED_VALUES, Statement::Undefined),
        (2, Features::OPAQUE, Statement::Opaque),
        (1, Features::INLINE_ASM, Statement::Asm),
    ];
    let favourite = choices.below(table.len());
    let mut statements = table.map(|(weight, needs, statement)| {
        (weight * usize::from(features.contains(needs)), statement)
    });
    statements[favourite].0 *= 4;
    statements
}
