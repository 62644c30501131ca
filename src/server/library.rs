//! Keeps the catalog of saved agents current, and answers what Pi asks about it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Server;
use super::settings::watch;
use crate::agents::Backend;
use crate::catalog::listing::Inventory;
use crate::catalog::names::Available;
use crate::catalog::{Catalog, ModelChoice, Problem, Sources, search, selectors, trust};
use crate::config::Watch;
use crate::health;
use crate::protocol::extension::CallContext;

#[derive(Default)]
pub struct Library {
    pub catalog: Arc<Catalog>,
    /// The user's explicit decision, given to Pi, about the project.
    pub trust: Option<bool>,
    /// The session's tools.
    pub tools: Vec<String>,
    announced: Vec<Problem>,
    _watch: Option<Watch>,
}

impl Server {
    fn sources(&self) -> Sources {
        let cwd = self.cwd();
        Sources {
            agent_dir: self.launch.agent_dir.clone(),
            cwd,
            config: self.settings.config.clone(),
            trust: self.library.trust,
        }
    }

    pub(super) fn refresh_library(&mut self) {
        self.reload_library(|_| {});
    }

    /// Reads the files again, and goes on with `rest`.
    fn reload_library(&mut self, rest: impl FnOnce(&mut Self) + Send + 'static) {
        let (sources, mailbox) = (self.sources(), self.mailbox.clone());
        self.preparer.run(move || {
            // Each prompt reads them too, so a folder that cannot be watched only delays its errors.
            let watch = watch(&sources.watched(), &mailbox, Server::refresh_library).ok();
            let catalog = Arc::new(Catalog::load(&sources));
            mailbox.then(move |server| {
                let known =
                    std::mem::replace(&mut server.library.announced, catalog.problems.clone());
                for problem in catalog
                    .problems
                    .iter()
                    .filter(|problem| !known.contains(problem))
                {
                    server.warn(problem.to_string());
                }
                (server.library.catalog, server.library._watch) = (catalog, watch);
                rest(server);
            });
        });
    }

    /// Tells the extension what the model may choose from, and about a project that awaits a decision.
    pub(super) fn send_catalog(&mut self, request: u64) {
        self.reload_library(move |server| {
            let Catalog { agents, names, withheld, .. } = &*server.library.catalog;
            let list = search::list(&agents.iter().collect::<Vec<_>>());
            let model_names = server.library.catalog.model_names();
            let agents: Vec<Value> = agents
                .iter()
                .map(|agent| json!({ "name": agent.name, "description": search::brief(agent) }))
                .collect();
            let models: Vec<&String> = names.aliases.keys().chain(names.profiles.keys()).collect();
            let undecided = withheld.as_ref().filter(|(_, undecided)| *undecided).map(|(project, _)| project);
            server.reply(request, Ok(json!({ "agents": agents, "list": list, "modelNames": model_names, "models": models, "undecided": undecided })));
        });
    }

    pub(super) fn decide_trust(&mut self, request: u64, trusted: bool) {
        if let Some((project, _)) = self.library.catalog.withheld.clone() {
            let (agent_dir, mailbox) = (self.launch.agent_dir.clone(), self.mailbox.clone());
            self.preparer.run(move || {
                if let Err(error) = trust::remember(&agent_dir, &project, trusted) {
                    mailbox.then(move |server| server.warn(format!("{error:#}")));
                }
            });
        }
        self.send_catalog(request);
    }

    /// A saved agent as a mode of the main conversation. Without a context, the model is left as it is.
    pub(super) fn mode(&self, name: &str, context: Option<&CallContext>) -> Result<Value, String> {
        let catalog = &self.library.catalog;
        let agent = catalog.find(name)?;
        if agent.backend != Backend::Pi {
            return Err(format!(
                "{} runs on Claude, so it cannot be a mode of this conversation.",
                agent.name
            ));
        }
        let ModelChoice {
            model,
            thinking,
            note,
        } = context
            .map(|context| catalog.model_of(agent, &context.available))
            .transpose()?
            .unwrap_or_default();
        Ok(json!({
            "name": agent.name, "emoji": agent.emoji, "path": agent.path, "confirm": agent.from_project && !agent.confirmed,
            "prompt": agent.body, "replacesPrompt": agent.replaces_prompt, "model": model, "thinking": agent.thinking.or(thinking), "note": note,
            "tools": selectors::rules(agent.tools.as_deref()), "skills": selectors::rules(agent.skills.as_deref()),
        }))
    }

    pub(super) fn send_types(&mut self, request: u64, available: Available) {
        self.reload_library(move |server| {
            let text = server.library.catalog.to_text(&Inventory {
                tools: server.library.tools.clone(),
                available,
                is_guess: false,
            });
            let refusal = server
                .settings
                .config
                .limits
                .refusal
                .iter()
                .map(|refusal| format!("error: {refusal}"));
            server.reply(
                request,
                Ok([text]
                    .into_iter()
                    .chain(refusal)
                    .collect::<Vec<_>>()
                    .join("\n")),
            )
        });
    }

    pub(super) fn send_doctor(&mut self, request: u64) {
        let (sources, config, mailbox) = (
            self.sources(),
            self.launch.config.clone(),
            self.mailbox.clone(),
        );
        tokio::task::spawn_blocking(move || {
            let report = health::report(&health::examine(&sources, &config));
            mailbox.then(move |server| server.reply(request, Ok(report)));
        });
    }
}
