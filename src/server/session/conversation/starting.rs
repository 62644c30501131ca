//! Takes a request for an agent through its preparation to the core.

use serde_json::Value;

use super::compose::new_id;
use super::pending_starts::{Preparation, Prepared, StartRequest};
use super::spares::ConversationParts;
use super::{Conversation, worktree_jobs};
use crate::agents::{Agent, AgentId, Caller, Event, Outcome, RequestId, Task, figures};
use crate::catalog::arguments::{Call, Start};
use crate::protocol::extension::CallContext;
use crate::server::context::Notice;
use crate::server::session::context::SessionContext;

impl Conversation {
    /// An agent inherits from Pi as Pi is now, so Pi is asked first. `args` are those of the `Agent` tool.
    pub(super) fn start_for_user(
        &mut self,
        request: RequestId,
        args: Value,
        race: Option<String>,
        cx: &mut SessionContext,
    ) {
        if cx.extension.link().is_some() && self.session_id.is_some() {
            self.starts.ask_pi(request, args, race, cx);
        } else {
            cx.refuse(
                request,
                "Pi is not running, and an agent needs its settings. Restart Pi first.",
            );
        }
    }

    pub fn described(
        &mut self,
        request: RequestId,
        context: Result<CallContext, String>,
        cx: &mut SessionContext,
    ) {
        let (Some(context), Some((args, race))) = (
            self.models_described(request, context, cx),
            self.starts.pi_answered(request, cx),
        ) else {
            return;
        };
        let started = context.and_then(|context| match Call::parse("Agent", args)? {
            Call::Agent(start) => self.start(
                request,
                Start { race, ..*start },
                context,
                Caller::User,
                None,
                cx,
            ),
            _ => Err("The request is not for an agent.".into()),
        });
        if let Err(reason) = started {
            cx.refuse(request, reason);
        }
    }

    /// `parent` is the agent that is calling, if it is not the main model.
    pub(super) fn start(
        &mut self,
        request: RequestId,
        start: Start,
        context: CallContext,
        caller: Caller,
        parent: Option<Agent>,
        cx: &SessionContext,
    ) -> Result<(), String> {
        if let Some(reason) = self.agents.reason_to_refuse(&start.prompt) {
            return Err(reason);
        }
        let wanted = StartRequest {
            start,
            context,
            caller,
            parent,
            spare_sources: self.spares.sources_to_check(cx),
        };
        self.starts
            .prepare(request, wanted, &self.folder, self.id, cx)
    }

    pub(super) fn preparation_advanced(
        &mut self,
        request: RequestId,
        step: Result<Preparation, String>,
        cx: &mut SessionContext,
    ) {
        let Prepared {
            task,
            created,
            spare_fingerprint,
            advice,
        } = match step {
            Ok(Preparation::Done(prepared)) => *prepared,
            Ok(Preparation::NeedsRepository(repo, job)) => {
                return self
                    .starts
                    .prepare_in_repository(request, repo, *job, self.id, cx);
            }
            Err(reason) => return self.start_failed(request, reason, cx),
        };
        advice.into_iter().for_each(|advice| cx.warn(advice));
        if let Some(caller) = self.starts.finish(request)
            && let Err(reason) = self.start_prepared(request, task, spare_fingerprint, caller, cx)
        {
            cx.refuse(request, reason);
        }
        if let Some(created) = created {
            worktree_jobs::discard_if_unused(created, &self.agents, cx);
        }
    }

    fn start_failed(&mut self, request: RequestId, reason: String, cx: &mut SessionContext) {
        match self.starts.finish(request) {
            Some(Caller::AbsentModel) => cx.warn(format!("An agent could not start: {reason}")),
            _ => cx.refuse(request, reason),
        }
    }

    fn start_prepared(
        &mut self,
        request: RequestId,
        mut task: Task,
        spare_fingerprint: Option<String>,
        caller: Caller,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        if let Some(fingerprint) = spare_fingerprint {
            let parts = ConversationParts {
                agents: &self.agents,
                children: &mut self.children,
                folder: &self.folder,
            };
            self.spares.assign(&mut task, &fingerprint, parts, cx);
        }
        let id = task.id.clone();
        self.try_feed(
            Event::Start {
                task: Box::new(task),
                caller,
            },
            cx,
        )?;
        // The core answers the tool calls.
        if caller == Caller::User {
            let result = self.latest_result(&id, cx.now());
            cx.reply(request, result);
        }
        Ok(())
    }

    /// Starts a fresh agent on the same task. A pane that shows the old agent then shows the new one.
    pub(super) fn retry(
        &mut self,
        old: &AgentId,
        caller: Caller,
        cx: &mut SessionContext,
    ) -> Result<AgentId, String> {
        let agent = self.agents.find(old.as_str())?;
        if agent
            .run
            .outcome()
            .is_none_or(|outcome| *outcome == Outcome::Done)
        {
            return Err(format!(
                "{} is {}. Only a failed or stopped run can be retried. Use SendMessage for any other.",
                agent.name,
                figures::word(agent.run.status())
            ));
        }
        if let Some(reason) = agent.setup_error() {
            return Err(reason);
        }
        let new = new_id();
        let task = Task {
            id: new.clone(),
            name: Some(agent.name.clone()),
            spec: agent.spec.clone(),
            prompt: agent.whole_task(),
        };
        self.try_feed(
            Event::Start {
                task: Box::new(task),
                caller,
            },
            cx,
        )?;
        if self.agents.get(&new).is_some() {
            cx.notify(Notice::Retried {
                old: old.clone(),
                new: new.clone(),
            });
        }
        Ok(new)
    }
}
