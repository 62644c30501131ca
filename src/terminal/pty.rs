//! The pseudo-terminal in which Pi runs.

use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use portable_pty::{CommandBuilder, MasterPty, PtySize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::{self, Sender};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Size;
use crate::platform::tty;

/// How long to keep reading after Pi exits, in case one of its child processes keeps the terminal
/// open.
const FINAL_OUTPUT_TIMEOUT: Duration = Duration::from_millis(300);

#[derive(Debug)]
pub enum PtyEvent {
    Output(Vec<u8>),
    Exited(Option<ExitStatus>),
}

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    input: mpsc::UnboundedSender<Vec<u8>>,
    pub pid: u32,
}

fn pty_size(size: Size) -> PtySize {
    PtySize {
        rows: size.rows,
        cols: size.columns,
        pixel_width: 0,
        pixel_height: 0,
    }
}

impl Pty {
    pub fn spawn(command: &Command, size: Size, events: Sender<PtyEvent>) -> Result<Self> {
        let pair = portable_pty::native_pty_system()
            .openpty(pty_size(size))
            .context("cannot open a pseudo-terminal")?;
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
        // The standard `Child` is needed, because portable_pty's exit status has the signal only as
        // text.
        let mut child = child
            .downcast::<Child>()
            .ok()
            .context("the pseudo-terminal's child is not a process")?;
        let pid = child.id();

        // Reading and writing run on the server's own thread, because waking another thread would
        // delay each key.
        let (mut reader, mut writer) = tty::streams(&*pair.master)?;
        let output = events.clone();
        let mut reading = tokio::spawn(async move {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(read @ 1..) = reader.read(&mut buffer).await
                && output
                    .send(PtyEvent::Output(buffer[..read].to_vec()))
                    .await
                    .is_ok()
            {}
        });
        // Writing has its own task, because a large paste has to wait until Pi has read it.
        let (input, mut pending) = mpsc::unbounded_channel::<Vec<u8>>();
        let writing = tokio::spawn(async move {
            while let Some(bytes) = pending.recv().await
                && writer.write_all(&bytes).await.is_ok()
            {}
        });
        tokio::spawn(async move {
            let status = spawn_blocking(move || child.wait().ok())
                .await
                .ok()
                .flatten();
            // After a hangup, a full terminal always reports that it is writable but accepts
            // nothing, so the writer would loop forever.
            writing.abort();
            let _ = timeout(FINAL_OUTPUT_TIMEOUT, &mut reading).await;
            reading.abort();
            let _ = events.send(PtyEvent::Exited(status)).await;
        });
        Ok(Self {
            master: pair.master,
            input,
            pid,
        })
    }

    pub fn write(&self, bytes: Vec<u8>) {
        let _ = self.input.send(bytes);
    }

    pub fn resize(&self, size: Size) {
        let _ = self.master.resize(pty_size(size));
    }
}
