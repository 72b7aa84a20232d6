//! Which value a group of registers holds at each point.
//!
//! One big group often takes in thousands of small ones. Keeping it as one sorted list would move
//! the whole list each time, so it is kept as a few whose lengths fall geometrically.

use crate::analysis::Point;
use phizz_ir::VReg;
use smallvec::SmallVec;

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

/// Each list is sorted and disjoint. Where two lists overlap they have the same value.
#[derive(Clone, Default)]
pub struct Occupancy {
    lists: SmallVec<[Vec<Span>; 1]>,
}

impl FromIterator<Span> for Occupancy {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        Self { lists: smallvec::smallvec![spans.into_iter().collect()] }
    }
}

impl Occupancy {
    pub fn overlap(&self, other: &Self) -> Overlap {
        let mut worst = Overlap::None;
        for (ours, theirs) in
            self.lists.iter().flat_map(|a| other.lists.iter().map(move |b| (a, b)))
        {
            let (short, mut long) =
                if ours.len() < theirs.len() { (ours, &theirs[..]) } else { (theirs, &ours[..]) };
            for span in short {
                long = &long[long.partition_point(|other| other.end <= span.start)..];
                for other in long.iter().take_while(|other| other.start < span.end) {
                    if other.value != span.value {
                        return Overlap::Conflict;
                    }
                    worst = Overlap::EqualValues;
                }
            }
        }
        worst
    }

    /// Both groups, which must not conflict.
    pub fn join(mut self, other: Self) -> Self {
        self.lists.extend(other.lists);
        self.lists.sort_by_key(Vec::len);
        let mut lists = SmallVec::<[Vec<Span>; 1]>::new();
        for mut list in self.lists {
            if let Some(shorter) =
                lists.last().filter(|shorter| list.len() <= 2 * shorter.len() + 16)
            {
                list.extend_from_slice(shorter);
                lists.pop();
                merge(&mut list);
            }
            lists.push(list);
        }
        Self { lists }
    }
}

/// Makes one list of two that stand end to end.
fn merge(list: &mut Vec<Span>) {
    list.sort_by_key(|span| span.start);
    list.dedup_by(|later, earlier| {
        let is_joined = later.start <= earlier.end && later.value == earlier.value;
        if is_joined {
            earlier.end = earlier.end.max(later.end);
        }
        is_joined
    });
}
