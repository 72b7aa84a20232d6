//! The steps that `runtime.c` follows, and what it means when one does not hold.

use phizz_ir::{EntityRef, Symbol, Symbols, Type};
use phizz_oracle::interpreter::{Datum, Typed};
use std::ops::Range;

/// The memory that the runtime maps for invented pointers to point into.
pub const ARENA: Range<u64> = 0x10_0000_0000..0x10_0000_0000 + (1 << 24);
/// How many words of arguments or results the runtime can hold.
pub const CELLS: usize = 4096;
pub const CELL_BYTES: u64 = 8;

/// `runtime.c` has these in the same order, and says what each does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    Begin,
    Store,
    Watch,
    Enter,
    Calls,
    Returns,
    Unwinds,
    Traps,
    Check,
    CheckNan,
    Unchanged,
    Return,
    Throw,
    Leave,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Anchor {
    Zero,
    Cells,
    Address,
    Pointer,
}

/// A number or an address, as the runtime can work it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub anchor: Anchor,
    pub index: u32,
    pub offset: u64,
}

impl Term {
    pub const ZERO: Self = Self::number(0);

    pub const fn number(offset: u64) -> Self {
        Self { anchor: Anchor::Zero, index: 0, offset }
    }

    pub const fn cell(index: usize) -> Self {
        Self { anchor: Anchor::Cells, index: 0, offset: index as u64 * CELL_BYTES }
    }

    /// A case's addresses are those of its symbols, and then that of the function that calls it.
    pub const fn address(index: usize, offset: u64) -> Self {
        Self { anchor: Anchor::Address, index: index as u32, offset }
    }

    fn describe(self, symbols: &Symbols) -> String {
        let Self { anchor, index, offset } = self;
        match anchor {
            Anchor::Zero | Anchor::Cells => format!("{offset:#x}"),
            Anchor::Address => format!("{}+{offset}", name(symbols, index.into())),
            Anchor::Pointer => {
                format!("the stack address in argument word {index}{:+}", offset as i64)
            }
        }
    }
}

/// What a check is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Other,
    /// One word of the result with this index.
    Result(usize, Type, Half),
    /// One word of the argument with this index.
    Argument(usize, Type, Half),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Lower,
    Upper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub action: Action,
    pub place: Term,
    pub value: Term,
    pub mask: u64,
    pub topic: Topic,
}

impl Step {
    pub const fn of(action: Action) -> Self {
        Self { action, place: Term::ZERO, value: Term::ZERO, mask: 0, topic: Topic::Other }
    }

    /// Appends the bytes of a `struct step`. Every machine that runs one is little-endian.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let head = |term: Term| term.anchor as u64 | u64::from(term.index) << 32;
        let Self { action, place, value, mask, .. } = *self;
        for word in [action as u64, head(place), place.offset, head(value), value.offset, mask] {
            out.extend_from_slice(&word.to_le_bytes());
        }
    }

    /// The initializer of a `struct step`.
    pub fn in_c(&self) -> String {
        let term = |Term { anchor, index, offset }| format!("{{{anchor}, {index}, {offset:#x}}}");
        format!("{{{}, {}, {}, {:#x}}}", self.action, term(self.place), term(self.value), self.mask)
    }
}

fn name(symbols: &Symbols, index: u64) -> String {
    let symbol = symbols.iter().nth(index as usize).map(|_| Symbol::new(index as usize));
    symbol.map_or("another case's function".into(), |it| {
        format!("@{}", symbols.name(it).escape_debug())
    })
}

/// What a run should have done at its last step, and what it did, given the runtime's `report`.
pub fn explain(steps: &[Step], report: &str, symbols: &Symbols) -> [String; 2] {
    let (step, before) = steps.split_last().expect("a step failed");
    let is_event = |step: &&Step| {
        matches!(step.action, Action::Calls | Action::Returns | Action::Unwinds | Action::Traps)
    };
    let event = steps.iter().rfind(is_event).map_or("starts".into(), |event| match event.action {
        Action::Calls => format!("calls {}", name(symbols, event.value.offset)),
        action => action.to_string().to_lowercase(),
    });
    let last_word = report.rsplit(' ').next().unwrap_or_default();
    let found =
        report.starts_with("expected").then(|| u64::from_str_radix(&last_word[2..], 16).ok());
    let [expected, actual] = match (found.flatten(), step.action) {
        (Some(found), _) => {
            let expected = match (step.action, step.value.anchor) {
                (Action::CheckNan, _) => "NaN".into(),
                (_, Anchor::Zero) => step.show(step.value.offset),
                _ => step.value.describe(symbols),
            };
            [expected, step.show(found)].map(|value| step.sentence(&event, &value, symbols))
        }
        (None, Action::Unchanged) => {
            let variable = name(symbols, step.place.index.into());
            [
                format!("{event} with the rest of {variable} unchanged"),
                format!("{report} of {variable}"),
            ]
        }
        _ if let Ok(number) = last_word.parse()
            && report.starts_with("calls") =>
        {
            [event, format!("calls {}", name(symbols, number))]
        }
        _ => [event, report.into()],
    };
    let replies =
        before.iter().filter(|step| matches!(step.action, Action::Return | Action::Throw)).count();
    let when = match replies {
        0 => String::new(),
        1 => "after 1 call, ".into(),
        count => format!("after {count} calls, "),
    };
    [expected, actual].map(|text| format!("{when}{text}"))
}

impl Step {
    fn show(&self, word: u64) -> String {
        match self.topic {
            Topic::Result(_, ty, _) | Topic::Argument(_, ty, _)
                if ty.bits() <= 64
                    && (self.action == Action::CheckNan
                        || u128::from(self.mask) == ty.width().mask()) =>
            {
                Typed { ty, datum: Datum::defined(word.into()) }.to_string()
            }
            _ if self.mask == u64::MAX => format!("{word:#x}"),
            _ => format!("{:#x} in the bits {:#x}", word & self.mask, self.mask),
        }
    }

    fn sentence(&self, event: &str, value: &str, symbols: &Symbols) -> String {
        let half = |ty: Type, half| match half {
            _ if ty.bits() <= 64 => "",
            Half::Lower => "the lower word of ",
            Half::Upper => "the upper word of ",
        };
        match self.topic {
            Topic::Result(0, ty, _) if ty.bits() <= 64 => format!("{event} {value}"),
            Topic::Result(index, ty, which) => {
                format!("{event} {value} as {}result {index}", half(ty, which))
            }
            Topic::Argument(index, ty, which) => {
                format!("{event} with {value} as {}argument {index}", half(ty, which))
            }
            Topic::Other => format!("{event} with {value} at {}", self.place.describe(symbols)),
        }
    }
}
