//! Agents start from the files and models that people really have, and say where they differ from what was asked.

use crate::support::*;

#[test]
fn a_large_collection_costs_each_request_little_and_every_agent_can_be_found_and_run() {
    let rig = Rig::new();
    for number in 0..500 {
        let description = format!(
            "Specialist in topic{number}x. {}",
            "Use it proactively. ".repeat(15)
        );
        rig.saved(
            &format!("a-rather-long-name-{number}"),
            &format!("description: {description}\nmodel: sonnet"),
        );
    }
    let report = rig.run("doctor").1;
    has(
        &report,
        "and 495 more: The model \"sonnet\" is not available",
    );
    let term = rig.launch(&[]);
    let request = rig.prompt(&term, "hello");
    let system = request.system();
    let list = system.split("saved_agents>").nth(1).unwrap();
    assert!(list.chars().count() <= 8_000, "{}", list.len());
    has(list, "of the 500 agents");
    lacks(list, "name-99 ");
    request.finish(&term);

    let found = rig.call(&term, "Agent", task("x", json!({ "agent": "topic99x" })));
    has(
        &found,
        ":\n- a-rather-long-name-99: Specialist in topic99x.",
    );
    assert!(found.len() < 8_000);
    has(
        rig.call(
            &term,
            "Agent",
            task("one", json!({ "agent": "a-rather-long-name-99" })),
        ),
        "`modelAliases`",
    );
    assert_eq!(rig.model.agent("one").body["model"], "big");
}

#[test]
fn any_short_name_that_pi_resolves_is_resolved_and_a_missing_provider_is_not_replaced() {
    let rig = Rig::new();
    rig.config(json!({ "modelAliases": { "cheap": "SMAL:low" } }));
    rig.saved("short", "model: mall");
    rig.saved("pinned", "model: private/local");
    let term = rig.launch(&[]);
    for (name, args) in [
        ("a", json!({ "model": "sma" })),
        ("b", json!({ "model": "cheap" })),
        ("c", json!({ "agent": "short" })),
    ] {
        lacks(rig.call(&term, "Agent", task(name, args)), "Note");
        assert_eq!(rig.model.agent(name).body["model"], "small");
    }
    has(
        rig.call(&term, "Agent", task("x", json!({ "agent": "pinned" }))),
        "\"private/local\" is not available",
    );
}

#[test]
fn tools_that_do_not_exist_are_named_in_the_result_and_in_a_shell() {
    let rig = Rig::with_claude();
    rig.extension("extra", r#"pi.registerTool({ name: "extra", label: "x", description: "x", parameters: { type: "object" }, execute() {} });"#);
    rig.saved("typo", "tools: raed, extra\nmodel: test/bgi");
    rig.write(".pi/agent/agents/empty.md", "\u{feff} \r\n");
    let listing = rig.run("agents types").1;
    for said in [
        "warning: Pi has no tool raed",
        "\"test/bgi\" is not available",
        "empty.md:1: the file is empty",
    ] {
        has(&listing, said);
    }
    lacks(&listing, "no tool extra");

    let term = rig.launch(&[]);
    for (name, backend, tool) in [
        ("a", "pi", "mcp__gone__search"),
        ("b", "pi", "raed"),
        ("c", "claude", "Raed"),
    ] {
        rig.foreground(&term, name, json!({ "backend": backend, "tools": [tool] }))
            .say("done");
        let result = rig.model.main().finish(&term);
        has(&result, &format!("Note: No tool matches {tool}"));
        has(&result, "no tools");
    }
}

#[test]
fn a_provider_that_an_extension_registers_as_the_session_starts_is_available() {
    let rig = Rig::new();
    let model = r#"{ id: "late", name: "late", input: ["text"], contextWindow: 9000, maxTokens: 99, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }"#;
    let provider = format!(
        r#"{{ baseUrl: "{}", api: "openai-completions", apiKey: "made-up", models: [{model}] }}"#,
        rig.model.url
    );
    rig.extension(
        "late",
        &format!(r#"pi.on("session_start", () => pi.registerProvider("late", {provider}));"#),
    );
    // The race that this guards against was lost in one run of three.
    for _ in 0..6 {
        let run = rig
            .command(BINARY, &["-p", "go"])
            .stdin(std::process::Stdio::null())
            .stdout(std::process::Stdio::null())
            .spawn();
        rig.model.main().call(
            "Agent",
            task(
                "one",
                json!({ "model": "late/late", "run_in_background": false }),
            ),
        );
        let first = rig.model.next("anyone", |_| true);
        assert_eq!(first.body["model"], "late", "{}", first.news());
        first.say("done");
        rig.model.main().say("Finished.");
        assert!(run.unwrap().wait().unwrap().success());
    }
}

#[test]
fn a_virtual_model_without_a_context_window_can_fork() {
    let rig = Rig::new();
    rig.extension("router", r#"pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route: (_, ctx) => ({ model: ctx.modelRegistry.find("test", "small"), thinkingLevel: "off" }) });"#);
    let term = rig.launch(&[]);
    let first = rig.foreground(
        &term,
        "one",
        json!({ "model": "router/auto", "context": "fork" }),
    );
    assert_eq!((&first.body["model"], first.turn()), (&json!("small"), 1));
}
