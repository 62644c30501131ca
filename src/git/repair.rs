//! Completes the first checkout of a worktree or a submodule after git was killed. That git must have ended.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::command::{self, Git, names};
use crate::agents::figures::short_list;
use crate::platform::process::{self as os, Signal};

/// A git that is alive holds the lock on a ref for much less than this.
const TIME_TO_UNLOCK: Duration = Duration::from_secs(1);
/// A write that a signal cuts short ends at a multiple of this.
const PAGE_BYTES: usize = 4096;

/// Ends what is left of the git command that ran under this marker.
pub fn end_leftovers(marker: &str) {
    // All are stopped first. If git saw one of its children die, it would begin to delete the folder.
    if os::signal_marked(marker, Some(Signal::SIGSTOP)) > 0 {
        // One may have started a child before it stopped.
        os::signal_marked(marker, Some(Signal::SIGSTOP));
        os::kill_marked(marker);
    }
}

/// Whether the folder holds anything but `.git`.
pub fn has_files(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name() != ".git")
}

/// Removes a lock file that the killed git has left, in a place where other commands take locks too.
pub fn remove_stale_lock(lock: &Path) {
    let started = Instant::now();
    while lock.exists() {
        if started.elapsed() > TIME_TO_UNLOCK {
            let _ = fs::remove_file(lock);
            return;
        }
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Writes the index and the files of `commit` that are missing or cut short. Any other file is kept, because somebody
/// may have edited it. Returns a note that names the edited files.
pub fn complete_checkout(
    git: &Git,
    root: &Path,
    git_dir: &Path,
    commit: &str,
) -> Result<Option<String>> {
    for lock in ["HEAD.lock", "ORIG_HEAD.lock"] {
        remove_stale_lock(&git_dir.join(lock));
    }
    // Git writes the index after the last file. So do we, because we may be interrupted too.
    let (index, staged) = (git_dir.join("index"), git_dir.join("pi-agents-new-index"));
    if index.exists() {
        return Ok(None);
    }
    remove_stale_lock(&index.with_extension("lock"));
    let _ = fs::remove_file(&staged);
    let _ = fs::remove_file(staged.with_extension("lock"));
    let git = git.clone().env("GIT_INDEX_FILE", &staged);
    git.run("read-tree --empty", &[])?;
    // Unlike `read-tree`, this follows the sparse-checkout patterns without writing files.
    git.run("reset --quiet", &[&commit, &"--", &"."])?;

    let (mut missing, mut edited) = (Vec::new(), Vec::new());
    for name in command::fields(&git.bytes("ls-files -z --modified", &[])?) {
        let path = command::path(name);
        let file = root.join(&path);
        match file.symlink_metadata() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Ok(found) if found.is_file() && is_cut_short(&git, &file, &path)? => {
                fs::remove_file(&file)?;
            }
            _ => {
                edited.push(path);
                continue;
            }
        }
        missing.extend([name, b"\0"].concat());
    }
    git.output("checkout-index --index -z --stdin", &[], &missing)?
        .expect(&[0])?;
    fs::rename(staged, index)?;
    Ok((!edited.is_empty()).then(|| {
        format!(
            "These files in {} were changed after the interruption, and were kept: {}.",
            root.display(),
            short_list(&names(&edited))
        )
    }))
}

/// Whether the file is only the start of what git was writing. Such a file holds nothing that could be lost.
fn is_cut_short(git: &Git, file: &Path, path: &Path) -> Result<bool> {
    let found = fs::read(file)?;
    if found.len() % PAGE_BYTES != 0 {
        return Ok(false);
    }
    let mut name = OsString::from(":0:");
    name.push(path);
    Ok(found.is_empty()
        || git
            .bytes("cat-file --filters", &[&name])?
            .starts_with(&found))
}
