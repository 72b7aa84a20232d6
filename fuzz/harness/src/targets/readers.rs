//! The readers on raw bytes. They may refuse anything, but must not panic, and a well-formed
//! function that comes out of one must survive being printed and read back.

use super::Crash;
use crate::CaseFile;
use crate::check::panics::{self, Panic};
use crate::check::reread;
use phizz_ir::{Module, SourceError};
use phizz_llvm::mir::{File, Machines, Pair};
use phizz_oracle::verifier::{Verifier, verify_symbols};

pub(super) type Reader = fn(&str) -> Result<Module, SourceError>;

pub(super) fn pz(text: &str) -> Result<Module, SourceError> {
    CaseFile::parse(text).map(|file| file.module)
}

pub(super) fn ll(text: &str) -> Result<Module, SourceError> {
    phizz_llvm::read(text).map(|imported| imported.module)
}

/// Machine IR is lowered in pairs, so each function is paired with itself. It makes no module.
pub(super) fn mir(text: &str) -> Result<Module, SourceError> {
    let file = File::read(text)?;
    for document in &file.functions {
        let parsed = document.parse()?;
        if let Ok(machine) = file.machine(Machines::built_in()) {
            let mut pair = Pair::new(machine, &parsed, &parsed);
            pair.for_proof().for_each(drop);
            _ = pair.for_search();
        }
    }
    Ok(Module::default())
}

pub(super) fn target_file(text: &str) -> Result<Module, SourceError> {
    Machines::built_in().clone().add(text).map(|_| Module::default())
}

pub(super) fn check(reader: Reader, bytes: &[u8]) -> Result<(), Crash> {
    let text = String::from_utf8_lossy(bytes);
    let Err(first) = complaint(reader, &text) else { return Ok(()) };
    let same = |text: &str| {
        complaint(reader, text).is_err_and(|again| again.lines().next() == first.lines().next())
    };
    let text = shorten(text.split_inclusive('\n').collect(), same);
    let text = shorten(text.split_inclusive(|_| true).collect(), same);
    Err(Crash::Text { message: complaint(reader, &text).err().unwrap_or(first), text })
}

/// The first line of a complaint tells it from others.
fn complaint(reader: Reader, text: &str) -> Result<(), String> {
    panics::catch(|| read_and_print(reader, text)).unwrap_or_else(|panic| match panic {
        Panic::Runaway => Err("a function grows without end".to_owned()),
        Panic::Other { location, message } => Err(format!("panic at {location}\n{message}")),
    })
}

fn read_and_print(reader: Reader, text: &str) -> Result<(), String> {
    let Ok(module) = reader(text).map_err(|error| error.render("input", text)) else {
        return Ok(());
    };
    _ = module.to_string();
    let (mut verifier, symbols_hold) = (Verifier::default(), verify_symbols(&module).is_ok());
    let all_hold =
        module.functions.iter().all(|function| verifier.verify(&module.symbols, function).is_ok());
    match module.functions.as_slice() {
        [function] if symbols_hold && all_hold => reread(&module.symbols, function)
            .map(drop)
            .map_err(|why| format!("no round trip\n{why}")),
        _ if symbols_hold && all_hold => pz(&module.to_string())
            .map(drop)
            .map_err(|error| format!("no round trip\n{}", error.message)),
        _ => Ok(()),
    }
}

/// Deletes ever shorter runs of `pieces`, so long as the rest `fails`.
fn shorten(mut pieces: Vec<&str>, fails: impl Fn(&str) -> bool) -> String {
    let mut length = pieces.len();
    while length > 1 {
        length = length.div_ceil(2);
        for start in (0..pieces.len()).step_by(length).rev() {
            let rest = [&pieces[..start], &pieces[pieces.len().min(start + length)..]].concat();
            if fails(&rest.concat()) {
                pieces = rest;
            }
        }
    }
    pieces.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_comes_with_the_shortest_text_that_shows_it() {
        let reader: Reader =
            |text| if text.contains("é!") { panic!("no accents") } else { pz(text) };
        let Err(Crash::Text { message, text }) = check(reader, "one\ncafé! two\nthree".as_bytes())
        else {
            panic!("no crash")
        };
        assert_eq!((text.as_str(), message.lines().last()), ("é!", Some("no accents")));
    }
}
