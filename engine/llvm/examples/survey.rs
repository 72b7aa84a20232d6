//! Reads `.ll` files, verifies every function, and lists what could not be read.

use phizz_oracle::verifier::{Verifier, verify_symbols};
use std::process::ExitCode;
use std::time::{Duration, Instant};

fn main() -> std::io::Result<ExitCode> {
    let (mut functions, mut skipped, mut faults, mut bytes) = (0, 0, 0, 0);
    let mut reading = Duration::ZERO;
    let mut verifier = Verifier::default();
    for path in std::env::args().skip(1) {
        let text = std::fs::read_to_string(&path)?;
        let start = Instant::now();
        let imported = phizz_llvm::read(&text);
        reading += start.elapsed();
        bytes += text.len();
        let Ok(imported) = imported.inspect_err(|it| println!("{}", it.render(&path, &text)))
        else {
            faults += 1;
            continue;
        };
        imported.skipped.iter().for_each(|it| println!("{path}: {}: {}", it.function, it.reason));
        imported.omitted.iter().for_each(|it| println!("{path}: {}: {}", it.item, it.reason));
        let symbols = &imported.module.symbols;
        let verdicts =
            imported.module.functions.iter().map(|function| {
                (symbols.name(function.symbol), verifier.verify(symbols, function))
            });
        for (name, verdict) in verdicts.chain([("symbols", verify_symbols(&imported.module))]) {
            if let Err(violation) = verdict {
                println!("{path}: {name}: {violation}");
                faults += 1;
            }
        }
        functions += imported.module.functions.len();
        skipped += imported.skipped.len();
    }
    println!("{functions} functions read, {skipped} skipped, {faults} faults");
    println!("{bytes} bytes in {reading:.2?}");
    Ok(ExitCode::from(u8::from(faults > 0)))
}
