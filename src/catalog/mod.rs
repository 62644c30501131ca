//! Loads the catalog of saved agents and model names. Its submodules also handle selectors and the
//! agent tools' arguments.

pub mod arguments;
pub mod listing;
pub mod models;
pub mod names;
pub mod options;
pub mod saved;
pub mod search;
pub mod selectors;
pub mod trust;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

use self::names::{Available, Names};
use self::saved::{Broken, Saved, codex};
use crate::agents::{Fallback, Model, Thinking};
use crate::config::{self, Config};

/// The folders of agent files, below a project's `.pi/` and below the agent directory. An earlier
/// folder has priority.
const FOLDERS: [&str; 3] = ["agents", "subagents", "pi-extensible-workflows/roles"];
const WORKFLOW_SETTINGS: &str = "pi-extensible-workflows/settings.json";
const PROFILES: &str = "profiles.yaml";

/// Where the catalog is read from.
#[derive(Clone, Debug)]
pub struct Sources {
    pub agent_dir: PathBuf,
    pub cwd: PathBuf,
    pub config: Config,
    /// The trust decision that the user explicitly gave Pi for the project.
    pub trust: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}: {}",
            self.path.display(),
            self.line.map(|line| format!(":{line}")).unwrap_or_default(),
            self.message
        )
    }
}

/// If `model` is `None`, the agent uses the session's model.
#[derive(Debug, Default)]
pub struct ModelChoice {
    pub model: Option<Model>,
    pub thinking: Option<Thinking>,
    pub note: Option<String>,
}

#[derive(Debug, Default)]
pub struct Catalog {
    /// The usable agents, sorted by name.
    pub agents: Vec<Saved>,
    pub problems: Vec<Problem>,
    pub names: Names,
    /// The names of the backends that are installed.
    pub backends: Vec<String>,
    /// The config's list.
    pub fallback_models: Vec<String>,
    /// The name of each broken or disabled agent, and the reason why it cannot be used.
    unusable: Vec<(String, String)>,
    /// A project whose agent files are not loaded, and whether the user still has to be asked about
    /// it.
    pub untrusted_project: Option<(PathBuf, bool)>,
}

impl Sources {
    /// The nearest folder at or above the working directory that has agent files or aliases.
    pub fn project(&self) -> Option<&Path> {
        let has_any = |dir: &Path| {
            FOLDERS
                .iter()
                .chain([&WORKFLOW_SETTINGS])
                .any(|name| dir.join(name).exists())
        };
        self.cwd
            .ancestors()
            .find(|dir| dir.join(".pi") != self.agent_dir && has_any(&dir.join(".pi")))
    }

    /// The paths to watch, because a change to any of them can change the catalog.
    pub fn watched(&self) -> Vec<PathBuf> {
        let roots = [
            self.project().unwrap_or(&self.cwd).join(".pi"),
            self.agent_dir.clone(),
        ];
        let below = roots.iter().flat_map(|root| {
            FOLDERS
                .iter()
                .chain([&WORKFLOW_SETTINGS])
                .map(|name| root.join(name))
        });
        below
            .chain([self.agent_dir.join(PROFILES)])
            .chain(self.config.agent_dirs.clone())
            .collect()
    }
}

