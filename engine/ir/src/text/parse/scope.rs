//! The names of one function's registers or blocks, and the handles that they get.

use super::Result;
use super::cursor::Cursor;
use super::lexer::Kind;
use crate::text::words::digits_after;
use crate::{SourceError, Span};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// The highest number that a handle may have.
const MAX_NUMBER: u32 = u32::MAX - 1;
/// How many table entries a file may leave unused, besides one for each of its bytes.
const FREE_GAPS: usize = 1 << 18;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Name<'t> {
    /// `%17` or `bb5`, whose number is the handle.
    Number(u32),
    Text(Cow<'t, str>),
    /// The entry block, when it has no label.
    Unlabelled,
}

impl<'t> Cursor<'t> {
    /// Takes `prefix` and digits, if they are next.
    pub fn numbered(&mut self, prefix: &str) -> Result<Option<u32>> {
        let Some(digits) = digits_after(prefix, self.text()) else { return Ok(None) };
        let Some(number) = digits.parse().ok().filter(|&number| number <= MAX_NUMBER) else {
            return Err(self.error("this number is over the limit of 2^32 - 2"));
        };
        self.take();
        Ok(Some(number))
    }

    /// Takes a name, which is a number if it is `prefix` and digits.
    pub fn numbered_name(&mut self, prefix: &str) -> Result<Name<'t>> {
        match self.numbered(prefix)? {
            Some(number) => Ok(Name::Number(number)),
            None => self.name().map(Name::Text),
        }
    }

    pub fn block_name(&mut self) -> Result<Name<'t>> {
        match self.kind() {
            Kind::Word | Kind::Quoted => self.numbered_name("bb"),
            _ => Err(self.expected("a block")),
        }
    }
}

/// How much more memory a file may ask for than it spells out.
pub(super) struct Allowance(usize);

impl Allowance {
    pub fn for_text(text: &str) -> Self {
        Self(FREE_GAPS + text.len())
    }

    pub fn spend(&mut self, entries: usize) -> bool {
        self.0.checked_sub(entries).map(|left| self.0 = left).is_some()
    }
}

/// Names, indexed in order of appearance.
#[derive(Default)]
pub(super) struct Scope<'t> {
    indexes: FxHashMap<Name<'t>, usize>,
    /// Each name, and where it first stands.
    pub entries: Vec<(Name<'t>, Span)>,
    /// The handle of each name, once [`Scope::assign_handles`] has run.
    pub handles: Vec<usize>,
}

impl<'t> Scope<'t> {
    pub fn find(&self, name: &Name<'t>) -> Option<usize> {
        self.indexes.get(name).copied()
    }

    /// The index of `name`, which is added if it is new.
    pub fn intern(&mut self, name: Name<'t>, span: Span) -> usize {
        *self.indexes.entry(name).or_insert_with_key(|name| {
            self.entries.push((name.clone(), span));
            self.entries.len() - 1
        })
    }

    /// Gives each number itself as its handle, and the other names the lowest that are left.
    pub fn assign_handles(&mut self, allowance: &mut Allowance) -> Result<()> {
        let numbers = self.entries.iter().filter_map(|(name, span)| match name {
            Name::Number(number) => Some((*number as usize, span)),
            _ => None,
        });
        if let Some((highest, span)) = numbers.max_by_key(|&(number, _)| number)
            && !allowance.spend((highest + 1).saturating_sub(self.entries.len()))
        {
            let message = "this leaves too many lower numbers unused; use a smaller one, or a name";
            return Err(SourceError::new(span.clone(), message));
        }
        let mut next = 0;
        for (name, _) in &self.entries {
            self.handles.push(if let Name::Number(number) = name {
                *number as usize
            } else {
                while self.indexes.contains_key(&Name::Number(next)) {
                    next += 1;
                }
                next += 1;
                next as usize - 1
            });
        }
        Ok(())
    }

    /// One more than the highest handle.
    pub fn bound(&self) -> usize {
        self.handles.iter().max().map_or(0, |highest| highest + 1)
    }

    /// The names that are not numbers, with their handles.
    pub fn texts(&self) -> impl Iterator<Item = (usize, &str)> {
        self.handles.iter().zip(&self.entries).filter_map(|(&handle, (name, _))| match name {
            Name::Text(text) => Some((handle, &**text)),
            _ => None,
        })
    }
}
