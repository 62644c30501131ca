//! Reads a directory's latest conversation while no server runs.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Paths;
use crate::agents::result::{AgentResult, Page};
use crate::agents::{Agent, Agents};
use crate::backend::pi::session;
use crate::config::Config;
use crate::platform::dirs;
use crate::protocol::control::ShellRequest;
use crate::{store, transcript};

/// `None` if the request needs a server, or no conversation here has had agents. Nothing is written.
pub fn answer(request: &ShellRequest, paths: &Paths) -> Result<Option<Value>> {
    let (Some(folder), ShellRequest::List | ShellRequest::Log(_)) = (latest_folder(paths), request)
    else {
        return Ok(None);
    };
    let agents = restore(&folder)?;
    if let ShellRequest::Log(name) = request {
        let file = folder.join(agents.find(name)?.session_name());
        let read =
            session::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        return Ok(Some(transcript::to_json(read.blocks())));
    }
    let result = |agent: &Agent| AgentResult::new(agent, &agent.run, Page::WHOLE, &folder, 0);
    Ok(Some(json!(Vec::from_iter(agents.all().iter().map(result)))))
}

pub fn restore(folder: &Path) -> Result<Agents> {
    Ok(Agents::restore(Config::default().limits, store::read(folder)?.entries, 0).0)
}

pub fn latest_folder(paths: &Paths) -> Option<PathBuf> {
    // This is how Pi names the folder for a directory's sessions.
    let name = format!(
        "--{}--",
        paths
            .cwd
            .to_str()?
            .trim_start_matches('/')
            .replace(['/', '\\', ':'], "-")
    );
    let sessions = match std::env::var("PI_CODING_AGENT_SESSION_DIR") {
        Ok(chosen) if !chosen.is_empty() => dirs::resolve(&chosen, &paths.cwd),
        _ => paths.agent_dir.join("sessions").join(name),
    };
    let entries = sessions.read_dir().ok()?.flatten();
    let folders = entries.map(|entry| entry.path().join("agents"));
    let dated = folders.filter_map(|folder| Some((store::last_written(&folder)?, folder)));
    let here = dated.filter(|(_, folder)| directory_of(folder).is_none_or(|dir| dir == paths.cwd));
    here.max().map(|(_, folder)| folder)
}

/// The directory in the header of the conversation's session file. Several directories can share one sessions folder.
fn directory_of(folder: &Path) -> Option<PathBuf> {
    let file = File::open(folder.parent()?.with_added_extension("jsonl")).ok()?;
    let header: Value = serde_json::from_str(&BufReader::new(file).lines().next()?.ok()?).ok()?;
    Some(header["cwd"].as_str()?.into())
}
