//! Driving a running server's agents from a shell.

use crate::support::*;

fn json_of((code, output): (i32, String)) -> (i32, Value) {
    (
        code,
        serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}")),
    )
}

#[test]
fn agents_are_started_steered_awaited_read_and_stopped_with_useful_exit_codes() {
    let rig = Rig::new();
    assert_eq!(rig.run("agents list").0, 1);
    rig.saved("helper", "model: small");
    let term = rig.launch(&[]);
    rig.prompt(&term, "hello").finish(&term);
    let start = |name: &str| {
        rig.command(
            BINARY,
            &[
                "agents",
                "start",
                "--json",
                "--agent",
                "helper",
                "--name",
                name,
                &format!("task {name}"),
            ],
        )
        .output()
        .unwrap()
    };
    let started: Value = serde_json::from_slice(&start("one").stdout).unwrap();
    assert_eq!(
        (&started["status"], &started["type"]),
        (&json!("running"), &json!("helper"))
    );
    has(
        rig.run("agents start --model nope x").1,
        "\"nope\" is not available",
    );

    let first = rig.model.agent("one");
    assert_eq!(rig.run("agents send one faster").0, 0);
    assert_eq!(rig.run("agents wait --timeout 1").0, 124);
    first.reply(bash("echo output"));
    let second = rig.model.agent("one");
    has(second.news(), "faster");
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| json_of(rig.run("agents wait one --json")));
        second.say("the \x1b[2J report");
        let (code, results) = waiting.join().unwrap();
        assert_eq!(
            (code, &results[0]["result"]),
            (0, &json!("the \x1b[2J report"))
        );
    });
    let log = rig.run("agents log one").1;
    has(&log, "[tool] $ echo output\noutput");
    lacks(&log, "\x1b");

    start("two");
    assert_eq!(rig.run("agents stop two").0, 0);
    assert_eq!(rig.run("agents wait one two").0, 3);
    assert_eq!(rig.run("agents stop nobody").0, 1);
    let statuses: Vec<Value> = json_of(rig.run("agents list --json"))
        .1
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result["status"].clone())
        .collect();
    assert_eq!(statuses, ["done", "stopped"]);

    // Runs that the user began are delivered, and wake nobody.
    rig.wait_for_records("delivered", 2);
    has(rig.prompt(&term, "my own prompt").news(), "my own prompt");
}

#[test]
fn completions_cover_our_subcommands() {
    let (code, script) = Rig::new().run("completions bash");
    assert_eq!(code, 0);
    has(script, "attach");
}
