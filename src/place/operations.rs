//! What Pi's built-in tools do in a place. `assets/extension/child/place.ts` asks for these.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::connection::{Ended, ShellCommand, Stop};
use super::files::{Entry, Search};
use super::{Depth, Place, Side};
use crate::platform::environment::{self, Changes};
use crate::platform::tail::Tail;
use crate::platform::{lock, process as os};

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields = nullable))]
pub enum Operation {
    Bash {
        command: String,
        /// The environment that Pi would give the command.
        env: BTreeMap<String, String>,
        shell: Option<String>,
        timeout: Option<f64>,
    },
    Inspect {
        path: PathBuf,
    },
    Read {
        path: PathBuf,
    },
    Write {
        path: PathBuf,
        content: String,
    },
    List {
        path: PathBuf,
    },
    Files {
        path: PathBuf,
    },
    Search {
        path: PathBuf,
        search: Search,
    },
    KeepOutput {
        path: PathBuf,
    },
    /// A turn that used tools has ended.
    Sync,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ToolResult {
    exit_code: Option<i32>,
    timed_out: bool,
    /// The MIME type of a file that was read, if it is an image.
    image: Option<&'static str>,
    /// What the path is, after an operation that reads it.
    entry: Option<Entry>,
}

fn image_type(content: &[u8]) -> Option<&'static str> {
    use imagesize::ImageType;
    Some(match imagesize::image_type(content).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif => "image/gif",
        ImageType::Webp => "image/webp",
        ImageType::Bmp => "image/bmp",
        _ => return None,
    })
}

impl Place {
    pub(super) fn perform(
        &self,
        operation: Operation,
        on_output: &mut dyn FnMut(&[u8]),
        stop: Stop,
    ) -> Result<ToolResult> {
        let mut outcome = ToolResult::default();
        match operation {
            Operation::Bash {
                command,
                env,
                shell,
                timeout,
            } => {
                let limit = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                let job = ShellCommand {
                    dir: &self.path_there(&self.plan.dir),
                    variables: self.passed_on(env, stop)?,
                    unset: Vec::new(),
                    shell: shell
                        .as_deref()
                        .filter(|_| self.plan.location.host().is_none()),
                    script: &command,
                    limit: limit.unwrap_or(Duration::MAX),
                    may_leave_processes: true,
                };
                let tail = Tail::default();
                let mut watch = |data: &[u8]| {
                    tail.push(data, 4_000);
                    on_output(data);
                };
                match self.run(&job, &mut watch, stop)? {
                    Ended::Exited(code) => outcome.exit_code = Some(code),
                    ended => outcome.timed_out = ended == Ended::TimedOut,
                }
                on_output(self.explain(&tail.text()).as_bytes());
            }
            Operation::Inspect { path } => outcome.entry = Some(self.inspect(&path, stop)?),
            Operation::Read { path } => {
                let (entry, content) = self.read(&path, stop)?;
                outcome.entry = Some(entry);
                outcome.image = image_type(&content);
                on_output(&content);
            }
            Operation::Write { path, content } => self.write(&path, content, stop)?,
            Operation::List { path } => {
                let (entry, names) = self.list(&path, stop)?;
                outcome.entry = Some(entry);
                on_output(&names);
            }
            Operation::Files { path } => on_output(&self.files(&path, stop)?),
            Operation::Search { path, search } => on_output(&self.search(&path, search, stop)?),
            Operation::KeepOutput { path } => on_output(self.keep_output(&path, stop)?.as_bytes()),
            // An interrupt must not cut the transfer.
            Operation::Sync if self.has_unsynced_work.load(Ordering::SeqCst) => {
                self.sync(Depth::Turn, &|| false)?
            }
            Operation::Sync => {}
        }
        Ok(outcome)
    }

    pub fn set_tool_variables(&self, changes: Changes) {
        *lock(&self.tool_variables) = changes;
    }

    /// The changed variables that a command here may get. A new value must not reveal a variable that the sandbox withholds.
    pub fn shown_of(&self, changes: &Changes, stop: Stop) -> Result<Vec<(String, String)>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        self.with_link(stop, |link, _| {
            let Side::Sandbox(sandboxed) = &link.side else {
                return Ok(Vec::new());
            };
            let set =
                (changes.iter()).filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
            Ok(set
                .filter(|(name, value)| !sandboxed.is_withheld(name, value))
                .collect())
        })
    }

    /// A host gets only our own variables. A sandbox has the server's environment, and gets what Pi has added to it.
    fn passed_on(
        &self,
        mut env: BTreeMap<String, String>,
        stop: Stop,
    ) -> Result<Vec<(String, String)>> {
        for (name, value) in lock(&self.tool_variables).iter() {
            // Pi puts its own folder in front of `PATH`.
            let users = environment::text(name).unwrap_or_default();
            let added = env.get(name).and_then(|pis| pis.strip_suffix(&users));
            let added = added.filter(|_| name == "PATH").unwrap_or_default();
            let value = value.as_ref().map(|value| format!("{added}{value}"));
            env.extend(value.map(|value| (name.clone(), value)));
        }
        self.with_link(stop, |link, _| {
            let is_passed = |(name, value): &(String, String)| match &link.side {
                _ if name == os::MARKER || name == "PI_AGENTS_SOCKET" => false,
                Side::Host(_) => ["PI_SUBAGENT_", "PI_AGENTS_BRANCH", "PI_AGENTS_PORT"]
                    .iter()
                    .any(|own| name.starts_with(own)),
                Side::Sandbox(sandboxed) => {
                    !sandboxed.is_withheld(name, value)
                        && environment::variable(name) != Some(value.into())
                }
            };
            let mut passed = Vec::from_iter(env.into_iter().filter(is_passed));
            if let Side::Host(copy) = &link.side {
                passed.push(("PI_AGENTS_WORKTREE".into(), copy.path.clone()));
            }
            Ok(passed)
        })
    }
}
