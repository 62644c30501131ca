//! Reads a directory's latest conversation while no server runs.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Paths, saved};
use crate::agents::result::{AgentResult, Page};
use crate::agents::{Agent, Agents, Event};
use crate::backend::pi::session;
use crate::changes::Subject;
use crate::changes::diffs::Range;
use crate::config::Config;
use crate::git::Cancel;
use crate::platform::dirs;
use crate::protocol::control::ShellRequest;
use crate::view::diff;
use crate::workspace::Workspace;
use crate::workspace::measure::Reader;
use crate::{store, transcript};

/// `None` if the request needs a server, or no conversation here has had agents. Nothing is written.
pub fn answer(request: &ShellRequest, paths: &Paths) -> Result<Option<Value>> {
    let Some(folder) = latest_folder(paths) else {
        return Ok(None);
    };
    let subject = |name| anyhow::Ok(Subject::of(restore(&folder)?.find(name)?, &paths.cwd));
    Ok(Some(match request {
        ShellRequest::List => {
            let agents = restore_with_work(&folder, paths)?;
            let result =
                |agent: &Agent| AgentResult::new(agent, &agent.run, Page::WHOLE, &folder, 0);
            json!(Vec::from_iter(agents.all().iter().map(result)))
        }
        ShellRequest::Log(name) => {
            let file = folder.join(restore(&folder)?.find(name)?.session_name());
            let read =
                session::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            transcript::to_json(read.blocks())
        }
        ShellRequest::Steps(name) => json!(subject(name)?.steps()?),
        ShellRequest::Diff(name) => json!(diff::patch(&subject(name)?, &Range::Whole)?),
        ShellRequest::StepDiff { agent, step } => {
            json!(diff::patch(&subject(agent)?, &Range::Step(*step))?)
        }
        _ => return Ok(None),
    }))
}

fn restore(folder: &Path) -> Result<Agents> {
    Ok(Agents::restore(Config::default().limits, store::read(folder)?.entries, 0).0)
}

/// Also asks git what has become of each agent's work.
pub fn restore_with_work(folder: &Path, paths: &Paths) -> Result<Agents> {
    let (mut agents, sources) = (restore(folder)?, saved::sources(paths));
    let count = |agent: &Agent| {
        let workspace = Workspace::of(agent, sources.clone(), String::new(), Cancel::default());
        let measured = Box::new(Reader::new(agent, workspace).measure());
        Event::ChangesCounted(agent.id.clone(), Some(measured), Some(agent.run.id.clone()))
    };
    let with_worktree = agents
        .all()
        .iter()
        .filter(|agent| agent.spec.worktree.is_some());
    for event in Vec::from_iter(with_worktree.map(count)) {
        agents.handle(event, 0);
    }
    Ok(agents)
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
