//! Finds the mode of `codex-acp` that allows no more than the user's Codex settings do.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::Settings;

const PROFILE_MODE: &str = "permission-profile:";

/// The adapter's own modes. Each allows more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Preset {
    ReadOnly,
    Workspace,
    /// A model decides about commands that leave the sandbox.
    AutoReview,
    FullAccess,
}

impl Preset {
    const ALL: [Self; 4] = [
        Self::ReadOnly,
        Self::Workspace,
        Self::AutoReview,
        Self::FullAccess,
    ];

    fn mode(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Workspace => "workspace-write",
            Self::AutoReview => "agent",
            Self::FullAccess => "agent-full-access",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    /// The user has chosen a mode for this agent.
    Chosen,
    AtMost(Preset),
    /// In a permission profile's mode, the adapter applies the user's approval policy too.
    Profile(String),
}

impl Limit {
    /// `overrides` is the value of `CODEX_CONFIG`. `folders` are the names under which Codex may know the project, the
    /// nearest first. The error says which setting no mode can keep.
    pub fn of(
        settings: &Settings,
        overrides: &Value,
        folders: &[PathBuf],
        chosen: Option<&str>,
    ) -> Result<Self, String> {
        check_not_distrusted(&settings.config, folders)?;
        // A project's agent file can choose read-only, so that mode has to pass the checks below.
        let is_read_only = chosen.is_some_and(|mode| mode.eq_ignore_ascii_case("read-only"));
        if chosen.is_some() && !is_read_only {
            return Ok(Self::Chosen);
        }
        // The adapter adds these to the user's settings. They can only make the limit stricter.
        let disabled = (settings.layers.iter()).filter(|layer| layer.disabled_reason.is_some());
        let added = Vec::from_iter(disabled.map(|layer| &layer.config).chain([overrides]));
        let all = Vec::from_iter(added.iter().copied().chain([&settings.config]));

        let enabled = (settings.layers.iter()).filter(|layer| layer.disabled_reason.is_none());
        let mut enabled = enabled.map(|layer| &layer.config).chain([&settings.config]);
        let users = enabled.find_map(sandbox).transpose()?;
        let mut sandboxes = vec![users.clone().unwrap_or(Self::AtMost(Preset::Workspace))];
        for config in &added {
            sandboxes.extend(sandbox(config).transpose()?);
        }
        if is_read_only {
            sandboxes.push(Self::AtMost(Preset::ReadOnly));
        }
        let preset = match strictest(sandboxes)? {
            Self::AtMost(preset) => preset,
            profile => return Ok(profile),
        };

        if all
            .iter()
            .any(|config| config["approval_policy"] == "untrusted")
        {
            return Err("Your Codex settings have approval_policy = \"untrusted\", which codex-acp applies only with a permission profile. Set default_permissions to a profile of your own.".into());
        }
        if preset == Preset::ReadOnly {
            return Ok(Self::AtMost(preset));
        }
        if preset == Preset::Workspace {
            all.iter()
                .try_for_each(|config| check_no_exclusions(config))?;
        }
        let is_set_to = |key: &str, values: &[&str]| {
            let is_it = |config: &Value| values.iter().any(|value| config[key] == *value);
            let agrees = |config: &&Value| config[key].is_null() || is_it(config);
            added.iter().all(agrees) && is_it(&settings.config)
        };
        let approves_on_request = (all.iter()).all(|config| {
            config["approval_policy"].is_null() || config["approval_policy"] == "on-request"
        });
        let has_reviewer = is_set_to("approvals_reviewer", &["auto_review", "guardian_subagent"]);
        Ok(Self::AtMost(
            if preset == Preset::FullAccess && is_set_to("approval_policy", &["never"]) {
                Preset::FullAccess
            } else if has_reviewer && approves_on_request {
                Preset::AutoReview
            } else {
                Preset::Workspace
            },
        ))
    }

