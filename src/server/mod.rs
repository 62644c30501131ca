//! The server: one loop that feeds the pure parts and carries out what they ask for.
//!
//! Nothing on the loop may block. Disk and git work goes to threads and comes back as a [`Message`].

mod actions;
mod answers;
mod attention;
mod children;
mod connections;
mod conversation;
mod entry;
mod git_queues;
mod keeping;
mod library;
mod nested;
mod parent;
mod prepare;
mod presence;
mod review;
mod screen;
mod settings;
mod shell;
mod spares;
mod tools;
mod transcripts;
mod worker;
mod worktrees;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

pub use self::entry::{listen, serve_terminal, serve_without_terminal};

use self::children::Life;
use self::conversation::Conversation;
use self::library::Library;
use self::parent::Parent;
use self::presence::Orphan;
use self::screen::Screen;
use self::settings::Settings;
use self::worker::Worker;
use self::worktrees::Worktrees;
use crate::agents::{Event, Millis};
use crate::backend::Output;
use crate::platform::process::{self as os, Signal};
use crate::platform::sweeper::Sweeper;
use crate::protocol::client::Launch;
use crate::protocol::extension::FromExtension;
use crate::terminal::PtyEvent;
use crate::ui::AppState;

/// How long Pi gets to shut down after being told to.
const TIME_TO_QUIT: Millis = 5_000;

enum Message {
    Client(Box<connections::Client>),
    Extension(mpsc::UnboundedSender<String>),
    FromExtension(FromExtension),
    /// The rest of something that a thread has worked on.
    Then(Box<dyn FnOnce(&mut Server) + Send>),
}

/// Sends work back to the loop.
#[derive(Clone)]
struct Mailbox(mpsc::UnboundedSender<Message>);

impl Mailbox {
    fn then(&self, rest: impl FnOnce(&mut Server) + Send + 'static) {
        let _ = self.0.send(Message::Then(Box::new(rest)));
    }
}

/// In the order that the loop prefers them.
struct Inbox {
    client: mpsc::UnboundedReceiver<connections::ClientInput>,
    pi: mpsc::Receiver<PtyEvent>,
    messages: mpsc::UnboundedReceiver<Message>,
    children: mpsc::Receiver<(Life, Output)>,
}

/// Wall-clock time that cannot jump.
#[derive(Clone, Copy)]
struct Clock {
    origin: Instant,
    at_origin: Millis,
}

impl Clock {
    fn new() -> Self {
        Self {
            origin: Instant::now(),
            at_origin: SystemTime::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_millis() as Millis,
        }
    }

    fn now(&self) -> Millis {
        self.at_origin + self.origin.elapsed().as_millis() as Millis
    }

    async fn until(self, deadline: Option<Millis>) {
        match deadline.and_then(|deadline| {
            self.origin.checked_add(Duration::from_millis(
                deadline.saturating_sub(self.at_origin),
            ))
        }) {
            Some(instant) => sleep_until(instant).await,
            None => std::future::pending().await,
        }
    }
}

struct Server {
    launch: Launch,
    socket: PathBuf,
    clock: Clock,
    mailbox: Mailbox,
    settings: Settings,
    library: Library,
    /// `None` when Pi has the user's stdio to itself.
    screen: Option<Screen>,
    parent: Parent,
    unwritten: keeping::Unwritten,
    conversation: Conversation,
    child_output: mpsc::Sender<(Life, Output)>,
    /// Takes calls in order, so that agents queue in the order that they were asked for.
    preparer: Worker,
    worktrees: Worktrees,
    reviews: review::Reviews,
    /// Closed conversations whose processes are still on their way out.
    closing: JoinSet<()>,
    /// When Pi is killed if it has not quit.
    kill_pi_at: Option<Millis>,
    /// The server that has the conversation open, when that is why this one ends. Empty if it is not known.
    rival: Option<String>,
    /// How Pi last ended, and whether the server ends too.
    status: Option<ExitStatus>,
    over: bool,
    pi_events: mpsc::Sender<PtyEvent>,
    highlighter: Worker,
    /// What a client that attached later has in its environment, for every process that starts from now on.
    environment: BTreeMap<String, Option<String>>,
    orphan: Option<Orphan>,
    /// Shell commands that wait for the server to end.
    mourners: Vec<shell::Shell>,
    sweeper: Option<Sweeper>,
}

