//! Finds other installed subagent extensions, and those of their settings that we do not read.

use std::path::Path;

use serde_json::Value;

use super::Finding;
use crate::config::read_text;

const NAMES: [&str; 5] = [
    "subagent",
    "subagents",
    "pi-agents",
    "pi-agent-mode",
    "pi-extensible-workflows",
];

/// The other extensions' settings files, and the keys that we do read in each.
const SETTINGS: [(&str, &[&str]); 3] = [
    ("pi-extensible-workflows/settings.json", &["modelAliases"]),
    ("subagents.json", &[]),
    ("extensions/subagent/config.json", &[]),
];

fn json(path: &Path) -> Value {
    read_text(path)
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

fn is_subagent_extension(source: &str) -> bool {
    let words = source.split(['/', ':', '@', '.']);
    words
        .flat_map(|word| [word, word.trim_start_matches("pi-")])
        .any(|word| NAMES.contains(&word))
}

pub fn find(agent_dir: &Path, cwd: &Path) -> Vec<Finding> {
    let mut notes = Vec::new();
    for root in [agent_dir.to_owned(), cwd.join(".pi")] {
        let settings = json(&root.join("settings.json"));
        let listed = ["packages", "extensions"]
            .into_iter()
            .flat_map(|key| settings[key].as_array().into_iter().flatten());
        for source in listed
            .filter_map(|entry| entry.as_str().or(entry["source"].as_str()))
            .filter(|source| is_subagent_extension(source))
        {
            notes.push(format!(
                "{source} also provides agents. Where a tool has the same name, ours is used. To remove it, run `pi remove {source}`"
            ));
        }
        let listing = root.join("extensions").read_dir();
        let loose = listing.into_iter().flatten().flatten();
        for entry in
            loose.filter(|entry| is_subagent_extension(&entry.file_name().to_string_lossy()))
        {
            notes.push(format!(
                "{} also provides agents. Where a tool has the same name, ours is used. To turn it off, move it out of that folder",
                entry.path().display()
            ));
        }
        let files = SETTINGS
            .iter()
            .map(|&(file, read)| (file, json(&root.join(file)), read));
        for (file, values, read) in files.chain([(
            "settings.json, under subagents",
            settings["subagents"].clone(),
            &[][..],
        )]) {
            let unread: Vec<&str> = values
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| key.as_str())
                .filter(|key| !read.contains(key))
                .collect();
            if !unread.is_empty() {
                notes.push(format!(
                    "{}: not read: {}. Our own settings are in pi-agents/config.json",
                    root.join(file).display(),
                    unread.join(", ")
                ));
            }
        }
    }
    let fine = notes
        .is_empty()
        .then(|| Finding::ok("extensions", "no other subagent extension"));
    notes
        .into_iter()
        .map(|note| Finding::note("extensions", note))
        .chain(fine)
        .collect()
}
