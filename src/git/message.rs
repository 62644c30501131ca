//! Proposes the commit message for an agent's work.

use std::path::Path;

use anyhow::Result;

use super::command::{self, each};
use super::scratch::Scratch;
use super::{own_work, presence};
use crate::agents::Worktree;

const MAX_MESSAGES: &str = "--max-count=50";

/// The messages of the agent's own commits that have not landed, oldest first. `None` if it has made none.
pub fn of_own_commits(worktree: &Worktree, session: &Path) -> Result<Option<String>> {
    let repository = presence::repository(worktree)?;
    let tips = [presence::tip(worktree, &repository)?];
    let target = presence::target(&repository, session);
    let scratch = Scratch::new(&target)?;
    let base = own_work::base(worktree, &tips, &target, &scratch.git(&target))?;
    let words =
        "rev-list --no-merges --reverse --no-commit-header --encoding=UTF-8 --format=%B%x00";
    let range = [
        &[&MAX_MESSAGES as _, &tips[0] as _, &"--not" as _],
        &each(&base.parents)[..],
        &[&"--"],
    ]
    .concat();
    let printed = repository.git().bytes(words, &range)?;
    let mut messages: Vec<String> = command::fields(&printed)
        .map(|message| command::text(message).trim().into())
        .collect();
    messages.retain(|message| !message.is_empty());
    messages.dedup();
    Ok((!messages.is_empty()).then(|| messages.join("\n\n")))
}
