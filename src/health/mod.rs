//! The `doctor` command: checks what the product depends on, and says how to fix each problem.

mod acp;
mod agents;
pub mod inventory;
mod models;
mod other_extensions;
mod places;
mod programs;

use std::path::Path;

use self::agents::agents;
use self::programs::{claude, programs, terminal};
use crate::catalog::{Catalog, Sources};
use crate::config::Config;
use crate::config::project::Project;
use crate::platform::{dirs, log};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Ok,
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

    fn ok(topic: &'static str, text: impl Into<String>) -> Self {
        Self::new(Level::Ok, topic, text)
    }

    fn note(topic: &'static str, text: impl Into<String>) -> Self {
        Self::new(Level::Note, topic, text)
    }

    fn problem(topic: &'static str, text: impl Into<String>) -> Self {
        Self::new(Level::Problem, topic, text)
    }
}

pub fn report(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let mark = match finding.level {
            Level::Ok => "✓",
            Level::Note => "!",
            Level::Problem => "✗",
        };
        format!("{mark} {:<11}{}", finding.topic, finding.text)
    };
    findings.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Runs all checks. This blocks, because it runs programs and reads files.
pub fn run_checks(sources: &Sources, config_file: &Path) -> Vec<Finding> {
    let mut findings = programs(&sources.config);
    let catalog = Catalog::load(sources);
    let asked = inventory::ask_pi(sources, &catalog);
    findings.extend(models::check(&asked));
    findings.push(claude(&sources.config, &catalog));
    findings.extend(acp::agents(&sources.config, &catalog));
    findings.extend(places::check(sources, &catalog));
    findings.extend(terminal());
    if let Err(error) = dirs::runtime() {
        findings.push(Finding::problem("sockets", format!("{error:#}")));
    }
    let problems = Config::default().reload(config_file).1;
    if problems.is_empty() {
        let state = if config_file.exists() {
            ""
        } else {
            " does not exist, so the defaults apply"
        };
        findings.push(Finding::ok(
            "config",
            format!("{}{state}", config_file.display()),
        ));
    }
    for problem in problems {
        findings.push(Finding::problem("config", problem));
    }
    match Project::find_valid(&sources.cwd, &sources.agent_dir, &sources.config) {
        Ok(Some(project)) => {
            findings.push(Finding::ok("project", project.file().display().to_string()))
        }
        Ok(None) => {}
        Err(problem) => findings.push(Finding::problem("project", problem)),
    }
    findings.extend(agents(
        &catalog,
        &inventory::complete(&catalog, || asked.ok()),
    ));
    findings.extend(other_extensions::find(&sources.agent_dir, &sources.cwd));
    findings.push(Finding::ok("log", log::path().display().to_string()));
    findings
}
