//! Handles what is asked of the agents, whichever front end it has come from.

use serde_json::json;

use super::Conversation;
use super::landings::Reading;
use super::replies::CallOptions;
use super::starts::models;
use crate::agents::{
    Agent, AgentId, CONTINUE, Caller, Error, ErrorKind, Event, Model, RequestId, Thinking, When,
    figures,
};
use crate::catalog::arguments::Start;
use crate::catalog::search;
use crate::changes::Subject;
use crate::protocol::extension::CallContext;
use crate::protocol::page::Query;
use crate::request::{AgentAction, AgentRef, AgentRequest, PaneCommand, ReviewRequest};
use crate::server::jobs::Queue;
use crate::server::pending::WaitsFor;
use crate::server::response::Response;
use crate::server::session::context::SessionContext;
use crate::transcript::Tone;
use crate::view;
use crate::workspace::files;
use crate::workspace::landing::{LandRequest, Which};
use crate::workspace::operations::Operation;

#[derive(Clone, PartialEq)]
pub enum Role {
    User,
    /// The main model.
    Model,
    Agent(AgentId),
}

pub struct Requester {
    pub request: RequestId,
    pub role: Role,
    /// What a new agent would inherit. A tool call comes with this, and for the user Pi is asked when it is needed.
    pub context: Option<Box<CallContext>>,
}

impl Requester {
    pub fn user(request: RequestId) -> Self {
        Self {
            request,
            role: Role::User,
            context: None,
        }
    }

    fn is_script(&self) -> bool {
        matches!(&self.context, Some(context) if context.scripted)
    }

    /// The core answers a tool call itself. With `wait`, it answers the main model when the run ends.
    pub(super) fn caller(&self, wait: bool) -> Caller {
        let call = self.request;
        let scripted = self.is_script();
        match self.role {
            Role::User => Caller::User,
            Role::Model => Caller::Model {
                call,
                wait,
                scripted,
            },
            Role::Agent(_) => Caller::Parent { call, scripted },
        }
    }
}

/// `None` if the reply comes later.
pub(super) type Handled = Result<Option<Response>, Error>;

impl Conversation {
    pub fn handle(
        &mut self,
        from: Requester,
        request: Result<AgentRequest, Error>,
        cx: &mut SessionContext,
    ) {
        let id = from.request;
        let permitted = request.and_then(|request| self.permit(&from.role, request, cx));
        match permitted {
            Ok(request) if self.work.recount_for(id, &request, &self.agents, cx) => {
                cx.pending.wait_for(id, WaitsFor::Conversation);
                self.work.held().add(from, request, cx.now());
            }
            Ok(request) => self.perform_and_reply(from, request, cx),
            Err(error) => cx.fail(id, error),
        }
    }

    /// Carries out a request that has waited for a recount.
    pub(super) fn release(&mut self, id: RequestId, cx: &mut SessionContext) {
        if let Some((from, request)) = self.work.held().take(id) {
            self.perform_and_reply(from, request, cx);
        }
    }

    fn perform_and_reply(
        &mut self,
        from: Requester,
        request: AgentRequest,
        cx: &mut SessionContext,
    ) {
        let id = from.request;
        if let Some(reply) = self.perform(from, request, cx).transpose() {
            cx.pending.finish(id, reply);
        }
    }

