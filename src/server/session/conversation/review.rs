//! Runs the jobs that the review and the shell commands ask for, and records what they decide.

use super::commands::show_in_pane;
use super::{Conversation, ConversationId, ConversationMessage};
use crate::agents::{Agent, AgentId, Event, Fate, RequestId, When, WorkEvent};
use crate::git::changes::Subject;
use crate::git::{landing, snapshot};
use crate::server::context::Notice;
use crate::server::jobs::Queue;
use crate::server::screen::ScreenMessage;
use crate::server::session::context::SessionContext;
use crate::ui::AgentsAction;
use crate::ui::layers::review::{Job, JobResult};
use crate::view;
use crate::workspace::operations::{Operation, Outcome};

pub enum ReviewMessage {
    /// `tree` is the worktree's git tree, if the work has been verified and so may have changed since.
    Loaded {
        result: JobResult,
        tree: Option<String>,
    },
    NotesReady {
        text: String,
        tree: Option<String>,
    },
    /// `request` is a shell command's. `must_show` is set if the user has to learn the outcome.
    Performed {
        outcome: Result<Outcome, String>,
        request: Option<RequestId>,
        must_show: bool,
    },
}

impl Conversation {
    pub(super) fn review(
        &mut self,
        id: &AgentId,
        job: Job,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        let (agent, conversation) = (self.agents.find(id.as_str())?, self.id);
        let (id, name, worktree) = (id.clone(), agent.name.clone(), agent.spec.worktree.clone());
        let to_loop = move |message| {
            conversation.message(ConversationMessage::Review(id, name, Box::new(message)))
        };
        let keeps_list = matches!(job, Job::LoadFile { .. });
        match job {
            Job::Load { path, since } | Job::LoadFile { path, since } => {
                let (last, id) = (self.last_diff.clone(), agent.id.clone());
                let subject = match worktree.clone().zip(since) {
                    Some((worktree, tree)) => Subject::Since(Box::new(worktree), tree),
                    None => view::diff::subject(agent, cx.cwd()),
                };
                let (asked, verified) = (
                    path.clone(),
                    worktree.filter(|_| agent.work.verified_tree.is_some()),
                );
                let read = move || {
                    if keeps_list && let Some(loaded) = last.load_file(&id, &path) {
                        return Ok((loaded, None));
                    }
                    Ok((
                        last.load(id, &subject, path),
                        verified.and_then(|worktree| snapshot::tree_id(&worktree).ok()),
                    ))
                };
                cx.jobs.run(Queue::Diffs, read, |read| {
                    let (result, tree) = read.unwrap_or_else(|error| {
                        (
                            JobResult::Loaded {
                                asked,
                                diff: Err(error),
                                colors: Vec::new(),
                            },
                            None,
                        )
                    });
                    to_loop(ReviewMessage::Loaded { result, tree })
                });
            }
            Job::SendNotes(text) => {
                let store =
                    move || Ok(worktree.and_then(|worktree| snapshot::store_tree(&worktree).ok()));
                cx.jobs.run(Queue::Commands, store, |tree| {
                    to_loop(ReviewMessage::NotesReady {
                        text,
                        tree: tree.ok().flatten(),
                    })
                });
            }
            Job::Perform(operation) => self.perform_operation(agent.clone(), operation, None, cx),
        }
        Ok(())
    }

    pub(super) fn perform_operation(
        &mut self,
        agent: Agent,
        operation: Operation,
        request: Option<RequestId>,
        cx: &mut SessionContext,
    ) {
        let (id, name) = (agent.id.clone(), agent.name.clone());
        let (conversation, must_show) = (self.id, operation.changes_repository());
        let report = move |outcome| {
            conversation.message(ConversationMessage::Review(
                id,
                name,
                Box::new(ReviewMessage::Performed {
                    outcome,
                    request,
                    must_show,
                }),
            ))
        };
        if let Some(reason) = self.reason_to_wait(&agent, &operation) {
            return cx.mailbox.send(report(Err(reason)));
        }
        let (queue, cancel) = match (&operation, &agent.spec.worktree) {
            (Operation::Verify, _) | (_, None) => (Queue::Commands, self.closed.clone()),
            // A push waits for the network, so it gets a queue of its own.
            (Operation::Push(_), Some(worktree)) => (
                Queue::Repository(worktree.path.clone()),
                cx.worktrees.landings.clone(),
            ),
            (_, Some(worktree)) => (
                Queue::Repository(worktree.repo.clone()),
                cx.worktrees.landings.clone(),
            ),
        };
        let waits_for_exit = matches!(operation, Operation::Remove | Operation::Discard);
        if waits_for_exit {
            self.feed(Event::EndProcessesIn(agent.spec.cwd.clone()), cx);
        }
        let control = landing::Control {
            cancel: cancel.clone(),
            marker: Some(cx.launch.marker.clone()),
        };
        let (workspace, reservation) = (
            cx.workspace(&agent, cancel),
            cx.worktrees.reserve(&agent.spec.cwd),
        );
        let (id, mut progress) = (
            agent.id.clone(),
            show_in_pane("Verifying", agent.id.clone(), conversation, cx),
        );
        let perform = move || {
            let done =
                reservation.run(|| workspace.perform(operation, &agent, &control, &mut progress));
            done.ok_or("An agent has begun to work in the worktree, so nothing was done.")?
                .map_err(|error| format!("{error:#}."))
        };
        if waits_for_exit {
            let jobs = cx.jobs.clone();
            self.children
                .after_exit(id, async move { jobs.run(queue, perform, report) });
        } else {
            cx.jobs.run(queue, perform, report);
        }
    }

