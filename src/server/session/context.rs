//! What the session lends to its conversation, on top of the server's [`Context`].

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

use super::conversation::{ConversationId, ConversationMessage};
use super::extension::Extension;
use super::folder::Folder;
use super::session_files::SessionFiles;
use super::worktrees::Worktrees;
use crate::agents::result::{AgentResult, Page};
use crate::agents::{Agent, Error, Run, Spec};
use crate::backend::Launcher;
use crate::catalog::saved::Saved;
use crate::catalog::{Catalog, Sources, search, selectors};
use crate::git::Cancel;
use crate::place::{Place, Plan};
use crate::server::context::Context;
use crate::server::jobs::Queue;
use crate::workspace::Workspace;
use crate::workspace::measure::Reader;

/// An agent that the main conversation starts is at depth 1.
const MAX_DEPTH: u32 = 3;

pub struct SessionContext<'a> {
    pub server: &'a mut Context,
    pub extension: &'a Extension,
    pub catalog: &'a Arc<Catalog>,
    /// The user's explicit decision, given to Pi, about the project.
    pub trust: Option<bool>,
    pub conversation: ConversationId,
    pub folder: &'a Folder,
    pub worktrees: &'a Worktrees,
    pub session_files: &'a SessionFiles,
}

impl SessionContext<'_> {
    /// Runs a job whose result goes to this conversation.
    pub fn run<T, M: Into<ConversationMessage>>(
        &self,
        queue: Queue,
        job: impl FnOnce() -> Result<T, Error> + Send + 'static,
        to_message: impl FnOnce(Result<T, Error>) -> M + Send + 'static,
    ) {
        let conversation = self.conversation;
        (self.jobs).run(queue, job, move |result| {
            conversation.message(to_message(result))
        });
    }

    /// Returns a function that sends this conversation a message from any thread.
    pub fn sender(&self) -> impl Fn(ConversationMessage) + Send + Sync + use<> {
        let conversation = self.conversation;
        let mailbox = self.mailbox.clone();
        move |message| mailbox.send(conversation.message(message))
    }

    /// For the user, so nothing is capped.
    pub fn whole_result(&self, agent: &Agent, run: &Run) -> AgentResult {
        AgentResult::new(agent, run, Page::WHOLE, self.folder.path(), self.now())
    }

    /// The directory of Pi's session.
    pub fn cwd(&self) -> &Path {
        self.extension.cwd(&self.launch)
    }

    pub fn sources(&self) -> Sources {
        Sources {
            agent_dir: self.launch.agent_dir.clone(),
            cwd: self.cwd().into(),
            config: self.config.clone(),
            trust: self.trust,
        }
    }

    pub fn workspace(&self, agent: &Agent, cancel: Cancel) -> Workspace {
        Workspace {
            place: (!agent.spec.location.is_local())
                .then(|| Arc::new(Place::new(self.plan(&agent.spec), drop))),
            ..Workspace::of(agent, self.sources(), self.launch.marker.clone(), cancel)
        }
    }

    pub fn reader(&self, agent: &Agent) -> Reader {
        Reader::new(
            agent,
            Workspace::of(
                agent,
                self.sources(),
                self.launch.marker.clone(),
                self.worktrees.overdue.clone(),
            ),
        )
    }

    pub fn plan(&self, spec: &Spec) -> Plan {
        let main_pi = self.extension.main_pi();
        let of_project = main_pi.iter().flat_map(|main_pi| &main_pi.project);
        let of_project = of_project.flat_map(|project| &project.extensions);
        let named = main_pi.iter().flat_map(|main_pi| &main_pi.extensions);
        let extensions = named.chain(of_project.map(|found| &found.path));
        let marker = self.launch.marker.clone();
        Plan {
            worktree: spec.worktree.clone(),
            extensions: extensions.map(Into::into).collect(),
            ..Plan::new(
                spec.location.clone(),
                spec.cwd.clone(),
                self.sources(),
                marker,
            )
        }
    }

    /// The saved agents that an agent with this spec may start.
    pub fn subagents_of(&self, spec: &Spec) -> Vec<&Saved> {
        let rules = selectors::rules(Some(&spec.subagents));
        let is_allowed = |saved: &&Saved| {
            spec.ancestors + 1 < MAX_DEPTH && selectors::allows(&rules, &[&saved.name])
        };
        self.catalog.agents.iter().filter(is_allowed).collect()
    }

    /// `None` until Pi has described itself.
    pub fn launcher(&self, spec: &Spec) -> Option<Launcher<'_>> {
        Some(Launcher {
            main_pi: self.extension.main_pi()?,
            config: &self.config,
            extensions: &self.launch.extensions,
            sessions: self.folder.path(),
            subagents: search::list(&self.subagents_of(spec)),
            model_names: if spec.subagents.is_empty() {
                Vec::new()
            } else {
                self.catalog.model_names()
            },
            unknown_flags: &[],
            has_screen: self.has_screen,
            place: None,
        })
    }
}

impl Deref for SessionContext<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.server
    }
}

impl DerefMut for SessionContext<'_> {
    fn deref_mut(&mut self) -> &mut Context {
        self.server
    }
}