impl Catalog {
    pub fn load(sources: &Sources) -> Self {
        let mut catalog = Self {
            backends: config::backends::installed(&sources.config),
            fallback_models: sources.config.fallback_models.clone(),
            ..Self::default()
        };
        let mut project = sources.project().map(|dir| dir.join(".pi"));
        if let Some(dir) = sources.project() {
            let decision = trust::decision(sources, dir);
            if let Some(untrusted_project) = project.take_if(|_| decision != Some(true)) {
                let has_content = untrusted_project.join(WORKFLOW_SETTINGS).exists()
                    || FOLDERS
                        .iter()
                        .any(|name| files(&untrusted_project.join(name)).next().is_some());
                catalog.untrusted_project =
                    has_content.then(|| (dir.to_owned(), decision.is_none()));
            }
        }
        let roots = project
            .iter()
            .map(|root| (root, true))
            .chain([(&sources.agent_dir, false)]);
        let folders = roots
            .flat_map(|(root, from_project)| FOLDERS.map(|name| (root.join(name), from_project)));
        for (folder, from_project) in folders.chain(
            sources
                .config
                .agent_dirs
                .iter()
                .map(|dir| (dir.clone(), false)),
        ) {
            files(&folder).for_each(|file| catalog.add(file, from_project, &sources.config));
        }
        let missing = sources.config.agent_dirs.iter().filter(|dir| !dir.exists());
        catalog.problems.extend(missing.map(|dir| {
            Problem {
                path: dir.clone(),
                line: None,
                message:
                    "this folder in agentDirs does not exist. Patterns such as * are not expanded"
                        .into(),
            }
        }));
        catalog
            .agents
            .sort_by_key(|agent| agent.name.to_lowercase());

        // Aliases from a later source override those from an earlier one.
        let Self {
            names, problems, ..
        } = &mut catalog;
        problems.extend(
            names
                .read_aliases(&sources.agent_dir.join(WORKFLOW_SETTINGS))
                .err(),
        );
        names.aliases.extend(sources.config.model_aliases.clone());
        problems.extend(
            project.and_then(|root| names.read_aliases(&root.join(WORKFLOW_SETTINGS)).err()),
        );
        problems.extend(names.read_profiles(&sources.agent_dir.join(PROFILES)).err());
        catalog
    }

    fn add(&mut self, file: Result<PathBuf, Problem>, from_project: bool, config: &Config) {
        let path = match file {
            Ok(path) => path,
            Err(problem) => return self.problems.push(problem),
        };
        let unreadable = |error: std::io::Error| Broken {
            name: saved::file_name(&path),
            line: None,
            message: error.to_string(),
        };
        let parsed = match config::read_text(&path) {
            Err(error) => Err(unreadable(error)),
            Ok(text) if codex::is_toml(&path) => match codex::refuse(&text, &path) {
                Some(unsupported) => Err(unsupported),
                None => return,
            },
            Ok(text) => Saved::parse(&text, &path, config),
        };
        let name = parsed
            .as_ref()
            .map_or_else(|broken| &broken.name, |saved| &saved.name)
            .clone();
        let problem = parsed
            .as_ref()
            .err()
            .map(|Broken { line, message, .. }| Problem {
                path: path.clone(),
                line: *line,
                message: message.clone(),
            });
        self.problems.extend(problem.clone());
        if let Some(winner) = self
            .agents
            .iter_mut()
            .find(|agent| agent.name.eq_ignore_ascii_case(&name))
        {
            return winner.warnings.push(format!("shadows {}", path.display()));
        }
        match (parsed, problem) {
            _ if self
                .unusable
                .iter()
                .any(|(taken, _)| taken.eq_ignore_ascii_case(&name)) => {}
            (Ok(saved), _) if !saved.disabled => self.agents.push(Saved {
                from_project,
                ..saved
            }),
            (_, Some(problem)) if codex::is_toml(&path) => self
                .unusable
                .push((name, format!("its file is not supported: {problem}"))),
            (_, Some(problem)) => self
                .unusable
                .push((name, format!("its file is broken: {problem}"))),
            (_, None) => self
                .unusable
                .push((name, format!("it is disabled in {}", path.display()))),
        }
    }

    /// The model that a saved agent names, directly or through a profile.
    pub fn model_of(&self, agent: &Saved, available: &Available) -> Result<ModelChoice, String> {
        let named = agent
            .model
            .as_ref()
            .map(|model| self.names.resolve(model, available));
        let chosen = named.or_else(|| {
            agent
                .profile
                .as_ref()
                .map(|profile| self.names.profile(profile, available))
        });
        // Shared agent files often use a name such as `sonnet` to mean any good model, so that name
        // is only a suggestion. A name with a provider, or an alias, is the user's own choice.
        let is_suggestion = |(name, _): &(&str, Option<Thinking>)| {
            let matches_some = available
                .models
                .iter()
                .any(|model| model.id.eq_ignore_ascii_case(name));
            !(name.contains('/')
                || matches_some
                || self.names.aliases.contains_key(*name)
                || self.names.profiles.contains_key(*name))
        };
        let name = agent
            .model
            .as_ref()
            .map(|name| models::split_thinking(name.trim()));
        match (chosen, name.filter(is_suggestion)) {
            (None, _) => Ok(ModelChoice::default()),
            (Some(Ok((model, thinking))), _) => Ok(ModelChoice {
                model: Some(model),
                thinking,
                note: None,
            }),
            (Some(Err(_)), Some((name, thinking))) => {
                let note = format!(
                    "The model {name:?} is not available, so the agent runs on the session's model. `modelAliases` in the config can name another for it."
                );
                Ok(ModelChoice {
                    model: None,
                    thinking,
                    note: Some(note),
                })
            }
            (Some(Err(error)), None) => Err(format!("{}: {error}", agent.path.display())),
        }
    }

