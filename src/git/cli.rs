//! Runs the `git` command, with no way for it to prompt or to hang.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::platform::process::{self as os, Signal};

pub const NETWORK: Duration = Duration::from_secs(60);
/// A checkout may be large, and may run hooks.
pub const LOCAL: Duration = Duration::from_secs(600);

/// Gives what it printed. The error has what git complained of.
pub fn git(dir: &Path, args: &[&dyn AsRef<OsStr>], limit: Duration) -> Result<String> {
    let mut command = Command::new("git");
    command.args(args).current_dir(dir).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
        .env("GIT_TERMINAL_PROMPT", "0")
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    let name = args.first().map(|verb| verb.as_ref().display().to_string()).unwrap_or_default();
    let child = os::own_session(&mut command).spawn().context("cannot run git")?;
    let (pid, (done, finished)) = (child.id(), mpsc::channel());
    std::thread::spawn(move || done.send(child.wait_with_output()));
    let Ok(output) = finished.recv_timeout(limit) else {
        os::signal_group(pid, Signal::SIGTERM);
        bail!("git {name} did not finish in {} s", limit.as_secs());
    };
    let output = output?;
    let complaint = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
    ensure!(output.status.success(), "git {name} failed: {}", String::from_utf8_lossy(complaint).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
