//! Takes the prompts in Pi that start with `@name` to that agent, or starts the saved agent of that name.

use serde_json::json;

use super::Conversation;
use crate::agents::{Caller, Event, RequestId, When, figures};
use crate::catalog::search;
use crate::protocol::extension::{Addressee, Mention};
use crate::server::context::Notice;
use crate::server::session::context::SessionContext;
use crate::ui::{Typed, parse_typed};

impl Conversation {
    /// Running agents come first, and then the newest. An agent hides the saved agent of the same name.
    pub fn addressees(&self, cx: &SessionContext) -> Vec<Addressee> {
        let mut agents = Vec::from_iter(self.agents.all().iter().rev());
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
        let saved = cx
            .catalog
            .agents
            .iter()
            .filter(|saved| self.agents.find(&saved.name).is_err());
        let saved = saved.map(|saved| Addressee {
            name: saved.name.clone(),
            description: format!("new agent · {}", search::brief(saved)),
            is_saved: true,
            is_dismissed: false,
        });
        started.chain(saved).collect()
    }

    /// Replies with a line for the user, or with the result so far of the agent that it has started.
    pub fn mention(
        &mut self,
        request: RequestId,
        mention: Mention,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        let Mention {
            name,
            text,
            is_follow_up,
        } = mention;
        let description = figures::describe_task(&text);
        let Ok(agent) = self.agents.find(&name) else {
            let args =
                json!({ "agent": name, "name": name, "description": description, "prompt": text });
            self.start_for_user(request, args, None, cx);
            return Ok(());
        };
        let (to, name) = (agent.id.clone(), agent.name.clone());
        let is_answer = agent.run.question().is_some() && !is_follow_up;
        let done = match parse_typed(&text) {
            Typed::Unknown(word) => {
                return Err(format!(
                    "{word} is not a command for an agent. Nothing was sent to {name}. To send it as text, put another word first."
                ));
            }
            Typed::Command(command) => {
                self.pane_command(to.clone(), command, cx)?;
                // Its outcome is shown there.
                cx.notify(Notice::OpenPane(to));
                "Sent to the pane of"
            }
            Typed::Message => {
                let text = self.pane_commands.with_unsent_output(&to, text);
                let when = if is_follow_up {
                    When::AfterRun
                } else {
                    When::NextStep
                };
                self.try_feed(
                    Event::Send {
                        to,
                        text,
                        when,
                        caller: Caller::User,
                    },
                    cx,
                )?;
                if is_answer { "Answered" } else { "Sent to" }
            }
        };
        cx.reply(request, format!("{done} {name}: {description}"));
        Ok(())
    }
}
