//! Agents whose tools run in real bubblewrap, behind a real sshd, and on a real Slurm. The tests start all of these.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

mod cluster;
mod host_faults;
mod host_setups;
mod hosts;
mod landing;
mod own_code;
mod sandbox;
mod sandbox_git;
mod sandbox_home;
mod slurm;
mod sshd;
mod starting_points;
mod steps;
mod toolchains;
mod tools;

use support::*;

/// A home whose project is a repository with an ignored `.env`.
fn project() -> Rig {
    let rig = Rig::without_spares();
    configure(&rig, json!({}));
    let identity = "[user]\nname = Test\nemail = test@example.invalid\n";
    rig.write(
        ".gitconfig",
        format!("{identity}[init]\ndefaultBranch = main\n"),
    );
    let files = "git init -q; seq 30 > a.txt; printf '.env\\nbuilt\\n' > .gitignore; echo .env > .worktreeinclude; echo SECRET=1 > .env";
    rig.sh(
        "project",
        &format!("{files}; git add -A; git commit -qm first"),
    );
    rig
}

fn configure(rig: &Rig, mut config: Value) {
    config["wake"] = "never".into();
    rig.config(config);
}

/// Starts an agent from a shell. Its task is `task <name>`.
#[track_caller]
fn start(rig: &Rig, name: &str, flags: &str) {
    let mut command = rig.command(
        BINARY,
        &["agents", "start", "--name", name, &format!("task {name}")],
    );
    let output = command.args(flags.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// An agent whose model is about to answer.
struct Playing<'a> {
    rig: &'a Rig,
    name: &'a str,
    turn: Turn,
}

#[track_caller]
fn playing<'a>(rig: &'a Rig, name: &'a str) -> Playing<'a> {
    let turn = rig.model.agent(name);
    Playing { rig, name, turn }
}

impl Playing<'_> {
    /// Calls a tool, and returns its result.
    #[track_caller]
    fn call(&mut self, tool: &str, args: Value) -> String {
        self.turn.call(tool, args);
        self.next()
    }

    #[track_caller]
    fn next(&mut self) -> String {
        self.turn = self.rig.model.agent(self.name);
        self.turn.news()
    }

    #[track_caller]
    fn bash(&mut self, command: &str) -> String {
        self.call("bash", json!({ "command": command }))
    }

    /// Ends the run, and returns its result.
    #[track_caller]
    fn finish(self) -> Value {
        self.turn.say("Finished.");
        result_of(self.rig, self.name)
    }
}

#[track_caller]
fn result_of(rig: &Rig, name: &str) -> Value {
    let printed = rig
        .run(&format!("agents wait {name} --json --timeout 60"))
        .1;
    let mut values = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
    values.next().unwrap().expect(&printed)[0].take()
}

#[track_caller]
fn follow_up<'a>(rig: &'a Rig, name: &'a str) -> Playing<'a> {
    assert_eq!(rig.run(&format!("agents send {name} again")).0, 0);
    playing(rig, name)
}

/// The same calls must give the same results in every place.
fn check_tools(agent: &mut Playing) {
    let name = "odd dir/it's \"a\"\n$(name).txt";
    let content = "one\r\ntwö \\n $HOME `x`\n\n";
    has(
        agent.call("write", json!({ "path": name, "content": content })),
        "Successfully",
    );
    let edits = json!([{ "oldText": "one", "newText": "1" }]);
    has(
        agent.call("edit", json!({ "path": name, "edits": edits })),
        "Successfully",
    );
    has(
        agent.call("read", json!({ "path": name })),
        "twö \\n $HOME `x`",
    );
    has(
        agent.call("read", json!({ "path": "missing" })),
        "no such file",
    );
    has(
        agent.call("read", json!({ "path": "a.txt", "offset": 29 })),
        "29\n30",
    );
    has(agent.call("ls", json!({})), "\nodd dir/");
    assert_eq!(
        agent.call("find", json!({ "pattern": "*ignore" })),
        ".gitignore"
    );
    has(
        agent.call("find", json!({ "pattern": "**/*.{txt,md}" })),
        "$(name).txt",
    );
    assert_eq!(
        agent.call("grep", json!({ "pattern": "^2[89]$", "glob": "*.txt" })),
        "a.txt:28: 28\na.txt:29: 29"
    );
    assert_eq!(
        agent.call("grep", json!({ "pattern": "-x", "path": "a.txt" })),
        "No matches found"
    );
    has(
        agent.bash("echo out; echo err >&2; printf 'it'\\''s\nok'; exit 3"),
        "out\nerr\nit's\nok\n\nCommand exited with code 3",
    );
    has(
        agent.call("bash", json!({ "command": "sleep 620", "timeout": 0.2 })),
        "timed out",
    );
    has(agent.bash("kill 0"), "code 143");
    // What a background process prints later belongs to no call, and the process can be reached from the next one.
    agent.bash("(trap '' PIPE; while :; do echo noise; sleep 0.01; done) & echo $! > /tmp/noisy-$PI_SUBAGENT_RUN_ID");
    assert_eq!(
        agent
            .bash(
                "sleep 0.1; f=/tmp/noisy-$PI_SUBAGENT_RUN_ID; kill $(cat $f) && rm $f && echo ended"
            )
            .trim(),
        "ended"
    );
    let long = agent.bash("seq 5000");
    let full = long
        .rsplit("Full output: ")
        .next()
        .unwrap()
        .trim_end_matches(']');
    has(
        agent.call("read", json!({ "path": full, "limit": 2 })),
        "1\n2",
    );
    use base64::Engine;
    let picture =
        base64::prelude::BASE64_STANDARD.encode(include_bytes!("../fixtures/picture.png"));
    agent.bash(&format!("echo {picture} | base64 -d > picture.png"));
    has(
        agent.call("read", json!({ "path": "picture.png" })),
        "image/png",
    );
}

const ALL_TOOLS: &str = "tools: bash, read, write, edit, ls, find, grep";
