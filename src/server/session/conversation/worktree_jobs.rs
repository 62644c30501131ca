//! The jobs that check an agent's worktree before a run, and remove it afterwards.

use tokio::sync::oneshot;

use super::children::Children;
use super::{ConversationId, ConversationMessage};
use crate::agents::{AgentId, Agents, Event, RunId, Worktree};
use crate::git::{Cancel, worktree};
use crate::server::jobs::Queue;
use crate::server::message::Message;
use crate::server::session::context::SessionContext;
use crate::workspace::Workspace;

/// The notes say how the worktree came to be there.
fn checked(
    conversation: ConversationId,
    run: RunId,
    notes: Result<Vec<String>, String>,
) -> Message {
    match notes {
        Ok(notes) => conversation.message(ConversationMessage::WorktreePresent(run, notes)),
        Err(error) => conversation.event(Event::SetUp {
            run,
            outcome: Err(format!("The agent's worktree cannot be used: {error}.")),
        }),
    }
}

/// The check does not wait in the repository's queue, where another agent's fetch may be stalled.
pub fn check(run: RunId, worktree: Worktree, conversation: ConversationId, cx: &SessionContext) {
    let wait_for_changes = cx.worktrees.begin_run(&worktree.path);
    let is_present = move || {
        wait_for_changes();
        worktree::is_present(&worktree).map_err(|error| format!("{error:#}"))
    };
    cx.jobs.run(
        Queue::Parallel,
        is_present,
        move |is_present| match is_present {
            Ok(false) => conversation.message(ConversationMessage::WorktreeMissing(run)),
            other => checked(conversation, run, other.map(|_| Vec::new())),
        },
    );
}

pub fn recreate(
    run: RunId,
    worktree: Worktree,
    may_restart: bool,
    cancel: Cancel,
    conversation: ConversationId,
    cx: &SessionContext,
) {
    let cwd = cx.cwd().to_owned();
    cx.jobs.run(
        Queue::Repository(worktree.repo.clone()),
        move || {
            worktree::recreate(&worktree, &cwd, may_restart, &cancel)
                .map_err(|error| format!("{error:#}"))
        },
        move |outcome| checked(conversation, run, outcome),
    );
}

/// Removes a new worktree whose agent did not start, unless another agent has taken it.
pub fn discard_if_unused(created: worktree::Created, agents: &Agents, cx: &SessionContext) {
    let Worktree { repo, path, .. } = &created.worktree;
    if !agents
        .all()
        .iter()
        .any(|agent| agent.spec.cwd.starts_with(path))
    {
        let reservation = cx.worktrees.reserve(path);
        cx.jobs.run(
            Queue::Repository(repo.clone()),
            move || Ok(reservation.run(|| created.discard())),
            |_| Message::JobFinished,
        );
    }
}

/// Removes the worktree after the agent's process has exited, if nothing would be lost.
pub fn remove_if_clean(
    agent: AgentId,
    worktree: &Worktree,
    workspace: Workspace,
    children: &mut Children,
    conversation: ConversationId,
    cx: &SessionContext,
) {
    let (reservation, jobs) = (cx.worktrees.reserve(&worktree.path), cx.jobs.clone());
    let (queue, (running, finished)) = (
        Queue::Repository(worktree.repo.clone()),
        oneshot::channel::<()>(),
    );
    let for_copies = (cx.worktrees.reserve(&worktree.path), workspace.clone());
    let remove_copies = move || {
        let (reservation, workspace) = for_copies;
        reservation
            .run(|| workspace.clean_up_copies())
            .unwrap_or_default()
    };
    let remove = move |of_copies: Vec<String>| {
        let _running = running;
        reservation
            .run(|| workspace.clean_up(&of_copies))
            .transpose()
            .map_err(|error| format!("{error:#}"))
    };
    let id = agent.clone();
    let report = move |removed: Result<Option<String>, String>| {
        let again = removed.is_err();
        match removed.unwrap_or_else(|error| {
            Some(format!(
                "The worktree could not be removed, which will be tried again: {error}"
            ))
        }) {
            Some(note) => conversation.event(Event::RemovalTried { agent, note, again }),
            None => Message::JobFinished,
        }
    };
    children.after_exit(id, async move {
        let of_copies = tokio::task::spawn_blocking(remove_copies).await;
        jobs.run(queue, || remove(of_copies.unwrap_or_default()), report);
        let _ = finished.await;
    });
}
