//! A Node process that has loaded Pi's code and waits to be told its arguments, directory and environment.
//! `child/preload.mjs` is its script.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use crate::backend::process::{self, Reaper};
use crate::platform::environment;
use crate::platform::process::{self as os, Signal};
use crate::protocol;

const PI_SCRIPT: &str = "pi-coding-agent/dist/bundle/cli.js";

/// Asks for the process, and says where to send it.
type Claim = oneshot::Sender<Child>;

/// Dropping this ends the process.
pub struct PreloadedPi {
    /// Node, and Pi's script.
    words: [String; 2],
    marker: String,
    claim: oneshot::Sender<Claim>,
}

impl PreloadedPi {
    /// No process starts unless `pi` is Node with Pi's own script. A wrapper has to run for each agent, in its directory.
    /// The reaper finishes once the process has been handed over or has exited.
    pub fn start(
        pi: &[String],
        (extensions, api): (&Path, &str),
        cwd: &Path,
        marker: String,
    ) -> Option<(Self, Reaper)> {
        let words: [String; 2] = pi.to_vec().try_into().ok()?;
        let [node, script] = words.each_ref().map(PathBuf::from);
        if !node.file_name()?.as_encoded_bytes().starts_with(b"node") || !node.is_absolute() {
            return None;
        }
        let mut command = environment::command(node);
        command.arg(extensions.join("child/preload.mjs"));
        command.arg(&script).arg(api).current_dir(cwd);
        let own_marker = marker.clone();
        let child = spawn_blocking(move || {
            let is_pi = script.is_absolute() && script.canonicalize().ok()?.ends_with(PI_SCRIPT);
            is_pi.then(|| process::spawn(command, &own_marker).ok())?
        });
        let (claim, claimed) = oneshot::channel();
        let reaper = tokio::spawn(async move {
            if let Ok(Some(child)) = child.await {
                keep_until_claimed(child, claimed).await;
            }
        });
        let preloaded = Self {
            words,
            marker,
            claim,
        };
        Some((preloaded, reaper))
    }

    /// Makes the process run this command. Returns it and its marker, or `None` if the command must start cold.
    pub async fn hand_over(self, command: &Command) -> Option<(Child, String)> {
        let launch = self.launch_line(command)?;
        let (claim, child) = oneshot::channel();
        self.claim.send(claim).ok()?;
        let mut child = child.await.ok()?;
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
        let args = args.collect::<Option<Vec<_>>>()?;
        let cwd = command.get_current_dir()?.to_str()?;
        Some(protocol::line(
            &json!({ "args": args, "cwd": cwd, "env": env }),
        ))
    }
}

/// Kills a process that nobody claims. It has run nothing of the user's, and it does not read its input while it loads.
async fn keep_until_claimed(child: Child, claimed: oneshot::Receiver<Claim>) {
    let unclaimed = match claimed.await {
        Ok(claim) => claim.send(child).err(),
        Err(_) => Some(child),
    };
    if let Some(mut child) = unclaimed
        && let Some(pid) = child.id()
    {
        os::signal_group(pid, Signal::SIGKILL);
        let _ = child.wait().await;
    }
}
