//! Tests of the IR through its public interface.

mod arithmetic;
mod editing;
mod operands;
mod printing;
mod reading;
mod round_trip;
mod toy;
mod undefined_bits;
