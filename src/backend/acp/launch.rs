//! How an ACP agent is started, and what it is told before its first prompt.

use std::path::Path;
use std::process::Command;

use agent_client_protocol_schema::v1::SessionConfigOptionCategory as Category;
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::driver::{Acp, Terms};
use super::kind::Kind;
use super::setup::{Setup, Wanted};
use super::stream::Stream;
use super::{codex, ending, opencode, support, trust};
use crate::agents::{Agent, Spec, Thinking};
use crate::backend::pi::session;
use crate::backend::{Backend, Driver, Launcher};
use crate::catalog::Sources;
use crate::config::backends;
use crate::platform::environment;
use crate::protocol::extension::MainPi;

pub struct AcpBackend;

impl Backend for AcpBackend {
    fn command(&self, launcher: &Launcher, agent: &Agent) -> Result<Command, String> {
        let spec = &agent.spec;
        // The settings may have changed since the agent's first run.
        let words = support::check_settings(spec, launcher.config, launcher.main_pi)?;
        let mut command = environment::command(&words[0]);
        command.args(&words[1..]);
        launcher.set_directory_and_environment(&mut command, &agent.id, spec);
        Ok(command)
    }

    fn driver(&self, launcher: &Launcher, agent: &Agent) -> Box<dyn Driver + Send> {
        let spec = &agent.spec;
        let answering = spec.output_schema.as_ref().map(ending::how_to_answer);
        let choices = [
            (spec.model.id != support::DEFAULT_MODEL)
                .then(|| (Category::Model, spec.model.id.clone())),
            (spec.thinking != Thinking::Off)
                .then(|| (Category::ThoughtLevel, spec.thinking.to_string())),
            (spec.permission_mode.clone()).map(|mode| (Category::Mode, mode)),
        ];
        let wanted = Wanted {
            cwd: spec.cwd.clone(),
            custom_prompt: spec.custom_prompt.clone(),
            role: Launcher::tagged(launcher.sections_with(spec, ending::HOW_TO_ASK, answering)),
            choices: choices.into_iter().flatten().collect(),
        };
        let terms = Terms {
            model: spec.model.clone(),
            can_ask: launcher.can_ask(spec),
            schema: spec.output_schema.clone(),
            cost_limit: support::cost_limit(spec, launcher.config),
        };
        let setup = Setup::new(spec.backend.to_string(), wanted);
        Box::new(Acp::new(setup, Stream::new(spec.cwd.clone()), terms))
    }

    fn prepare(
        &self,
        command: &mut Command,
        spec: &Spec,
        _: &MainPi,
        sources: &Sources,
        session_file: &Path,
    ) -> Result<Vec<Value>> {
        let name = spec.backend.to_string();
        let program = command.get_program();
        environment::find_program(program)
            .with_context(|| backends::not_installed(&name, program))?;
        let words = backends::acp_command(&sources.config, &name).map_err(anyhow::Error::msg)?;
        let kind = Kind::of(&name, &words);
        let mut entries = session::entries_of_type(session_file, "acp")?;
        if let Some(objection) = trust::objection(kind, &words[0], spec, sources)? {
            // Only Gemini has a switch that reliably leaves a project's settings out.
            if Kind::of_word(&words[0]) != Kind::Gemini {
                bail!(objection);
            }
            command.env("GEMINI_RESTRICTED_MODE", "true");
            let note = format!("The project's settings were left out. {objection}");
            entries.push(json!({ "note": note }));
        }
        match kind {
            Kind::Codex => {
                let limit = codex::limit(command, &spec.cwd, spec.permission_mode.as_deref())?;
                entries.push(json!({ "codexLimit": limit }));
            }
            // A script of the user's may start opencode.
            Kind::Opencode | Kind::Other => opencode::turn_off_waiting_tools(command)?,
            Kind::Claude | Kind::Gemini => {}
        }
        Ok(entries)
    }
}

/// The value that an environment variable will have in the command's process, also if the command sets it with `env`.
pub(super) fn variable(command: &Command, name: &str) -> Option<String> {
    for word in command.get_args() {
        if let Some(value) = word.to_string_lossy().strip_prefix(&format!("{name}=")) {
            return Some(value.into());
        }
    }
    match command.get_envs().find(|(key, _)| *key == name) {
        Some((_, value)) => Some(value?.to_string_lossy().into()),
        None => environment::text(name),
    }
}
