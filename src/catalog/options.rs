//! Merges the options of a new agent. The call comes first, then the saved agent, then the config.

use super::arguments::{ContextFiles, Origin, Start};
use super::saved::Saved;
use crate::agents::{BackendKind, Budget, Scope, Thinking};
use crate::config::Config;

pub struct Options {
    pub model: Option<String>,
    pub thinking: Option<Thinking>,
    pub tools: Option<Vec<String>>,
    pub skills: Option<Vec<String>>,
    /// The scopes to load instruction files from. `None` means all.
    pub context_files: Option<Vec<Scope>>,
    pub is_fork: bool,
    pub autocompact: Option<f64>,
    pub fallback_models: Vec<String>,
    pub host: Option<String>,
    pub budget: Budget,
}

impl Options {
    pub fn merge(call: &Start, saved: &Saved, config: &Config) -> Self {
        // These two keys of the config are for Pi alone, so that they refuse no agent on another backend.
        let for_pi = (saved.backend == BackendKind::Pi).then_some(config);
        let usual_autocompact = for_pi.and_then(|config| config.autocompact);
        let usual_fallbacks = for_pi.map(|config| &config.fallback_models);
        let fallbacks = saved.fallback_models.as_ref().or(usual_fallbacks);
        let host = call.host.as_ref().or(saved.host.as_ref());
        let max_turns = call.max_turns.or(saved.max_turns);
        Self {
            model: call.model.clone().or(saved.model.clone()),
            thinking: call.thinking.or(saved.thinking),
            tools: call.tools.clone().or(saved.tools.clone()),
            skills: call.skills.clone().or(saved.skills.clone()),
            context_files: match &call.context_files {
                None => saved.context_files.clone(),
                Some(ContextFiles::All(all)) => (!all).then(Vec::new),
                Some(ContextFiles::Some(scopes)) => Some(scopes.clone()),
            },
            is_fork: call.context.or(saved.context) == Some(Origin::Fork),
            autocompact: call.autocompact.or(saved.autocompact).or(usual_autocompact),
            fallback_models: fallbacks.cloned().unwrap_or_default(),
            host: host.or(config.places.host.as_ref()).cloned(),
            budget: Budget {
                max_turns: max_turns.or(Some(config.max_turns)),
                grace_turns: saved.grace_turns.unwrap_or(0),
                max_cost: call.max_cost.or(saved.max_cost).or(config.max_cost),
                timeout_ms: call.timeout_ms.or(saved.timeout_ms),
                retries: call.retries.or(saved.retries).unwrap_or(0),
            },
        }
    }
}
