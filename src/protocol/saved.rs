//! What the companion extension is told about saved agents.

use std::path::PathBuf;

use serde::Serialize;

use crate::agents::{Model, Thinking};
use crate::catalog::selectors::Rule;
use crate::config::project::Question;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Catalog"))]
pub struct CatalogSummary {
    pub agents: Vec<Brief>,
    /// The same, cut to fit the system prompt.
    pub list: String,
    pub model_names: Vec<String>,
    pub models: Vec<String>,
    /// Those that are installed. The first is Pi.
    pub backends: Vec<String>,
    /// The config has `fallbackModels`, so every agent needs `modelNames`.
    pub has_fallbacks: bool,
    pub undecided_commands: Option<Question>,
    /// A project with agent files, about which the user has not decided.
    pub undecided: Option<PathBuf>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Brief {
    pub name: String,
    pub description: String,
}

/// A saved agent as a mode of the main conversation.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Mode {
    pub name: String,
    pub emoji: Option<String>,
    pub path: PathBuf,
    pub confirm: bool,
    pub prompt: String,
    pub replaces_prompt: bool,
    pub model: Option<Model>,
    pub thinking: Option<Thinking>,
    pub note: Option<String>,
    pub tools: Vec<Rule>,
    pub skills: Vec<Rule>,
}
