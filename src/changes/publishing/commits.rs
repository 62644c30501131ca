//! Makes the commits to push. They descend from the remote's branch, so no push needs force.
//!
//! The agent's own commits are pushed where they can be. Copies are pushed if those have the user's files, if the agent
//! has rewritten what was pushed, if others have pushed meanwhile, or if the work has to sit on other commits.

use anyhow::{Result, bail};

use super::ground::Ground;
use super::links::{Link, Links};
use crate::agents::figures::short_list;
use crate::changes::rebuilding::{Chain, Without};
use crate::changes::{Change, Current, combining};
use crate::git::{Git, command, names};

/// What the commits are put on, apart from the agent's base.
pub(super) struct Footing {
    /// It has the work of the agents that it came after, or its own merged work.
    pub ground: Option<Ground>,
    /// The names of its branches.
    pub names: String,
    pub without: Without,
    /// The commit of the branch that the work is for.
    pub trunk: Option<String>,
    /// The branch as `<remote>/<branch>`, and its commit there.
    pub remote_branch: String,
    pub on_remote: Option<String>,
    /// The commit of the last push to that remote.
    pub last_pushed: Option<String>,
}

impl Footing {
    pub fn commits(&self) -> &[String] {
        self.ground.as_ref().map_or(&[], |ground| &ground.commits)
    }
}

impl Change {
    /// Returns the link to the commit that stands for `tip`. `git` makes the commits as the user.
    pub(super) fn commits_to_push(
        &self,
        current: &Current,
        tip: &String,
        footing: &Footing,
        git: &Git,
    ) -> Result<Link> {
        let repository = &current.repository;
        let work = current.without_generated(tip)?;
        let mut link = Link::to_itself(tip);
        if work != git.tree_of(tip)? {
            link.work = git.helper_commit(&work, &[tip])?;
        }
        let is_in_tip = |commit: &String| repository.is_ancestor(commit, tip).unwrap_or(false);
        let is_plain =
            current.has_only_own_commits(tip)? && footing.commits().iter().all(is_in_tip);
        let links = self.links(repository)?;
        let earlier = earlier_push(current, footing, tip, &links)?;
        let earlier = earlier.as_ref().zip(footing.on_remote.as_ref());
        if earlier.is_none() && footing.on_remote.is_some() {
            bail!(
                "{} is somebody else's branch. Rename the agent's branch, or have the agent merge that one",
                footing.remote_branch
            );
        }
        // Somebody has taken pushed commits off the branch, and the agent still has them.
        let is_rewound = earlier.is_some_and(|(earlier, on_remote)| {
            let is_below = repository.is_ancestor(on_remote, &earlier.pushed);
            *on_remote != earlier.pushed && is_below.unwrap_or(false) && is_in_tip(&earlier.source)
        });
        if is_plain && !is_rewound && footing.on_remote.iter().all(is_in_tip) {
            return Ok(link);
        }

        let others = [&current.real_parents()?, footing.commits()].concat();
        let others = combining::independent(git, others)?;
        let mut chain = Chain {
            onto: merge_all(current, &others, &footing.names)?,
            parents: others.clone(),
            others,
            without: footing.without,
            edits_of_others: None,
        };
        link.onto.clone_from(&chain.onto);
        link.own_tree = own_tree(current, tip, &chain, footing, &links)?;
        let mut known = chain.others.clone();
        known.extend(current.not_to_copy(footing.without));
        let mut sources = None;
        if let Some((earlier, on_remote)) = earlier {
            // If somebody has rebased the branch, it has copies of the commits that were pushed.
            let holders = [on_remote, &earlier.pushed, &earlier.source];
            let has = |holder: &String, commit: &String| {
                repository.is_ancestor(commit, holder).unwrap_or(false)
            };
            let is_new = |parent: &String| !holders.iter().any(|holder| has(holder, parent));
            chain.parents.retain(is_new);
            chain.parents.insert(0, on_remote.clone());
            // If the agent has rewritten what was pushed, one commit has the difference.
            sources = (!is_in_tip(&earlier.source)).then(Vec::new);
            known.push(earlier.source.clone());
            if !is_merged(current, on_remote) {
                let before = files_before_others(earlier, on_remote, &chain.onto, footing, git)?;
                // The agent's commits descend from that commit, but have not merged what it has lost.
                let after = if is_rewound {
                    git.helper_commit(on_remote, &[])?
                } else {
                    on_remote.clone()
                };
                chain.edits_of_others = Some([before, after]);
            }
        }
        let tree = chain.with_edits_of_others(tip, &link.own_tree, git)?;
        if let Some(paths) = tree.conflicts {
            let (branch, files) = (&footing.remote_branch, short_list(&names(&paths)));
            if is_rewound {
                bail!(
                    "somebody has removed commits from {branch}, and the work builds on them in {files}. Have the agent rebase its new work onto that branch"
                );
            }
            bail!(
                "others have pushed to {branch}, and their commits conflict with the work in {files}. Have the agent fetch and merge that branch"
            );
        }
        if chain.parents.len() > 1 {
            join_parents(
                current,
                &mut chain,
                earlier.map(|(link, _)| link),
                &footing.names,
                git,
            )?;
        }
        let sources = sources.map_or_else(|| current.commits_up_to(tip, &known), Ok)?;
        link.pushed = current.rebuild(chain, sources, tip, &tree.tree, git)?;
        Ok(link)
    }
}

