//! A tool call in Pi's notation: `$ rg -n foo`, `read src/a.ts:10-40`, `grep /x/ in src`.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use super::Tool;

#[derive(Debug, PartialEq, Eq)]
pub struct Notation {
    pub verb: String,
    pub subject: String,
    pub detail: String,
}

impl Notation {
    pub fn of(tool: &Tool) -> Self {
        let args = tool.args_so_far();
        let text = |key: &str| args[key].as_str().unwrap_or_default().to_owned();
        let place = || args["path"].as_str().unwrap_or(".").to_owned();
        let (verb, subject, detail) = match tool.name.as_str() {
            "bash" => (
                "$",
                text("command"),
                args["timeout"]
                    .as_u64()
                    .map(|seconds| format!(" (timeout {seconds}s)"))
                    .unwrap_or_default(),
            ),
            "read" => ("read", text("path"), line_range(&args)),
            name @ ("write" | "edit") => (name, text("path"), String::new()),
            "ls" => ("ls", place(), String::new()),
            "grep" => (
                "grep",
                format!("/{}/", text("pattern")),
                format!(" in {}", place()),
            ),
            "find" => ("find", text("pattern"), format!(" in {}", place())),
            "AskParent" => ("ask", text("question"), String::new()),
            "codemode" => ("codemode", String::new(), String::new()),
            name => (name, String::new(), pairs(&args)),
        };
        Self {
            verb: verb.into(),
            subject,
            detail,
        }
    }
}

/// Formats the call as one line, even if its arguments have several lines.
impl fmt::Display for Notation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = format!("{} {}{}", self.verb, self.subject, self.detail);
        let line: String = whole
            .split_whitespace()
            .flat_map(|word| word.chars().chain([' ']))
            .take(300)
            .collect();
        f.write_str(line.trim_end())
    }
}

impl Tool {
    /// The arguments, or as much of them as has streamed in.
    pub fn args_so_far(&self) -> Cow<'_, Value> {
        if !self.args.is_null() {
            return Cow::Borrowed(&self.args);
        }
        // Incomplete arguments nearly always end inside a top-level string, so try closing that
        // string first.
        let draft = self.draft.trim_end_matches('\\');
        let closed = ["\"}", "}", ""]
            .iter()
            .find_map(|ending| serde_json::from_str(&format!("{draft}{ending}")).ok());
        Cow::Owned(closed.unwrap_or_default())
    }
}

fn line_range(args: &Value) -> String {
    match (args["offset"].as_u64(), args["limit"].as_u64()) {
        (None, None) => String::new(),
        (Some(first), None) => format!(":{first}"),
        (first, Some(lines)) => {
            format!(
                ":{}-{}",
                first.unwrap_or(1),
                first.unwrap_or(1).saturating_add(lines).saturating_sub(1)
            )
        }
    }
}

fn pairs(args: &Value) -> String {
    let pairs = args.as_object().into_iter().flatten();
    pairs
        .map(|(key, value)| {
            format!(
                " {key}={}",
                value.to_string().chars().take(120).collect::<String>()
            )
        })
        .collect()
}
