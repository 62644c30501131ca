//! The real `codex-acp` keeps to the user's Codex settings, and its failures are reported.

use super::*;

const READ_ONLY: &str = r#"sandbox_mode = "read-only""#;

fn with_codex(settings: &str) -> Rig {
    let mut rig = Rig::without_spares();
    rig.add_codex(settings);
    rig
}

/// Has the agent run a command and end. Returns what the command printed.
fn run_command(rig: &Rig, term: &Terminal, name: &str, turn: Turn, command: &str) -> String {
    turn.reply(bash(&format!("{command}; echo ran $((6 * 7))")));
    let next = rig.model.agent(name);
    has(next.news(), "ran 42");
    next.say("Done.");
    rig.model.main().finish(term);
    next.news()
}

fn can_write(rig: &Rig, term: &Terminal, name: &str, more: Value) -> bool {
    let turn = rig.foreground(term, name, more);
    run_command(rig, term, name, turn, &format!("touch {name}"));
    rig.project.join(name).exists()
}

#[test]
#[ignore = "needs bubblewrap"]
fn read_only_holds_from_the_next_process_on_unless_the_users_agent_file_names_a_mode() {
    let rig = with_codex("");
    rig.config(json!({ "idleTtlSeconds": 0 }));
    rig.saved("writer", "backend: codex\npermissionMode: workspace-write");
    let term = rig.launch(&[]);
    assert!(can_write(&rig, &term, "one", json!({ "backend": "codex" })));

    rig.wait_until_gone("codex");
    rig.codex_config(".codex", READ_ONLY);
    let more = json!({ "to": "one", "message": "more", "wait": true });
    rig.prompt(&term, "go").call("SendMessage", more);
    run_command(&rig, &term, "one", rig.model.agent("one"), "touch resumed");
    assert!(!rig.project.join("resumed").exists());
    assert!(!can_write(
        &rig,
        &term,
        "two",
        json!({ "backend": "codex" })
    ));
    assert!(can_write(
        &rig,
        &term,
        "three",
        json!({ "agent": "writer" })
    ));
}

#[test]
#[ignore = "needs bubblewrap"]
fn read_only_holds_from_codex_home_from_the_environment_and_from_a_trusted_project() {
    let mut rig = with_codex("");
    rig.codex_config("other", READ_ONLY);
    let home = format!("CODEX_HOME={}/other", rig.home.display());
    let agents = json!({
        "home": ["env", home, "codex-acp"],
        "word": ["env", r#"CODEX_CONFIG={"sandbox_mode":"read-only"}"#, "codex-acp"],
        "mode": ["env", "INITIAL_AGENT_MODE=read-only", "codex-acp"],
    });
    rig.config(json!({ "acpAgents": agents }));
    let term = rig.launch(&["-a"]);
    for name in ["home", "word", "mode"] {
        assert!(!can_write(&rig, &term, name, json!({ "backend": name })));
    }
    let file = rig.write("project/.codex/config.toml", READ_ONLY);
    assert!(!can_write(
        &rig,
        &term,
        "own",
        json!({ "backend": "codex" })
    ));
    term.quit();

    std::fs::remove_file(file).unwrap();
    let overrides = json!({ "sandbox_mode": "read-only" }).to_string();
    rig.env.insert("CODEX_CONFIG".into(), overrides);
    let term = rig.launch(&[]);
    assert!(!can_write(
        &rig,
        &term,
        "env",
        json!({ "backend": "codex" })
    ));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_mode_holds_after_an_interrupt() {
    let rig = with_codex("");
    rig.saved("reader", "backend: codex\npermissionMode: read-only");
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "agent": "reader" })));
    rig.model.agent("one").reply(bash("sleep 615"));
    rig.process("sleep 615");
    term.send(&format!("{DOWN}\rchange course\r"));
    term.wait_for("Queued: change course");
    term.send("\x03");
    let turn = rig.model.agent("one");
    turn.reply(bash("touch made"));
    has(rig.model.agent("one").news(), "Read-only file system");
    let log = rig.run("agents log one").1;
    assert_eq!(log.matches("change course").count(), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_permission_profile_holds() {
    let rig = with_codex(
        r#"default_permissions = "mine"
permissions.mine.filesystem = { ":root" = "read", "~/project/secret" = "deny" }"#,
    );
    rig.write("project/secret", "the password");
    let term = rig.launch(&[]);
    let turn = rig.foreground(&term, "one", json!({ "backend": "codex" }));
    let printed = run_command(&rig, &term, "one", turn, "cat secret; touch made");
    lacks(printed, "the password");
    assert!(!rig.project.join("made").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_restriction_that_cannot_be_read_or_applied_stops_the_agent() {
    let rig = with_codex("");
    rig.script("bin/hidden", "exec codex-acp");
    rig.config(json!({ "acpAgents": { "hidden": "hidden" } }));
    let term = rig.launch(&["-a"]);
    has(run(&rig, &term, "hidden", json!({})), "runs codex-acp");
    let distrust = format!("projects.{:?}.trust_level = \"untrusted\"", rig.project);
    for (settings, reason) in [
        ("sandbox_mode = \"read", "config.toml:7"),
        ("approval_policy = \"untrusted\"", "\"untrusted\""),
        ("profile = \"a\"\nprofiles.a = {}", "profile = \"a\""),
        ("sandbox_workspace_write.exclude_slash_tmp = true", "_tmp"),
        (&distrust, "as untrusted"),
    ] {
        rig.codex_config(".codex", settings);
        let result = run(&rig, &term, "codex", json!({}));
        has(&result, "Codex was not started");
        has(&result, reason);
    }
    rig.wait_until_gone("codex");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_providers_failure_fails_the_run_with_its_reason_and_a_follow_up_still_works() {
    let rig = with_codex("");
    let term = rig.launch(&[]);
    let refused = |status| Reply {
        http_error: Some(status),
        ..Reply::say("out of order")
    };
    let cut_off = Reply {
        finish: Some("max_output_tokens"),
        ..Reply::say("Half of")
    };
    for (name, reply, reason) in [
        ("one", refused(400), "out of order"),
        ("two", refused(403), "403"),
        ("three", cut_off, "max_output_tokens"),
    ] {
        let turn = rig.foreground(&term, name, json!({ "backend": "codex" }));
        turn.reply(reply);
        let result = rig.model.main().finish(&term);
        has(
            result.split_once("codex failed: ").expect(&result).1,
            reason,
        );
        assert_eq!(listed(&rig, name)["status"], "failed");
    }
    let more = json!({ "to": "three", "message": "more", "wait": true });
    rig.prompt(&term, "go").call("SendMessage", more);
    rig.model.agent("three").say("All of it.");
    lacks(rig.model.main().finish(&term), "failed");
    has(rig.run("doctor").1, "codex-acp 2.13.0");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_subagent_of_codex_keeps_the_mode_and_its_permission_request_reaches_the_user() {
    let rig = with_codex(READ_ONLY);
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "backend": "codex" })));
    let spawn = json!({ "message": "the subtask" });
    (rig.model.agent("one")).call("multi_agent_v1.spawn_agent", spawn);
    let subagent = || (rig.model).next("the subagent", |turn| turn.heard().contains("the subtask"));
    subagent().reply(bash("touch made"));
    let turn = subagent();
    has(turn.news(), "Read-only file system");
    let call = json!({ "command": "touch made", "sandbox_permissions": "require_escalated" });
    turn.call("bash", call);
    term.wait_for("1 needs you");
    term.send(&format!("{PREFIX}y"));
    has(term.wait_for("Yes, proceed"), "touch made");
}
