//! Starting processes apart from ours, and ending all that they leave behind.

use std::collections::BTreeMap;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub use nix::sys::signal::Signal;
use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// Inherited by every descendant of a process of ours. Pi gives each command a session of its own,
/// so once Pi is dead nothing else says whose command it was.
pub const MARKER: &str = "PI_SUBAGENT_OWNER";

pub fn new_marker() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Puts the command in a session of its own, out of reach of the terminal's signals.
pub fn own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(Into::into)) }
}

/// A process that is already gone needs no signal, so failure is no error.
pub fn signal(pid: u32, signal: Signal) {
    let _ = nix::sys::signal::kill(Pid::from_raw(pid as i32), signal);
}

pub fn signal_group(leader: u32, signal: Signal) {
    let _ = nix::sys::signal::killpg(Pid::from_raw(leader as i32), signal);
}

/// Stops our job as Ctrl+Z would, and returns when the shell continues it.
pub fn suspend_self() {
    signal(0, Signal::SIGTSTP);
}

/// Kills every process whose marker starts with this one. Blocks while it reads the process table.
pub fn kill_marked(marker: &str) {
    let wanted = format!("{MARKER}={marker}");
    let environment = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    // A process can fork between being listed and being killed.
    for _ in 0..10 {
        let Ok(mut system) = System::new() else { return };
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, environment);
        let marked = system.processes().values().filter(|process| {
            process.environ().iter().any(|variable| variable.as_encoded_bytes().starts_with(wanted.as_bytes()))
        });
        if marked.filter(|process| process.kill()).count() == 0 {
            break;
        }
    }
}

/// The exit code as a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Replaces this process, and returns only if that fails.
pub fn replace_with(command: &mut Command) -> std::io::Error {
    command.exec()
}

/// Sets the variables that have a value, and removes the others.
pub fn apply_environment(command: &mut Command, environment: &BTreeMap<String, Option<String>>) {
    for (name, value) in environment {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}
