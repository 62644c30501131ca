//! Keeps our own git commands from running what a sandboxed agent may have written.
//!
//! A hook, a filter or a merge driver in the user's config may start a script of the worktree. So in a guarded
//! worktree hooks are off, and filters and merge drivers run in the sandbox.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Checkout;
use super::command::{self, Git};
use crate::platform::dirs;

/// It is in the worktree's git directory, which the agent cannot write.
const FILE: &str = "pi-agents-guard.json";
const DRIVERS: &str = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$";
/// These read no file of the worktree, so they need no look at the config.
const PLUMBING: [&str; 12] = [
    "cat-file",
    "commit-tree",
    "config",
    "diff-tree",
    "for-each-ref",
    "merge-base",
    "pack-objects",
    "rev-list",
    "rev-parse",
    "symbolic-ref",
    "unpack-objects",
    "update-ref",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Guard {
    /// The worktree of an agent on a host. It has had no setup here, so its hooks could not run.
    NoHooks,
    /// The command that runs another one in the sandbox.
    Sandbox(Vec<String>),
}

impl Guard {
    /// For while the sandbox's command is not known. Filters and merge drivers fail.
    pub fn closed() -> Self {
        Self::Sandbox(vec!["false".into()])
    }

    /// The guard of the worktree that contains `dir`. Outer folders come first, because an agent can make inner ones.
    pub fn of(dir: &Path) -> Option<Self> {
        let mut outer_first = Vec::from_iter(dir.ancestors()).into_iter().rev();
        outer_first.find_map(|top| {
            let link = Some(top.join(".git")).filter(|link| link.is_file())?;
            let text = fs::read_to_string(link).ok()?;
            let git_dir = top.join(
                text.strip_prefix("gitdir: ")?
                    .trim_end_matches(['\r', '\n']),
            );
            match fs::read(git_dir.join(FILE)) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                read => Some(
                    (read
                        .ok()
                        .and_then(|json| serde_json::from_slice(&json).ok()))
                    .unwrap_or_else(Self::closed),
                ),
            }
        })
    }

    pub fn is_sandboxed(dir: &Path) -> bool {
        matches!(Self::of(dir), Some(Self::Sandbox(_)))
    }

    /// Holds until the worktree is removed.
    pub fn put_on(&self, worktree: &Checkout) -> Result<()> {
        dirs::replace_json(&worktree.git_dir.join(FILE), self)
    }

    /// The settings for a command with this verb.
    pub(super) fn settings(&self, git: &Git, verb: &str) -> Result<Vec<String>> {
        let mut settings = vec!["core.hooksPath=/dev/null".to_owned()];
        let Self::Sandbox(wrapper) = self else {
            return Ok(settings);
        };
        settings.extend(["core.fsmonitor=false", "submodule.recurse=false"].map(String::from));
        if PLUMBING.contains(&verb) {
            return Ok(settings);
        }
        let listing = git.output("config -z --get-regexp", &[&DRIVERS], &[])?;
        for entry in command::fields(&listing.expect(&[0, 1])?).map(command::text) {
            let (key, script) = entry.split_once('\n').unwrap_or((&entry, ""));
            // Git LFS runs nothing of the worktree, and needs to write its store.
            if !script.is_empty() && !script.starts_with("git-lfs ") {
                settings.push(format!("{key}={}", wrap(wrapper, key, script)?));
            }
        }
        Ok(settings)
    }
}

/// Git puts quoted paths in place of `%f` and the like. They become arguments, so that they stay outside our quotes.
fn wrap(wrapper: &[String], key: &str, script: &str) -> Result<String> {
    let letters = match key.rsplit('.').next() {
        Some("process") => "",
        Some("driver") => "OABLPSXY",
        _ => "f",
    };
    let (mut script, mut arguments) = (script.to_owned(), String::new());
    for (number, letter) in (1..).zip(letters.chars()) {
        script = script.replace(&format!("%{letter}"), &format!("\"${number}\""));
        arguments += &format!(" %{letter}");
    }
    let words = shlex::try_join(wrapper.iter().map(String::as_str))?;
    let words = match letters {
        "" => words,
        _ => words.replace('%', "%%"),
    };
    Ok(format!(
        "{words} sh -c {} sh{arguments}",
        shlex::try_quote(&script)?
    ))
}
