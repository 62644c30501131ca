//! Brings an agent's work into the user's branch. All is worked out in memory first, and nothing is pushed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use git2::{BranchType, IndexAddOption, Oid, Repository, RepositoryState, Status, StatusOptions};
use walkdir::WalkDir;

use super::cli::{LOCAL, git};
use super::undo::undo;
use crate::agents::Worktree;
use crate::agents::figures::some_of;

pub(super) const STAGED: Status = Status::INDEX_NEW
    .union(Status::INDEX_MODIFIED)
    .union(Status::INDEX_DELETED)
    .union(Status::INDEX_RENAMED)
    .union(Status::INDEX_TYPECHANGE);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Merge,
    Squash,
    /// One commit of the agent's own changes, without the commits that its base has and the user lacks.
    Alone,
}

/// What the user is asked to confirm.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub checkout: PathBuf,
    pub from: String,
    pub into: String,
    pub message: String,
    pub uncommitted: Vec<String>,
    /// Commits under the agent's work that the user's branch lacks.
    pub foreign: Vec<String>,
    /// The ways that will work. With none, `conflicts` says why.
    pub methods: Vec<Method>,
    pub conflicts: Vec<String>,
    changed: Vec<String>,
    /// The user's commit and the agent's files, to tell whether either has changed since.
    state: (Oid, Oid),
}

/// Paths with uncommitted changes, and how each has changed.
pub(super) fn dirty(repo: &Repository) -> Result<Vec<(String, Status)>> {
    let statuses = repo.statuses(Some(StatusOptions::new().include_untracked(true).recurse_untracked_dirs(true)))?;
    Ok(statuses
        .iter()
        .map(|entry| (String::from_utf8_lossy(entry.path_bytes()).into_owned(), entry.status()))
        .collect())
}

/// The user's checkout: the session's own if it is of this repository, and else the main one.
fn checkout_for(worktree: &Worktree, cwd: &Path) -> Result<Repository> {
    let main = Repository::open(&worktree.repo)
        .ok()
        .with_context(|| format!("{} is no longer a git repository", worktree.repo.display()))?;
    let same = |own: &Repository| own.commondir().canonicalize().ok() == main.commondir().canonicalize().ok();
    Ok(Repository::discover(cwd).ok().filter(same).unwrap_or(main))
}

/// The tree of the agent's work as it stands, and what of that is uncommitted. Its index is not written.
fn snapshot(worktree: &Worktree, tip: &git2::Commit) -> Result<(Oid, Vec<String>)> {
    if !worktree.path.is_dir() {
        return Ok((tip.tree_id(), Vec::new()));
    }
    let repo = Repository::open(&worktree.path)?;
    ensure!(
        repo.state() == RepositoryState::Clean,
        "the agent's worktree is in the middle of a merge or rebase. Have it finish that first"
    );
    let on_branch = repo.head()?.name_bytes() == format!("refs/heads/{}", worktree.branch).as_bytes();
    ensure!(on_branch, "the agent's worktree is no longer on {}. Have it switch back first", worktree.branch);
    let uncommitted: Vec<String> = dirty(&repo)?.into_iter().map(|(path, _)| path).collect();
    if let Some(nested) = uncommitted.iter().find(|path| path.ends_with('/')) {
        bail!("{nested} in the agent's worktree is a git repository of its own. Move it away, or have git ignore it");
    }
    let mut index = repo.index()?;
    index.add_all(["*"], IndexAddOption::DEFAULT, None)?;
    index.update_all(["*"], None)?;
    let tree = index.write_tree()?;
    index.read(true)?;
    Ok((tree, uncommitted))
}

