//! Parses a saved agent: a Markdown file with YAML frontmatter, in the format of any supported
//! agent tool.

pub mod codex;
mod frontmatter;
mod keys;
mod permissions;
mod restrictions;
#[cfg(test)]
mod tests;
mod tools;
mod values;

use std::path::{Path, PathBuf};

pub use self::frontmatter::parse_yaml;
use self::frontmatter::{LineError, Setting};
use self::keys::Key;
pub use self::permissions::names_tool;
use self::restrictions::Restrictions;
pub use self::tools::is_foreign;
use self::values::{amount, choice, flag, number, selectors};
use super::arguments::Origin;
use super::models::split_thinking;
use crate::agents::{BackendKind, Millis, Permission, Sandbox, Scope, Thinking, Verify};
use crate::config::{Config, backends};

/// Claude requires exactly these spellings. Any other mode is passed on for Claude to validate.
const PERMISSION_MODES: [&str; 7] = [
    "default",
    "manual",
    "acceptEdits",
    "auto",
    "plan",
    "dontAsk",
    "bypassPermissions",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Saved {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    pub from_project: bool,
    pub body: String,
    pub replaces_prompt: bool,
    /// Tool selectors. The disallowed tools come last.
    pub tools: Option<Vec<String>>,
    /// Rules that each call is checked against. A call's `tools` cannot lift them.
    pub permissions: Vec<Permission>,
    pub skills: Option<Vec<String>>,
    pub extensions: Option<Vec<String>>,
    pub context_files: Option<Vec<Scope>>,
    pub subagents: Vec<String>,
    pub model: Option<String>,
    pub profile: Option<String>,
    /// `None` leaves the choice to the config.
    pub fallback_models: Option<Vec<String>>,
    pub thinking: Option<Thinking>,
    pub max_turns: Option<u32>,
    pub grace_turns: Option<u32>,
    pub autocompact: Option<f64>,
    pub max_cost: Option<f64>,
    pub timeout_ms: Option<Millis>,
    pub retries: Option<u32>,
    pub context: Option<Origin>,
    pub background: Option<bool>,
    pub backend: BackendKind,
    pub permission_mode: Option<String>,
    /// `None` leaves the choice to the config.
    pub verify: Option<Verify>,
    /// Each agent gets a worktree on a generated branch.
    pub isolated: bool,
    pub sandbox: Sandbox,
    pub host: Option<String>,
    pub disabled: bool,
    pub color: Option<String>,
    pub emoji: Option<String>,
    /// `/agent` need not ask before it activates this project agent.
    pub confirmed: bool,
    pub warnings: Vec<String>,
}

/// A file that cannot be used. It keeps its name, so that it still shadows lower-priority agents of
/// that name.
#[derive(Clone, Debug, PartialEq)]
pub struct Broken {
    pub name: String,
    pub line: Option<usize>,
    pub message: String,
}

pub fn file_name(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Saved {
    pub fn parse(text: &str, path: &Path, config: &Config) -> Result<Self, Broken> {
        let text = text
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .replace('\u{a0}', " ");
        let mut saved = Self {
            name: file_name(path),
            description: file_name(path),
            path: path.into(),
            ..Self::default()
        };
        if let Err((line, message)) = saved.read(&text, config) {
            let named = text.lines().find_map(|line| {
                line.split_once(':')
                    .filter(|(word, _)| keys::find(word) == Some(Key::Name))
            });
            let name = named
                .map(|(_, name)| name.trim().trim_matches(['"', '\'']).to_owned())
                .filter(|name| !name.is_empty());
            return Err(Broken {
                name: name.unwrap_or(saved.name),
                line: Some(line),
                message,
            });
        }
        Ok(saved)
    }

    fn read(&mut self, text: &str, config: &Config) -> Result<(), LineError> {
        let document = frontmatter::split(text)?;
        self.body = document.body.trim().to_owned();
        if self.body.is_empty() && document.settings.is_empty() {
            return Err((1, "the file is empty".into()));
        }
        let mut restrictions = Restrictions::default();
        let mut seen = Vec::new();
        for setting in &document.settings {
            let line_error =
                |problem: String| (setting.line, format!("{}: {problem}", setting.written));
            match (setting.key, keys::near(setting.written)) {
                (Some(key), _) if seen.contains(&key) => {
                    return Err(line_error("it is set twice".into()));
                }
                (Some(key), _) => self
                    .set(key, setting, &document.whole, &mut restrictions)
                    .map_err(line_error)?,
                (None, Some((meant, key))) if key.restricts() || key.limits() => {
                    return Err(line_error(format!(
                        "there is no such key. Did you mean {meant}?"
                    )));
                }
                (None, _) => {
                    restrictions::check_unused(setting, &document.whole).map_err(line_error)?;
                    self.warnings.push(format!(
                        "line {}: the key {} is not used",
                        setting.line, setting.written
                    ));
                }
            }
            let backend = self.backend.to_string();
            if setting.key == Some(Key::Backend) && !backends::names(config).contains(&backend) {
                return Err(line_error(backends::unknown(config, &backend)));
            }
            seen.extend(setting.key);
            self.warnings.extend(setting.keys_in_description().map(|key| {
                format!(
                    "`{key}:` is part of the description, and sets nothing. Remove its indentation to make it a setting"
                )
            }));
            if self.model.is_some() && self.profile.is_some() {
                return Err(line_error("set either model or profile, not both".into()));
            }
        }
        // The `thinking` key overrides a thinking level that is written as a suffix of the model.
        if let Some((model, Some(level))) = self.model.as_deref().map(split_thinking) {
            (self.model, self.thinking) = (Some(model.to_owned()), self.thinking.or(Some(level)));
        }
        self.model.take_if(|model| {
            model.eq_ignore_ascii_case("inherit") || model.eq_ignore_ascii_case("default")
        });
        restrictions.apply(self);
        if self.backend == BackendKind::Pi {
            let mut settings = document.settings.iter();
            let mode = settings.find(|setting| setting.key == Some(Key::PermissionMode));
            self.restrict_on_pi()
                .map_err(|problem| (mode.map_or(1, |mode| mode.line), problem))?;
        }
        self.tools = self.permitted_tools(self.tools.clone());
        Ok(())
    }

    /// Changes the backend, for a call that overrides the file's backend.
    pub fn move_to(&mut self, backend: BackendKind) -> Result<(), String> {
        let own = std::mem::replace(&mut self.backend, backend);
        if own != BackendKind::Pi && self.backend == BackendKind::Pi {
            self.restrict_on_pi()
                .map_err(|problem| format!("{}: {problem}.", self.path.display()))?;
        }
        Ok(())
    }

    fn set(
        &mut self,
        key: Key,
        setting: &Setting,
        whole: &str,
        restrictions: &mut Restrictions,
    ) -> Result<(), String> {
        let word = || setting.word(whole);
        let switch = || flag(setting, whole);
        let list = || selectors(setting, whole);
        match key {
            Key::Name => {
                self.name = word()
                    .unwrap_or_else(|_| Some(setting.text()))
                    .unwrap_or(std::mem::take(&mut self.name))
            }
            Key::Description if !setting.text().is_empty() => self.description = setting.text(),
            Key::Emoji => self.emoji = word().unwrap_or_else(|_| Some(setting.text())),
            Key::Description => {}
            Key::Tools
            | Key::DisallowedTools
            | Key::Permission
            | Key::ReadOnly
            | Key::ExcludeExtensions
            | Key::Isolated
            | Key::InheritSkills
            | Key::InheritContext => restrictions.read(key, setting, whole)?,
            // YAML would read `#rrggbb` as a comment.
            Key::Color => {
                self.color = word()
                    .ok()
                    .flatten()
                    .or(Some(setting.text()))
                    .filter(|color| !color.is_empty())
            }
            Key::Skills => self.skills = list()?,
            Key::Extensions => self.extensions = list()?,
            Key::Subagents => self.subagents = list()?.unwrap_or_default(),
            Key::ContextFiles => {
                let scopes = list()?.filter(|scopes| scopes != &["*"]);
                self.context_files = scopes
                    .map(|scopes| scopes.iter().map(|scope| choice(scope)).collect())
                    .transpose()?;
            }
            Key::Model => self.model = word()?,
            Key::FallbackModels => self.fallback_models = list()?,
            Key::Profile => self.profile = word()?,
            // YAML reads a bare `off` as false.
            Key::Thinking => {
                self.thinking = word()?
                    .filter(|level| level != "inherit")
                    .map(|level| choice(&level.replace("false", "off")))
                    .transpose()?
            }
            Key::MaxTurns => {
                self.max_turns = number(word()?, "a whole number")?.filter(|&turns| turns > 0)
            }
            Key::GraceTurns => self.grace_turns = number(word()?, "a whole number")?,
            Key::Retries => self.retries = number(word()?, "a whole number")?,
            Key::TimeoutMs => {
                self.timeout_ms =
                    number(word()?, "a whole number of milliseconds")?.filter(|&time| time > 0)
            }
            Key::TimeoutMinutes => {
                let minutes = amount(word()?, f64::MAX, "minutes")?;
                self.timeout_ms = minutes.map(|minutes| (minutes * 60_000.0) as Millis)
            }
            Key::MaxCost => self.max_cost = amount(word()?, f64::MAX, "US dollars")?,
            Key::Autocompact => self.autocompact = amount(word()?, 100.0, "a percentage")?,
            Key::AppendPrompt => self.replaces_prompt |= switch()? == Some(false),
            Key::OverridePrompt => self.replaces_prompt |= switch()? == Some(true),
            Key::PromptMode => match word()?.map(|mode| mode.to_lowercase()).as_deref() {
                Some("replace") => self.replaces_prompt = true,
                Some("append") | None => {}
                Some(other) => return Err(format!("expected append or replace, not {other:?}")),
            },
            Key::Context => self.context = word()?.map(|origin| choice(&origin)).transpose()?,
            Key::Backend => self.backend = word()?.map(BackendKind::from).unwrap_or_default(),
            Key::PermissionMode => {
                let known = |mode: String| {
                    let found = PERMISSION_MODES
                        .into_iter()
                        .find(|known| known.eq_ignore_ascii_case(&mode));
                    found.map_or(mode, str::to_owned)
                };
                self.permission_mode = word()?.map(known);
            }
            Key::Verify => {
                self.verify = match (setting.text(), switch()) {
                    (_, Ok(Some(false))) => Some(Verify::Off),
                    (_, Ok(_)) => None,
                    (command, Err(_)) => Some(Verify::Command(command)),
                }
            }
            Key::Isolation => match word()?.map(|kind| kind.to_lowercase()).as_deref() {
                Some("worktree") => self.isolated = true,
                Some("none" | "off" | "false") | None => {}
                Some(other) => return Err(format!("expected worktree, not {other:?}")),
            },
            Key::Sandbox => {
                let level = word()?.map(|level| choice(&level.replace("false", "off")));
                self.sandbox = level.transpose()?.unwrap_or_default()
            }
            Key::Host => self.host = word()?,
            Key::Background => self.background = switch()?,
            Key::Enabled => self.disabled |= switch()? == Some(false),
            Key::Disabled => self.disabled |= switch()? == Some(true),
            Key::Confirm => self.confirmed = switch()? == Some(false),
        }
        Ok(())
    }
}
