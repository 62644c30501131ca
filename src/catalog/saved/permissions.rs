//! Reads opencode's `permission` and its map of `tools` as permission rules.

use serde_json::{Map, Value};
use wildmatch::WildMatch;

use super::Saved;
use super::tools::{self, EDITING};
use super::values::switch;
use crate::agents::{Access, Permission};

const SKILL: &str = "skill";

/// opencode's permissions for what an agent cannot do here at all.
const NEEDLESS: [&str; 7] = [
    "todowrite",
    "todoread",
    "todo",
    "lsp",
    "codesearch",
    "plan_enter",
    "plan_exit",
];

/// Whether a rule's glob names a tool. opencode writes Pi's `mcp__server__tool` as `server_tool`.
pub fn names_tool(glob: &str, tool: &str) -> bool {
    let glob = WildMatch::new_case_insensitive(&glob.replace('-', "_"));
    let tool = tool.replace('-', "_");
    let short = tool.strip_prefix("mcp__");
    glob.matches(&tool) || short.is_some_and(|short| glob.matches(&short.replacen("__", "_", 1)))
}

pub(super) fn for_tools(tools: &[&str], access: Access) -> Vec<Permission> {
    let rule = |tool: &&str| Permission {
        tool: tool.to_string(),
        pattern: None,
        access,
    };
    tools.iter().map(rule).collect()
}

fn access(value: &Value) -> Result<Access, String> {
    match value.as_str().map(str::to_lowercase).as_deref() {
        Some("allow") => Ok(Access::Allow),
        Some("ask") => Ok(Access::Ask),
        Some("deny") => Ok(Access::Deny),
        _ => Err(format!("expected allow, ask or deny, not {value}")),
    }
}

pub(super) fn read_permission(value: &Value) -> Result<Vec<Permission>, String> {
    let Value::Object(map) = value else {
        return Ok(for_tools(&["*"], access(value)?));
    };
    let mut rules = Vec::new();
    for (name, value) in map {
        let with_name = |problem: String| format!("{name}: {problem}");
        let Value::Object(patterns) = value else {
            rules.extend(entry(map, name, "*", access(value).map_err(with_name)?)?);
            continue;
        };
        for (pattern, value) in patterns {
            rules.extend(entry(
                map,
                name,
                pattern,
                access(value).map_err(with_name)?,
            )?);
        }
    }
    Ok(rules)
}

pub(super) fn read_tools(map: &Map<String, Value>) -> Result<Vec<Permission>, String> {
    let mut rules = Vec::new();
    for (name, value) in map {
        let access = match value.as_bool().or(value.as_str().and_then(switch)) {
            Some(true) => Access::Allow,
            Some(false) => Access::Deny,
            None => return Err(format!("{name}: expected true or false, not {value}")),
        };
        rules.extend(entry(map, name, "*", access)?);
    }
    Ok(rules)
}

fn entry(
    map: &Map<String, Value>,
    name: &str,
    pattern: &str,
    access: Access,
) -> Result<Vec<Permission>, String> {
    let name = name.trim().to_lowercase();
    let restricts = access != Access::Allow;
    let is_set = |tool: &str| map.keys().any(|key| key.eq_ignore_ascii_case(tool));
    let tools: Vec<&str> = match name.as_str() {
        "external_directory" if restricts => {
            return Err("external_directory cannot be applied. Remove it. To keep the agent's writes in its folder, set `sandbox: workspace`".into());
        }
        "doom_loop" if restricts => {
            return Err("doom_loop cannot be applied. Remove it. To stop an agent that repeats itself, set maxTurns".into());
        }
        "external_directory" | "doom_loop" => Vec::new(),
        _ if NEEDLESS.contains(&name.as_str()) => Vec::new(),
        "write" if !restricts => vec!["write"],
        // opencode has one permission for all of these. A tool that has its own entry keeps that.
        "edit" | "write" | "patch" | "apply_patch" | "multiedit" => EDITING
            .into_iter()
            .filter(|tool| *tool == name || !is_set(tool))
            .collect(),
        _ if !restricts => tools::in_opencode(&name).map_or(vec![name.as_str()], <[_]>::to_vec),
        _ => restricted_tools(&name)?,
    };
    let is_everything = matches!(pattern.trim(), "*" | "**" | "**/*");
    let mut rules = for_tools(&tools, access);
    if !is_everything {
        for rule in &mut rules {
            rule.pattern = Some(pattern.trim().to_owned());
        }
    }
    Ok(rules)
}

