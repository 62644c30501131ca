//! The pseudo-terminal in which Pi runs.

use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use portable_pty::{CommandBuilder, MasterPty, PtySize};
use tokio::sync::mpsc::Sender;

use super::Size;

/// How long after Pi's exit its output may keep coming, if something that it started holds the terminal.
const LAST_OUTPUT: Duration = Duration::from_millis(300);

#[derive(Debug)]
pub enum PtyEvent {
    Output(Vec<u8>),
    Exited(Option<ExitStatus>),
}

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    input: mpsc::Sender<Vec<u8>>,
    pub pid: u32,
}

fn pty_size(size: Size) -> PtySize {
    PtySize { rows: size.rows, cols: size.columns, pixel_width: 0, pixel_height: 0 }
}

impl Pty {
    pub fn spawn(command: &Command, size: Size, events: Sender<PtyEvent>) -> Result<Self> {
        let pair =
            portable_pty::native_pty_system().openpty(pty_size(size)).context("cannot open a pseudo-terminal")?;
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(std::env::current_dir().context("the current directory no longer exists")?);
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => builder.env(name, value),
                None => builder.env_remove(name),
            }
        }
        let child: Box<dyn portable_pty::Child> = pair.slave.spawn_command(builder)?;
        // The crate's own exit status has the signal only as a description.
        let mut child = child.downcast::<Child>().ok().context("the pseudo-terminal's child is not a process")?;
        let pid = child.id();

        let mut reader = pair.master.try_clone_reader()?;
        let (reading, finished) = mpsc::channel::<()>();
        let output = events.clone();
        thread::spawn(move || {
            let _reading = reading;
            let mut buffer = vec![0; 64 << 10];
            while let Ok(read @ 1..) = reader.read(&mut buffer)
                && output.blocking_send(PtyEvent::Output(buffer[..read].to_vec())).is_ok()
            {}
        });
        thread::spawn(move || {
            let status = child.wait().ok();
            let _ = finished.recv_timeout(LAST_OUTPUT);
            let _ = events.blocking_send(PtyEvent::Exited(status));
        });

        // A writer of its own, because a large paste blocks until Pi has read it.
        let mut writer = pair.master.take_writer()?;
        let (input, pending) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || pending.iter().try_for_each(|bytes| writer.write_all(&bytes)));
        Ok(Self { master: pair.master, input, pid })
    }

    pub fn write(&self, bytes: Vec<u8>) {
        let _ = self.input.send(bytes);
    }

    pub fn resize(&self, size: Size) {
        let _ = self.master.resize(pty_size(size));
    }
}
