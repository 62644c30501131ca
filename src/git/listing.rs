//! Says which paths of a checkout are source, and which are ignored.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::{self, Git};

/// The tracked and the new files that match a pathspec, relative to `top`.
/// This opens no repository below `top`, where a sandboxed agent could have made one.
pub fn unignored(top: &Path, pathspec: &OsStr) -> Result<Vec<PathBuf>> {
    let words = "ls-files -z --cached --others --exclude-standard --";
    let listing = Git::at(top).bytes(words, &[&pathspec])?;
    Ok(command::fields(&listing).map(command::path).collect())
}

/// The pathspec for all that is in this folder.
pub fn below(folder: &Path) -> OsString {
    command::literal(&Path::new(".").join(folder))
}

/// The tracked files of the user's checkout and its submodules that match a pathspec, relative to `top`.
pub fn tracked(top: &Path, pathspec: &OsStr) -> Result<Vec<PathBuf>> {
    let listing = Git::at(top).bytes("ls-files -z --recurse-submodules --", &[&pathspec])?;
    Ok(command::fields(&listing).map(command::path).collect())
}

/// The outermost ignored folders, relative to `top`.
pub fn ignored_folders(top: &Path) -> Result<Vec<PathBuf>> {
    let words = "ls-files -z --others --ignored --exclude-standard --directory";
    let listing = Git::at(top).bytes(words, &[])?;
    let folders = command::fields(&listing).filter_map(|path| path.strip_suffix(b"/"));
    Ok(folders.map(command::path).collect())
}

/// Whether the commit has this file or folder.
pub fn is_in_commit(top: &Path, commit: &str, path: &Path) -> bool {
    let listing = Git::at(top).bytes("ls-tree -z", &[&commit, &"--", &command::literal(path)]);
    listing.is_ok_and(|listing| !listing.is_empty())
}
