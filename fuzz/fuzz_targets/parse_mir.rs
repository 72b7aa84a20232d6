//! The `.mir` reader gets raw bytes.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(ParseMir);
