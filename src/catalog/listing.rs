//! Formats the catalog for people, for scripts and for the model.

use serde::Deserialize;
use serde_json::{Value, json};

use super::names::Available;
use super::saved::Saved;
use super::{Catalog, Problem};
use crate::agents::BackendKind;
use crate::agents::figures::{excerpt, one_line};

/// The tools and models that a Pi has. A list is empty if it is not known.
#[derive(Debug, Default, Deserialize)]
pub struct Inventory {
    pub tools: Vec<String>,
    pub available: Available,
    /// Pi could not be queried, so `tools` lists only the built-in tools.
    #[serde(skip)]
    pub is_guess: bool,
}

impl Catalog {
    /// Returns the warnings about an agent's file, including tools and models that it names but Pi
    /// lacks.
    pub fn warnings(
        &self,
        agent: &Saved,
        Inventory {
            tools,
            available,
            is_guess,
        }: &Inventory,
    ) -> Vec<String> {
        let mut warnings = agent.warnings.clone();
        if agent.backend != BackendKind::Pi {
            return warnings;
        }
        let is_from_rule = |tool: &str| {
            super::saved::is_foreign(tool) && agent.permissions.iter().any(|rule| rule.tool == tool)
        };
        let named = agent
            .tools
            .iter()
            .flatten()
            .map(|tool| tool.trim_start_matches('!'))
            .filter(|tool| !is_from_rule(tool));
        let exact = named.filter(|tool| {
            !tool.contains(['*', '?', '('])
                && !tool.starts_with("mcp__")
                && !tool.eq_ignore_ascii_case(super::selectors::ASK_PARENT)
        });
        let missing = exact.filter(|tool| {
            !tools.is_empty() && !tools.iter().any(|name| name.eq_ignore_ascii_case(tool))
        });
        let doubt = if *is_guess {
            " built in, and could not be asked about its extensions"
        } else {
            ""
        };
        let missing = missing.map(|tool| format!("Pi has no tool {tool}{doubt}"));
        warnings.extend(missing.filter(|new| !agent.warnings.contains(new)));
        if !available.models.is_empty() {
            let prefix = format!("{}: ", agent.path.display());
            warnings.extend(self.model_of(agent, available).map_or_else(
                |error| Some(error.replacen(&prefix, "", 1)),
                |choice| choice.note,
            ));
            let fallbacks = agent.fallback_models.iter().flatten();
            warnings.extend(
                fallbacks
                    .filter_map(|name| self.names.resolve(name, available).err())
                    .map(|error| format!("fallbackModels: {error}")),
            );
        }
        warnings
    }

    /// Returns an error for each broken file, and for a project that is not loaded because it is
    /// untrusted.
    pub fn errors(&self) -> Vec<Problem> {
        let message = "its agent files and aliases are not loaded, because the project is not trusted. Use /trust in Pi, or start with -a";
        let untrusted_project = self.untrusted_project.iter().map(|(project, _)| Problem {
            path: project.join(".pi"),
            line: None,
            message: message.into(),
        });
        self.problems
            .iter()
            .cloned()
            .chain(untrusted_project)
            .collect()
    }

    pub fn to_json(&self, inventory: &Inventory) -> Value {
        let describe = |agent: &Saved| {
            json!({
                "name": agent.name, "description": agent.description, "model": agent.model.as_ref().or(agent.profile.as_ref()),
                "thinking": agent.thinking, "tools": agent.tools, "maxTurns": agent.max_turns,
                "path": agent.path.to_string_lossy(), "warnings": self.warnings(agent, inventory),
            })
        };
        json!({ "agents": self.agents.iter().map(describe).collect::<Vec<_>>(), "errors": self.errors() })
    }

    pub fn to_text(&self, inventory: &Inventory) -> String {
        let mut lines = Vec::new();
        for agent in &self.agents {
            let profile = agent.profile.as_ref().map(|name| format!("profile {name}"));
            let model = agent.model.clone().or(profile);
            let is_pi = agent.backend == BackendKind::Pi;
            let source = if agent.from_project {
                "project"
            } else {
                "user"
            };
            let mut facts = vec![agent.name.clone(), source.into()];
            facts.extend((!is_pi).then(|| agent.backend.to_string()));
            facts.extend(model.or(is_pi.then(|| "the session's model".into())));
            facts.extend(agent.thinking.map(|level| level.to_string()));
            match &agent.tools {
                Some(tools) if tools.is_empty() => facts.push("no tools".into()),
                Some(tools) => facts.push(tools.join(", ")),
                None => {}
            }
            lines.extend([
                facts.join(" · "),
                format!("  {}", excerpt(&one_line(&agent.description), 160)),
                format!("  {}", agent.path.display()),
            ]);
            for warning in self.warnings(agent, inventory) {
                lines.push(format!("  warning: {warning}"));
            }
        }
        if lines.is_empty() {
            lines.push(format!(
                "There are no saved agents. `{} agents init` adds four to start from.",
                crate::NAME
            ));
        }
        for problem in self.errors() {
            lines.push(format!("error: {problem}"));
        }
        for (name, reason) in &self.unusable {
            let reason = reason.split(':').next().unwrap_or(reason);
            lines.push(format!(
                "{name} is turned off, and so is any other agent of that name: {reason}"
            ));
        }
        lines.join("\n")
    }
}
