//! Takes the git tree of a worktree as it is now, with its uncommitted work. The worktree's index is not changed.

use anyhow::Result;

use super::command::Git;
use super::scratch::Scratch;
use super::{Checkout, plan};
use crate::agents::Worktree;

/// The id is only for comparing. Nothing is written to the repository.
pub fn tree_id(worktree: &Worktree) -> Result<String> {
    let checkout = Checkout::find(&worktree.path)?;
    let scratch = Scratch::new(&checkout)?;
    write_tree(&scratch.git(&checkout))
}

/// Stores the tree in the repository. With no ref to it, git keeps it for two weeks by default.
pub fn store_tree(worktree: &Worktree) -> Result<String> {
    store(&Checkout::find(&worktree.path)?)
}

pub(super) fn store(checkout: &Checkout) -> Result<String> {
    let scratch = Scratch::new(checkout)?;
    write_tree(
        &scratch
            .git(checkout)
            .env("GIT_OBJECT_DIRECTORY", checkout.common_dir.join("objects")),
    )
}

fn write_tree(git: &Git) -> Result<String> {
    plan::stage_all(git, None)?;
    git.run("write-tree", &[])
}
