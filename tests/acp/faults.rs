//! Agents that misbehave, played by a stand-in.

use super::*;

#[test]
fn an_agent_that_cannot_start_or_that_crashes_fails_with_the_cause_and_leaves_no_process() {
    let rig = with_stand_ins(&["newer", "signed-out", "crashing"]);
    let term = rig.launch(&[]);
    for (backend, causes) in [
        ("gemini", ["there is no `gemini`", "@google/gemini-cli"]),
        ("newer", ["speaks version 2", "only version 1"]),
        ("signed-out", ["needs a sign-in", "Run `stand-in login`"]),
        ("crashing", ["out of memory", "Half of it."]),
    ] {
        let result = run(&rig, &term, backend, json!({}));
        has(&result, "failed");
        for cause in causes.iter() {
            has(&result, cause);
        }
        rig.wait_until_gone("stand-in.ts");
    }
    rig.wait_until_gone("sleep 611");
    has(rig.run("agents log crashing").1, "Half of it.");

    let (code, report) = rig.run("doctor");
    assert_eq!(code, 1);
    has(&report, "✗ ACP        newer: newer speaks version 2");
    has(&report, "signed-out needs a sign-in");
    has(&report, "✓ ACP        crashing: model fast, cannot resume");
    has(&report, "not needed: codex, gemini, opencode");
    rig.wait_until_gone("stand-in.ts");
}

#[test]
fn a_program_that_does_not_speak_the_protocol_is_ended_at_the_start_limit() {
    let rig = Rig::without_spares();
    rig.trust_project();
    let chatty = ["sh", "-c", "echo Welcome; exec sleep 612"];
    rig.config(json!({ "startSeconds": 1, "acpAgents": { "chatty": chatty } }));
    let term = rig.launch(&[]);
    has(run(&rig, &term, "chatty", json!({})), "not ready after 1 s");
    rig.wait_until_gone("sleep 612");
}

#[test]
fn junk_and_unknown_messages_are_passed_over_and_plans_thoughts_and_diffs_are_shown_and_stored() {
    let rig = with_stand_ins(&["noisy"]);
    let term = rig.launch(&[]);
    let result = run(&rig, &term, "noisy", json!({}));
    has(&result, "Refused with -32601.");
    has(&result, "cost unknown");
    assert_eq!(listed(&rig, "noisy")["cost"], Value::Null);
    let check = |term: &Terminal| {
        term.send("/agents\r");
        term.wait_for("→ ✓ noisy");
        term.send("\r");
        let screen = term.wait_for("│ Refused with");
        for shown in ["[>] Read it", "edit a.txt", "-2 two", "+2 2"] {
            has(&screen, shown);
        }
        lacks(screen, "$0.00 ");
        has(rig.run("agents log noisy").1, "A thought.");
        has(rig.run("agents log noisy").1, "$ echo 'a b'\nin pieces");
    };
    check(&term);
    term.send("\t");
    term.quit();

    let term = rig.launch(&["-c"]);
    check(&term);
    term.send("go on\r");
    term.wait_for("noisy cannot resume");
    rig.wait_until_gone("stand-in.ts");
}

#[test]
fn an_agent_that_ignores_a_cancel_is_ended_with_all_that_it_started() {
    let rig = with_stand_ins(&["deaf"]);
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "backend": "deaf" })));
    rig.process("sleep 611");
    term.send(&format!("{DOWN}\rchange course\r"));
    term.wait_for("deaf reads a message only when");
    term.send("\x03");
    let result = rig.model.main().news();
    has(&result, "still working 10 s after its turn was cancelled");
    has(&result, "It ended before reading: \"change course\"");
    rig.wait_until_gone("stand-in.ts");
    rig.wait_until_gone("sleep 611");
}

#[test]
fn options_with_one_name_are_told_apart_and_declining_never_allows() {
    let rig = with_stand_ins(&["asking"]);
    let term = rig.launch(&[]);
    for (name, keys, outcome) in [
        ("one", format!("{DOWN}{DOWN}\r"), r#""optionId":"forever""#),
        ("two", "\x03".into(), r#"{"outcome":"cancelled"}"#),
    ] {
        rig.call(&term, "Agent", task(name, json!({ "backend": "asking" })));
        term.wait_for("1 needs you");
        term.send(&format!("{PREFIX}y"));
        has(term.wait_for("Go (forever)"), "Drop the table");
        term.send(&keys);
        let result = rig.model.main().finish(&term);
        has(&result, outcome);
        assert_eq!(
            result.contains("This was not allowed: Drop the table"),
            name == "two"
        );
    }
}

#[test]
fn a_steer_that_waited_is_not_taken_for_the_answer_to_a_later_question() {
    let rig = with_stand_ins(&["curious"]);
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "backend": "curious" })));
    let at_work = rig.process("sleep 614");
    let send = |text: &str| json!({ "to": "one", "message": text });
    rig.call(&term, "SendMessage", send("go ahead"));
    signal(at_work, nix::sys::signal::Signal::SIGKILL);
    let parent = rig.model.main();
    has(parent.news(), "Question: Drop the table?");
    parent.call("SendMessage", send("keep it"));
    let log = rig.wait_for_records("ended", 1)[0]["tally"]["text"].take();
    has(log.to_string(), "keep it\\n\\ngo ahead");
}

#[test]
fn an_agent_that_forgets_a_cancelled_prompt_is_given_its_role_and_task_again() {
    let rig = with_stand_ins(&["forgetful"]);
    let term = rig.launch(&[]);
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "backend": "forgetful" })),
    );
    term.send(&format!("{DOWN}\r"));
    term.wait_for("│ task one");
    term.send("change course\r");
    term.wait_for("Queued: change course");
    term.send("\x03");
    let result = rig.model.main().news();
    has(&result, "You are a subagent");
    has(&result, "task one  Your work on that was cut short");
}
