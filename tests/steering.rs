//! The drawer and an agent's pane, from the keyboard and the mouse.

use crate::support::*;

#[test]
fn text_typed_in_a_pane_reaches_the_agent_and_x_stops_it_with_its_command() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let first = rig.model.agent("one");

    // All in one write: the keys after the arrow come before Pi has said whose the arrow is.
    term.send(&format!("{DOWN}\r/look at the tests\r\r"));
    term.wait_for("Queued:  /look at the tests");
    first.reply(Reply {
        thinking: "pondering".into(),
        text: "Some **words**.".into(),
        ..bash("echo out$((1 + 1))")
    });
    let second = rig.model.agent("one");
    has(second.news(), "/look at the tests");
    for shown in ["pondering", "Some words.", "$ echo out", "out2"] {
        assert!(term.find(shown).0 > 80, "{shown} is beside Pi");
    }

    second.reply(Reply {
        text: "partial thoughts".into(),
        ..bash("sleep 603")
    });
    rig.process("sleep 603");
    term.send(&format!("{ESC}x"));
    term.wait_for("Stop one?");
    term.send("\r");
    term.wait_for("1 stopped");
    rig.wait_until_gone("sleep 603");

    term.send(ESC);
    term.wait_for("partial thoughts");
    let news = rig.prompt(&term, "what happened?").news();
    for told in [
        "what happened?",
        "partial thoughts",
        "The user stopped this agent",
        "/look at the tests",
    ] {
        has(&news, told);
    }
}

#[test]
fn down_stays_with_pi_in_a_picker_in_autocomplete_and_in_a_prompt_with_text() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.wait_for("↓ to manage");

    term.send("/model\r");
    term.wait_for("small [test]");
    term.send(&format!("{DOWN}\r"));
    term.wait_for("small • ");

    term.send("/");
    term.wait_for("→ settings");
    term.send(DOWN);
    term.wait_for("→ model");
    term.send("\x7f");
    term.wait_without("→ model");

    term.send(&format!("ab\ncd{UP}"));
    term.wait_for("ctrl+\\ a to manage");
    assert_eq!(rig.prompt(&term, &format!("{DOWN}!")).news(), "ab\ncd!");
    lacks(term.output(), "enter open");
}

#[test]
fn a_word_typed_into_the_drawer_by_mistake_reaches_pi_whole() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    assert_eq!(
        rig.prompt(&term, &format!("{DOWN}xylophone")).news(),
        "xylophone"
    );
    assert!(rig.journal().iter().all(|entry| entry["type"] != "ended"));
}

#[test]
fn a_follow_up_uses_the_live_process_and_never_repeats_the_last_answer() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.prompt(&term, "go")
        .call("Agent", task("one", json!({ "run_in_background": false })));
    rig.model.agent("one").reply(bash("echo pid $PPID"));
    let first = rig.model.agent("one");
    first.say("first answer");

    rig.model.main().call(
        "SendMessage",
        json!({ "to": "one", "message": "once more", "wait": true }),
    );
    rig.model.agent("one").reply(bash("echo pid $PPID"));
    let second = rig.model.agent("one");
    assert_eq!(second.news(), first.news());
    second.say("");
    let result = rig.model.main().news();
    has(&result, "Started a new run");
    has(&result, "status=\"failed\"");
    lacks(&result, "first answer");
}

#[test]
fn the_model_steers_stops_and_resumes_an_agent() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let first = rig.model.agent("one");
    has(
        rig.call(
            &term,
            "SendMessage",
            json!({ "to": "one", "message": "go left" }),
        ),
        "Steered running agent one",
    );
    first.say("I thought I was done");
    assert_eq!(rig.model.agent("one").news(), "go left");

    let stopped = rig.call(&term, "TaskStop", json!({ "id": "one" }));
    has(&stopped, "Stopped agent one");
    has(&stopped, "I thought I was done");
    has(
        rig.call(&term, "TaskStop", json!({ "id": "nobody" })),
        "There is no agent \"nobody\". Agents: one (",
    );
    rig.call(
        &term,
        "SendMessage",
        json!({ "to": "one", "message": "carry on" }),
    );
    assert_eq!(
        rig.model.agent("one").texts(&["user"]),
        ["task one", "go left", "carry on"]
    );
}

