//! `agents prune`: removes the worktrees that we have made and whose work has landed. It needs no server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Paths, print, print_json, print_on_stderr, saved};
use crate::agents::RunStatus;
use crate::agents::result::AgentResult;
use crate::git::{Cancel, discard, ownership};
use crate::platform::process;
use crate::protocol::control::{Request, ShellRequest};
use crate::protocol::servers;
use crate::store::registry;
use crate::workspace::Workspace;

pub fn run(paths: &Paths, json: bool) -> Result<u8> {
    let (in_use, mut removed, mut code) = (in_use()?, Vec::new(), 0);
    for worktree in ownership::all(&paths.cwd)?
        .into_iter()
        .filter(|worktree| !in_use.contains(&worktree.path))
    {
        let (path, sources) = (worktree.path.display(), saved::sources(paths));
        let workspace = Workspace {
            worktree: Some(worktree.clone()),
            cwd: worktree.path.clone(),
            sources,
            marker: process::new_marker(),
            cancel: Cancel::default(),
            place: None,
        };
        let prune = || {
            discard::has_landed(&worktree, &paths.cwd)?
                .then(|| discard::discard(&worktree, &paths.cwd, &|| workspace.tear_down()))
                .transpose()
        };
        match prune() {
            Ok(None) => {}
            Ok(Some(discarded)) => {
                removed.push(json!({ "path": worktree.path, "branch": worktree.branch }));
                if !json {
                    print(&format!("{path}: {}", discarded.summary));
                }
            }
            Err(error) => {
                print_on_stderr(&format!("{path} is kept: {error:#}"));
                code = 1;
            }
        }
    }
    if json {
        print_json(&removed.into());
    } else if removed.is_empty() {
        print("No worktree was removed.");
    }
    Ok(code)
}

/// The worktrees in which an agent of any running server is at work.
fn in_use() -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for server in registry::live()? {
        let agents = servers::ask(
            &server.id,
            Request::Agents(ShellRequest::List),
            Some(Duration::from_secs(10)),
        )?;
        let agents = agents.with_context(|| {
            format!(
                "the server {} does not say which worktrees it uses",
                server.id
            )
        })?;
        for agent in serde_json::from_value::<Vec<AgentResult>>(agents)? {
            if matches!(agent.status, RunStatus::Running | RunStatus::Queued) {
                paths.extend(agent.worktree_path);
            }
        }
    }
    Ok(paths)
}
