//! Serves the browser view. Its process asks again after each answer, so a slow page only gets fewer answers.

use super::Conversation;
use crate::agents::{Agent, AgentId, Caller, Event, Millis, RequestId, When};
use crate::protocol::page::{Listing, PageAction, PageRequest, Revision};
use crate::server::jobs::Queue;
use crate::server::session::context::SessionContext;
use crate::view::agent::Row;
use crate::view::{self};

const MIN_INTERVAL: Millis = 80;
/// An answer comes this often even without a change, which shows that the server is alive.
const MAX_INTERVAL: Millis = 5_000;

#[derive(Default)]
pub struct Watchers {
    /// Counts the core's events.
    events: u64,
    waiting: Vec<Watcher>,
    answered_at: Millis,
}

struct Watcher {
    request: RequestId,
    seen: Revision,
    asked_at: Millis,
}

impl Watchers {
    pub fn agents_changed(&mut self) {
        self.events += 1;
    }
}

impl Conversation {
    /// The caller replies with the error.
    pub fn page_request(
        &mut self,
        id: RequestId,
        request: PageRequest,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        match request {
            PageRequest::Watch { since: None } => self.send_listing(id, cx),
            PageRequest::Watch { since: Some(seen) } => {
                self.watchers.waiting.push(Watcher {
                    request: id,
                    seen,
                    asked_at: cx.now(),
                });
            }
            PageRequest::Query(query) => {
                let conversation = view::Conversation {
                    agents: &self.agents,
                    cwd: cx.cwd(),
                    source_of: &|agent| self.transcripts.source(agent, &self.folder),
                };
                let job = conversation.prepare(query)?;
                cx.jobs.answer_with_json(Queue::Parallel, id, job);
            }
            PageRequest::Act { agent, action } => {
                let agent = self.agents.find(agent.as_str())?.clone();
                let followed = self.act_for_page(agent, action, cx)?;
                cx.reply(id, serde_json::json!({ "agent": followed }));
            }
        }
        Ok(())
    }

    /// Returns the agent that the page shows next.
    fn act_for_page(
        &mut self,
        agent: Agent,
        action: PageAction,
        cx: &mut SessionContext,
    ) -> Result<AgentId, String> {
        let (id, caller) = (agent.id.clone(), Caller::User);
        let send = |text: String, when| match text.trim() {
            "" => Err("The message is empty.".to_owned()),
            _ => Ok(Event::Send {
                to: id.clone(),
                text,
                when,
                caller,
            }),
        };
        let event = match action {
            PageAction::Steer { text } => send(text, When::NextStepAsSteer)?,
            PageAction::FollowUp { text } => send(text, When::AfterRun)?,
            PageAction::Stop { run } if run == agent.run.id.number => Event::Stop {
                agent: id.clone(),
                caller,
            },
            PageAction::Stop { .. } => {
                return Err(format!("{} has begun another run.", agent.name));
            }
            PageAction::Retry => return self.retry(&id, caller, cx),
            PageAction::Answer { dialog, choice } => {
                let open = agent.dialog().filter(|open| open.id == dialog);
                let open = open.ok_or("That question no longer waits for an answer.")?;
                if !open.form.accepts(&choice) {
                    return Err("That is not one of the question's answers.".into());
                }
                Event::Choose {
                    agent: id.clone(),
                    dialog,
                    choice,
                }
            }
        };
        self.try_feed(event, cx).map(|()| id)
    }

    fn revision(&self) -> Revision {
        [self.id.0, self.watchers.events, self.transcripts.changes()]
    }

    fn due_time(&self, watcher: &Watcher) -> Millis {
        match watcher.seen == self.revision() {
            true => watcher.asked_at + MAX_INTERVAL,
            false => self.watchers.answered_at + MIN_INTERVAL,
        }
    }

    pub(super) fn watchers_deadline(&self) -> Option<Millis> {
        let waiting = self.watchers.waiting.iter();
        waiting.map(|watcher| self.due_time(watcher)).min()
    }

    /// Answers those that are due at this time.
    pub(super) fn answer_watchers(&mut self, time: Millis, cx: &mut SessionContext) {
        let (due, waiting): (Vec<_>, _) = std::mem::take(&mut self.watchers.waiting)
            .into_iter()
            .filter(|watcher| cx.pending.is_open(watcher.request))
            .partition(|watcher| self.due_time(watcher) <= time);
        self.watchers.waiting = waiting;
        for watcher in due {
            self.watchers.answered_at = cx.now();
            self.send_listing(watcher.request, cx);
        }
    }

    fn send_listing(&self, request: RequestId, cx: &mut SessionContext) {
        let (limits, now) = (self.agents.limits(), cx.now());
        let row = |agent: &Agent| {
            let transcript = self.transcripts.loaded().get(&agent.id);
            let version = self.transcripts.version(&agent.id);
            Row::of(agent, transcript, version, limits, now)
        };
        let listing = Listing {
            revision: self.revision(),
            now,
            rows: self.agents.all().iter().map(row).collect(),
        };
        cx.jobs.answer(Queue::Parallel, request, || Ok(listing));
    }
}
