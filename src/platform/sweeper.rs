//! The sweeper ends a server's child processes if the server is killed, even when no client is
//! attached.

use std::io::{self, Write};
use std::path::Path;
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

    /// Ends the sweeper without a sweep. Call this after the server has ended all its processes
    /// itself.
    pub fn dismiss(mut self) {
        let _ = self.0.stdin.take().map(|mut pipe| pipe.write_all(b"\n"));
        let _ = self.0.wait();
    }
}

/// A command whose process group is killed as soon as we close its `stdin` or exit. The program itself gets no input.
/// The shell that does this starts before the program, so there is no moment in which our exit would go unnoticed.
pub fn tied_to_stdin(program: &Path) -> Command {
    let script =
        r#"exec 3<&0 </dev/null; { read -r _ <&3; kill -s KILL 0; } & exec "$0" "$@" 3<&-"#;
    let mut command = environment::command("/bin/sh");
    os::own_session(&mut command)
        .args(["-c", script])
        .arg(program)
        .stdin(Stdio::piped());
    command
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
