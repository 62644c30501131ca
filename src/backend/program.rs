//! A command as data, so that two can be compared.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

#[derive(PartialEq, Eq)]
pub struct Program {
    argv: Vec<OsString>,
    /// Variables to set, or with `None` to remove.
    env: Vec<(OsString, Option<OsString>)>,
    cwd: Option<PathBuf>,
}

impl Program {
    pub fn of(command: &Command) -> Self {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        Self {
            argv: words.map(Into::into).collect(),
            env: command
                .get_envs()
                .map(|(name, value)| (name.into(), value.map(Into::into)))
                .collect(),
            cwd: command.get_current_dir().map(Into::into),
        }
    }
}
