//! The inputs are `.pz` and `.ll` files, which libFuzzer mutates and crosses over as IR.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(MutateIr);

#[cfg(libfuzzer)]
mod mutation {
    use phizz_harness::targets::{cross_over_seeds, mutate_seed};

    /// Puts `text` in `buffer` if it fits, and gives its length.
    fn put(text: &str, buffer: &mut [u8]) -> Option<usize> {
        buffer.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(text.len())
    }

    libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
        put(&mutate_seed(&data[..size], seed.into()), &mut data[..max_size])
            .unwrap_or(size.min(max_size))
    });

    libfuzzer_sys::fuzz_crossover!(|host: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
        cross_over_seeds(host, donor, seed.into()).and_then(|child| put(&child, out)).unwrap_or(0)
    });
}
