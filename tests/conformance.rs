//! What holds for an agent on every backend.

use crate::support::*;

macro_rules! on_each_backend {
    ($($test:ident),* $(,)?) => {
        mod pi {
            $(#[test] fn $test() { super::$test("pi") })*
        }
        mod claude {
            $(#[test] fn $test() { super::$test("claude") })*
        }
        mod codex {
            $(#[test] #[ignore = "needs bubblewrap"] fn $test() { super::$test("codex") })*
        }
        mod opencode {
            $(#[test] #[ignore = "needs bubblewrap"] fn $test() { super::$test("opencode") })*
        }
    };
}

on_each_backend!(
    runs_takes_steers_and_follows_up,
    is_interrupted_and_stopped,
    gives_back_only_the_steer_that_it_has_not_read,
    asks_and_is_approved_or_denied,
    fails_retries_and_keeps_to_budgets,
    resumes_after_a_restart,
    reports_findings_that_came_before_its_last_tool_call,
    takes_a_step_for_each_turn_that_changes_files,
    starts_after_another_agent_and_is_rewound,
);

/// `permission` is opencode's setting of that name.
fn rig_for(backend: &str, permission: Value) -> Rig {
    let mut rig = match backend {
        "pi" => Rig::new(),
        _ => Rig::without_spares(),
    };
    match backend {
        "claude" => rig.add_claude(),
        "opencode" => rig.add_opencode(permission),
        "codex" => rig.add_codex(""),
        _ => {}
    }
    rig
}

fn is_acp(backend: &str) -> bool {
    ["codex", "opencode"].contains(&backend)
}

fn start(rig: &Rig, term: &Terminal, backend: &str) -> Turn {
    rig.call(term, "Agent", task("one", json!({ "backend": backend })));
    rig.model.agent("one")
}

fn runs_takes_steers_and_follows_up(backend: &str) {
    let rig = rig_for(backend, json!({}));
    let term = rig.launch(&[]);
    let first = start(&rig, &term, backend);
    assert_eq!(first.body["model"] == "big", backend == "pi");
    rig.call(
        &term,
        "SendMessage",
        json!({ "to": "one", "message": "look left" }),
    );
    first.reply(bash("echo heard"));
    let mut second = rig.model.agent("one");
    has(second.news(), "heard");
    // Codex does not wait for us after a tool call, so it may be quicker than the message.
    while backend == "codex" && !second.heard().contains("look left") && second.turn() < 9 {
        second.reply(bash("true"));
        second = rig.model.agent("one");
    }
    // opencode reads a message only when its turn ends.
    let is_read = backend != "opencode";
    assert_eq!(second.heard().contains("look left"), is_read);

    rig.call(
        &term,
        "SendMessage",
        json!({ "to": "one", "message": "/compact is a word" }),
    );
    second.say("too early");
    let third = rig.model.agent("one");
    has(third.news(), "/compact is a word");
    assert_eq!(third.heard().matches("look left").count(), 1);
    third.say("the report");
    has(rig.model.main().finish(&term), "the report");

    rig.prompt(&term, "go").call(
        "SendMessage",
        json!({ "to": "one", "message": "and then?", "wait": true }),
    );
    let fourth = rig.model.agent("one");
    assert_eq!(fourth.turn(), second.turn() + 2);
    fourth.say("the sequel");
    has(rig.model.main().news(), "the sequel");
}

fn is_interrupted_and_stopped(backend: &str) {
    let rig = rig_for(backend, json!({}));
    let term = rig.launch(&[]);
    start(&rig, &term, backend).reply(Reply {
        text: "halfway".into(),
        ..bash("sleep 609")
    });
    rig.process("sleep 609");
    term.send(&format!("{DOWN}\rchange course\r"));
    term.wait_for("change course");
    term.send("\x03");
    let next = rig.model.agent("one");
    has(next.news(), "change course");
    rig.wait_until_gone("sleep 609");
    next.reply(bash("sleep 609"));
    rig.process("sleep 609");
    term.send("\t");
    has(
        rig.call(&term, "TaskStop", json!({ "id": "one" })),
        "halfway",
    );
    rig.wait_until_gone("sleep 609");
    rig.wait_until_gone("stream-json");
    rig.wait_until_gone("opencode acp");
    rig.wait_until_gone("codex");
}

fn gives_back_only_the_steer_that_it_has_not_read(backend: &str) {
    let rig = rig_for(backend, json!({}));
    let term = rig.launch(&[]);
    let first = start(&rig, &term, backend);
    term.send(&format!("{DOWN}\rgo left\r"));
    term.wait_for("Queued: go left");
    first.say("too early");
    let second = rig.model.agent("one");
    has(second.news(), "go left");
    term.send("go right\r");
    term.wait_for("Queued: go right");
    let said = rig.run("agents stop one --json").1;
    assert_eq!(said.matches("It ended before reading").count(), 1, "{said}");
    term.wait_for("Not read: go right");
    term.send(" now\r");
    has(rig.model.agent("one").news(), "go right now");
}

fn asks_and_is_approved_or_denied(backend: &str) {
    let rig = rig_for(backend, json!({ "bash": "ask" }));
    rig.extension(
        "gate",
        r#"pi.on("tool_call", async ({ toolName, input }, { ui }) => {
            if (toolName === "bash" && (await ui.select(input.command, ["Allow once", "Deny"])) === "Deny")
                return { block: true, reason: "The user did not allow this." };
        });"#,
    );
    let term = rig.launch(&[]);
    let mut turn = start(&rig, &term, backend);
    let deny = if backend != "pi" {
        DOWN.repeat(3)
    } else {
        DOWN.repeat(2)
    };
    let allow = match backend {
        "codex" => "Yes, proceed",
        _ => "Allow once",
    };
    for (file, keys) in [("allowed", DOWN), ("denied", &deny)] {
        let mut call = json!({ "command": format!("touch {file}") });
        // Codex asks only about a command that leaves its sandbox.
        if backend == "codex" {
            call["sandbox_permissions"] = "require_escalated".into();
        }
        turn.call("bash", call);
        term.wait_for("1 needs you");
        term.send(&format!("{PREFIX}y"));
        has(term.wait_for(allow), &format!("touch {file}"));
        term.send(&format!("{keys}\r"));
        turn = rig.model.agent("one");
        assert_eq!(rig.project.join(file).exists(), file == "allowed");
        term.wait_without("needs you");
    }
    has(turn.news(), "did not allow");
}

fn fails_retries_and_keeps_to_budgets(backend: &str) {
    let rig = rig_for(backend, json!({}));
    let term = rig.launch(&[]);
    let broken = || Reply {
        // opencode itself tries again after a server error.
        http_error: Some(if is_acp(backend) { 400 } else { 500 }),
        ..Reply::say("out of order")
    };
    rig.foreground(
        &term,
        "failing",
        json!({ "backend": backend, "retries": 1 }),
    )
    .reply(broken());
    let again = rig.model.agent("failing");
    assert_eq!(again.turn(), 0);
    again.reply(broken());
    has(rig.model.main().finish(&term), "out of order");

    for (name, mut limit) in [
        ("turn", json!({ "max_turns": 1 })),
        ("cost", json!({ "max_cost": 0.01 })),
    ] {
        limit["backend"] = backend.into();
        if is_acp(backend) && name == "cost" {
            let refusal = rig.call(&term, "Agent", task(name, limit));
            has(refusal, "cannot honour max_cost");
            continue;
        }
        // A cancelled agent may have sent one more request, which it has given up.
        let told = |words: &str| rig.model.next(words, |turn| turn.news().contains(words));
        rig.foreground(&term, name, limit).reply(Reply {
            prompt_tokens: Some(20_000),
            ..bash("echo first")
        });
        told(&format!("Your {name} budget is used up")).reply(bash("echo second"));
        told("Refused").say("what I have");
        has(rig.model.main().finish(&term), "what I have");
    }

    let schema =
        json!({ "type": "object", "properties": { "n": { "type": "integer", "minimum": 5 } } });
    let first = rig.foreground(
        &term,
        "typed",
        json!({ "backend": backend, "output_schema": schema }),
    );
    let tool = (first.tools().into_iter()).find(|tool| tool.ends_with("submit_result"));
    assert_eq!(tool.is_none(), is_acp(backend));
    let submit = |turn: &Turn, value: Value| match &tool {
        Some(tool) => turn.call(tool, json!({ "value": value })),
        None => turn.say(&value.to_string()),
    };
    submit(&first, json!({ "n": 1 }));
    let second = rig.model.agent("typed");
    has(second.news(), "minimum");
    submit(&second, json!({ "n": 7351 }));
    if backend == "claude" {
        rig.model.agent("typed").say("done");
    }
    has(rig.model.main().news(), "7351");
}

fn resumes_after_a_restart(backend: &str) {
    let rig = rig_for(backend, json!({}));
    let term = rig.launch(&[]);
    rig.foreground(
        &term,
        "one",
        json!({ "backend": backend, "instructions": "Be brief." }),
    )
    .reply(bash("echo before"));
    rig.model.agent("one").say("an old **answer**");
    rig.model.main().finish(&term);
    term.quit();

    let term = rig.launch(&["-c"]);
    term.send("/agents\r");
    term.wait_for("→ ✓ one");
    term.send("\r");
    term.wait_for("│ $ echo before");
    term.wait_for("│ an old answer");
    term.send("and now?\r");
    let resumed = rig.model.agent("one");
    assert_eq!(resumed.turn(), 2);
    has(resumed.news(), "and now?");
    match backend {
        "opencode" => assert_eq!(resumed.heard().matches("Be brief.").count(), 1),
        _ => has(resumed.system(), "Be brief."),
    }
    resumed.say("a new one");
    assert_eq!(
        term.wait_for("│ a new one")
            .matches("│ an old answer")
            .count(),
        1
    );
}

fn reports_findings_that_came_before_its_last_tool_call(backend: &str) {
    let rig = rig_for(backend, json!({}));
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({ "backend": backend }))
        .reply(Reply {
            text: "Let me look.".into(),
            ..bash("echo a")
        });
    rig.model.agent("one").reply(Reply {
        text: "The refund is rounded twice.".into(),
        ..bash("echo b")
    });
    rig.model.agent("one").say("Done, see above.");
    has(
        rig.model.main().news(),
        "\n\nThe refund is rounded twice.\n\nDone, see above.\n</agent-result>",
    );
}

fn takes_a_step_for_each_turn_that_changes_files(backend: &str) {
    let rig = rig_for(backend, json!({}));
    rig.write("project/a.txt", "one\n");
    for args in ["init -q", "add .", "commit -qm first"] {
        rig.git("project", args);
    }
    rig.write("project/a.txt", "the user's\n");
    rig.config(json!({ "wake": "never" }));
    rig.saved(
        "editor",
        if backend == "claude" {
            "permissionMode: acceptEdits"
        } else {
            ""
        },
    );
    let term = rig.launch(&[]);
    for (name, branch) in [("one", Some("x")), ("two", None)] {
        let more =
            json!({ "agent": "editor", "backend": backend, "worktree": { "branch": branch } });
        rig.call(&term, "Agent", task(name, more));
        let steps = || rig.run(&format!("agents steps {name}")).1;
        for (file, earlier) in [("first", ""), ("second", "Changed first")] {
            let turn = rig.model.agent(name);
            // An ACP agent does not wait for the last step, as a real model's time to answer does.
            eventually(steps, || steps().contains(earlier).then_some(()));
            turn.reply(bash(&format!("touch {file}")));
        }
        rig.model.agent(name).say("done");
        assert_eq!(rig.run(&format!("agents wait {name}")).0, 0);
        let summaries = Vec::from_iter(
            steps()
                .lines()
                .map(|line| line.rsplit("  ").next().unwrap().to_owned()),
        );
        assert_eq!(summaries, ["Changed first", "Changed second"]);
    }
}

fn starts_after_another_agent_and_is_rewound(backend: &str) {
    let rig = rig_for(backend, json!({}));
    rig.config(json!({ "wake": "never" }));
    let mode = (backend == "claude").then_some("permissionMode: acceptEdits");
    rig.saved("editor", mode.unwrap_or_default());
    rig.sh("project", "git init -q; echo a > a; git add a; git -c user.name=T -c user.email=t@example.invalid commit -qm first; echo private > notes");
    let term = rig.launch(&[]);
    let calls = Reply::default()
        .and_call("Agent", task("one", json!({ "isolation": "worktree" })))
        .and_call(
            "Agent",
            task(
                "two",
                json!({ "agent": "editor", "backend": backend, "after": ["one"] }),
            ),
        );
    rig.prompt(&term, "go").reply(calls);
    rig.model.main().finish(&term);
    rig.model.agent("one").reply(bash("cp notes helper"));
    rig.model.agent("one").say("the helper is there");
    let first = rig.model.agent("two");
    has(first.heard(), "the helper is there");
    first.reply(bash("cp helper right"));
    let second = rig.model.agent("two");
    let has_step = || {
        rig.run("agents steps two")
            .1
            .contains("right")
            .then_some(())
    };
    eventually(|| "the first step".into(), has_step);
    second.reply(bash("touch wrong"));
    rig.model.agent("two").say("done");
    assert_eq!(rig.run("agents wait two").0, 0);

    let (code, printed) = rig.run("agents rewind two 1 left");
    assert_eq!(code, 0, "{printed}");
    assert_eq!(
        printed.contains("but not its conversation"),
        backend != "pi"
    );
    let first = rig.model.agent("two");
    has(first.heard(), "left");
    first.reply(bash("ls -m"));
    let listing = rig.model.agent("two").news();
    has(&listing, "a, helper, notes, right");
    lacks(&listing, "wrong");
}
