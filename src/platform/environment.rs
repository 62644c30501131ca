//! Gives every program that we start the user's current environment.
//!
//! A server outlives the login that started it. Its own environment cannot be changed safely while it has threads, so
//! the variables of the latest terminal to attach are kept here.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use super::lock;

/// Variables to set, or with `None` to remove.
pub type Changes = BTreeMap<String, Option<String>>;

static CHANGES: Mutex<Changes> = Mutex::new(Changes::new());

pub fn set(latest: Changes) {
    *lock(&CHANGES) = latest;
}

#[expect(clippy::disallowed_methods)]
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    apply(&lock(&CHANGES), &mut command);
    command
}

pub fn apply(changes: &Changes, command: &mut Command) {
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

pub fn variable(name: &str) -> Option<OsString> {
    match lock(&CHANGES).get(name) {
        Some(changed) => changed.clone().map(Into::into),
        None => std::env::var_os(name),
    }
}

/// `None` if the variable is not set, is empty or is not UTF-8.
pub fn text(name: &str) -> Option<String> {
    let text = variable(name)?.into_string().ok();
    text.filter(|text| !text.is_empty())
}

pub fn names() -> Vec<String> {
    let own = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    own.chain(lock(&CHANGES).keys().cloned()).collect()
}

/// The file that [`command`] would run.
pub fn find_program(program: impl AsRef<OsStr>) -> Option<PathBuf> {
    let cwd = std::env::current_dir().unwrap_or_default();
    which::which_in(program, variable("PATH"), cwd).ok()
}

/// The absolute paths in a variable such as `PATH`.
pub fn paths_in(name: &str) -> Vec<PathBuf> {
    let value = variable(name).unwrap_or_default();
    let paths = std::env::split_paths(&value);
    paths.filter(|path| path.is_absolute()).collect()
}