    /// Decides what a caller may do. The main model is limited by the tools that it has.
    fn permit(
        &self,
        role: &Role,
        request: AgentRequest,
        cx: &SessionContext,
    ) -> Result<AgentRequest, Error> {
        let Role::Agent(parent) = role else {
            return Ok(request);
        };
        match request {
            AgentRequest::Start(start) => {
                let allowed = cx.subagents_of(&self.agents.find(parent.as_str())?.spec);
                let wanted = start.agent.unwrap_or_default();
                let mut names = allowed.iter().map(|saved| &saved.name);
                if !names.any(|name| name.eq_ignore_ascii_case(wanted.trim())) {
                    let choices = search::choices(&allowed, &wanted);
                    return Err(Error::refused(format!(
                        "`agent` must be one that you may start. {choices}"
                    )));
                }
                // No other argument is taken, or an agent could give its subagent more than that one's file allows.
                Ok(AgentRequest::Start(Box::new(Start {
                    agent: Some(wanted),
                    description: start.description,
                    prompt: start.prompt,
                    ..Start::default()
                })))
            }
            AgentRequest::To(ref name, AgentAction::Send { .. }) => match self.agents.find(name) {
                Ok(agent) if agent.spec.parent.as_ref() == Some(parent) => Ok(request),
                _ => Err(Error::new(
                    ErrorKind::NotFound,
                    format!("You have started no agent {name:?}."),
                )),
            },
            _ => Err(Error::refused("Agents have only Agent and SendMessage.")),
        }
    }

    fn perform(
        &mut self,
        from: Requester,
        request: AgentRequest,
        cx: &mut SessionContext,
    ) -> Handled {
        let id = from.request;
        if from.role != Role::User {
            cx.pending.wait_for(id, WaitsFor::Conversation);
            let (offset, has_patch) = match request {
                AgentRequest::Output {
                    offset, has_patch, ..
                } => (Some(offset), has_patch),
                _ => (None, false),
            };
            let is_uncapped = from.is_script() || from.role != Role::Model;
            let options = CallOptions {
                is_uncapped,
                offset,
                has_patch,
            };
            self.replies.results().expect_answer(id, options);
        }
        match request {
            AgentRequest::List => return Ok(Some(self.results_of(&self.ids_of(None)?, cx))),
            AgentRequest::Start(start) => self.start(from, start, cx)?,
            AgentRequest::Race { entries, prompt } => {
                self.starts.begin_race(id, entries, prompt, cx)?
            }
            AgentRequest::Stop(names, run) => {
                let agents = self.ids_of(Some(&names))?;
                for id in &agents {
                    let agent = self.agents.find(id.as_str())?;
                    if run.is_some_and(|run| run != agent.run.id.number) {
                        let name = &agent.name;
                        return Err(Error::refused(format!("{name} has begun another run.")));
                    }
                    let caller = from.caller(false);
                    self.try_feed(Event::Stop(id.clone(), caller), cx)?;
                }
                if from.role == Role::User {
                    return Ok(Some(self.results_of(&agents, cx)));
                }
            }
            AgentRequest::Wait(names) => {
                let mut agents = Vec::from_iter(self.agents.active());
                if !names.is_empty() {
                    let named = names.iter().map(|name| self.agents.find(name));
                    agents = named.collect::<Result<_, _>>()?;
                }
                let runs = agents.iter().map(|agent| agent.run.id.clone()).collect();
                self.replies.waiters().add(id, Some(runs), &self.agents, cx);
            }
            AgentRequest::Output { agents, within, .. } => {
                let watch = Event::Watch {
                    call: id,
                    agents: self.ids_of(agents.as_deref())?,
                    until: cx.now().saturating_add(within),
                    scripted: from.is_script(),
                };
                self.try_feed(watch, cx)?;
            }
            AgentRequest::Watch(None) => self.send_listing(id, cx),
            AgentRequest::Watch(Some(seen)) => self.replies.watchers().add(id, seen, cx.now()),
            AgentRequest::Query(query) => {
                if matches!(query, Query::Changes) {
                    self.landings.page_has_asked(cx.now());
                }
                let conversation = view::Conversation {
                    agents: &self.agents,
                    cwd: cx.cwd(),
                    changes: self.landings.list(),
                    publications: self.pull_requests.publications(),
                    source_of: &|agent| self.transcripts.source(agent, cx),
                };
                let job = conversation.prepare(query)?;
                cx.jobs
                    .respond(Queue::Parallel, id, || job().map(Response::Json));
            }
            AgentRequest::Land(request) => self.land(&from, *request, cx)?,
            AgentRequest::PlanLanding(which) => self.plan_landing(id, which, cx),
            AgentRequest::PlanUndo => self.plan_undo(id, cx),
            AgentRequest::Undo(agreed) => self.undo_landing(id, agreed, cx),
            AgentRequest::AnswerLanding(question, lands) => {
                self.answer_for_pi(question, lands, cx)?;
                return Ok(Some(Response::Done));
            }
            AgentRequest::Seen(run) => {
                self.feed(Event::Seen(run), cx);
                return Ok(Some(Response::Done));
            }
            AgentRequest::CancelLanding => {
                self.landings.cancel_all();
                return Ok(Some(Response::Done));
            }
            AgentRequest::Changes => self.landings.read(Reading::Shell(id), &self.agents, cx),
            AgentRequest::To(name, AgentAction::Review(review))
                if let Some(other) = self.of_another_conversation(&name) =>
            {
                return self.review(other, id, review, cx);
            }
            AgentRequest::DropNotes(change, notes) => {
                self.pull_requests.drop_notes(&change, notes, cx);
                return Ok(Some(Response::Done));
            }
            AgentRequest::Search(query) => self.transcripts.search(id, query, &self.agents, cx),
            AgentRequest::To(name, action) => {
                let agent = self.agents.find(&name)?.id.clone();
                return self.act_on(agent, from, action, cx);
            }
        }
        Ok(None)
    }

