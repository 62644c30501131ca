//! A home of its own for each test, with a project, a scripted model and the pinned Pi.

mod acp;
mod browser;
mod claude;
mod codex;
mod gemini;
mod github;
mod model;
mod terminal;
mod web;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use acp::stand_in;
pub use browser::{Browser, BrowserKind, Device};
pub use claude::{NEXT_BLOCK, SIGNATURE};
pub use github::GitHub;
pub use model::{Model, Turn};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
pub use pi_agents_tui::demo::model::Reply;
use pi_agents_tui::runtime::{PINNED_PI, install};
pub use serde_json::{Value, json};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tempfile::TempDir;
pub use terminal::{Keyboard, Setup, Terminal};
pub use web::Web;

/// `TEST_BINARY` names another build to test or measure, such as that of a release.
pub const BINARY: &str = match option_env!("TEST_BINARY") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_pi-agents-tui"),
};
pub const DOWN: &str = "\x1b[B";
pub const UP: &str = "\x1b[A";
/// In a form that cannot be taken for the start of a sequence, whatever is typed next.
pub const ESC: &str = "\x1b[27u";
pub const PREFIX: &str = "\x1c";

/// Kept between tests and runs: the pinned runtime, and what Node has compiled.
pub fn shared(name: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// Installs what the lockfile in this folder of the project pins, and gives the place where it did.
pub fn npm_install(folder: &str) -> PathBuf {
    let (dir, source) = (
        shared(&folder.replace('/', "-")),
        Path::new(env!("CARGO_MANIFEST_DIR")).join(folder),
    );
    let lock = fs::File::create(dir.join("install.lock")).unwrap();
    lock.lock().unwrap();
    let pinned = fs::read(source.join("package-lock.json")).unwrap();
    if fs::read(dir.join("installed")).ok().as_ref() != Some(&pinned) {
        for file in ["package.json", "package-lock.json"] {
            fs::copy(source.join(file), dir.join(file)).unwrap();
        }
        let args = "ci --ignore-scripts --include=optional --legacy-peer-deps --no-audit --no-fund --loglevel=error";
        assert!(
            Command::new("npm")
                .args(args.split(' '))
                .current_dir(&dir)
                .status()
                .unwrap()
                .success()
        );
        fs::write(dir.join("installed"), pinned).unwrap();
    }
    dir
}

/// The pinned Pi, or the `pi` program that `TEST_PI` names, on the pinned Node.
pub static PI: LazyLock<Vec<String>> = LazyLock::new(|| {
    let [node, pinned] = install(&shared("data").join("pi-agents-tui/runtime"))
        .unwrap()
        .try_into()
        .unwrap();
    let Ok(other) = std::env::var("TEST_PI") else {
        return vec![node, pinned];
    };
    // Tests find both programs in one folder.
    let beside = Path::new(&other).with_file_name("node");
    let _ = std::os::unix::fs::symlink(node, &beside);
    vec![beside.display().to_string(), other]
});

const SHORTEST_PAUSE: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Polls until `check` gives something. The limit only ends a test that has failed.
#[track_caller]
pub fn eventually<T>(describe: impl Fn() -> String, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        let checked_at = Instant::now();
        if let Some(found) = check() {
            return found;
        }
        assert!(
            started.elapsed() < Duration::from_secs(30),
            "gave up waiting for {}",
            describe()
        );
        // A costly check, such as a list of all processes, must leave time to what it waits for.
        std::thread::sleep((checked_at.elapsed() * 3).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

#[track_caller]
pub fn has(text: impl AsRef<str>, wanted: &str) {
    assert!(
        text.as_ref().contains(wanted),
        "{wanted:?} is not in:\n{}",
        text.as_ref()
    );
}

#[track_caller]
pub fn lacks(text: impl AsRef<str>, unwanted: &str) {
    assert!(
        !text.as_ref().contains(unwanted),
        "{unwanted:?} is in:\n{}",
        text.as_ref()
    );
}

/// The arguments for an agent whose prompt is `task <name>`.
pub fn task(name: &str, more: Value) -> Value {
    let mut args = json!({ "name": name, "description": format!("the {name} job"), "prompt": format!("task {name}") });
    args.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    args
}

pub fn bash(command: &str) -> Reply {
    Reply::default().and_call("bash", json!({ "command": command }))
}

pub struct Rig {
    pub model: Model,
    pub home: PathBuf,
    pub project: PathBuf,
    pub env: BTreeMap<String, String>,
    has_spares: bool,
    _dir: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        Self::at("")
    }

    /// No Pi process starts ahead of its agent. Each that goes unused takes about a second of processor time, so this is for
    /// tests that do not depend on how a Pi agent was started.
    pub fn without_spares() -> Self {
        let mut rig = Self::new();
        rig.has_spares = false;
        rig.config(json!({}));
        rig
    }

    /// With its home in this folder of the test's own.
    pub fn at(folder: &str) -> Self {
        let dir = tempfile::Builder::new()
            .prefix("pat")
            .tempdir_in("/tmp")
            .unwrap();
        let home: PathBuf = dir
            .path()
            .canonicalize()
            .unwrap()
            .join(folder)
            .components()
            .collect();
        let tools = [
            Path::new(&PI[0]).parent().unwrap().to_owned(),
            which::which("git").unwrap().parent().unwrap().to_owned(),
        ];
        let path = format!(
            "{}:{}:/usr/bin:/bin",
            tools[0].display(),
            tools[1].display()
        );
        let folders = [
            ("HOME", home.clone()),
            ("XDG_RUNTIME_DIR", home.clone()),
            ("XDG_CACHE_HOME", shared("cache")),
            ("TMPDIR", shared("tmp")),
        ];
        let words = [
            ("PATH", path.as_str()),
            ("TERM", "xterm-256color"),
            ("COLORTERM", "truecolor"),
            ("LANG", "C.UTF-8"),
            ("PI_OFFLINE", "1"),
        ];
        let folders = folders.map(|(name, dir)| (name.to_owned(), dir.display().to_string()));
        let mut env: BTreeMap<_, _> = folders
            .into_iter()
            .chain(words.map(|(name, value)| (name.to_owned(), value.to_owned())))
            .collect();
        // Other tests keep every core busy, so more threads only make Node's start cost more. A benchmark has the machine to itself.
        if matches!(env!("CARGO_CRATE_NAME"), "end_to_end" | "places") {
            env.insert("NODE_OPTIONS".into(), "--v8-pool-size=1".into());
        }
        let rig = Self {
            model: Model::new(),
            project: home.join("project"),
            home,
            env,
            has_spares: true,
            _dir: dir,
        };
        fs::create_dir_all(&rig.project).unwrap();

        // A thousand prompt tokens cost a cent.
        let cost = json!({ "input": 10, "output": 0, "cacheRead": 0, "cacheWrite": 0 });
        let model = |id: &str, window: u32| json!({ "id": id, "reasoning": true, "input": ["text", "image"], "contextWindow": window, "cost": cost });
        let models = [model("big", 1_000_000), model("small", 50_000)];
        let provider = json!({ "baseUrl": rig.model.url, "api": "openai-completions", "apiKey": "made-up", "models": models });
        rig.write(
            ".pi/agent/models.json",
            json!({ "providers": { "test": provider } }).to_string(),
        );
        rig.settings(json!({}));
        rig
    }

    /// Writes a file below the home.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn script(&self, path: &str, body: &str) -> PathBuf {
        let source = self.write(&format!("{path}.source"), format!("#!/bin/sh\n{body}\n"));
        // Written here, it could be open in another test's half-started child, and too busy to run.
        let path = self.home.join(path);
        assert!(
            Command::new("install")
                .args(["-m", "755"])
                .args([&source, &path])
                .status()
                .unwrap()
                .success()
        );
        path
    }

    /// Pi's settings, on top of those that every test needs.
    pub fn settings(&self, more: Value) {
        let mut settings = json!({
            "defaultProvider": "test", "defaultModel": "big", "quietStartup": true,
            "lastChangelogVersion": PINNED_PI, "retry": { "enabled": false },
        });
        settings
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        self.write(".pi/agent/settings.json", settings.to_string());
    }

    /// Changes the scripted model's provider in `models.json`.
    pub fn models(&self, change: impl FnOnce(&mut Value)) {
        let mut models: Value =
            serde_json::from_slice(&fs::read(self.home.join(".pi/agent/models.json")).unwrap())
                .unwrap();
        change(&mut models["providers"]["test"]);
        self.write(".pi/agent/models.json", models.to_string());
    }

    /// Saves what Pi's `/trust` saves for the project.
    pub fn trust_project(&self) {
        let decisions = json!({ self.project.to_str().unwrap(): true });
        self.write(".pi/agent/trust.json", decisions.to_string());
    }

    pub fn config(&self, mut config: Value) {
        if !self.has_spares {
            config["warmAgents"] = 0.into();
        }
        self.write(".pi/agent/pi-agents/config.json", config.to_string());
    }

    /// The folder of the servers' sockets and records.
    pub fn sockets(&self) -> PathBuf {
        self.home
            .join(format!("pi-agents-tui-{}", nix::unistd::geteuid()))
    }

    /// The socket of the newest server.
    pub fn socket(&self) -> PathBuf {
        let servers: Value = serde_json::from_str(&self.run("ls --json").1).unwrap();
        self.sockets()
            .join(format!("{}.sock", servers[0]["id"].as_str().unwrap()))
    }

    /// Saves an agent of the user's.
    pub fn saved(&self, name: &str, frontmatter: &str) {
        self.write(
            &format!(".pi/agent/agents/{name}.md"),
            format!("---\n{frontmatter}\n---\nYou are the {name}.\n"),
        );
    }

    /// Runs one of our subcommands, and gives its exit code and what it printed.
    pub fn run(&self, args: &str) -> (i32, String) {
        let output = self
            .command(BINARY, &args.split(' ').collect::<Vec<_>>())
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    /// Installs an extension of the user's. `body` has `pi` in scope.
    pub fn extension(&self, name: &str, body: &str) {
        self.write(
            &format!(".pi/agent/extensions/{name}.js"),
            format!("export default function (pi) {{ {body} }}"),
        );
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.project);
        command
    }

    /// Starts the product, and waits for Pi's prompt.
    pub fn launch(&self, args: &[&str]) -> Terminal {
        self.launch_in(Setup::default(), args)
    }

    pub fn launch_in(&self, setup: Setup, args: &[&str]) -> Terminal {
        let terminal = Terminal::run(&self.command(BINARY, args), setup);
        terminal.wait_until_ready();
        terminal
    }

    /// Types a prompt, and gives the request that it causes.
    #[track_caller]
    pub fn prompt(&self, terminal: &Terminal, text: &str) -> Turn {
        terminal.send(&format!("{text}\r"));
        self.model.main()
    }

    /// Has the main model call a tool and end its turn. Gives what the tool said.
    #[track_caller]
    pub fn call(&self, terminal: &Terminal, tool: &str, args: Value) -> String {
        self.prompt(terminal, "go").call(tool, args);
        self.model.main().finish(terminal)
    }

    /// Starts background agents and ends the main model's turn. Gives what the tools said.
    #[track_caller]
    pub fn delegate(&self, terminal: &Terminal, names: &[&str]) -> String {
        let calls = names.iter().fold(Reply::default(), |reply, name| {
            reply.and_call("Agent", task(name, json!({})))
        });
        self.prompt(terminal, "go").reply(calls);
        self.model.main().finish(terminal)
    }

    /// The id and command line of every process that this test has caused.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let mut system = System::new().unwrap();
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_environ(UpdateKind::Always)
            .with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let mark = format!("HOME={}", self.home.display()).into();
        // Until a child of the server has loaded its own program, it looks like the server.
        let is_starting = |process: &Process| {
            let parent = process.parent().and_then(|pid| system.process(pid));
            process
                .cmd()
                .last()
                .is_some_and(|last| last == "--internal-serve")
                && parent.is_some_and(|parent| parent.cmd() == process.cmd())
        };
        let ours = system
            .processes()
            .values()
            .filter(|process| process.environ().contains(&mark) && !is_starting(process));
        ours.map(|process| {
            (
                process.pid().as_u32(),
                process
                    .cmd()
                    .join(" ".as_ref())
                    .to_string_lossy()
                    .trim()
                    .to_owned(),
            )
        })
        .collect()
    }

    #[track_caller]
    pub fn process(&self, command: &str) -> u32 {
        eventually(
            || format!("{command} to run"),
            || {
                self.processes()
                    .into_iter()
                    .find(|(_, line)| line.ends_with(command))
            },
        )
        .0
    }

    #[track_caller]
    pub fn wait_until_gone(&self, command: &str) {
        let gone = || {
            self.processes()
                .iter()
                .all(|(_, line)| !line.contains(command))
                .then_some(())
        };
        eventually(
            || format!("{command:?} to end: {:?}", self.processes()),
            gone,
        );
    }

    /// Starts an agent in the foreground, and gives its first request.
    #[track_caller]
    pub fn foreground(&self, terminal: &Terminal, name: &str, mut more: Value) -> Turn {
        more["run_in_background"] = false.into();
        self.prompt(terminal, "go").call("Agent", task(name, more));
        self.model.agent(name)
    }

    /// Runs a shell script in a folder below the home, and gives what it printed.
    #[track_caller]
    pub fn sh(&self, dir: &str, script: &str) -> String {
        let mut shell = self.command("sh", &["-ec", script]);
        let output = shell.current_dir(self.home.join(dir)).output().unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    /// Runs git in a folder below the home, and gives what it printed.
    #[track_caller]
    pub fn git(&self, dir: &str, args: &str) -> String {
        let mut git = self.command(
            "git",
            &[
                "-c",
                "user.name=Test",
                "-c",
                "user.email=test@example.invalid",
                "-C",
            ],
        );
        let output = git
            .arg(self.home.join(dir))
            .args(args.split(' '))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "git {args}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Files below Pi's sessions folder whose path ends like this.
    pub fn session_files(&self, ending: &str) -> Vec<PathBuf> {
        fn walk(dir: PathBuf) -> Vec<PathBuf> {
            fs::read_dir(&dir).map_or(vec![dir], |entries| {
                entries
                    .flat_map(|entry| walk(entry.unwrap().path()))
                    .collect()
            })
        }
        walk(self.home.join(".pi/agent/sessions"))
            .into_iter()
            .filter(|path| path.to_str().unwrap().ends_with(ending))
            .collect()
    }

    /// The last line may be half written, even in the middle of a character.
    pub fn journal(&self) -> Vec<Value> {
        let files: Vec<_> = self
            .session_files("journal.jsonl")
            .iter()
            .map(|path| fs::read(path).unwrap())
            .collect();
        let lines = files
            .iter()
            .flat_map(|file| file.split(|&byte| byte == b'\n'));
        lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    /// Our own screen shows a result before it has reached Pi's conversation.
    #[track_caller]
    pub fn wait_until_pi_has(&self, text: &str, times: usize) {
        let sessions = || {
            let files = self.session_files(".jsonl").into_iter();
            let own = files.filter(|file| !file.parent().unwrap().ends_with("agents"));
            let bytes = Vec::from_iter(own.flat_map(|file| fs::read(file).unwrap()));
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let is_there = || {
            sessions()
                .lines()
                .filter(|line| line.contains(text))
                .count()
                >= times
        };
        eventually(sessions, || is_there().then_some(()));
    }

    #[track_caller]
    pub fn wait_for_records(&self, kind: &str, count: usize) -> Vec<Value> {
        let found = || {
            self.journal()
                .into_iter()
                .filter(|entry| entry["type"] == kind)
                .collect::<Vec<_>>()
        };
        eventually(
            || format!("{count} {kind} in {:#?}", self.journal()),
            || Some(found()).filter(|found| found.len() >= count),
        )
    }
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as i32), signal);
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.processes()
            .into_iter()
            .for_each(|(pid, _)| signal(pid, Signal::SIGKILL));
    }
}
