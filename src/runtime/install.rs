//! Installs the pinned Pi and Node through npm, into our data folder.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::platform::sweeper::Sweeper;
use crate::platform::{dirs, environment};

pub const PINNED_PI: &str = "1.11.0";

const MANIFEST: &str = include_str!("../../assets/runtime/package.json");
const LOCKFILE: &str = include_str!("../../assets/runtime/package-lock.json");
const NODE: &str = "node_modules/.bin/node";
const PI: &str = "node_modules/.bin/pi";

pub fn managed_dir() -> PathBuf {
    dirs::data().join("runtime")
}

fn versioned(dir: &Path) -> PathBuf {
    dir.join(format!("pi-{PINNED_PI}"))
}

/// The command that runs the pinned Pi from `dir`, if it is installed there.
pub fn installed(dir: &Path) -> Option<Vec<String>> {
    [NODE, PI]
        .iter()
        .map(|file| versioned(dir).join(file))
        .map(|path| path.is_file().then(|| path.display().to_string()))
        .collect()
}

/// Installs Pi unless it is already installed, and returns the command that runs it. Progress goes
/// to stderr.
pub fn install(dir: &Path) -> Result<Vec<String>> {
    dirs::create_private(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let lock = File::create(dir.join("install.lock"))?;
    lock.lock()?;
    if let Some(command) = installed(dir) {
        return Ok(command);
    }
    eprintln!(
        "Installing Pi {PINNED_PI} and Node 22 into {} (about 350 MB)…",
        dir.display()
    );
    let started = Instant::now();
    // The staging folder has a fixed name, so that the next attempt cleans up after an interrupted
    // one.
    let staging = dir.join("staging");
    fs::create_dir_all(&staging)?;
    fs::write(staging.join("package.json"), MANIFEST)?;
    fs::write(staging.join("package-lock.json"), LOCKFILE)?;
    // Node comes as a package for each platform, so no install script has to run. The log level
    // hides npm's warnings that the system's Node is too old for Pi.
    let mut command = environment::command("npm");
    // npm takes long to give up after Ctrl+C, and would go on writing to the terminal.
    let sweeper = Sweeper::of_command(&mut command).context("cannot start /bin/sh")?;
    let status = command
        .args([
            "ci",
            "--ignore-scripts",
            "--include=optional",
            "--no-audit",
            "--no-fund",
            "--loglevel=error",
        ])
        .arg(format!("--progress={}", io::stderr().is_terminal()))
        .current_dir(&staging)
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status();
    sweeper.dismiss();
    let status = status
        .context("cannot run npm, which installs Pi. Install Node.js with npm, and try again")?;
    ensure!(
        status.success(),
        "npm could not install Pi ({status}). Its messages are above"
    );
    ensure!(
        staging.join(NODE).is_file(),
        "npm has no Node 22 for this platform. Install Node 22.19 or later and Pi yourself"
    );
    let _ = fs::remove_dir_all(versioned(dir));
    fs::rename(&staging, versioned(dir))?;
    eprintln!("Installed in {} s.", started.elapsed().as_secs());
    installed(dir).context("the installed Pi has no `pi` command")
}
