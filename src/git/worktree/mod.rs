//! Creates agents' worktrees. Callers must run only one operation at a time in each repository,
//! because git fails instead of waiting for a lock.

mod folder;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use self::folder::Folder;
use super::base::{self, Base, Remote};
use super::command::Failure;
use super::presence::{self, Presence};
use super::{Cancel, Checkout, ownership, version};
use crate::agents::figures::{count, excerpt};
use crate::agents::{UsersPart, Worktree};

pub struct Wanted {
    /// Any path inside the repository or inside one of its worktrees.
    pub repo: PathBuf,
    /// The caller's working directory. Paths in the task are relative to it.
    pub session: PathBuf,
    pub branch: String,
    pub base: Option<String>,
    pub cleanup: bool,
    pub folder: Option<PathBuf>,
    pub asked_at: Instant,
    pub cancel: Cancel,
}

/// A worktree that no agent has used yet, and whether its folder and branch were newly created.
#[derive(Debug)]
pub struct Created {
    pub worktree: Worktree,
    new_folder: bool,
    pub new_branch: bool,
}

impl Created {
    /// Removes the new folder and branch of an agent that will not start. They cannot contain any
    /// work yet.
    pub fn discard(self) {
        let Worktree {
            repo,
            path,
            branch,
            start,
            ..
        } = &self.worktree;
        let git = super::Git::at(repo);
        if self.new_folder {
            let _ = super::folder_removal::delete_folder(&git, path, true);
            folder::release(path);
        }
        if self.new_branch
            && git
                .run("rev-parse --verify", &[&format!("refs/heads/{branch}")])
                .is_ok_and(|tip| tip == *start)
        {
            let _ = git.run("branch --delete --force --", &[branch]);
        }
    }
}

/// Also rejects a name that git would read as an option.
pub fn is_branch_name(name: &str) -> bool {
    !name.starts_with('-') && git2::Branch::name_is_valid(name).unwrap_or(false)
}

/// The main checkout of the repository that `dir` is in.
pub fn repository_of(dir: &Path) -> Result<PathBuf> {
    Checkout::find(dir)?.main_root()
}

pub fn create(wanted: &Wanted) -> Result<Created> {
    let Wanted { branch, cancel, .. } = wanted;
    version::check()?;
    let checkout = Checkout::find(&wanted.repo)?;
    let repo = checkout.main_root()?;
    let existing = checkout.branch_tip(branch)?;
    let (start, mut notes) = starting_point(wanted, &checkout, existing.clone())?;
    ensure!(!cancel.is_cancelled(), "it was cancelled");

    let session = Checkout::find(&wanted.session)
        .ok()
        .filter(|own| own.common_dir == checkout.common_dir);
    let subfolder = session.map(|own| own.subfolder(&wanted.session).to_owned());
    let users_branch = (checkout.branch()?).map(|users| format!("refs/heads/{users}"));
    // The local branch comes last among the base's refs.
    let named_base = start.refs.iter().rev().filter(|_| wanted.base.is_some());
    let is_target = |name: &&String| {
        **name != format!("refs/heads/{branch}") && matches!(checkout.commit(name), Ok(Some(_)))
    };
    let target = named_base.chain(&users_branch).find(is_target).cloned();
    let mut upstreams = start.refs;
    upstreams.extend(users_branch);
    upstreams.retain(|name| *name != format!("refs/heads/{branch}"));

    let (path, new_folder) =
        match folder::choose(&checkout, &repo, branch, wanted.folder.as_deref())? {
            Folder::Free(path) => (path, true),
            Folder::Existing(path) => (path, false),
        };
    let worktree = Worktree {
        lacks: if path == checkout.root {
            None
        } else {
            describe_missing_work(&checkout, &start.commit, &start.name)
        },
        subfolder: subfolder.filter(|subfolder| !subfolder.as_os_str().is_empty()),
        // An existing worktree is never cleaned up. It may be the user's own, with ignored files
        // that they need.
        cleanup: wanted.cleanup && new_folder,
        branch: branch.clone(),
        start: start.commit,
        notes: Vec::new(),
        temporary: false,
        users_part: if new_folder {
            existing.is_some().then_some(UsersPart::Branch)
        } else {
            ownership::made_at(&path)
                .map_or(Some(UsersPart::BranchAndFolder), |ours| ours.users_part)
        },
        port: None,
        repo,
        path,
        upstreams,
        target,
        sandboxed: false,
    };
    let mut created = Created {
        worktree,
        new_folder,
        new_branch: existing.is_none(),
    };
    if new_folder {
        match check_out_new(&created, &checkout, &start.name, cancel) {
            Ok(note) => notes.extend(note),
            Err(error) => {
                created.discard();
                return Err(error);
            }
        }
    } else {
        notes.push(
            "The worktree already existed and is reused, with any uncommitted changes.".into(),
        );
        notes.extend(
            wanted
                .cleanup
                .then(|| "It will not be cleaned up, since this agent did not make it.".into()),
        );
    }
    if created.worktree.cleanup {
        notes
            .push("The worktree is removed after the run unless it holds uncommitted work. The branch is kept.".into());
    }
    created.worktree.notes = notes;
    Ok(created)
}

