//! The regression corpus.

use phizz_harness::{Campaign, CaseFile, Engine};
use std::num::NonZeroUsize;
use std::sync::Arc;

/// Each `.pz` case, with its path.
pub fn cases() -> Vec<(String, Arc<CaseFile>)> {
    let entries = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpus"))
        .sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: std::path::PathBuf| {
        let (name, text) = (path.display().to_string(), std::fs::read_to_string(path).unwrap());
        assert!(text.starts_with("; "), "{name} should open with a line on what it guards");
        let file =
            CaseFile::parse(&text).unwrap_or_else(|error| panic!("{}", error.render(&name, &text)));
        (name, Arc::new(file))
    };
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "pz"))
        .map(read)
        .collect()
}

#[test]
fn every_case_of_the_engine_replays() {
    let campaign = Campaign { jobs: NonZeroUsize::MIN, ..Campaign::new(Engine) };
    let (cases, mut problems) = (cases(), Vec::new());
    assert!(!cases.is_empty());
    for (name, file) in cases.iter().filter(|(_, file)| file.subject() == Engine::NAME) {
        let replayed =
            campaign.replay(name, file).unwrap_or_else(|error| panic!("{name}: {error}"));
        let findings = replayed
            .findings
            .iter()
            .filter(|finding| !finding.known)
            .map(|finding| finding.failure.to_string());
        problems.extend(
            findings
                .chain(replayed.surprises)
                .chain(replayed.skipped)
                .map(|problem| format!("{name}: {problem}")),
        );
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
