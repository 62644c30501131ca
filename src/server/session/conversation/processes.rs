//! Starts the process of an agent, and passes what it says to the core and the transcript.

use anyhow::{Context as _, anyhow, ensure};
use serde_json::json;

use super::children::{ChildEvent, ProcessId, TranscriptUpdate};
use super::{Conversation, ConversationMessage};
use crate::agents::{AgentId, BackendKind, Choice, Command, Event, Listeners, Report};
use crate::backend::pi::{launch, session};
use crate::backend::{self, Driver, Launcher, Output, Prepared};
use crate::place::levels;
use crate::platform::dirs;
use crate::server::pending::{Reply, ReplyTo};
use crate::server::session::context::SessionContext;
use crate::transcript::{Change, Tone};

impl Conversation {
    pub(super) fn spawn(&mut self, id: &AgentId, cx: &SessionContext) -> Option<()> {
        self.spawn_with(id, None, cx)
    }

    /// `driver` is that of the process which this one replaces.
    fn spawn_with(
        &mut self,
        id: &AgentId,
        driver: Option<Box<dyn Driver + Send>>,
        cx: &SessionContext,
    ) -> Option<()> {
        self.load_transcript(id, cx);
        let agent = self.agents.get(id)?;
        let launcher = Launcher {
            place: self.places.setup(agent, cx),
            ..cx.launcher(&agent.spec, self.folder.path())?
        };
        let backend = backend::of(&agent.spec.backend);
        let command = backend.command(&launcher, agent);
        let driver = driver.unwrap_or_else(|| backend.driver(&launcher, agent));
        let session_file = launcher.session_file(agent);
        if agent.spec.fork.is_some() && !agent.was_prompted() {
            self.transcripts
                .add_notice(id, Tone::Info, session::FORKED.into(), cx.now());
        }
        let (host, spec) = (cx.extension.host()?.clone(), agent.spec.clone());
        let (folder, file) = (self.folder.path().to_owned(), session_file.clone());
        let (wait_for_writes, session_files) =
            (self.folder.wait_for_writes(), cx.session_files.clone());
        let (sources, spare) = (cx.sources(), self.spares.take(id));
        let is_pi = spec.backend == BackendKind::Pi;
        let preloaded = (is_pi && spare.is_none())
            .then(|| self.preloaded.take())
            .flatten();
        if is_pi {
            self.preloaded.start_soon(cx);
        }
        let prepare = move || {
            ensure!(
                spec.cwd.is_dir(),
                "Its directory {} no longer exists.",
                spec.cwd.display()
            );
            let project = spec.worktree.as_ref().map_or(&spec.cwd, |own| &own.repo);
            levels::check(&spec.site, &spec.cwd, project, &sources)
                .map_err(|error| anyhow!("{error:#}."))?;
            dirs::create_private(&folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
            // The new process goes on from what the session file holds.
            if !spec.backend.features().writes_session_file {
                wait_for_writes();
                session_files.flush();
            }
            let mut command = command.map_err(anyhow::Error::msg)?;
            let stored = backend.prepare(&mut command, &spec, &host, &sources, &file)?;
            Ok(Prepared {
                command,
                stored,
                preloaded,
            })
        };
        let started = spare.unwrap_or_else(|| self.children.start_process(id.clone(), prepare, cx));
        self.children.add(started, driver, session_file, cx.now());
        Some(())
    }

    pub fn child_sent(&mut self, process: ProcessId, output: Output, cx: &mut SessionContext) {
        if !self.children.is_current(&process) {
            return self.spares.output(&process, output, &mut self.children);
        }
        if let Output::Exited {
            error,
            ready: false,
        } = &output
            && self
                .restart_without_unknown_flags(&process.agent, error, cx)
                .is_some()
        {
            return;
        }
        self.children.output(&process.agent, output, cx.now());
    }

    /// An agent inherits the flags of the main Pi's extensions, and may not load all those extensions.
    /// Only Pi can tell which flags are then left over, by refusing to start.
    fn restart_without_unknown_flags(
        &mut self,
        id: &AgentId,
        error: &str,
        cx: &SessionContext,
    ) -> Option<()> {
        let agent = self
            .agents
            .get(id)
            .filter(|agent| agent.spec.backend == BackendKind::Pi)?;
        let unknown = launch::unknown_flags(error, cx.extension.host()?);
        if unknown.is_empty() || !self.children.can_restart(id) {
            return None;
        }
        let launcher = Launcher {
            unknown_flags: &unknown,
            ..cx.launcher(&agent.spec, self.folder.path())?
        };
        let note = format!(
            "It runs without {}, because it loads no extension that takes that.",
            unknown.join(", ")
        );
        self.children.restart(
            id,
            backend::of(&BackendKind::Pi)
                .command(&launcher, agent)
                .ok()?,
            note,
            cx,
        );
        Some(())
    }

    fn replace_process(&mut self, agent: AgentId, cx: &mut SessionContext) {
        let driver = self.children.take_driver(&agent);
        if self.spawn_with(&agent, driver, cx).is_none() {
            let error =
                "The agent's process could not be started again. Send it a message to resume it."
                    .into();
            self.report(agent, Report::Exited { error, ready: true }, cx);
        }
    }

    pub(super) fn end_process(&mut self, agent: &AgentId, cx: &SessionContext) {
        self.children.end(agent);
        self.update_transcripts(cx);
        self.transcripts.apply(agent, Change::Clock(cx.now()));
        self.transcripts.apply(agent, Change::Close);
    }

    pub fn handle_child_events(&mut self, cx: &mut SessionContext) {
        self.update_transcripts(cx);
        while let Some((process, event)) = self.children.next_event() {
            match event {
                ChildEvent::Report(report) => self.report(process.agent, report, cx),
                ChildEvent::Ask(asked) => {
                    let listeners = Listeners {
                        user: cx.has_screen,
                        main_model: cx.extension.link().is_some(),
                    };
                    self.feed(
                        Event::Ask {
                            agent: process.agent,
                            asked,
                            listeners,
                        },
                        cx,
                    )
                }
                ChildEvent::ReplaceProcess => self.replace_process(process.agent, cx),
                ChildEvent::Call { dialog, call } => self.nested_call(process, dialog, call, cx),
                ChildEvent::CancelCall { token: cancelled } => {
                    let is_it = |to: &ReplyTo| matches!(to, ReplyTo::Child { process: caller, token, .. } if *caller == process && *token == cancelled);
                    if let Some(request) = cx.pending.find(is_it) {
                        self.cancel_call(request, cx);
                    }
                }
            }
        }
    }

    fn report(&mut self, agent: AgentId, report: Report, cx: &mut SessionContext) {
        if let Report::Exited { .. } = report {
            self.end_process(&agent, cx);
        }
        let unanswerable = match &report {
            Report::Asked(dialog) if !cx.has_screen => Some(dialog.id.clone()),
            _ => None,
        };
        self.feed(Event::Report(agent.clone(), report), cx);
        if let Some(dialog) = unanswerable {
            self.feed(
                Event::Choose {
                    agent,
                    dialog,
                    choice: Choice::Declined,
                },
                cx,
            );
        }
    }

    /// Session files are written on the journal's thread, so a result is delivered only after its transcript.
    pub(super) fn update_transcripts(&mut self, cx: &SessionContext) {
        for (agent, update) in self.children.take_updates() {
            match update {
                TranscriptUpdate::Change(change) => {
                    self.transcripts.apply(&agent, Change::Clock(cx.now()));
                    self.transcripts.apply(&agent, change);
                }
                TranscriptUpdate::Append(file, entry) => {
                    let (id, files, mailbox) =
                        (self.id, cx.session_files.clone(), cx.mailbox.clone());
                    self.folder.after_writes(move || {
                        if let Err(error) = files.append(&file, session::line(entry).into_bytes()) {
                            let text = format!(
                                "Cannot write {}: {error}. The agent goes on.",
                                file.display()
                            );
                            mailbox.send(
                                id.message(ConversationMessage::TranscriptError(agent, text)),
                            );
                        }
                    });
                }
            }
        }
    }

    /// A child's tool call is a dialog that the user never sees, and the reply is its answer.
    pub fn reply_to_child(&mut self, process: &ProcessId, dialog: String, reply: Reply) {
        if self.children.is_current(process) {
            let choice =
                Choice::Value(reply.unwrap_or_else(|error| json!({ "error": error }).to_string()));
            self.children
                .command(&process.agent, Command::Choose { dialog, choice });
        }
    }
}
