//! Composes an agent from a call, the config and the parent. This reads the disk, so it runs off the loop.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Context;

use crate::agents::{AgentId, Budget, Spec, Task};
use crate::backend::answer::Schema;
use crate::backend::pi::fork;
use crate::catalog::arguments::{self, Origin, Start};
use crate::catalog::models;
use crate::config::Config;
use crate::git::{self, worktree};
use crate::platform::{dirs, process};
use crate::protocol::extension::CallContext;

pub struct Request {
    pub start: Start,
    pub context: CallContext,
    pub config: Config,
    /// The parent's directory, and the folder for its agents' sessions.
    pub project: PathBuf,
    pub sessions: PathBuf,
    pub asked_at: Instant,
}

pub fn new_id() -> AgentId {
    AgentId::new(&process::new_marker()[..8])
}

impl Request {
    /// An error means that the arguments are invalid. Setup that fails with valid ones is in the spec.
    pub fn into_task(mut self) -> Result<Task, String> {
        let (id, mut spec, worktree) = (new_id(), self.spec()?, self.worktree()?);
        spec.failure = self.set_up(&id, &mut spec, worktree).err().map(|error| format!("{error:#}."));
        spec.trust = self.context.trust.filter(|_| git::in_project(&spec.cwd, &self.project));
        Ok(Task { id, name: self.start.name.map(|name| name.trim().to_owned()), spec, prompt: self.start.prompt })
    }

    fn spec(&self) -> Result<Spec, String> {
        let Self { start, context, config, .. } = self;
        let (model, suffix) = match &start.model {
            Some(wanted) => models::resolve(wanted.trim(), &context.models)?,
            None => (
                context
                    .model
                    .clone()
                    .ok_or("This session has no model for the agent to inherit. Name one in `model`.")?,
                None,
            ),
        };
        if start.autocompact.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
            return Err("autocompact is a percentage of the model's context window, from 1 to 100.".into());
        }
        if start.max_cost.is_some_and(|dollars| dollars < 0.0) {
            return Err("max_cost is in US dollars, and cannot be negative.".into());
        }
        start.output_schema.as_ref().map(Schema::new).transpose()?;
        Ok(Spec {
            description: start.description.clone(),
            instructions: start.instructions.clone().unwrap_or_default(),
            model,
            thinking: start.thinking.or(suffix).unwrap_or(context.thinking),
            tools: start.tools.clone(),
            skills: start.skills.clone(),
            context_files: start.context_files.clone().and_then(arguments::ContextFiles::scopes),
            codemode: context.codemode,
            cwd: self.directory("cwd", start.cwd.as_deref())?,
            autocompact: start.autocompact.or(config.autocompact),
            output_schema: start.output_schema.clone(),
            budget: Budget {
                max_turns: Some(start.max_turns.unwrap_or(config.max_turns)),
                grace_turns: 0,
                max_cost: start.max_cost.or(config.max_cost),
                timeout_ms: start.timeout_ms,
                retries: start.retries.unwrap_or(0),
            },
            ..Spec::default()
        })
    }

    fn directory(&self, parameter: &str, typed: Option<&str>) -> Result<PathBuf, String> {
        let path = dirs::resolve(typed.unwrap_or_default(), &self.project);
        match path.canonicalize() {
            Ok(real) if real.is_dir() => Ok(real),
            Ok(_) => Err(format!("{parameter} {} is not a directory.", path.display())),
            Err(error) => Err(format!("{parameter} {} cannot be used: {error}.", path.display())),
        }
    }

    fn worktree(&self) -> Result<Option<worktree::Wanted>, String> {
        let Some(wanted) = &self.start.worktree else { return Ok(None) };
        if self.start.cwd.is_some() {
            return Err("cwd and worktree cannot be used together. Name the repository in worktree.repo.".into());
        }
        let (branch, base) = (wanted.branch.trim().to_owned(), wanted.base.as_ref().map(|base| base.trim().to_owned()));
        if let Some(name) = [&branch]
            .into_iter()
            .chain(base.iter().filter(|base| *base != "HEAD"))
            .find(|name| !worktree::is_branch_name(name))
        {
            return Err(format!("{name:?} is not a valid branch name."));
        }
        let (repo, folder) =
            (self.directory("worktree.repo", wanted.repo.as_deref())?, self.config.worktree_dir.clone());
        Ok(Some(worktree::Wanted { repo, branch, base, cleanup: wanted.cleanup, folder, asked_at: self.asked_at }))
    }

    /// The fork comes first, so that one that is refused leaves no worktree behind.
    fn set_up(&mut self, id: &AgentId, spec: &mut Spec, worktree: Option<worktree::Wanted>) -> anyhow::Result<()> {
        if self.start.context == Some(Origin::Fork) {
            let branch = self.context.branch.take().unwrap_or_default();
            let entries = fork::copy(branch, self.context.model.as_ref(), &spec.model).context("Cannot fork")?;
            let name = PathBuf::from(format!("{id}.fork"));
            fork::save(&entries, &self.sessions.join(&name))?;
            spec.fork = Some(name);
        }
        if let Some(wanted) = worktree {
            let worktree = worktree::create(wanted).context("Cannot create the worktree")?;
            spec.cwd.clone_from(&worktree.path);
            spec.worktree = Some(worktree);
        }
        Ok(())
    }
}