/// Uses the local branch if it exists, or else the remote's branch of that name, or else starts a
/// new branch from the base.
fn starting_point(
    wanted: &Wanted,
    checkout: &Checkout,
    existing: Option<String>,
) -> Result<(Base, Vec<String>)> {
    let Wanted {
        branch,
        base,
        asked_at,
        cancel,
        ..
    } = wanted;
    let remote = if base.as_deref().is_some_and(base::is_local) {
        None
    } else {
        Remote::ask(checkout, *asked_at, cancel)?
    };
    let base = base::find(checkout, remote.as_ref(), base.as_deref());
    let (commit, name, note) = match (existing, &remote) {
        (Some(commit), _) => (
            commit,
            branch.clone(),
            format!("The branch {branch} already existed and is checked out as it is"),
        ),
        (None, remote) => {
            let published = match remote {
                Some(remote) => match remote.branch(branch) {
                    Err(reason) if remote.has_answered() => {
                        bail!("git fetch of {}/{branch} failed: {reason}", remote.name)
                    }
                    // No error is needed here, because the base's note says that the remote cannot
                    // be reached.
                    found => found.unwrap_or_default(),
                },
                None => base::last_known(checkout, branch)?,
            };
            let Some(Base {
                commit, name, note, ..
            }) = published
            else {
                return base.map(|base| {
                    (
                        Base {
                            note: None,
                            ..base.clone()
                        },
                        Vec::from_iter(base.note),
                    )
                });
            };
            let stale = note.map(|note| note + ". ").unwrap_or_default();
            let note = format!(
                "{stale}The branch {branch} existed only as {name}, and has that branch's commits"
            );
            (commit, name, note)
        }
    };
    let (behind, refs) = match base {
        Ok(base) => {
            let behind = checkout.commits_between(&commit, &base.commit)?;
            // The agent's own remote branch is not an upstream, because commits that it pushes
            // there are still its work.
            let refs = if base.name == name {
                Vec::new()
            } else {
                base.refs
            };
            (
                if behind > 0 {
                    format!(", {} behind {}", count(behind, "commit"), base.name)
                } else {
                    String::new()
                },
                refs,
            )
        }
        Err(_) => Default::default(),
    };
    Ok((
        Base {
            commit,
            name,
            refs,
            note: None,
        },
        vec![format!("{note}{behind}.")],
    ))
}

