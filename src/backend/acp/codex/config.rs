//! Asks Codex for its settings. Only Codex knows all their sources: `CODEX_HOME`, the system's files, an
//! organisation's rules and the project. It runs none of their commands for this.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::acp::check::{converse, next_record};
use crate::platform::environment;

/// The answer to `config/read`.
#[derive(Deserialize)]
pub struct Settings {
    /// The enabled layers, merged.
    pub config: Value,
    /// An earlier layer has priority.
    pub layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    pub config: Value,
    /// Set for a project that is not trusted in Codex. The adapter loads its settings all the same.
    pub disabled_reason: Option<String>,
}

/// `adapter` is the command that starts `codex-acp`. With `cli`, that runs the Codex which it would drive.
pub fn read(adapter: &Command, cwd: &Path) -> Result<Settings> {
    let mut command = environment::command(adapter.get_program());
    command.args(adapter.get_args()).args(["cli", "app-server"]);
    command.current_dir(cwd);
    for (name, value) in adapter.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    converse(command, async |process, outputs| {
        let mut ask = async |method: &str, params: Value| {
            process.write(&json!({ "id": method, "method": method, "params": params }));
            loop {
                let mut record = next_record(outputs).await?;
                if let Some(error) = record["error"]["message"].as_str() {
                    bail!("{error}");
                }
                if record["id"] == method {
                    return Ok(record["result"].take());
                }
            }
        };
        let client = json!({ "name": crate::NAME, "version": crate::VERSION });
        ask("initialize", json!({ "clientInfo": client })).await?;
        process.write(&json!({ "method": "initialized" }));
        let answer = ask("config/read", json!({ "cwd": cwd, "includeLayers": true })).await?;
        Ok(Settings::deserialize(answer)?)
    })
}
