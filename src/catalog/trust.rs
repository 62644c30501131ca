//! Decides whether a project's agent files may load. Our own trust prompt applies only to those
//! files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::Sources;
use crate::config::read_text;
use crate::platform::dirs;

const DECISIONS_FILE: &str = "pi-agents/trusted-agents.json";

fn decisions(file: &Path) -> BTreeMap<PathBuf, Option<bool>> {
    read_text(file)
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

/// Returns the user's trust decision about a project's agent files.
pub fn decision(sources: &Sources, project: &Path) -> Option<bool> {
    in_pi(sources, project).or_else(|| answer(&sources.agent_dir, project))
}

/// Returns the decision that the user has given Pi. The project may be a parent of the directory
/// that the user trusted in Pi. That trust extends to the project only within one repository,
/// because trusting a clone does not mean trusting the folder that contains it.
pub fn in_pi(
    Sources {
        agent_dir,
        cwd,
        trust,
        ..
    }: &Sources,
    project: &Path,
) -> Option<bool> {
    let repository = |dir: &Path| {
        dir.ancestors()
            .find(|dir| dir.join(".git").exists())
            .map(Path::to_owned)
    };
    let inherited = trust.filter(|&trusted| {
        !trusted || (repository(cwd).is_some() && repository(cwd) == repository(project))
    });
    if project == cwd {
        *trust
    } else {
        inherited
            .into_iter()
            .chain(saved_with_pi(agent_dir, project))
            .min()
    }
}

/// The user's saved answer to our own trust prompt.
fn answer(agent_dir: &Path, project: &Path) -> Option<bool> {
    *decisions(&agent_dir.join(DECISIONS_FILE)).get(&project.canonicalize().ok()?)?
}

pub fn remember(agent_dir: &Path, project: &Path, trusted: bool) -> Result<()> {
    let file = agent_dir.join(DECISIONS_FILE);
    let write = || -> Result<()> {
        let mut all = decisions(&file);
        all.insert(project.canonicalize()?, Some(trusted));
        dirs::replace_json(&file, &all)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

/// The trust decision that the user has saved in Pi. Commands use this when there is no running Pi
/// to ask.
pub fn saved_with_pi(agent_dir: &Path, cwd: &Path) -> Option<bool> {
    let all = decisions(&agent_dir.join("trust.json"));
    let real = cwd.canonicalize().ok()?;
    let saved = real.ancestors().find_map(|dir| *all.get(dir)?);
    let settings: Value = read_text(&agent_dir.join("settings.json"))
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default();
    saved.or((settings["defaultProjectTrust"] == "always").then_some(true))
}
