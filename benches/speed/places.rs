//! What a sandbox and a host add to a tool call and to a turn.

use std::time::Instant;

use crate::sshd::Sshd;
use crate::support::*;
use crate::table::{self, interleave, ms};

const PLACES: [(&str, &str); 3] = [
    ("here", ""),
    ("in the sandbox", "--sandbox=workspace"),
    ("on a loopback host", "--host=box"),
];
/// Adds the time of the last tool call, and the time from its end to the next turn, to a file.
const STOPWATCH: &str = r#"
    let [started, ended] = [0, 0];
    pi.on("tool_execution_start", () => { started = performance.now(); });
    pi.on("tool_execution_end", () => { ended = performance.now(); });
    pi.on("turn_start", () => {
        const times = JSON.stringify([ended - started, performance.now() - ended]);
        process.getBuiltinModule("fs").writeFileSync(`${process.env.HOME}/times`, times);
    });"#;

/// Starts an agent in each of these places, in a repository of so many files. Agent 0 is in the first.
pub fn start(files: usize, places: &[(&str, &str)]) -> (Rig, Sshd, Terminal) {
    let mut rig = Rig::new();
    let sshd = Sshd::start(&mut rig);
    rig.config(json!({ "maxTurns": 999, "warmAgents": 0, "hosts": { "box": { "ssh": "box", "dir": "copies" } } }));
    rig.extension("stopwatch", STOPWATCH);
    for number in 0..files {
        rig.write(
            &format!("project/{}/{number}.txt", number / 100),
            format!("{number}\n"),
        );
    }
    for args in ["init -q", "add .", "-c gc.auto=0 commit -qm first"] {
        rig.git("project", args);
    }
    let term = rig.launch(&[]);
    for (at, (_, flag)) in places.iter().enumerate() {
        let (task, worktree) = (format!("task {at}"), format!("--worktree=w{at}"));
        let mut command = rig.command(BINARY, &["agents", "start", &task, &worktree]);
        assert!(
            command
                .args(flag.split_whitespace())
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    (rig, sshd, term)
}

/// Has the agent run a command, and returns the two times of the stopwatch.
pub fn step(rig: &Rig, turn: &std::cell::RefCell<Turn>, name: &str, command: &str) -> [f64; 2] {
    std::thread::sleep(std::time::Duration::from_millis(150));
    turn.borrow().reply(bash(command));
    turn.replace(rig.model.agent(name));
    times(rig)
}

pub fn times(rig: &Rig) -> [f64; 2] {
    serde_json::from_slice(&std::fs::read(rig.home.join("times")).unwrap()).unwrap()
}

pub fn calls() {
    let (rig, _sshd, _term) = start(10, &PLACES);
    let agents = ["0", "1", "2"].map(|name| (name, rig.model.agent(name).into()));
    let samples = interleave(&agents, 40, |(name, turn)| {
        vec![step(&rig, turn, name, "true")[0]]
    });
    table::rows(
        "A `bash` call of `true`",
        "ms",
        PLACES.map(|(name, _)| name).into_iter().zip(samples),
    );
}

pub fn transfer() {
    let (rig, _sshd, _term) = start(20_000, &PLACES[2..]);
    let turn = rig.model.agent("0").into();
    let copy = rig.sh("remote/copies", "cd *; pwd");
    let samples = interleave(&[false, true], 15, |&is_transfer| {
        // The count of changes here would share the two cores with what is measured.
        crate::usage::settle(&rig);
        if is_transfer {
            return vec![step(&rig, &turn, "0", "echo more >> 0/0.txt")[1]];
        }
        let (mut status, started) = (
            rig.command("/usr/bin/git", &["-C", &copy, "status", "-s"]),
            Instant::now(),
        );
        status.output().unwrap();
        vec![ms(started, Instant::now())]
    });
    let names = [
        "`git status` there",
        "a turn's transfer of one changed file",
    ];
    table::rows(
        "A host with 20,000 files",
        "ms",
        names.into_iter().zip(samples),
    );
}
