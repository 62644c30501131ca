//! Checks the agents that speak the Agent Client Protocol.

use super::{Finding, Level};
use crate::agents::figures::one_line;
use crate::backend::acp::check::try_agent;
use crate::catalog::Catalog;
use crate::config::{Config, backends};
use crate::platform::environment;

/// One that does not work is a problem only if the config or a saved agent needs it.
pub(super) fn agents(config: &Config, catalog: &Catalog) -> Vec<Finding> {
    let is_needed = |name: &str| {
        config.acp_agents.contains_key(name)
            || (catalog.agents.iter()).any(|agent| agent.backend.to_string() == name)
    };
    let mut findings = Vec::new();
    let mut absent = Vec::new();
    for (name, command) in backends::acp_commands(config) {
        let level = if is_needed(&name) {
            Level::Problem
        } else {
            Level::Note
        };
        let program = environment::find_program(&command[0]);
        let (level, text) = match program.map(|_| try_agent(&name, &command)) {
            Some(Ok(summary)) => (Level::Ok, format!("{name}: {summary}")),
            Some(Err(error)) => (level, format!("{name}: {error:#}")),
            None if level == Level::Note => {
                absent.push(name);
                continue;
            }
            None => (level, backends::not_installed(&name, command[0].as_ref())),
        };
        let text = one_line(&text).replace(crate::agents::figures::is_control, "");
        findings.push(Finding::new(level, "ACP", text));
    }
    if !absent.is_empty() {
        let text = format!("not installed, and not needed: {}", absent.join(", "));
        findings.push(Finding::ok("ACP", text));
    }
    findings
}
