//! The `doctor` command: checks what the product depends on, and says how to fix each problem.

pub mod inventory;
mod other_extensions;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use semver::Version;

use crate::agents::Backend;
use crate::agents::figures::{count, some_of};
use crate::backend::claude::launch::{INSTALL, SIGN_IN};
use crate::backend::claude::version;
use crate::catalog::listing::Inventory;
use crate::catalog::{Catalog, Sources};
use crate::config::Config;
use crate::platform::{dirs, log};
use crate::runtime;

const MIN_NODE_VERSION: Version = Version::new(22, 19, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Fine,
    /// Information for the user. Nothing is broken.
    Note,
    Problem,
}

pub struct Finding {
    pub level: Level,
    topic: &'static str,
    text: String,
}

impl Finding {
    fn new(level: Level, topic: &'static str, text: impl Into<String>) -> Self {
        Self {
            level,
            topic,
            text: text.into(),
        }
    }
}

pub fn report(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let mark = match finding.level {
            Level::Fine => "✓",
            Level::Note => "!",
            Level::Problem => "✗",
        };
        format!("{mark} {:<11}{}", finding.topic, finding.text)
    };
    findings.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Runs all checks. This blocks, because it runs programs and reads files.
pub fn examine(sources: &Sources, config_file: &Path) -> Vec<Finding> {
    let (mut findings, catalog) = (programs(&sources.config), Catalog::load(sources));
    findings.push(claude(&sources.config, &catalog));
    findings.extend(terminal());
    findings.extend(
        dirs::runtime()
            .err()
            .map(|error| Finding::new(Level::Problem, "sockets", format!("{error:#}"))),
    );
    let problems = Config::default().reload(config_file).1;
    if problems.is_empty() {
        let state = if config_file.exists() {
            ""
        } else {
            " does not exist, so the defaults apply"
        };
        findings.push(Finding::new(
            Level::Fine,
            "config",
            format!("{}{state}", config_file.display()),
        ));
    }
    findings.extend(
        problems
            .into_iter()
            .map(|problem| Finding::new(Level::Problem, "config", problem)),
    );
    findings.extend(agents(&catalog, &inventory::take(sources, &catalog)));
    findings.extend(other_extensions::find(&sources.agent_dir, &sources.cwd));
    findings.push(Finding::new(
        Level::Fine,
        "log",
        log::path().display().to_string(),
    ));
    findings
}

