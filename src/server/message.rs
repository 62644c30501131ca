//! The messages that the server's loop handles, and the channels that carry them.

use std::path::PathBuf;

use tokio::sync::mpsc;

use super::clock::Clock;
use super::connections::{Client, ConnectionId, Link};
use super::jobs::Ticket;
use super::response::Reply;
use super::session::{ProcessId, SessionMessage};
use super::settings::Settings;
use crate::agents::{Error, Millis, RequestId};
use crate::backend::Output;
use crate::config::Config;
use crate::platform::process::Signal;
use crate::protocol::client::FromClient;
use crate::protocol::control;
use crate::protocol::extension::FromExtension;
use crate::terminal::{PtyEvent, TerminalId};
use crate::view::highlight::Highlights;

pub enum Message {
    /// A terminal wants to attach.
    Attach(Box<Client>),
    /// Input from an attached terminal, or `None` when its connection has ended.
    Client(ConnectionId, Option<FromClient>),
    /// A shell command's request.
    Control(Link, control::Request),
    ExtensionConnected(Link),
    Extension(Link, FromExtension),
    /// The connection of a shell command or of the extension has ended.
    Disconnected(ConnectionId),
    Pty(TerminalId, PtyEvent),
    /// The running servers have answered.
    SessionsListed(Vec<control::Status>),
    /// The directory for a new session has been checked.
    NewSession(Result<PathBuf, Error>),
    /// The variables for a shell in an agent's worktree have been found.
    ShellPrepared(Result<Box<super::actions::NewShell>, Error>),
    Child(ProcessId, Output),
    Signal(Signal),
    SettingsChanged,
    SettingsLoaded(Box<(Config, Settings)>),
    Session(SessionMessage),
    Highlighted(u64, Option<Highlights>),
    /// A job has produced the reply to a request.
    Reply(RequestId, Reply),
    Warning(String),
    /// A job with no result has finished.
    JobFinished,
    /// A deadline has passed.
    Tick,
}

impl Message {
    /// For the log.
    pub fn subject(&self) -> &'static str {
        match self {
            Self::Attach(_) | Self::Client(..) => "input",
            Self::Control(..) => "command",
            Self::ExtensionConnected(_) | Self::Extension(..) => "extension",
            Self::Pty(..) => "terminal",
            Self::Child(..) => "agent",
            Self::Tick => "timer",
            _ => "job",
        }
    }
}

/// A job's result travels with the job's ticket, so the job counts as unfinished until the loop takes it.
type Envelope = (Message, Option<Ticket>);

/// The sending side of the loop's channels.
#[derive(Clone)]
pub struct Mailbox {
    pub client: mpsc::UnboundedSender<(ConnectionId, Option<FromClient>)>,
    pub pty: mpsc::Sender<(TerminalId, PtyEvent)>,
    pub shells: mpsc::Sender<(TerminalId, PtyEvent)>,
    pub children: mpsc::Sender<(ProcessId, Output)>,
    messages: mpsc::UnboundedSender<Envelope>,
}

impl Mailbox {
    pub fn send(&self, message: Message) {
        self.send_with_ticket(message, None);
    }

    pub fn send_with_ticket(&self, message: Message, ticket: Option<Ticket>) {
        // The receiver is gone only when the server has ended.
        let _ = self.messages.send((message, ticket));
    }
}

pub struct Inbox {
    client: mpsc::UnboundedReceiver<(ConnectionId, Option<FromClient>)>,
    pty: mpsc::Receiver<(TerminalId, PtyEvent)>,
    shells: mpsc::Receiver<(TerminalId, PtyEvent)>,
    children: mpsc::Receiver<(ProcessId, Output)>,
    messages: mpsc::UnboundedReceiver<Envelope>,
}

impl Inbox {
    /// The user's keys come first and the output of agents and shells last, so they cannot delay typing.
    pub async fn next(&mut self, clock: Clock, deadline: Option<Millis>) -> Message {
        tokio::select! {
            biased;
            Some((client, input)) = self.client.recv() => Message::Client(client, input),
            Some((id, event)) = self.pty.recv() => Message::Pty(id, event),
            Some((message, _ticket)) = self.messages.recv() => message,
            () = clock.sleep_until(deadline) => Message::Tick,
            // Neither of these two can keep the other waiting.
            Some(message) = async {
                tokio::select! {
                    Some((id, event)) = self.shells.recv() => Some(Message::Pty(id, event)),
                    Some((process, output)) = self.children.recv() => Some(Message::Child(process, output)),
                    else => None,
                }
            } => message,
        }
    }

    /// Waits for the client that has started this server.
    pub async fn first_client(&mut self) -> Option<Box<Client>> {
        match self.messages.recv().await? {
            (Message::Attach(client), _) => Some(client),
            _ => None,
        }
    }
}

pub fn channels() -> (Mailbox, Inbox) {
    let (client, messages) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    // These are bounded, so that a flood of output waits in its pipe and not in our memory.
    let (pty, shells, children) = (mpsc::channel(16), mpsc::channel(1), mpsc::channel(256));
    (
        Mailbox {
            client: client.0,
            pty: pty.0,
            shells: shells.0,
            children: children.0,
            messages: messages.0,
        },
        Inbox {
            client: client.1,
            pty: pty.1,
            shells: shells.1,
            children: children.1,
            messages: messages.1,
        },
    )
}
