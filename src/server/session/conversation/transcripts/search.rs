//! Runs the dashboard's search as a job. A new search ends the last one.

use super::Transcripts;
use crate::agents::{Agents, RequestId};
use crate::git::Cancel;
use crate::server::jobs::Queue;
use crate::server::response::Response;
use crate::server::session::context::SessionContext;
use crate::view::search;

#[derive(Default)]
pub struct Search(Cancel);

impl Drop for Search {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Transcripts {
    pub fn search(
        &mut self,
        request: RequestId,
        query: String,
        agents: &Agents,
        cx: &SessionContext,
    ) {
        self.search = Search::default();
        let cancel = self.search.0.clone();
        let mut sources = Vec::new();
        if !query.is_empty() {
            let newest_first = agents.all().iter().rev();
            sources.extend(newest_first.map(|agent| (agent.id.clone(), self.source(agent, cx))));
        }
        cx.jobs.respond(Queue::Parallel, request, move || {
            let found = search::search(sources, query, &cancel);
            Ok(if cancel.is_cancelled() {
                Response::Done
            } else {
                Response::Found(found)
            })
        });
    }
}
