//! Checks that the Claude backend supports the options of a call and a saved agent.

use super::launch::DEFAULT;
use crate::agents::{Model, Thinking};
use crate::catalog::arguments::{Origin, Start};
use crate::catalog::models::split_thinking;
use crate::catalog::saved::Saved;

/// Returns the model and effort to run with. The error names every option that Claude does not
/// support.
pub fn check(
    start: &Start,
    saved: &Saved,
    inherited: Thinking,
) -> Result<(Model, Thinking), String> {
    let selects = |list: Option<&Vec<String>>| list.is_some_and(|list| list != &["*"]);
    let files = start.scopes_or(&saved.context_files);
    let partial = |tool: &String| tool.contains('(') && !tool.starts_with('!');
    let bypasses = saved.permission_mode.as_deref() == Some("bypassPermissions");
    let unsupported = [
        (
            "context: fork",
            start.context.or(saved.context) == Some(Origin::Fork),
        ),
        (
            "autocompact",
            start.autocompact.or(saved.autocompact).is_some(),
        ),
        (
            "skills",
            selects(start.skills.as_ref().or(saved.skills.as_ref())),
        ),
        ("contextFiles", files.is_some_and(|scopes| scopes.len() < 3)),
        ("extensions", selects(saved.extensions.as_ref())),
        ("included_subagents", !saved.subagents.is_empty()),
        (
            "fallbackModels",
            saved
                .fallback_models
                .as_ref()
                .is_some_and(|models| !models.is_empty()),
        ),
        ("profile", saved.profile.is_some() && start.model.is_none()),
        (
            "allowing part of a tool",
            start
                .tools
                .as_ref()
                .or(saved.tools.as_ref())
                .is_some_and(|tools| tools.iter().any(partial)),
        ),
        (
            "permissionMode: bypassPermissions in a project's agent file",
            bypasses && saved.from_project,
        ),
    ];
    let named: Vec<&str> = unsupported
        .into_iter()
        .filter_map(|(name, wanted)| wanted.then_some(name))
        .collect();
    if !named.is_empty() {
        return Err(format!(
            "The Claude backend does not support {}.",
            named.join(", ")
        ));
    }
    let (name, suffix) = start
        .model
        .as_deref()
        .or(saved.model.as_deref())
        .map(split_thinking)
        .unzip();
    Ok((
        model(name)?,
        start
            .thinking
            .or(suffix.flatten())
            .or(saved.thinking)
            .unwrap_or(inherited),
    ))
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
