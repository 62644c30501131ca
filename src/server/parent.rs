//! The main Pi, as its companion extension presents it.

use serde::Serialize;
use tokio::sync::mpsc::UnboundedSender;

use super::Server;
use crate::agents::{Event, RequestId};
use crate::catalog::names::Available;
use crate::platform::process as os;
use crate::protocol::extension::{FromExtension, Host, Session, ToExtension};
use crate::protocol::line;
use crate::store::{self, ConversationLock};

pub struct Parent {
    pub pid: Option<u32>,
    pub marker: String,
    /// Known from when the first conversation opens.
    pub host: Option<Host>,
    pub session: Option<Session>,
    /// The main model is in a turn.
    pub working: bool,
    /// It has said that it is quitting, while agents work.
    pub quitting: bool,
    link: Option<UnboundedSender<String>>,
    /// Warnings from while no conversation was open to show them in.
    unshown: Vec<String>,
}

impl Parent {
    pub fn new(launch_marker: &str) -> Self {
        Self {
            pid: None,
            marker: os::marker_under(launch_marker),
            host: None,
            session: None,
            working: false,
            quitting: false,
            link: None,
            unshown: Vec::new(),
        }
    }

    pub fn connect(&mut self, link: UnboundedSender<String>) {
        self.link = Some(link);
    }

    pub fn is_connected(&self) -> bool {
        self.link.is_some()
    }

    pub fn take_unshown(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unshown)
    }

    pub fn disconnect(&mut self) {
        (self.pid, self.link, self.working) = Default::default();
    }

    /// Something that sends the message when it is called, from any thread.
    pub fn sender(&self, message: &ToExtension) -> impl FnOnce() + Send + use<> {
        let (link, line) = (self.link.clone(), line(message));
        move || drop(link.map(|link| link.send(line)))
    }
}

impl Server {
    /// Messages wait for the journal, so that Pi never hears of something that is not recorded.
    pub(super) fn tell(&self, message: &ToExtension) {
        let send = self.parent.sender(message);
        match &self.conversation.home {
            Some(home) => home.journal.then(send),
            None => send(),
        }
    }

    pub(super) fn reply(&self, id: u64, answer: Result<impl Serialize, String>) {
        self.tell(&match answer
            .and_then(|value| serde_json::to_value(value).map_err(|error| error.to_string()))
        {
            Ok(value) => ToExtension::Reply { id, value },
            Err(message) => ToExtension::Error { id, message },
        });
    }

    pub(super) fn warn(&mut self, message: String) {
        self.parent.unshown.push(message);
        self.show_warnings();
    }

    pub(super) fn show_warnings(&mut self) {
        if self.conversation.is_open() && self.parent.is_connected() {
            std::mem::take(&mut self.parent.unshown)
                .into_iter()
                .for_each(|message| self.tell(&ToExtension::Warn { message }));
        }
    }

    pub(super) fn hear_extension(&mut self, message: FromExtension) {
        match message {
            FromExtension::Open {
                id,
                session,
                mut host,
                delivered,
            } => {
                host.command = crate::runtime::command_for_agents(&self.launch.pi, host.command);
                host.cwd = host.cwd.canonicalize().unwrap_or(host.cwd);
                (self.parent.host, self.parent.session) = (Some(*host), Some(session.clone()));
                self.register();
                self.open_conversation(id, session, delivered);
            }
            // Pi cannot be kept from quitting, so the user is asked about the agents once it has.
            FromExtension::Close { id, quitting: true } if self.outlives_pi() => {
                self.parent.quitting = true;
                self.reply(id, Ok(()));
            }
            FromExtension::Close { id, .. } => self.close_conversation(Some(id)),
            FromExtension::Working { working } => self.parent.working = working,
            FromExtension::SpareHint(prospect) => self.look_ahead(prospect),
            FromExtension::Expect { calls } => self.expect_calls(calls),
            FromExtension::Described { args, context } => self.described(args, *context),
            FromExtension::Count { id } => {
                self.reply(id, Ok(self.conversation.agents.active().count()))
            }
            FromExtension::Call {
                id,
                tool,
                args,
                context,
            } => self.call(RequestId(id), &tool, args, *context),
            FromExtension::Abort { call } => self.abort(RequestId(call)),
            FromExtension::Collect { id, delivered } => {
                let unbilled = std::mem::take(&mut self.conversation.unbilled);
                let bills = self.bills(
                    unbilled
                        .iter()
                        .filter_map(|run| self.conversation.agents.run(run)),
                );
                self.feed(Event::Collected(delivered));
                self.reply(id, Ok(self.mail(bills)));
                self.conversation.told = 0;
            }
            FromExtension::WaitForAgents { id } => {
                self.conversation.lingering = Some(id);
                self.feed(Event::Tick);
            }
            FromExtension::Taken { id, file } => {
                let (ours, mailbox) = (
                    store::folder_for(&file) == self.conversation.folder(),
                    self.mailbox.clone(),
                );
                self.preparer.run(move || {
                    let taken = !ours && matches!(ConversationLock::take(&file, ""), Ok(Err(_)));
                    mailbox.then(move |server| server.reply(id, Ok(taken)));
                });
            }
            FromExtension::Catalog { id, trust, tools } => {
                (self.library.trust, self.library.tools) = (trust, tools);
                self.send_catalog(id);
            }
            FromExtension::Trust { id, trusted } => self.decide_trust(id, trusted),
            FromExtension::Mode { id, name, context } => {
                self.reply(id, self.mode(&name, context.as_deref()))
            }
            FromExtension::Command {
                id,
                args,
                available,
            } => self.slash_agents(id, args.trim(), available),
            FromExtension::Suspend => self.suspend(),
            message => self.inform_ui(message),
        }
    }

    fn slash_agents(&mut self, request: u64, subcommand: &str, available: Available) {
        match (subcommand, self.view()) {
            ("types", _) => self.send_types(request, available),
            ("doctor", _) => self.send_doctor(request),
            ("", Some((screen, app))) => {
                screen.ui.open_drawer(true, &app);
                self.reply(request, Ok(()));
            }
            ("dashboard", Some((screen, _))) => {
                screen.ui.open_dashboard();
                self.reply(request, Ok(()));
            }
            ("" | "dashboard", None) => self.reply(
                request,
                Err::<(), _>("The list of agents needs a terminal.".into()),
            ),
            (other, _) => self.reply(
                request,
                Err::<(), _>(format!(
                    "/agents has no {other:?}. It has types, dashboard and doctor."
                )),
            ),
        }
    }

    fn inform_ui(&mut self, message: FromExtension) {
        let Some((screen, app)) = self.view() else {
            return;
        };
        match message {
            FromExtension::DisplaySettings(look) => screen.ui.follow(look),
            FromExtension::Drawn { key, lines } => {
                screen.ui.drawn(key.parse().unwrap_or_default(), lines)
            }
            FromExtension::Prompt { state } => screen.ui.set_prompt(state),
            FromExtension::Down { ours } => {
                let waiting = screen.ui.down(ours, &app);
                self.route(waiting);
            }
            _ => {}
        }
    }
}
