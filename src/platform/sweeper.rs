//! Ends what a server has started if the server is killed, whether or not a client is there to see it.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::process::{self as os, Signal};

/// The argument that makes this binary sweep. A server that is running may find a later release in its place.
pub const SWEEP: &str = "--internal-sweep";

/// Pi ends its own commands and saves its session on SIGTERM.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

/// A shell that waits on a pipe from us, which costs far less memory than a copy of this program.
pub struct Sweeper(Child);

impl Sweeper {
    /// It shares our stderr, so whoever reads that to its end has waited for the sweep.
    pub fn start(marker: &str) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args([
            "-c",
            &format!("read -r _ || exec \"$SWEEP_WITH\" {SWEEP} \"$SWEEP_MARKER\""),
        ]);
        command
            .env("SWEEP_WITH", std::env::current_exe()?)
            .env("SWEEP_MARKER", marker);
        // If we run inside an agent, it has to outlast the sweep that ends us.
        command
            .env_remove(os::MARKER)
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        os::own_session(&mut command).spawn().map(Self)
    }

    /// For a server that has ended everything itself.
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
