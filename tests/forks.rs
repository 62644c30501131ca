//! Agents that start from a copy of the conversation.

use crate::support::*;

fn fork(name: &str, model: &str) -> Value {
    task(name, json!({ "context": "fork", "model": model }))
}

/// Two exchanges, of which `/compact` keeps the second.
fn compacted(rig: &Rig) -> Terminal {
    rig.settings(json!({ "compaction": { "keepRecentTokens": 50 } }));
    let term = rig.launch(&[]);
    rig.prompt(&term, "an old secret").finish(&term);
    rig.prompt(&term, &format!("a recent fact {}", "and more ".repeat(60)))
        .finish(&term);
    term.send("/compact\r");
    term
}

#[test]
fn a_fork_has_the_conversation_with_its_signed_thinking_and_every_open_call_closed() {
    let rig = Rig::new();
    let term = rig.launch(&["--tools", "+grep"]);
    rig.prompt(&term, "the password is swordfish").finish(&term);
    let calls = bash("true")
        .and_call("Agent", fork("same", "big"))
        .and_call(
            "Agent",
            task(
                "other",
                json!({ "context": "fork", "model": "small", "tools": [] }),
            ),
        );
    rig.prompt(&term, "now fork").reply(Reply {
        thinking: "my private reasoning".into(),
        ..calls
    });
    rig.model.main().finish(&term);

    let same = rig.model.agent("same");
    assert_eq!(
        same.texts(&["user"]),
        ["the password is swordfish", "now fork", "task same"]
    );
    assert_eq!(
        same.texts(&["tool"])
            .iter()
            .filter(|result| result.contains("your task is the next message"))
            .count(),
        3
    );
    // This provider signs thinking with the name of the field that it must go back in.
    assert!(
        same.messages()
            .iter()
            .any(|message| message["reasoning_content"] == "my private reasoning")
    );
    assert_eq!(same.tools(), ["read", "bash", "edit", "write", "AskParent"]);

    let other = rig.model.agent("other");
    assert_eq!(
        (&other.body["model"], other.tools().len()),
        (&json!("small"), 0)
    );
    has(other.heard(), "swordfish");

    let id = rig.wait_for_records("agent", 1)[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let session =
        std::fs::read_to_string(&rig.session_files(&format!("agents/{id}.jsonl"))[0]).unwrap();
    let header: Value = serde_json::from_str(session.lines().next().unwrap()).unwrap();
    has(
        std::fs::read_to_string(header["parentSession"].as_str().unwrap()).unwrap(),
        "swordfish",
    );

    term.quit();
    let term = rig.launch(&["-c"]);
    term.send(&format!("{PREFIX}a\r"));
    assert!(term.find("Forked from the main conversation.").1 < term.find("│ task same").1);
    lacks(term.text(), "│ the password");
}

#[test]
fn a_fork_of_a_compacted_conversation_has_the_summary_and_what_was_kept() {
    let rig = Rig::new();
    let term = compacted(&rig);
    rig.model.summary().say("the summary so far");
    term.wait_for("Compacted from");
    rig.call(&term, "Agent", fork("one", "small"));
    let heard = rig.model.agent("one").heard();
    has(&heard, "the summary so far");
    has(&heard, "a recent fact");
    lacks(&heard, "an old secret");
}

#[test]
fn a_fork_of_a_branched_conversation_has_only_the_current_branch() {
    let rig = Rig::new();
    rig.extension(
        "back",
        r#"pi.registerCommand("back", { handler: async (_, ctx) => {
            await ctx.navigateTree(ctx.sessionManager.getBranch().find((e) => e.message?.role === "assistant").id, { summarize: true });
            ctx.ui.notify("went back");
        } });"#,
    );
    let term = rig.launch(&[]);
    rig.prompt(&term, "the trunk").finish(&term);
    rig.prompt(&term, "a dead end").finish(&term);
    term.send("/back\r");
    rig.model.summary().say("what the other branch found");
    term.wait_for("went back");
    rig.call(&term, "Agent", fork("one", "big"));
    let heard = rig.model.agent("one").heard();
    has(&heard, "the trunk");
    has(&heard, "what the other branch found");
    lacks(&heard, "a dead end");
}

#[test]
fn without_a_session_a_fork_lives_in_a_folder_that_goes_when_pi_does() {
    let mut rig = Rig::new();
    let temporary = rig.write("tmp/.keep", "").with_file_name("");
    rig.env
        .insert("TMPDIR".into(), temporary.display().to_string());
    let folders = || {
        temporary
            .read_dir()
            .unwrap()
            .filter(|entry| entry.as_ref().unwrap().path().join("agents").exists())
            .count()
    };
    let term = rig.launch(&["--no-session"]);
    rig.prompt(&term, "remember me")
        .call("Agent", fork("one", "big"));
    rig.model.main().finish(&term);
    has(rig.model.agent("one").heard(), "remember me");
    assert_eq!(folders(), 1);
    term.quit();
    assert_eq!((folders(), rig.session_files(".jsonl").len()), (0, 0));
}

#[track_caller]
fn assert_refused(rig: &Rig, result: &str, reason: &str) {
    has(result, "status=\"failed\"");
    has(result, reason);
    assert_eq!(rig.wait_for_records("ended", 1)[0]["tally"]["attempts"], 0);
}

#[test]
fn a_fork_that_does_not_fit_is_a_failed_agent_that_cannot_be_resumed() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.prompt(&term, "go").reply(Reply {
        prompt_tokens: Some(46_000),
        ..Reply::default().and_call("Agent", fork("one", "small"))
    });
    assert_refused(
        &rig,
        &rig.model.main().finish(&term),
        "more than 90% of the 50k that test/small can take",
    );
    has(
        rig.call(
            &term,
            "SendMessage",
            json!({ "to": "one", "message": "anyway" }),
        ),
        "one cannot run, so start a new agent instead",
    );
    term.send("/agents\r");
    term.wait_for("✗ one");
}

#[test]
fn a_conversation_compacted_by_an_extension_forks_only_onto_its_own_model() {
    let rig = Rig::new();
    rig.extension(
        "compactor",
        r#"pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }) =>
            ({ compaction: { summary: "an opaque checkpoint", firstKeptEntryId, tokensBefore } }));"#,
    );
    let term = compacted(&rig);
    term.wait_for("Compacted from");
    assert_refused(
        &rig,
        &rig.call(&term, "Agent", fork("one", "small")),
        "an extension compacted this conversation",
    );
    rig.call(&term, "Agent", fork("two", "big"));
    has(rig.model.agent("two").heard(), "an opaque checkpoint");
}

#[test]
fn an_empty_conversation_cannot_be_forked() {
    let rig = Rig::new();
    rig.extension(
        "forget",
        r#"pi.on("tool_call", (_, ctx) => { ctx.sessionManager.resetLeaf(); });"#,
    );
    let term = rig.launch(&[]);
    rig.prompt(&term, "go").call("Agent", fork("one", "big"));
    let ended = rig.wait_for_records("ended", 1);
    has(
        ended[0]["ending"]["error"].as_str().unwrap(),
        "nothing to fork yet",
    );
}
