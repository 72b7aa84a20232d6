//! Writing files that appear whole or not at all, even if the process is killed.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Makes the file `path`. If it exists, that is an [`AlreadyExists`](io::ErrorKind::AlreadyExists) error.
pub fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if create_unnamed_first(path, contents)? {
        return Ok(());
    }
    // The file gets the user's usual permissions, which a temporary one would not.
    let mut file = tempfile::Builder::new().make_in(folder_of(path), |it| File::create_new(it))?;
    file.write_all(contents)?;
    file.persist_noclobber(path)?;
    Ok(())
}

/// Makes the file `path`, in place of any that is there.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    if !path.exists() {
        match create(path, contents) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            outcome => return outcome,
        }
    }
    tempfile::Builder::new().make_in(folder_of(path), |it| create(it, contents))?.persist(path)?;
    Ok(())
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

/// A file with no name leaves nothing behind. Gives false if the file system has no such files.
#[cfg(target_os = "linux")]
fn create_unnamed_first(path: &Path, contents: &[u8]) -> io::Result<bool> {
    use rustix::fs::{AtFlags, CWD, Mode, OFlags};
    use std::os::fd::AsRawFd;

    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let opened = rustix::fs::open(folder_of(path), flags, Mode::from_raw_mode(0o666));
    let Ok(mut file) = opened.map(File::from) else { return Ok(false) };
    file.write_all(contents)?;
    let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
    match rustix::fs::linkat(CWD, unnamed, CWD, path, AtFlags::SYMLINK_FOLLOW) {
        Err(rustix::io::Errno::EXIST) => Err(io::ErrorKind::AlreadyExists.into()),
        linked => Ok(linked.is_ok()),
    }
}
