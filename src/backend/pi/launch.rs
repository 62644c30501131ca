//! How a child Pi is started, and the setup that it then asks for. `child/protocol.ts` reads the setup.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::agents::Agent;
use crate::catalog::selectors::{self, ALWAYS_EXCLUDED};
use crate::protocol::extension::Host;

const ROLE: &str = "\
You are a subagent: another agent delegated this task to you, and only your final message returns to it. \
Make that message a complete report that stands on its own. You cannot start agents of your own. \
Nobody answers questions while you work, so decide sensibly and state your assumptions. \
Messages that arrive along the way are steering: follow them. \
Do not commit, push or open pull requests unless the task says so.";

pub struct Launcher<'a> {
    pub host: &'a Host,
    /// `piCommand`, which may wrap Pi in something that children need too.
    pub configured: Option<&'a [String]>,
    pub extensions: &'a Path,
    pub excluded_tools: &'a [String],
    pub sessions: &'a Path,
}

impl Launcher<'_> {
    pub fn session_file(&self, agent: &Agent) -> PathBuf {
        self.sessions.join(agent.session_name())
    }

    /// Nothing about the task is in the arguments or the environment.
    pub fn command(&self, agent: &Agent) -> Command {
        let mut words = self.configured.unwrap_or(&self.host.command).iter();
        let mut command = Command::new(words.next().map_or("pi", String::as_str));
        let configured = self.excluded_tools.iter().chain(&self.host.excluded_tools).map(String::as_str);
        let excluded: Vec<&str> = ALWAYS_EXCLUDED.into_iter().chain(configured).collect();
        command.args(words).arg("-e").arg(self.extensions.join("child/index.ts")).args(&self.host.guards);
        command
            .args(["--mode", "rpc", "--exclude-tools", &excluded.join(","), "--session"])
            .arg(self.session_file(agent));
        command.args(agent.spec.trust.map(|trusted| if trusted { "--approve" } else { "--no-approve" }));

        let depth = std::env::var("PI_SUBAGENT_DEPTH").ok().and_then(|depth| depth.parse::<u32>().ok()).unwrap_or(0);
        command.current_dir(&agent.spec.cwd).env("PWD", &agent.spec.cwd);
        command.env("PI_SUBAGENT_CHILD", "1").env("PI_SUBAGENT_RUN_ID", agent.id.as_str());
        command.env("PI_SUBAGENT_DEPTH", depth.saturating_add(1).to_string());
        command.env_remove("HERDR_PANE_ID").env_remove("OSC7577_TOKEN");
        command.envs(self.host.agent_dir.iter().map(|dir| ("PI_CODING_AGENT_DIR", dir)));
        // Without any credentials Pi exits before it could ask for its setup.
        command.envs(self.host.api_key.iter().map(|key| ("PI_AGENTS_API_KEY", json!(key).to_string())));
        command
    }

    pub fn setup(&self, agent: &Agent) -> Value {
        let spec = &agent.spec;
        json!({
            "model": spec.model,
            "thinking": spec.thinking,
            "tools": selectors::rules(spec.tools.as_deref()),
            "codemode": spec.codemode,
            "sections": { "subagent": ROLE, "role": spec.instructions },
        })
    }
}
