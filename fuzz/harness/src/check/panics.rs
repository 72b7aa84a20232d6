//! Turns a subject's panics into values, without a word on standard error.

use phizz_ir::Runaway;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, Location};
use std::path::Path;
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

/// A place in a dependency has an absolute path, which says nothing on another machine. It is cut
/// down to start at the crate's folder.
fn portable(location: &Location<'_>) -> String {
    format!("{}:{}:{}", within_crate(location.file()), location.line(), location.column())
}

fn within_crate(file: &str) -> String {
    if Path::new(file).is_relative() {
        return file.to_owned();
    }
    let parts: Vec<&str> = file.split(['/', '\\']).collect();
    let sources = parts.iter().rposition(|&part| part == "src").unwrap_or(parts.len() - 1);
    parts[sources.saturating_sub(1)..].join("/")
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
            let location = info.location().map(portable).unwrap_or_default();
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

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn a_place_does_not_depend_on_the_machine() {
        for (file, place) in [
            ("/home/a/.cargo/registry/src/index/dep-1.2.3/src/x/y.rs", "dep-1.2.3/src/x/y.rs"),
            ("/rustc/0123abc/library/core/src/option.rs", "core/src/option.rs"),
            ("/home/a/mine/examples/pass.rs", "examples/pass.rs"),
            ("engine/ir/src/op.rs", "engine/ir/src/op.rs"),
        ] {
            assert_eq!(super::within_crate(file), place);
        }
    }
}