    fn reason_to_wait(&self, agent: &Agent, operation: &Operation) -> Option<String> {
        let Some(worktree) = &agent.spec.worktree else {
            return match operation {
                Operation::Verify => agent
                    .run
                    .is_active()
                    .then(|| format!("{} is still at work.", agent.name)),
                _ => Some(format!(
                    "{} has no worktree: its changes are in your checkout already.",
                    agent.name
                )),
            };
        };
        let busy = self
            .agents
            .active()
            .find(|other| other.spec.cwd.starts_with(&worktree.path))?;
        Some(format!(
            "{} is still at work in the worktree. Wait for it, or stop it.",
            busy.name
        ))
    }

    /// An outcome is reported even if its conversation has closed meanwhile.
    pub(super) fn review_job_finished(
        &mut self,
        from: ConversationId,
        id: AgentId,
        name: &str,
        message: ReviewMessage,
        cx: &mut SessionContext,
    ) {
        let work = |event| Event::Work(id.clone(), Box::new(event));
        match message {
            ReviewMessage::Loaded { result, tree } => {
                tree.into_iter()
                    .for_each(|tree| self.feed(work(WorkEvent::TreeRead(tree)), cx));
                cx.notify(Notice::Review(Box::new(ScreenMessage::Review {
                    agent: id,
                    result: Box::new(result),
                    warning: None,
                })));
            }
            ReviewMessage::NotesReady { text, tree } if from == self.id => {
                match self.act(
                    AgentsAction::SendDraft {
                        to: id.clone(),
                        text,
                        when: When::NextStepAsSteer,
                    },
                    cx,
                ) {
                    Ok(()) => tree
                        .into_iter()
                        .for_each(|tree| self.feed(work(WorkEvent::NotesSent { tree }), cx)),
                    Err(reason) => self.report_outcome(id.clone(), name, Err(reason), true, cx),
                }
                self.feed(work(WorkEvent::NotesEdited(Vec::new())), cx);
            }
            // The notes are still in the closed conversation's journal.
            ReviewMessage::NotesReady { .. } => {}
            ReviewMessage::Performed {
                outcome,
                request,
                must_show,
            } => {
                if let (Some(agent), Ok(outcome)) = (self.agents.get(&id), &outcome) {
                    let event = work_event(outcome, agent);
                    if must_show || request.is_some() {
                        self.counts.count(agent, None, self.id, cx);
                    }
                    event
                        .into_iter()
                        .for_each(|event| self.feed(work(event), cx));
                }
                match request {
                    Some(request) => match describe(&outcome) {
                        Ok(summary) => cx.reply(request, summary),
                        Err(error) => cx.refuse(request, error),
                    },
                    None => self.report_outcome(id, name, outcome, must_show, cx),
                }
            }
        }
    }

    fn report_outcome(
        &self,
        agent: AgentId,
        name: &str,
        outcome: Result<Outcome, String>,
        must_show: bool,
        cx: &mut SessionContext,
    ) {
        // Pi's conversation gets a message of its own about a discard.
        let is_announced =
            matches!(outcome, Ok(Outcome::Discarded(_))) && self.agents.get(&agent).is_some();
        let (Ok(text) | Err(text)) = describe(&outcome);
        let warning = (must_show && !is_announced).then(|| format!("{name}: {text}"));
        cx.notify(Notice::Review(Box::new(ScreenMessage::Review {
            agent,
            result: Box::new(JobResult::Performed(outcome)),
            warning,
        })));
    }
}

fn work_event(outcome: &Outcome, agent: &Agent) -> Option<WorkEvent> {
    let has_landed = matches!(agent.work.fate, Some(Fate::Landed { .. }));
    match outcome {
        Outcome::Landed { into, .. } => {
            Some(WorkEvent::Decided(Fate::Landed { into: into.clone() }))
        }
        Outcome::Discarded(discarded) if !has_landed => Some(WorkEvent::Decided(Fate::Discarded {
            kept_as: discarded.kept_as.clone(),
        })),
        Outcome::Verified(checked) => Some(WorkEvent::Verified((**checked).clone())),
        _ => None,
    }
}

fn describe(outcome: &Result<Outcome, String>) -> Result<String, String> {
    match outcome {
        Ok(Outcome::Landed { summary, .. } | Outcome::Done(summary)) => Ok(summary.clone()),
        Ok(Outcome::Discarded(discarded)) => Ok(discarded.summary.clone()),
        Ok(Outcome::LandingFailed { error, .. }) | Err(error) => Err(error.clone()),
        Ok(_) => Ok(String::new()),
    }
}
