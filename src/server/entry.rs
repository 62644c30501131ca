//! How a server starts and ends, with a terminal or without one.

use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::conversation::Conversation;
use super::parent::Parent;
use super::screen::Screen;
use super::settings::Settings;
use super::worker::Worker;
use super::worktrees::Worktrees;
use super::{Clock, Inbox, Life, Mailbox, Message, Server, connections};
use crate::NAME;
use crate::backend::Output;
use crate::platform::dirs;
use crate::platform::log::Log;
use crate::platform::process::{self as os, Signal};
use crate::platform::sweeper::Sweeper;
use crate::protocol::SOCKET_VARIABLE;
use crate::protocol::client::Launch;
use crate::store::registry;
use crate::terminal::{Pty, PtyEvent};

const UNNOTICED_WAIT: Duration = Duration::from_millis(300);
const LONGEST_WAIT_FOR_GIT: Duration = Duration::from_secs(10);

/// Opens the socket for a new server.
pub fn listen() -> Result<(UnixListener, PathBuf)> {
    let path = dirs::runtime()?.join(format!("{}.sock", &os::new_marker()[..8]));
    Ok((
        UnixListener::bind(&path)
            .with_context(|| format!("cannot listen on {}", path.display()))?,
        path,
    ))
}

/// The server's own process. Its standard input is the listening socket, which its client has
/// already connected to, so neither has to wait for the other.
pub fn serve_terminal() -> Result<u8> {
    let listener = UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    serve(listener, async |mut wiring: Wiring| {
        let Ok(Some(Message::Client(client))) =
            timeout(Duration::from_secs(10), wiring.inbox.messages.recv()).await
        else {
            bail!("no client has connected");
        };
        let (mut server, mut inbox) = wiring.into_server(
            client
                .attach
                .launch
                .clone()
                .context("there is nothing to launch")?,
        )?;
        let pty = Pty::spawn(
            &server.pi_command(),
            client.attach.size,
            server.pi_events.clone(),
        )
        .context("cannot start Pi")?;
        server.parent.pid = Some(pty.pid);
        server.screen = Some(Screen::new(pty, *client));
        server.apply_theme();
        server.run(&mut inbox).await;
        let code = server.finish(inbox).await?;
        if let Some(screen) = server.screen.take() {
            screen
                .leave(
                    code,
                    server.rival.take(),
                    server.launch.resume_with.as_deref(),
                )
                .await;
        }
        Ok(code)
    })
}

/// Runs Pi on our own stdio and serves its agents from this process, until Pi exits.
pub fn serve_without_terminal(launch: Launch) -> Result<u8> {
    serve(listen()?.0, async |wiring: Wiring| {
        let pi_events = wiring.pi_events.clone();
        let (mut server, mut inbox) = wiring.into_server(launch)?;
        let mut pi = tokio::process::Command::from(server.pi_command())
            .spawn()
            .context("cannot start Pi")?;
        server.parent.pid = pi.id();
        tokio::spawn(async move { pi_events.send(PtyEvent::Exited(pi.wait().await.ok())).await });
        server.run(&mut inbox).await;
        server.finish(inbox).await
    })
}

struct Wiring {
    socket: PathBuf,
    inbox: Inbox,
    mailbox: Mailbox,
    pi_events: mpsc::Sender<PtyEvent>,
    child_output: mpsc::Sender<(Life, Output)>,
}

fn serve(listener: UnixListener, body: impl AsyncFnOnce(Wiring) -> Result<u8>) -> Result<u8> {
    let _log = Log::start();
    let socket = tempfile::TempPath::try_from_path(
        listener
            .local_addr()?
            .as_pathname()
            .context("the socket has no path")?,
    )?;
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        let (client_input, client) = mpsc::unbounded_channel();
        // These two are bounded, so that a flood of output waits in its pipe and not in our memory.
        let (pi_events, pi) = mpsc::channel(16);
        let (child_output, children) = mpsc::channel(256);
        let (sender, messages) = mpsc::unbounded_channel();
        let mailbox = Mailbox(sender);
        tokio::spawn(connections::accept(
            tokio::net::UnixListener::from_std(listener)?,
            mailbox.clone(),
            client_input,
        ));
        for quit in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
            let (mut signals, mailbox) =
                (signal(SignalKind::from_raw(quit as i32))?, mailbox.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    mailbox.then(move |server| server.quit(quit));
                }
            });
        }
        let inbox = Inbox {
            client,
            pi,
            messages,
            children,
        };
        body(Wiring {
            socket: socket.to_path_buf(),
            inbox,
            mailbox,
            pi_events,
            child_output,
        })
        .await
    });
    runtime.shutdown_background();
    served
}