    /// The mode to change to, if the session has opened in one that allows too much.
    pub fn instead_of(&self, current: &str) -> Option<String> {
        match self {
            Self::Chosen => None,
            Self::Profile(name) => Some(format!("{PROFILE_MODE}{name}")),
            // The user has named this profile in the adapter's environment.
            Self::AtMost(limit)
                if current.starts_with(PROFILE_MODE) && *limit != Preset::ReadOnly =>
            {
                None
            }
            Self::AtMost(limit) => {
                let is_within = |preset: &Preset| preset <= limit && preset.mode() == current;
                (!Preset::ALL.iter().any(is_within)).then(|| limit.mode().into())
            }
        }
    }
}

/// The sandbox that one layer of settings asks for.
fn sandbox(config: &Value) -> Option<Result<Limit, String>> {
    let profile = config["default_permissions"].as_str();
    let preset = match profile.or(config["sandbox_mode"].as_str())? {
        name if profile.is_some() && !name.starts_with(':') => {
            return Some(Ok(Limit::Profile(name.into())));
        }
        "read-only" | ":read-only" => Preset::ReadOnly,
        "workspace-write" | ":workspace" => Preset::Workspace,
        "danger-full-access" | ":danger-full-access" => Preset::FullAccess,
        other => {
            return Some(Err(format!(
                "Your Codex settings ask for the sandbox {other:?}, and codex-acp has no mode for it. Use read-only, workspace-write or a permission profile."
            )));
        }
    };
    Some(Ok(Limit::AtMost(preset)))
}

/// A profile can hide files and also allow writes, so neither it nor read-only includes the other.
fn strictest(sandboxes: Vec<Limit>) -> Result<Limit, String> {
    let mut found = Limit::AtMost(Preset::FullAccess);
    for next in sandboxes {
        found = match (found, next) {
            (Limit::AtMost(one), Limit::AtMost(other)) => Limit::AtMost(one.min(other)),
            (Limit::Profile(name), other) | (other, Limit::Profile(name)) => match other {
                Limit::AtMost(Preset::Workspace | Preset::FullAccess) => Limit::Profile(name),
                Limit::Profile(other) if other == name => Limit::Profile(name),
                _ => {
                    return Err(format!(
                        "The permission profile {name:?} and another sandbox both apply, and codex-acp can use only one. Remove one from your Codex settings, the project's or the agent's permissionMode."
                    ));
                }
            },
            (found, _) => found,
        };
    }
    Ok(found)
}

fn check_no_exclusions(config: &Value) -> Result<(), String> {
    for key in ["exclude_slash_tmp", "exclude_tmpdir_env_var"] {
        let path = format!("sandbox_workspace_write.{key}");
        if config["sandbox_workspace_write"][key] == true || config[&path] == true {
            return Err(format!(
                "Your Codex settings have {path}, which codex-acp ignores. Put the rule in a permission profile, or give the agent permissionMode: read-only."
            ));
        }
    }
    Ok(())
}

/// The adapter tells Codex to trust every folder that it works in.
fn check_not_distrusted(config: &Value, folders: &[PathBuf]) -> Result<(), String> {
    for folder in folders {
        match config["projects"][&*folder.to_string_lossy()]["trust_level"].as_str() {
            Some("trusted") => break,
            Some(_) => {
                return Err(format!(
                    "Your Codex settings mark {} as untrusted, and codex-acp would trust it. Change its trust_level, or use another backend.",
                    folder.display()
                ));
            }
            None => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn limit(user: Value, project: Value, chosen: Option<&str>) -> Result<Limit, String> {
        let layers = json!([{ "config": project, "disabledReason": "no" }, { "config": user }]);
        let settings = Settings::deserialize(json!({ "config": user, "layers": layers })).unwrap();
        Limit::of(&settings, &json!({}), &["/p".into()], chosen)
    }

    #[test]
    fn a_project_can_make_the_limit_stricter_but_not_wider() {
        let open = json!({ "sandbox_mode": "danger-full-access", "approval_policy": "never" });
        let closed = json!({ "default_permissions": ":read-only" });
        let reviewed = json!({ "approvals_reviewer": "auto_review" });
        let never = json!({ "approvals_reviewer": "auto_review", "approval_policy": "never" });
        let none = json!({});
        for (user, project, preset) in [
            (&none, &none, Preset::Workspace),
            (&open, &none, Preset::FullAccess),
            (&reviewed, &none, Preset::AutoReview),
            (&never, &none, Preset::Workspace),
            (&none, &open, Preset::Workspace),
            (&none, &reviewed, Preset::Workspace),
            (&closed, &open, Preset::ReadOnly),
            (&open, &closed, Preset::ReadOnly),
        ] {
            let found = limit(user.clone(), project.clone(), None);
            assert_eq!(found, Ok(Limit::AtMost(preset)), "{user} {project}");
        }
    }

    #[test]
    fn a_restriction_that_no_mode_keeps_is_named() {
        let profile = json!({ "default_permissions": "mine" });
        for (user, chosen, named) in [
            (json!({ "approval_policy": "untrusted" }), None, "untrusted"),
            (json!({ "sandbox_mode": "newer" }), None, "newer"),
            (profile, Some("read-only"), "mine"),
        ] {
            assert!(limit(user, json!({}), chosen).unwrap_err().contains(named));
        }
    }

    #[test]
    fn a_mode_is_never_widened() {
        let limit = Limit::AtMost(Preset::Workspace);
        assert_eq!(limit.instead_of("read-only"), None);
        for wider in ["agent", "agent-full-access", "a newer one"] {
            assert_eq!(limit.instead_of(wider).unwrap(), "workspace-write");
        }
    }
}
