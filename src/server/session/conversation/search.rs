//! Runs the dashboard's search as a job. A new search ends the last one.

use super::Conversation;
use crate::git::Cancel;
use crate::server::jobs::Queue;
use crate::server::message::Message;
use crate::server::screen::ScreenMessage;
use crate::server::session::context::SessionContext;
use crate::view::search;

#[derive(Default)]
pub struct Search(Cancel);

impl Drop for Search {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Conversation {
    pub(super) fn search(&mut self, query: String, cx: &SessionContext) {
        self.search = Search::default();
        let agents = self.agents.all().iter().rev().filter(|_| !query.is_empty());
        let sources = agents.map(|agent| {
            (
                agent.id.clone(),
                self.transcripts.source(agent, &self.folder),
            )
        });
        let (sources, cancel) = (Vec::from_iter(sources), self.search.0.clone());
        let run = move || {
            let found = search::search(sources, query, &cancel);
            Ok(Some(found).filter(|_| !cancel.is_cancelled()))
        };
        cx.jobs.run(Queue::Parallel, run, |found| match found {
            Ok(Some(found)) => Message::Screen(ScreenMessage::Searched(found)),
            Ok(None) => Message::JobFinished,
            Err(bug) => Message::Warning(bug),
        });
    }
}
