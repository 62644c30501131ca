//! Runs one of git's filters or merge drivers in the sandbox. Git starts this at the top of a guarded worktree.

use anyhow::{Context, Result, bail};

use crate::agents::{Location, Sandbox};
use crate::catalog::Sources;
use crate::config::Config;
use crate::git::{guard, ownership};
use crate::place::{self, Plan};
use crate::platform::process as os;

/// Returns only with an error.
pub fn run(args: &[String]) -> Result<()> {
    let [agent_dir, config, cwd, words @ ..] = args else {
        bail!("there is no filter to run");
    };
    guard::use_settings(agent_dir.as_ref(), config.as_ref(), cwd.as_ref());
    let (config, _) = Config::default().reload(config.as_ref());
    if let Some(problem) = config.limits.refusal {
        bail!(problem);
    }
    let sources = Sources {
        agent_dir: agent_dir.into(),
        cwd: cwd.into(),
        config,
        trust: None,
    };
    let dir = std::env::current_dir()?;
    let marker = std::env::var(os::MARKER).unwrap_or_else(|_| os::new_marker());
    let plan = Plan {
        worktree: ownership::made_at(&dir),
        ..Plan::new(Location::Sandbox(Sandbox::Workspace), dir, sources, marker)
    };
    place::run_filter(&plan, words).context("cannot run git's filter in the sandbox")
}
