//! Takes the prompts in Pi that start with `@name` to that agent, or starts the saved agent of that name.

use super::Session;
use super::conversation::Requester;
use crate::agents::{AgentId, Error, RequestId, When, figures};
use crate::catalog::arguments::Start;
use crate::catalog::search;
use crate::protocol::extension::{Addressee, Mention};
use crate::request::{AgentAction, AgentRequest};
use crate::server::context::Context;
use crate::server::pending::ReplyTo;
use crate::ui::{Typed, parse_typed};

/// What the user is shown when a mention has succeeded.
#[derive(Default)]
pub struct Confirmation {
    /// `None` if an agent is started.
    pub line: Option<String>,
    /// The pane that shows the outcome of a command.
    pub pane: Option<AgentId>,
}

impl Session {
    /// Running agents come first, and then the newest. An agent hides the saved agent of the same name.
    pub(super) fn addressees(&self) -> Vec<Addressee> {
        let all = self.conversation.agents();
        let mut agents = Vec::from_iter(all.all().iter().rev());
        agents.sort_by_key(|agent| !agent.run.is_active());
        let started = agents.into_iter().map(|agent| {
            let state = if agent.needs_you() {
                "needs you".into()
            } else {
                figures::word(agent.run.status())
            };
            Addressee {
                name: agent.name.clone(),
                description: format!("agent · {state} · {}", agent.spec.description),
                is_saved: false,
                is_dismissed: agent.dismissed,
            }
        });
        let saved = self.saved_agents.catalog().agents.iter();
        let saved = saved.filter(|saved| all.find(&saved.name).is_err());
        let saved = saved.map(|saved| Addressee {
            name: saved.name.clone(),
            description: format!("new agent · {}", search::brief(saved)),
            is_saved: true,
            is_dismissed: false,
        });
        started.chain(saved).collect()
    }

    /// Replies with a line for the user.
    pub(super) fn mention(&mut self, id: RequestId, mention: Mention, cx: &mut Context) {
        let (done, request) = match self.read_mention(mention) {
            Ok(read) => read,
            Err(error) => return cx.fail(id, error),
        };
        cx.pending.redirect(id, |to| match to {
            ReplyTo::Pi(link, number) => ReplyTo::Mention(link, number, done),
            other => other,
        });
        self.ask(Requester::user(id), Ok(request), cx);
    }

    fn read_mention(&self, mention: Mention) -> Result<(Confirmation, AgentRequest), Error> {
        let Mention {
            name,
            text,
            is_follow_up,
        } = mention;
        let Ok(agent) = self.conversation.agents().find(&name) else {
            let start = Start {
                agent: Some(name.clone()),
                name: Some(name),
                ..Start::typed(text, "")
            };
            return Ok((
                Confirmation::default(),
                AgentRequest::Start(Box::new(start)),
            ));
        };
        let name = &agent.name;
        let description = figures::describe_task(&text);
        let (done, action) = match parse_typed(&text) {
            Typed::Unknown(word) => {
                return Err(Error::invalid(format!(
                    "{word} is not a command for an agent. Nothing was sent to {name}. To send it as text, put another word first."
                )));
            }
            Typed::Command(command) => ("Sent to the pane of", AgentAction::Command(command)),
            Typed::Message if is_follow_up => ("Sent to", AgentAction::send(text, When::AfterRun)),
            Typed::Message if agent.run.question().is_some() => {
                ("Answered", AgentAction::send(text, When::NextStep))
            }
            Typed::Message => ("Sent to", AgentAction::send(text, When::NextStep)),
        };
        let line = Some(format!("{done} {name}: {description}"));
        let pane = matches!(action, AgentAction::Command(_)).then(|| agent.id.clone());
        Ok((Confirmation { line, pane }, action.on(&agent.id)))
    }
}
