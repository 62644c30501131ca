//! The command that checks an agent's work when it has answered.

use super::*;

#[test]
fn the_configs_command_checks_only_changed_worktrees_and_a_saved_agents_checks_every_run() {
    let rig = home_with(CLONE);
    configure(&rig, json!({ "verify": "echo the config" }));
    rig.saved("own", "verify: echo its own");
    rig.saved("off", "verify: false");
    let term = rig.launch(&[]);
    for (name, agent, in_worktree, command, output) in [
        ("changed", "", true, "touch new", json!("the config")),
        ("same", "", true, "true", Value::Null),
        ("here", "", false, "touch new", Value::Null),
        ("own", "own", false, "true", json!("its own")),
        ("off", "off", true, "touch new", Value::Null),
    ] {
        let worktree = json!({ "branch": in_worktree.then_some(name) });
        rig.foreground(&term, name, json!({ "agent": agent, "worktree": worktree }))
            .reply(bash(command));
        rig.model.agent(name).say("done");
        assert_eq!(
            rig.model.main().finish(&term).contains("Verify passed"),
            !output.is_null()
        );
        assert_eq!(result_of(&rig, name)["verify"]["output"], output, "{name}");
    }
}

#[test]
fn a_verify_that_hangs_or_floods_sends_the_agent_back_and_then_fails_the_run_with_its_text() {
    let rig = home_with(CLONE);
    let verify = "cat; sleep 987 & yes | head -c 200000000; echo the end; test ! -e hang || sleep 987; exit 1";
    configure(&rig, json!({ "verify": verify, "verifySeconds": 5 }));
    let _term = rig.launch(&[]);
    start(&rig, "one");
    play(&rig, "one", "touch hang");
    let back = rig.model.agent("one");
    has(back.news(), "did not finish in 5 s");
    back.reply(bash("mv hang other"));
    rig.model.agent("one").say("second report");
    let back = rig.model.agent("one");
    assert!(back.news().len() < 4_000 && back.news().ends_with("y\nthe end"));
    back.say("last report");
    let result = result_of(&rig, "one");
    assert_eq!(
        json!([
            result["status"],
            result["result"],
            result["verify"]["rounds"]
        ]),
        json!(["failed", "last report", 2])
    );
    assert_eq!(rig.wait_for_records("ended", 1).len(), 1);
    rig.wait_until_gone("sleep 987");
}

#[test]
fn a_stop_a_quit_or_a_crash_during_verify_ends_the_command_and_keeps_the_answer() {
    for interruption in ["stop", "quit", "crash"] {
        let rig = home_with(CLONE);
        configure(&rig, json!({ "verify": "sleep 987" }));
        let term = rig.launch(&[]);
        rig.prompt(&term, "hello").finish(&term);
        start(&rig, "one");
        play(&rig, "one", "touch new");
        rig.process("sleep 987");
        rig.wait_for_records("answered", 1);
        let term = interrupt(&rig, term, interruption, "sleep 987");
        let result = result_of(&rig, "one");
        assert_eq!(
            json!([result["status"], result["result"]]),
            json!(["stopped", "the report of one"]),
            "{}",
            term.text()
        );
        has(rig.run("agents changes --json").1, "\"verify\": null");
    }
}

#[test]
fn a_steer_during_verify_ends_the_command_and_a_structured_answer_is_given_again() {
    let rig = home_with(CLONE);
    rig.saved("checked", "verify: test -e ~/gate || sleep 987");
    let term = rig.launch(&[]);
    let submit =
        |turn: Turn, count: u32| turn.call("submit_result", json!({ "value": { "count": count } }));
    submit(
        rig.foreground(
            &term,
            "one",
            json!({ "agent": "checked", "output_schema": { "type": "object" } }),
        ),
        1,
    );
    rig.process("sleep 987");
    rig.run("agents send one recount");
    let steered = rig.model.agent("one");
    has(steered.news(), "recount");
    rig.wait_until_gone("sleep 987");
    open_gate(&rig);
    submit(steered, 2);
    has(rig.model.main().finish(&term), "{\"count\":2}");
}

#[test]
fn work_that_has_changed_since_it_passed_is_verified_again_when_it_lands() {
    let rig = home_with(CLONE);
    configure(&rig, json!({ "verify": "! grep -r broken app" }));
    let term = rig.launch(&[]);
    first_run(&rig, &term, "echo own >> app/a.txt");
    press(&term, DOWN, "verify passed");
    rig.write("worktrees/x/app/mine.txt", "broken\n");
    press(&term, "d", "changed since verify");
    press(&term, "L", "Land x in main?");
    press(&term, "s", "y land it all the same");
    press(&term, &format!("{ESC}V"), "verify failed");
    term.wait_for("app/mine.txt:broken");
    let (code, printed) = rig.run("agents land one");
    assert_eq!(code, 1);
    has(printed, "Add --force");

    rig.write("worktrees/x/app/mine.txt", "mended\n");
    press(&term, "V", "Verify passed.");
    press(&term, "L", "Land x in main?");
    press(&term, "s", "Landed x in main");
}

#[test]
fn an_agent_that_takes_back_its_failing_change_is_verified_again() {
    let rig = home_with(CLONE);
    configure(&rig, json!({ "verify": "test ! -e bad" }));
    let _term = rig.launch(&[]);
    start(&rig, "one");
    play(&rig, "one", "touch bad");
    play(&rig, "one", "rm bad");
    assert_eq!(result_of(&rig, "one")["verify"]["passed"], true);
}

#[test]
fn a_worktree_that_is_to_be_cleaned_up_stays_if_its_setup_fails() {
    let rig = home_with(CLONE);
    configure(&rig, json!({ "setup": "exit 1" }));
    let term = rig.launch(&[]);
    let worktree =
        json!({ "worktree": { "branch": "x", "cleanup": true }, "run_in_background": false });
    has(
        rig.call(&term, "Agent", task("one", worktree)),
        "stays for inspection",
    );
    term.send(&format!("{PREFIX}ar"));
    term.wait_for("Retry one in the same worktree?");
    term.send(ESC);
    term.wait_without("in the same worktree?");
    term.send(ESC);
    term.wait_without("r retry");
    term.quit();
    assert_eq!(rig.sh("project", "git worktree list | wc -l"), "2");
}

#[test]
fn a_steer_is_named_if_the_run_ends_while_it_is_on_its_way_as_a_prompt() {
    let rig = home_with(CLONE);
    configure(&rig, json!({ "verify": GATE }));
    rig.extension(
        "crash",
        r#"pi.on("input", ({ text }) => { if (text === "fatal") process.exit(7); });"#,
    );
    let _term = rig.launch(&[]);
    start(&rig, "one");
    play(&rig, "one", "touch new");
    wait_at_gate(&rig);
    assert_eq!(rig.run("agents send one fatal").0, 0);
    let result = result_of(&rig, "one");
    assert_eq!(result["status"], "failed");
    has(
        result["notes"].to_string(),
        r#"It ended before reading: \"fatal\""#,
    );
}
