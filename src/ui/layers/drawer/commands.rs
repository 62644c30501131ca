//! What the drawer's keys do to one agent or to many. The hints and the keys both read it here, so they agree.

use super::list::{AgentList, has_work_to_land, retry_of};
use crate::agents::figures::{count, short_list};
use crate::agents::{Agent, FateKind};
use crate::config::keymap::Command;
use crate::request::{AgentAction, AgentRequest, ReviewRequest};
use crate::ui::layers::confirm;
use crate::ui::{Action, AppState};
use crate::workspace::operations::Operation;

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Stop,
    Dismiss,
    Continue,
    TryNow,
    Retry,
    Update,
    Background,
    Land,
    Discard,
    Message,
}

/// What a key would do now. It has at least one agent.
pub struct Offer<'a> {
    pub verb: Verb,
    pub agents: Vec<&'a Agent>,
}

impl Verb {
    /// The first of them that applies to any chosen agent is the key's meaning.
    pub fn of(command: Command) -> &'static [Self] {
        match command {
            Command::Stop => &[Self::Stop, Self::Dismiss],
            Command::StopAll => &[Self::Stop],
            Command::CloseEnded => &[Self::Dismiss],
            Command::Continue => &[Self::Continue, Self::TryNow],
            Command::Retry => &[Self::Retry],
            Command::Update => &[Self::Update],
            Command::Background => &[Self::Background],
            Command::Land => &[Self::Land],
            Command::Discard => &[Self::Discard],
            Command::Send => &[Self::Message],
            _ => &[],
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Dismiss => "dismiss",
            Self::Continue => "continue",
            Self::TryNow => "try now",
            Self::Retry => "retry",
            Self::Update => "take newer work",
            Self::Background => "background",
            Self::Land => "land",
            Self::Discard => "discard",
            Self::Message => "message",
        }
    }

    /// Why it does nothing to the marked agents.
    pub fn refusal(self) -> String {
        let lack = match self {
            Self::Stop | Self::Dismiss | Self::Message => "is left",
            Self::Continue | Self::TryNow | Self::Retry => "has failed or was stopped",
            Self::Update => "has ended and is behind",
            Self::Background => "is awaited by a call",
            Self::Land => "has work to land",
            Self::Discard => "has ended and has a worktree",
        };
        format!("No marked agent {lack}.")
    }

    fn applies_to(self, agent: &Agent, app: &AppState) -> bool {
        let is_active = agent.run.is_active();
        match self {
            Self::Stop => is_active,
            Self::Dismiss => !is_active && !agent.dismissed,
            Self::Continue => agent.run.is_unfinished() || agent.run.held.is_some(),
            Self::TryNow => is_active && agent.run.held.is_some(),
            Self::Retry => agent.run.is_unfinished(),
            Self::Update => !is_active && agent.behind().is_some(),
            Self::Background => app.agents.waiting_for(agent).next().is_some(),
            Self::Land => has_work_to_land(agent),
            Self::Discard => {
                !is_active
                    && agent.spec.worktree.is_some()
                    && agent.fate_kind() != Some(FateKind::Discarded)
            }
            Self::Message => true,
        }
    }
}

impl<'a> Offer<'a> {
    /// `None` if the command does nothing to these agents.
    pub fn of(
        command: Command,
        list: &AgentList,
        chosen: &[&'a Agent],
        app: &AppState<'a>,
    ) -> Option<Self> {
        let candidates = match command {
            Command::StopAll | Command::CloseEnded => Vec::from_iter(app.agents.all()),
            // One agent gets a message in its pane. A word that is typed here by mistake must not reach it.
            Command::Send if !list.has_marks() => return None,
            _ => chosen.to_vec(),
        };
        Verb::of(command).iter().find_map(|&verb| {
            let mut agents = candidates.clone();
            agents.retain(|agent| verb.applies_to(agent, app));
            // Among many, the user would not notice that a task is done a second time.
            agents.retain(|agent| {
                verb != Verb::Retry || !list.has_marks() || retry_of(agent, app).is_none()
            });
            let only_waits =
                verb == Verb::Continue && agents.iter().all(|agent| agent.run.is_active());
            (!agents.is_empty() && !only_waits).then_some(Self { verb, agents })
        })
    }

    /// Such as `scout`, or `3 agents (a, b, c)`.
    pub fn subject(&self) -> String {
        let names = Vec::from_iter(self.agents.iter().map(|agent| agent.name.clone()));
        match &names[..] {
            [name] => name.clone(),
            _ => format!("{} ({})", count(names.len(), "agent"), short_list(&names)),
        }
    }

    /// `None` if it is done without asking.
    pub fn question(&self, list: &AgentList) -> Option<String> {
        let subject = self.subject();
        Some(match (self.verb, &self.agents[..]) {
            (Verb::Stop, _) => format!("Stop {subject}?"),
            (Verb::Dismiss, agents) if agents.len() > 1 || list.has_marks() => {
                format!("Dismiss {subject}?")
            }
            (Verb::Continue, _) => format!("Continue {subject}?"),
            (Verb::TryNow, _) => format!("Try {subject} now?"),
            (Verb::Retry, agents) => confirm::retry_question(&subject, agents),
            (Verb::Update, [agent]) => {
                format!("{subject} is {}. Give it the newer work?", agent.behind()?)
            }
            (Verb::Update, _) => format!("Give {subject} the newer work?"),
            _ => return None,
        })
    }

    pub fn actions(&self) -> Vec<Action> {
        let action = |agent: &&Agent| {
            let action = match self.verb {
                Verb::Stop => return Some(AgentRequest::stop(&agent.id).into()),
                Verb::Dismiss => AgentAction::Dismiss,
                Verb::Continue | Verb::TryNow => AgentAction::Continue,
                Verb::Retry => AgentAction::Retry,
                Verb::Update => AgentAction::Review(ReviewRequest::Perform(Operation::Update)),
                Verb::Background => AgentAction::Background,
                Verb::Land | Verb::Discard | Verb::Message => return None,
            };
            Some(action.on(&agent.id).into())
        };
        let mut actions = Vec::from_iter(self.agents.iter().filter_map(action));
        // The queue goes first, or each stop would start the next agent.
        if self.verb == Verb::Stop {
            actions.reverse();
        }
        actions
    }
}
