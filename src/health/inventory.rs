//! Asks a Pi which tools and models it has, for commands that run without a session.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::catalog::listing::Inventory;
use crate::catalog::selectors::NESTING;
use crate::catalog::{Catalog, Sources};
use crate::platform::process as os;
use crate::platform::run::{self, Limits};
use crate::runtime;

const TIMEOUT: Duration = Duration::from_secs(20);
const BUILT_IN_TOOLS: [&str; 8] = [
    "read", "bash", "edit", "write", "grep", "find", "ls", "codemode",
];

/// If Pi cannot be queried, for example because it has no credentials, only its built-in tools are
/// listed.
pub fn take(sources: &Sources, catalog: &Catalog) -> Inventory {
    complete(catalog, || ask_pi(sources, catalog).ok())
}

/// `ask` is called only if an agent file names a tool or a model.
pub(super) fn complete(catalog: &Catalog, ask: impl FnOnce() -> Option<Inventory>) -> Inventory {
    let needed = catalog.agents.iter().any(|agent| {
        agent.tools.is_some()
            || agent.model.is_some()
            || agent.profile.is_some()
            || agent.fallback_models.is_some()
    });
    let built_in = || Inventory {
        tools: BUILT_IN_TOOLS.map(String::from).into(),
        is_guess: needed,
        ..Inventory::default()
    };
    let mut inventory = needed.then(ask).flatten().unwrap_or_else(built_in);
    inventory.tools.extend(NESTING.map(String::from));
    inventory
}

/// The error has what Pi has printed.
pub(super) fn ask_pi(sources: &Sources, catalog: &Catalog) -> Result<Inventory> {
    let answer = NamedTempFile::new()?;
    let mut command = runtime::command(&runtime::locate(
        sources.config.pi_command.as_deref(),
        false,
    )?);
    command
        .args(["--mode", "rpc", "--no-session", "--offline", "-e"])
        .arg(runtime::unpack_extensions()?.join("inventory.ts"));
    command.env(
        "PI_AGENTS_INVENTORY",
        json!({ "file": answer.path(), "modelNames": catalog.model_names() }).to_string(),
    );
    command
        .env("PI_CODING_AGENT_DIR", &sources.agent_dir)
        .env("PI_SUBAGENT_CHILD", "1")
        .current_dir(&sources.cwd);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let limits = Limits {
        time: TIMEOUT,
        output_kept: 4_000,
        marker: Some(&os::new_marker()),
    };
    let output = run::run(&mut command, &limits, |_| false)?;
    serde_json::from_reader(answer.reopen()?).map_err(|_| anyhow!(output.stderr.text()))
}
