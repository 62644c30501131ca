//! Results reach the main model exactly once, and wake it only when they should.

use crate::support::*;

#[test]
fn three_background_agents_run_at_once_and_each_result_arrives_once() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    assert_eq!(
        rig.delegate(&term, &["one", "two", "three"])
            .matches("running in the background")
            .count(),
        3
    );
    let [one, two, three] = ["one", "two", "three"].map(|name| rig.model.agent(name));
    term.wait_for("Agents | 0/3 completed");

    one.say("**first** report");
    let woken = rig.model.main();
    has(woken.news(), "**first** report");
    term.wait_for("1/3 completed");
    term.wait_for(" first report");

    // These two end while the model is busy, and so share its next request.
    two.say("second report");
    three.say("third report");
    term.wait_for("3/3 completed");
    rig.wait_for_records("ended", 3);
    woken.reply(bash("true"));
    let news = rig.model.main().finish(&term);
    has(&news, "second report");
    has(&news, "third report");

    let heard = rig.prompt(&term, "anything else?").heard();
    for report in ["**first** report", "second report", "third report"] {
        assert_eq!(heard.matches(report).count(), 1, "{heard}");
    }
    assert_eq!(rig.wait_for_records("delivered", 3).len(), 3);
}

#[test]
fn esc_stops_a_foreground_agent_and_spares_a_background_one() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["back"]);
    let back = rig.model.agent("back");
    rig.prompt(&term, "wait for one").call(
        "Agent",
        task("front", json!({ "run_in_background": false })),
    );
    rig.model.agent("front").reply(bash("sleep 601"));
    rig.process("sleep 601");
    term.wait_for("$ sleep 601");

    term.send(ESC);
    term.wait_for("1 stopped");
    rig.wait_until_gone("sleep 601");
    back.say("background report");
    term.wait_for("background report");

    // It was delivered without waking the model, so the next request is the user's.
    let next = rig.prompt(&term, "and now?");
    has(next.news(), "and now?");
    assert_eq!(next.heard().matches("background report").count(), 1);
    assert_eq!(next.heard().matches("status=\"stopped\"").count(), 1);
}

#[test]
fn a_result_that_waits_for_a_boundary_survives_esc() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let _never_answered = rig.prompt(&term, "think long");
    rig.model.agent("one").say("the report");
    term.wait_for("1/1 completed");
    term.send(ESC);
    term.wait_for("the report");
    assert_eq!(
        rig.prompt(&term, "again")
            .heard()
            .matches("the report")
            .count(),
        1
    );
}

#[test]
fn a_foreground_row_shows_live_calls_and_then_a_collapsible_report() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.prompt(&term, "go")
        .call("Agent", task("one", json!({ "run_in_background": false })));
    rig.model.agent("one").reply(bash("echo hello"));
    let last = rig.model.agent("one");
    term.wait_for("$ echo hello");
    last.say(
        &(1..=9)
            .map(|number| format!("Paragraph {number} \x1b]0;title\x07.\n\n"))
            .collect::<String>(),
    );
    has(rig.model.main().finish(&term), "Paragraph 9");
    lacks(term.wait_for("more lines, ctrl+o to expand"), "Paragraph 5");
    term.send("\x0f");
    term.wait_for("Paragraph 9 ␛]0;title␇.");
    assert_eq!(
        rig.prompt(&term, "more")
            .heard()
            .matches("Paragraph 9")
            .count(),
        1
    );
}

#[test]
fn agents_go_on_through_a_reload() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let agent = rig.model.agent("one");
    term.send("/reload\r");
    term.wait_for("Reloaded");
    agent.say("after the reload");
    assert_eq!(
        rig.model.main().heard().matches("after the reload").count(),
        1
    );
}

#[test]
fn a_new_conversation_asks_first_and_gets_nothing_from_the_old_one() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    rig.model.agent("one").reply(bash("sleep 602"));
    rig.process("sleep 602");
    term.send("/new\r");
    term.wait_for("An agent is still working");
    term.send("\r");
    term.wait_for("New session started");
    rig.wait_until_gone("sleep 602");
    assert_eq!(
        rig.wait_for_records("ended", 1)[0]["ending"]["cause"],
        "closed"
    );
    assert_eq!(rig.prompt(&term, "hello").heard(), "hello");
}

#[test]
fn the_queue_is_first_in_first_out_and_a_message_adds_to_a_queued_task() {
    let rig = Rig::without_spares();
    let term = rig.launch(&["--max-agents", "1"]);
    has(
        rig.delegate(&term, &["one", "two", "three"]),
        "queued until a slot is free",
    );
    let first = rig.model.agent("one");
    term.wait_for("2 queued");
    has(
        rig.call(
            &term,
            "SendMessage",
            json!({ "to": "two", "message": "and this" }),
        ),
        "Added to the task of queued agent two",
    );
    assert!(rig.model.unanswered().is_empty());
    first.say("done");
    assert_eq!(
        rig.model.next("any agent", |turn| turn.is_agent()).news(),
        "task two\n\nand this"
    );
}

#[test]
fn a_result_during_a_compaction_arrives_after_it_whether_it_succeeds_or_not() {
    for summary in [
        Reply::say("the gist"),
        Reply {
            http_error: Some(400),
            ..Reply::say("no")
        },
    ] {
        let rig = Rig::without_spares();
        rig.settings(json!({ "compaction": { "keepRecentTokens": 50 } }));
        let term = rig.launch(&[]);
        rig.delegate(&term, &["one"]);
        let _interrupted = rig.prompt(&term, &"think long ".repeat(50));
        term.send("/compact\r");
        let compaction = rig.model.summary();
        rig.model.agent("one").say("the report");
        term.wait_for("1/1 completed");
        assert!(rig.model.unanswered().is_empty());
        compaction.reply(summary);
        assert_eq!(rig.model.main().heard().matches("the report").count(), 1);
    }
}