impl Wiring {
    fn into_server(self, launch: Launch) -> Result<(Server, Inbox)> {
        let (settings, problems) = Settings::load(&launch, &self.mailbox);
        let mut server = Server {
            conversation: Conversation::none(settings.config.limits.clone()),
            parent: Parent::new(&launch.marker),
            unwritten: Default::default(),
            sweeper: Some(Sweeper::start(&launch.marker).context("cannot start /bin/sh")?),
            launch,
            socket: self.socket,
            clock: Clock::new(),
            mailbox: self.mailbox,
            settings,
            library: Default::default(),
            screen: None,
            child_output: self.child_output,
            preparer: Worker::new(),
            worktrees: Worktrees::default(),
            reviews: super::review::Reviews::new(),
            rival: None,
            status: None,
            over: false,
            pi_events: self.pi_events,
            highlighter: Worker::new(),
            environment: Default::default(),
            orphan: None,
            mourners: Vec::new(),
            closing: JoinSet::new(),
            kill_pi_at: None,
        };
        [problems, server.launch.notices.clone()]
            .concat()
            .into_iter()
            .for_each(|notice| server.warn(notice));
        server.register();
        tracing::info!(
            id = server.id(),
            version = crate::VERSION,
            "a server starts"
        );
        Ok((server, self.inbox))
    }
}

impl Server {
    pub(super) fn pi_command(&self) -> Command {
        let mut command = crate::runtime::command(&self.launch.pi);
        // Ours loads first, and so its tools win over another extension's of the same name.
        command
            .arg("-e")
            .arg(self.launch.extensions.join("parent/pi-agents-tui.ts"))
            .args(&self.launch.args);
        command
            .env(SOCKET_VARIABLE, &self.socket)
            .env(os::MARKER, &self.parent.marker);
        // With the token, Pi would tell the terminal to bring the conversation back in bare Pi.
        command.env_remove("OSC7577_TOKEN");
        os::apply_environment(&mut command, &self.environment);
        command
    }

    /// Waits for git's jobs and acts on their outcomes. A landing that takes too long is cancelled and undone.
    async fn finish_git_jobs(&mut self, messages: &mut mpsc::UnboundedReceiver<Message>) {
        let git = self.worktrees.git.clone();
        self.preparer.drain().await;
        if timeout(UNNOTICED_WAIT, git.drain()).await.is_err() {
            let seconds = LONGEST_WAIT_FOR_GIT.as_secs();
            self.screen.iter_mut().for_each(|screen| {
                screen.show_while_ending(&format!("Waiting up to {seconds} s for git to finish…"))
            });
            if timeout(LONGEST_WAIT_FOR_GIT, git.drain()).await.is_err() {
                self.reviews.give_up.cancel();
            }
        }
        git.drain().await;
        while let Ok(message) = messages.try_recv() {
            if let Message::Then(rest) = message {
                rest(self);
            }
        }
        git.drain().await;
        for warning in self.parent.take_unshown() {
            self.screen
                .iter_mut()
                .for_each(|screen| screen.add_last_words(&warning));
        }
    }

    /// Ends every agent, and gives the exit code.
    async fn finish(&mut self, inbox: Inbox) -> Result<u8> {
        let mut messages = { inbox }.messages;
        self.close_conversation(None);
        self.finish_git_jobs(&mut messages).await;
        self.unwritten.flush();
        // A Pi that exits by itself has ended its commands, and spared what it meant to leave running.
        if self.status.is_none_or(|status| status.code().is_none()) {
            let marker = self.parent.marker.clone();
            self.closing
                .spawn_blocking(move || os::kill_marked(&marker));
        }
        // Only a user who has not seen it end needs its record, to be told how to resume.
        let (id, seen) = (
            self.id(),
            self.screen.as_ref().is_none_or(Screen::is_attached),
        );
        self.preparer
            .run(move || _ = seen.then(|| registry::forget(&id)));
        self.preparer.drain().await;
        std::mem::take(&mut self.closing).join_all().await;
        self.sweeper.take().into_iter().for_each(Sweeper::dismiss);
        let _ = std::fs::remove_file(&self.socket);
        self.mourners
            .drain(..)
            .for_each(|shell| shell.answer(Ok(().into())));
        tokio::task::yield_now().await;
        match &self.rival {
            Some(rival) if rival.is_empty() || self.screen.is_none() => {
                bail!(
                    "that conversation is open in another {NAME}. Attach to it, quit it first, or copy it with --fork"
                )
            }
            _ => Ok(self.status.map_or(1, os::exit_code)),
        }
    }
}
