//! Generated functions go through passes in any legal order.
#![cfg_attr(libfuzzer, no_main)]

phizz_fuzz::target!(PassOrders);
