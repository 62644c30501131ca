//! Copies the ignored files that `.worktreeinclude` matches from the user's checkout into a new worktree.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Cancel;
use super::command::{self, Git, names};
use crate::agents::Worktree;
use crate::agents::figures::short_list;

const FILE: &str = ".worktreeinclude";
const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 1 << 30;
/// What a project usually needs and git usually ignores.
const USUAL_NEEDS: [&str; 6] = [
    ".env",
    ".env.local",
    "node_modules",
    ".venv",
    "venv",
    "vendor",
];

/// Nothing is overwritten, and past a limit nothing is copied. Returns a note on the files that were left out.
pub fn copy(checkout: &Path, worktree: &Path, cancel: &Cancel) -> Result<Option<String>> {
    if !checkout.join(FILE).exists() {
        return Ok(None);
    }
    let files = matches(checkout, cancel)?;
    let size = |file: &PathBuf| {
        checkout
            .join(file)
            .symlink_metadata()
            .map_or(0, |found| found.len())
    };
    ensure!(
        files.len() <= MAX_FILES && files.iter().map(size).sum::<u64>() <= MAX_BYTES,
        "{FILE} matches more than the limit of 10,000 files or 1 GiB, such as {}. Have `setup` install those instead",
        short_list(&names(files.iter().take(3)))
    );
    let (mut links, mut copied) = (Vec::new(), HashSet::new());
    for file in files
        .into_iter()
        .filter(|file| worktree.join(file).symlink_metadata().is_err())
    {
        ensure!(!cancel.is_cancelled(), "it was cancelled");
        if copy_file(checkout, worktree, &file)
            .with_context(|| format!("cannot copy {} for {FILE}", file.display()))?
        {
            copied.insert(file);
        } else {
            links.push(file);
        }
    }
    let exposed = remove_unignored(worktree, &copied)?;
    let notes = [
        (
            links,
            "links that lead out of the checkout, which were not copied",
        ),
        (
            exposed,
            "files that the worktree's branch does not ignore. They could be committed, so they were not copied",
        ),
    ];
    let notes: Vec<String> = notes
        .iter()
        .filter(|(files, _)| !files.is_empty())
        .map(|(files, what)| format!("{FILE} matches {what}: {}.", short_list(&names(files))))
        .collect();
    Ok((!notes.is_empty()).then(|| notes.join(" ")))
}

/// The files that have been copied into this worktree, or would have been.
pub(super) fn copied(checkout: &Path, worktree: &Path) -> Result<Vec<PathBuf>> {
    if !checkout.join(FILE).exists() {
        return Ok(Vec::new());
    }
    let mut files = matches(checkout, &Cancel::default())?;
    files.retain(|file| worktree.join(file).symlink_metadata().is_ok());
    Ok(files)
}

/// The rule that ignores a file in the user's checkout may be uncommitted, or newer than the worktree's base.
fn remove_unignored(worktree: &Path, copied: &HashSet<PathBuf>) -> Result<Vec<PathBuf>> {
    let untracked = Git::at(worktree).bytes("ls-files -z --others --exclude-standard", &[])?;
    let exposed: Vec<PathBuf> = command::fields(&untracked)
        .map(command::path)
        .filter(|file| copied.contains(file))
        .collect();
    for file in &exposed {
        fs::remove_file(worktree.join(file))?;
    }
    Ok(exposed)
}

/// The untracked files that both `.worktreeinclude` and the ignore rules match.
fn matches(checkout: &Path, cancel: &Cancel) -> Result<Vec<PathBuf>> {
    let git = Git::at(checkout).until(cancel);
    let included = git.bytes("ls-files -z --others --ignored --exclude-from", &[&FILE])?;
    ignored(
        &git,
        command::fields(&included)
            .filter(|path| !path.ends_with(b"/"))
            .map(command::path),
    )
}

pub fn ignored(git: &Git, paths: impl Iterator<Item = PathBuf>) -> Result<Vec<PathBuf>> {
    // The `./` keeps a name that starts with a colon from being read as pathspec magic.
    let list: Vec<u8> = paths
        .flat_map(|path| [b"./", path.as_os_str().as_encoded_bytes(), b"\0"].concat())
        .collect();
    let ignored = git
        .output("check-ignore -z --stdin", &[], &list)?
        .expect(&[0, 1])?;
    Ok(command::fields(&ignored)
        .map(|path| command::path(path.strip_prefix(b"./").unwrap_or(path)))
        .collect())
}

/// Returns false if the file, or its place in the worktree, is reached through a link that leads out.
fn copy_file(checkout: &Path, worktree: &Path, file: &Path) -> Result<bool> {
    let (from, to) = (checkout.join(file), worktree.join(file));
    let is_inside =
        |path: &Path, root: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(root));
    if !is_inside(&from, checkout)
        || !to
            .ancestors()
            .find(|above| above.exists())
            .is_some_and(|above| is_inside(above, worktree))
    {
        return Ok(false);
    }
    fs::create_dir_all(to.parent().unwrap_or(worktree))?;
    if let Ok(target) = fs::read_link(&from) {
        // An absolute link would let the agent write to the user's checkout.
        let target = if target.is_absolute() {
            worktree.join(from.canonicalize()?.strip_prefix(checkout)?)
        } else {
            target
        };
        std::os::unix::fs::symlink(target, &to)?;
    } else if from.is_file() {
        // This clones the file where the file system can.
        fs::copy(&from, &to)?;
    }
    Ok(true)
}

/// The usual ignored files that the user's checkout has and the worktree lacks. Empty if there is an include file.
pub fn likely_missing(checkout: &Path, worktree: &Worktree) -> Vec<String> {
    let folders = [Path::new("")]
        .into_iter()
        .chain(worktree.subfolder.as_deref());
    let usual = folders.flat_map(|folder| USUAL_NEEDS.map(|name| folder.join(name)));
    let missing: Vec<PathBuf> = usual
        .filter(|path| checkout.join(path).exists() && !worktree.path.join(path).exists())
        .collect();
    if missing.is_empty() || checkout.join(FILE).exists() {
        return Vec::new();
    }
    names(&ignored(&Git::at(checkout), missing.into_iter()).unwrap_or_default())
}
