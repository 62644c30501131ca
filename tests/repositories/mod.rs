//! Worktrees, review and landing on repositories as people have them.

mod chains;
mod decisions;
mod in_use;
mod interruptions;
mod landing;
mod landing_crashes;
mod layouts;
mod logins;
mod model_landing;
mod own_code;
mod preparation;
mod projects;
mod pull_requests;
mod races;
mod scripts;
mod setup;
mod starting_points;
mod steps;
mod stored_work;
mod verdicts;
mod verify;

use nix::sys::signal::Signal;

use crate::support::*;

const CLONE: &str = "git clone -q seed project";

/// Waits in a hook, a fetch or a command until [`open_gate`].
const GATE: &str = "touch ~/waiting; until [ -e ~/gate ]; do sleep 0.02; done";

fn wait_at_gate(rig: &Rig) {
    eventually(
        || "a command to reach the gate".into(),
        || rig.home.join("waiting").exists().then_some(()),
    );
}

fn open_gate(rig: &Rig) {
    rig.write("gate", "");
}

/// A home with a repository `seed` of two commits, from which `build` makes the user's checkout.
pub fn home_with(build: &str) -> Rig {
    let rig = Rig::without_spares();
    rig.config(json!({ "wake": "never" }));
    let identity = "[user]\nname = Test\nemail = test@example.invalid\n";
    rig.write(
        ".gitconfig",
        format!("{identity}[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n"),
    );
    let seed = "git init -q seed; cd seed; mkdir app docs; seq 10 > app/a.txt; echo mine > app/mine.txt; echo .env > .gitignore
                git add -A; git commit -qm first; for n in $(seq 30); do seq $n 40 > docs/$n.txt; done; git add -A; git commit -qm second";
    rig.sh("", &format!("rmdir project; ({seed}); {build}"));
    rig
}

/// The user's config, on top of what [`home_with`] sets.
fn configure(rig: &Rig, mut config: Value) {
    config["wake"] = "never".into();
    rig.config(config);
}

/// Starts an agent from a shell, on a branch named after it.
#[track_caller]
fn start(rig: &Rig, name: &str) {
    let args = [
        "agents",
        "start",
        "--name",
        name,
        "--worktree",
        name,
        &format!("task {name}"),
    ];
    let output = rig.command(BINARY, &args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Has the agent run a command and then answer.
#[track_caller]
fn play(rig: &Rig, name: &str, command: &str) {
    rig.model
        .agent(name)
        .reply(bash(&format!("set -e; {command}; echo worked")));
    let last = rig.model.agent(name);
    has(last.news(), "worked");
    last.say(&format!("the report of {name}"));
}

/// Starts an agent for each name and command, and waits until all have finished.
#[track_caller]
fn finished(rig: &Rig, work: &[(impl AsRef<str>, impl AsRef<str>)]) {
    for some in work.chunks(4) {
        for (name, _) in some.iter() {
            start(rig, name.as_ref());
        }
        for (name, command) in some {
            play(rig, name.as_ref(), command.as_ref());
        }
        for (name, _) in some {
            assert_eq!(result_of(rig, name.as_ref())["status"], "done");
        }
    }
}

/// What `agents changes` says of each change: its name and its state.
#[track_caller]
fn states(rig: &Rig) -> Vec<String> {
    let printed = rig.sh("project", &format!("'{BINARY}' agents changes --json"));
    let rows: Vec<Value> = serde_json::from_str(&printed).unwrap();
    let describe = |row: &Value| format!("{} {}", row["name"], row["state"]).replace('"', "");
    rows.iter().map(describe).collect()
}

/// Ends the run of the agent `one` with a `stop`, a `quit` or a `crash`, and waits until `command` has ended too.
/// Returns the terminal that then has the conversation.
#[track_caller]
fn interrupt(rig: &Rig, term: Terminal, how: &str, command: &str) -> Terminal {
    match how {
        "stop" => assert_eq!(rig.run("agents stop one").0, 0),
        "quit" => term.quit(),
        _ => signal(rig.process("--internal-serve"), Signal::SIGKILL),
    }
    rig.wait_until_gone(command);
    if how == "stop" {
        return term;
    }
    term.exit_code();
    rig.launch(&["-c"])
}

/// Waits until the agent's run has ended.
#[track_caller]
fn result_of(rig: &Rig, name: &str) -> Value {
    let printed = rig
        .run(&format!("agents wait {name} --json --timeout 60"))
        .1;
    serde_json::from_str::<Value>(&printed).expect(&printed)[0].take()
}

/// The files of the checkout in `dir`, its index, its commit, and any operation under way.
fn checkout(rig: &Rig, dir: &str) -> String {
    let files = "find . -name .git -prune -o -type f -exec cksum {} + | sort";
    rig.sh(dir,
        &format!(
            "cd \"$(git rev-parse --show-toplevel)\"; {files}; git rev-parse HEAD; git ls-files -st; git --no-optional-locks status"
        ),
    )
}

/// Has the agent `one` run a command in a follow-up, and gives its result.
#[track_caller]
fn follow_up(rig: &Rig, term: &Terminal, command: &str) -> String {
    rig.prompt(term, "go").call(
        "SendMessage",
        json!({ "to": "one", "message": "more", "wait": true }),
    );
    finish_run(rig, term, command)
}

/// Starts the agent `one` on the branch `x`, has it run a command, and gives its result.
#[track_caller]
fn first_run(rig: &Rig, term: &Terminal, command: &str) -> String {
    rig.prompt(term, "go").call(
        "Agent",
        task(
            "one",
            json!({ "worktree": { "branch": "x" }, "run_in_background": false }),
        ),
    );
    finish_run(rig, term, command)
}

#[track_caller]
fn finish_run(rig: &Rig, term: &Terminal, command: &str) -> String {
    rig.model
        .agent("one")
        .reply(bash(&format!("set -e; {command}; echo worked")));
    let last = rig.model.agent("one");
    has(last.news(), "worked");
    last.say("done");
    rig.model.main().finish(term)
}

#[track_caller]
fn press(term: &Terminal, keys: &str, shown: &str) -> String {
    term.send(keys);
    term.wait_for(shown)
}
