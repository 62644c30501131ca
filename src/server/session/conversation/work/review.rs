//! The jobs that the review and the shell commands ask for.

use super::commands::show_in_pane;
use super::{ConversationMessage, Work};
use crate::agents::{Agent, Agents, ChangeState, Error, RequestId, WorkEvent};
use crate::git::changes::Subject;
use crate::git::{landing, snapshot};
use crate::request::WantedDiff;
use crate::server::jobs::Queue;
use crate::server::response::Response;
use crate::server::session::context::SessionContext;
use crate::ui::layers::review::ReviewResult;
use crate::view;
use crate::workspace::operations::{Operation, OperationResult};

impl Work {
    pub fn load_diff(
        &self,
        request: RequestId,
        agent: &Agent,
        wanted: WantedDiff,
        cx: &SessionContext,
    ) {
        let worktree = agent.spec.worktree.clone();
        let subject = match worktree.clone().zip(wanted.since) {
            Some((worktree, tree)) => Subject::Since(Box::new(worktree), tree),
            None => view::diff::subject(agent, cx.cwd()),
        };
        // Verified work may have changed since.
        let verified = agent.work.verified_tree.as_ref().and(worktree);
        let last = self.last_diff.clone();
        let asked = wanted.path.clone();
        let id = agent.id.clone();
        let read = move || {
            if wanted.keeps_list
                && let Some(loaded) = last.load_file(&id, &wanted.path)
            {
                return Ok((loaded, None));
            }
            let loaded = last.load(id, &subject, wanted.path);
            let tree = verified.and_then(|worktree| snapshot::tree_id(&worktree).ok());
            Ok((loaded, tree))
        };
        let agent = agent.id.clone();
        cx.run(Queue::Diffs, read, move |read| {
            let failed = |error: Error| ReviewResult::Loaded {
                asked,
                diff: Err(error.message),
                colors: Vec::new(),
            };
            let (result, tree) = read.unwrap_or_else(|error| (failed(error), None));
            let reply = Ok(Response::Loaded(Box::new(result)));
            ConversationMessage::Reviewed(request, agent, tree.map(WorkEvent::TreeRead), reply)
        });
    }

    /// Stores the files that the notes are about, so that the review can later show what has changed since.
    pub fn prepare_notes(
        &self,
        request: RequestId,
        agent: &Agent,
        text: String,
        cx: &SessionContext,
    ) {
        let worktree = agent.spec.worktree.clone();
        let agent = agent.id.clone();
        let store = move || Ok(worktree.and_then(|worktree| snapshot::store_tree(&worktree).ok()));
        cx.run(Queue::Commands, store, move |tree| {
            ConversationMessage::NotesReady(request, agent, text, tree.ok().flatten())
        });
    }

    /// Returns the function that begins the operation.
    pub fn prepare(
        &self,
        request: RequestId,
        agent: &Agent,
        operation: Operation,
        agents: &Agents,
        cx: &SessionContext,
    ) -> Result<impl FnOnce() + Send + use<>, Error> {
        if let Some(reason) = reason_to_wait(agent, &operation, agents) {
            return Err(Error::refused(reason));
        }
        let landings = cx.worktrees.landings.clone();
        let (queue, cancel) = match (&operation, &agent.spec.worktree) {
            (Operation::Verify, _) | (_, None) => (Queue::Commands, self.closed.clone()),
            // A push waits for the network, so it gets a queue of its own.
            (Operation::Push(_), Some(worktree)) => {
                (Queue::Repository(worktree.path.clone()), landings)
            }
            (_, Some(worktree)) => (Queue::Repository(worktree.repo.clone()), landings),
        };
        let control = landing::Control {
            cancel: cancel.clone(),
            marker: Some(cx.launch.marker.clone()),
        };
        let workspace = cx.workspace(agent, cancel);
        let reservation = cx.worktrees.reserve(&agent.spec.cwd);
        let mut progress = show_in_pane("Verifying", agent.id.clone(), cx);
        let id = agent.id.clone();

        let agent = agent.clone();
        let perform = move || {
            let done =
                reservation.run(|| workspace.perform(operation, &agent, &control, &mut progress));
            done.ok_or(Error::refused(
                "An agent has begun to work in the worktree, so nothing was done.",
            ))?
            .map_err(|error| Error::failed(format!("{error:#}.")))
        };
        let conversation = cx.conversation;
        let report = move |outcome: Result<OperationResult, Error>| {
            let reply = outcome.map(Response::Performed);
            conversation.message(ConversationMessage::Reviewed(request, id, None, reply))
        };
        let jobs = cx.jobs.clone();
        Ok(move || jobs.run(queue, perform, report))
    }
}

fn reason_to_wait(agent: &Agent, operation: &Operation, agents: &Agents) -> Option<String> {
    let name = &agent.name;
    let Some(worktree) = &agent.spec.worktree else {
        return match operation {
            Operation::Verify if agent.run.is_active() => Some(format!("{name} is still at work.")),
            Operation::Verify => None,
            _ => Some(format!(
                "{name} has no worktree: its changes are in your checkout already."
            )),
        };
    };
    let mut active = agents.active();
    let busy = &active
        .find(|other| other.spec.cwd.starts_with(&worktree.path))?
        .name;
    Some(format!(
        "{busy} is still at work in the worktree. Wait for it, or stop it."
    ))
}

/// What the core must learn of an operation that has finished. Landed work stays so when its worktree is discarded.
pub fn work_event(outcome: &OperationResult, agent: &Agent) -> Option<WorkEvent> {
    let has_landed = matches!(agent.work.fate, Some(ChangeState::Landed { .. }));
    Some(match outcome {
        OperationResult::Landed { into, .. } => {
            WorkEvent::Decided(ChangeState::Landed { into: into.clone() })
        }
        OperationResult::Discarded(discarded) if !has_landed => {
            let kept_as = discarded.kept_as.clone();
            WorkEvent::Decided(ChangeState::Discarded { kept_as })
        }
        OperationResult::Verified(checked) => WorkEvent::Verified((**checked).clone()),
        _ => return None,
    })
}
