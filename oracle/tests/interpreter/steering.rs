//! The search for inputs.

use phizz_oracle::interpreter::{Image, Interpreter, Steering};

#[test]
fn it_reaches_blocks_that_chance_would_not() {
    let module = super::module(
        "declare @next() -> i32
        function @f(%p: ptr, %key: i64) -> i32 {
          slot0 = size 8
          %is_key = icmp.eq %key, 0x123456789abc
          branch_unless %is_key, fail
        header:
          %field = ptradd %p, 6
          %magic: i16 = load %field align 1
          store slot0, %magic
          %again: i16 = load slot0
          %is_magic = icmp.eq %again, 0x7a7a
          branch_unless %is_magic, fail
        body:
          %token = call @next() unwind pad
          %biased = sub %token, 1000
          switch %biased, fail, [17, one], [90000, two]
        one:
          return 1
        two:
          return 2
        pad:
          %exception, %selector = landing_pad cleanup
          resume %exception, %selector
        fail:
          return 0
        }",
    );
    let (function, mut steering, mut inputs) =
        (&module.functions[0], Steering::default(), Vec::new());
    steering.explore(
        &mut Interpreter::default(),
        &Image::new(&module.symbols),
        function,
        0,
        &mut inputs,
    );
    let edges: usize = function.blocks().map(|block| function.successors(block).len()).sum();
    assert_eq!(steering.coverage.edges(), edges);
    assert!(inputs.len() <= edges + 4);
}
