//! Identifiers and names for agents, runs and tool calls.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Unique across conversations, because a forked conversation contains the original's delivery ids.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AgentId(String);

impl AgentId {
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of the session file for an attempt at the agent's first run.
    pub fn session_name(&self, attempt: u32) -> String {
        if attempt > 1 {
            format!("{self}-{attempt}.jsonl")
        } else {
            format!("{self}.jsonl")
        }
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Written `<agent>.<number>`, counting from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RunId {
    pub agent: AgentId,
    pub number: usize,
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.agent, self.number)
    }
}

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('.')
            .and_then(|(agent, number)| {
                Some(Self {
                    agent: AgentId::new(agent),
                    number: number.parse().ok()?,
                })
            })
            .ok_or_else(|| format!("{text:?} is not a run id"))
    }
}

impl From<RunId> for String {
    fn from(id: RunId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RunId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A tool call that has not been answered yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub u64);

const MAX_NAME_LENGTH: usize = 32;

/// A short lower-case name made from free text.
pub fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let words: Vec<&str> = lower
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    match cut(&words.join("-"), MAX_NAME_LENGTH) {
        name if name.is_empty() => "agent".into(),
        name => name,
    }
}

/// Returns the first of `wanted`, `wanted-2`, `wanted-3`… that is not taken, ignoring case.
pub fn unique_name<'a>(wanted: &str, taken: impl Iterator<Item = &'a str>) -> String {
    let taken: HashSet<String> = taken.map(str::to_ascii_lowercase).collect();
    let mut name = cut(wanted, MAX_NAME_LENGTH);
    let mut number = 1;
    while taken.contains(&name.to_ascii_lowercase()) {
        number += 1;
        let suffix = format!("-{number}");
        name = cut(wanted, MAX_NAME_LENGTH - suffix.len()) + &suffix;
    }
    name
}

fn cut(text: &str, length: usize) -> String {
    text.chars()
        .take(length)
        .collect::<String>()
        .trim_end_matches('-')
        .to_owned()
}
