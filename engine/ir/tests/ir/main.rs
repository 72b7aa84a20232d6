//! Tests of the IR through its public interface.

mod round_trip;
