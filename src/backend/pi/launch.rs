//! How a child Pi is started, and the setup that it then asks for. `child/protocol.ts` reads the setup.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::agents::{Agent, Scope, Spec};
use crate::backend::answer;
use crate::catalog::selectors::{self, ALWAYS_EXCLUDED, NESTING, Rule};
use crate::protocol::extension::Host;

const ROLE: &str = "\
You are a subagent: another agent delegated this task to you, and only your final message returns to it. \
Make that message a complete report that stands on its own. \
Nobody answers questions while you work, so decide sensibly and state your assumptions. \
Messages that arrive along the way are steering: follow them. \
Do not commit, push or open pull requests unless the task says so.";

pub struct Launcher<'a> {
    pub host: &'a Host,
    /// `piCommand`, which may wrap Pi in something that children need too.
    pub configured: Option<&'a [String]>,
    pub extensions: &'a Path,
    pub excluded_tools: &'a [String],
    pub worktree_dir: Option<&'a Path>,
    pub sessions: &'a Path,
    /// The name and description of each saved agent that this one may start.
    pub subagents: Vec<(String, String)>,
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
        let excluded: Vec<&str> = ALWAYS_EXCLUDED
            .into_iter()
            .chain(NESTING.into_iter().filter(|_| self.subagents.is_empty()))
            .chain(configured)
            .collect();
        command.args(words).arg("-e").arg(self.extensions.join("child/index.ts")).args(&self.host.guards);
        command.args(agent.spec.extensions.is_some().then_some("--no-extensions"));
        command.args(
            agent.spec.extensions.as_ref().unwrap_or(&self.host.extensions).iter().flat_map(|source| ["-e", source]),
        );
        command
            .args(["--mode", "rpc", "--exclude-tools", &excluded.join(","), "--session"])
            .arg(self.session_file(agent));
        command.args(agent.spec.trust.map(|trusted| if trusted { "--approve" } else { "--no-approve" }));

        let depth = std::env::var("PI_SUBAGENT_DEPTH").ok().and_then(|depth| depth.parse::<u32>().ok()).unwrap_or(0);
        command.current_dir(&agent.spec.cwd).env("PWD", &agent.spec.cwd);
        command.env("PI_SUBAGENT_CHILD", "1").env("PI_SUBAGENT_RUN_ID", agent.id.as_str());
        command.env("PI_SUBAGENT_DEPTH", depth.saturating_add(agent.spec.ancestors + 1).to_string());
        command.env_remove("HERDR_PANE_ID").env_remove("OSC7577_TOKEN");
        command.envs(self.host.agent_dir.iter().map(|dir| ("PI_CODING_AGENT_DIR", dir)));
        // Without any credentials Pi exits before it could ask for its setup.
        command.envs(self.host.api_key.iter().map(|key| ("PI_AGENTS_API_KEY", json!(key).to_string())));
        command
    }

    pub fn setup(&self, agent: &Agent) -> Value {
        let spec = &agent.spec;
        let mut tools = selectors::rules(spec.tools.as_deref());
        let ours = spec
            .output_schema
            .iter()
            .map(|_| answer::TOOL)
            .chain(NESTING.into_iter().filter(|_| !self.subagents.is_empty()));
        tools.extend(ours.map(|tool| Rule { glob: tool.into(), allow: true }));
        let role = if self.subagents.is_empty() {
            format!("{ROLE} You cannot start agents of your own.")
        } else {
            ROLE.into()
        };
        let all = || vec![Scope::Global, Scope::Project, Scope::Cwd];
        let switched_off = self.host.guards.iter().any(|flag| flag == "--no-context-files");
        let answering =
            spec.output_schema.as_ref().map(|_| format!("Finish by calling {} with your answer.", answer::TOOL));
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
            "sections": { "subagent": role, "workspace": self.workspace(spec), "role": spec.instructions, "answer": answering },
        })
    }

    fn workspace(&self, spec: &Spec) -> String {
        let own = spec.worktree.iter().flat_map(|worktree| {
            let (path, branch) = (worktree.path.display(), &worktree.branch);
            [format!("You work in the git worktree {path}, on the branch {branch}. Make all your changes there.")]
                .into_iter()
                .chain(worktree.notes.clone())
        });
        let folder = self
            .worktree_dir
            .map_or("a worktrees/ folder beside that repository".into(), |dir| dir.display().to_string());
        let others = format!(
            "If the task needs changes in a repository other than the one that you start in, never edit its main checkout. \
             Reuse or create a git worktree from its remote default branch, in {folder}, named after the branch with dashes for slashes."
        );
        own.chain([others]).collect::<Vec<_>>().join("\n")
    }
}