fn output(command: &[&str]) -> Option<String> {
    let output = Command::new(command.first()?)
        .args(&command[1..])
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn programs(config: &Config) -> Vec<Finding> {
    let pi = runtime::locate(config.pi_command.as_deref(), false);
    let words: Vec<&str> = pi.iter().flatten().map(String::as_str).collect();
    let node = words
        .first()
        .copied()
        .filter(|program| program.ends_with("node"))
        .unwrap_or("node");
    let node_version = output(&[node, "--version"])
        .and_then(|version| Version::parse(version.trim_start_matches('v')).ok());
    vec![
        match (&pi, output(&[&words[..], &["--version"]].concat())) {
            (Ok(_), Some(version)) => Finding::new(
                Level::Fine,
                "Pi",
                // A wrapper may print a banner first.
                format!(
                    "{}, run as {}",
                    version.lines().last().unwrap_or_default(),
                    words.join(" ")
                ),
            ),
            (Ok(_), None) => Finding::new(
                Level::Problem,
                "Pi",
                format!(
                    "{} does not start. Check its Node, or install it again",
                    words.join(" ")
                ),
            ),
            (Err(problem @ runtime::Unusable::Missing), _) => Finding::new(
                Level::Problem,
                "Pi",
                format!("{problem}. {}", runtime::OFFER),
            ),
            (Err(problem), _) => {
                Finding::new(Level::Problem, "Pi", problem.to_string().replace('\n', " "))
            }
        },
        match node_version.filter(|version| *version >= MIN_NODE_VERSION) {
            Some(version) => Finding::new(Level::Fine, "Node", version.to_string()),
            None if pi.is_ok() => Finding::new(
                Level::Note,
                "Node",
                format!("none of {MIN_NODE_VERSION} or later on PATH. Pi runs on its own"),
            ),
            None => Finding::new(
                Level::Problem,
                "Node",
                format!(
                    "none of {MIN_NODE_VERSION} or later on PATH. Install one, or run `{}` to have it installed",
                    crate::NAME
                ),
            ),
        },
        match crate::git::version::check() {
            Ok(version) => Finding::new(Level::Fine, "git", version),
            Err(problem) => Finding::new(Level::Problem, "git", problem.to_string()),
        },
    ]
}

/// An unusable Claude Code is a problem only if the config or a saved agent needs it.
fn claude(config: &Config, catalog: &Catalog) -> Finding {
    let wanted = config.claude_command.is_some()
        || catalog
            .agents
            .iter()
            .any(|agent| agent.backend == Backend::Claude);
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
            (_, Some(status)) => Finding::new(
                Level::Fine,
                "claude",
                format!("{version_output}, {}", billing(&status)),
            ),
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

fn terminal() -> Vec<Finding> {
    let term = std::env::var("TERM").unwrap_or_default();
    if term.is_empty() || term == "dumb" {
        return vec![Finding::new(
            Level::Note,
            "terminal",
            "TERM names no terminal that can draw. Without one, only -p and --mode work",
        )];
    }
    let colors = if matches!(
        std::env::var("COLORTERM").as_deref(),
        Ok("truecolor" | "24bit")
    ) {
        "true colour"
    } else {
        "256 colours"
    };
    let mut findings = vec![Finding::new(
        Level::Fine,
        "terminal",
        format!("{term}, {colors}"),
    )];
    if std::env::var_os("TMUX").is_some()
        && output(&["tmux", "show", "-gv", "extended-keys"]).as_deref() == Some("off")
    {
        findings.push(Finding::new(
            Level::Note,
            "terminal",
            "tmux hides shift+enter. Add `set -g extended-keys on` to ~/.tmux.conf",
        ));
    }
    findings
}

fn agents(catalog: &Catalog, inventory: &Inventory) -> Vec<Finding> {
    let finding = |level, text| Finding::new(level, "agents", text);
    let mut findings = vec![finding(
        Level::Fine,
        count(catalog.agents.len(), "saved agent"),
    )];
    let level = |problem| {
        if catalog.problems.contains(problem) {
            Level::Problem
        } else {
            Level::Note
        }
    };
    let errors = catalog.errors();
    findings.extend(
        errors
            .iter()
            .map(|problem| finding(level(problem), problem.to_string())),
    );
    findings.extend(
        catalog
            .names
            .aliases
            .keys()
            .find_map(|alias| catalog.names.expand(alias).err())
            .map(|cycle| finding(Level::Problem, cycle)),
    );
    // Warnings are grouped, because hundreds of files often share the same few warnings.
    let mut warned: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for agent in &catalog.agents {
        let with_path = |text: &str| format!("{}: {text}", agent.path.display());
        for warning in catalog.warnings(agent, inventory) {
            warned
                .entry(warning)
                .or_default()
                .push(agent.path.display().to_string());
        }
        let unknown = agent
            .profile
            .iter()
            .filter(|profile| !catalog.names.profiles.contains_key(*profile));
        findings.extend(unknown.map(|profile| {
            finding(
                Level::Problem,
                with_path(&format!("profiles.yaml has no profile {profile}")),
            )
        }));
        let missing = agent
            .subagents
            .iter()
            .filter(|name| !name.contains(['!', '*', '?']))
            .filter_map(|name| catalog.find(name).err());
        findings.extend(missing.map(|error| finding(Level::Note, with_path(&error))));
    }
    findings.extend(
        warned
            .iter()
            .map(|(warning, files)| finding(Level::Note, format!("{}: {warning}", some_of(files)))),
    );
    findings
}
