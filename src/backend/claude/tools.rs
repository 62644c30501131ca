//! Decides which of Claude's tools an agent may use.

use crate::agents::Spec;
use crate::catalog::selectors::{self, ASK_PARENT, Rule};

/// `submit_result` and `AskParent`, which we serve to Claude as an MCP server named [`SERVER`].
pub const ANSWER: &str = "mcp__agents__submit_result";
pub const ASK: &str = "mcp__agents__AskParent";
pub const SERVER: &str = "agents";

/// Tools that an agent never gets. They start agents, wake the agent after its run, change its
/// directory, or need a person at the keyboard.
const ALWAYS_DENIED: [&str; 16] = [
    "Agent",
    "Task",
    "Workflow",
    "ListAgents",
    "SendMessage",
    "TeamCreate",
    "RemoteTrigger",
    "ScheduleWakeup",
    "Monitor",
    "CronCreate",
    "CronDelete",
    "CronList",
    "EnterWorktree",
    "ExitWorktree",
    "EnterPlanMode",
    "AskUserQuestion",
];

/// The tools that globs and alternative spellings can select. Other tools need their exact name.
const KNOWN: [&str; 10] = [
    "Bash",
    "Read",
    "Write",
    "Edit",
    "Glob",
    "Grep",
    "NotebookEdit",
    "WebFetch",
    "WebSearch",
    "Skill",
];

/// Converts a tool name to Claude's spelling. Claude's names are case-sensitive, and Pi's names are
/// accepted too.
fn to_claude_spelling(Rule { glob, allow }: Rule) -> Rule {
    let (tool, part) = glob.split_at(glob.find('(').unwrap_or(glob.len()));
    let tool = if tool == "find" {
        "Glob"
    } else {
        KNOWN
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(tool))
            .unwrap_or(tool)
    };
    Rule {
        glob: format!("{tool}{part}"),
        allow,
    }
}

#[derive(Default)]
pub struct Selection(Vec<Rule>);

impl Selection {
    pub fn new(spec: &Spec, excluded: &[String]) -> Self {
        // A user who excludes or denies Pi's `edit` means every tool that edits.
        let selectors = spec.tools.iter().flatten();
        let notebooks = selectors
            .filter_map(|selector| selector.strip_prefix('!'))
            .filter(|tool| *tool == "edit")
            .chain(excluded.iter().map(String::as_str))
            .any(|tool| tool.eq_ignore_ascii_case("edit"))
            .then_some("NotebookEdit");
        let names = excluded.iter().map(String::as_str).chain(notebooks);
        let denied = names.chain(ALWAYS_DENIED).map(Rule::deny);
        Self(
            selectors::rules(spec.tools.as_deref())
                .into_iter()
                .chain(denied)
                .map(to_claude_spelling)
                .collect(),
        )
    }

    pub fn allows(&self, tool: &str) -> bool {
        tool == ANSWER || selectors::allows(&self.0, &[if tool == ASK { ASK_PARENT } else { tool }])
    }

    /// Returns a note that lists the requested names that match none of Claude's tools.
    pub fn unmatched(&self, available: &[String]) -> Option<String> {
        let asked = self
            .0
            .iter()
            .filter(|rule| rule.allow && rule.glob != "*" && self.allows(&rule.glob));
        let missing: Vec<&str> = asked
            .filter(|rule| !available.iter().any(|tool| rule.matches(tool)))
            .map(|rule| &*rule.glob)
            .collect();
        let missing = missing.join(", ");
        let has = if available.is_empty() {
            "no tools".into()
        } else {
            available.join(", ")
        };
        (!missing.is_empty()).then(|| format!("No tool matches {missing}. The agent has {has}."))
    }

    /// Flags that hide as many denied tools as possible from the model. Each call is also checked,
    /// which covers MCP tools.
    pub fn flags(&self) -> Vec<String> {
        let exact = self
            .0
            .iter()
            .map(|rule| rule.glob.as_str())
            .filter(|name| name.contains('(') || !name.contains(['*', '?']))
            .filter(|name| !name.eq_ignore_ascii_case(ASK_PARENT));
        let (allowed, denied): (Vec<&str>, Vec<&str>) = KNOWN
            .into_iter()
            .chain(exact)
            .partition(|tool| self.allows(tool));
        let only = (!self.allows("")).then(|| format!("--tools={}", allowed.join(",")));
        only.into_iter()
            .chain([format!("--disallowedTools={}", denied.join(","))])
            .collect()
    }
}
