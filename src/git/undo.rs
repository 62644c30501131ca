//! Takes back a landing that failed halfway. Hooks may have staged or edited anything by then.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::Checkout;
use super::plan::{Outcome, changed_paths};
use crate::platform::dirs;

const FILE_ENDING: &str = ".landing";

/// The user's checkout before a landing. Paths are `OsString`s, which can be saved even if they are not UTF-8.
#[derive(Serialize, Deserialize)]
struct Before {
    checkout: OsString,
    head: String,
    /// The tree that the landing is to commit.
    tree: String,
    /// The paths that the user had changed.
    own: BTreeSet<OsString>,
}

pub(super) struct Undo {
    before: Before,
    /// A copy for the sweeper, in case the server is killed. It is deleted when the landing has ended.
    _saved: Option<NamedTempFile>,
}

impl Undo {
    pub fn begin(target: &Checkout, head: &str, outcome: &Outcome, marker: Option<&str>) -> Result<Self> {
        let own = target.status()?.into_iter().map(|entry| entry.path.into()).collect();
        let before =
            Before { checkout: target.root.clone().into(), head: head.into(), tree: outcome.tree.clone(), own };
        let save = |marker: &str| -> Result<NamedTempFile> {
            let file = tempfile::Builder::new().prefix(marker).suffix(FILE_ENDING).tempfile_in(dirs::runtime()?)?;
            serde_json::to_writer(&file, &before)?;
            Ok(file)
        };
        let saved = marker.map(save).transpose().context("cannot save what is needed to undo the landing")?;
        Ok(Self { before, _saved: saved })
    }

    /// Gives what the user should know, or `None` if the commit was made after all.
    pub fn run(&self) -> Result<Option<&'static str>> {
        restore(&self.before)
    }
}

/// Undoes the landings that a killed server left unfinished. Its git commands must have ended.
pub fn after_crash(marker: &str) -> Result<()> {
    for entry in dirs::runtime()?.read_dir()?.flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.starts_with(marker) && name.ends_with(FILE_ENDING)) {
            let saved = fs::read(entry.path())?;
            fs::remove_file(entry.path())?;
            restore(&serde_json::from_slice(&saved)?)?;
        }
    }
    Ok(())
}

fn restore(before: &Before) -> Result<Option<&'static str>> {
    let target = Checkout::find(Path::new(&before.checkout))?;
    let git = target.git();
    let planned = changed_paths(&git, &before.head, &before.tree)?;
    // A post-commit hook can hang or be cancelled after the commit is made.
    let committed = changed_paths(&git, &before.head, "HEAD")?;
    if committed.keys().any(|path| planned.contains_key(path)) {
        return Ok(None);
    }

    let (own, landed): (Vec<_>, Vec<_>) = target
        .status()?
        .into_iter()
        .filter(|entry| entry.staged || planned.contains_key(&entry.path))
        .partition(|entry| before.own.contains(entry.path.as_os_str()));
    let mut stashed = false;
    if !landed.is_empty() {
        git.on_paths(
            "add --all --sparse --force",
            landed.iter().filter(|entry| entry.unstaged).map(|entry| &entry.path),
        )?;
        // An edit on top of the landing is a hook's or the user's, and there is no telling which.
        let unplanned = changed_paths(&git, &before.tree, &git.run("write-tree", &[])?)?;
        stashed = landed.iter().any(|entry| unplanned.contains_key(&entry.path));
        if stashed {
            let git = git.clone().anonymous();
            let copy = git.run("stash create", &[])?;
            git.run("stash store --message", &[&"edits during a failed landing", &copy])?;
        }
    }
    git.on_paths("reset --quiet", own.iter().map(|entry| &entry.path))?;
    if !landed.is_empty() {
        git.switch_tree(&git.run("write-tree", &[])?, "HEAD")?;
    }
    git.run("merge --quit", &[])?;
    Ok(Some(if stashed {
        "Your checkout is as it was. What was edited meanwhile is in `git stash list`"
    } else {
        "Your checkout is as it was"
    }))
}
