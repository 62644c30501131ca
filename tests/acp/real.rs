//! The real opencode and Claude's real ACP adapter, on the scripted model.

use super::*;

#[test]
#[ignore = "needs bubblewrap"]
fn opencode_gets_a_chosen_model_and_mode_and_a_model_without_a_price_has_an_unknown_cost() {
    let mut rig = Rig::without_spares();
    rig.add_opencode(json!({}));
    rig.saved("planner", "backend: opencode\npermissionMode: plan");
    let term = rig.launch(&[]);
    let chosen = json!({ "agent": "planner", "model": "mock/unpriced", "thinking": "high" });
    let turn = rig.foreground(&term, "one", chosen);
    assert_eq!(
        (&turn.body["model"], &turn.body["reasoning_effort"]),
        (&json!("unpriced"), &json!("high"))
    );
    has(turn.heard().to_lowercase(), "plan mode");
    has(
        turn.heard().split_once("task one").unwrap().0,
        "You are the planner.",
    );
    turn.say("A plan.");
    has(rig.model.main().finish(&term), "cost unknown");
    assert_eq!(listed(&rig, "one")["model"], "opencode/mock/unpriced");
    has(
        run(&rig, &term, "opencode", json!({ "model": "mock/x" })),
        "It has: mock/kid, mock/unpriced.",
    );
    has(
        rig.run("doctor").1,
        "opencode: OpenCode 1.19.5, model mock/kid, resumes",
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn opencode_shows_an_edit_before_it_is_allowed_asks_its_parent_and_counts_each_cost_once() {
    let mut rig = Rig::without_spares();
    rig.add_opencode(json!({ "edit": "ask" }));
    rig.config(json!({ "idleTtlSeconds": 0 }));
    let file = rig.write("project/a.txt", "one\ntwo\n");
    let term = rig.launch(&[]);
    let priced = |reply| Reply {
        prompt_tokens: Some(1_000),
        ..reply
    };
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "backend": "opencode" })),
    );
    let edit = json!({ "filePath": file, "oldString": "two", "newString": "2" });
    (rig.model.agent("one")).reply(priced(Reply::default().and_call("edit", edit)));
    term.wait_for("1 needs you");
    term.send(&format!("{PREFIX}y"));
    has(term.wait_for("Always allow"), "+2 2");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "one\ntwo\n");
    term.send(&format!("{DOWN}\r"));
    let question = Reply::say("ASK PARENT: Which colour?\nOPTION: red");
    rig.model.agent("one").reply(priced(question));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "one\n2\n");

    let parent = rig.model.main();
    has(parent.news(), "Question: Which colour?\n- red");
    let send = |text: &str| json!({ "to": "one", "message": text, "wait": true });
    parent.call("SendMessage", send("teal"));
    let answered = rig.model.agent("one");
    has(answered.news(), "teal");
    answered.reply(priced(Reply::say("It is teal.")));
    let parent = rig.model.main();
    has(parent.news(), "$0.030");

    rig.wait_until_gone("opencode acp");
    parent.call("SendMessage", send("more"));
    rig.model.agent("one").reply(priced(Reply::say("More.")));
    has(rig.model.main().news(), "$0.010");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_second_agent_gets_its_role_as_a_system_prompt_asks_for_permission_and_is_steered_in_its_turn()
{
    let mut rig = Rig::with_claude();
    rig.add_claude_adapter();
    rig.config(json!({ "acpAgents": { "adapter": "claude-agent-acp" } }));
    rig.saved("careful", "backend: adapter\npermissionMode: default");
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "agent": "careful" })));
    let first = rig.model.agent("one");
    has(first.system(), "You are the careful.");
    lacks(first.heard(), "You are the careful.");
    let steer = json!({ "to": "one", "message": "look left" });
    rig.call(&term, "SendMessage", steer);
    first.reply(bash("touch allowed"));
    term.wait_for("1 needs you");
    term.send(&format!("{PREFIX}y"));
    term.wait_for("$ touch allowed");
    assert!(!rig.project.join("allowed").exists());
    term.send(&format!("{DOWN}\r"));
    let steered = (rig.model).next("the steer", |turn| {
        turn.is_agent() && turn.heard().contains("look left")
    });
    assert!(rig.project.join("allowed").exists());
    steered.say("the report");
    has(rig.model.main().finish(&term), "the report");
    assert_eq!(rig.run("agents log one").1.matches("look left").count(), 1);
    assert!(listed(&rig, "one")["cost"].as_f64().unwrap() > 0.0);
    term.quit();
    rig.wait_until_gone("claude-agent");
}

#[test]
#[ignore = "needs bubblewrap"]
fn opencode_starts_no_subagent_whose_permission_request_nobody_would_see() {
    let mut rig = Rig::without_spares();
    rig.add_opencode(json!({ "bash": "ask" }));
    let term = rig.launch(&[]);
    let opencode = || json!({ "backend": "opencode" });
    let turn = rig.foreground(&term, "one", opencode());
    assert!(!turn.tools().contains(&"task".into()));
    turn.say("Done.");
    rig.model.main().finish(&term);

    let allowed = json!({ "agent": { "build": { "permission": { "task": "allow" } } } });
    rig.write(".config/opencode/opencode.json", allowed.to_string());
    let subtask = json!({ "description": "look", "prompt": "look", "subagent_type": "general" });
    (rig.foreground(&term, "two", opencode())).call("task", subtask);
    let next = rig.model.agent("two");
    has(next.news(), "depth limit");
    next.say("I looked myself.");
    has(rig.model.main().news(), "I looked myself.");
}

#[test]
#[ignore = "needs bubblewrap"]
fn gemini_fails_if_every_try_breaks_off_and_not_if_a_retry_works() {
    let mut rig = Rig::without_spares();
    rig.add_gemini();
    let term = rig.launch(&[]);
    let broken = || Reply {
        finish: Some(""),
        ..Reply::say("Half of")
    };
    let gemini = || json!({ "backend": "gemini" });
    rig.foreground(&term, "one", gemini()).reply(broken());
    rig.model.agent("one").say("All of it.");
    rig.model.main().finish(&term);
    assert_eq!(listed(&rig, "one")["status"], "done");

    let mut turn = rig.foreground(&term, "two", gemini());
    while turn.is_agent() {
        turn.reply(broken());
        turn = rig.model.next("a retry, or the main Pi", |_| true);
    }
    has(turn.news(), "gemini failed: its model's answer broke off");
}

#[test]
#[ignore = "needs bubblewrap"]
fn claudes_adapter_fails_with_the_reason_of_its_provider_or_of_a_hook() {
    let mut rig = Rig::with_claude();
    rig.add_claude_adapter();
    rig.config(json!({ "acpAgents": { "adapter": "claude-agent-acp" } }));
    let term = rig.launch(&[]);
    let turn = rig.foreground(&term, "one", json!({ "backend": "adapter" }));
    turn.reply(Reply {
        http_error: Some(500),
        ..Reply::say("out of order")
    });
    has(rig.model.main().finish(&term), "out of order");
    assert_eq!(listed(&rig, "one")["status"], "failed");

    let hook = json!({ "type": "command", "command": "echo not today >&2; exit 2" });
    let settings = json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [hook] }] } });
    rig.write(".claude/settings.json", settings.to_string());
    has(run(&rig, &term, "adapter", json!({})), "not today");
    assert_eq!(listed(&rig, "adapter")["status"], "failed");
}
