//! Comparing worlds whose stores were split, merged, reordered or dropped.

use super::Judge;
use crate::prover::terms::{Range, Term};
use phizz_ir::Width;
use rustc_hash::FxHashMap;

/// How many stores on each side are compared.
const MOST_STORES: usize = 256;

/// One byte that a store wrote, and no later store plainly overwrote.
#[derive(Clone, Copy)]
struct Byte {
    range: Range,
    value: Term,
    /// Where in `value` it is.
    index: u32,
}

type Stores = Vec<(Range, Term)>;

impl Judge {
    /// Both must write the same bytes, and in the same order wherever two could be one.
    pub(super) fn refines_by_bytes(&mut self, source: Term, target: Term) -> bool {
        let Some(([ours, mut theirs], [before, their_before])) = self.stores_apart(source, target)
        else {
            return false;
        };
        if !self.refines(before, their_before) {
            return false;
        }
        // A store that the source makes has a defined address, which only it can refine.
        for (range, _) in &mut theirs {
            if ours.iter().all(|(known, _)| known.base != range.base)
                && let Some((known, _)) = ours.iter().find(|it| {
                    self.refines(it.0.base, range.base) && self.is_one_place(it.0.base, range.base)
                })
            {
                range.base = known.base;
            }
        }
        let (ours, theirs) = (last_writes(&ours), last_writes(&theirs));
        let places: FxHashMap<_, _> = theirs
            .iter()
            .zip(0..)
            .map(|(byte, at)| ((byte.range.base, byte.range.offset), at))
            .collect();
        let matched =
            ours.iter().map(|byte| places.get(&(byte.range.base, byte.range.offset)).copied());
        let Some(matched) = matched.collect::<Option<Vec<usize>>>() else { return false };
        let keeps_order = |later: usize| {
            (later + 1..ours.len()).all(|earlier| {
                matched[later] < matched[earlier]
                    || self.terms.are_apart(ours[later].range, ours[earlier].range)
            })
        };
        ours.len() == theirs.len()
            && (0..ours.len()).all(keeps_order)
            && ours.iter().zip(matched).all(|(&ours, at)| {
                let [ours, theirs] = [ours, theirs[at]]
                    .map(|byte| self.terms.extract(byte.value, 8 * byte.index, Width::of(8)));
                self.refines(ours, theirs)
            })
    }

    /// The stores that lead to each world since they parted, latest first, and the worlds before.
    pub(super) fn stores_apart(
        &mut self,
        source: Term,
        target: Term,
    ) -> Option<([Stores; 2], [Term; 2])> {
        let (mut stores, mut worlds) = ([Stores::new(), Stores::new()], [source, target]);
        while worlds[0] != worlds[1] {
            // The newer term cannot be an ancestor of the older.
            let newer = usize::from(worlds[1] > worlds[0]);
            let undone = [newer, 1 - newer]
                .into_iter()
                .find_map(|side| Some((side, self.terms.last_store(worlds[side])?)));
            let Some((side, (before, range, value))) = undone else { break };
            worlds[side] = before;
            stores[side].push((range, value));
            if stores[side].len() > MOST_STORES {
                return None;
            }
        }
        (worlds != [source, target]).then_some((stores, worlds))
    }
}

/// The bytes of `stores`, latest first.
fn last_writes(stores: &Stores) -> Vec<Byte> {
    let mut seen = rustc_hash::FxHashSet::default();
    let bytes = stores.iter().flat_map(|&(range, value)| {
        (0..range.bytes).map(move |index| Byte { range: range.byte(index), value, index })
    });
    bytes.filter(|byte| seen.insert((byte.range.base, byte.range.offset))).collect()
}
