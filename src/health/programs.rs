//! Checks the programs that the product uses: Pi, Node, git, Claude Code and the terminal.

use super::{Finding, Level};
use crate::agents::BackendKind;
use crate::backend::claude::launch::{INSTALL, SIGN_IN};
use crate::backend::claude::version;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::platform::{environment, run};
use crate::runtime::{self, MIN_NODE_VERSION};

fn output(command: &[&str]) -> Option<String> {
    let (program, args) = command.split_first()?;
    run::ask(environment::command(program).args(args), &|| false).ok()
}

pub(super) fn programs(config: &Config) -> Vec<Finding> {
    let pi = runtime::locate(config.pi_command.as_deref(), false);
    let words: Vec<&str> = pi.iter().flatten().map(String::as_str).collect();
    let node = words
        .first()
        .copied()
        .filter(|program| program.ends_with("node"))
        .unwrap_or("node");
    vec![
        match (&pi, output(&[&words[..], &["--version"]].concat())) {
            (Ok(_), Some(version)) => Finding::ok(
                "Pi",
                // A wrapper may print a banner first.
                format!(
                    "{}, run as {}",
                    version.lines().last().unwrap_or_default(),
                    words.join(" ")
                ),
            ),
            (Ok(_), None) => Finding::problem(
                "Pi",
                format!(
                    "{} does not start. Check its Node, or install it again",
                    words.join(" ")
                ),
            ),
            (Err(problem @ runtime::Unusable::Missing), _) => {
                Finding::problem("Pi", format!("{problem}. {}", runtime::INSTALL_HINT))
            }
            (Err(problem), _) => Finding::problem("Pi", problem.to_string().replace('\n', " ")),
        },
        match runtime::usable_node(node) {
            Some(version) => Finding::ok("Node", version.to_string()),
            None if pi.is_ok() => Finding::note(
                "Node",
                format!("none of {MIN_NODE_VERSION} or later on PATH. Your Pi runs without it"),
            ),
            None => Finding::problem(
                "Node",
                format!(
                    "none of {MIN_NODE_VERSION} or later on PATH. Install one, or run `{}` to have it installed",
                    crate::NAME
                ),
            ),
        },
        match crate::git::version::check() {
            Ok(version) => Finding::ok("git", version),
            Err(problem) => Finding::problem("git", problem.to_string()),
        },
    ]
}

/// An unusable Claude Code is a problem only if the config or a saved agent needs it.
pub(super) fn claude(config: &Config, catalog: &Catalog) -> Finding {
    let wanted = config.claude_command.is_some()
        || catalog
            .agents
            .iter()
            .any(|agent| agent.backend == BackendKind::Claude);
    let level = if wanted { Level::Problem } else { Level::Note };
    let words = config
        .claude_command
        .as_ref()
        .map_or(vec!["claude"], |words| {
            words.iter().map(String::as_str).collect()
        });
    let ask = |args: &[&str]| output(&[&words, args].concat());
    match ask(&["--version"]) {
        None => Finding::new(
            level,
            "claude",
            format!(
                "`{}` does not run, and agents with backend: claude need it. {INSTALL}",
                words.join(" ")
            ),
        ),
        Some(version_output) => match (version::check(&version_output), ask(&["auth", "status"])) {
            (Err(problem), _) => Finding::new(level, "claude", problem.to_string()),
            (_, None) => Finding::new(level, "claude", format!("signed out. {SIGN_IN}")),
            (_, Some(status)) => {
                Finding::ok("claude", format!("{version_output}, {}", billing(&status)))
            }
        },
    }
}

/// `status` is what `claude auth status` printed. In the mode that agents use, an API key has
/// priority over a sign-in.
fn billing(status: &str) -> String {
    let status: serde_json::Value = serde_json::from_str(status).unwrap_or_default();
    match (
        status["apiKeySource"].as_str(),
        status["apiProvider"]
            .as_str()
            .filter(|name| *name != "firstParty"),
    ) {
        (_, Some(provider)) => format!("billed through {provider}"),
        (Some(source), _) => format!("billed to the key from {source}, even if you are signed in"),
        (None, None) => "billed to your Claude sign-in".into(),
    }
}

pub(super) fn terminal() -> Vec<Finding> {
    let term = environment::text("TERM").unwrap_or_default();
    if term.is_empty() || term == "dumb" {
        return vec![Finding::note(
            "terminal",
            "TERM names no terminal that can draw. Without one, only -p and --mode work",
        )];
    }
    let colors = match environment::text("COLORTERM").as_deref() {
        Some("truecolor" | "24bit") => "true colour",
        _ => "256 colours",
    };
    let mut findings = vec![Finding::ok("terminal", format!("{term}, {colors}"))];
    if environment::variable("TMUX").is_some()
        && output(&["tmux", "show", "-gv", "extended-keys"]).as_deref() == Some("off")
    {
        findings.push(Finding::note(
            "terminal",
            "tmux hides shift+enter. Add `set -g extended-keys on` to ~/.tmux.conf",
        ));
    }
    findings
}
