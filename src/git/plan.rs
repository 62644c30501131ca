//! Works out what a landing would do, without changing the repository or any checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::command::{self, Git, names};
use super::presence::{self, Presence};
use super::scratch::Scratch;
use super::status::Entry;
use super::{Checkout, own_work, submodules};
use crate::agents::Worktree;
use crate::agents::figures::short_list;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    Merge,
    Squash,
    /// One commit with only the agent's own changes. It leaves out the commits in the agent's base
    /// that the user's branch lacks.
    OwnChangesOnly,
    /// Rebases the agent's commits onto the user's branch, and fast-forwards that.
    Rebase,
}

/// What the user is asked to confirm.
#[derive(Clone, Debug, PartialEq)]
pub struct LandingPlan {
    pub checkout: PathBuf,
    pub from: String,
    pub into: String,
    /// For a squash, and for the commit of uncommitted work.
    pub message: String,
    pub merge_message: String,
    /// Files whose changes stay in the worktree as uncommitted work.
    pub left_out: Vec<PathBuf>,
    /// Whether [`Method::Rebase`] is on offer. Only trying it shows whether each commit applies.
    pub can_rebase: bool,
    pub uncommitted: Vec<String>,
    /// Commits that the agent's work is based on, and that the user's branch lacks.
    pub foreign: Vec<String>,
    /// Work in submodules that exists only in the worktree. A landing does not copy it.
    pub submodules: Vec<String>,
    pub conflicts: Vec<String>,
    /// The outcome of each method that can succeed. If there is none, `conflicts` says why.
    pub(super) outcomes: BTreeMap<Method, MergeResult>,
    /// `head` is the user's commit, and `tip` is the agent's.
    pub(super) head: String,
    pub(super) tip: String,
    pub(super) earlier_squash: Option<own_work::Squash>,
    /// The user has edited files marked `assume-unchanged` or `skip-worktree`. A failed `git merge`
    /// would reset them.
    pub(super) has_hidden_edits: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct MergeResult {
    pub tree: String,
    /// The paths that differ from the user's commit, and whether each is new.
    pub changed: BTreeMap<PathBuf, bool>,
}

impl LandingPlan {
    #[cfg(test)]
    pub fn methods(&self) -> Vec<Method> {
        self.outcomes.keys().copied().collect()
    }

    pub fn allows(&self, method: Method) -> bool {
        self.outcomes.contains_key(&method) || (method == Method::Rebase && self.can_rebase)
    }

