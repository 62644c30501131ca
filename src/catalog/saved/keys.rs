//! The keys of an agent file, with every spelling that other agent tools use for them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Name,
    Description,
    Tools,
    DisallowedTools,
    Model,
    Profile,
    FallbackModels,
    Thinking,
    MaxTurns,
    GraceTurns,
    Autocompact,
    MaxCost,
    TimeoutMs,
    Retries,
    AppendPrompt,
    OverridePrompt,
    PromptMode,
    Skills,
    Extensions,
    ContextFiles,
    Subagents,
    Context,
    Background,
    Backend,
    PermissionMode,
    Enabled,
    Emoji,
    Color,
    Confirm,
    Verify,
    Isolation,
    Sandbox,
    Host,
    Permission,
    ReadOnly,
    Disabled,
    ExcludeExtensions,
    Isolated,
    InheritSkills,
    InheritContext,
    TimeoutMinutes,
}

const SPELLINGS: &[(&str, Key)] = &[
    ("name", Key::Name),
    ("description", Key::Description),
    ("tools", Key::Tools),
    ("includedtools", Key::Tools),
    ("allowedtools", Key::Tools),
    ("disallowedtools", Key::DisallowedTools),
    ("excludetools", Key::DisallowedTools),
    ("model", Key::Model),
    ("profile", Key::Profile),
    ("fallbackmodels", Key::FallbackModels),
    ("fallbackmodel", Key::FallbackModels),
    ("thinking", Key::Thinking),
    ("effort", Key::Thinking),
    ("maxturns", Key::MaxTurns),
    ("graceturns", Key::GraceTurns),
    ("autocompact", Key::Autocompact),
    ("maxcost", Key::MaxCost),
    ("timeoutms", Key::TimeoutMs),
    ("retries", Key::Retries),
    ("appendsystemprompt", Key::AppendPrompt),
    ("overridesystemprompt", Key::OverridePrompt),
    ("promptmode", Key::PromptMode),
    ("skills", Key::Skills),
    ("includedskills", Key::Skills),
    ("extensions", Key::Extensions),
    ("contextfiles", Key::ContextFiles),
    ("includedsubagents", Key::Subagents),
    ("context", Key::Context),
    ("background", Key::Background),
    ("runinbackground", Key::Background),
    ("backend", Key::Backend),
    ("permissionmode", Key::PermissionMode),
    ("enabled", Key::Enabled),
    ("emoji", Key::Emoji),
    ("color", Key::Color),
    ("confirmprojectagents", Key::Confirm),
    ("verify", Key::Verify),
    ("isolation", Key::Isolation),
    ("sandbox", Key::Sandbox),
    ("host", Key::Host),
    ("permission", Key::Permission),
    ("permissions", Key::Permission),
    ("readonly", Key::ReadOnly),
    ("disable", Key::Disabled),
    ("disabled", Key::Disabled),
    ("excludeextensions", Key::ExcludeExtensions),
    ("isolated", Key::Isolated),
    ("inheritskills", Key::InheritSkills),
    ("inheritprojectcontext", Key::InheritContext),
    ("steps", Key::MaxTurns),
    ("maxsteps", Key::MaxTurns),
    ("timeoutmins", Key::TimeoutMinutes),
];

impl Key {
    /// Whether ignoring this key would give the agent more access than its author intended.
    pub fn restricts(self) -> bool {
        matches!(
            self,
            Self::Tools
                | Self::DisallowedTools
                | Self::Skills
                | Self::Extensions
                | Self::Enabled
                | Self::Isolation
                | Self::Sandbox
                | Self::Permission
                | Self::PermissionMode
                | Self::ReadOnly
                | Self::Disabled
                | Self::ExcludeExtensions
                | Self::Isolated
                | Self::InheritSkills
                | Self::InheritContext
        )
    }

    /// Whether ignoring this key would let the agent spend more than its author intended.
    pub fn limits(self) -> bool {
        matches!(
            self,
            Self::MaxTurns | Self::MaxCost | Self::TimeoutMs | Self::TimeoutMinutes
        )
    }
}

pub fn normalize(written: &str) -> String {
    written.to_lowercase().replace(['_', '-', ' '], "")
}

pub fn find(written: &str) -> Option<Key> {
    let written = Some(written)
        .filter(|written| written.len() < 40)
        .map(normalize)?;
    SPELLINGS
        .iter()
        .find(|(spelling, _)| *spelling == written)
        .map(|&(_, key)| key)
}

/// Returns the key that an unknown key is probably a misspelling of.
pub fn near(written: &str) -> Option<(&'static str, Key)> {
    let written = normalize(written);
    let misspelled = SPELLINGS.iter().copied().find(|(spelling, _)| {
        strsim::damerau_levenshtein(spelling, &written) <= 1 + spelling.len() / 10
    });
    misspelled.or(written
        .ends_with("tools")
        .then_some(("tools or disallowedTools", Key::Tools)))
}