/// The paths that a merge would change, or else those that conflict.
fn rehearse(repo: &Repository, base: Oid, ours: Oid, theirs: Oid) -> Result<Result<Vec<String>, Vec<String>>> {
    let [base, ours] = [base, ours].map(|commit| repo.find_commit(commit)?.tree());
    let (ours, lossy) = (ours?, |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    let merged = repo.merge_trees(&base?, &ours, &repo.find_tree(theirs)?, None)?;
    if merged.has_conflicts() {
        let paths =
            merged.conflicts()?.flatten().filter_map(|conflict| conflict.our.or(conflict.their).or(conflict.ancestor));
        return Ok(Err(paths.map(|entry| lossy(&entry.path)).collect()));
    }
    let diff = repo.diff_tree_to_index(Some(&ours), Some(&merged), None)?;
    Ok(Ok(diff.deltas().filter_map(|delta| delta.new_file().path_bytes().map(lossy)).collect()))
}

/// A file that git does not track and would delete to write `path`: there, below it, or in place of a folder above.
fn untracked_at(checkout: &Path, index: &git2::Index, path: &str) -> Option<String> {
    let is_file = |above: &&Path| checkout.join(above).symlink_metadata().is_ok_and(|found| !found.is_dir());
    let above = Path::new(path).ancestors().filter(is_file).last().map(Path::to_owned);
    let below = WalkDir::new(checkout.join(path))
        .follow_root_links(false)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    let below = below.filter_map(|entry| Some(entry.path().strip_prefix(checkout).ok()?.to_owned()));
    // A folder that is tracked is a submodule, whose files git leaves alone.
    let below = below.take_while(|_| above.is_none() && index.get_path(Path::new(path), 0).is_none());
    above
        .clone()
        .into_iter()
        .chain(below)
        .find(|file| index.get_path(file, 0).is_none())
        .map(|file| file.display().to_string())
}

fn tip_of<'a>(repo: &'a Repository, worktree: &Worktree) -> Result<git2::Commit<'a>> {
    Ok(repo
        .find_branch(&worktree.branch, BranchType::Local)
        .ok()
        .with_context(|| format!("the branch {} is gone", worktree.branch))?
        .get()
        .peel_to_commit()?)
}

/// The short id and subject of each commit that `from` has and none of `known` has.
fn commits(repo: &Repository, from: Oid, known: &[Oid]) -> Result<Vec<String>> {
    let mut walk = repo.revwalk()?;
    walk.push(from)?;
    known.iter().try_for_each(|&commit| walk.hide(commit))?;
    let describe = |commit: git2::Commit| {
        format!(
            "{:.7} {}",
            commit.id().to_string(),
            String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default())
        )
    };
    walk.take(1_000).map(|id| Ok(describe(repo.find_commit(id?)?))).collect()
}

pub fn plan(worktree: &Worktree, cwd: &Path, message: String) -> Result<Plan> {
    let repo = checkout_for(worktree, cwd)?;
    let checkout = repo.workdir().context("the repository has no checkout")?.to_owned();
    ensure!(
        repo.state() == RepositoryState::Clean,
        "your checkout is in the middle of a merge or rebase. Finish that first"
    );
    ensure!(!repo.head_detached()?, "your checkout is on no branch. Switch to the one to land in");
    let (head, into) =
        (repo.head()?.peel_to_commit()?.id(), String::from_utf8_lossy(repo.head()?.shorthand_bytes()).into_owned());
    ensure!(into != worktree.branch, "your checkout is on {into} itself");
    let (tip, start) = (tip_of(&repo, worktree)?, worktree.start.parse::<Oid>()?);
    let (work, uncommitted) = snapshot(worktree, &tip)?;
    let foreign = if tip.id() == start || repo.graph_descendant_of(tip.id(), start)? {
        commits(&repo, start, &[head])?
    } else {
        Vec::new()
    };

    let base = repo
        .merge_base(head, tip.id())
        .ok()
        .with_context(|| format!("{} and {into} have no history in common", worktree.branch))?;
    let whole = (&[Method::Merge, Method::Squash][..], rehearse(&repo, base, head, work)?);
    let alone = (!foreign.is_empty())
        .then(|| rehearse(&repo, start, head, work).map(|outcome| (&[Method::Alone][..], outcome)))
        .transpose()?;
    let (own, index) = (dirty(&repo)?, repo.index()?);
    let mut changed = Vec::new();
    let (mut methods, mut conflicts, mut in_the_way) = (Vec::new(), Vec::new(), Vec::new());
    for (ways, outcome) in [whole].into_iter().chain(alone) {
        match outcome {
            Err(paths) => conflicts = paths,
            Ok(paths) if paths.is_empty() => {}
            Ok(paths) => {
                // Whatever is staged would end up in our commit, and git overwrites ignored files unasked.
                let touched = own
                    .iter()
                    .filter(|(path, status)| status.intersects(STAGED) || paths.contains(path))
                    .map(|(path, _)| path);
                let untracked = paths.iter().filter_map(|path| untracked_at(&checkout, &index, path));
                let mut blocked: Vec<String> = touched.cloned().chain(untracked).collect();
                blocked.sort();
                blocked.dedup();
                changed.extend(paths);
                methods.extend(ways.iter().filter(|_| blocked.is_empty()));
                in_the_way = if blocked.is_empty() { in_the_way } else { blocked };
            }
        }
    }
    if methods.is_empty() && conflicts.is_empty() {
        ensure!(
            in_the_way.is_empty(),
            "your own uncommitted changes would be touched: {}. Commit or stash them first",
            some_of(&in_the_way)
        );
        bail!("{into} already has all of this work");
    }
    Ok(Plan {
        checkout,
        from: worktree.branch.clone(),
        into,
        message,
        uncommitted,
        foreign,
        methods,
        conflicts,
        changed,
        state: (head, work),
    })
}

