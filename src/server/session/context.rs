//! What the session lends to its conversation, on top of the server's [`Context`].

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

use super::extension::Extension;
use super::main_pi::Environment;
use super::session_files::SessionFiles;
use super::worktrees::Worktrees;
use crate::agents::Spec;
use crate::backend::Launcher;
use crate::catalog::saved::Saved;
use crate::catalog::{Catalog, search, selectors};
use crate::server::context::Context;

/// An agent that the main conversation starts is at depth 1.
const MAX_DEPTH: u32 = 3;

pub struct SessionContext<'a> {
    pub server: &'a mut Context,
    pub extension: &'a Extension,
    pub environment: &'a Environment,
    pub catalog: &'a Arc<Catalog>,
    pub worktrees: &'a Worktrees,
    pub session_files: &'a SessionFiles,
}

impl SessionContext<'_> {
    /// The directory of Pi's session.
    pub fn cwd(&self) -> &Path {
        self.extension.cwd(&self.launch)
    }

    /// The saved agents that an agent with this spec may start.
    pub fn subagents_of(&self, spec: &Spec) -> Vec<&Saved> {
        let rules = selectors::rules(Some(&spec.subagents));
        let is_allowed = |saved: &&Saved| {
            spec.ancestors + 1 < MAX_DEPTH && selectors::allows(&rules, &[&saved.name])
        };
        self.catalog.agents.iter().filter(is_allowed).collect()
    }

    /// `None` until Pi has described itself. `sessions` is the conversation's folder.
    pub fn launcher<'a>(&'a self, spec: &Spec, sessions: &'a Path) -> Option<Launcher<'a>> {
        Some(Launcher {
            host: self.extension.host()?,
            config: &self.config,
            extensions: &self.launch.extensions,
            sessions,
            environment: self.environment,
            subagents: search::list(&self.subagents_of(spec)),
            model_names: if spec.subagents.is_empty() {
                Vec::new()
            } else {
                self.catalog.model_names()
            },
            unknown_flags: &[],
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
