//! Keeps Codex within the user's own Codex settings. `codex-acp` replaces their sandbox and approval policy with those
//! of its mode, and starts in a mode that writes files and lets a model approve commands.

mod config;
mod limit;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};

pub use self::limit::Limit;
use super::launch::variable;
use crate::git::Checkout;

/// The name that the adapter gives in its answer to `initialize`.
pub const ADAPTER: &str = "@agentclientprotocol/codex-acp";

/// This blocks. `chosen` is the agent's `permissionMode`.
pub fn limit(command: &Command, cwd: &Path, chosen: Option<&str>) -> Result<Limit> {
    let settings = config::read(command, cwd).map_err(|error| {
        anyhow!("Codex was not started, because its settings cannot be read. Correct them, and check that the command runs {ADAPTER} and passes its arguments on. The cause: {error:#}")
    })?;
    let overrides = variable(command, "CODEX_CONFIG").filter(|text| !text.is_empty());
    let overrides = serde_json::from_str(overrides.as_deref().unwrap_or("{}"))
        .context("Codex was not started, because CODEX_CONFIG is not valid JSON")?;
    let mut folders = vec![cwd.to_owned(), cwd.canonicalize()?];
    if let Ok(checkout) = Checkout::find(cwd) {
        folders.extend([checkout.root.clone(), checkout.main_root()?]);
    }
    Limit::of(&settings, &overrides, &folders, chosen)
        .map_err(|reason| anyhow!("Codex was not started. {reason}"))
}
