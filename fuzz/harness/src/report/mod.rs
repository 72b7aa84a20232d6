//! Findings and cases explained: in the terminal, and as pages. `docs/reports.md` describes both.

mod diff;
mod exhibit;
mod journal;
mod page;
mod story;
mod suspect;
mod terminal;

pub use exhibit::Exhibit;

use crate::{Campaign, CheckError, Finding, Given, PlanError, StoreError, Summary, whole_file};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use story::Story;

impl Campaign {
    /// A page that shows one function of a well-formed file pass by pass: the first with a
    /// finding, or else the file's entry. `only` names the one function to look at.
    pub fn report(&self, given: &Given, only: Option<&str>) -> Result<String, PlanError> {
        self.subject.validate(&given.plan)?;
        let module = &given.file.module;
        let missing = |what: String| PlanError(format!("{} has no function{what}", given.name));
        let shown = match only {
            Some(name) => module.function(name).ok_or_else(|| missing(format!(" `@{name}`")))?,
            None => given.file.entry().ok_or_else(|| missing(String::new()))?,
        };
        let (mut guard, mut bench, mut clean) = (self.guard(), Default::default(), None);
        for (number, function) in (0..).zip(&module.functions) {
            let is_shown = function.symbol == shown.symbol;
            if only.is_some() && !is_shown {
                continue;
            }
            for case in given.cases(number, &*self.subject, &mut bench).into_iter().map(Arc::new) {
                match guard.check(&case, self.checks.with_metamorphic(true)) {
                    Err(CheckError::Failed(failure)) => {
                        let case = Arc::unwrap_or_clone(case);
                        return Ok(self.page(&Finding::new(
                            &*self.subject,
                            case,
                            *failure,
                            given.name.clone(),
                        )));
                    }
                    verdict if is_shown && clean.is_none() => clean = Some((case, verdict.err())),
                    _ => {}
                }
            }
        }
        let (case, obstacle) = clean.expect("every function has a plan");
        let story = Story::of_case(&mut guard, &case);
        Ok(page::of_case(&story, &given.name, obstacle.map(|obstacle| obstacle.to_string())))
    }

    /// The page that explains `finding`.
    pub fn page(&self, finding: &Finding) -> String {
        page::of_finding(&Story::of_finding(&mut self.guard(), finding), finding)
    }

    /// Saves the page of a saved finding beside its case file, unless it is there.
    pub(crate) fn save_page(&self, finding: &Finding) -> Result<(), StoreError> {
        let Some(path) = finding.page_file().filter(|path| !path.exists()) else { return Ok(()) };
        write_page(&path, &self.page(finding)).map(drop)
    }
}

impl Finding {
    /// Where the page of a saved finding goes.
    pub fn page_file(&self) -> Option<PathBuf> {
        Some(self.file.as_ref()?.with_extension("html"))
    }
}

impl Summary {
    /// A page that lists the findings and the coverage. `path` is where it will be saved, which its
    /// links are relative to.
    pub fn index_page(&self, title: &str, path: &Path) -> String {
        page::index(self, title, path.parent().unwrap_or(Path::new("")))
    }

    /// Saves the index page in `folder`: as `index.html`, or else under the next free number.
    pub fn save_index_page(&self, title: &str, folder: &Path) -> Result<PathBuf, StoreError> {
        let (mut path, mut number) = (folder.join("index.html"), 1);
        let text = self.index_page(title, &path);
        while !write_page(&path, &text)? {
            number += 1;
            path = folder.join(format!("index-{number}.html"));
        }
        Ok(path)
    }
}

/// Says whether the name was free.
fn write_page(path: &Path, text: &str) -> Result<bool, StoreError> {
    match whole_file::create(path, text.as_bytes()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(source) => Err(StoreError { path: path.to_owned(), source }),
    }
}
