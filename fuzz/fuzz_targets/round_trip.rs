//! Generated cases are printed and read back, as a file and after every pass.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(RoundTrip);
