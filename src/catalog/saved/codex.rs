//! Recognizes Codex's agent files, so that they are named as unsupported instead of being skipped.

use std::path::Path;

use super::{Broken, file_name};

const KEYS: [&str; 5] = [
    "developer_instructions",
    "model",
    "model_reasoning_effort",
    "sandbox_mode",
    "approval_policy",
];

const UNSUPPORTED: &str = "Codex's .toml agent files are not supported. Save the agent as a Markdown file, with developer_instructions as its body and its sandbox_mode as `sandbox`";

pub fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
}

/// Returns `None` for another program's TOML file, such as a `pyproject.toml`.
pub fn refuse(text: &str, path: &Path) -> Option<Broken> {
    let mut name = file_name(path);
    if let Ok(table) = text.parse::<toml::Table>() {
        if !KEYS.iter().any(|key| table.contains_key(*key)) {
            return None;
        }
        if let Some(own) = table.get("name").and_then(toml::Value::as_str) {
            name = own.trim().to_owned();
        }
    }
    Some(Broken {
        name,
        line: None,
        message: UNSUPPORTED.into(),
    })
}
