//! Agents that go on with another model when their provider fails.

use crate::support::*;

fn error(status: u16, text: &str) -> Reply {
    Reply {
        http_error: Some(status),
        ..Reply::say(text)
    }
}

fn quota() -> Reply {
    error(
        429,
        "You exceeded your current quota, please check your plan and billing details.",
    )
}

fn rig(fallbacks: Value) -> Rig {
    let rig = Rig::without_spares();
    rig.config(json!({ "fallbackModels": fallbacks }));
    rig.settings(json!({ "retry": { "enabled": true, "maxRetries": 1, "baseDelayMs": 10, "provider": { "maxRetries": 0 } } }));
    rig
}

#[track_caller]
fn on(rig: &Rig, name: &str, model: &str) -> Turn {
    let turn = rig.model.agent(name);
    assert_eq!(turn.body["model"], model);
    turn
}

#[test]
fn the_run_goes_on_after_pis_retries_and_the_next_run_starts_from_the_first_choice() {
    let rig = rig(json!(["nobody/has-this", "sma"]));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.send(&format!("{DOWN}v"));
    on(&rig, "one", "big").reply(bash("echo earlier work"));
    let failing = on(&rig, "one", "big");
    failing.reply(error(503, "overloaded"));
    on(&rig, "one", "big").reply(error(503, "overloaded"));
    let next = on(&rig, "one", "small");
    assert_eq!(
        next.texts(&["user", "assistant", "tool"]),
        failing.texts(&["user", "assistant", "tool"])
    );
    has(
        term.wait_for("so the agent went on with test/small"),
        "one · small",
    );
    next.say("the report");
    let news = rig.model.main().finish(&term);
    for told in [
        "status=\"done\"",
        "test/big failed",
        "fell back to test/small",
        "nobody/has-this is unknown",
        "overloaded",
    ] {
        has(&news, told);
    }
    has(rig.run("agents list --json").1, "\"test/small\"");
    term.send("@one /thinking high\r");
    term.wait_for("· thinking high");
    rig.run("agents send one more");
    assert_eq!(on(&rig, "one", "big").body["reasoning_effort"], "high");
}

#[test]
fn a_spent_quota_or_a_refused_login_falls_back_at_once_however_it_is_worded() {
    let rig = rig(json!(["small"]));
    let term = rig.launch(&[]);
    let failures = [
        quota(),
        error(400, "Your credit balance is too low to access the API."),
        error(402, "Insufficient credits"),
        error(401, "invalid x-api-key"),
    ];
    rig.delegate(&term, &["one"]);
    for failure in failures {
        on(&rig, "one", "big").reply(failure);
        on(&rig, "one", "small").say("the report");
        assert_eq!(rig.run("agents wait one").0, 0);
        rig.run("agents send one more");
    }
}

#[test]
fn an_overflow_a_refusal_a_tool_error_or_a_stop_is_no_reason_to_fall_back() {
    let rig = rig(json!(["big"]));
    let term = rig.launch(&["--model", "small"]);
    rig.settings(json!({ "compaction": { "enabled": false } }));
    rig.delegate(&term, &["one"]);
    let failures = [
        error(
            400,
            "This model's maximum context length is 50000 tokens. Please reduce the length of the messages.",
        ),
        Reply {
            finish: Some("content_filter"),
            ..Reply::say("I cannot")
        },
        error(
            400,
            "Your prompt was flagged as potentially violating our usage policy.",
        ),
        Reply {
            finish: Some("length"),
            ..Reply::say("as far as")
        },
    ];
    for failure in failures {
        on(&rig, "one", "small").reply(failure);
        assert_eq!(rig.run("agents wait one --timeout 25").0, 3);
        rig.run("agents send one more");
    }
    on(&rig, "one", "small").reply(bash("exit 1"));
    let _open = on(&rig, "one", "small");
    let stopped = rig.run("agents stop one --json").1;
    has(&stopped, "\"test/small\"");
    lacks(&stopped, "went on");
}

#[test]
fn a_model_without_room_is_skipped_and_with_no_list_there_is_no_fallback() {
    let rig = rig(json!(["small"]));
    rig.saved("loner", "fallbackModels: none");
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).reply(Reply {
        prompt_tokens: Some(60_000),
        ..bash("true")
    });
    on(&rig, "one", "big").reply(quota());
    let news = rig.model.main().finish(&term);
    for told in [
        "status=\"failed\"",
        "exceeded your current quota",
        "small has no room",
    ] {
        has(&news, told);
    }
    rig.foreground(&term, "two", json!({ "agent": "loner" }))
        .reply(quota());
    has(rig.model.main().finish(&term), "status=\"failed\"");
}

#[test]
fn signed_thinking_goes_on_with_a_profiles_next_provider_and_budgets_count_across_them() {
    let rig = rig(json!([]));
    let file = rig.home.join(".pi/agent/models.json");
    let mut models: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let signer = json!([{ "id": "signer", "reasoning": true, "contextWindow": 200_000, "cost": { "input": 10, "output": 0, "cacheRead": 0, "cacheWrite": 0 } }]);
    models["providers"]["other"] = json!({ "baseUrl": rig.model.anthropic_url, "api": "anthropic-messages", "apiKey": "made-up", "models": signer });
    std::fs::write(file, models.to_string()).unwrap();
    rig.write(".pi/agent/profiles.yaml", "profiles:\n  coder:\n    candidates:\n      - model: other/signer\n      - { model: test/big, thinkingLevel: low }\n");
    rig.saved("coder", "profile: coder\nmaxTurns: 2");
    let term = rig.launch(&[]);
    let read = || Reply::default().and_call("read", json!({ "path": "missing.txt" }));
    rig.foreground(&term, "one", json!({ "agent": "coder" }))
        .reply(Reply {
            thinking: "a private thought".into(),
            ..read()
        });
    on(&rig, "one", "signer").reply(quota());
    let next = on(&rig, "one", "big");
    has(std::fs::read_to_string(serde_json::from_str::<Value>(&rig.run("agents list --json").1).unwrap()[0]["sessionFile"].as_str().unwrap()).unwrap(), SIGNATURE);
    lacks(next.body.to_string(), SIGNATURE);
    has(next.heard(), "missing.txt");
    assert_eq!(next.body["reasoning_effort"], "low");
    next.reply(Reply {
        prompt_tokens: Some(2_000),
        ..read()
    });
    let last = on(&rig, "one", "big");
    has(last.news(), "turn budget is used up");
    last.reply(Reply {
        prompt_tokens: Some(4_000),
        ..Reply::say("the report")
    });
    has(rig.model.main().news(), "$0.070");
}

#[test]
fn autocompact_follows_the_window_of_the_model_that_takes_over() {
    let rig = rig(json!(["small"]));
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({ "autocompact": 50 }))
        .reply(quota());
    let step = |tokens| Reply {
        prompt_tokens: Some(tokens),
        text: "word ".repeat(8_000),
        ..bash("true")
    };
    on(&rig, "one", "small").reply(step(5_000));
    on(&rig, "one", "small").reply(step(10_000));
    on(&rig, "one", "small").reply(step(26_000));
    rig.model.summary();
}

#[test]
fn a_list_that_cannot_work_is_named() {
    let rig = Rig::with_claude();
    rig.saved("typo", "fallback_models: [nobody/has-this, small]");
    rig.saved("other", "backend: claude\nfallbackModels: small");
    has(
        rig.run("agents types").1,
        "fallbackModels: The model \"nobody",
    );
    let term = rig.launch(&[]);
    has(
        rig.call(&term, "Agent", task("one", json!({ "agent": "other" }))),
        "does not support fallbackModels",
    );
}
