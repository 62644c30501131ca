//! Makes an agent's commits again, without the user's uncommitted files and without what `setup` has written.
//!
//! Each commit keeps its author and its message. One that has nothing else is dropped, and one that does not apply
//! without those files, or has a copy of one, is folded into the next.

use anyhow::{Context, Result, bail};

use super::Current;
use super::baseline::Comparison;
use super::generated::Generated;
use crate::agents::figures::short_list;
use crate::git::command::{self, each};
use crate::git::scratch::Merged;
use crate::git::{Git, names};

/// What is taken out of the commits, apart from the edits of `setup`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Without {
    UsersFiles,
    /// The work of the dependencies too.
    AllInherited,
}

impl Current {
    /// Whether the commits up to `tip` can land and be pushed as they are.
    pub(super) fn has_only_own_commits(&self, tip: &str) -> Result<bool> {
        if self
            .layer
            .as_ref()
            .is_some_and(|layer| layer.on != [&*layer.commit])
        {
            return Ok(false);
        }
        let generated = Generated::of(&self.record.worktree, &self.repository);
        if !generated.has_any() {
            return Ok(true);
        }
        for commit in self.commits_up_to(tip, &self.real_parents()?)? {
            if self.without_generated(&commit)? != self.git().tree_of(&commit)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn without_generated(&self, commit: &str) -> Result<String> {
        let generated = Generated::of(&self.record.worktree, &self.repository);
        let base = || self.base_of(commit);
        Ok(generated
            .divide(&self.scratch, &self.git().tree_of(commit)?, base)?
            .work)
    }

    /// Oldest first.
    pub(super) fn commits_up_to(&self, tip: &str, known: &[String]) -> Result<Vec<String>> {
        let first = [tip, "--not"];
        let range = [each(&first), each(known), each(&["--"])].concat();
        let listing = self
            .git()
            .run("rev-list --first-parent --reverse", &range)?;
        Ok(listing.lines().map(String::from).collect())
    }

    /// The files of one of the agent's commits on top of `onto`. The commits of `others` are not the agent's.
    pub(super) fn moved(
        &self,
        commit: &String,
        onto: &str,
        others: &[String],
        without: Without,
    ) -> Result<Merged> {
        let layer = match (without, &self.inheritance) {
            (Without::AllInherited, Some(all)) => all.layer_in(commit, &self.repository)?,
            _ => self.users_layer(),
        };
        let (git, work) = (self.git(), self.without_generated(commit)?);
        let comparison = Comparison {
            tips: std::slice::from_ref(commit),
            work: &work,
            inherited: layer.as_ref(),
            earlier: None,
            landed: &[],
            ..self.comparison(&git)
        };
        let base = comparison.baseline(others, None)?.commit;
        let merged = git.merge_onto(&base, onto, &work)?;
        self.without_users_lines(&git, merged, [&base, onto, &work])
    }

    /// Fails if the work needs the user's files. It names them.
    pub(super) fn check_applies_alone(&self, tip: &String) -> Result<String> {
        let parents = self.real_parents()?;
        let onto = self.comparison(&self.git()).merged(&parents)?;
        let moved = self.moved(tip, &onto, &parents, Without::UsersFiles)?;
        match moved.conflicts {
            None => Ok(moved.tree),
            Some(paths) => bail!(
                "the work builds on your uncommitted changes in {}. Commit those first, and have the agent merge that commit",
                short_list(&names(&paths))
            ),
        }
    }

    /// The commits on the agent's branch whose work is in the new base already.
    pub(super) fn not_to_copy(&self, without: Without) -> Vec<String> {
        let inheritance = self
            .inheritance
            .iter()
            .filter(|_| without == Without::AllInherited);
        let inherited = inheritance
            .flat_map(|own| &own.layers)
            .map(|layer| &layer.commit);
        let merged = self.merged.iter().flat_map(|merged| &merged.up_to);
        inherited
            .chain(merged.map(|link| &link.source))
            .cloned()
            .collect()
    }

    /// Makes the commits again on top of `head`, which has the dependencies' work. The last one has `tree`.
    pub(super) fn rebuild_onto(
        &self,
        tip: &String,
        head: &String,
        tree: &str,
        git: &Git,
    ) -> Result<String> {
        let mut known = self.not_to_copy(Without::AllInherited);
        known.extend(
            [head]
                .into_iter()
                .chain(&self.baseline.landed_heads)
                .cloned(),
        );
        let chain = Chain {
            onto: head.clone(),
            others: vec![head.clone()],
            parents: vec![head.clone()],
            without: Without::AllInherited,
            edits_of_others: None,
        };
        self.rebuild(chain, self.commits_up_to(tip, &known)?, tip, tree, git)
    }

    pub(super) fn rebuild(
        &self,
        mut chain: Chain,
        mut sources: Vec<String>,
        tip: &String,
        tree: &str,
        git: &Git,
    ) -> Result<String> {
        sources.retain(|source| source != tip);
        let mut folded = None;
        for source in sources.iter().chain([tip]) {
            let moved = if source == tip {
                Merged {
                    tree: tree.into(),
                    conflicts: None,
                }
            } else {
                match self.moved(source, &chain.onto, &chain.others, chain.without)? {
                    own if own.conflicts.is_none() => {
                        chain.with_edits_of_others(source, &own.tree, git)?
                    }
                    conflicting => conflicting,
                }
            };
            let is_empty = matches!(&chain.parents[..], [only] if git.tree_of(only)? == moved.tree);
            let is_private =
                source != tip && self.has_copy_of_users_file(&chain.onto, &moved.tree)?;
            if moved.conflicts.is_none() && !is_empty && !is_private {
                // The message of a merge would say nothing of the work that is folded into it.
                let is_merge =
                    || anyhow::Ok(self.repository.commit(&format!("{source}^2"))?.is_some());
                let named = match folded.take() {
                    Some(earlier) if is_merge()? => earlier,
                    _ => source,
                };
                chain.parents = vec![copy_commit(git, named, &moved.tree, &chain.parents)?];
            } else if moved.conflicts.is_some() {
                folded = folded.or(Some(source));
            }
        }
        chain
            .parents
            .pop()
            .context("the agent's branch has no base")
    }
}

pub(super) struct Chain {
    /// It has the files that each commit's own edits are made in.
    pub onto: String,
    pub others: Vec<String>,
    /// The parents of the next commit.
    pub parents: Vec<String>,
    pub without: Without,
    /// The files before and after what others have added to the branch. Each commit keeps those edits.
    pub edits_of_others: Option<[String; 2]>,
}

impl Chain {
    /// `tree` stands for the agent's commit `source`, which may have merged those edits itself.
    pub fn with_edits_of_others(&self, source: &str, tree: &str, git: &Git) -> Result<Merged> {
        match &self.edits_of_others {
            Some([before, after]) if !git.is_ancestor(after, source)? => {
                git.merge_onto(&git.tree_of(before)?, &git.tree_of(after)?, tree)
            }
            _ => Ok(Merged {
                tree: tree.into(),
                conflicts: None,
            }),
        }
    }
}

/// A commit of ours becomes the user's.
fn copy_commit(git: &Git, source: &str, tree: &str, parents: &[String]) -> Result<String> {
    let words = "rev-list --max-count=1 --no-commit-header --encoding=UTF-8 --date=raw --format=%an%x00%ae%x00%ad%x00%B";
    let printed = git.bytes(words, &[&source, &"--"])?;
    let [name, email, date, message] = Vec::from_iter(command::fields(&printed))[..] else {
        bail!("the commit {source} cannot be read");
    };
    let mut git = git.clone();
    if name != crate::NAME.as_bytes() {
        git = (git.env("GIT_AUTHOR_NAME", command::text(name)))
            .env("GIT_AUTHOR_EMAIL", command::text(email))
            .env("GIT_AUTHOR_DATE", command::text(date));
    }
    // Git allows a commit without a message.
    let message = if message.trim_ascii().is_empty() {
        b"(no message)"
    } else {
        message
    };
    git.commit_as_user(tree, &Vec::from_iter(parents), message, true)
}
