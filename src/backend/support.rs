//! Refuses the options that only an agent on Pi can honour.

use crate::agents::BackendKind;
use crate::catalog::arguments::{Origin, Start};
use crate::catalog::saved::Saved;

/// `own` has more options that this backend lacks, each with whether it is asked for. The error names every such
/// option.
pub(super) fn refuse(
    backend: &str,
    start: &Start,
    saved: &Saved,
    own: &[(&str, bool)],
) -> Result<(), String> {
    let selects = |list: Option<&Vec<String>>| list.is_some_and(|list| list != &["*"]);
    let files = start.scopes_or(&saved.context_files);
    let fallbacks = saved.fallback_models.as_ref();
    let options = [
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
        (
            "permission rules",
            matches!(saved.backend, BackendKind::Acp(_)) && !saved.permissions.is_empty(),
        ),
        ("included_subagents", !saved.subagents.is_empty()),
        (
            "fallbackModels",
            fallbacks.is_some_and(|models| !models.is_empty()),
        ),
        ("profile", saved.profile.is_some() && start.model.is_none()),
    ];
    let wanted = options
        .iter()
        .chain(own)
        .filter(|(_, is_wanted)| *is_wanted);
    match Vec::from_iter(wanted.map(|(name, _)| *name)).join(", ") {
        names if names.is_empty() => Ok(()),
        names => Err(format!("The {backend} backend does not support {names}.")),
    }
}
