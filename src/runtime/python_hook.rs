//! Unpacks the file that makes Python import a worktree's code.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::platform::dirs;

const SOURCE: &str = include_str!("../../assets/python/sitecustomize.py");

/// Returns the folder for `PYTHONPATH`. Its name is a hash of its content, so different builds can run at the same time.
pub fn unpack_python_hook() -> Result<PathBuf> {
    let folder = dirs::cache().join(format!("python-{}", dirs::fingerprint(SOURCE)));
    let file = folder.join("sitecustomize.py");
    if !file.is_file() {
        dirs::replace(&file, SOURCE.as_bytes()).with_context(|| {
            format!(
                "cannot write {}; set XDG_CACHE_HOME to a writable folder",
                file.display()
            )
        })?;
    }
    Ok(folder)
}
