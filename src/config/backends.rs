//! The backends that an agent can name, and the commands that run them.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use serde_json::Value;

use super::{Config, values};
use crate::platform::environment;

/// The ACP agents that need no config: the name, the command, and the npm package that has it.
const BUILT_IN: [(&str, &[&str], &str); 3] = [
    ("codex", &["codex-acp"], "@agentclientprotocol/codex-acp"),
    ("gemini", &["gemini", "--acp"], "@google/gemini-cli"),
    ("opencode", &["opencode", "acp"], "opencode-ai"),
];
const NATIVE: [&str; 2] = ["pi", "claude"];

/// Reads `acpAgents`. Names are compared in lower case.
pub(super) fn read(value: &Value) -> Result<BTreeMap<String, Vec<String>>, &'static str> {
    let entry = |(name, command): (&String, &Value)| {
        let name = name.trim().to_lowercase();
        let is_word = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let is_free = !NATIVE.contains(&name.as_str())
            && !["", "default", "inherit"].contains(&name.as_str());
        let command = values::command(command).ok()??;
        (is_free && name.chars().all(is_word)).then_some((name, command))
    };
    let entries = value
        .as_object()
        .and_then(|all| all.iter().map(entry).collect());
    entries.ok_or(
        r#"an object that maps one-word names other than pi and claude to commands, such as {"kimi": ["kimi", "acp"]}"#,
    )
}

/// The command of each ACP agent, by name.
pub fn acp_commands(config: &Config) -> BTreeMap<String, Vec<String>> {
    let words = |command: &[&str]| command.iter().map(ToString::to_string).collect();
    let built_in = BUILT_IN.map(|(name, command, _)| (name.to_owned(), words(command)));
    (built_in.into_iter().chain(config.acp_agents.clone())).collect()
}

pub fn acp_command(config: &Config, name: &str) -> Result<Vec<String>, String> {
    (acp_commands(config).remove(name))
        .ok_or_else(|| format!("Cannot start the agent: {}.", unknown(config, name)))
}

pub fn names(config: &Config) -> Vec<String> {
    let native = NATIVE.map(String::from).into_iter();
    native.chain(acp_commands(config).into_keys()).collect()
}

/// A phrase that says that no backend has this name.
pub fn unknown(config: &Config, name: &str) -> String {
    format!(
        "there is no backend {name:?}. Use one of {}, or add it to acpAgents in your config",
        names(config).join(", ")
    )
}

/// The names of those whose programs are on `PATH`. This reads the disk.
pub fn installed(config: &Config) -> Vec<String> {
    let claude = config.claude_command.clone();
    let claude = ("claude".to_owned(), claude.unwrap_or(vec!["claude".into()]));
    let found = ([claude].into_iter().chain(acp_commands(config)))
        .filter(|(_, command)| environment::find_program(&command[0]).is_some());
    (["pi".into()].into_iter().chain(found.map(|(name, _)| name))).collect()
}

pub fn is_built_in(name: &str) -> bool {
    BUILT_IN.iter().any(|(known, ..)| *known == name)
}

pub fn not_installed(name: &str, program: &OsStr) -> String {
    let remedy = match BUILT_IN.iter().find(|(known, ..)| *known == name) {
        Some((.., package)) => {
            format!("Install it with `npm install -g {package}`, or set its command in acpAgents")
        }
        None => "Install it, or correct its command in acpAgents".into(),
    };
    format!(
        "{name} is not installed: there is no `{}`. {remedy}.",
        program.display()
    )
}
