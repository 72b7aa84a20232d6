//! Generated functions go through one pass; `PHIZZ_PASSES` says which, or else the input does.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(EachPass);
