//! Keeps our own git commands from running what a sandboxed agent may have written.
//!
//! A hook, a filter or a merge driver in the user's config may start a script of the worktree. So in a guarded
//! worktree hooks are off, and filters and merge drivers run in the sandbox.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::command::Git;
use super::{Checkout, settings};
use crate::platform::{dirs, process as os};

/// The first argument of our program when git starts it to run a filter or merge driver. Then come the three paths of
/// [`use_settings`], and the command.
pub const RUN_FILTER: &str = "--internal-filter";
static SETTINGS: OnceLock<[PathBuf; 3]> = OnceLock::new();

/// It is in the worktree's git directory, which the agent cannot write.
const FILE: &str = "pi-agents-guard.json";
/// These read no file of the worktree, so they need no look at the config.
const PLUMBING: [&str; 13] = [
    "cat-file",
    "commit-tree",
    "config",
    "diff-tree",
    "for-each-ref",
    "ls-tree",
    "merge-base",
    "pack-objects",
    "rev-list",
    "rev-parse",
    "symbolic-ref",
    "unpack-objects",
    "update-ref",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Guard {
    /// The worktree of an agent on a host. It has had no setup here, so its hooks could not run.
    NoHooks,
    Sandbox,
}

/// Says where this process has its settings. A filter's sandbox is made from them each time, so it is never out of date.
pub fn use_settings(agent_dir: &Path, config: &Path, cwd: &Path) {
    let _ = SETTINGS.set([agent_dir, config, cwd].map(Path::to_owned));
}

impl Guard {
    /// The guard of the worktree that contains `dir`. Outer folders come first, because an agent can make inner ones.
    /// A file that cannot be understood means the sandbox.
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
                    .unwrap_or(Self::Sandbox),
                ),
            }
        })
    }

    pub fn is_sandboxed(dir: &Path) -> bool {
        Self::of(dir) == Some(Self::Sandbox)
    }

    /// Holds until the worktree is removed.
    pub fn put_on(&self, worktree: &Checkout) -> Result<()> {
        dirs::replace_json(&worktree.git_dir.join(FILE), self)
    }

    /// The settings for a command with this verb.
    pub(super) fn settings(&self, git: &Git, verb: &str) -> Result<Vec<String>> {
        let mut settings = vec!["core.hooksPath=/dev/null".to_owned()];
        if *self == Self::NoHooks {
            return Ok(settings);
        }
        settings.extend(["core.fsmonitor=false", "submodule.recurse=false"].map(String::from));
        if PLUMBING.contains(&verb) {
            return Ok(settings);
        }
        let drivers = settings::drivers(git)?;
        for (key, script) in &drivers {
            settings.push(format!("{key}={}", wrap(key, script)?));
        }
        let requiring = settings::requiring(&drivers).into_iter();
        settings.extend(requiring.map(|(key, value)| format!("{key}={value}")));
        Ok(settings)
    }
}

/// Git puts quoted paths in place of `%f` and the like. They become arguments, so that they stay outside our quotes.
fn wrap(key: &str, script: &str) -> Result<String> {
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
    let program = [os::own_path(), RUN_FILTER.into()];
    let paths = SETTINGS
        .get()
        .context("the sandbox's settings are not known")?;
    let words = Vec::from_iter(
        program
            .iter()
            .chain(paths)
            .map(|word| word.to_string_lossy()),
    );
    let words = shlex::try_join(words.iter().map(AsRef::as_ref))?;
    let words = match letters {
        "" => words,
        _ => words.replace('%', "%%"),
    };
    Ok(format!(
        "{words} sh -c {} sh{arguments}",
        shlex::try_quote(&script)?
    ))
}
