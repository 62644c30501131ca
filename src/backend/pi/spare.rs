//! Supports spare Pi processes, which start before they have a task. Detects when their
//! configuration is out of date, and warms them up.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::platform::dirs;
use crate::protocol::extension::MainPi;

const INSTRUCTIONS: [&str; 5] = [
    "AGENTS.override.md",
    "AGENTS.md",
    "AGENTS.MD",
    "CLAUDE.md",
    "CLAUDE.MD",
];
/// Files and folders that Pi reads in the agent directory and in a project's `.pi`.
const SETTINGS: [&str; 10] = [
    "settings.json",
    "models.json",
    "auth.json",
    "trust.json",
    "mcp.json",
    "SYSTEM.md",
    "APPEND_SYSTEM.md",
    "extensions",
    "skills",
    "npm/package-lock.json",
];
/// The walk is limited, because [`stamp`] runs between a call and the start of its agent.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES_PER_SOURCE: usize = 2_000;

/// The files and folders that Pi reads only at startup. `resources` are those that its settings
/// add.
pub fn sources(main_pi: &MainPi, agent_dir: &Path, resources: &[PathBuf]) -> Vec<PathBuf> {
    let settings =
        [agent_dir.into(), main_pi.cwd.join(".pi")].map(|dir| SETTINGS.map(|name| dir.join(name)));
    let instructions = main_pi
        .cwd
        .ancestors()
        .chain([agent_dir])
        .flat_map(|dir| INSTRUCTIONS.map(|name| dir.join(name)));
    let home = dirs::home();
    let folders = main_pi.cwd.ancestors().chain([&*home]);
    let skills = folders.map(|dir| dir.join(".agents/skills"));
    let flagged = main_pi
        .extensions
        .iter()
        .chain(&main_pi.inherited_flags)
        .chain(&main_pi.command)
        .filter(|word| word.contains('/'));
    let flagged = flagged.map(|word| dirs::resolve(word, &main_pi.cwd));
    settings
        .into_iter()
        .flatten()
        .chain(instructions)
        .chain(skills)
        .chain(flagged)
        .chain(resources.to_vec())
        .collect()
}

/// Returns a fingerprint that changes when any source is written, added or removed. This blocks.
pub fn fingerprint(sources: &[PathBuf]) -> String {
    let entries = sources.iter().flat_map(|source| {
        let walk = WalkDir::new(source)
            .follow_links(true)
            .max_depth(MAX_DEPTH)
            .into_iter();
        walk.filter_entry(|entry| {
            entry.file_name() != "node_modules" && entry.file_name() != ".git"
        })
        .take(MAX_ENTRIES_PER_SOURCE)
    });
    let states = entries.flatten().filter_map(|entry| {
        let file = entry.metadata().ok().filter(|file| file.is_file())?;
        Some((entry.into_path(), file.len(), file.modified().ok()))
    });
    dirs::fingerprint(format!("{:?}", states.collect::<Vec<_>>()))
}

/// Makes Pi load the code for this provider API, which it would otherwise load during its first
/// request.
pub fn warm_up_request(api: &str) -> Value {
    json!({ "type": "prompt", "id": "warm-up", "message": format!("/pi-agents-warm-up {api}") })
}
