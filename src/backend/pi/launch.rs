//! How a child Pi is started, and the setup that it then asks for. `child/protocol.ts` reads the setup.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::agents::{Agent, AgentId, Scope, Spec};
use crate::backend::{Launcher, answer};
use crate::catalog::selectors::{self, ALWAYS_EXCLUDED, NESTING, Rule};

impl Launcher<'_> {
    pub fn pi_command(&self, id: &AgentId, spec: &Spec, session: &Path) -> Command {
        // `piCommand` may wrap Pi in something that children need too.
        let mut words = self.config.pi_command.as_ref().unwrap_or(&self.host.command).iter();
        let mut command = Command::new(words.next().map_or("pi", String::as_str));
        let configured = self.config.exclude_tools.iter().chain(&self.host.excluded_tools).map(String::as_str);
        let excluded: Vec<&str> = ALWAYS_EXCLUDED
            .into_iter()
            .chain(NESTING.into_iter().filter(|_| self.subagents.is_empty()))
            .chain(configured)
            .collect();
        command.args(words).arg("-e").arg(self.extensions.join("child/index.ts")).args(&self.host.guards);
        command.args(spec.extensions.is_some().then_some("--no-extensions"));
        command
            .args(spec.extensions.as_ref().unwrap_or(&self.host.extensions).iter().flat_map(|source| ["-e", source]));
        command.args(["--mode", "rpc", "--exclude-tools", &excluded.join(","), "--session"]).arg(session);
        command.args(spec.trust.map(|trusted| if trusted { "--approve" } else { "--no-approve" }));

        self.place(&mut command, id, spec);
        command.envs(self.host.agent_dir.iter().map(|dir| ("PI_CODING_AGENT_DIR", dir)));
        // Without any credentials Pi exits before it could ask for its setup.
        command.envs(self.host.api_key.iter().map(|key| ("PI_AGENTS_API_KEY", json!(key).to_string())));
        command
    }

    pub fn pi_setup(&self, agent: &Agent) -> Value {
        let spec = &agent.spec;
        let mut tools = selectors::rules(spec.tools.as_deref());
        let ours = spec
            .output_schema
            .iter()
            .map(|_| answer::TOOL)
            .chain(NESTING.into_iter().filter(|_| !self.subagents.is_empty()));
        tools.extend(ours.map(|tool| Rule { glob: tool.into(), allow: true }));
        let all = || vec![Scope::Global, Scope::Project, Scope::Cwd];
        let switched_off = self.host.guards.iter().any(|flag| flag == "--no-context-files");
        json!({
            "model": spec.model,
            "thinking": spec.thinking,
            "tools": tools,
            "skills": selectors::rules(spec.skills.as_deref()),
            "codemode": spec.codemode,
            "contextFiles": if switched_off { Vec::new() } else { spec.context_files.clone().unwrap_or_else(all) },
            "parentCwd": self.host.cwd,
            "worktree": spec.worktree,
            "compactsAt": spec.compacts_at(),
            "outputSchema": spec.output_schema,
            "subagents": self.subagents,
            "customPrompt": spec.custom_prompt,
            "sections": Value::from_iter(self.sections(spec)),
        })
    }
}
