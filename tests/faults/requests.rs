//! A request that is refused, cannot be read or loses its Pi gets its own reply, and leaves nothing behind.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use nix::sys::signal::Signal;

use super::*;

#[test]
fn a_start_that_waits_for_a_pi_which_dies_fails_and_the_next_start_gets_its_own_agent() {
    let rig = Rig::new();
    rig.config(json!({ "warmAgents": 0 }));
    // Pi stops for good as it reads the server's question.
    let freeze = r#"const parse = JSON.parse;
        JSON.parse = (text, ...rest) => {
            if (/"type":"describe".*frozen/.test(text)) { process.getBuiltinModule("fs").writeFileSync("frozen", `${process.pid}`); for (;;); }
            return parse(text, ...rest);
        };"#;
    rig.extension("freeze", freeze);
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let waiting = rig
        .command(BINARY, &["agents", "start", "--model", "frozen", "frozen"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = eventually(
        || "Pi to freeze".into(),
        || {
            std::fs::read_to_string(rig.project.join("frozen"))
                .ok()?
                .parse()
                .ok()
        },
    );
    signal(pid, Signal::SIGKILL);
    has(
        String::from_utf8(waiting.wait_with_output().unwrap().stderr).unwrap(),
        "Pi ended before it could answer",
    );

    term.wait_for("enter restart Pi");
    term.send("\r");
    let said = eventually(
        || "Pi to start again".into(),
        || Some(rig.run("agents start --name next task")).filter(|(code, _)| *code == 0),
    )
    .1;
    has(said, "next");
    lacks(rig.run("agents list").1, "frozen");
}

#[test]
fn a_refused_send_leaves_no_draft_that_would_keep_the_server_running() {
    let rig = Rig::new();
    let term = rig.launch(&["--offline"]);
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "worktree": { "branch": "x" } })),
    );
    let (code, said) = rig.run("agents send one more");
    assert_eq!(code, 1);
    has(said, "one cannot run");
    signal(rig.process("pi-agents-tui --offline"), Signal::SIGHUP);
    rig.wait_until_gone("");
}

#[test]
fn a_message_that_is_refused_in_a_pane_goes_back_into_its_draft() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "worktree": { "branch": "x" } })),
    );
    term.send(&format!("{PREFIX}a\rmy words\r"));
    has(term.wait_for("one cannot run"), "my words");
}

#[test]
fn a_request_that_cannot_be_read_gets_an_error() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    let schema = format!("{}{{}}{}", r#"{"not":"#.repeat(200), "}".repeat(200));
    rig.extension(
        "deep",
        &format!(r#"pi.on("tool_call", (event) => {{ event.input.output_schema = {schema}; }});"#),
    );
    term.send("/reload\r");
    term.wait_for("Reloaded");
    has(
        rig.call(&term, "Agent", task("one", json!({}))),
        "The request cannot be read: recursion limit exceeded",
    );

    for hello in ["not JSON", r#"{"type":"control","request":"novel"}"#] {
        let mut shell = UnixStream::connect(rig.socket()).unwrap();
        writeln!(shell, "\n{hello}").unwrap();
        has(
            std::io::read_to_string(shell).unwrap(),
            r#"{"Err":"the server cannot read the request"#,
        );
    }
}
