//! Agents that meet a provider's limit.

use super::*;

/// With Pi's own retries, as a user has them.
fn rig(config: Value) -> Rig {
    let rig = Rig::without_spares();
    rig.settings(json!({ "retry": {} }));
    rig.config(config);
    rig
}

#[test]
fn running_and_queued_agents_wait_for_the_limit_and_all_finish_without_repeating_a_tool_call() {
    let rig = rig(json!({ "maxConcurrent": 2, "wake": "never" }));
    let term = rig.launch(&[]);
    let names = ["one", "two", "three", "four"];
    rig.delegate(&term, &names);
    rig.model.agent("one").reply(bash("echo once >> ran"));
    let first = [rig.model.agent("one"), rig.model.agent("two")];
    let refused_at = std::time::Instant::now();
    for turn in &first {
        turn.reply(limit(4));
    }
    let is_agent = |turn: &Turn| turn.is_agent();
    let trying = rig.model.next("the first try", is_agent);
    assert!(trying.at - refused_at >= std::time::Duration::from_secs(4));
    trying.reply(limit(3_600));
    for name in names {
        eventually(
            || listed(&rig, name).to_string(),
            || (wait_until_held(&rig, name) > 3_000).then_some(()),
        );
        assert_eq!(listed(&rig, name)["status"], "queued");
    }
    term.wait_for("4 queued, limit until");
    assert_eq!(rig.model.unanswered(), [""; 0]);

    term.send(DOWN);
    has(term.wait_for("for the limit of test"), "try now");
    term.send("c");
    term.wait_for("now?");
    term.send("\r");
    let resumed = rig.model.agent("one");
    assert_eq!(resumed.heard().matches("task one").count(), 1);
    assert_eq!(resumed.texts(&["tool"]).len(), 1);
    resumed.say("report one");
    for name in &names[1..] {
        rig.model.agent(name).say("report");
    }
    term.wait_for("4/4 completed");
    assert_eq!(rig.sh("project", "cat ran"), "once");
    assert_eq!(rig.wait_for_records("ended", 4).len(), 4);
}

#[test]
fn a_waiting_run_has_no_process_and_outlasts_a_quit_and_a_kill() {
    let rig = rig(json!({ "maxConcurrent": 1 }));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two"]);
    rig.model.agent("one").reply(bash("echo earlier work"));
    rig.model.agent("one").reply(limit(18_000));
    wait_until_held(&rig, "one");
    let until = listed(&rig, "one")["waitingUntil"].take();
    let count = || {
        rig.processes()
            .iter()
            .filter(|(_, line)| line == "pi")
            .count()
    };
    eventually(
        || format!("only the main Pi in {:?}", rig.processes()),
        || (count() == 1).then_some(()),
    );
    term.quit();
    term.exit_code();

    let term = rig.launch(&["-c"]);
    term.wait_for("2 queued, limit until");
    assert_eq!(rig.run("agents send one meanwhile").0, 0);
    rig.wait_for_records("limited", 2);
    kill_server(&rig);

    let term = rig.launch(&["-c"]);
    term.wait_for("2 queued, limit until");
    assert_eq!(listed(&rig, "two")["waitingUntil"], until);
    assert_eq!(rig.model.unanswered(), [""; 0]);
    assert_eq!(rig.run("agents continue one").0, 0);
    let resumed = rig.model.agent("one");
    has(resumed.heard(), "earlier work");
    assert_eq!(resumed.heard().matches("meanwhile").count(), 1);
    resumed.say("report one");
    rig.model.agent("two").say("report two");
    rig.wait_until_pi_has("report two", 1);
    let heard = rig.prompt(&term, "what is new").heard();
    for (text, times) in [
        ("report one", 1),
        ("report two", 1),
        ("status=\"stopped\"", 0),
    ] {
        assert_eq!(heard.matches(text).count(), times, "{heard}");
    }
}

