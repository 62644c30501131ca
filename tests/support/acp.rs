//! The pinned ACP agents. Each runs in a network namespace, from which it reaches only the scripted model.

use std::io::copy;
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread;

use super::{Rig, Value, json, npm_install};

static MODULES: LazyLock<PathBuf> =
    LazyLock::new(|| npm_install("tests/fixtures/acp").join("node_modules"));

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/acp/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The command of the stand-in agent with this behaviour.
pub fn stand_in(behaviour: &str) -> Value {
    json!(["node", "--no-warnings", fixture("stand-in.ts"), behaviour])
}

/// Passes each connection to the socket on to the port.
fn relay(socket: &Path, port: u16) {
    let listener = UnixListener::bind(socket).unwrap();
    thread::spawn(move || {
        for inside in listener.incoming().flatten() {
            let outside = TcpStream::connect(("127.0.0.1", port)).unwrap();
            thread::spawn(move || {
                thread::scope(|scope| {
                    scope.spawn(|| copy(&mut &inside, &mut &outside));
                    let _ = copy(&mut &outside, &mut &inside);
                    inside.shutdown(Shutdown::Both)
                })
            });
        }
    });
}

impl Rig {
    /// Puts a program on `PATH` that runs `command`, and can reach only `url`.
    fn install_isolated(&mut self, name: &str, url: &str, command: &str) {
        let port = url.rsplit(':').next().unwrap().trim_end_matches("/v1");
        let socket = self.home.join(format!("{name}.relay"));
        relay(&socket, port.parse().unwrap());
        let (isolate, socket) = (fixture("isolate.ts"), socket.display());
        let bwrap = which::which("bwrap").unwrap();
        let script = format!(
            "exec '{}' --dev-bind / / --unshare-net node --no-warnings '{isolate}' '{socket}' {port} {command} \"$@\"",
            bwrap.display()
        );
        let program = self.script(&format!("bin/{name}"), &script);
        let path = self.env.get_mut("PATH").unwrap();
        *path = format!("{}:{path}", program.parent().unwrap().display());
    }

    /// `permission` is opencode's setting of that name. A thousand prompt tokens of its default model cost a cent.
    pub fn add_opencode(&mut self, permission: Value) {
        let processor = match std::env::consts::ARCH {
            "x86_64" => "x64-baseline",
            _ => "arm64",
        };
        let program = MODULES.join(format!("opencode-linux-{processor}/bin/opencode"));
        let url = self.model.url.clone();
        self.install_isolated("opencode", &url, &format!("'{}'", program.display()));
        let limit = json!({ "context": 200_000, "output": 1_000 });
        let kid = json!({ "cost": { "input": 10, "output": 0 }, "limit": limit });
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible", "options": { "baseURL": url, "apiKey": "made-up" },
            "models": { "kid": kid, "unpriced": { "reasoning": true } },
        });
        let config = json!({
            "model": "mock/kid", "enabled_providers": ["mock"], "provider": { "mock": provider },
            "agent": { "title": { "disable": true } }, "permission": permission,
        });
        (self.env).insert("OPENCODE_CONFIG_CONTENT".into(), config.to_string());
        for switch in ["MODELS_FETCH", "DEFAULT_PLUGINS", "AUTOUPDATE"] {
            (self.env).insert(format!("OPENCODE_DISABLE_{switch}"), "1".into());
        }
    }

    /// Installs Claude's ACP adapter as the program `adapter`. The rig must have Claude.
    pub fn add_claude_adapter(&mut self) {
        let script = MODULES.join("@agentclientprotocol/claude-agent-acp/dist/index.js");
        let url = self.model.anthropic_url.clone();
        self.install_isolated("adapter", &url, &format!("node '{}'", script.display()));
    }
}
