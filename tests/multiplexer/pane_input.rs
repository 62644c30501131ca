//! An agent's pane takes what Pi's prompt takes.

use super::*;

#[test]
fn a_command_runs_in_the_agents_directory_and_its_output_goes_with_the_next_message() {
    let rig = home();
    rig.write("project/sub/here.txt", "found");
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({ "cwd": "sub" }))
        .say("done");
    rig.model.main().finish(&term);
    command(&term, "a\r!tr a-z A-Z < here.txt\r", "Took");
    press(&term, "!!echo private; sleep 904\r", "does not see it");
    rig.process("sleep 904");
    press(&term, "\x03", "was cancelled");
    rig.wait_until_gone("sleep 904");
    assert_eq!(rig.model.unanswered(), [""; 0]);

    term.send("what now\r");
    let heard = rig.model.agent("one").news();
    assert!(
        heard.contains("FOUND") && heard.ends_with("what now") && !heard.contains("private"),
        "{heard}"
    );
}

#[test]
fn the_model_and_thinking_level_change_for_that_agent_alone_and_outlast_a_restart() {
    let rig = home();
    let settings = || std::fs::read(rig.home.join(".pi/agent/settings.json")).unwrap();
    let (before, term) = (settings(), rig.launch(&[]));
    rig.delegate(&term, &["one"]);
    let first = rig.model.agent("one");
    command(&term, "a\r/model\r", "The model is test/big.");
    press(&term, "/model nonesuch\r", "\"nonesuch\"");
    term.wait_for("/model nonesuch");
    press(&term, "\x03/thinking loud\r", "/thinking takes off");
    term.wait_for("/thinking loud");
    term.send("\x03");
    press(&term, "/model small\r", "Model: test/small");
    press(&term, "/thinking high\r", "thinking high");
    first.reply(bash("sleep 0.5"));
    let choice = |turn: &Turn| json!([turn.body["model"], turn.body["reasoning_effort"]]);
    let second = rig.model.agent("one");
    assert_eq!(choice(&second), json!(["small", "high"]));
    second.say("done");
    press(&term, "\t", "1/1 completed");
    term.quit();

    let term = rig.launch(&["-c"]);
    command(&term, "a\rmore\r\t", "more");
    assert_eq!(choice(&rig.model.agent("one")), json!(["small", "high"]));
    assert_eq!(rig.prompt(&term, "hello").body["model"], "big");
    assert_eq!(settings(), before);
}

#[test]
fn compacting_an_agent_without_a_process_is_no_run_and_a_follow_up_waits_for_it() {
    let rig = home();
    rig.config(json!({ "wake": "never", "idleTtlSeconds": 0 }));
    rig.settings(json!({ "compaction": { "keepRecentTokens": 1 } }));
    let term = rig.launch(&[]);
    open_finished(&rig, &term, "one", "a long answer");
    term.send("/compact keep the names\r");
    let summary = rig.model.summary();
    press(&term, "/compact\r", "one is compacting already");
    assert_eq!(rig.wait_for_records("run", 1).len(), 1);
    // The refused command is back in the draft.
    term.send("\x03task one goes on\r");
    press(&term, "/compact\r", "one is at work");
    summary.say("the summary");
    let next = rig.model.agent("one");
    has(next.heard(), "the summary");
    term.wait_for("[compaction]");
}

#[test]
fn another_command_is_sent_as_text_only_after_a_yes_and_history_brings_it_back() {
    let rig = home();
    let term = rig.launch(&[]);
    open_finished(&rig, &term, "one", "done");
    press(&term, "/tree\r", "/tree is not a command in this pane");
    term.send(ESC);
    term.wait_without("is not a command");
    assert_eq!(rig.model.unanswered(), [""; 0]);
    term.send(" view\r\r");
    let sent = rig.model.agent("one");
    assert_eq!(sent.news().trim(), "/tree view");
    sent.say("seen");
    term.wait_for("seen");

    term.send(&format!("my draft{UP}{UP}{UP}{DOWN}{DOWN} too\r"));
    let sent = rig.model.agent("one");
    assert_eq!(sent.news(), "my draft too");
    sent.say("noted");
    term.wait_for("noted");
    term.send(&format!("{UP}{UP}{UP}{UP} again\r"));
    assert_eq!(rig.model.agent("one").news(), "task one again");
}

#[test]
fn completion_the_editor_and_copying_are_on_the_users_pi_bindings() {
    let rig = home();
    rig.git("project", "init -q");
    for file in [".gitignore", "src/pay ments.ts", "build/payments.js"] {
        rig.write(&format!("project/{file}"), "build\n");
    }
    let editor = rig.script(
        "editor",
        r#"echo editing; read word; echo " $word" >> "$1"; test "$word" != fail"#,
    );
    rig.settings(json!({ "externalEditor": editor }));
    rig.write(
        ".pi/agent/keybindings.json",
        r#"{ "app.editor.external": "ctrl+q", "app.message.copy": "alt+c" }"#,
    );
    let term = rig.launch(&[]);
    open_finished(&rig, &term, "one", "the answer");
    term.send("\x1bc");
    term.wait_for_output("\x1b]52;c;dGhlIGFuc3dlcg==\x07");

    lacks(
        press(&term, "read @pay", "→ \"src/pay ments.ts\""),
        "payments.js",
    );
    press(&term, "\t\x11", "editing");
    press(&term, "fail\r", "The draft is as it was");
    press(&term, "\x11", "editing");
    term.send("closely\r");
    term.wait_for("ts\"  closely");
    term.send("\r");
    assert_eq!(
        rig.model.agent("one").news(),
        "read @\"src/pay ments.ts\"  closely"
    );
}

#[test]
fn a_model_that_the_agents_process_lacks_leaves_it_on_its_own() {
    let rig = home();
    let provider = json!({ "baseUrl": rig.model.url, "api": "openai-completions", "apiKey": "made-up", "models": [
        { "id": "private", "name": "private", "reasoning": false, "input": ["text"], "contextWindow": 50_000, "maxTokens": 1_000,
          "cost": { "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0 } }] });
    rig.extension(
        "provider",
        &format!("if (!process.env.PI_SUBAGENT_CHILD) pi.registerProvider('mine', {provider});"),
    );
    let term = rig.launch(&[]);
    open_finished(&rig, &term, "one", "done");
    press(&term, "/model mine/private\r", "The agent keeps its model");
    assert_eq!(rig.wait_for_records("model", 2)[1]["model"]["id"], "big");
    term.wait_for("one · big");
}

#[test]
fn a_message_that_was_not_read_comes_back_without_the_output_which_goes_with_the_next() {
    let rig = home();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let _turn = rig.model.agent("one");
    command(&term, "a\r!echo $((6 * 7))x\r", "Took");
    for args in ["agents send one unread", "agents stop one"] {
        assert_eq!(rig.run(args).0, 0);
    }
    term.wait_until("the draft", |screen| {
        let mut rows = screen
            .lines()
            .map(|row| row.rsplit('│').next().unwrap().trim());
        screen.contains("Not read") && rows.any(|row| row.ends_with("unread") && row.len() < 12)
    });
    term.send("\x03");
    assert_eq!(rig.run("agents send one again").0, 0);
    let news = rig.model.agent("one").news();
    assert_eq!(news.matches("42x").count(), 1, "{news}");
}
