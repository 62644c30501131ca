//! Refuses the options that only an agent on Pi can honour.

use crate::agents::BackendKind;
use crate::catalog::options::Options;
use crate::catalog::saved::Saved;

/// `own` has more options that this backend lacks, each with whether it is asked for. The error names every such
/// option.
pub(super) fn refuse(
    backend: &str,
    options: &Options,
    saved: &Saved,
    own: &[(&str, bool)],
) -> Result<(), String> {
    let selects = |list: &Option<Vec<String>>| list.as_ref().is_some_and(|list| list != &["*"]);
    let files = options.context_files.as_ref();
    let lacking = [
        ("context: fork", options.is_fork),
        ("autocompact", options.autocompact.is_some()),
        ("skills", selects(&options.skills)),
        ("contextFiles", files.is_some_and(|scopes| scopes.len() < 3)),
        ("extensions", selects(&saved.extensions)),
        (
            "permission rules",
            matches!(saved.backend, BackendKind::Acp(_)) && !saved.permissions.is_empty(),
        ),
        ("included_subagents", !saved.subagents.is_empty()),
        ("fallbackModels", !options.fallback_models.is_empty()),
        (
            "profile",
            saved.profile.is_some() && options.model.is_none(),
        ),
    ];
    let wanted = lacking.iter().chain(own).filter(|(_, is_asked)| *is_asked);
    match Vec::from_iter(wanted.map(|(name, _)| *name)).join(", ") {
        names if names.is_empty() => Ok(()),
        names => Err(format!("The {backend} backend does not support {names}.")),
    }
}
