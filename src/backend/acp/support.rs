//! Refuses the options and settings that an ACP agent cannot honour.

use crate::agents::{Model, Spec, Thinking};
use crate::backend::{launcher, question};
use crate::catalog::options::Options;
use crate::catalog::saved::Saved;
use crate::config::{Config, backends};
use crate::protocol::extension::MainPi;

/// The name that stands for whichever model the agent picks.
pub(super) const DEFAULT_MODEL: &str = "default";
/// Other modes may allow everything, so a file that came with a repository cannot choose them.
const MODES_FOR_PROJECTS: [&str; 3] = ["default", "plan", "read-only"];

/// Returns the model and thinking level to ask for. `Thinking::Off` leaves the level to the agent.
pub fn check(options: &Options, saved: &Saved) -> Result<(Model, Thinking), String> {
    let tools = options.tools.as_ref();
    let is_open_mode = |mode: &String| !MODES_FOR_PROJECTS.contains(&mode.as_str());
    let own = [
        ("tools", tools.is_some_and(|tools| tools != &["*"])),
        ("thinking: off", options.thinking == Some(Thinking::Off)),
        (
            "a permissionMode other than default, plan or read-only in a project's agent file",
            saved.from_project && saved.permission_mode.as_ref().is_some_and(is_open_mode),
        ),
    ];
    crate::backend::support::refuse(&saved.backend.to_string(), options, saved, &own)?;
    let wanted = options.model.as_deref();
    let model = Model {
        provider: saved.backend.to_string(),
        id: wanted.unwrap_or(DEFAULT_MODEL).trim().into(),
        context_window: 0,
    };
    Ok((model, options.thinking.unwrap_or_default()))
}

/// Returns the agent's command, which is never empty, if the user's restrictions can be applied to it.
pub fn check_settings(
    spec: &Spec,
    config: &Config,
    main_pi: &MainPi,
) -> Result<Vec<String>, String> {
    let name = spec.backend.to_string();
    let command = backends::acp_command(config, &name)?;
    let mut excluded = launcher::excluded_tools(config, main_pi);
    excluded.retain(|tool| !tool.is_empty() && !tool.eq_ignore_ascii_case(question::TOOL));
    if !excluded.is_empty() {
        return Err(format!(
            "{name} has its own tools, so it cannot honour excludeTools or Pi's --exclude-tools ({}).",
            excluded.join(", ")
        ));
    }
    if spec.trust == Some(false) {
        return Err(format!(
            "{name} would load the project's own settings, and you do not trust this project."
        ));
    }
    match cost_limit(spec, config) {
        Some(limit) if backends::is_built_in(&name) => Err(cost_refusal(&name, limit)),
        _ => Ok(command),
    }
}

/// The name of the setting that limits the agent's cost.
pub(super) fn cost_limit(spec: &Spec, config: &Config) -> Option<&'static str> {
    match spec.budget.max_cost {
        Some(limit) if config.max_cost == Some(limit) => Some("maxCost"),
        Some(_) => Some("max_cost"),
        None => config.limits.max_total_cost.map(|_| "maxTotalCost"),
    }
}

pub(super) fn cost_refusal(name: &str, limit: &str) -> String {
    format!(
        "{name} does not report its cost while it works, so it cannot honour {limit}. Limit its turns or its time instead."
    )
}
