//! The sweeper ends a server's child processes if the server is killed, even when no client is
//! attached.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::environment;
use super::process::{self as os, Signal};

/// The argument that runs this binary as the sweeper. It must not change, because the binary may be
/// upgraded while a server runs.
pub const SWEEP: &str = "--internal-sweep";

/// How long processes get after SIGTERM. Pi uses this time to end its commands and save its
/// session.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

/// A shell that waits on a pipe from the server. A shell uses far less memory than a second copy of
/// this program.
pub struct Sweeper(Child);

impl Sweeper {
    /// The sweeper shares the server's stderr, so a reader of that stream reaches its end only
    /// after the sweep.
    pub fn start(marker: &str) -> io::Result<Self> {
        let mut command = environment::command("/bin/sh");
        command.args([
            "-c",
            &format!("read -r _ || exec \"$SWEEP_WITH\" {SWEEP} \"$SWEEP_MARKER\""),
        ]);
        command
            .env("SWEEP_WITH", std::env::current_exe()?)
            .env("SWEEP_MARKER", marker);
        // This server may run inside an agent. The sweeper must survive the sweep that ends that
        // agent's processes.
        command
            .env_remove(os::MARKER)
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        os::start(|| os::own_session(&mut command).spawn()).map(Self)
    }

    /// Gives the command a session of its own, which is killed at once if we end before we have dismissed the sweeper.
    /// The command names itself to the sweeper before its program runs, so our exit is noticed at any moment.
    pub fn of_command(command: &mut Command) -> io::Result<Self> {
        let script = r#"read -r group; test -z "$group" || read -r _ || kill -s KILL -- "-$group""#;
        let mut shell = environment::command("/bin/sh");
        shell
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let sweeper = os::start(|| os::own_session(&mut shell).spawn())?;
        if let Some(pipe) = &sweeper.stdin {
            os::write_own_id(
                os::own_session(command),
                pipe.as_fd().try_clone_to_owned()?.into(),
            );
        }
        Ok(Self(sweeper))
    }

    /// Ends the sweeper without a sweep. Call this after the server has ended all its processes
    /// itself.
    pub fn dismiss(mut self) {
        let _ = self.0.stdin.take().map(|mut pipe| pipe.write_all(b"\n"));
        let _ = self.0.wait();
    }
}

pub fn sweep(marker: &str) {
    let started = Instant::now();
    let mut left = os::signal_marked(marker, Some(Signal::SIGTERM));
    tracing::warn!(
        processes = left,
        "a server has died; ending what it started"
    );
    while left > 0 && started.elapsed() < TIME_TO_EXIT {
        sleep(Duration::from_millis(50));
        left = os::signal_marked(marker, None);
    }
    os::kill_marked(marker);
}