    /// The stand-in for the agent of a listed change.
    fn of_another_conversation(&self, id: &str) -> Option<Agent> {
        let id = Some(AgentId::new(id)).filter(|id| self.agents.get(id).is_none())?;
        Some(self.landings.list().get(&id)?.agent.clone())
    }

    fn act_on(
        &mut self,
        id: AgentId,
        from: Requester,
        action: AgentAction,
        cx: &mut SessionContext,
    ) -> Handled {
        let agent = self.agents.find(id.as_str())?;
        let request = from.request;
        let event = match action {
            AgentAction::Send { text, when, wait } => {
                self.send(&id, text, when, from.caller(wait), cx)?;
                return Ok(self.result_for(&from.role, &id, cx));
            }
            AgentAction::StopAndDiscard => {
                return self.stop_and_discard(&id, request, cx).map(|()| None);
            }
            AgentAction::RetryOnce if let Some(later) = self.agents.latest_retry(&id) => {
                return Ok(self.result_for(&from.role, &later.id, cx));
            }
            AgentAction::Retry | AgentAction::RetryOnce => {
                let new = self.retry(&id, from.caller(false), cx)?;
                return Ok(self.result_for(&from.role, &new, cx));
            }
            AgentAction::Rewind { step, message } => {
                self.agents.check_start(&message)?;
                cx.pending.wait_for(request, WaitsFor::Conversation);
                self.starts.rewind(request, agent, step, message, cx)?;
                return Ok(None);
            }
            AgentAction::Answer(dialog, choice) => {
                let Some(open) = agent.dialog().filter(|open| open.id == dialog) else {
                    return Err(Error::refused(
                        "That question no longer waits for an answer.",
                    ));
                };
                if !open.form.accepts(&choice) {
                    return Err(Error::invalid("That is not one of the question's answers."));
                }
                Event::Choose(id.clone(), dialog, choice)
            }
            AgentAction::Interrupt if self.work.cancel_user_command(&id) => {
                return Ok(Some(Response::Done));
            }
            AgentAction::Interrupt => Event::Interrupt(id.clone()),
            AgentAction::Continue if agent.run.held.is_some() => Event::TryNow(id.clone()),
            AgentAction::Continue if agent.run.is_unfinished() => {
                self.send(&id, CONTINUE.into(), When::NextStep, from.caller(false), cx)?;
                return Ok(self.result_for(&from.role, &id, cx));
            }
            AgentAction::Continue => {
                return Err(Error::refused(format!(
                    "{} is {}. Only a run that has failed, was stopped or waits for a limit can be continued.",
                    agent.name,
                    figures::word(agent.run.status())
                )));
            }
            AgentAction::Recall => Event::Recall(id.clone()),
            AgentAction::Background => Event::Background(id.clone()),
            AgentAction::Dismiss => Event::Dismiss(id.clone()),
            AgentAction::SetNote(note) => {
                self.set_note(&id, note, cx);
                return Ok(Some(Response::Done));
            }
            AgentAction::Command(command) => return self.pane_command(id, from, command, cx),
            AgentAction::Path if agent.spec.placement().is_some() => {
                return Err(Error::refused(format!(
                    "{} has no directory yet, because it comes after other agents.",
                    agent.name
                )));
            }
            AgentAction::Path => return Response::json(&agent.spec.cwd).map(Some),
            AgentAction::Log => {
                self.transcripts.send_log(request, agent, cx);
                return Ok(None);
            }
            AgentAction::Patch(range) => {
                let subject = Subject::of(agent, cx.cwd());
                let patch = move || Ok(view::diff::patch(&subject, &range)?);
                cx.jobs.answer(Queue::Parallel, request, patch);
                return Ok(None);
            }
            AgentAction::Files => {
                let dir = agent.spec.cwd.clone();
                cx.jobs.respond(Queue::Parallel, request, move || {
                    Ok(Response::Files(files::list(&dir)))
                });
                return Ok(None);
            }
            AgentAction::Review(review) => return self.review(agent.clone(), request, review, cx),
        };
        self.try_feed(event, cx)?;
        Ok(self.result_for(&from.role, &id, cx))
    }