    /// The user's own message applies to a merge commit too.
    pub fn set_message(&mut self, message: String) {
        (self.merge_message, self.message) = (message.clone(), message);
    }
}

/// The current state of the agent's work.
pub(super) struct Work {
    pub checkout: Option<Checkout>,
    pub tip: String,
    pub uncommitted: Vec<Entry>,
}

impl Work {
    /// The error names what the agent has to finish first.
    pub fn read(worktree: &Worktree, repository: &Checkout) -> Result<Self> {
        let (presence, tip) = (
            presence::check(worktree, repository)?,
            presence::tip(worktree, repository)?,
        );
        let Presence::Present(checkout) = presence else {
            return Ok(Self {
                checkout: None,
                tip,
                uncommitted: Vec::new(),
            });
        };
        if let Some(operation) = checkout.unfinished()? {
            bail!(
                "the agent's worktree is in the middle of a {operation}. Have it finish that first"
            );
        }
        super::exchange::check_finished(&checkout)?;
        let uncommitted = checkout.status()?;
        let conflicts = names(
            uncommitted
                .iter()
                .filter(|entry| entry.conflicted)
                .map(|entry| &entry.path),
        );
        ensure!(
            conflicts.is_empty(),
            "the agent's worktree has conflicts in {}. Have it resolve them first",
            short_list(&conflicts)
        );
        if let Some(nested) = uncommitted.iter().find(|entry| entry.nested_repository) {
            let path = nested.path.display();
            bail!(
                "{path} in the agent's worktree is a git repository of its own. Move it away first"
            );
        }
        Ok(Self {
            checkout: Some(checkout),
            tip,
            uncommitted,
        })
    }
}

pub fn plan(
    worktree: &Worktree,
    session: &Path,
    message: String,
    left_out: &[PathBuf],
) -> Result<LandingPlan> {
    let repository = presence::repository(worktree)?;
    let target = presence::target(&repository, session);
    let work = Work::read(worktree, &repository)?;
    let scratch = Scratch::new(work.checkout.as_ref().unwrap_or(&target))?;
    let mut tree = work.tip.clone();
    if let Some(checkout) = &work.checkout
        && !(work.uncommitted.is_empty() && left_out.is_empty())
    {
        let git = scratch.git(checkout);
        let base = (!left_out.is_empty())
            .then(|| own_work::base(worktree, std::slice::from_ref(&work.tip), &target, &git))
            .transpose()?;
        stage_all(
            &git,
            base.as_ref().map(|base| (base.commit.as_str(), left_out)),
        )?;
        tree = git.run("write-tree", &[])?;
    }
    ensure!(
        work.checkout.is_some() || left_out.is_empty(),
        "the worktree is gone, so no file can be left out"
    );
    scratch.move_to(&target)?;
    let mut plan = plan_with(
        worktree,
        &target,
        &work,
        &tree,
        message,
        &scratch.git(&target),
    )?;
    if !left_out.is_empty() {
        // The agent's commits may hold those files, so they must not enter the user's history.
        plan.outcomes.remove(&Method::Merge);
        (plan.left_out, plan.can_rebase) = (left_out.into(), false);
        plan.uncommitted
            .retain(|path| !left_out.iter().any(|left| left == Path::new(path)));
    }
    Ok(plan)
}

/// A commit, and the paths that are to be staged as they are in that commit.
pub(super) type LeftOut<'a> = Option<(&'a str, &'a [PathBuf])>;

pub(super) fn stage_all(git: &Git, left_out: LeftOut) -> Result<()> {
    git.run("add --all --sparse", &[])?;
    left_out.map_or(Ok(()), |(base, paths)| {
        git.on_paths(&format!("reset --quiet {base}"), paths)
    })
}

/// `tree` is all of the agent's work. `git` runs in the user's checkout, and stores the objects
/// that merging creates.
pub(super) fn plan_with(
    worktree: &Worktree,
    target: &Checkout,
    work: &Work,
    tree: &str,
    message: String,
    git: &Git,
) -> Result<LandingPlan> {
    let (into, head) = branch_to_land_in(worktree, target)?;
    let base = own_work::base(worktree, std::slice::from_ref(&work.tip), target, git)?;
    let squashed: Vec<&String> = base.squash.iter().map(|squash| &squash.commit).collect();
    let known: Vec<String> = [head.clone()]
        .into_iter()
        .chain(squashed.iter().copied().cloned())
        .collect();
    let foreign = if base.parents.is_empty() {
        Vec::new()
    } else {
        target.log(&base.parents, &known)?
    };

    // Each trial merge has its methods, and the parents of its two sides. The parents decide which
    // changes the merge leaves out.
    let mut merges = Vec::new();
    if !target
        .merge_bases(&head, std::slice::from_ref(&work.tip))?
        .is_empty()
    {
        // After a partial squash, a merge commit would mark commits as merged although their
        // changes were left out.
        let complete = base.squash.as_ref().is_none_or(|squash| !squash.partial);
        let methods = if complete {
            vec![Method::Merge, Method::Squash]
        } else {
            vec![Method::Squash]
        };
        merges.push((
            methods,
            [&[&head], &squashed[..]].concat(),
            [&[&work.tip], &squashed[..]].concat(),
        ));
    }
    if !foreign.is_empty() {
        merges.push((
            vec![Method::OwnChangesOnly],
            vec![&base.commit],
            vec![&base.commit],
        ));
    }
    ensure!(
        !merges.is_empty(),
        "{} and {into} have no history in common",
        worktree.branch
    );

    let (mut own, hidden) = (target.status()?, target.hidden_edits()?);
    own.extend(hidden.iter().map(|path| Entry {
        path: path.clone(),
        ..Entry::default()
    }));
    let (mut outcomes, mut conflicts, mut in_the_way) = (BTreeMap::new(), None, BTreeSet::new());
    for (methods, ours, theirs) in merges {
        let merged = git.merge_tree(
            &git.helper_commit(&head, &ours)?,
            &git.helper_commit(tree, &theirs)?,
        )?;
        if merged.conflicts.is_some() {
            conflicts = merged.conflicts;
            continue;
        }
        let outcome = MergeResult {
            changed: changed_paths(git, &head, &merged.tree)?,
            tree: merged.tree,
        };
        let blocked = users_work_at(&outcome.changed, &target.root, &own);
        if !blocked.is_empty() {
            in_the_way = blocked;
        } else if !outcome.changed.is_empty() {
            outcomes.extend(methods.into_iter().map(|method| (method, outcome.clone())));
        }
    }
    if outcomes.is_empty() && conflicts.is_none() {
        let staged = names(
            own.iter()
                .filter(|entry| entry.staged && !in_the_way.is_empty())
                .map(|entry| &entry.path),
        );
        ensure!(
            staged.is_empty(),
            "your staged changes would end up in the commit: {}. Commit or unstage them first",
            short_list(&staged)
        );
        let files = short_list(&names(&in_the_way));
        ensure!(
            in_the_way.is_empty(),
            "your own uncommitted changes would be touched: {files}. Commit or stash them first"
        );
        bail!("{into} already has all of this work");
    }
    // Git lists no conflicting file when it cannot decide where a renamed folder was moved to.
    let conflicts = conflicts.map(|paths| {
        if paths.is_empty() {
            vec!["a renamed folder".into()]
        } else {
            names(&paths)
        }
    });
    let submodules = work
        .checkout
        .as_ref()
        .map(|checkout| submodules::inspect(checkout, &worktree.start))
        .transpose()?;
    // A rebase drops merge commits, and with them any change that was made in one.
    let would_drop_merges = !target.is_ancestor(&head, &work.tip)?
        && !git
            .run(
                "rev-list --merges --max-count=1",
                &[&format!("{head}..{}", work.tip), &"--"],
            )?
            .is_empty();
    Ok(LandingPlan {
        checkout: target.root.clone(),
        from: worktree.branch.clone(),
        merge_message: format!("Merge branch '{}'", worktree.branch),
        left_out: Vec::new(),
        can_rebase: outcomes.contains_key(&Method::Merge)
            && work.checkout.is_some()
            && foreign.is_empty()
            && base.squash.is_none()
            && !would_drop_merges,
        uncommitted: names(work.uncommitted.iter().map(|entry| &entry.path)),
        submodules: submodules.unwrap_or_default().unsaved,
        conflicts: conflicts.unwrap_or_default(),
        tip: work.tip.clone(),
        earlier_squash: base.squash.clone(),
        has_hidden_edits: !hidden.is_empty(),
        into,
        message,
        foreign,
        outcomes,
        head,
    })
}

/// The branch of the user's checkout, and its commit.
fn branch_to_land_in(worktree: &Worktree, target: &Checkout) -> Result<(String, String)> {
    ensure!(
        !target.is_bare(),
        "the repository has no checkout to land in. Start Pi in one of its worktrees"
    );
    if let Some(operation) = target.unfinished()? {
        bail!("your checkout is in the middle of a {operation}. Finish that first");
    }
    let into = target
        .branch()?
        .context("your checkout is on no branch. Switch to the one to land in")?;
    ensure!(into != worktree.branch, "your checkout is on {into} itself");
    let head = target
        .commit("HEAD")?
        .with_context(|| format!("{into} has no commit yet. Make one first"))?;
    Ok((into, head))
}

pub(super) fn changed_paths(git: &Git, from: &str, to: &str) -> Result<BTreeMap<PathBuf, bool>> {
    let listing = git.bytes(
        "diff-tree -r -z --name-status --no-renames --ignore-submodules=none",
        &[&from, &to],
    )?;
    let fields: Vec<&[u8]> = command::fields(&listing).collect();
    Ok(fields
        .chunks_exact(2)
        .map(|pair| (command::path(pair[1]), pair[0] == b"A"))
        .collect())
}

/// The user's files that a landing would commit or overwrite. Git itself overwrites ignored files
/// without asking.
fn users_work_at(
    changed: &BTreeMap<PathBuf, bool>,
    root: &Path,
    own: &[Entry],
) -> BTreeSet<PathBuf> {
    if changed.is_empty() {
        return BTreeSet::new();
    }
    let touched = own
        .iter()
        .filter(|entry| entry.staged || changed.contains_key(&entry.path));
    let is_tracked = |path: &Path| changed.get(path) == Some(&false);
    let is_file = |path: &&Path| {
        root.join(path)
            .symlink_metadata()
            .is_ok_and(|found| !found.is_dir())
    };
    // A new file replaces a file at its path, files below its path, or a file where one of its
    // parent folders must be.
    let untracked = changed
        .iter()
        .filter(|(_, new)| **new)
        .filter_map(|(path, _)| {
            if let Some(file) = path.ancestors().filter(is_file).last() {
                return (!is_tracked(file)).then(|| file.to_owned());
            }
            let below = WalkDir::new(root.join(path))
                .into_iter()
                .flatten()
                .filter(|entry| !entry.file_type().is_dir());
            below
                .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()))
                .find(|file| !is_tracked(file))
        });
    touched
        .map(|entry| entry.path.clone())
        .chain(untracked)
        .collect()
}
