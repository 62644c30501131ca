//! Composes an agent from a call, the config and the parent. This reads the disk, so it runs off the loop.

use std::path::PathBuf;

use crate::agents::{AgentId, Budget, Spec, Task};
use crate::catalog::arguments::Start;
use crate::catalog::models;
use crate::config::Config;
use crate::git;
use crate::platform::{dirs, process};
use crate::protocol::extension::CallContext;

pub struct Request {
    pub start: Start,
    pub context: CallContext,
    pub config: Config,
    /// The parent's directory.
    pub project: PathBuf,
}

pub fn new_id() -> AgentId {
    AgentId::new(&process::new_marker()[..8])
}

impl Request {
    /// An error means that the arguments are invalid.
    pub fn into_task(self) -> Result<Task, String> {
        let Self { start, context, config, project } = self;
        let (model, suffix) = match &start.model {
            Some(wanted) => models::resolve(wanted.trim(), &context.models)?,
            None => {
                (context.model.ok_or("This session has no model for the agent to inherit. Name one in `model`.")?, None)
            }
        };
        let cwd = start.cwd.map_or_else(|| project.clone(), |typed| dirs::resolve(&typed, &project));
        let cwd = match cwd.canonicalize() {
            Ok(real) if real.is_dir() => real,
            Ok(_) => return Err(format!("cwd {} is not a directory.", cwd.display())),
            Err(error) => return Err(format!("cwd {} cannot be used: {error}.", cwd.display())),
        };
        let spec = Spec {
            description: start.description,
            instructions: start.instructions.unwrap_or_default(),
            model,
            thinking: start.thinking.or(suffix).unwrap_or(context.thinking),
            tools: start.tools,
            codemode: context.codemode,
            trust: context.trust.filter(|_| git::in_project(&cwd, &project)),
            cwd,
            budget: Budget { max_turns: Some(config.max_turns), max_cost: config.max_cost, ..Budget::default() },
            ..Spec::default()
        };
        Ok(Task {
            id: new_id(),
            name: start.name.map(|name| name.trim().to_owned()),
            spec,
            prompt: start.prompt,
            failure: None,
        })
    }
}
