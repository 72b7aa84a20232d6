//! Where the PHI eliminators put their copies, and how many they need.

use crate::support::Compiled;
use phizz_ir::Opcode;

const COUNTER: &str = "function @f(%n: i32) -> i32 {
    entry: jump loop
    loop: %i = phi [%n, entry], [%next, loop]
      %next = sub %i, 1
      %again = icmp.ne %next, 0
      branch_if %again, loop
    done: return RESULT
    }";

const SWAP: &str = "function @f(%x: i32, %y: i32, %c: i1) -> i32 {
    entry: jump loop
    loop: %a = phi [%x, entry], [%b, loop]
      %b = phi [%y, entry], [%a, loop]
      branch_if %c, done
    latch: unreachable
    done: return %a
    }";

#[test]
fn a_plain_counter_needs_no_copy() {
    let text = COUNTER.replace("RESULT", "%next");
    let copies = |pass| Compiled::new(&text, &[pass], &[]).count_of(Opcode::Copy);
    assert_eq!((copies("phi-elim"), copies("strong-phi-elim")), (3, 0));
}

#[test]
fn a_counter_that_is_read_after_its_loop_needs_one() {
    let compiled = Compiled::new(&COUNTER.replace("RESULT", "%i"), &["strong-phi-elim"], &[]);
    assert_eq!(compiled.count_of(Opcode::Copy), 1);
}

#[test]
fn a_swap_goes_through_a_temporary() {
    let text = SWAP.replace(", loop]", ", latch]").replace("unreachable", "jump loop");
    let mut compiled = Compiled::new(&text, &["strong-phi-elim"], &[]);
    assert_eq!(compiled.counter("strong-phi-elim.cycle-broken"), 1);
    insta::assert_snapshot!(compiled.listing());
}

#[test]
fn auto_splits_only_where_the_source_is_needed_on_another_edge() {
    let text = "function @f(%a: i32, %b: i32, %c: i1) -> i32 {
        entry: branch_if %c, join
        other: %sum = add USED, 1
        join: %r = phi [%a, entry], [%sum, other]
          return %r
        }";
    let blocks = |used, mode| {
        let text = text.replace("USED", used);
        Compiled::new(&text, &["phi-elim"], &[("phi-split", mode)]).function().blocks().count()
    };
    assert_eq!([blocks("%a", "auto"), blocks("%b", "auto")], [4, 3]);
    assert_eq!([blocks("%b", "all"), blocks("%a", "never")], [4, 3]);
}

#[test]
fn identical_phis_do_not_share_a_copy_that_an_early_exit_skips() {
    let text = "declare @g()
        declare @personality(...) -> i32
        function @f(%a: i32) -> i32 personality @personality {
        entry: call @g() unwind pad
        done: %x = phi [%a, entry]
          %y = phi [%a, entry]
          %sum = add %x, %y
          return %sum
        pad: %z = phi [%a, entry]
          %exception, %selector = landing_pad cleanup
          return %z
        }";
    let mut compiled = Compiled::new(text, &["phi-elim"], &[]);
    assert_eq!(compiled.counter("phi-elim.shared-in-block"), 1);
    assert_eq!(compiled.counter("phi-elim.shared-across-blocks"), 0);
    insta::assert_snapshot!(compiled.listing());
}
