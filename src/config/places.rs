//! The settings for the sandbox and for hosts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::values;
use crate::agents::Sandbox;

/// As a `host`, this name means this machine.
pub const LOCAL: &str = "local";
const EXPECTED: &str = r#"an object of hosts, each with one of "ssh", "slurm" and "command", and perhaps "dir" and "slots""#;

#[derive(Clone, Debug, PartialEq)]
pub struct Places {
    pub sandbox: Sandbox,
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Whether a sandboxed agent gets each of these variables.
    pub variables: BTreeMap<String, bool>,
    /// The tools of extensions and MCP servers that a sandboxed agent may call. They run outside the sandbox.
    pub outside_tools: Vec<String>,
    pub network: bool,
    /// The host of an agent that names none.
    pub host: Option<String>,
    pub hosts: BTreeMap<String, Host>,
}

impl Default for Places {
    fn default() -> Self {
        Self {
            sandbox: Sandbox::Off,
            writable: Vec::new(),
            readable: Vec::new(),
            hidden: Vec::new(),
            variables: BTreeMap::new(),
            outside_tools: Vec::new(),
            network: true,
            host: None,
            hosts: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub transport: Transport,
    /// Where the copies go. A relative path starts at the home folder there.
    pub dir: Option<String>,
    pub slots: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    /// A whole command, never empty, to which the remote command is added.
    Ssh(Vec<String>),
    /// Options for `srun`.
    Slurm(Vec<String>),
    /// Never empty.
    Command(Vec<String>),
}

impl Places {
    pub fn find_host(&self, name: &str) -> Result<&Host, String> {
        self.hosts.get(name).ok_or_else(|| {
            let known = match Vec::from_iter(self.hosts.keys().cloned()).join(", ") {
                names if names.is_empty() => "Your config has no `hosts`".into(),
                names => format!("Your config has: {names}"),
            };
            format!("There is no host {name:?}. {known}.")
        })
    }

    pub fn slots(&self) -> BTreeMap<String, usize> {
        let hosts = self.hosts.iter();
        (hosts.filter_map(|(name, host)| Some((name.clone(), host.slots?)))).collect()
    }
}

pub(super) fn sandbox(value: &Value) -> Result<Sandbox, &'static str> {
    values::typed(value, r#""off", "workspace" or "read-only""#)
}

pub(super) fn hosts(value: &Value) -> Result<BTreeMap<String, Host>, &'static str> {
    let all = value.as_object().filter(|all| !all.contains_key(LOCAL));
    let read = |(name, value): (&String, _)| Some((name.clone(), host(value)?));
    let all = all.ok_or(EXPECTED)?.iter();
    all.map(read).collect::<Option<_>>().ok_or(EXPECTED)
}

fn host(value: &Value) -> Option<Host> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        ssh: Option<Value>,
        slurm: Option<Value>,
        command: Option<Value>,
        dir: Option<String>,
        slots: Option<std::num::NonZeroUsize>,
    }
    let written = Written::deserialize(value).ok()?;
    let words = |value: &Value| values::command(value).ok()?;
    let transport = match (written.ssh, written.slurm, written.command) {
        (Some(Value::String(target)), None, None) if !target.trim().contains(' ') => {
            Transport::Ssh(vec!["ssh".into(), "--".into(), target.trim().into()])
        }
        (Some(command), None, None) => Transport::Ssh(words(&command)?),
        (None, Some(Value::Array(none)), None) if none.is_empty() => Transport::Slurm(Vec::new()),
        (None, Some(options), None) => Transport::Slurm(words(&options)?),
        (None, None, Some(command)) => Transport::Command(words(&command)?),
        _ => return None,
    };
    Some(Host {
        transport,
        dir: written.dir,
        slots: written.slots.map(Into::into),
    })
}
