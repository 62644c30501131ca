//! Finds the sandbox that an agent must have, whatever it asks for.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use crate::agents::{Location, Sandbox};
use crate::catalog::Sources;
use crate::config::project::Project;
use crate::git::guard::Guard;

/// The levels that hold in `dir`, each with its source in words. The config of the project at `project` counts, and so
/// does that of the session's project.
pub fn required(
    dir: &Path,
    project: &Path,
    sources: &Sources,
) -> Result<Vec<(Sandbox, String)>, String> {
    let config = &sources.config;
    let mut levels = vec![(config.places.sandbox, "your config".to_owned())];
    if Guard::is_sandboxed(dir) {
        let source = "a worktree that a sandboxed agent has used";
        levels.push((Sandbox::Workspace, source.into()));
    }
    for start in [&sources.cwd, project] {
        if let Some(project) = Project::find(start, &sources.agent_dir)? {
            let file = project.file().display().to_string();
            levels.push((project.apply(config, false)?.places.sandbox, file));
        }
    }
    Ok(levels)
}

/// Fails if a sandbox has come to be required since the agent was made.
pub fn check(location: &Location, dir: &Path, project: &Path, sources: &Sources) -> Result<()> {
    for (level, source) in required(dir, project, sources).map_err(|error| anyhow!(error))? {
        ensure!(
            location.sandbox() >= level,
            "`sandbox` ({level}, from {source}) applies now, and this agent was made without it. Start a new agent"
        );
    }
    Ok(())
}
