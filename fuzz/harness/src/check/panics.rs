//! Turns a subject's panics into values, without a word on standard error.

use phizz_ir::Runaway;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

pub(crate) enum Panic {
    /// The function outgrew its limit.
    Runaway,
    Other {
        location: String,
        message: String,
    },
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static CAUGHT: RefCell<(String, String)> = RefCell::default();
}

pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    // Only the hook is told where a panic came from. Every other panic goes to the earlier hook.
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CATCHING.get() {
                return earlier(info);
            }
            let location = info.location().map(ToString::to_string).unwrap_or_default();
            CAUGHT.set((location, info.payload_as_str().unwrap_or("the pass panicked").to_owned()));
        }));
    });

    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    result.map_err(|payload| {
        let (location, message) = CAUGHT.take();
        if payload.is::<Runaway>() { Panic::Runaway } else { Panic::Other { location, message } }
    })
}
