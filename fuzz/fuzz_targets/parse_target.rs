//! The reader of target files gets raw bytes.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(ParseTarget);
