//! Generated functions go through whole pipelines.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(Pipeline);
