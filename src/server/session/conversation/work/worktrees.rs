//! The jobs that check an agent's worktree before a run, and remove it afterwards.

use tokio::sync::oneshot;

use super::{ConversationMessage, Work};
use crate::agents::{Agent, Agents, Error, Event, RunId, Worktree};
use crate::changes::Change;
use crate::git::worktree;
use crate::server::jobs::Queue;
use crate::server::message::Message;
use crate::server::session::context::SessionContext;

/// The notes say how the worktree came to be there.
fn checked(run: RunId, notes: Result<Vec<String>, Error>) -> ConversationMessage {
    match notes {
        Ok(notes) => ConversationMessage::WorktreePresent(run, notes),
        Err(error) => {
            let outcome = Err(format!("The agent's worktree cannot be used: {error}."));
            Event::SetUp(run, outcome).into()
        }
    }
}

impl Work {
    /// The check does not wait in the repository's queue, where another agent's fetch may be stalled.
    pub fn check_worktree(&self, run: RunId, worktree: Worktree, cx: &SessionContext) {
        let wait_for_changes = cx.worktrees.begin_run(&worktree.path);
        let is_present = move || {
            wait_for_changes();
            Ok(worktree::is_present(&worktree)?)
        };
        cx.run(Queue::Parallel, is_present, |is_present| match is_present {
            Ok(false) => ConversationMessage::WorktreeMissing(run),
            other => checked(run, other.map(|_| Vec::new())),
        });
    }

    pub fn recreate_worktree(&self, run: RunId, agent: &Agent, cx: &SessionContext) {
        let Some(change) = Change::of(agent, cx.cwd()) else {
            return;
        };
        let cancel = self.closed.clone();
        let queue = Queue::Repository(change.worktree.repo.clone());
        let recreate = move || Ok(change.recreate_worktree(&cancel)?);
        cx.run(queue, recreate, |outcome| checked(run, outcome));
    }

    /// Removes a new worktree whose agent did not start, unless another agent has taken it.
    pub fn discard_if_unused(
        &self,
        created: worktree::Created,
        agents: &Agents,
        cx: &SessionContext,
    ) {
        let Worktree { repo, path, .. } = &created.worktree;
        if !(agents.all().iter()).any(|agent| agent.spec.cwd.starts_with(path)) {
            let reservation = cx.worktrees.reserve(path);
            let queue = Queue::Repository(repo.clone());
            let discard = move || Ok(reservation.run(|| created.discard()));
            cx.jobs.run(queue, discard, |_| Message::JobFinished);
        }
    }

    /// Returns the task that removes the agent's worktree if nothing would be lost.
    pub fn removal_if_clean(
        &self,
        agent: &Agent,
        cx: &SessionContext,
    ) -> Option<impl Future<Output = ()> + use<>> {
        let worktree = agent.spec.worktree.as_ref()?;
        let workspace = cx.workspace(agent, cx.worktrees.overdue.clone());
        let for_copies = (cx.worktrees.reserve(&worktree.path), workspace.clone());
        let remove_copies = move || {
            let (reservation, workspace) = for_copies;
            reservation
                .run(|| workspace.clean_up_copies())
                .unwrap_or_default()
        };
        let reservation = cx.worktrees.reserve(&worktree.path);
        let (running, finished) = oneshot::channel::<()>();
        let remove = move |of_copies: Vec<String>| {
            let _running = running;
            Ok(reservation
                .run(|| workspace.clean_up(&of_copies))
                .transpose()?)
        };
        let conversation = cx.conversation;
        let agent = agent.id.clone();
        let report = move |removed: Result<Option<String>, Error>| {
            let again = removed.is_err();
            let note = match removed {
                Ok(Some(note)) => note,
                Ok(None) => return Message::JobFinished,
                Err(error) => {
                    format!("The worktree could not be removed, which will be tried again: {error}")
                }
            };
            conversation.message(Event::RemovalTried { agent, note, again })
        };
        let queue = Queue::Repository(worktree.repo.clone());
        let jobs = cx.jobs.clone();
        Some(async move {
            let of_copies = tokio::task::spawn_blocking(remove_copies).await;
            jobs.run(queue, || remove(of_copies.unwrap_or_default()), report);
            let _ = finished.await;
        })
    }
}
