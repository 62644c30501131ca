//! Translates the tool names of other agent tools to Pi's.

use super::Saved;
use crate::catalog::selectors::ASK_PARENT;

/// Claude's tool names, each with the name of Pi's equivalent tool if there is one.
const CLAUDE_TOOLS: [(&str, Option<&str>); 17] = [
    ("Read", Some("read")),
    ("Write", Some("write")),
    ("Edit", Some("edit")),
    ("MultiEdit", Some("edit")),
    ("Bash", Some("bash")),
    ("Grep", Some("grep")),
    ("Glob", Some("find")),
    ("LS", Some("ls")),
    ("WebFetch", None),
    ("WebSearch", None),
    ("TodoWrite", None),
    ("NotebookRead", None),
    ("NotebookEdit", None),
    ("BashOutput", None),
    ("KillShell", None),
    ("Task", None),
    ("Skill", None),
];

pub(super) const EDITING: [&str; 2] = ["edit", "write"];
pub(super) const OFF_BY_DEFAULT: [&str; 3] = ["grep", "find", "ls"];
const SHELLS: &[&str] = &["bash", "powershell"];
const FETCHING: &[&str] = &["webfetch", "web_fetch", "fetch_content"];
const SEARCHING: &[&str] = &["websearch", "web_search"];

pub(super) fn is_built_in(tool: &str) -> bool {
    [
        "read", "bash", "edit", "write", "grep", "find", "ls", ASK_PARENT,
    ]
    .contains(&tool)
        || is_foreign(tool)
}

/// A name that a permission rule brings, and that a Pi need not have.
pub fn is_foreign(tool: &str) -> bool {
    ["powershell", "Agent"].contains(&tool) || FETCHING.contains(&tool) || SEARCHING.contains(&tool)
}

/// The tools that one of opencode's permissions is about, other than those that edit.
pub(super) fn in_opencode(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "read" => &["read"],
        "bash" => SHELLS,
        "grep" => &["grep"],
        "glob" | "find" => &["find"],
        "list" | "ls" => &["ls"],
        "webfetch" => FETCHING,
        "websearch" => SEARCHING,
        "task" => &["Agent"],
        "question" => &[ASK_PARENT],
        _ => return None,
    })
}

/// The tools that a denial of one of Gemini CLI's, Copilot's or Codex's names also denies. An allowed name is not
/// translated, because it may be an extension's narrower tool.
pub(super) fn equivalents(name: &str) -> &'static [&'static str] {
    match name.to_lowercase().as_str() {
        "run_shell_command" | "shell" | "execute" | "exec_command" | "runcommands" => &["bash"],
        "write_file" => &["write"],
        "replace" => &["edit"],
        "apply_patch" | "patch" | "editfiles" | "edit/editfiles" => &EDITING,
        "read_file" | "read_many_files" => &["read"],
        "grep_search" | "search_file_content" => &["grep"],
        "list_directory" => &["ls"],
        _ => &[],
    }
}

/// A misspelt denial would leave the tool allowed.
pub(super) fn check_spelling(name: &str) -> Result<(), String> {
    let name = name.to_lowercase();
    let mut tools = ["read", "bash", "edit", "write", "grep", "glob"].into_iter();
    match tools.find(|tool| strsim::damerau_levenshtein(tool, &name) == 1) {
        Some(meant) if !name.contains(['*', '?']) => {
            Err(format!("there is no tool {name}. Did you mean {meant}?"))
        }
        _ => Ok(()),
    }
}

fn denied_tool(selector: &str) -> Option<&str> {
    selector.strip_prefix('!')?.split('(').next()
}

pub(super) fn check_denials(selectors: &[String]) -> Result<(), String> {
    let mut denied = selectors
        .iter()
        .filter_map(|selector| denied_tool(selector));
    denied.try_for_each(check_spelling)
}

pub(super) fn with_equivalent_denials(selectors: Vec<String>) -> Vec<String> {
    let mut all = Vec::new();
    for selector in &selectors {
        all.push(selector.clone());
        let Some(tool) = denied_tool(selector) else {
            continue;
        };
        all.extend(equivalents(tool).iter().map(|tool| format!("!{tool}")));
        // For Claude, `mcp__server` stands for all of that server's tools.
        if let Some(server) = tool.strip_prefix("mcp__")
            && !server.contains("__")
            && !server.ends_with('*')
        {
            all.push(format!("!{tool}__*"));
        }
    }
    all
}

impl Saved {
    /// Converts Claude's tool names to Pi's. Pi cannot allow part of a tool, as in `Bash(git:*)`,
    /// so such a tool is denied completely.
    pub(super) fn translate_tools(&mut self) {
        for selector in self.tools.iter_mut().flatten() {
            let (sign, name) = selector.split_at(usize::from(selector.starts_with('!')));
            let (tool, scoped) = name
                .split_once('(')
                .map_or((name, false), |(tool, _)| (tool, true));
            match CLAUDE_TOOLS
                .iter()
                .find(|(claude, _)| claude.eq_ignore_ascii_case(tool))
            {
                Some((_, Some(pi))) if !scoped || sign == "!" => {
                    if scoped {
                        let warning =
                            format!("Pi cannot deny only {name}, so all of {pi} is denied");
                        self.warnings.push(warning);
                    }
                    *selector = format!("{sign}{pi}");
                }
                Some(_) if scoped && sign.is_empty() => self
                    .warnings
                    .push(format!("Pi cannot allow only {name}, so it is left out")),
                Some((claude, None)) if sign.is_empty() && *claude == tool => {
                    self.warnings.push(format!("Pi has no tool {name}"))
                }
                _ => {}
            }
        }
    }
}
