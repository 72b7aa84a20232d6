use phizz_ir::target::toy;
use phizz_ir::text::{Document, parse_document, print_document};

/// These are written exactly as they are printed, so they pin every spelling.
pub const SAMPLES: [&str; 3] = [
    include_str!("samples/generic.pz"),
    include_str!("samples/machine.pz"),
    include_str!("samples/malformed.pz"),
];

#[track_caller]
pub fn read(text: &str) -> Document {
    parse_document(text, &[toy()]).unwrap_or_else(|error| panic!("{}", error.render("test", text)))
}

pub fn write(document: &Document) -> String {
    let functions: Vec<_> = document.module.functions.iter().collect();
    let directives: Vec<_> = document.directives.iter().map(|d| (&*d.key, &*d.value)).collect();
    print_document(&document.module.symbols, &functions, &directives)
}

#[test]
fn samples_print_as_they_are_written() {
    for sample in SAMPLES {
        let printed = write(&read(sample));
        for (ours, theirs) in printed.lines().zip(sample.lines()) {
            assert_eq!(ours, theirs);
        }
        assert_eq!(printed.lines().count(), sample.lines().count());
    }
}
