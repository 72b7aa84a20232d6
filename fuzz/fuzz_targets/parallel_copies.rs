//! Loops of PHIs that permute their values go through the passes.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(ParallelCopies);
