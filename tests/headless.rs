//! Without a UI, Pi owns stdio and agents still work.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use crate::support::*;

fn start(rig: &Rig, args: &[&str], input: &str) -> Child {
    let mut child = rig
        .command(BINARY, args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    child
}

/// Plays a conversation in which the main model ends its turn while an agent is still at work.
fn delegate_and_conclude(rig: &Rig) {
    rig.model.main().call("Agent", task("one", json!({})));
    rig.model.main().say("Started it.");
    rig.model.agent("one").reply(bash("true"));
    rig.model.agent("one").say("the report");
    let last = rig.model.main();
    assert_eq!(last.heard().matches("the report").count(), 1);
    last.say("The conclusion.");
}

#[test]
fn a_one_shot_run_waits_for_its_agents_and_prints_only_the_answer() {
    for (args, input) in [(&["-p", "go"][..], ""), (&[], "piped prompt")] {
        let rig = Rig::new();
        rig.config(json!({ "wake": "never" }));
        let mut pi = start(&rig, args, input);
        drop(pi.stdin.take());
        delegate_and_conclude(&rig);
        let output = pi.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stdout[..], &output.stderr[..]),
            (Some(0), &b"The conclusion.\n"[..], &b""[..])
        );
        assert_eq!(rig.processes(), []);
        rig.wait_for_records("delivered", 1);
    }
}

#[test]
fn json_and_rpc_modes_write_nothing_but_pis_records() {
    for (args, input) in [
        (&["--mode", "json", "go"][..], ""),
        (
            &["--mode", "rpc"],
            "{\"type\":\"prompt\",\"message\":\"go\"}\n",
        ),
    ] {
        let rig = Rig::new();
        let mut pi = start(&rig, args, input);
        let stdin = pi.stdin.take().filter(|_| !input.is_empty());
        let lines = BufReader::new(pi.stdout.take().unwrap()).lines();
        let reader = std::thread::spawn(|| {
            let mut stdin = stdin;
            let records = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
            let concludes = |record: &Value| {
                record["type"] == "message_end" && record.to_string().contains("The conclusion.")
            };
            records
                .filter(concludes)
                .inspect(|_| drop(stdin.take()))
                .count()
        });
        delegate_and_conclude(&rig);
        assert_eq!(
            (reader.join().unwrap(), pi.wait().unwrap().code()),
            (1, Some(0))
        );
    }
}

#[test]
fn a_question_that_nobody_can_answer_is_declined() {
    let rig = Rig::new();
    rig.extension("gate", r#"pi.on("tool_call", async (e, { ui }) => e.toolName === "bash" && { block: true, reason: `answer: ${await ui.confirm("?", "")}` });"#);
    let mut pi = start(&rig, &["-p", "go"], "");
    drop(pi.stdin.take());
    rig.model
        .main()
        .call("Agent", task("one", json!({ "run_in_background": false })));
    rig.model.agent("one").reply(bash("true"));
    assert_eq!(rig.model.agent("one").news(), "answer: false");
    signal(pi.id(), nix::sys::signal::Signal::SIGTERM);
    assert_eq!(pi.wait().unwrap().code(), Some(143));
    assert_eq!(rig.processes(), []);
}

#[test]
fn a_one_shot_run_ends_a_preloaded_process_that_does_not_read_its_input() {
    let rig = Rig::new();
    let mut pi = start(&rig, &["-p", "go"], "");
    drop(pi.stdin.take());
    rig.model
        .main()
        .call("Agent", task("one", json!({ "run_in_background": false })));
    let request = rig.model.agent("one");
    signal(
        rig.process("openai-completions"),
        nix::sys::signal::Signal::SIGSTOP,
    );
    request.say("the report");
    rig.model.main().say("The conclusion.");
    assert_eq!(pi.wait().unwrap().code(), Some(0));
    assert_eq!(rig.processes(), []);
}

#[test]
fn pis_subcommands_and_errors_are_pis_own() {
    let rig = Rig::new();
    for args in [
        &["--version"][..],
        &["list"],
        &["mcp", "--help"],
        &["--list-models"],
        &["-p", "--model", "no/such", "hello"],
    ] {
        let [bare, ours] =
            ["pi", BINARY].map(|program| rig.command(program, args).output().unwrap());
        assert_eq!(ours, bare, "{args:?}");
    }
    let help =
        String::from_utf8(rig.command(BINARY, &["--help"]).output().unwrap().stdout).unwrap();
    has(&help, "--append-system-prompt");
    has(&help, "--max-agents");
}

#[test]
fn a_pi_that_a_bash_tool_starts_is_an_ordinary_pi() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let nested = bash("pi --no-session -p nested < /dev/null");
    for outer in [rig.model.agent("one"), rig.prompt(&term, "again")] {
        outer.reply(nested.clone());
        let inner = rig.model.main();
        assert_eq!(
            (inner.heard(), inner.tools()),
            (
                "nested".into(),
                ["read", "bash", "edit", "write"].map(String::from).into()
            )
        );
    }
}
