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
        // Codex's sandbox makes folders such as `/tmp/.git`, which other tests must not see.
        let shown = [
            self.home.as_path(),
            env!("CARGO_MANIFEST_DIR").as_ref(),
            env!("CARGO_TARGET_TMPDIR").as_ref(),
        ];
        let binds = String::from_iter(shown.map(|dir| format!(" --bind {dir:?} {dir:?}")));
        let script = format!(
            "exec '{}' --dev-bind / / --tmpfs /tmp{binds} --unshare-net node --no-warnings '{isolate}' '{socket}' {port} {command} \"$@\"",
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

    /// Installs `codex-acp`. `settings` is the user's own part of its `config.toml`.
    pub fn add_codex(&mut self, settings: &str) {
        let script = MODULES.join("@agentclientprotocol/codex-acp/dist/index.js");
        let url = self.model.responses_url.clone();
        self.install_isolated("codex-acp", &url, &format!("node '{}'", script.display()));
        self.env.insert("NO_BROWSER".into(), "1".into());
        self.codex_config(".codex", settings);
    }

    /// Writes a Codex config into this folder below the home.
    pub fn codex_config(&self, folder: &str, settings: &str) {
        let url = &self.model.responses_url;
        let config = format!(
            r#"model = "kid"
model_provider = "mock"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
features = {{ plugins = false, apps = false }}
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", wire_api = "responses", request_max_retries = 0, stream_max_retries = 0 }}
{settings}
"#
        );
        self.write(&format!("{folder}/config.toml"), config);
    }

    /// Installs Gemini CLI, with its own question about trust turned off.
    pub fn add_gemini(&mut self) {
        let script = MODULES.join("@google/gemini-cli/bundle/gemini.js");
        let url = self.model.gemini_url.clone();
        self.install_isolated("gemini", &url, &format!("node '{}'", script.display()));
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" }, "folderTrust": { "enabled": false } },
            "privacy": { "usageStatisticsEnabled": false }, "model": { "name": "kid" },
        });
        self.write(".gemini/settings.json", settings.to_string());
        self.env.insert("GOOGLE_GEMINI_BASE_URL".into(), url);
        self.env.insert("GEMINI_API_KEY".into(), "made-up".into());
    }

    /// Installs Claude's ACP adapter. The rig must have Claude.
    pub fn add_claude_adapter(&mut self) {
        let script = MODULES.join("@agentclientprotocol/claude-agent-acp/dist/index.js");
        let url = self.model.anthropic_url.clone();
        let command = format!("node '{}'", script.display());
        self.install_isolated("claude-agent-acp", &url, &command);
    }
}
