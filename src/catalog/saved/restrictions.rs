//! Combines the ways in which agent tools restrict an agent, and refuses those that cannot be applied.

use serde_json::Value;

use super::frontmatter::Setting;
use super::keys::{self, Key};
use super::permissions::{for_tools, order_warning, read_permission, read_tools};
use super::values::{exclusions, flag, selectors};
use super::{Saved, tools};
use crate::agents::{Access, Permission};
use crate::catalog::selectors::ASK_PARENT;

const CHANGING: [&str; 4] = ["edit", "write", "bash", "powershell"];

/// An unknown key that has one of these in its name is taken for a restriction.
const RESTRICTING_WORDS: [&str; 12] = [
    "permission",
    "allow",
    "deny",
    "denied",
    "forbid",
    "blocked",
    "exclude",
    "restrict",
    "readonly",
    "sandbox",
    "approval",
    "policy",
];

/// The hooks that can stop a prompt or a tool call.
const GUARDING_HOOKS: [&str; 4] = [
    "pretooluse",
    "permissionrequest",
    "userpromptsubmit",
    "beforetool",
];

/// The settings that narrow other settings. They are applied last, so their order in the file does not matter.
#[derive(Default)]
pub(super) struct Restrictions {
    tools: Option<Vec<String>>,
    disallowed: Vec<String>,
    tool_map: Vec<Permission>,
    permission: Vec<Permission>,
    excluded_extensions: Vec<String>,
    is_read_only: bool,
    has_only_built_ins: bool,
    inherits_no_skills: bool,
    inherits_no_context: bool,
}

impl Restrictions {
    pub fn read(&mut self, key: Key, setting: &Setting, whole: &str) -> Result<(), String> {
        let flag = || flag(setting, whole);
        match key {
            Key::Tools => match setting.map(whole) {
                Ok(Value::Object(map)) => self.tool_map = read_tools(&map)?,
                _ => {
                    self.tools = selectors(setting, whole)?;
                    tools::check_denials(self.tools.as_deref().unwrap_or_default())?;
                }
            },
            Key::DisallowedTools => {
                self.disallowed = exclusions(setting, whole)?;
                tools::check_denials(&self.disallowed)?;
            }
            Key::Permission => self.permission = read_permission(&setting.map(whole)?)?,
            Key::ExcludeExtensions => self.excluded_extensions = exclusions(setting, whole)?,
            Key::ReadOnly => self.is_read_only = flag()? == Some(true),
            Key::Isolated => self.has_only_built_ins = flag()? == Some(true),
            Key::InheritSkills => self.inherits_no_skills = flag()? == Some(false),
            Key::InheritContext => self.inherits_no_context = flag()? == Some(false),
            _ => {}
        }
        Ok(())
    }

    pub fn apply(self, saved: &mut Saved) {
        saved.tools = self.tools;
        let allows = |rule: &Permission| rule.access == Access::Allow;
        if !self.tool_map.is_empty() && self.tool_map.iter().all(allows) {
            saved.warnings.push("a map of tools denies only those that are false. For these tools only, write a list".into());
        }
        saved.warnings.extend(order_warning(&self.permission));
        saved.permissions = [self.tool_map, self.permission].concat();
        if saved.permissions.iter().all(allows) {
            saved.permissions.clear();
        }
        if self.is_read_only {
            saved.make_read_only();
        }
        narrow(&mut saved.tools, self.disallowed);
        saved.tools = saved.tools.take().map(tools::with_equivalent_denials);
        narrow(&mut saved.extensions, self.excluded_extensions);
        if self.has_only_built_ins {
            saved.extensions = Some(Vec::new());
            saved.skills = Some(Vec::new());
        }
        if self.inherits_no_skills {
            saved.skills.get_or_insert_default();
        }
        if self.inherits_no_context {
            saved.context_files.get_or_insert_default();
        }
    }
}

/// An empty list allows nothing, and would allow the rest if it started with a denial.
fn narrow(selectors: &mut Option<Vec<String>>, more: Vec<String>) {
    if !more.is_empty() && selectors.as_ref().is_none_or(|list| !list.is_empty()) {
        selectors.get_or_insert_default().extend(more);
    }
}

/// Refuses a key that we do not use, if it would have restricted the agent.
pub(super) fn check_unused(setting: &Setting, whole: &str) -> Result<(), String> {
    let key = keys::normalize(setting.written);
    let word = || Ok::<_, String>(setting.word(whole)?.unwrap_or_default().to_lowercase());
    let restricts = match key.as_str() {
        // These grant something.
        "allowedsubagents" | "allownestedsubagents" => false,
        "hooks" => {
            let text = setting.text().to_lowercase();
            GUARDING_HOOKS.iter().any(|hook| text.contains(hook))
        }
        "disablemodelinvocation" => flag(setting, whole)? == Some(true),
        "infer" => flag(setting, whole)? == Some(false),
        "kind" => word()? == "remote",
        "runner" | "tooltimeoutms" | "toolbudget" | "turnbudget" => true,
        _ if CHANGING.contains(&key.as_str()) || tools::in_opencode(&key).is_some() => {
            let is_access = word().is_ok_and(|word| ["ask", "deny", "false"].contains(&&*word));
            if is_access || CHANGING.contains(&key.as_str()) {
                return Err("this looks like a tool's permission. Indent it below `permission:` or `tools:`".into());
            }
            false
        }
        _ => RESTRICTING_WORDS.iter().any(|word| key.contains(word)),
    };
    if restricts {
        return Err("this restriction cannot be applied. Remove it, and restrict the agent with tools, permission, sandbox or maxTurns".into());
    }
    Ok(())
}

impl Saved {
    /// Nobody can tell which commands change something, so the agent gets search tools instead of a shell.
    fn make_read_only(&mut self) {
        self.permissions.extend(for_tools(&CHANGING, Access::Deny));
        if self.tools.is_none() {
            let tools = ["read", "grep", "find", ASK_PARENT];
            self.tools = Some(tools.map(String::from).into());
        }
    }

    /// Applies what other backends apply themselves.
    pub(super) fn restrict_on_pi(&mut self) -> Result<(), String> {
        self.translate_tools();
        let skills = self.skill_selectors();
        narrow(&mut self.skills, skills);
        match self.permission_mode.as_deref() {
            None => {}
            Some("plan" | "read-only") => self.make_read_only(),
            Some("manual") => {
                let asks = for_tools(&CHANGING, Access::Ask);
                self.permissions.splice(..0, asks);
            }
            Some("default" | "acceptEdits" | "auto" | "bypassPermissions") => self
                .warnings
                .push("permissionMode does not apply to an agent on Pi".into()),
            Some(mode) => {
                return Err(format!(
                    "an agent on Pi cannot honour the permissionMode {mode}. Use plan or manual, or set the backend that has this mode"
                ));
            }
        }
        Ok(())
    }
}
