//! The adapter raises no false alarm, and lets no corrupt allocation through.

mod corruption;

use phizz_harness::Tester;
use phizz_regalloc2::Regalloc2;

#[test]
fn ion_is_clean() {
    let summary = Tester::new(Regalloc2::default()).passes(["ion"]).run(200).unwrap();
    assert_eq!((summary.tally.cases, summary.skipped.len()), (200, 0));
}
