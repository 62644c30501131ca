//! Keeps the catalog of saved agents current, and answers what Pi asks about it.

use std::path::Path;
use std::sync::Arc;

use super::SessionMessage;
use crate::agents::{BackendKind, RequestId};
use crate::catalog::listing::Inventory;
use crate::catalog::names::Available;
use crate::catalog::{Catalog, Sources, search, selectors, trust};
use crate::config::Watch;
use crate::health;
use crate::protocol::extension::CallContext;
use crate::protocol::saved::{Brief, CatalogSummary, Mode};
use crate::server::context::Context;
use crate::server::jobs::Queue;
use crate::server::message::Message;
use crate::server::settings::watch;
use crate::workspace::settings::{self, Question};

/// A request that is answered once the files have been read again.
pub enum Query {
    /// What the model may choose from, and any project that awaits a trust decision.
    Catalog(RequestId),
    /// The text of `/agents types`.
    Types(RequestId, Available),
}

/// The project's commands if the user has yet to decide about them, or what is wrong with its config.
type OpenQuestion = Result<Option<Question>, String>;

pub struct Loaded {
    catalog: Result<(Catalog, Option<Watch>, OpenQuestion), crate::agents::Error>,
    query: Option<Query>,
}

#[derive(Default)]
pub struct SavedAgents {
    catalog: Arc<Catalog>,
    /// The user's explicit decision, given to Pi, about the project.
    trust: Option<bool>,
    /// The main Pi's tools.
    tools: Vec<String>,
    project_config_problem: Option<String>,
    _watch: Option<Watch>,
}

impl SavedAgents {
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    pub fn trust(&self) -> Option<bool> {
        self.trust
    }

    pub fn describe_pi(&mut self, trust: Option<bool>, tools: Vec<String>) {
        (self.trust, self.tools) = (trust, tools);
    }

    fn sources(&self, cwd: &Path, cx: &Context) -> Sources {
        Sources {
            agent_dir: cx.launch.agent_dir.clone(),
            cwd: cwd.into(),
            config: cx.config.clone(),
            trust: self.trust,
        }
    }

    pub fn reload(&self, query: Option<Query>, cwd: &Path, cx: &Context) {
        let (sources, mailbox) = (self.sources(cwd, cx), cx.mailbox.clone());
        let load = move || {
            // Each prompt reads the files too, so a folder that cannot be watched only delays its errors.
            let watch = watch(&sources.watched(), &mailbox, || {
                SessionMessage::CatalogChanged.into()
            });
            Ok((
                Catalog::load(&sources),
                watch.ok(),
                settings::question(&sources),
            ))
        };
        cx.jobs.run(Queue::Files, load, |catalog| {
            Message::from(SessionMessage::CatalogLoaded(Box::new(Loaded {
                catalog,
                query,
            })))
        });
    }

    /// A catalog that could not be read leaves the last one in place.
    pub fn loaded(&mut self, loaded: Loaded, cx: &mut Context) {
        let mut commands = None;
        match loaded.catalog {
            Ok((catalog, watch, question)) => {
                let problem = question.map(|question| commands = question).err();
                if let Some(new) = &problem
                    && problem != self.project_config_problem
                {
                    cx.warn(format!("{new}. No agent starts until that is corrected."));
                }
                self.project_config_problem = problem;
                for problem in catalog
                    .problems
                    .iter()
                    .filter(|problem| !self.catalog.problems.contains(problem))
                {
                    cx.warn(problem.to_string());
                }
                (self.catalog, self._watch) = (Arc::new(catalog), watch);
            }
            Err(error) => cx.warn(format!("The saved agents cannot be read. {error}")),
        }
        match loaded.query {
            Some(Query::Catalog(request)) => cx.reply(request, self.summary(commands)),
            Some(Query::Types(request, available)) => {
                let mut text = self.catalog.to_text(&Inventory {
                    tools: self.tools.clone(),
                    available,
                    is_guess: false,
                });
                text.extend(
                    cx.config
                        .limits
                        .refusal
                        .iter()
                        .map(|refusal| format!("\nerror: {refusal}")),
                );
                cx.reply(request, text);
            }
            None => {}
        }
    }

    fn summary(&self, commands: Option<Question>) -> CatalogSummary {
        let catalog = &*self.catalog;
        let briefs = catalog.agents.iter().map(|agent| Brief {
            name: agent.name.clone(),
            description: search::brief(agent),
        });
        let names = &catalog.names;
        let models = names.aliases.keys().chain(names.profiles.keys());
        let untrusted = catalog.untrusted_project.clone();
        CatalogSummary {
            agents: briefs.collect(),
            list: search::list(&Vec::from_iter(&catalog.agents)),
            model_names: catalog.model_names(),
            models: models.cloned().collect(),
            backends: catalog.backends.iter().map(ToString::to_string).collect(),
            has_fallbacks: !catalog.fallback_models.is_empty(),
            undecided_commands: commands,
            undecided: untrusted.and_then(|(project, undecided)| undecided.then_some(project)),
        }
    }

    /// Saves the user's decision about the project whose agent files are not loaded.
    pub fn save_trust(&self, trusted: bool, cx: &Context) {
        if let Some((project, _)) = self.catalog.untrusted_project.clone() {
            let agent_dir = cx.launch.agent_dir.clone();
            cx.jobs.run_or_warn(Queue::Files, move || {
                Ok(trust::remember(&agent_dir, &project, trusted)?)
            });
        }
    }

    /// A saved agent as a mode of the main conversation. Without a context, the model is left as it is.
    pub fn mode(&self, name: &str, context: Option<&CallContext>) -> Result<Mode, String> {
        let agent = self.catalog.find(name)?;
        if agent.backend != BackendKind::Pi {
            return Err(format!(
                "{} runs on {}, so it cannot be a mode of this conversation.",
                agent.name, agent.backend
            ));
        }
        if agent.needs_call_checks() {
            return Err(format!(
                "{} has permission rules that only an agent can apply, so it cannot be a mode of this conversation. Start it as an agent instead.",
                agent.name
            ));
        }
        let choice = context.map(|context| self.catalog.model_of(agent, &context.available));
        let choice = choice.transpose()?.unwrap_or_default();
        Ok(Mode {
            name: agent.name.clone(),
            emoji: agent.emoji.clone(),
            path: agent.path.clone(),
            confirm: agent.from_project && !agent.confirmed,
            prompt: agent.body.clone(),
            replaces_prompt: agent.replaces_prompt,
            model: choice.model,
            thinking: agent.thinking.or(choice.thinking),
            note: choice.note,
            tools: selectors::rules(agent.tools.as_deref()),
            skills: selectors::rules(agent.skills.as_deref()),
        })
    }

    pub fn run_doctor(&self, request: RequestId, cwd: &Path, cx: &Context) {
        let (sources, config_file) = (self.sources(cwd, cx), cx.launch.config.clone());
        cx.jobs.answer(Queue::Parallel, request, move || {
            Ok(health::report(&health::run_checks(&sources, &config_file)))
        });
    }
}