/// A name that we do not know has to look like the name of an MCP tool or an extension's tool.
fn restricted_tools(name: &str) -> Result<Vec<&str>, String> {
    if let Some(tools) = tools::in_opencode(name) {
        return Ok(tools.to_vec());
    }
    tools::check_spelling(name)?;
    let equivalents = tools::equivalents(name);
    let is_known = !equivalents.is_empty() || name == SKILL;
    let is_name = |c: char| c.is_alphanumeric() || "_-*?".contains(c);
    if is_known || (name.contains(['_', '-', '*']) && name.chars().all(is_name)) {
        return Ok([&[name], equivalents].concat());
    }
    Err(format!(
        "{name} is not a known tool or permission. To deny an extension's tool of that name, list it in disallowedTools"
    ))
}

/// People often write the rule for `*` last, where it overrides the patterns above it.
pub(super) fn order_warning(rules: &[Permission]) -> Option<String> {
    let overridden = rules.iter().enumerate().find(|(at, rule)| {
        let overrides = |later: &Permission| {
            later.tool == rule.tool && later.pattern.is_none() && later.access != rule.access
        };
        rule.pattern.is_some() && rules[*at..].iter().any(overrides)
    });
    overridden.map(|(_, rule)| {
        format!(
            "the last rule that matches decides, so \"*\" overrides the patterns of {} above it. Move it to the top",
            rule.tool
        )
    })
}

/// Whether the rules deny every call of a tool.
fn deny_all_of(rules: &[Permission], tool: &str) -> bool {
    for rule in rules.iter().rev() {
        if !names_tool(&rule.tool, tool) {
            continue;
        }
        if rule.access != Access::Deny {
            return false;
        }
        if rule.pattern.is_none() {
            return true;
        }
    }
    false
}

impl Saved {
    /// Changes selectors so that the model is not offered tools that it may never call. Each call is checked too.
    pub fn permitted_tools(&self, selectors: Option<Vec<String>>) -> Option<Vec<String>> {
        let rules = &self.permissions;
        let mut denied = Vec::new();
        let mut usable = Vec::new();
        let listed = selectors.iter().flatten();
        let listed = listed.filter(|name| !name.contains(['!', '*', '?', '(']));
        for tool in rules.iter().map(|rule| &rule.tool).chain(listed) {
            if tool == "*" || tool == SKILL {
                continue;
            }
            let name = if tool == "Glob" { "find" } else { tool };
            let (list, selector) = if deny_all_of(rules, name) {
                (&mut denied, format!("!{tool}"))
            } else {
                (&mut usable, tool.clone())
            };
            if !list.contains(&selector) {
                list.push(selector);
            }
        }
        let mut selectors = match selectors {
            Some(none) if none.is_empty() => return Some(none),
            Some(selectors) => selectors,
            None if deny_all_of(rules, "*") => {
                usable.retain(|tool| tool != "powershell");
                usable.insert(0, "!*".into());
                usable.extend(denied);
                return Some(usable);
            }
            None => {
                usable.retain(|tool| tools::OFF_BY_DEFAULT.contains(&tool.as_str()));
                if usable.is_empty() && denied.is_empty() {
                    return None;
                }
                if !usable.is_empty() {
                    usable.insert(0, "*".into());
                }
                usable
            }
        };
        denied.retain(|selector| !selectors.contains(selector));
        selectors.extend(denied);
        Some(selectors)
    }

    /// Whether selectors cannot express the rules.
    pub fn needs_call_checks(&self) -> bool {
        let mut rules = self.permissions.iter().filter(|rule| rule.tool != SKILL);
        rules.any(|rule| {
            let is_own = tools::is_built_in(&rule.tool);
            rule.pattern.is_some() || rule.access == Access::Ask || !is_own
        })
    }

    /// On Pi a skill is no tool, so a skill that is denied or needs approval is left out.
    pub(super) fn skill_selectors(&self) -> Vec<String> {
        let rules = self
            .permissions
            .iter()
            .filter(|rule| rule.tool == SKILL || (rule.tool == "*" && rule.access != Access::Ask));
        let mut selectors = Vec::new();
        for rule in rules {
            let pattern = rule.pattern.as_deref().unwrap_or("*");
            match rule.access {
                Access::Allow if selectors.is_empty() => {}
                Access::Allow => selectors.push(pattern.to_owned()),
                Access::Ask | Access::Deny => selectors.push(format!("!{pattern}")),
            }
        }
        selectors
    }
}
