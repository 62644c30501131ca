//! Finds the settings that apply to a repository, and decides whether its project's commands may run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::agents::Worktree;
use crate::catalog::{Sources, trust};
use crate::config::project::Project;
pub use crate::config::project::Question;
use crate::config::{Config, read_text};
use crate::git::{Checkout, include};
use crate::platform::dirs;

const ANSWERS_FILE: &str = "pi-agents/trusted-commands.json";

/// The user's answer to our question. It holds only for these exact commands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrustDecision {
    pub commands: BTreeMap<String, String>,
    pub trusted: bool,
}

pub struct Settings {
    pub config: Config,
    /// The top of the user's checkout.
    pub checkout: PathBuf,
    /// Says that the project's commands are left out, if they are.
    pub left_out: Option<String>,
    pub has_untrusted_verify: bool,
    /// The project, if its commands apply.
    trusted: Option<Project>,
}

impl Settings {
    /// Reads from the user's checkout of `repo`, never from an agent's worktree.
    pub fn load(repo: &Path, sources: &Sources) -> Result<Self, String> {
        let find = |dir: &Path| Checkout::find(dir).ok();
        let (dir, checkout) = match (find(&sources.cwd), find(repo)) {
            (Some(own), Some(other)) if own.common_dir == other.common_dir => {
                (sources.cwd.as_path(), own.root)
            }
            (_, other) => (repo, other.map_or(repo.into(), |other| other.root)),
        };
        let Some(project) = Project::find(dir, &sources.agent_dir)? else {
            return Ok(Self {
                config: sources.config.clone(),
                checkout,
                left_out: None,
                has_untrusted_verify: false,
                trusted: None,
            });
        };
        let keys = Vec::from_iter(project.commands().into_keys());
        let is_trusted = decision(&project, sources) == Some(true);
        let left_out = (!is_trusted && !keys.is_empty()).then(|| {
            format!("The commands in {} ({}) were left out, because they are not trusted. Use /trust in Pi, or start Pi with -a.", project.file().display(), keys.join(", "))
        });
        Ok(Self {
            config: project.apply(&sources.config, is_trusted)?,
            checkout,
            left_out,
            has_untrusted_verify: !is_trusted && project.has("verify"),
            trusted: is_trusted.then_some(project),
        })
    }

    /// A project's command runs in the worktree's copy of that project's folder. The user's runs at the top.
    pub fn dir_for(&self, key: &str, worktree: &Path) -> PathBuf {
        let project = self.trusted.as_ref().filter(|project| project.has(key));
        let subfolder = project.and_then(|project| project.dir.strip_prefix(&self.checkout).ok());
        worktree
            .components()
            .chain(
                subfolder
                    .iter()
                    .flat_map(|subfolder| subfolder.components()),
            )
            .collect()
    }

    /// Tells the agent which commands are left out, or else which ignored files its worktree lacks.
    /// Returns a warning for the user. The one about files is given once for each repository.
    pub fn note_missing_files(&self, worktree: &mut Worktree) -> Option<String> {
        if self.config.commands.setup.is_some() || self.left_out.is_some() {
            worktree.notes.extend(self.left_out.clone());
            return self.left_out.clone();
        }
        let missing = Some(include::likely_missing(&self.checkout, worktree).join(", "))
            .filter(|names| !names.is_empty())?;
        worktree.lacks_ignored = Some(missing.clone());
        let shown = dirs::state().join(format!(
            "advised-{}",
            dirs::fingerprint(worktree.repo.as_os_str().as_encoded_bytes())
        ));
        dirs::create_private(&dirs::state())
            .and_then(|()| std::fs::File::create_new(shown))
            .ok()?;
        Some(format!(
            "Agents' worktrees lack {missing}. List the files to copy in .worktreeinclude, and name a command such as {{ \"setup\": \"npm ci\" }} in .pi/pi-agents/config.json."
        ))
    }
}

/// A yes to a project's agent files does not count here.
fn decision(project: &Project, sources: &Sources) -> Option<bool> {
    let answer = || {
        answers(&sources.agent_dir)
            .remove(&project.dir)
            .filter(|answer| answer.commands == project.commands())
    };
    let in_pi = if sources.cwd.starts_with(&project.dir) {
        trust::in_pi(sources, &project.dir)
    } else {
        trust::saved_with_pi(&sources.agent_dir, &project.dir)
    };
    in_pi.or_else(|| Some(answer()?.trusted))
}

fn answers(agent_dir: &Path) -> BTreeMap<PathBuf, TrustDecision> {
    let text = read_text(&agent_dir.join(ANSWERS_FILE)).ok();
    text.and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

/// The error says what is wrong with the session's project config.
pub fn question(sources: &Sources) -> Result<Option<Question>, String> {
    let Some(project) = Project::find_valid(&sources.cwd, &sources.agent_dir, &sources.config)?
    else {
        return Ok(None);
    };
    let is_open = !project.commands().is_empty() && decision(&project, sources).is_none();
    Ok(is_open.then(|| Question {
        commands: project.commands(),
        project: project.dir,
    }))
}

pub fn save_answer(agent_dir: &Path, question: Question, trusted: bool) -> Result<()> {
    let mut all = answers(agent_dir);
    all.insert(
        question.project,
        TrustDecision {
            commands: question.commands,
            trusted,
        },
    );
    let file = agent_dir.join(ANSWERS_FILE);
    dirs::replace_json(&file, &all).with_context(|| format!("cannot write {}", file.display()))
}
