//! A project's own settings, from `.pi/pi-agents/config.json`. They override the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Config, KEYS, parse_json, read_text};

const FILE: &str = ".pi/pi-agents/config.json";
/// These run on the user's machine, so they need the user's trust.
const COMMAND_KEYS: [&str; 3] = ["setup", "teardown", "verify"];
const OTHER_KEYS: [&str; 5] = [
    "verifyRounds",
    "worktreeBase",
    "setupSeconds",
    "verifySeconds",
    "sandbox",
];

/// A project with commands about which the user has not decided.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ProjectCommands"))]
pub struct Question {
    pub project: PathBuf,
    pub commands: BTreeMap<String, String>,
}

pub struct Project {
    /// The folder that holds `.pi`.
    pub dir: PathBuf,
    values: Map<String, Value>,
}

impl Project {
    /// Reads the nearest project at or above `dir`. If the agent directory is some folder's `.pi`,
    /// the config there is the user's own, and not a project's.
    pub fn find(dir: &Path, agent_dir: &Path) -> Result<Option<Self>, String> {
        let is_project = |dir: &&Path| dir.join(FILE).exists() && dir.join(".pi") != agent_dir;
        let Some(dir) = dir.ancestors().find(is_project) else {
            return Ok(None);
        };
        let text = read_text(&dir.join(FILE)).map_err(|error| error.to_string());
        let values: Option<Map<String, Value>> = text
            .and_then(|text| {
                parse_json(&text).map_err(|error| format!("not a JSON object: {error}"))
            })
            .map_err(|error| format!("{}: {error}", dir.join(FILE).display()))?;
        let mut values = values.unwrap_or_default();
        values.retain(|key, value| !value.is_null() && key != "$schema");
        Ok(Some(Self {
            dir: dir.into(),
            values,
        }))
    }

    /// Like [`Self::find`], and a wrong key or value is an error too, whether or not the project is trusted.
    pub fn find_valid(dir: &Path, agent_dir: &Path, user: &Config) -> Result<Option<Self>, String> {
        let found = Self::find(dir, agent_dir)?;
        if let Some(project) = &found {
            project.apply(user, true)?;
        }
        Ok(found)
    }

    pub fn file(&self) -> PathBuf {
        self.dir.join(FILE)
    }

    pub fn has(&self, key: &str) -> bool {
        self.values.get(key).is_some_and(|value| *value != false)
    }

    /// The project's commands, by key.
    pub fn commands(&self) -> BTreeMap<String, String> {
        let command =
            |key: &str| Some((key.to_owned(), self.values.get(key)?.as_str()?.to_owned()));
        COMMAND_KEYS.into_iter().filter_map(command).collect()
    }

    /// Without `trusted`, the project's commands are left out and the user's apply.
    pub fn apply(&self, user: &Config, trusted: bool) -> Result<Config, String> {
        let mut config = user.clone();
        for (key, value) in &self.values {
            let is_command = COMMAND_KEYS.contains(&key.as_str());
            let setter = KEYS
                .iter()
                .find(|(known, _)| known == key && (is_command || OTHER_KEYS.contains(known)));
            let problem = match setter {
                Some(_) if is_command && !trusted => continue,
                Some((_, set)) => match set(&mut config, Ok(value)) {
                    Ok(()) => continue,
                    Err(expected) => format!("{key} must be {expected}, not {value}"),
                },
                None => format!(
                    "a project cannot set {key:?}. It can set {}",
                    [&COMMAND_KEYS[..], &OTHER_KEYS].concat().join(", ")
                ),
            };
            return Err(format!("{}: {problem}", self.file().display()));
        }
        // A project can only tighten the sandbox.
        config.places.sandbox = config.places.sandbox.max(user.places.sandbox);
        Ok(config)
    }
}
