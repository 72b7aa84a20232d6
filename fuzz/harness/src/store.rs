//! Findings on disk.

use crate::{Finding, whole_file};
use std::hash::BuildHasher;
use std::io;
use std::path::{Path, PathBuf};

/// A file or folder that could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}", path.display())]
pub struct StoreError {
    pub(crate) path: PathBuf,
    pub(crate) source: io::Error,
}

/// A file that goes beside a saved finding, and shares its name.
#[derive(Clone, Debug)]
pub struct Attachment {
    /// How its name ends, without the dot.
    pub extension: &'static str,
    /// What it holds.
    pub text: String,
}

impl Finding {
    /// Saves `attachments` beside the saved case. One that is there already is left alone.
    pub fn attach(&mut self, attachments: Vec<Attachment>) -> Result<(), StoreError> {
        let Some(file) = &self.file else { return Ok(()) };
        for Attachment { extension, text } in attachments {
            let path = file.with_extension(extension);
            match whole_file::create(&path, text.as_bytes()) {
                Err(source) if source.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(StoreError { path, source });
                }
                _ => self.attachments.push(path),
            }
        }
        Ok(())
    }

    /// The reduced case as a file, which opens with what is wrong.
    pub fn print(&self, replay_as: Option<&Path>) -> String {
        let command = replay_as.map(|path| format!("Replay with: {}", self.replay_command(path)));
        self.case.print(
            &self.subject,
            &format!(
                "{}\nReduced from {}.\n{}",
                self.failure,
                self.origin,
                command.unwrap_or_default()
            ),
        )
    }

    /// The shell command, or else the call, that replays the case once it is saved at `path`.
    pub fn replay_command(&self, path: &Path) -> String {
        let path = path.to_string_lossy();
        let Some(flags) = &self.replay_flags else {
            return format!("tester.replay(&std::fs::read_to_string({path:?})?)");
        };
        let separator = path.starts_with('-').then_some("--");
        let words = flags.iter().map(String::as_str).chain(separator).chain([&*path]);
        format!("phizz replay {}", shlex::try_join(words).unwrap_or_default())
    }

    /// Saves the reduced case in `folder`, under a name that follows from its contents.
    pub fn save(&mut self, folder: &Path) -> Result<(), StoreError> {
        let identity = &self.failure.identity;
        let pass: String = identity.pass.chars().take(64).collect();
        let hash = rustc_hash::FxBuildHasher.hash_one(self.case.print(&self.subject, "")) as u32;
        let name = format!("{pass}-{}-{hash:08x}", identity.kind);
        self.file = Some(save_case(folder, &name, |path| self.print(Some(path)))?);
        Ok(())
    }
}

/// Saves a case file in `folder`, under `name` or one like it. `print` gives the text for a path.
/// The file appears whole or not at all, and no other is overwritten.
pub fn save_case(
    folder: &Path,
    name: &str,
    print: impl Fn(&Path) -> String,
) -> Result<PathBuf, StoreError> {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let stem = name.trim_matches('-');
    std::fs::create_dir_all(folder)
        .map_err(|source| StoreError { path: folder.to_owned(), source })?;
    let mut attempt = 1;
    loop {
        let path = folder.join(if attempt == 1 {
            format!("{stem}.pz")
        } else {
            format!("{stem}-{attempt}.pz")
        });
        let text = print(&path);
        match whole_file::create(&path, text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(StoreError { path, source: error });
            }
            Err(_)
                if !std::fs::read_to_string(&path)
                    .is_ok_and(|old| code_of(&old).eq(code_of(&text))) =>
            {
                attempt += 1
            }
            _ => return Ok(path),
        }
    }
}

fn code_of(file: &str) -> impl Iterator<Item = &str> {
    file.lines().skip_while(|line| line.starts_with(';'))
}
