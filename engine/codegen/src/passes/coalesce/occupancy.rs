//! Which value a group of registers holds at each point.
//!
//! One big group often takes in thousands of small ones. Keeping it as one sorted list would move
//! the whole list each time, so it is kept as a few whose lengths fall geometrically.

use crate::analysis::Point;
use phizz_ir::VReg;

/// A value, by the register and the point where it first appears.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    pub reg: VReg,
    pub born: Point,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub start: Point,
    pub end: Point,
    pub value: Value,
}

/// How two groups stand to each other, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    None,
    EqualValues,
    Conflict,
}

/// A chain of lists, from the shortest to the longest. Each is sorted and disjoint, and where two
/// overlap they have the same value.
#[derive(Clone, Copy)]
pub struct Occupancy(u32);

#[derive(Default)]
struct List {
    spans: Vec<Span>,
    longer: Option<Occupancy>,
}

/// The lists of every group. Their memory serves one function after another.
#[derive(Default)]
pub struct Occupancies {
    lists: Vec<List>,
    /// The lists that are not in use.
    spare: Vec<Occupancy>,
    /// How many have been in use since they were last cleared.
    used: u32,
    chain: Vec<Occupancy>,
}

impl Occupancies {
    pub fn clear(&mut self) {
        self.spare.clear();
        self.used = 0;
    }

    fn spans(&self, list: Occupancy) -> &[Span] {
        &self.lists[list.0 as usize].spans
    }

    fn chain(&self, first: Occupancy) -> impl Iterator<Item = Occupancy> {
        std::iter::successors(Some(first), |list| self.lists[list.0 as usize].longer)
    }

    /// An occupancy of `spans`, which are in order.
    pub fn add(&mut self, spans: impl Iterator<Item = Span>) -> Occupancy {
        let new = self.spare.pop().unwrap_or_else(|| {
            self.used += 1;
            self.lists.resize_with(self.lists.len().max(self.used as usize), List::default);
            Occupancy(self.used - 1)
        });
        let list = &mut self.lists[new.0 as usize];
        list.longer = None;
        list.spans.clear();
        list.spans.extend(spans);
        new
    }

    pub fn overlap(&self, a: Occupancy, b: Occupancy) -> Overlap {
        let mut worst = Overlap::None;
        for ours in self.chain(a) {
            for theirs in self.chain(b) {
                worst = worst.max(overlap(self.spans(ours), self.spans(theirs)));
                if worst == Overlap::Conflict {
                    return worst;
                }
            }
        }
        worst
    }

    /// Both groups, which must not conflict.
    pub fn join(&mut self, a: Occupancy, b: Occupancy) -> Occupancy {
        let mut chain = std::mem::take(&mut self.chain);
        chain.extend(self.chain(a).chain(self.chain(b)));
        chain.sort_by_key(|&list| self.spans(list).len());
        chain.dedup_by(|longer, shorter| {
            let [long, short] =
                (self.lists.get_disjoint_mut([longer.0, shorter.0].map(|at| at as usize)))
                    .expect("no list is in two chains");
            let is_near = long.spans.len() <= 2 * short.spans.len() + 16;
            if is_near {
                merge(&mut long.spans, &short.spans);
                self.spare.push(std::mem::replace(shorter, *longer));
            }
            is_near
        });
        let mut first = None;
        while let Some(list) = chain.pop() {
            self.lists[list.0 as usize].longer = first.replace(list);
        }
        self.chain = chain;
        first.expect("a chain has a list")
    }
}

fn overlap(a: &[Span], b: &[Span]) -> Overlap {
    let (short, mut long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let mut worst = Overlap::None;
    for span in short {
        long = &long[long.partition_point(|other| other.end <= span.start)..];
        for other in long.iter().take_while(|other| other.start < span.end) {
            if other.value != span.value {
                return Overlap::Conflict;
            }
            worst = Overlap::EqualValues;
        }
    }
    worst
}

/// Adds `more` to `list`, working from the back so that no room is needed besides.
fn merge(list: &mut Vec<Span>, more: &[Span]) {
    let mut left = list.len();
    list.extend_from_slice(more);
    for (index, &span) in more.iter().enumerate().rev() {
        while left > 0 && list[left - 1].start > span.start {
            left -= 1;
            list[left + index + 1] = list[left];
        }
        list[left + index] = span;
    }
    list.dedup_by(|later, earlier| {
        let is_joined = later.start <= earlier.end && later.value == earlier.value;
        if is_joined {
            earlier.end = earlier.end.max(later.end);
        }
        is_joined
    });
}
