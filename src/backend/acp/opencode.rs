//! Turns off the tools of opencode that would wait for an answer for ever. Over ACP it passes on neither its
//! questions nor the permission requests of its own subagents.

use std::process::Command;

use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};

use super::launch::variable;
use crate::config::parse_json;

/// opencode applies this config after the user's and the project's files.
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub fn turn_off_waiting_tools(command: &mut Command) -> Result<()> {
    let users = variable(command, CONFIG).unwrap_or_default();
    let config = with_restrictions(&users).map_err(|error| {
        anyhow!("{CONFIG} is not a JSON object: {error}. Correct it, or unset it.")
    })?;
    command.env(CONFIG, config.to_string());
    command.env_remove("OPENCODE_ENABLE_QUESTION_TOOL");
    Ok(())
}

fn with_restrictions(users: &str) -> Result<Value, String> {
    let config: Option<Map<String, Value>> = parse_json(users)?;
    let mut config = config.unwrap_or_default();
    // The permission hides the tool from the model. An agent's own rules can outrank it, but not the depth.
    config.insert("subagent_depth".into(), 0.into());
    let permission = config.entry("permission").or_insert(json!({}));
    if permission.is_string() {
        *permission = json!({ "*": permission.take() });
    }
    if let Some(rules) = permission.as_object_mut() {
        // The last rule that matches applies.
        rules.shift_remove("task");
        rules.insert("task".into(), "deny".into());
    }
    Ok(config.into())
}

#[test]
fn the_users_own_rules_are_kept_and_come_first() {
    for users in [
        r#"{ "permission": "ask" } // A comment."#,
        r#"{ "permission": { "task": "allow", "*": "ask" } }"#,
    ] {
        let rules = with_restrictions(users).unwrap()["permission"].to_string();
        assert_eq!(rules, r#"{"*":"ask","task":"deny"}"#);
    }
    assert_eq!(with_restrictions("").unwrap()["subagent_depth"], 0);
    assert!(with_restrictions("[]").is_err());
}
