//! Between a shell command and a running server: one request, and one answer.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    Status,
    Kill,
    #[serde(untagged)]
    Agents(AgentsRequest),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AgentsRequest {
    List,
    /// The arguments of the `Agent` tool.
    Start(Value),
    Send {
        to: String,
        message: String,
    },
    Stop(Vec<String>),
    /// No agents means those that are active.
    Wait(Vec<String>),
    Log(String),
    Race {
        entries: Vec<String>,
        prompt: String,
    },
    /// Answered in base64, because a patch need not be UTF-8.
    Diff(String),
    Land {
        agent: String,
        squash: bool,
        message: Option<String>,
        force: bool,
    },
    Discard(String),
    Path(String),
}

pub type Answer = Result<Value, String>;

/// The line for an [`Answer`] whose value is JSON text already.
pub fn reply_line(reply: Result<String, String>) -> String {
    match reply {
        Ok(json) => format!("{{\"Ok\":{json}}}\n"),
        Err(error) => super::line(&Answer::Err(error)),
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub id: String,
    pub cwd: PathBuf,
    pub attached: bool,
    pub active: usize,
    pub needs_you: usize,
    pub agents: usize,
    pub session_file: Option<PathBuf>,
}
