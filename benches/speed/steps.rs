//! What a step costs in a repository of 20,000 files, and how that grows with the number of steps.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use crate::places::{start, step};
use crate::support::*;
use crate::table::{self, interleave, ms};

const EDIT: &str = "date +%N >> 0/0.txt; : > ~/ended";

/// The time from the end of the agent's command until its step is stored.
fn time_step(rig: &Rig, turn: &RefCell<Turn>) -> f64 {
    crate::usage::settle(rig);
    let changes = rig.home.join("project/.git/refs/pi-agents/changes");
    let steps = changes
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("steps");
    let (ended, before) = (rig.home.join("ended"), std::fs::read(&steps).unwrap());
    let _ = std::fs::remove_file(&ended);
    let wait = |is_done: &dyn Fn() -> bool| {
        while !is_done() {
            std::thread::sleep(Duration::from_micros(500));
        }
        Instant::now()
    };
    turn.borrow().reply(bash(EDIT));
    let from = wait(&|| ended.exists());
    let to = wait(&|| std::fs::read(&steps).unwrap() != before);
    turn.replace(rig.model.agent("0"));
    ms(from, to)
}

fn time_status(rig: &Rig) -> f64 {
    crate::usage::settle(rig);
    let mut status = rig.command("git", &["status"]);
    let started = Instant::now();
    status
        .current_dir(rig.home.join("worktrees/w0"))
        .output()
        .unwrap();
    ms(started, Instant::now())
}

fn stored_bytes(rig: &Rig) -> f64 {
    let sizes = "find .git/objects .git/refs .git/pi-agents -type f -exec cat {} + | wc -c";
    rig.sh("project", sizes).trim().parse().unwrap()
}

pub fn cost() {
    let (rig, _sshd, _term) = start(20_000, &[("here", "")]);
    let turn = RefCell::new(rig.model.agent("0"));
    let twenty = || {
        let before = stored_bytes(&rig);
        let samples = interleave(&[false, true], 20, |&is_step| {
            vec![if is_step {
                time_step(&rig, &turn)
            } else {
                time_status(&rig)
            }]
        });
        (samples, (stored_bytes(&rig) - before) / 20e3)
    };
    let (first, first_size) = twenty();
    for _ in 20..180 {
        step(&rig, &turn, "0", EDIT);
    }
    let (last, last_size) = twenty();
    for (name, samples) in [
        ("Steps 1 to 20, with 20,000 files", first),
        ("Steps 181 to 200", last),
    ] {
        table::rows(
            name,
            "ms",
            ["`git status`", "a step"].into_iter().zip(samples),
        );
    }
    let sizes = [
        ("steps 1 to 20", vec![first_size]),
        ("steps 181 to 200", vec![last_size]),
    ];
    table::rows("Stored for each step", "kB", sizes);

    let samples = interleave(&[false, true], 20, |&takes_step| {
        crate::usage::settle(&rig);
        if takes_step {
            return vec![step(&rig, &turn, "0", EDIT)[1]];
        }
        turn.borrow().call("read", json!({ "path": "0/1.txt" }));
        turn.replace(rig.model.agent("0"));
        vec![crate::places::times(&rig)[1]]
    });
    let names = ["after a `read`", "after an edit, with its step"];
    table::rows(
        "From a tool's end to the next turn",
        "ms",
        names.into_iter().zip(samples),
    );
}
