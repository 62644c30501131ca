//! The drawer with many agents.

use super::*;

fn fail(turn: &Turn) {
    turn.reply(Reply {
        http_error: Some(400),
        ..Reply::say("no such luck")
    });
}

fn statuses(rig: &Rig, wanted: &str) -> Vec<String> {
    let all: Vec<Value> = serde_json::from_str(&rig.run("agents list --json").1).unwrap();
    let with_it = all.iter().filter(|agent| agent["status"] == wanted);
    with_it
        .map(|agent| agent["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn among_twenty_agents_the_failed_one_is_retried_and_three_are_stopped_in_twelve_keys() {
    let rig = home();
    rig.config(json!({ "wake": "never", "maxConcurrent": 3 }));
    let term = rig.launch(&[]);
    term.resize(120, 35);
    let name = |at: usize| format!("{}-{at:02}", if at % 7 == 1 { "docs" } else { "job" });
    let names = Vec::from_iter((0..20).map(name));
    rig.delegate(&term, &Vec::from_iter(names.iter().map(String::as_str)));
    fail(&rig.model.agent("job-02"));
    term.wait_for("1 failed");

    let keys = [
        (DOWN, "[all 20] · failed 1"),
        ("\t", "→ ✗ job-02"),
        ("r", "Retry job-02 afresh?"),
        ("\r", "all 21"),
        (ESC, "[all 21]"),
        ("/", "keep the filter"),
        ("c", " /c "),
        ("s", "[all 3]"),
        ("\r", "A mark all"),
        ("A", "x stop 3"),
        ("x", "Stop 3 agents (docs-01, docs-08, docs-15)?"),
        ("\r", "stopped 3"),
    ];
    for (key, shown) in keys {
        press(&term, key, shown);
    }
    assert_eq!(statuses(&rig, "stopped"), ["docs-01", "docs-08", "docs-15"]);
    assert_eq!(statuses(&rig, "queued").last().unwrap(), "job-02-2");
}

#[test]
fn one_message_reaches_each_marked_agent_and_a_word_typed_by_mistake_reaches_pi() {
    let rig = home();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["ended", "busy", "other"]);
    rig.model.agent("ended").say("done");
    let (busy, other) = (rig.model.agent("busy"), rig.model.agent("other"));
    term.wait_for("1/3 completed");
    for word in ["now", "Make it so", "Ah, my bad"] {
        command(&term, "a", "enter open");
        let turn = rig.prompt(&term, word);
        assert!(turn.news().ends_with(word), "{}", turn.news());
        turn.finish(&term);
    }

    command(
        &term,
        "a\x1b[H  r",
        "No marked agent has failed or was stopped.",
    );
    press(&term, "Muse the ", "Message to 2 agents (ended, busy)");
    press(&term, &format!("{ESC}Mhelper\r"), "Sent to 2 agents");
    has(rig.model.agent("ended").news(), "use the helper");
    for turn in [busy, other] {
        turn.reply(bash("true"));
    }
    has(rig.model.agent("busy").heard(), "use the helper");
    lacks(rig.model.agent("other").heard(), "use the helper");
}

#[test]
fn a_result_is_unread_until_it_has_been_on_screen_also_after_a_restart() {
    let rig = home();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two", "bad"]);
    rig.model.agent("one").say("the first result");
    rig.model.agent("two").say("the second result");
    fail(&rig.model.agent("bad"));
    term.wait_for("3 unread");
    command(&term, "y", "Follow up with bad");
    lacks(command(&term, "y", "Follow up with one"), "─ ✗ bad");
    rig.wait_for_records("seen", 2);
    let screen = press(&term, ESC, "unread 1");
    let marked = Vec::from_iter(screen.lines().filter(|row| row.contains(" ● ")));
    assert!(
        matches!(marked[..], [row] if row.contains("two")),
        "{screen}"
    );
    term.send(ESC);
    term.quit();

    let term = rig.launch(&["-c"]);
    let listed = || rig.run("agents list").1;
    eventually(listed, || listed().contains("two").then_some(()));
    command(&term, "a", "unread 1");
    press(&term, "n\r", "Follow up with two");
    rig.wait_for_records("seen", 3);
    command(&term, "y", "nothing is unread");
}

#[test]
fn the_drawer_says_who_waits_for_whom() {
    let rig = home();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["base"]);
    for name in ["left", "right"] {
        rig.call(&term, "Agent", task(name, json!({ "after": ["base"] })));
    }
    let screen = command(&term, "a\x1b[H", "before left, right");
    assert_eq!(
        screen
            .lines()
            .filter(|row| row.contains("waiting for base") && row.contains("queued"))
            .count(),
        2,
        "{screen}"
    );
    rig.model.agent("base").say("done");
    term.wait_until("two that came after it", |text| {
        text.matches("  after base").count() == 2
    });
}

#[test]
fn twenty_agents_that_end_together_give_one_notification() {
    let rig = home();
    rig.config(json!({ "wake": "never", "notify": "cat >> ~/alerts" }));
    let term = rig.launch(&[]);
    let later = (1..20).map(|at| task(&format!("n{at}"), json!({ "after": ["first"] })));
    let calls = [task("first", json!({}))].into_iter().chain(later);
    rig.prompt(&term, "go")
        .reply(calls.fold(Reply::default(), |reply, call| {
            reply.and_call("Agent", call)
        }));
    rig.model.main().finish(&term);
    press(&term, "\x1b[Ounfocused", "unfocused");
    fail(&rig.model.agent("first"));
    let text = "0 of 20 agents completed, 20 failed. 20 agents have failed (first, n1, n2, n3, n4 and 15 more). first has failed";
    term.wait_for_output(text);
    let read = || std::fs::read_to_string(rig.home.join("alerts")).unwrap_or_default();
    eventually(read, || read().contains(text).then_some(()));
    assert_eq!(read().lines().count(), 1);
    assert_eq!(term.output().matches("\x1b]777;").count(), 1);
}
