//! The scripted tour: real Pi, real agents and real tools, in a scratch repository.

pub mod model;
mod script;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::platform::{environment, process as os};
use crate::runtime;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/demo");

/// An environment variable that is set for the launch that the demo starts.
pub const RUNNING: &str = "PI_AGENTS_DEMO";

const VERIFY: &str = "node --test --test-reporter=./report.mjs";

/// Pi shows what is new since this version.
const NO_CHANGELOG: &str = "999.0.0";

/// The Pi on the PATH, or the one that we have installed, if the demo can use it. The demo's tests need Node, and a wrapper that chooses
/// Pi's configuration folder would bring in the user's account.
fn users_pi() -> Option<Vec<String>> {
    let pi = runtime::locate(None, false).ok()?;
    let script = fs::read(pi.last()?).ok()?;
    let chooses_folder = script.starts_with(b"#!")
        && String::from_utf8_lossy(&script).contains("PI_CODING_AGENT_DIR");
    let has_node = pi.len() > 1 || runtime::usable_node("node").is_some();
    (has_node && !chooses_folder).then_some(pi)
}

pub fn run(pi_args: &[String]) -> Result<u8> {
    ensure!(
        crate::platform::tty::has_terminal(),
        "the demo needs a terminal"
    );
    let pi = users_pi().map_or_else(|| runtime::install(&runtime::managed_dir()), Ok)?;
    let scratch = tempfile::Builder::new()
        .prefix("pi-agents-demo-")
        .tempdir()?;
    let (shop, agent_dir) = (scratch.path().join("shop"), scratch.path().join("agent"));
    FILES.extract(scratch.path())?;
    crate::git::init_with_commit(&shop, "Add the shop")
        .context("cannot make the demo's repository")?;

    let models = [json!({ "id": "scripted", "reasoning": true, "contextWindow": 200_000 })];
    let provider = json!({ "baseUrl": model::serve(script::answer)?, "api": "openai-completions", "apiKey": "none", "models": models });
    let settings = json!({ "defaultProvider": "demo", "defaultModel": "scripted", "quietStartup": true, "lastChangelogVersion": NO_CHANGELOG });
    // The model runs in this process, so the demo cannot go on without its terminal. Its repository has no remote.
    let keys = json!({ "prefix.detach": [], "prefix.sessions": [], "review.push": [] });
    fs::create_dir_all(agent_dir.join("pi-agents"))?;
    fs::write(
        agent_dir.join("models.json"),
        json!({ "providers": { "demo": provider } }).to_string(),
    )?;
    fs::write(agent_dir.join("settings.json"), settings.to_string())?;
    fs::write(
        agent_dir.join("pi-agents/config.json"),
        json!({ "piCommand": pi, "onHangup": "quit", "verify": VERIFY, "keys": keys }).to_string(),
    )?;
    // The user's own git config may sign commits, run hooks or have no name.
    let git_config = scratch.path().join("gitconfig");
    fs::write(
        &git_config,
        "[user]\nname = Demo\nemail = demo@example.invalid\n",
    )?;

    // With the Pi that we have installed, the agents' commands need its Node too.
    let node_dir = match &pi[..] {
        [node, _, ..] => Path::new(node).parent().map(Path::to_owned),
        _ => None,
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut command = environment::command(std::env::current_exe()?);
    command
        .args(["--offline", "--no-skills", "--no-context-files"])
        .args(["--model", "demo/scripted"])
        .args(pi_args)
        .arg(script::OPENING)
        .current_dir(&shop);
    command
        .env("PI_CODING_AGENT_DIR", &agent_dir)
        .env(RUNNING, "1")
        .env("GIT_CONFIG_GLOBAL", git_config)
        .env("NO_PROXY", "127.0.0.1")
        .env("no_proxy", "127.0.0.1");
    command.env(
        "PATH",
        std::env::join_paths(node_dir.into_iter().chain(std::env::split_paths(&path)))?,
    );
    command
        .env_remove("PI_AGENTS_CONFIG")
        .env_remove("PI_CODING_AGENT_SESSION_DIR");
    // Signals are ignored, so that this process outlives the launch and removes the scratch folder.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok(os::exit_code(command.status()?))
}