#[test]
fn a_waiting_run_is_stopped_or_moved_to_another_model_and_a_billing_error_fails_at_once() {
    let rig = rig(json!({ "wake": "never" }));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["moved", "halted", "unpaid"]);
    let [moved, halted, unpaid] = ["moved", "halted", "unpaid"].map(|name| rig.model.agent(name));
    unpaid.reply(Reply {
        error: Some(
            json!({ "message": "You exceeded your current quota.", "code": "insufficient_quota" }),
        ),
        ..limit(20)
    });
    term.wait_for("1 failed");
    moved.reply(limit(3_600));
    halted.reply(limit(3_600));
    term.wait_for("2 queued");
    assert_eq!(rig.run("agents stop halted").0, 0);
    term.send("@moved /model small\r");
    let next = rig.model.agent("moved");
    assert_eq!(next.body["model"], "small");
    next.say("report");
    term.wait_for("1/3 completed");
    assert_eq!(listed(&rig, "halted")["status"], "stopped");
}

#[test]
fn pis_own_providers_give_the_time_that_the_provider_has_stated() {
    let reset = (seconds_since_1970() + 7_200).to_string();
    let by_anthropic = Reply {
        headers: vec![
            ("anthropic-ratelimit-unified-status", "rejected".into()),
            ("anthropic-ratelimit-unified-reset", reset),
        ],
        error: Some(
            json!({ "type": "rate_limit_error", "message": "This request would exceed your account's rate limit." }),
        ),
        ..limit(0)
    };
    let by_openai = Reply {
        headers: vec![
            ("x-ratelimit-remaining-tokens", "0".into()),
            ("x-ratelimit-reset-tokens", "2h0m0s".into()),
        ],
        ..limit(0)
    };
    let details =
        json!([{ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7200s" }]);
    let by_google = Reply {
        headers: Vec::new(),
        error: Some(
            json!({ "code": 429, "status": "RESOURCE_EXHAUSTED", "details": details, "message": "You exceeded your current quota, please check your plan and billing details." }),
        ),
        ..limit(0)
    };
    let rig = rig(json!({}));
    let cases = [
        ("anthropic-messages", &rig.model.anthropic_url, by_anthropic),
        ("openai-responses", &rig.model.responses_url, by_openai),
        ("google-generative-ai", &rig.model.gemini_url, by_google),
    ];
    let file = rig.home.join(".pi/agent/models.json");
    let mut models: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    for (api, url, _) in &cases {
        models["providers"][api] = json!({ "baseUrl": url, "api": api, "apiKey": "made-up", "models": [{ "id": "other" }] });
    }
    std::fs::write(file, models.to_string()).unwrap();
    let term = rig.launch(&[]);
    for (api, _, reply) in cases {
        rig.call(
            &term,
            "Agent",
            task(api, json!({ "model": format!("{api}/other") })),
        );
        rig.model
            .next(api, |turn| {
                turn.body.to_string().contains(&format!("task {api}"))
            })
            .reply(reply);
        let seconds = wait_until_held(&rig, api);
        assert!((7_000..=7_200).contains(&seconds), "{api}: {seconds}");
    }
}

#[test]
fn claude_code_waits_for_its_subscriptions_limit() {
    let mut rig = Rig::with_claude();
    rig.env.remove("ANTHROPIC_API_KEY");
    rig.env
        .insert("CLAUDE_CODE_OAUTH_TOKEN".into(), "made-up".into());
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "backend": "claude" })));
    rig.model.agent("one").reply(bash("echo earlier work"));
    let reset = (seconds_since_1970() + 18_000).to_string();
    rig.model.agent("one").reply(Reply {
        headers: vec![
            ("anthropic-ratelimit-unified-status", "rejected".into()),
            (
                "anthropic-ratelimit-unified-representative-claim",
                "five_hour".into(),
            ),
            ("anthropic-ratelimit-unified-reset", reset),
        ],
        error: Some(json!({ "type": "rate_limit_error", "message": "Error" })),
        ..limit(0)
    });
    assert!(wait_until_held(&rig, "one") > 17_000);
    rig.wait_until_gone("claude");
    rig.run("agents continue one");
    let resumed = rig.model.agent("one");
    has(resumed.heard(), "earlier work");
    resumed.say("the report");
    let told = rig.model.main().news();
    has(&told, "the report");
    lacks(told, "limit");
}

