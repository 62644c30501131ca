//! Gives an agent in another directory what the main Pi has loaded from its trusted project.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::agents::Spec;
use crate::git;
use crate::protocol::extension::{MainPi, Project};

/// `child/environment.ts` reads this variable.
const SETTINGS_VARIABLE: &str = "PI_AGENTS_PROJECT_SETTINGS";

/// Returns `None` if there is no trusted project, or if the agent starts in the project and so
/// loads it itself.
pub fn to_pass_on<'a>(main_pi: &'a MainPi, spec: &Spec) -> Option<&'a Project> {
    (spec.cwd != main_pi.cwd).then_some(main_pi.project.as_ref()?)
}

/// Whether the agent's directory is a separate Pi project. This reads the disk.
///
/// A worktree or clone of the main project does not count. Its copies of the extensions would load
/// in addition to the originals, and the agent can edit those copies.
pub fn is_separate_project(main_pi: &MainPi, spec: &Spec) -> bool {
    let Some(project) = to_pass_on(main_pi, spec) else {
        return false;
    };
    let has = |path: &Path| spec.cwd.join(path).exists();
    let has_copies = || {
        let ours = project.extensions.iter().filter(|found| found.from_project);
        ours.filter_map(|found| Path::new(&found.path).strip_prefix(&main_pi.cwd).ok())
            .any(has)
    };
    let is_copy = || {
        (spec.worktree.is_some() && spec.trust == Some(true))
            || has_copies()
            || git::mirrors(&spec.cwd, &main_pi.cwd)
    };
    [".pi/extensions", ".pi/settings.json"]
        .map(Path::new)
        .into_iter()
        .any(has)
        && !is_copy()
}

/// Fails if an extension that the main Pi has loaded no longer exists, so that no agent starts
/// without it. This reads the disk.
pub fn check_extensions(main_pi: &MainPi, spec: &Spec) -> Result<()> {
    for path in extensions(main_pi, spec).0.into_iter().map(Path::new) {
        ensure!(
            !path.is_absolute() || path.exists(),
            "The extension {} no longer exists, and the main Pi still has it loaded. Restore it, or use /reload in Pi.",
            path.display()
        );
    }
    Ok(())
}

/// Returns the extensions to pass with `-e`, and whether Pi must load only those.
pub fn extensions<'a>(main_pi: &'a MainPi, spec: &'a Spec) -> (Vec<&'a String>, bool) {
    if let Some(selected) = &spec.extensions {
        return (selected.iter().collect(), true);
    }
    let Some(project) = to_pass_on(main_pi, spec) else {
        return (main_pi.extensions.iter().collect(), false);
    };
    // Passing the main Pi's complete list also keeps off the extensions that its project has
    // disabled.
    let only_these = !spec.has_own_project;
    let loaded = project
        .extensions
        .iter()
        .filter(|found| main_pi.loads(found) && (only_these || found.from_project));
    (
        main_pi
            .extensions
            .iter()
            .chain(loaded.map(|found| &found.path))
            .collect(),
        only_these,
    )
}

/// Adds the project's skills, system prompt files and settings.
pub fn pass_on(project: &Project, main_pi: &MainPi, command: &mut Command) {
    if !main_pi.has_flag("--no-skills") {
        command.args(project.skills.iter().flat_map(|skill| ["--skill", skill]));
    }
    if let Some(file) = &project.system_prompt {
        command.args(["--system-prompt", file]);
    }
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
