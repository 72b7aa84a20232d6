//! Tells the targets which fuzzer they are built for. Both set `cfg(fuzzing)`.

use std::env::var_os;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(fuzzing, libfuzzer, honggfuzz)");
    println!("cargo::rerun-if-env-changed=CARGO_HONGGFUZZ_BUILD_VERSION");
    if var_os("CARGO_CFG_FUZZING").is_some() {
        let is_honggfuzz = var_os("CARGO_HONGGFUZZ_BUILD_VERSION").is_some();
        println!("cargo::rustc-cfg={}", if is_honggfuzz { "honggfuzz" } else { "libfuzzer" });
    }
}
