//! Runs the setup and the verification of runs, shows their output in the agent's pane, and cancels them.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{ConversationId, ConversationMessage};
use crate::agents::{Agent, AgentId, CheckId, Checked, Event, RunId, Verification};
use crate::git::Cancel;
use crate::place::Place;
use crate::server::jobs::Queue;
use crate::server::session::context::SessionContext;
use crate::transcript::{Block, Change, Tone, ToolState};
use crate::workspace::shell::Update;
use crate::workspace::{Skip, Workspace};

/// Returns a function that shows a command in the agent's transcript, as a `bash` call under this title.
pub fn show_in_pane(
    title: &'static str,
    agent: AgentId,
    conversation: ConversationId,
    cx: &SessionContext,
) -> impl FnMut(Update) + Send + use<> {
    let (id, mailbox) = (uuid::Uuid::new_v4().to_string(), cx.mailbox.clone());
    move |update| {
        let output = |output: String, state| Change::ToolOutput {
            id: id.clone(),
            output,
            images: Vec::new(),
            details: Value::Null,
            state,
        };
        let changes = match update {
            Update::Started { command } => vec![
                Change::Add(Block::Notice(Tone::Info, title.into())),
                Change::ToolStarted {
                    id: id.clone(),
                    parent: None,
                    name: "bash".into(),
                    args: json!({ "command": command }),
                },
            ],
            Update::Output(text) => vec![output(text.into(), ToolState::Running)],
            Update::Finished(finished) if finished.passed() => {
                vec![output(finished.output.clone(), ToolState::Done)]
            }
            Update::Finished(finished) => vec![output(
                format!("{}\n{}", finished.output, finished.summary),
                ToolState::Failed,
            )],
        };
        mailbox.send(conversation.message(ConversationMessage::TranscriptChanges(
            agent.clone(),
            changes,
        )));
    }
}

#[derive(Default)]
pub struct RunCommands(HashMap<RunId, Cancel>);

impl RunCommands {
    pub fn cancel(&mut self, run: &RunId) {
        self.0.remove(run).iter().for_each(Cancel::cancel);
    }

    fn begin(
        &mut self,
        agent: &Agent,
        place: Option<Arc<Place>>,
        cx: &SessionContext,
    ) -> Workspace {
        let cancel = Cancel::default();
        self.0.insert(agent.run.id.clone(), cancel.clone());
        Workspace {
            place,
            ..cx.workspace(agent, cancel)
        }
    }

    /// `notes` say how the worktree came to be there.
    pub fn set_up(
        &mut self,
        agent: &Agent,
        (previous, place): (Option<Arc<Place>>, Option<Arc<Place>>),
        notes: Vec<String>,
        conversation: ConversationId,
        cx: &SessionContext,
    ) {
        let (workspace, run) = (self.begin(agent, place, cx), agent.run.id.clone());
        let mut progress = show_in_pane(
            "Setting up the worktree",
            agent.id.clone(),
            conversation,
            cx,
        );
        let set_up = move || {
            // The place of the last run may still be bringing work back.
            previous.inspect(|place| _ = place.close());
            let subject = workspace.worktree.as_ref().map_or("agent", |_| "worktree");
            let mut ready = workspace
                .set_up(&mut progress)
                .map_err(|error| format!("The {subject} is not ready: {error:#}"))?;
            ready.notes.splice(..0, notes);
            Ok(ready)
        };
        cx.jobs.run(Queue::Commands, set_up, move |outcome| {
            conversation.event(Event::SetUp { run, outcome })
        });
    }

    pub fn verify(
        &mut self,
        agent: &Agent,
        place: Option<Arc<Place>>,
        check: CheckId,
        conversation: ConversationId,
        cx: &SessionContext,
    ) {
        let (workspace, verify, id) = (
            self.begin(agent, place, cx),
            agent.spec.verify.clone(),
            agent.id.clone(),
        );
        let mut progress = show_in_pane("Verifying", id.clone(), conversation, cx);
        // A run that has failed once must pass, even if the agent has taken its changes back.
        let skip = match agent.run.tally.verification {
            Some(_) => Skip::Never,
            None => Skip::IfUnchanged {
                verified_tree: agent.work.verified_tree.clone(),
            },
        };
        // The inner error means that the work has not come back from the agent's sandbox or host.
        let run = move || match workspace.sync() {
            Err(_) if workspace.cancel.is_cancelled() => Ok(Ok(None)),
            Err(error) => Ok(Err(format!("{error:#}"))),
            Ok(()) => (workspace.verify(&verify, &skip, &mut progress).map(Ok))
                .map_err(|error| format!("{error:#}")),
        };
        cx.jobs.run(Queue::Commands, run, move |checked| {
            let checked = match checked {
                Ok(Err(error)) => return conversation.event(Event::PlaceLost(id, error)),
                other => other.flatten(),
            };
            let checked = checked.unwrap_or_else(|output| {
                let verification = Verification {
                    passed: false,
                    exit_code: None,
                    rounds: 0,
                    output,
                };
                Some(Checked {
                    verification,
                    summary: "it could not be run".into(),
                    tree: None,
                    max_rounds: 0,
                })
            });
            conversation.event(Event::Verified {
                agent: id,
                check,
                checked: checked.map(Box::new),
            })
        });
    }
}
