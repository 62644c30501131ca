//! Works with repositories and worktrees. Every repository operation runs the user's `git` program,
//! because only that program follows all of the user's configuration. git2 only parses patches and
//! compares and merges buffers, which needs no repository.

pub mod base;
mod checkout;
pub mod command;
pub mod diff;
pub mod exchange;
mod file_merge;
pub mod file_writing;
pub mod folder_removal;
pub mod guard;
pub mod include;
mod known_answers;
mod known_checkouts;
pub mod lfs;
pub mod listing;
pub mod ownership;
pub mod patch;
pub mod presence;
pub mod registration;
pub mod remotes;
pub mod repair;
pub mod rollback;
pub mod scratch;
pub mod settings;
pub mod snapshot;
pub mod status;
pub mod submodules;
#[cfg(test)]
pub mod tests;
pub mod tree;
pub mod version;
pub mod working_files;
pub mod worktree;

use std::path::Path;

use anyhow::Result;

pub use self::checkout::Checkout;
pub use self::command::{Cancel, Git, forget_repository, names};

/// Whether `dir` is in the project at `project`, or in the same part of a worktree of it.
/// Another repository that merely lies below the project is not part of it.
pub fn in_project(dir: &Path, project: &Path) -> bool {
    let (Ok(dir), Ok(project)) = (dir.canonicalize(), project.canonicalize()) else {
        return false;
    };
    if dir == project {
        return true;
    }
    match (Checkout::find(&dir), Checkout::find(&project)) {
        (Ok(own), Ok(projects)) => {
            own.common_dir == projects.common_dir
                && own
                    .subfolder(&dir)
                    .starts_with(projects.subfolder(&project))
        }
        (Err(_), Err(_)) => dir.starts_with(project),
        _ => false,
    }
}

/// Whether `dir` is the same folder as `project`, in another checkout of its repository.
pub fn mirrors(dir: &Path, project: &Path) -> bool {
    dir != project && in_project(dir, project) && in_project(project, dir)
}

/// Creates a repository from the files in `dir`, with one commit on `main`. The user's hooks and
/// signing do not apply.
pub fn init_with_commit(dir: &Path, message: &str) -> Result<()> {
    let git = Git::at(dir).anonymous().config("core.hooksPath=/dev/null");
    git.run("init --quiet --initial-branch=main --template=", &[])?;
    git.run("add --all --force", &[])?;
    git.run("commit --quiet --no-gpg-sign --message", &[&message])
        .map(drop)
}

/// The tracked and the new files below `dir`.
pub fn unignored_files(dir: &Path) -> Result<Vec<String>> {
    let listing = command::Git::at(dir).bytes(
        "ls-files -z --cached --others --exclude-standard --deduplicate",
        &[],
    )?;
    Ok(command::fields(&listing)
        .map(|path| command::text(path).to_string())
        .collect())
}

/// Whether a pattern with `!` has the last word on this folder.
pub fn is_unignored(checkout: &Checkout, folder: &Path) -> bool {
    let path = [folder.as_os_str().as_encoded_bytes(), b"\0"].concat();
    let found = (checkout.git()).output("check-ignore -vz --no-index --stdin", &[], &path);
    let found = found.and_then(|found| found.expect(&[0, 1]));
    let found = found.unwrap_or_default();
    (command::fields(&found).nth(2)).is_some_and(|pattern| pattern.starts_with(b"!"))
}
