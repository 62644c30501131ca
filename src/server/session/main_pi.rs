//! The main Pi's process: how it is started, started again and signalled.

use std::process::{Command, ExitStatus};

use anyhow::Result;

use crate::platform::process::{self as os, Signal};
use crate::protocol::SOCKET_VARIABLE;
use crate::protocol::extension::{MainPi, PiSession};
use crate::runtime;
use crate::server::context::Context;
use crate::server::jobs::Queue;
use crate::terminal::{Pty, PtyEvent, Size, TerminalId};

#[derive(Clone, Copy)]
enum Running {
    /// It leads a process group of its own.
    InPty(u32),
    /// It shares the launcher's process group.
    OnStdio(u32),
}

pub struct PiProcess {
    args: Vec<String>,
    running: Option<Running>,
    /// In the environment of this Pi and of all that it starts.
    marker: String,
    /// Pi has said that it is quitting, so its exit is no crash.
    is_quitting: bool,
}

impl PiProcess {
    pub fn new(args: Vec<String>) -> Self {
        Self {
            args,
            running: None,
            marker: String::new(),
            is_quitting: false,
        }
    }

    pub fn start(&mut self, size: Size, cx: &Context) -> Result<Pty> {
        let pty = Pty::spawn(
            TerminalId::PI,
            &self.command(cx),
            size,
            cx.mailbox.pty.clone(),
        )?;
        self.running = Some(Running::InPty(pty.pid));
        Ok(pty)
    }

    pub fn start_on_stdio(&mut self, cx: &Context) -> Result<()> {
        let mut child = os::start(|| tokio::process::Command::from(self.command(cx)).spawn())?;
        self.running = child.id().map(Running::OnStdio);
        let events = cx.mailbox.pty.clone();
        tokio::spawn(async move {
            events
                .send((TerminalId::PI, PtyEvent::Exited(child.wait().await.ok())))
                .await
        });
        Ok(())
    }

    /// Starts Pi on the same conversation, without the launch's prompt and session flags.
    pub fn restart(
        &mut self,
        main_pi: &MainPi,
        session: &PiSession,
        size: Size,
        cx: &Context,
    ) -> Result<Pty> {
        let conversation = match &session.file {
            Some(file) if file.exists() => vec!["--session".into(), file.display().to_string()],
            Some(_) => vec!["--session-id".into(), session.id.clone()],
            None => vec![
                "--no-session".into(),
                "--session-id".into(),
                session.id.clone(),
            ],
        };
        self.args = [main_pi.restart.clone(), conversation].concat();
        self.start(size, cx)
    }

    fn command(&mut self, cx: &Context) -> Command {
        self.marker = os::marker_under(&cx.launch.marker);
        let mut command = runtime::command(&cx.launch.pi);
        // Our extension loads first, so its tools win over another extension's of the same name.
        command
            .arg("-e")
            .arg(cx.launch.extensions.join(runtime::PARENT_EXTENSION))
            .args(&self.args);
        command
            .env(SOCKET_VARIABLE, &cx.socket)
            .env(os::MARKER, &self.marker);
        // With the token, Pi would tell the terminal to bring the conversation back in bare Pi.
        command.env_remove("OSC7577_TOKEN");
        command
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn signal(&self, signal: Signal) {
        match self.running {
            Some(Running::InPty(pid)) => os::signal_group(pid, signal),
            Some(Running::OnStdio(pid)) => os::signal(pid, signal),
            None => {}
        }
    }

    pub fn expect_exit(&mut self) {
        self.is_quitting = true;
    }

    /// Returns a sentence that tells the user how Pi ended.
    pub fn exited(&mut self, status: Option<ExitStatus>, cx: &Context) -> String {
        self.running = None;
        // A Pi that exits by itself has ended its commands, and spared what it meant to leave running.
        if status.is_none_or(|status| status.code().is_none()) {
            let marker = self.marker.clone();
            cx.jobs.run_or_warn(Queue::Files, move || {
                os::kill_marked(&marker);
                Ok(())
            });
        }
        match status {
            _ if std::mem::take(&mut self.is_quitting) => "Pi has quit.".into(),
            Some(status) => format!("Pi ended unexpectedly ({status})."),
            None => "Pi ended for an unknown reason.".into(),
        }
    }
}
