//! Starting processes apart from ours, and ending all that they leave behind.

use std::collections::BTreeMap;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub use nix::sys::signal::Signal;
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// Inherited by every descendant of a process of ours. Pi gives each command a session of its own,
/// so once Pi is dead nothing else says whose command it was.
pub const MARKER: &str = "PI_SUBAGENT_OWNER";

pub fn new_marker() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Part of a marker would find the processes of others.
pub fn is_marker(text: &str) -> bool {
    uuid::Uuid::try_parse(text).is_ok()
}

/// A new marker that is found by a search for `parent` too.
pub fn marker_under(parent: &str) -> String {
    format!("{parent}-{}", new_marker())
}

/// Puts the command in a session of its own, out of reach of the terminal's signals.
pub fn own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(Into::into)) }
}

/// A process that is already gone needs no signal, so failure is no error.
pub fn signal(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as i32), signal);
}

pub fn signal_group(leader: u32, signal: Signal) {
    let _ = killpg(Pid::from_raw(leader as i32), signal);
}

pub fn group_exists(leader: u32) -> bool {
    killpg(Pid::from_raw(leader as i32), None).is_ok()
}

/// Stops our job as Ctrl+Z would, and returns when the shell continues it.
pub fn suspend_self() {
    signal(0, Signal::SIGTSTP);
}

/// Counts the processes whose marker starts with this one, and signals them. Blocks while it reads the process table.
pub fn signal_marked(marker: &str, signal: Option<Signal>) -> usize {
    let wanted = format!("{MARKER}={marker}");
    let environment = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_environ(UpdateKind::Always);
    let Ok(mut system) = System::new() else {
        return 0;
    };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, environment);
    let marked = system.processes().values().filter(|process| {
        process
            .environ()
            .iter()
            .any(|variable| variable.as_encoded_bytes().starts_with(wanted.as_bytes()))
    });
    marked
        .filter(|process| kill(Pid::from_raw(process.pid().as_u32() as i32), signal).is_ok())
        .count()
}

pub fn kill_marked(marker: &str) {
    // A process can fork between being listed and being killed.
    (0..10).find(|_| signal_marked(marker, Some(Signal::SIGKILL)) == 0);
}

/// The exit code as a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8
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