#[test]
fn codex_waits_for_its_subscriptions_limit() {
    let mut rig = Rig::without_spares();
    rig.add_codex("");
    rig.env.insert("TZ".into(), "<+0530>-5:30".into());
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "backend": "codex" })));
    rig.model.agent("one").reply(Reply {
        headers: Vec::new(),
        error: Some(json!({ "type": "usage_limit_reached", "plan_type": "plus", "resets_at": seconds_since_1970() + 18_000 })),
        ..limit(0)
    });
    let seconds = wait_until_held(&rig, "one");
    assert!((17_800..=18_060).contains(&seconds), "{seconds}");
    rig.run("agents continue one");
    rig.model.agent("one").say("the report");
    has(rig.model.main().news(), "the report");
}

#[test]
fn the_main_model_is_woken_again_if_a_result_has_woken_it_into_a_limit() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    rig.model.agent("one").say("the report");
    let woken = rig.model.main();
    woken.reply(limit(2));
    term.wait_for("It is woken again at");
    let again = rig.model.main();
    assert!(again.at - woken.at >= std::time::Duration::from_secs(2));
    assert_eq!(again.heard().matches("the report").count(), 1);
    again.finish(&term);

    // A turn of the user's own is theirs to repeat.
    rig.prompt(&term, "mine").reply(Reply {
        text: "not now".into(),
        ..limit(1)
    });
    term.wait_for("not now");
    term.wait_until_idle();
    has(rig.prompt(&term, "my next").news(), "my next");
    assert_eq!(term.text().matches("woken again").count(), 1);
}

#[test]
fn a_one_shot_run_waits_for_a_short_limit_and_not_for_a_long_one() {
    let rig = Rig::without_spares();
    let mut command = rig.command(BINARY, &["-p", "go"]);
    let pi = std::thread::spawn(move || command.output().unwrap());
    rig.model.main().call("Agent", task("one", json!({})));
    rig.model.main().say("Started it.");
    rig.model.agent("one").reply(limit(1));
    rig.model.agent("one").reply(limit(600));
    let woken = rig.model.main();
    has(woken.news(), "A run waits at most 5m");
    woken.reply(limit(1));
    rig.model.main().say("The conclusion.");
    let output = pi.join().unwrap();
    assert!(output.status.success());
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "The conclusion.\n"
    );
}

#[test]
#[ignore = "needs chromium"]
fn the_browser_shows_until_when_a_run_waits() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    rig.model.agent("one").reply(limit(3_600));
    let web = rig.web(&[]);
    let row = Browser::open(&web.url).wait_for("a.row", "for the limit of test");
    has(row, "waiting until");
}

#[test]
fn a_waiting_runs_work_is_counted_and_reading_its_conversation_without_a_ui_does_not_end_it() {
    let rig = crate::repositories::home_with("git clone -q seed project");
    let term = rig.launch(&[]);
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "worktree": { "branch": "one" } })),
    );
    rig.call(&term, "Agent", task("two", json!({ "after": ["one"] })));
    rig.model.agent("one").reply(bash("echo 1 > new"));
    rig.model.agent("one").reply(limit(18_000));
    wait_until_held(&rig, "one");
    eventually(
        || listed(&rig, "one").to_string(),
        || (listed(&rig, "one")["changes"]["files"] == 1).then_some(()),
    );
    kill_server(&rig);
    let statuses = || ["one", "two"].map(|name| listed(&rig, name)["status"].take());
    assert_eq!(statuses(), ["queued"; 2]);

    let mut command = rig.command(BINARY, &["-c", "-p", "how is it going"]);
    let pi = std::thread::spawn(move || command.output().unwrap());
    rig.model.main().say("It waits.");
    assert!(pi.join().unwrap().status.success());
    assert_eq!(statuses(), ["queued"; 2]);
    let term = rig.launch(&["-c"]);
    term.wait_for("2 queued, limit until");
    term.send("/new\r");
    term.wait_for("go on by themselves");
}
