//! Gives an agent in another directory what the main Pi has loaded from its trusted project.

use std::process::Command;

use serde_json::json;

use crate::agents::Spec;
use crate::protocol::extension::{Host, Project};

/// `child/environment.ts` reads it.
const SETTINGS_VARIABLE: &str = "PI_AGENTS_PROJECT_SETTINGS";

/// `None` if there is no such project, or the agent starts in it and so loads it by itself.
pub fn to_pass_on<'a>(host: &'a Host, spec: &Spec) -> Option<&'a Project> {
    host.project.as_ref().filter(|_| spec.cwd != host.cwd)
}

/// The extensions to name with `-e`, and whether Pi must then look for no others.
pub fn extensions<'a>(host: &'a Host, spec: &'a Spec) -> (Vec<&'a String>, bool) {
    if let Some(selected) = &spec.extensions {
        return (selected.iter().collect(), true);
    }
    let Some(project) = to_pass_on(host, spec) else {
        return (host.extensions.iter().collect(), false);
    };
    // A worktree's copies would load beside the originals, and the agent can edit them.
    let only_these = spec.mirrors_project || (spec.worktree.is_some() && spec.trust == Some(true));
    let loaded = project
        .extensions
        .iter()
        .filter(|found| host.loads(found) && (only_these || found.from_project));
    (
        host.extensions
            .iter()
            .chain(loaded.map(|found| &found.path))
            .collect(),
        only_these,
    )
}

/// Adds the project's skills, system prompt files and settings.
pub fn pass_on(project: &Project, host: &Host, command: &mut Command) {
    let skills = project
        .skills
        .iter()
        .filter(|_| !host.has_flag("--no-skills"));
    command.args(skills.flat_map(|skill| ["--skill", skill]));
    command.args(
        project
            .system_prompt
            .iter()
            .flat_map(|file| ["--system-prompt", file]),
    );
    command.args(
        project
            .append_system_prompt
            .iter()
            .flat_map(|file| ["--append-system-prompt", file]),
    );
    if !project.settings.is_empty() {
        command.env(SETTINGS_VARIABLE, json!(project.settings).to_string());
    }
}