/// Does what was confirmed, unless anything has changed since. A failure leaves the user's checkout as it was.
pub fn land(worktree: &Worktree, confirmed: &Plan, method: Method) -> Result<String> {
    let Plan { checkout, from, into, message, .. } = confirmed;
    ensure!(
        plan(worktree, checkout, message.clone())? == *confirmed,
        "the work or your checkout has changed since you were asked. Look again"
    );
    if !confirmed.uncommitted.is_empty() {
        git(&worktree.path, &[&"add", &"--all"], LOCAL)?;
        git(&worktree.path, &[&"commit", &"--message", message], LOCAL)?;
    }
    // The commit's hooks take time, and may change the work.
    let now = plan(worktree, checkout, message.clone())?;
    ensure!(
        now.into == *into && now.methods.contains(&method),
        "the work or your checkout has changed since you were asked. Look again"
    );
    let own: Vec<String> = dirty(&Repository::open(checkout)?)?.into_iter().map(|(path, _)| path).collect();
    let branch = format!("refs/heads/{from}");
    let commit = |_| git(checkout, &[&"commit", &"--message", message], LOCAL);
    let landed = match method {
        Method::Merge => git(
            checkout,
            &[
                &"merge",
                &"--no-ff",
                &"--no-autostash",
                &"--commit",
                &"--message",
                &format!("Merge branch '{from}'"),
                &branch,
            ],
            LOCAL,
        ),
        Method::Squash => {
            git(checkout, &[&"merge", &"--squash", &"--ff", &"--no-autostash", &branch], LOCAL).and_then(commit)
        }
        Method::Alone => {
            let single = git(
                checkout,
                &[&"commit-tree", &format!("{branch}^{{tree}}"), &"-p", &worktree.start, &"-m", message],
                LOCAL,
            )?;
            git(checkout, &[&"cherry-pick", &"--no-commit", &single.trim()], LOCAL).and_then(commit)
        }
    };
    if let Err(error) = landed {
        let state = undo(checkout, &now.changed, &own)
            .with_context(|| format!("{error:#}, and then it could not be undone"))?;
        bail!("{error:#}\n{state}");
    }
    Ok(format!("Landed {from} in {into}. Nothing was pushed."))
}

/// What removing the worktree would take out of sight: uncommitted files, and commits that have not landed.
pub fn at_risk(worktree: &Worktree, cwd: &Path) -> Result<(Vec<String>, Vec<String>)> {
    ensure!(worktree.path.is_dir(), "the worktree {} is already gone", worktree.path.display());
    ensure!(!cwd.canonicalize()?.starts_with(&worktree.path), "this session runs in that worktree");
    let repo = checkout_for(worktree, cwd)?;
    let (head, tip, start) =
        (repo.head()?.peel_to_commit()?.id(), tip_of(&repo, worktree)?, worktree.start.parse::<Oid>()?);
    // A squash leaves the commits unmerged and their changes landed.
    let landed = rehearse(&repo, start, head, tip.tree_id())?.is_ok_and(|paths| paths.is_empty());
    Ok((snapshot(worktree, &tip)?.1, if landed { Vec::new() } else { commits(&repo, tip.id(), &[head, start])? }))
}

/// The branch stays, and uncommitted work goes into a stash, so that nothing is lost.
pub fn remove(worktree: &Worktree, cwd: &Path) -> Result<String> {
    let stashes = !at_risk(worktree, cwd)?.0.is_empty();
    if stashes {
        git(
            &worktree.path,
            &[
                &"stash",
                &"push",
                &"--include-untracked",
                &"--message",
                &format!("uncommitted work of {}", worktree.branch),
            ],
            LOCAL,
        )?;
    }
    let stash = if stashes { " Its uncommitted work is in `git stash list`." } else { "" };
    if let Err(error) = git(&worktree.repo, &[&"worktree", &"remove", &"--", &worktree.path], LOCAL) {
        bail!("{error:#}\nThe worktree stays.{stash}");
    }
    Ok(format!("Removed the worktree. The branch {} is kept.{stash}", worktree.branch))
}