/// Describes work that only the user's checkout has, such as
/// `origin/main, which lacks 2 commits and 1 uncommitted file`.
fn describe_missing_work(checkout: &Checkout, start: &str, name: &str) -> Option<String> {
    if checkout.is_bare() {
        return None;
    }
    let commits = checkout.commits_between(start, "HEAD").unwrap_or_default();
    let files = checkout.status().map_or(0, |entries| entries.len());
    let parts = [(commits, "commit"), (files, "uncommitted file")];
    let parts: Vec<String> = parts
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(n, noun)| count(n, noun))
        .collect();
    (!parts.is_empty()).then(|| format!("{name}, which lacks {}", parts.join(" and ")))
}

/// Git runs in the session's checkout, so that the worktree gets the same sparse-checkout patterns.
fn check_out_new(
    created: &Created,
    checkout: &Checkout,
    base: &str,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let Worktree { branch, start, .. } = &created.worktree;
    if created.new_branch {
        // If the branch tracked the base, `git push` could push to the base.
        checkout
            .git()
            .run("branch --no-track --", &[branch, start])?;
        if base.split_once('/').is_some_and(|(_, name)| name == branch) {
            // Errors are ignored, because a single-branch clone cannot track other branches.
            let _ = checkout.git().run(
                "branch",
                &[&format!("--set-upstream-to={base}"), &"--", branch],
            );
        }
    }
    check_out(&created.worktree, checkout, cancel)
}

/// Returns a note if the post-checkout hook failed. Git keeps the worktree in that case, so it is
/// still used.
fn check_out(worktree: &Worktree, checkout: &Checkout, cancel: &Cancel) -> Result<Option<String>> {
    let Worktree { path, branch, .. } = worktree;
    // `worktree add --force` is avoided, because it would also allow a branch that is checked out
    // elsewhere.
    super::presence::unregister(worktree, checkout)?;
    let Err(error) = checkout
        .git()
        .guarded(worktree.sandboxed.then_some(super::guard::Guard::Sandbox))
        .until(cancel)
        .run("worktree add --quiet --", &[path, branch])
    else {
        return ownership::mark_new(worktree).map(|()| None);
    };
    match (
        presence::check(worktree, checkout),
        error.downcast_ref::<Failure>(),
    ) {
        (Ok(Presence::Present(_)), Some(Failure { reason, .. })) if !cancel.is_cancelled() => {
            ownership::mark_new(worktree)?;
            Ok(Some(format!(
                "The worktree was made, but its post-checkout hook failed: {}",
                excerpt(reason, 600)
            )))
        }
        _ => Err(error),
    }
}

/// Returns true if the worktree is usable, and false if it is gone and can be recreated. In any
/// other state, the error says what is wrong.
pub fn is_present(worktree: &Worktree) -> Result<bool> {
    match presence::check(worktree, &presence::repository(worktree)?)? {
        Presence::Present(_) => Ok(true),
        Presence::Gone => Ok(false),
        Presence::Replaced(what) => {
            bail!("{what}. Move that folder away to have the worktree made again")
        }
    }
}

/// Recreates the worktree from its branch, if it is gone. Returns notes for the result.
/// A branch that is gone too starts again from the commit that `new_start` gives.
pub fn recreate(
    worktree: &Worktree,
    session: &Path,
    new_start: impl FnOnce() -> Result<String>,
    cancel: &Cancel,
) -> Result<Vec<String>> {
    if is_present(worktree)? {
        return Ok(Vec::new());
    }
    let (repository, branch) = (presence::repository(worktree)?, &worktree.branch);
    let mut source = format!("the branch {branch}");
    if repository.branch_tip(branch)?.is_none() {
        let start = new_start()?;
        repository
            .git()
            .run("branch --no-track --", &[branch, &start])?;
        source = format!("the commit {start:.7}");
    }
    let hook = check_out(worktree, &presence::target(&repository, session), cancel)
        .with_context(|| format!("cannot make {} again", worktree.path.display()))?;
    let remade = format!("The worktree had been removed, and was made again from {source}.");
    Ok([remade].into_iter().chain(hook).collect())
}