    /// The models that follow `first`: the later candidates if `named` is a profile, and then those of `list`.
    pub fn fallbacks(
        &self,
        first: &Model,
        named: Option<&String>,
        list: &[String],
        available: &Available,
    ) -> Vec<Fallback> {
        let resolve = |name: &String| self.names.as_fallbacks(name, available);
        let is_first = |fallback: &Fallback| fallback.model.as_ref() == Some(first);
        let later = named
            .into_iter()
            .flat_map(resolve)
            .skip_while(|fallback| !is_first(fallback));
        let mut seen = BTreeSet::new();
        later
            .chain(list.iter().flat_map(resolve))
            .filter(|fallback| {
                !is_first(fallback)
                    && seen.insert(
                        fallback
                            .model
                            .as_ref()
                            .map_or(fallback.name.clone(), Model::to_string),
                    )
            })
            .collect()
    }

    /// The model names in use. Pi resolves each one as its `--model` flag would.
    pub fn model_names(&self) -> Vec<String> {
        let named = self
            .agents
            .iter()
            .flat_map(|agent| {
                agent
                    .model
                    .iter()
                    .chain(agent.fallback_models.iter().flatten())
            })
            .chain(&self.fallback_models)
            .chain(self.names.targets());
        let names: BTreeSet<String> = named
            .map(|name| models::split_thinking(name.trim()).0.to_lowercase())
            .collect();
        names.into_iter().collect()
    }

    pub fn find(&self, name: &str) -> Result<&Saved, String> {
        let name = name.trim();
        if let Some((_, reason)) = self
            .unusable
            .iter()
            .find(|(taken, _)| taken.eq_ignore_ascii_case(name))
        {
            return Err(format!(
                "The saved agent {name} cannot be used, because {reason}."
            ));
        }
        self.agents
            .iter()
            .find(|agent| agent.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let choices = search::choices(&self.agents.iter().collect::<Vec<_>>(), name);
                let untrusted_project = if self.untrusted_project.is_some() {
                    " The project's own are not loaded, because it is not trusted."
                } else {
                    ""
                };
                format!("There is no saved agent {name:?}. {choices}{untrusted_project}")
            })
    }
}

/// The agent files in a folder and its subfolders. Hidden files are skipped, because editors and
/// Finder create them.
fn files(folder: &Path) -> impl Iterator<Item = Result<PathBuf, Problem>> {
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().to_string_lossy().starts_with('.')
                || entry.file_name() == "node_modules")
    };
    let is_agent = |path: &Path| {
        let ending = path.extension().unwrap_or_default();
        (ending.eq_ignore_ascii_case("md") || codex::is_toml(path))
            && saved::file_name(path) != "SKILL"
            && !saved::file_name(path).eq_ignore_ascii_case("readme")
    };
    WalkDir::new(folder)
        .follow_links(true)
        .max_depth(8)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(visible)
        .filter_map(move |entry| match entry {
            Ok(entry) => (entry.file_type().is_file() && is_agent(entry.path()))
                .then(|| Ok(entry.into_path())),
            Err(error) => {
                let path = error
                    .path()
                    .filter(|path| is_agent(path) || path.is_dir())?
                    .to_owned();
                Some(Err(Problem {
                    path,
                    line: None,
                    message: error.io_error()?.to_string(),
                }))
            }
        })
}

#[test]
fn a_thinking_suffix_hides_no_broken_alias_and_outlasts_a_missing_model() {
    let mut catalog = Catalog::default();
    catalog
        .names
        .aliases
        .insert("local".into(), "gone/model".into());
    let choice = |model: &str| {
        let agent = Saved {
            model: Some(model.into()),
            ..Saved::default()
        };
        catalog.model_of(&agent, &Available::default())
    };
    assert!(choice("local:high").is_err());
    assert_eq!(
        choice("sonnet:high").unwrap().thinking,
        Some(Thinking::High)
    );
}