#[test]
fn a_queued_message_can_be_recalled_or_sent_at_once() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    rig.model.agent("one").reply(bash("sleep 604"));
    rig.process("sleep 604");
    term.send(&format!("{PREFIX}a\rlater\x1b\r"));
    term.wait_for("Queued: later");
    term.send("\x1b[1;3A");
    term.wait_until("the draft", |text| {
        !text.contains("Queued:") && text.contains("│later")
    });
    term.send(" no, now\r\x03");
    has(rig.model.agent("one").news(), "later no, now");
    rig.wait_until_gone("sleep 604");
}

#[test]
fn panes_follow_the_window_and_the_mouse_and_keep_their_drafts() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two"]);
    let _open = [rig.model.agent("one"), rig.model.agent("two")];
    term.send("/agents\r");
    term.wait_for("enter open");
    term.send("a");
    let two = term.find("task two");
    assert!(two.0 > 80 && two.1 > term.find("task one").1);

    term.drag(two, two);
    term.send("half a thought");
    term.wait_for("│half a thought");
    term.resize(100, 50);
    term.wait_until("the panes below Pi", |text| {
        text.lines()
            .skip(25)
            .any(|row| row.starts_with(" task one"))
    });
    term.resize(60, 14);
    lacks(
        term.wait_until("one pane alone", |text| text.starts_with("━ ")),
        "(auto)",
    );
    term.send(ESC);
    term.wait_for("enter open");
    term.send("\r");
    term.wait_for("half a thought");
}

#[test]
fn a_draft_that_was_not_sent_is_printed_at_the_exit() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).say("Done.");
    rig.model.main().finish(&term);
    term.send(&format!("{PREFIX}a\r"));
    term.wait_for("Follow up with one");
    term.paste("half a thought\nin two lines");
    term.wait_for("in two lines");
    term.send(&format!("{PREFIX}h"));
    term.quit();
    has(
        term.text(),
        "You had not sent this:\nhalf a thought\nin two lines\n",
    );
}

#[test]
fn the_status_line_counts_a_retry_in_place_of_the_agent_that_failed() {
    let rig = Rig::without_spares();
    rig.config(json!({ "wake": "never" }));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two"]);
    let two = rig.model.agent("two");
    rig.model.agent("one").reply(Reply {
        finish: Some("length"),
        ..Reply::say("a false start")
    });
    term.wait_for("0/2 completed | 1 failed");
    rig.call(&term, "TaskRetry", json!({ "id": "one" }));
    rig.model.agent("one").say("Done.");
    term.wait_for("1/2 completed");
    two.say("Done.");
    lacks(term.wait_for("✓ Agents | 2/2 completed"), "1 failed");
}

#[test]
fn b_lets_a_foreground_agent_go_on_in_the_background() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.prompt(&term, "go")
        .call("Agent", task("one", json!({ "run_in_background": false })));
    let agent = rig.model.agent("one");
    term.send(&format!("{DOWN}b{ESC}{ESC}"));
    has(rig.model.main().finish(&term), "The user moved agent one");
    agent.say("late report");
    has(rig.model.main().news(), "late report");
}

#[test]
fn our_drawing_takes_its_colours_from_the_live_theme() {
    let rig = Rig::new();
    rig.extension(
        "theme",
        r#"pi.registerCommand("light", { handler: (_, ctx) => ctx.ui.setTheme(ctx.ui.getTheme("light")) });"#,
    );
    let term = rig.launch(&["--use-theme", "dark"]);
    rig.delegate(&term, &["one"]);
    let color = |text: &str| {
        let (x, y) = term.find(text);
        term.cells()[y][x].fg
    };
    // Pi draws the description in its accent colour, and we draw the label in it.
    let dark = color("the one job");
    assert_eq!(color("Agents |"), dark);
    term.send("/light\r");
    term.wait_until("the light accent", |_| {
        color("the one job") != dark && color("Agents |") == color("the one job")
    });
}

#[test]
fn the_keyboard_goes_back_to_a_pane_after_the_help_the_sessions_and_a_tabs_name() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let _working = rig.model.agent("one");
    term.send(&format!("{DOWN}\rfirst"));
    term.wait_for("first");
    for key in ['?', 'w', ','] {
        term.send(&format!("{PREFIX}{key}{ESC} {key}"));
    }
    term.send("\r");
    term.wait_for("Queued: first ? w ,");
}