    /// A message of the user's takes along the output of their `!` commands.
    pub(super) fn send(
        &mut self,
        to: &AgentId,
        mut text: String,
        when: When,
        caller: Caller,
        cx: &mut SessionContext,
    ) -> Result<(), Error> {
        if text.trim().is_empty() {
            return Err(Error::invalid("The message is empty."));
        }
        if caller == Caller::User {
            text.insert_str(0, self.work.unsent_output(to));
        }
        self.try_feed(Event::Send(to.clone(), text, when, caller), cx)?;
        if caller == Caller::User {
            self.work.output_was_sent(to);
        }
        Ok(())
    }

    fn pane_command(
        &mut self,
        id: AgentId,
        from: Requester,
        command: PaneCommand,
        cx: &mut SessionContext,
    ) -> Handled {
        let agent = self.agents.find(id.as_str())?;
        match (command, from.context) {
            (PaneCommand::Run { command, is_shared }, _) => {
                self.work.run_for_user(agent, command, is_shared, cx)?
            }
            _ if !agent.spec.backend.features().adjustable => {
                return Err(Error::refused(format!(
                    "{} does not run on Pi, so /model, /thinking and /compact do not apply.",
                    agent.name
                )));
            }
            (PaneCommand::Compact(instructions), _) => {
                self.try_feed(Event::Compact(id, instructions), cx)?
            }
            (PaneCommand::Thinking(level), _) => {
                let thinking = models::thinking(&level, agent)?;
                self.change_model(id, None, thinking, cx);
            }
            (PaneCommand::Model(_), None) if cx.extension.link().is_none() => {
                return Err(Error::refused(
                    "Only Pi knows the models, and Pi is not running.",
                ));
            }
            (PaneCommand::Model(wanted), None) => {
                let args = json!({ "model": wanted });
                let request = AgentAction::Command(PaneCommand::Model(wanted)).on(&id);
                self.starts.ask_pi(from.request, request, args, cx);
                return Ok(None);
            }
            // A list of names is too long for the bottom row, so it goes into the pane.
            (PaneCommand::Model(wanted), Some(context)) => {
                match models::choose(&wanted, agent, &context, cx) {
                    Ok((model, thinking)) => self.change_model(id, Some(model), thinking, cx),
                    Err((tone, text)) => {
                        self.transcripts
                            .add_notice(&id, tone, text.clone(), cx.now());
                        if tone == Tone::Error {
                            return Err(Error::invalid(text));
                        }
                    }
                }
            }
        }
        Ok(Some(Response::Done))
    }

