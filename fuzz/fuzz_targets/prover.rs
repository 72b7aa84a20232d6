//! The prover is held against the interpreter, on what passes give and on corruptions of it.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(Prover);
