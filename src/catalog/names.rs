//! Resolves other names for models: aliases, profiles, and the short names that Pi's `--model`
//! accepts.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use serde::Deserialize;

use super::saved::parse_yaml;
use super::{Problem, models};
use crate::agents::{Fallback, Model, Thinking};
use crate::config::{parse_json, read_text};

#[derive(Debug, Default)]
pub struct Names {
    pub aliases: BTreeMap<String, String>,
    pub profiles: BTreeMap<String, Profile>,
}

#[derive(Debug, Deserialize)]
pub struct Profile {
    candidates: Vec<Candidate>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    model: String,
    /// YAML reads a bare `off` as false.
    thinking_level: Option<serde_json::Value>,
}

impl Candidate {
    fn thinking(&self) -> Result<Option<Thinking>, String> {
        let read = |level: &serde_json::Value| {
            if *level == false {
                Some(Thinking::Off)
            } else {
                Thinking::parse(level.as_str()?)
            }
        };
        self.thinking_level
            .as_ref()
            .map(|level| read(level).ok_or(format!("{level} is not a thinking level")))
            .transpose()
    }
}

/// The models that have credentials, and the model that Pi's `--model` selects for each short name
/// in use.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Available {
    pub models: Vec<Model>,
    pub short_names: BTreeMap<String, String>,
}

fn read<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<Option<T>, Problem> {
    match read_text(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(text) if text.trim().is_empty() => Ok(None),
        text => text
            .map_err(|error| error.to_string())
            .and_then(|text| parse(&text))
            .map(Some)
            .map_err(|message| Problem {
                path: path.into(),
                line: None,
                message,
            }),
    }
}

impl Names {
    pub(super) fn read_aliases(&mut self, path: &Path) -> Result<(), Problem> {
        #[derive(Deserialize)]
        struct Settings {
            #[serde(default, rename = "modelAliases")]
            aliases: BTreeMap<String, String>,
        }
        let settings = read(path, parse_json::<Settings>)?.flatten();
        self.aliases
            .extend(settings.into_iter().flat_map(|settings| settings.aliases));
        Ok(())
    }

    pub(super) fn read_profiles(&mut self, path: &Path) -> Result<(), Problem> {
        #[derive(Deserialize)]
        struct File {
            version: Option<serde_json::Value>,
            profiles: BTreeMap<String, Profile>,
        }
        let profiles = read(path, |text| {
            let file: File = serde_path_to_error::deserialize(parse_yaml(text)?)
                .map_err(|error| error.to_string())?;
            file.profiles
                .values()
                .flat_map(|profile| &profile.candidates)
                .try_for_each(|candidate| candidate.thinking().map(drop))?;
            match file
                .version
                .filter(|version| *version != 1 && *version != "1")
            {
                Some(version) => Err(format!("version {version} is not known; it must be 1")),
                None => Ok(file.profiles),
            }
        })?;
        self.profiles = profiles.unwrap_or_default();
        Ok(())
    }

    /// Every model name that an alias or a profile refers to.
    pub fn targets(&self) -> impl Iterator<Item = &String> {
        let candidates = self
            .profiles
            .values()
            .flat_map(|profile| &profile.candidates);
        self.aliases
            .values()
            .chain(candidates.map(|candidate| &candidate.model))
    }

    /// Follows a chain of aliases to the final name. The first thinking suffix in the chain is
    /// used.
    pub fn expand<'a>(&'a self, wanted: &'a str) -> Result<(&'a str, Option<Thinking>), String> {
        let (mut name, mut thinking, mut trail) = (wanted.trim(), None, Vec::new());
        loop {
            let (bare, suffix) = models::split_thinking(name);
            let Some(target) = self.aliases.get(bare) else {
                return Ok((name, thinking));
            };
            trail.push(bare);
            if trail[..trail.len() - 1].contains(&bare) {
                return Err(format!(
                    "The model aliases form a cycle: {}.",
                    trail.join(" → ")
                ));
            }
            (name, thinking) = (target.trim(), thinking.or(suffix));
        }
    }

    /// Tries the name as an alias, a profile, a model and a short name, in that order.
    pub fn resolve(
        &self,
        wanted: &str,
        available: &Available,
    ) -> Result<(Model, Option<Thinking>), String> {
        let (name, outer) = self.expand(wanted)?;
        let (bare, suffix) = models::split_thinking(name);
        if self.profiles.contains_key(bare) {
            let (model, inner) = self.profile(bare, available)?;
            return Ok((model, outer.or(suffix).or(inner)));
        }
        let (model, inner) = concrete(name, available)?;
        Ok((model, outer.or(inner)))
    }

    fn resolve_candidate(
        &self,
        candidate: &Candidate,
        available: &Available,
    ) -> Option<(Model, Option<Thinking>)> {
        let (name, outer) = self.expand(&candidate.model).ok()?;
        let (model, inner) = concrete(name, available).ok()?;
        Some((model, candidate.thinking().ok()?.or(outer).or(inner)))
    }

    /// Every model that a name stands for: all candidates of a profile, or else the one.
    pub fn as_fallbacks(&self, wanted: &str, available: &Available) -> Vec<Fallback> {
        let fallback = |name: &str, found: Option<(Model, Option<Thinking>)>| {
            let (model, thinking) = found.unzip();
            Fallback {
                name: name.trim().into(),
                model,
                thinking: thinking.flatten(),
            }
        };
        let profile = self
            .expand(wanted)
            .ok()
            .and_then(|(name, _)| self.profiles.get(models::split_thinking(name).0));
        match profile {
            Some(profile) => profile
                .candidates
                .iter()
                .map(|candidate| {
                    fallback(
                        &candidate.model,
                        self.resolve_candidate(candidate, available),
                    )
                })
                .collect(),
            None => vec![fallback(wanted, self.resolve(wanted, available).ok())],
        }
    }

    /// The first candidate that exists and has credentials.
    pub fn profile(
        &self,
        name: &str,
        available: &Available,
    ) -> Result<(Model, Option<Thinking>), String> {
        let known = || {
            self.profiles
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let profile = self.profiles.get(name).ok_or_else(|| {
            format!(
                "There is no profile {name:?} in profiles.yaml. It has: {}.",
                known()
            )
        })?;
        let usable = profile
            .candidates
            .iter()
            .find_map(|candidate| self.resolve_candidate(candidate, available));
        let tried: Vec<&str> = profile
            .candidates
            .iter()
            .map(|candidate| candidate.model.as_str())
            .collect();
        usable.ok_or_else(|| {
            format!(
                "No model of the profile {name} is available. It has: {}.",
                tried.join(", ")
            )
        })
    }
}

fn concrete(name: &str, available: &Available) -> Result<(Model, Option<Thinking>), String> {
    let (bare, suffix) = models::split_thinking(name);
    let matched = available
        .short_names
        .get(&bare.to_lowercase())
        .and_then(|model| models::resolve(model, &available.models).ok());
    models::resolve(name, &available.models)
        .or_else(|error| matched.map(|(model, _)| (model, suffix)).ok_or(error))
}