    fn change_model(
        &mut self,
        agent: AgentId,
        model: Option<Model>,
        thinking: Thinking,
        cx: &mut SessionContext,
    ) {
        if let Some(shown) = model.as_ref().or(self.agents.get(&agent).map(Agent::model)) {
            let text = format!("Model: {shown} · thinking {thinking}");
            self.transcripts
                .add_notice(&agent, Tone::Info, text, cx.now());
        }
        self.feed(Event::ChangeModel(agent, model, thinking), cx);
    }

    pub(super) fn review(
        &mut self,
        agent: Agent,
        request: RequestId,
        review: ReviewRequest,
        cx: &mut SessionContext,
    ) -> Handled {
        match review {
            ReviewRequest::Load(wanted) => self.work.load_diff(request, &agent, wanted, cx),
            ReviewRequest::Steps => self.work.list_steps(request, &agent, cx),
            ReviewRequest::SendNotes(seen) => self.work.prepare_notes(request, &agent, seen, cx),
            ReviewRequest::Land(options) => {
                let which = Which::Named(vec![agent.id.to_string()]);
                self.land(
                    &Requester::user(request),
                    LandRequest {
                        which,
                        options: *options,
                    },
                    cx,
                )?
            }
            ReviewRequest::Perform(operation) => {
                let removes = matches!(operation, Operation::Remove | Operation::Discard);
                let begin = self
                    .work
                    .prepare(request, &agent, operation, &self.agents, cx)?;
                if removes {
                    self.feed(Event::EndProcessesIn(agent.spec.cwd), cx);
                    self.processes
                        .children()
                        .after_exit(agent.id, async { begin() });
                } else {
                    begin();
                }
            }
        }
        Ok(None)
    }

    /// The caller has cancelled its call, as Esc does in Pi. The reply does not wait for git.
    pub fn cancel_call(&mut self, request: RequestId, cx: &mut SessionContext) {
        self.release(request, cx);
        if self.cancel_landing(request, cx) || self.replies.main_limit().cancel(request, cx) {
            return;
        }
        match self.starts.cancel_call(request) {
            Some(reply) => cx.fail(request, Error::failed(reply)),
            None => self.feed(Event::Aborted(request), cx),
        }
    }

    /// The caller's process has ended. Its agents go on, and their results arrive as messages. Its landing is cancelled.
    pub fn caller_gone(&mut self, request: RequestId, cx: &mut SessionContext) {
        self.work.held().take(request);
        self.starts.caller_gone(request);
        self.cancel_landing(request, cx);
        self.replies.main_limit().cancel(request, cx);
        self.feed(Event::CallerGone(request), cx);
    }

    /// `None` means all agents.
    fn ids_of(&self, names: Option<&[AgentRef]>) -> Result<Vec<AgentId>, Error> {
        let all = self.agents.all().iter();
        let id_of = |name: &String| Ok(self.agents.find(name)?.id.clone());
        match names {
            Some(names) => names.iter().map(id_of).collect(),
            None => Ok(all.map(|agent| agent.id.clone()).collect()),
        }
    }

    fn results_of(&self, ids: &[AgentId], cx: &SessionContext) -> Response {
        let agents = ids.iter().filter_map(|id| self.agents.get(id));
        let results = agents.map(|agent| cx.whole_result(agent, &agent.run));
        Response::Agents(results.collect())
    }

    /// The core answers the tool calls.
    pub(super) fn result_for(
        &self,
        role: &Role,
        id: &AgentId,
        cx: &SessionContext,
    ) -> Option<Response> {
        if *role != Role::User {
            return None;
        }
        let agent = self.agents.get(id)?;
        let result = cx.whole_result(agent, &agent.run);
        Some(Response::Agent(Box::new(result)))
    }
}