impl Server {
    async fn run(&mut self, inbox: &mut Inbox) {
        while !self.over {
            tokio::select! {
                biased;
                Some((client, message)) = inbox.client.recv() => self.hear_client(client, message),
                Some(event) = inbox.pi.recv() => match event {
                    PtyEvent::Output(bytes) => self.pi_wrote(&bytes),
                    PtyEvent::Exited(status) => self.pi_exited(status),
                },
                Some(message) = inbox.messages.recv() => self.receive(message),
                () = self.clock.until(self.deadline()) => self.tick(),
                Some((life, output)) = inbox.children.recv() => self.hear_child(life, output),
            }
            self.watch_orphan();
            if self.paint() {
                self.fetch_extras();
                self.load_open_transcripts();
                // Lets the frame go out before more work is taken on.
                tokio::task::yield_now().await;
            }
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Client(client) => self.attach(*client),
            Message::Extension(link) => self.parent.connect(link),
            Message::FromExtension(message) => self.hear_extension(message),
            Message::Then(rest) => rest(self),
        }
        self.redraw();
    }

    fn deadline(&self) -> Option<Millis> {
        let screen = self.screen.as_ref().and_then(Screen::deadline);
        let orphan = if let Some(Orphan::IdleUntil(due)) = self.orphan {
            Some(due)
        } else {
            None
        };
        [
            orphan,
            self.reviews.due,
            self.conversation.agents.deadline(),
            self.conversation.progress_due,
            self.conversation.spares.deadline(),
            screen,
            self.kill_pi_at,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn tick(&mut self) {
        let now = self.clock.now();
        if self
            .conversation
            .agents
            .deadline()
            .is_some_and(|deadline| deadline <= now)
        {
            self.feed(Event::Tick);
        }
        if self.conversation.progress_due.is_some_and(|due| due <= now) {
            self.send_progress();
        }
        if self.kill_pi_at.is_some_and(|deadline| deadline <= now) {
            self.kill_pi_at = Some(now + TIME_TO_QUIT);
            self.signal_pi(Signal::SIGKILL);
        }
        if self.reviews.due.is_some_and(|due| due <= now) {
            self.count_running();
        }
        self.tick_spares(now);
        self.tick_screen();
    }

    /// Has Pi shut down as it would on this signal. The server ends when Pi has.
    fn quit(&mut self, signal: Signal) {
        tracing::info!(%signal, "quitting");
        self.over |= self.parent.pid.is_none();
        if self.kill_pi_at.is_none() {
            self.kill_pi_at = Some(self.clock.now() + TIME_TO_QUIT);
            self.signal_pi(signal);
        }
    }

    fn signal_pi(&self, signal: Signal) {
        match (&self.screen, self.parent.pid) {
            (Some(_), Some(pid)) => os::signal_group(pid, signal),
            // It shares the launcher's process group.
            (None, Some(pid)) => os::signal(pid, signal),
            (_, None) => {}
        }
    }

    /// The directory of Pi's session.
    fn cwd(&self) -> PathBuf {
        self.parent
            .host
            .as_ref()
            .map_or(&self.launch.cwd, |host| &host.cwd)
            .clone()
    }

    /// The screen, with everything that it shows.
    fn view(&mut self) -> Option<(&mut Screen, AppState<'_>)> {
        let Conversation {
            agents,
            transcripts,
            ..
        } = &self.conversation;
        Some((
            self.screen.as_mut()?,
            AppState {
                agents,
                transcripts,
                config: &self.settings.config,
                catalog: &self.library.catalog,
                now: self.clock.now(),
            },
        ))
    }
}