/// The last push of this work that the remote's branch builds on.
fn earlier_push(
    current: &Current,
    footing: &Footing,
    tip: &str,
    links: &Links,
) -> Result<Option<Link>> {
    let (repository, Some(on_remote)) = (&current.repository, &footing.on_remote) else {
        return Ok(None);
    };
    // What somebody has done by a rebase or a reset counts as their edit.
    if let Some(last) = footing
        .last_pushed
        .as_ref()
        .and_then(|last| links.get(last))
        && !is_merged(current, on_remote)
        && !repository.is_ancestor(&last.pushed, on_remote)?
        && (repository.is_ancestor(&last.source, tip)?
            || !repository.is_ancestor(on_remote, tip)?)
    {
        return Ok(Some(last.clone()));
    }
    Ok(match links.below(on_remote, repository)? {
        Some(link) => Some(link.clone()),
        None if is_merged(current, on_remote) || repository.is_ancestor(on_remote, tip)? => {
            Some(Link::to_itself(on_remote))
        }
        None => None,
    })
}

fn is_merged(current: &Current, commit: &String) -> bool {
    (current.merged.as_ref()).is_some_and(|merged| merged.merge.head == *commit)
}

/// The earlier push's own files, with as much of the trunk as both the remote's branch and `onto` have.
///
/// What the branch has beyond these is kept. So a merge of the trunk stays if only one side has it, and a line that the
/// trunk has taken back since does not return.
fn files_before_others(
    earlier: &Link,
    on_remote: &String,
    onto: &String,
    footing: &Footing,
    git: &Git,
) -> Result<String> {
    let Some(trunk) = &footing.trunk else {
        return Ok(earlier.own_tree.clone());
    };
    let shared = |commits: &[&String]| {
        let values = [command::each(&["--octopus"]), command::each(commits)].concat();
        anyhow::Ok(git.merge_base(&values)?.pop().unwrap_or_default())
    };
    let then = shared(&[trunk, &earlier.onto])?;
    let now = shared(&[trunk, on_remote, onto])?;
    if then.is_empty() || now.is_empty() {
        return Ok(earlier.own_tree.clone());
    }
    let moved = git.merge_onto(&then, &now, &earlier.own_tree)?;
    Ok(match moved.conflicts {
        None => moved.tree,
        Some(_) => earlier.own_tree.clone(),
    })
}

/// One commit with the files of all these.
fn merge_all(current: &Current, commits: &[String], branches: &str) -> Result<String> {
    let git = current.git();
    let mut all = commits
        .first()
        .unwrap_or(&current.record.worktree.start)
        .clone();
    for commit in commits.iter().skip(1) {
        let merged = git.merge_tree(&all, commit)?;
        if let Some(paths) = merged.conflicts {
            bail!(
                "the commits that the work builds on conflict with {branches} in {}. Have the agent merge {branches}",
                short_list(&names(&paths))
            );
        }
        all = git.helper_commit(&merged.tree, &[&all, commit])?;
    }
    Ok(all)
}

fn own_tree(
    current: &Current,
    tip: &String,
    chain: &Chain,
    footing: &Footing,
    links: &Links,
) -> Result<String> {
    if footing.commits().is_empty() {
        return current.check_applies_alone(tip);
    }
    // The trunk's history still has the commits of a reverted merge, so it cannot tell what is missing.
    let is_in_history = |link: &Link| {
        current
            .repository
            .is_ancestor(&link.source, &chain.onto)
            .unwrap_or(false)
    };
    let is_reverted = current
        .merged
        .as_ref()
        .is_some_and(|merged| merged.up_to.is_none());
    let moved = if is_reverted && links.all().any(is_in_history) {
        let work = current.without_generated(tip)?;
        (current.git()).merge_onto(&current.baseline.tree, &chain.onto, &work)?
    } else {
        current.moved(tip, &chain.onto, &chain.others, chain.without)?
    };
    let Some(paths) = moved.conflicts else {
        return Ok(moved.tree);
    };
    let (branches, files) = (&footing.names, short_list(&names(&paths)));
    bail!("the work conflicts with {branches} in {files}. Have the agent merge {branches}")
}

/// Makes a merge commit that has no new work, so that reviewers see the new work in commits of its own.
/// If that would conflict, the next commit is the merge.
fn join_parents(
    current: &Current,
    chain: &mut Chain,
    earlier: Option<&Link>,
    branches: &str,
    git: &Git,
) -> Result<()> {
    let mut tree = git.tree_of(&chain.onto)?;
    if let Some(earlier) = earlier {
        let moved = current.moved(&earlier.source, &chain.onto, &chain.others, chain.without)?;
        let merged = chain.with_edits_of_others(&earlier.source, &moved.tree, git)?;
        if moved.conflicts.is_some() || merged.conflicts.is_some() {
            return Ok(());
        }
        tree = merged.tree;
    }
    let message = format!("Merge {branches}");
    let merge = git.commit_as_user(
        &tree,
        &Vec::from_iter(&chain.parents),
        message.as_bytes(),
        true,
    )?;
    chain.parents = vec![merge];
    Ok(())
}
