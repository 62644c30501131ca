//! Tells the agent and the user what its place allows, and when it was the sandbox that made something fail.

use std::path::Path;

use super::Place;
use crate::agents::Sandbox;
use crate::platform::dirs;

/// What programs print, in lower case, when the sandbox has refused a change.
const REFUSED: [&str; 3] = ["read-only file system", "device or resource busy", "erofs"];
/// The same for a file that the sandbox hides.
const MISSING: [&str; 4] = ["no such file", "not found", "enoent", "cannot find"];

pub(super) fn hidden(path: &Path) -> String {
    format!(
        "The sandbox hides {}. Only the user can show it, with `sandboxReadable` in their config.",
        path.display()
    )
}

impl Place {
    /// What to add to an output that shows a refusal of the sandbox.
    pub fn explain(&self, output: &str) -> String {
        // After a merge, we remove such a file ourselves.
        let lines = output
            .lines()
            .filter(|line| !line.starts_with("warning: unable to unlink"));
        let lower = Vec::from_iter(lines).join("\n").to_lowercase();
        if let Some(rules) = self.rules()
            && REFUSED.iter().any(|words| lower.contains(words))
        {
            return format!(
                "\nThe sandbox has refused this. {rules} Only the user can allow more, with `sandboxWritable` in their config."
            );
        }
        if !MISSING.iter().any(|words| lower.contains(words)) {
            return String::new();
        }
        let words =
            output.split(|letter: char| letter.is_whitespace() || "'\"`‘’:,()".contains(letter));
        let home = dirs::home();
        let mut paths = words.map(Path::new).filter(|path| path.starts_with(&home));
        let found = self.with_sandbox(|sandboxed| paths.find(|path| sandboxed.hides(path)));
        found
            .flatten()
            .map_or(String::new(), |path| format!("\n{}", hidden(path)))
    }

    /// What to add when one of the user's own commands has failed, whatever it has printed.
    pub fn advice_on_failure(&self) -> &'static str {
        match self.plan.location.sandbox() {
            Sandbox::Off => "",
            _ => {
                " It ran in the sandbox. If it needs more of your files, add them to `sandboxWritable` or `sandboxReadable` in your config."
            }
        }
    }

    fn rules(&self) -> Option<String> {
        let writable = &self.plan.sources.config.places.writable;
        let more = String::from_iter(writable.iter().map(|path| format!(", {}", path.display())));
        Some(match self.plan.location.sandbox() {
            Sandbox::Off => return None,
            Sandbox::ReadOnly => "You may write only in /tmp.".into(),
            Sandbox::Workspace => format!(
                "You may write only in {}{more} and /tmp, and not to submodules or to .pi. Package caches and the repository's git config and hooks are copies of your own.",
                self.plan.dir.display()
            ),
        })
    }

    /// For the agent's system prompt. This does not block.
    pub fn describe(&self) -> String {
        let common = "Tool calls run one at a time, and background processes end with your run.";
        match self.rules() {
            Some(rules) => format!(
                "Your tools run in a sandbox. {rules} Keys and most dot-files of the home folder are hidden. Do not try to get around it: report what you could not do. {common}"
            ),
            None => format!(
                "Your tools run on {}, in a copy of the worktree. Your changes and commits return after each turn. {common}",
                self.name()
            ),
        }
    }
}
