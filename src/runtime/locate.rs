//! Finds the user's Pi, and checks that it is recent enough.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use semver::Version;

use super::{installed, managed_dir};
use crate::NAME;
use crate::agents::figures::excerpt;
use crate::platform::{dirs, environment, run};

const MIN_VERSION: Version = Version::new(1, 5, 2);
pub const MIN_NODE_VERSION: Version = Version::new(22, 19, 0);
const INSTALL: &str = "npm install -g @earendil-works/pi-coding-agent";
pub const INSTALL_HINT: &str =
    "Or run `pi-agents-tui` in a terminal, and it offers to install a Pi of its own.";

/// Set while we ask a `pi` for its version, to detect a `pi` that is a wrapper around this program.
const PROBE: &str = "PI_AGENTS_PROBE";

/// Lists the commands that were run to reach this process's Pi. Our extension removes it once Pi
/// has started.
const REACHED_THROUGH: &str = "PI_AGENTS_REACHED_THROUGH";

fn reached_through() -> Vec<Vec<String>> {
    std::env::var(REACHED_THROUGH)
        .ok()
        .and_then(|list| serde_json::from_str(&list).ok())
        .unwrap_or_default()
}

/// Whether another launch of this program started this process as Pi, through a wrapper.
pub fn is_looping() -> bool {
    !reached_through().is_empty()
}

/// Builds the command that runs Pi. If the command turns out to run this program, the new process
/// skips that command and replaces itself with the next Pi that it finds.
pub fn command(words: &[String]) -> Command {
    let mut command = environment::command(words.first().map_or("pi", String::as_str));
    let through = [reached_through(), vec![words.to_vec()]].concat();
    command
        .args(words.iter().skip(1))
        .env(REACHED_THROUGH, serde_json::json!(through).to_string());
    command
}

/// Returns the command that starts agents. If the main Pi was started through a wrapper, agents use
/// that wrapper too. Otherwise they use `direct`, the main Pi's Node and script, because another
/// directory may select another Node. For the same reason, a version manager's shim does not count
/// as a wrapper.
pub fn command_for_agents(launched: &[String], direct: Vec<String>) -> Vec<String> {
    let real = |words: &[String]| words.last().and_then(|word| fs::canonicalize(word).ok());
    let is_shim = |program: &String| {
        Path::new(program)
            .parent()
            .is_some_and(|folder| folder.ends_with("shims") || folder.ends_with(".volta/bin"))
    };
    if matches!(launched, [program] if is_shim(program) || real(launched) == real(&direct)) {
        direct
    } else {
        launched.to_vec()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error(
        "Pi is not installed: there is no `pi` on PATH. Install it with `{INSTALL}`, or set piCommand in the config"
    )]
    Missing,
    #[error(
        "{command} is Pi {found}, and {NAME} needs {MIN_VERSION} or later. Update it with `{INSTALL}`"
    )]
    TooOld { command: String, found: Version },
    #[error(
        "`{command} --version` failed: {cause}\nPi needs Node 22.19 or later. Repair it, or set piCommand in the config"
    )]
    Broken { command: String, cause: String },
    #[error("this is {NAME}, not Pi")]
    IsThisProgram,
}

/// Returns `configured`, or else the first `pi` on PATH that is not this program, or else the Pi
/// that we installed. `any_version` accepts an old Pi, so that the user can run its update command.
pub fn locate(configured: Option<&[String]>, any_version: bool) -> Result<Vec<String>, Unusable> {
    if std::env::var_os(PROBE).is_some() {
        return Err(Unusable::IsThisProgram);
    }
    let usable = |command: Vec<String>| match check(&command) {
        Err(Unusable::TooOld { .. }) if any_version => Ok(command),
        checked => checked.map(|()| command),
    };
    let looping = reached_through();
    if let Some(command) = configured.filter(|command| !looping.contains(&command.to_vec())) {
        return usable(command.to_vec());
    }
    let ourselves = std::env::current_exe().and_then(fs::canonicalize).ok();
    let others = which::which_all("pi")
        .into_iter()
        .flatten()
        .filter(|path| path.canonicalize().ok() != ourselves);
    let found = others
        .map(|path| vec![path.display().to_string()])
        .filter(|command| !looping.contains(command))
        .map(usable)
        .find(|found| !matches!(found, Err(Unusable::IsThisProgram)));
    found
        .unwrap_or(Err(Unusable::Missing))
        .or_else(|error| installed(&managed_dir()).ok_or(error))
}

/// The version of this Node, if Pi can run on it.
pub fn usable_node(program: &str) -> Option<Version> {
    let said = run::ask(environment::command(program).arg("--version"), &|| false).ok()?;
    let version = Version::parse(said.trim_start_matches('v'));
    version.ok().filter(|version| *version >= MIN_NODE_VERSION)
}

fn check(command: &[String]) -> Result<(), Unusable> {
    let stamp = stamp(command);
    if stamp.exists() {
        return Ok(());
    }
    let shown = command.join(" ");
    let broken = |cause: &str| Unusable::Broken {
        command: shown.clone(),
        cause: excerpt(cause.trim(), 600),
    };
    let (program, args) = command.split_first().ok_or(Unusable::Missing)?;
    let output = environment::command(program)
        .args(args)
        .arg("--version")
        .env(PROBE, "1")
        .stdin(Stdio::null())
        .output();
    let output = output.map_err(|error| broken(&error.to_string()))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let version = printed
        .split_whitespace()
        .find_map(|word| Version::parse(word.trim_start_matches('v')).ok());
    match version {
        _ if printed.contains(&Unusable::IsThisProgram.to_string()) => Err(Unusable::IsThisProgram),
        _ if !output.status.success() => Err(broken(&printed)),
        None => Err(broken(&printed)),
        Some(found) if found < MIN_VERSION => Err(Unusable::TooOld {
            command: shown,
            found,
        }),
        Some(_) => {
            let _ = dirs::create_private(&dirs::cache()).and_then(|()| fs::write(stamp, ""));
            Ok(())
        }
    }
}

/// The file that marks a command as checked. A check takes as long as starting Pi, so a success is
/// cached until the command's files change.
fn stamp(command: &[String]) -> PathBuf {
    let state = |word: &String| {
        let path = environment::find_program(word).unwrap_or_else(|| word.into());
        (
            path.canonicalize().ok(),
            Path::metadata(&path)
                .and_then(|file| Ok((file.len(), file.modified()?)))
                .ok(),
        )
    };
    let files: Vec<_> = command.iter().map(state).collect();
    dirs::cache().join(format!(
        "checked-{}",
        dirs::fingerprint(format!("{MIN_VERSION}{command:?}{files:?}"))
    ))
}

#[test]
fn agents_start_through_a_wrapper_and_not_through_a_version_managers_shim() {
    let direct = || vec!["node".to_owned(), "/bin/sh".to_owned()];
    for shim in ["/u/.asdf/shims/pi", "/u/.volta/bin/pi"] {
        assert_eq!(command_for_agents(&[shim.into()], direct()), direct());
    }
    assert_eq!(
        command_for_agents(&["/u/bin/pi".into()], direct()),
        ["/u/bin/pi"]
    );
}
