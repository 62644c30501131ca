//! The agents that have been asked for and do not exist yet.
//!
//! For an agent that the user asks for, Pi is first asked what it would inherit. Then a job composes
//! the task and makes its worktree. Each start is kept under its request, so no answer can go to another.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::Value;

use super::compose::TaskBuilder;
use super::folder::Folder;
use super::{ConversationId, ConversationMessage};
use crate::agents::{Agent, Caller, Millis, RequestId, Task};
use crate::backend::pi::spare;
use crate::catalog::arguments::Start;
use crate::git::{Cancel, worktree};
use crate::platform::dirs;
use crate::protocol::extension::{CallContext, ToExtension};
use crate::server::jobs::Queue;
use crate::server::pending::{ReplyTo, WaitsFor};
use crate::server::session::context::SessionContext;
use crate::workspace::settings::Settings;

/// Pi may have to wait for a provider that an extension registers late.
const MAX_DESCRIBE_TIME: Millis = 30_000;
const MAX_QUESTION_TIME: Millis = 3_600_000;

/// What an agent is built from.
pub struct StartRequest {
    pub start: Start,
    pub context: CallContext,
    pub caller: Caller,
    /// The agent that is calling, if it is not the main model.
    pub parent: Option<Agent>,
    /// The files whose state decides whether a spare can be used.
    pub spare_sources: Option<Vec<PathBuf>>,
}

pub struct Prepared {
    pub task: Task,
    /// A worktree that was made for the task. It is removed again if the task does not start.
    pub created: Option<worktree::Created>,
    pub spare_fingerprint: Option<String>,
    /// For the user, on what worktrees lack.
    pub advice: Option<String>,
}

pub enum Preparation {
    /// The task needs a worktree in this repository, so it must wait in that repository's queue.
    NeedsRepository(PathBuf, Box<BuildJob>),
    Done(Box<Prepared>),
}

pub struct BuildJob {
    builder: TaskBuilder,
    spare_sources: Option<Vec<PathBuf>>,
}

impl BuildJob {
    fn run(self) -> Result<Preparation, String> {
        let folder = self.builder.sessions.clone();
        let sources = self.builder.sources.clone();
        let (mut task, created) = self.builder.into_task()?;
        let advice = task.spec.worktree.as_mut().and_then(|worktree| {
            Settings::load(&worktree.repo, &sources)
                .ok()?
                .note_missing_files(worktree)
        });
        // A spare would create the folder itself, and would not make it private.
        let sources = self
            .spare_sources
            .filter(|_| dirs::create_private(&folder).is_ok());
        Ok(Preparation::Done(Box::new(Prepared {
            task,
            created,
            advice,
            spare_fingerprint: sources.as_deref().map(spare::fingerprint),
        })))
    }
}

/// Asks Pi for the context that an `Agent` call with these arguments would have.
pub fn describe(request: RequestId, args: Value, cx: &mut SessionContext) {
    let may_ask = matches!(cx.pending.caller(request), Some(ReplyTo::Composer));
    let deadline = cx.now()
        + if may_ask {
            MAX_QUESTION_TIME
        } else {
            MAX_DESCRIBE_TIME
        };
    cx.pending.wait_for(request, WaitsFor::Pi { deadline });
    cx.tell_pi(ToExtension::Describe {
        request: request.0,
        args,
        may_ask,
    });
}

#[derive(Default)]
pub struct PendingStarts {
    /// The arguments and the race of each of the user's starts, while Pi is asked for their context.
    describing: HashMap<RequestId, (Value, Option<String>)>,
    preparing: HashMap<RequestId, (Caller, Cancel)>,
}

impl PendingStarts {
    pub fn is_preparing(&self) -> bool {
        !self.preparing.is_empty()
    }

    pub fn ask_pi(
        &mut self,
        request: RequestId,
        args: Value,
        race: Option<String>,
        cx: &mut SessionContext,
    ) {
        self.describing
            .retain(|request, _| cx.pending.is_open(*request));
        self.describing.insert(request, (args.clone(), race));
        describe(request, args, cx);
    }

    /// Returns the start's arguments, unless its request has failed or lost its caller meanwhile.
    pub fn pi_answered(
        &mut self,
        request: RequestId,
        cx: &mut SessionContext,
    ) -> Option<(Value, Option<String>)> {
        let args = self
            .describing
            .remove(&request)
            .filter(|_| cx.pending.is_open(request))?;
        cx.pending.wait_for(request, WaitsFor::Conversation);
        Some(args)
    }

    pub fn prepare(
        &mut self,
        request: RequestId,
        wanted: StartRequest,
        folder: &Folder,
        conversation: ConversationId,
        cx: &SessionContext,
    ) -> Result<(), String> {
        let host = cx.extension.host().filter(|_| folder.exists());
        let host = host.ok_or(
            "Agents are off in this conversation, because its journal could not be opened.",
        )?;
        let saved = wanted
            .start
            .agent
            .as_ref()
            .map(|name| cx.catalog.find(name).cloned());
        let cancel = Cancel::default();
        let builder = TaskBuilder {
            saved: saved.transpose()?.unwrap_or_default(),
            start: wanted.start,
            catalog: cx.catalog.clone(),
            context: wanted.context,
            sources: cx.sources(),
            host: host.clone(),
            parent: wanted.parent,
            sessions: folder.path().into(),
            asked_at: Instant::now(),
            cancel: cancel.clone(),
        };
        self.preparing.insert(request, (wanted.caller, cancel));
        let job = BuildJob {
            builder,
            spare_sources: wanted.spare_sources,
        };
        // A slow fetch must not hold up the agents that need no worktree, or those of another repository.
        let first_step = move || match job.builder.repository() {
            Some(repo) => Ok(Preparation::NeedsRepository(repo, Box::new(job))),
            None => job.run(),
        };
        cx.jobs.run(Queue::Files, first_step, move |step| {
            conversation.message(ConversationMessage::Preparing(request, step))
        });
        Ok(())
    }

    pub fn prepare_in_repository(
        &self,
        request: RequestId,
        repo: PathBuf,
        job: BuildJob,
        conversation: ConversationId,
        cx: &SessionContext,
    ) {
        if self.preparing.contains_key(&request) {
            cx.jobs.run(
                Queue::Repository(repo),
                || job.run(),
                move |step| conversation.message(ConversationMessage::Preparing(request, step)),
            );
        }
    }

    /// Returns who the agent is for, or `None` if the start has been cancelled.
    pub fn finish(&mut self, request: RequestId) -> Option<Caller> {
        self.preparing.remove(&request).map(|(caller, _)| caller)
    }

    /// Handles a call that is cancelled while its agent is being prepared, and returns the reply for it.
    /// As with a running agent, only one that the call waits for is stopped.
    pub fn cancel_call(&mut self, request: RequestId) -> Option<&'static str> {
        if let (Caller::Model { wait: false, .. } | Caller::AbsentModel, _) =
            self.preparing.get(&request)?
        {
            self.caller_gone(request);
            return Some(
                "The call was cancelled. The agent will still start in the background, and its result will arrive as a message.",
            );
        }
        self.preparing.remove(&request)?.1.cancel();
        Some("The call was cancelled before the agent had started.")
    }

    /// The agent starts all the same.
    pub fn caller_gone(&mut self, request: RequestId) {
        if let Some((caller @ Caller::Model { .. }, _)) = self.preparing.get_mut(&request) {
            *caller = Caller::AbsentModel;
        }
    }

    pub fn cancel_all(&mut self) {
        self.preparing
            .drain()
            .for_each(|(_, (_, cancel))| cancel.cancel());
    }
}
