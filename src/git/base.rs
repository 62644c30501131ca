//! Finds the commit that a new worktree starts from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use git2::{Oid, Repository};

use super::cli::{NETWORK, git};

pub struct Base {
    pub commit: Oid,
    pub name: String,
    /// Says so when it is not a freshly fetched remote branch.
    pub note: Option<String>,
}

/// `asked_at` is when the call came. What the remote has said since then is not asked again.
pub fn find(repo: &Repository, checkout: &Path, wanted: Option<&str>, asked_at: Instant) -> Result<Base> {
    let commit = |name: &str| Some(repo.revparse_single(name).ok()?.peel_to_commit().ok()?.id());
    let local = |name: &str, note: Option<String>| {
        let commit = commit(name)
            .with_context(|| format!("{} has no branch or commit {name:?} to start from", checkout.display()))?;
        Ok(Base { commit, name: name.into(), note })
    };
    let remotes = repo.remotes()?;
    let remote = remotes.iter_bytes().map(String::from_utf8_lossy).min_by_key(|name| name != "origin");
    let remote = match (remote, wanted) {
        (_, Some("HEAD")) => {
            return local("HEAD", Some("The worktree starts from the local HEAD, without uncommitted changes.".into()));
        }
        (Some(remote), _) => remote.into_owned(),
        (None, _) => {
            let name = wanted.unwrap_or("HEAD");
            return local(name, Some(format!("The repository has no remote, so the worktree starts from {name}.")));
        }
    };
    let tracking = format!("refs/remotes/{remote}/");
    let recorded = || {
        Some(
            repo.find_reference(&format!("{tracking}HEAD"))
                .ok()?
                .resolve()
                .ok()?
                .name()
                .ok()?
                .strip_prefix(&tracking)?
                .to_owned(),
        )
    };
    let advertised = || {
        let listing = ask_remote(checkout, &["ls-remote", "--symref", "--", &remote, "HEAD"], asked_at).ok()?;
        Some(listing.strip_prefix("ref: refs/heads/")?.split_whitespace().next()?.to_owned())
    };
    let usual =
        || ["main", "master"].into_iter().find(|name| commit(&format!("{tracking}{name}")).is_some()).map(String::from);
    let named = wanted.map(|name| name.strip_prefix(&format!("{remote}/")).unwrap_or(name).to_owned());
    let Some(branch) = named.or_else(recorded).or_else(advertised).or_else(usual) else {
        return local(
            "HEAD",
            Some(format!("The default branch of {remote} is unknown, so the worktree starts from HEAD.")),
        );
    };

    let name = format!("{remote}/{branch}");
    let refspec = format!("+refs/heads/{branch}:{tracking}{branch}");
    let failure = ask_remote(checkout, &["fetch", "--no-tags", "--", &remote, &refspec], asked_at).err();
    let cause = failure.as_ref().and_then(|error| error.lines().next());
    match commit(&format!("{tracking}{branch}")) {
        Some(commit) => Ok(Base {
            commit,
            note: cause.map(|cause| format!("It starts from the last known {name}, because {cause}")),
            name,
        }),
        None => local(&branch, Some(format!("There is no {name}, so the worktree starts from the local {branch}."))),
    }
}

/// Six agents that start together wait for the network once, not six times.
fn ask_remote(checkout: &Path, args: &[&str], asked_at: Instant) -> Result<String, String> {
    type Answers = HashMap<(PathBuf, String), (Instant, Result<String, String>)>;
    static ANSWERS: LazyLock<Mutex<Answers>> = LazyLock::new(Mutex::default);
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    answers.retain(|_, (answered_at, _)| *answered_at >= asked_at);
    let ask = || {
        let answer = git(checkout, &args.iter().map(|arg| arg as _).collect::<Vec<_>>(), NETWORK);
        (Instant::now(), answer.map_err(|error| format!("{error:#}")))
    };
    answers.entry((checkout.to_owned(), args.join(" "))).or_insert_with(ask).1.clone()
}
