//! The messages that an agent has been sent, to bring back into its pane's draft.

use crate::agents::Agent;

#[derive(Default)]
pub struct History {
    /// Oldest first. `None` until it is first used, when it starts with the agent's prompts and steers.
    entries: Option<Vec<String>>,
    /// While the user is browsing: the entry in the draft, and the draft from before.
    position: Option<(usize, String)>,
}

impl History {
    fn entries(&mut self, agent: &Agent) -> &mut Vec<String> {
        let sent = || {
            agent
                .runs()
                .flat_map(|run| [&run.prompt].into_iter().chain(&run.totals.steers))
                .cloned()
                .collect()
        };
        self.entries.get_or_insert_with(sent)
    }

    pub fn add(&mut self, text: &str, agent: &Agent) {
        self.keep_own_draft(agent);
        let entries = self.entries(agent);
        if entries.last().is_none_or(|last| last != text) {
            entries.push(text.into());
        }
    }

    pub fn is_browsing(&self) -> bool {
        self.position.is_some()
    }

    /// Ends the browsing. The draft that the user had before it becomes an entry, so that it is not lost.
    fn keep_own_draft(&mut self, agent: &Agent) {
        let own = self.position.take().map(|(_, own)| own);
        self.entries(agent)
            .extend(own.filter(|own| !own.is_empty()));
    }

    /// Returns the new draft, if there is an entry in that direction. Past the newest comes the user's own draft again.
    pub fn step(&mut self, is_back: bool, draft: String, agent: &Agent) -> Option<String> {
        // An entry that the user has edited is a draft of its own.
        let shown = self.position.as_ref().map(|(at, _)| *at);
        if shown.is_some_and(|at| self.entries(agent)[at].replace('\r', "") != draft) {
            self.keep_own_draft(agent);
        }
        let entries = self.entries(agent).clone();
        let (at, own) = self.position.take().unwrap_or((entries.len(), draft));
        let next = if is_back {
            at.saturating_sub(1)
        } else {
            (at + 1).min(entries.len())
        };
        let text = entries.get(next).unwrap_or(&own).clone();
        self.position = (next < entries.len()).then_some((next, own));
        (next != at).then_some(text)
    }
}
