//! The catalog as it is shown: to people, to scripts, and to the model.

use serde_json::{Value, json};

use super::saved::Saved;
use super::{Catalog, Problem};
use crate::agents::Backend;
use crate::agents::figures::{excerpt, one_line};

impl Saved {
    /// `known` are the session's tools, where there is a session.
    fn all_warnings(&self, known: &[String]) -> Vec<String> {
        let named = self
            .tools
            .iter()
            .flatten()
            .map(|tool| tool.trim_start_matches('!'))
            .filter(|tool| !tool.contains(['*', '?', '(']) && !tool.starts_with("mcp__"));
        let missing = named.filter(|tool| {
            self.backend == Backend::Pi
                && !known.is_empty()
                && !known.iter().any(|name| name.eq_ignore_ascii_case(tool))
        });
        let missing =
            missing.map(|tool| format!("Pi has no tool {tool}")).filter(|warning| !self.warnings.contains(warning));
        self.warnings.iter().cloned().chain(missing).collect()
    }
}

impl Catalog {
    /// The broken files, and the project that is left out.
    pub fn errors(&self) -> Vec<Problem> {
        let message = "its agent files and aliases are not loaded, because the project is not trusted. Use /trust in Pi, or start with -a";
        let withheld = self.withheld.iter().map(|(project, _)| Problem {
            path: project.join(".pi"),
            line: None,
            message: message.into(),
        });
        self.problems.iter().cloned().chain(withheld).collect()
    }

    pub fn to_json(&self) -> Value {
        let describe = |agent: &Saved| {
            json!({
                "name": agent.name, "description": agent.description, "model": agent.model.as_ref().or(agent.profile.as_ref()),
                "thinking": agent.thinking, "tools": agent.tools, "maxTurns": agent.max_turns,
                "path": agent.path.to_string_lossy(), "warnings": agent.warnings,
            })
        };
        json!({ "agents": self.agents.iter().map(describe).collect::<Vec<_>>(), "errors": self.errors() })
    }

    pub fn to_text(&self, known_tools: &[String]) -> String {
        let mut lines = Vec::new();
        for agent in &self.agents {
            let model =
                agent.model.clone().or_else(|| agent.profile.as_ref().map(|profile| format!("profile {profile}")));
            let tools =
                agent.tools.as_ref().map(|tools| if tools.is_empty() { "no tools".into() } else { tools.join(", ") });
            let facts = [
                Some(if agent.from_project { "project" } else { "user" }.into()),
                (agent.backend == Backend::Claude).then(|| "claude".into()),
                model.or(Some("the session's model".into())),
                agent.thinking.and_then(|level| json!(level).as_str().map(String::from)),
                tools,
            ];
            lines.push(format!("{} · {}", agent.name, facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")));
            lines.extend([
                format!("  {}", excerpt(&one_line(&agent.description), 160)),
                format!("  {}", agent.path.display()),
            ]);
            lines.extend(agent.all_warnings(known_tools).iter().map(|warning| format!("  warning: {warning}")));
        }
        if lines.is_empty() {
            lines.push(format!("There are no saved agents. `{} agents init` adds four to start from.", crate::NAME));
        }
        lines.extend(self.errors().iter().map(|problem| format!("error: {problem}")));
        lines.extend(self.unusable.iter().map(|(name, reason)| {
            format!("{name} is off, with any agent that it shadows: {}", reason.split(':').next().unwrap_or(reason))
        }));
        lines.join("\n")
    }
}
