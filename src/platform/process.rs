//! Starts processes in their own sessions, and finds and ends all their descendants.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;

pub use nix::sys::signal::Signal;
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{environment, groups, lock};

/// The environment variable that every descendant of our processes inherits. Pi runs each command
/// in a new session, so after Pi exits only this variable shows who started the command.
pub const MARKER: &str = "PI_SUBAGENT_OWNER";

pub fn new_marker() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Whether the text is a complete marker. A partial marker would also match other servers'
/// processes.
pub fn is_marker(text: &str) -> bool {
    uuid::Uuid::try_parse(text).is_ok()
}

/// Returns a new marker that starts with `parent`, so a search for `parent` finds it too.
pub fn marker_under(parent: &str) -> String {
    format!("{parent}-{}", new_marker())
}

/// A program with threads starts each process through this. macOS cannot open a pipe and mark it close-on-exec in one
/// step. A process that another thread started between the two would keep the pipe open, and its reader would hang.
pub fn start<T>(spawn: impl FnOnce() -> T) -> T {
    static STARTING: Mutex<()> = Mutex::new(());
    let _only_one = cfg!(target_os = "macos").then(|| lock(&STARTING));
    spawn()
}

/// Puts the command in a session of its own, out of reach of the terminal's signals.
pub fn own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(Into::into)) }
}

/// Keeps a short command away from the terminal. If we have none, a process group does that, and starts faster than a session.
pub fn own_group(command: &mut Command) -> &mut Command {
    static HAS_TERMINAL: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| File::open("/dev/tty").is_ok());
    if *HAS_TERMINAL {
        own_session(command)
    } else {
        command.process_group(0)
    }
}

/// Sends the command's standard error to its standard output. A shell in between would drop exported bash functions.
pub fn errors_to_output(command: &mut Command) -> &mut Command {
    // SAFETY: dup2 is async-signal-safe, and the closure allocates nothing.
    unsafe {
        command.pre_exec(|| match nix::libc::dup2(1, 2) {
            -1 => Err(std::io::Error::last_os_error()),
            _ => Ok(()),
        })
    }
}

/// Has the command write its process id to the file, as a line, before its program runs.
pub fn write_own_id(command: &mut Command, mut file: File) -> &mut Command {
    // SAFETY: getpid and write are async-signal-safe, and a number is formatted without allocating.
    unsafe { command.pre_exec(move || writeln!(file, "{}", std::process::id())) }
}

/// Errors are ignored, because a process that has already exited needs no signal.
pub fn signal(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as i32), signal);
}

pub fn signal_group(leader: u32, signal: Signal) {
    let _ = killpg(Pid::from_raw(leader as i32), signal);
}

pub fn group_exists(leader: u32) -> bool {
    killpg(Pid::from_raw(leader as i32), None).is_ok()
}

fn inspect<T>(
    pid: u32,
    wanted: ProcessRefreshKind,
    read: impl FnOnce(&sysinfo::Process) -> T,
) -> Option<T> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::Pid::from_u32(pid));
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        true,
        wanted.without_tasks(),
    );
    system.process(pid).map(read)
}

pub fn name(pid: u32) -> Option<String> {
    inspect(pid, ProcessRefreshKind::nothing(), |process| {
        process.name().to_string_lossy().into()
    })
}

pub fn directory(pid: u32) -> Option<std::path::PathBuf> {
    let wanted = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    inspect(pid, wanted, |process| Some(process.cwd()?.to_owned()))?
}

/// In seconds since the Unix epoch.
pub fn start_time(pid: u32) -> Option<u64> {
    inspect(
        pid,
        ProcessRefreshKind::nothing(),
        sysinfo::Process::start_time,
    )
}

/// When the oldest process of this group started.
pub fn earliest_start_in(group: u32) -> Option<u64> {
    let mut system = System::new().ok()?;
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, nothing);
    let is_member = |process: &&sysinfo::Process| {
        let pid = Pid::from_raw(process.pid().as_u32() as i32);
        nix::unistd::getpgid(Some(pid)) == Ok(Pid::from_raw(group as i32))
    };
    let members = system.processes().values().filter(is_member);
    members.map(sysinfo::Process::start_time).min()
}

/// The name of a child that has been suspended, as with Ctrl+Z. Only Linux lists a process's children.
pub fn suspended_child(pid: u32) -> Option<String> {
    let read = |path: String| std::fs::read_to_string(path).ok();
    let is_suspended = |child: &&str| {
        read(format!("/proc/{child}/status")).is_some_and(|status| status.contains("State:\tT"))
    };
    let children = read(format!("/proc/{pid}/task/{pid}/children"))?;
    name(
        children
            .split_whitespace()
            .find(is_suspended)?
            .parse()
            .ok()?,
    )
}

/// After an upgrade, this is the path of the new program.
pub fn own_path() -> std::path::PathBuf {
    let path = std::env::current_exe().unwrap_or_else(|_| crate::NAME.into());
    let replaced = path
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"));
    replaced.map_or(path.clone(), Into::into)
}

/// This program, under the name by which the user has started it.
pub fn this_program() -> std::io::Result<Command> {
    let mut command = environment::command(std::env::current_exe()?);
    if let Some(name) = std::env::args_os().next() {
        command.arg0(name);
    }
    Ok(command)
}

/// Stops our job as Ctrl+Z would, and returns when the shell continues it.
pub fn suspend_self() {
    signal(0, Signal::SIGTSTP);
}

/// Counts the processes and [`groups`] whose marker starts with this one, and signals them. Blocks while it reads
/// the process table.
pub fn signal_marked(marker: &str, signal: Option<Signal>) -> usize {
    let wanted = format!("{MARKER}={marker}");
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_environ(UpdateKind::Always);
    let groups = groups::under(marker).into_iter();
    let groups = groups
        .filter(|&group| killpg(Pid::from_raw(group as i32), signal).is_ok())
        .count();
    let Ok(mut system) = System::new() else {
        return groups;
    };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let marked = system.processes().values().filter(|process| {
        process
            .environ()
            .iter()
            .any(|variable| variable.as_encoded_bytes().starts_with(wanted.as_bytes()))
    });
    marked
        .filter(|process| kill(Pid::from_raw(process.pid().as_u32() as i32), signal).is_ok())
        .count()
        + groups
}

pub fn kill_marked(marker: &str) {
    // Repeat, because a process can fork between being listed and being killed.
    (0..10).find(|_| {
        let signalled = signal_marked(marker, Some(Signal::SIGKILL));
        // A signal reaches all of a group at once.
        groups::forget(marker);
        signalled == 0
    });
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

/// The processor time that the calling thread has used.
pub fn thread_time() -> std::time::Duration {
    let clock = nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID;
    clock.now().map(Into::into).unwrap_or_default()
}
