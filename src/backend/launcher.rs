//! What starting an agent's process takes, whichever backend runs it.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{answer, question};
use crate::agents::{Agent, AgentId, Spec};
use crate::catalog::selectors::{self, Rule};
use crate::config::Config;
use crate::place::PlaceSetup;
use crate::platform::environment;
use crate::protocol::extension::MainPi;

const ROLE: &str = "\
You are a subagent: another agent delegated this task to you, and only your final message returns to it. \
Make that message a complete report that stands on its own. \
Messages that arrive along the way are steering: follow them. \
Do not commit, push or open pull requests unless the task says so.";

const ASKING: &str = "\
Decide most things yourself, and state your assumptions. Call AskParent only when a wrong guess would be costly, \
such as work that would have to be redone or a step that cannot be undone, and you cannot find the answer yourself. \
Never end your turn with a question: nobody would answer it.";
const NOT_ASKING: &str = "You cannot ask questions, so decide sensibly and state your assumptions.";

const CEILINGS: &str = "GIT_CEILING_DIRECTORIES";

pub struct Launcher<'a> {
    pub main_pi: &'a MainPi,
    pub config: &'a Config,
    pub extensions: &'a Path,
    pub sessions: &'a Path,
    /// The saved agents that this one may start, as its model is to see them. Empty if there are none.
    pub subagents: String,
    /// The model names that those saved agents use.
    pub model_names: Vec<String>,
    /// Extension flags of the main Pi that this agent's Pi has turned down.
    pub unknown_flags: &'a [String],
    /// Whether there is a user who can answer dialogs.
    pub has_screen: bool,
    /// How the agent reaches its sandbox or host, and what its model is told about that.
    pub place: Option<(PlaceSetup, String)>,
}

/// The tools that no agent gets, on any backend.
pub(super) fn excluded_tools(config: &Config, main_pi: &MainPi) -> Vec<String> {
    let lists = config.exclude_tools.iter().chain(&main_pi.excluded_tools);
    lists
        .flat_map(|list| list.split(','))
        .map(|name| name.trim().to_owned())
        .collect()
}

fn verify(command: &str) -> String {
    format!(
        "After your final message, the command below checks your work. If it fails, your task is not done.\n\n{command}"
    )
}

/// The parts that are added to a system prompt, by name.
type Sections = [(&'static str, String); 5];

impl Launcher<'_> {
    pub fn session_file(&self, agent: &Agent) -> PathBuf {
        self.sessions.join(agent.session_name())
    }

    pub(super) fn excluded_tools(&self) -> Vec<String> {
        excluded_tools(self.config, self.main_pi)
    }

    pub(super) fn can_ask(&self, spec: &Spec) -> bool {
        let mut rules = selectors::rules(spec.tools.as_deref());
        rules.extend(self.excluded_tools().into_iter().map(Rule::deny));
        selectors::allows(&rules, &[question::TOOL])
    }

    /// Sets the directory, and the variables that tell programs that they run in an agent.
    pub(super) fn set_directory_and_environment(
        &self,
        command: &mut Command,
        id: &AgentId,
        spec: &Spec,
    ) {
        let depth = environment::text("PI_SUBAGENT_DEPTH")
            .and_then(|depth| depth.parse::<u32>().ok())
            .unwrap_or(0);
        command.current_dir(&spec.cwd).env("PWD", &spec.cwd);
        command
            .env("PI_SUBAGENT_CHILD", "1")
            .env("PI_SUBAGENT_RUN_ID", id.as_str());
        command.env(
            "PI_SUBAGENT_DEPTH",
            depth.saturating_add(spec.ancestors + 1).to_string(),
        );
        command.envs(spec.worktree.iter().flat_map(crate::workspace::variables));
        // If the worktree is removed under the agent, git must not find a checkout above the folder.
        if let Some(above) = spec
            .worktree
            .as_ref()
            .and_then(|worktree| worktree.path.parent())
        {
            let inherited = environment::variable(CEILINGS).unwrap_or_default();
            let ceilings = [above.to_owned()]
                .into_iter()
                .chain(std::env::split_paths(&inherited));
            command.envs(
                std::env::join_paths(ceilings)
                    .ok()
                    .map(|ceilings| (CEILINGS, ceilings)),
            );
        }
        command
            .env_remove("HERDR_PANE_ID")
            .env_remove("OSC7577_TOKEN");
    }

    /// The sections for an agent that has our tools.
    pub(super) fn sections(&self, spec: &Spec) -> Sections {
        let answering = (spec.output_schema.as_ref())
            .map(|_| format!("Finish by calling {} with your answer.", answer::TOOL));
        self.sections_with(spec, ASKING, answering)
    }

    /// `asking` says how to ask a question, and `answering` how to hand in a structured answer.
    pub(super) fn sections_with(
        &self,
        spec: &Spec,
        asking: &str,
        answering: Option<String>,
    ) -> Sections {
        let mut role = format!(
            "{ROLE} {}",
            if self.can_ask(spec) {
                asking
            } else {
                NOT_ASKING
            }
        );
        if self.subagents.is_empty() {
            role += " You cannot start agents of your own.";
        }
        [
            ("subagent", role),
            ("workspace", self.workspace(spec)),
            (
                "verify",
                spec.verify_command().map(verify).unwrap_or_default(),
            ),
            ("role", spec.instructions.clone()),
            ("answer", answering.unwrap_or_default()),
        ]
    }

    pub(super) fn tagged(sections: Sections) -> String {
        let sections = sections.into_iter().filter(|(_, text)| !text.is_empty());
        let tagged = sections.map(|(name, text)| format!("<{name}>\n{text}\n</{name}>"));
        Vec::from_iter(tagged).join("\n\n")
    }

    fn workspace(&self, spec: &Spec) -> String {
        let own = spec.worktree.iter().flat_map(|worktree| {
            let (path, branch) = (worktree.path.display(), &worktree.branch);
            let place = format!("You work in the git worktree {path}, on the branch {branch}. Make all your changes there, and stay on that branch.");
            let subfolder = worktree.subfolder.as_ref().map(|subfolder| {
                let (inside, here) = (subfolder.display(), worktree.path.join(subfolder));
                format!("Your task was written in the folder {inside}, so its relative paths refer to {}.", here.display())
            });
            [place].into_iter().chain(subfolder).chain(worktree.notes.clone()).chain(worktree.notes_on_what_it_lacks())
        });
        let folder = self
            .config
            .worktree_dir
            .as_ref()
            .map_or("a worktrees/ folder beside that repository".into(), |dir| {
                dir.display().to_string()
            });
        let others = format!(
            "If the task needs changes in a repository other than the one that you start in, never edit its main checkout. \
             Reuse or create a git worktree from its remote default branch, in {folder}, named after the branch with dashes for slashes."
        );
        let Some((place, description)) = &self.place else {
            return own.chain([others]).collect::<Vec<_>>().join("\n");
        };
        let own = own.map(|line| line.replace(&*spec.cwd.to_string_lossy(), &place.cwd));
        Vec::from_iter(own.chain([description.clone()])).join("\n")
    }
}
