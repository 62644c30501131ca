//! Limits on context, turns, money and time.

use std::time::Duration;

use crate::support::*;

/// A turn that calls a tool, and that the provider counts as this many tokens.
fn step(tokens: usize) -> Reply {
    Reply {
        prompt_tokens: Some(tokens),
        text: "words ".repeat(2_000),
        ..bash("echo ran")
    }
}

fn any_agent(rig: &Rig) -> Turn {
    rig.model.next("an agent or its compaction", |turn| {
        turn.is_agent() || turn.system().contains("summarization")
    })
}

/// Answers compaction requests until the agent goes on. Gives whether there were any, and its request.
fn after_step(rig: &Rig, turn: &Turn, tokens: usize, summary: Reply) -> (bool, Turn) {
    turn.reply(step(tokens));
    let (mut compacted, mut next) = (false, any_agent(rig));
    while !next.is_agent() {
        next.reply(summary.clone());
        (compacted, next) = (true, any_agent(rig));
    }
    (compacted, next)
}

#[test]
fn autocompact_compacts_mid_run_and_then_waits_for_the_context_to_grow() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "autocompact": 2 })));
    let mut turn = rig.model.agent("one");
    let mut compactions = Vec::new();
    for tokens in [5_000, 9_000, 12_000, 21_000, 22_000, 24_000, 26_000, 34_000] {
        let (compacted, next) = after_step(&rig, &turn, tokens, Reply::say("the gist"));
        compactions.extend(compacted.then_some(tokens));
        turn = next;
        if tokens == 5_000 {
            term.send(DOWN);
            term.wait_for("8k/20k autocompact");
        }
    }
    assert_eq!(compactions, [21_000, 34_000]);
    has(turn.heard(), "the gist");
}

#[test]
fn after_a_failed_compaction_pis_own_threshold_takes_over() {
    let rig = Rig::without_spares();
    rig.config(json!({ "autocompact": 2 }));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let mut turn = rig.model.agent("one");
    let mut tries = Vec::new();
    for tokens in [5_000, 9_000, 21_000, 40_000, 80_000] {
        let (tried, next) = after_step(
            &rig,
            &turn,
            tokens,
            Reply {
                http_error: Some(400),
                ..Reply::say("no")
            },
        );
        tries.extend(tried.then_some(tokens));
        turn = next;
    }
    assert_eq!(tries, [21_000]);
}

#[test]
fn the_turn_budget_warns_then_refuses_then_fails_and_starts_anew_with_each_run() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    let mut turn = rig.foreground(&term, "one", json!({ "max_turns": 5 }));
    let mut news = Vec::new();
    for _ in 0..6 {
        turn.reply(bash("echo ran"));
        turn = rig.model.agent("one");
        news.push(turn.news());
    }
    assert_eq!(news[..3], ["ran\n"; 3]);
    has(&news[3], "80% of your turn budget");
    has(&news[4], "ran\n\nYour turn budget is used up");
    assert_eq!(
        news[5],
        "Refused: your turn budget is used up. Write your final report now."
    );
    turn.call("no_such_tool", json!({}));
    let main = rig.model.main();
    has(main.news(), "Error: turn budget exhausted");

    main.call("SendMessage", json!({ "to": "one", "message": "again" }));
    rig.model.agent("one").reply(bash("echo ran"));
    assert_eq!(rig.model.agent("one").news(), "ran\n");
}

#[test]
fn max_cost_ends_the_run_with_a_report_and_the_cost_counts_once_in_pis_footer() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    let free = |reply: Reply| Reply {
        prompt_tokens: Some(0),
        ..reply
    };
    rig.prompt(&term, "go")
        .reply(free(Reply::default().and_call(
            "Agent",
            task("one", json!({ "max_cost": 1, "run_in_background": false })),
        )));
    rig.model.agent("one").reply(step(120_000));
    let last = rig.model.agent("one");
    has(last.news(), "Your cost budget is used up");
    last.reply(Reply {
        prompt_tokens: Some(30_000),
        ..Reply::say("what I have so far")
    });
    let main = rig.model.main();
    for told in ["status=\"done\"", "Its budget ran out", "$1.50"] {
        has(main.news(), told);
    }
    main.reply(free(Reply::say("noted")));
    term.wait_for("noted");
    term.wait_for("$1.500");
    term.wait_until_idle();
    term.send("/reload\r");
    has(term.wait_for("Reloaded"), "$1.500");
    term.quit();
    let term = rig.launch(&["-c"]);
    rig.prompt(&term, "more")
        .reply(free(Reply::say("still here")));
    has(term.wait_for("still here"), "$1.500");
}

#[test]
fn max_total_cost_winds_up_running_agents_and_refuses_new_runs() {
    let rig = Rig::without_spares();
    rig.config(json!({ "maxTotalCost": 1, "wake": "never" }));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two"]);
    rig.model.agent("one").reply(Reply {
        prompt_tokens: Some(60_000),
        ..Reply::say("done")
    });
    rig.wait_for_records("delivered", 1);
    rig.model.agent("two").reply(step(60_000));
    has(
        rig.model.agent("two").news(),
        "total cost budget (maxTotalCost) is used up",
    );
    has(
        rig.call(&term, "Agent", task("three", json!({}))),
        "have spent $1.20, which reaches maxTotalCost",
    );
}

#[test]
fn the_timeout_fires_while_output_flows() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.prompt(&term, "go").call(
        "Agent",
        task(
            "one",
            json!({ "timeout_ms": 6_000, "run_in_background": false }),
        ),
    );
    rig.model.agent("one").reply(Reply {
        pace: Some(Duration::from_millis(20)),
        ..Reply::say("on and ".repeat(9_000))
    });
    let result = rig.model.main().news();
    has(&result, "timed out after 6000 ms");
    has(&result, "on and on and");
}

#[test]
fn a_retry_is_told_the_last_error_and_starts_afresh_unless_it_is_of_a_follow_up() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({ "retries": 2 }))
        .reply(bash("echo from the first attempt"));
    rig.model.agent("one").reply(Reply {
        http_error: Some(400),
        ..Reply::say("bad day")
    });
    let second = rig.model.agent("one");
    has(second.heard(), "bad day");
    lacks(second.heard(), "from the first attempt");
    second.reply(Reply {
        finish: Some("length"),
        ..Reply::say("half an ans")
    });
    let third = rig.model.agent("one");
    has(third.heard(), "cut off at the model's output limit");
    third.say("third time lucky");
    has(rig.model.main().finish(&term), "third time lucky");
    assert_eq!(rig.wait_for_records("ended", 1)[0]["tally"]["attempts"], 3);

    rig.run("agents send one more");
    rig.model.agent("one").reply(bash("kill -9 $PPID"));
    let again = rig.model.agent("one");
    has(again.news(), "Go on with your latest task");
    has(again.texts(&["assistant"]).concat(), "third time lucky");
}

#[test]
fn a_silent_agent_is_quiet_then_stalled_and_the_parent_is_told_once() {
    let rig = Rig::without_spares();
    rig.config(json!({ "quietSeconds": 0 }));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let silent = rig.model.agent("one");
    term.send(DOWN);
    term.wait_for("quiet · big");
    rig.config(json!({ "stalledSeconds": 0 }));
    term.wait_for("stalled · big");
    has(rig.model.main().finish(&term), "Stalled: no sign of life");
    silent.reply(bash("true"));
    rig.model.agent("one").say("at last");
    assert_eq!(rig.model.main().heard().matches("Stalled").count(), 1);
}
