//! Repositories and worktrees. git2 reads; the git CLI writes, so that credentials and hooks apply.

mod base;
pub mod changes;
mod cli;
pub mod landing;
mod undo;
pub mod worktree;

use std::path::{Path, PathBuf};

use git2::Repository;

/// The repository that all of its worktrees share, and where `dir` lies inside its own checkout.
fn place(dir: &Path) -> Option<(PathBuf, PathBuf)> {
    let repo = Repository::discover(dir).ok()?;
    let inside = dir.strip_prefix(repo.workdir()?.canonicalize().ok()?).ok()?;
    Some((repo.commondir().canonicalize().ok()?, inside.to_owned()))
}

/// Whether `dir` is in the project at `project`, or in the same part of a worktree of it.
/// Another repository that merely lies below the project is not part of it.
pub fn in_project(dir: &Path, project: &Path) -> bool {
    let (Ok(dir), Ok(project)) = (dir.canonicalize(), project.canonicalize()) else { return false };
    match (place(&dir), place(&project)) {
        (Some((repo, inside)), Some((project_repo, project_inside))) => {
            repo == project_repo && inside.starts_with(project_inside)
        }
        (None, None) => dir.starts_with(project),
        _ => false,
    }
}
