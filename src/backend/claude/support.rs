//! Checks that the Claude backend supports the options of a call and a saved agent.

use super::launch::DEFAULT;
use crate::agents::{Model, Thinking};
use crate::backend::support;
use crate::catalog::arguments::Start;
use crate::catalog::models::split_thinking;
use crate::catalog::options::Options;
use crate::catalog::saved::Saved;

/// Returns the model and effort to run with. The error names every option that Claude does not
/// support.
pub fn check(
    options: &Options,
    start: &Start,
    saved: &Saved,
    inherited: Thinking,
) -> Result<(Model, Thinking), String> {
    let partial = |tool: &String| tool.contains('(') && !tool.starts_with('!');
    let has_partial = options.tools.iter().flatten().any(partial);
    let bypasses = saved.permission_mode.as_deref() == Some("bypassPermissions");
    let unsupported = [
        ("allowing part of a tool", has_partial),
        (
            "permissionMode: bypassPermissions in a project's agent file",
            bypasses && saved.from_project,
        ),
    ];
    support::refuse("Claude", options, saved, &unsupported)?;
    let (name, suffix) = options.model.as_deref().map(split_thinking).unzip();
    let thinking = start.thinking.or(suffix.flatten()).or(options.thinking);
    Ok((model(name)?, thinking.unwrap_or(inherited)))
}

/// Claude resolves each name to a model itself, so the context window is not known here.
fn model(wanted: Option<&str>) -> Result<Model, String> {
    let id = wanted.unwrap_or(DEFAULT).trim().to_lowercase();
    if ![DEFAULT, "fable", "opus", "sonnet", "haiku"].contains(&id.as_str()) {
        return Err(format!(
            "On the Claude backend the model is fable, opus, sonnet or haiku, not {id:?}."
        ));
    }
    Ok(Model {
        provider: "claude-code".into(),
        id,
        context_window: 0,
    })
}
