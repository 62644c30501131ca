//! A Node process that has loaded Pi's code and waits to be told its arguments, directory and environment.
//! `child/preload.mjs` is its script.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::backend::process;
use crate::protocol;

const PI_SCRIPT: &str = "pi-coding-agent/dist/bundle/cli.js";

/// The process exits when this is dropped, because its input then ends.
pub struct PreloadedPi {
    /// Node, and Pi's script.
    words: [String; 2],
    marker: String,
    child: JoinHandle<Option<Child>>,
}

impl PreloadedPi {
    /// No process starts unless `pi` is Node with Pi's own script. A wrapper has to run for each agent, in its directory.
    pub fn start(
        pi: &[String],
        (extensions, api): (&Path, &str),
        cwd: &Path,
        marker: String,
    ) -> Option<Self> {
        let words: [String; 2] = pi.to_vec().try_into().ok()?;
        let [node, script] = words.each_ref().map(PathBuf::from);
        if !node.file_name()?.as_encoded_bytes().starts_with(b"node") || !node.is_absolute() {
            return None;
        }
        let mut command = Command::new(node);
        command.arg(extensions.join("child/preload.mjs"));
        command.arg(&script).arg(api).current_dir(cwd);
        let own_marker = marker.clone();
        let child = spawn_blocking(move || {
            let is_pi = script.is_absolute() && script.canonicalize().ok()?.ends_with(PI_SCRIPT);
            is_pi.then(|| process::spawn(command, &own_marker).ok())?
        });
        Some(Self {
            words,
            marker,
            child,
        })
    }

    /// Makes the process run this command. Returns it and its marker, or `None` if the command must start cold.
    pub async fn hand_over(self, command: &Command) -> Option<(Child, String)> {
        let launch = self.launch_line(command)?;
        let mut child = self.child.await.ok()??;
        let input = child.stdin.as_mut()?;
        input.write_all(launch.as_bytes()).await.ok()?;
        Some((child, self.marker))
    }

    fn launch_line(&self, command: &Command) -> Option<String> {
        let mut args = command.get_args().map(OsStr::to_str);
        if [command.get_program().to_str()?, args.next()??] != self.words {
            return None;
        }
        let mut env = Map::new();
        for (name, value) in command.get_envs() {
            let value = value.map_or(Some(Value::Null), |value| value.to_str().map(Value::from))?;
            env.insert(name.to_str()?.into(), value);
        }
        let (args, cwd) = (
            args.collect::<Option<Vec<_>>>()?,
            command.get_current_dir()?.to_str()?,
        );
        Some(protocol::line(
            &json!({ "args": args, "cwd": cwd, "env": env }),
        ))
    }
}
