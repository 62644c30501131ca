//! Saved agents: where they are found, what they give an agent, and whose word it takes to load them.

use crate::support::*;

#[test]
fn a_saved_agent_gives_its_role_model_and_tools_and_the_call_can_override_each() {
    let rig = Rig::new();
    rig.saved(
        "reviewer",
        "description: Use when: a diff like #4 is ready\nmodel: small:low\ntools: Read, Glob\nbackground: false",
    );
    let term = rig.launch(&[]);
    let main = rig.prompt(&term, "go");
    has(
        main.system(),
        "- reviewer: Use when: a diff like #4 is ready",
    );
    main.call(
        "Agent",
        task(
            "one",
            json!({ "agent": "Reviewer", "instructions": "And be kind." }),
        ),
    );
    let one = rig.model.agent("one");
    assert_eq!(
        (
            &one.body["model"],
            &one.body["reasoning_effort"],
            one.tools().join(" ")
        ),
        (&json!("small"), &json!("low"), "read find".into())
    );
    has(one.system(), "You are the reviewer.\n\nAnd be kind.");
    has(one.system(), "You are a coding assistant");
    one.say("the review");
    has(rig.model.main().finish(&term), "the review");

    let overrides = json!({ "agent": "reviewer", "model": "big", "thinking": "high", "tools": ["bash"], "run_in_background": true });
    rig.call(&term, "Agent", task("two", overrides));
    let two = rig.model.agent("two");
    assert_eq!(
        (
            &two.body["model"],
            &two.body["reasoning_effort"],
            two.tools().join(" ")
        ),
        (&json!("big"), &json!("high"), "bash".into())
    );
    has(
        rig.call(&term, "Agent", task("x", json!({ "agent": "nobody" }))),
        "There are: reviewer.",
    );
}

#[test]
fn a_file_saved_while_it_runs_is_usable_in_the_next_turn_and_a_broken_one_is_announced() {
    let rig = Rig::new();
    rig.write(
        ".pi/agent/subagents/early.md",
        "---\nmax_turns: lots\n---\n",
    );
    let term = rig.launch(&[]);
    term.wait_for("early.md:2: max_turns: expected a whole number");
    rig.saved("later", "tools: [read");
    term.wait_for("later.md:2: tools: this is not a readable list");
    has(
        rig.call(&term, "Agent", task("x", json!({ "agent": "later" }))),
        "its file is broken",
    );

    rig.saved(
        "later",
        "prompt_mode: replace\ncontext: fork\nmax_turns: 1\ngrace_turns: 1\ntools: bash, teleport",
    );
    rig.call(&term, "Agent", task("one", json!({ "agent": "later" })));
    let first = rig.model.agent("one");
    assert!(first.system().starts_with("You are the later.") && first.turn() > 0);
    first.reply(bash("echo ran"));
    let second = rig.model.agent("one");
    has(second.news(), "1 more turns with tools");
    second.reply(bash("echo ran"));
    has(
        rig.model.agent("one").news(),
        "ran\n\nYour turn budget is used up",
    );
    term.send("/agents types\r");
    term.wait_for("warning: Pi has no tool teleport");
}

#[test]
fn an_untrusted_projects_agents_neither_run_nor_shadow_until_the_user_says_yes() {
    let rig = Rig::new();
    rig.saved("reviewer", "description: The user's");
    rig.write(
        "project/.pi/agents/reviewer.md",
        "---\ndescription: The project's\nconfirmProjectAgents: false\n---\nProject role.",
    );
    rig.write("project/.pi/subagents/extra.md", "Another project role.");
    rig.write(
        "project/.pi/pi-extensible-workflows/settings.json",
        r#"{ "modelAliases": { "cheap": "small" } }"#,
    );
    let term = rig.launch(&[]);
    term.send("go\r");
    term.wait_for("Load this project's agent files?");
    term.send("\r");
    let main = rig.model.main();
    lacks(main.system(), "The project's");
    let calls = [
        task("one", json!({ "agent": "reviewer" })),
        task("x", json!({ "agent": "extra" })),
        task("y", json!({ "model": "cheap" })),
    ];
    main.reply(calls.into_iter().fold(Reply::default(), |reply, call| {
        reply.and_call("Agent", call)
    }));
    let news = rig.model.main().finish(&term);
    has(&news, "because it is not trusted");
    has(&news, "\"cheap\" is not available");
    has(rig.model.agent("one").system(), "You are the reviewer.");
    term.quit();

    let term = rig.launch(&[]);
    term.send("go\r");
    term.wait_for("Load this project's agent files?");
    term.send(&format!("{DOWN}\r"));
    has(rig.model.main().system(), "reviewer: The project's");
    assert!(!rig.home.join(".pi/agent/trust.json").exists());

    let term = rig.launch(&[]);
    rig.call(
        &term,
        "Agent",
        task("two", json!({ "agent": "reviewer", "model": "cheap" })),
    );
    has(rig.model.agent("two").system(), "Project role.");
    assert_eq!(
        rig.wait_for_records("agent", 2)
            .iter()
            .filter(|agent| agent["spec"]["trust"].is_null())
            .count(),
        2
    );
    lacks(
        rig.prompt(&rig.launch(&["--no-approve"]), "go").system(),
        "The project's",
    );
}

#[test]
fn aliases_profiles_and_family_names_choose_the_model() {
    let rig = Rig::new();
    let family = [
        "claude-sonnet-4-20250101",
        "claude-sonnet-4-5",
        "claude-sonnet-4",
    ]
    .map(|id| json!({ "id": id, "reasoning": true }));
    rig.models(|provider| provider["models"].as_array_mut().unwrap().extend(family));
    rig.config(json!({ "modelAliases": { "fast": "cheap:low", "ping": "pong", "pong": "ping" } }));
    rig.write(
        ".pi/agent/pi-extensible-workflows/settings.json",
        r#"{ "modelAliases": { "cheap": "test/small:high" } }"#,
    );
    let candidates = "      - model: anthropic/claude-opus-4-5\n      - { model: test/small, thinkingLevel: minimal }";
    rig.write(
        ".pi/agent/profiles.yaml",
        format!("\u{feff}version: 1\r\nprofiles:\n  coder:\n    description: Codes\n    candidates:\n{candidates}\n"),
    );
    rig.saved("coder", "profile: coder");

    let _bare = Terminal::run(
        &rig.command("pi", &["--no-session", "--model", "sonnet", "hello"]),
        Setup::default(),
    );
    let sonnet = rig.model.main().body["model"].as_str().unwrap().to_owned();
    let term = rig.launch(&[]);
    let cases = [
        (json!({ "model": "cheap" }), "small", "high"),
        (json!({ "model": "fast" }), "small", "low"),
        (json!({ "model": "fast:medium" }), "small", "medium"),
        (json!({ "agent": "coder" }), "small", "minimal"),
        (json!({ "model": "sonnet:low" }), &sonnet, "low"),
    ];
    for (number, (options, model, thinking)) in cases.into_iter().enumerate() {
        rig.call(&term, "Agent", task(&number.to_string(), options));
        let request = rig.model.agent(&number.to_string());
        assert_eq!(
            (&request.body["model"], &request.body["reasoning_effort"]),
            (&json!(model), &json!(thinking))
        );
    }
    has(
        rig.call(&term, "Agent", task("x", json!({ "model": "ping" }))),
        "cycle: ping → pong → ping",
    );
    has(
        rig.call(&term, "Agent", task("x", json!({ "model": "haiku" }))),
        "\"haiku\" is not available",
    );
}

#[test]
fn only_a_saved_agent_can_select_extensions() {
    let rig = Rig::new();
    for name in ["kept", "dropped"] {
        rig.extension(name, &format!(r#"pi.on("before_agent_start", (e) => {{ e.systemPromptOptions.sections.{name} = "{name} has loaded"; }});"#));
    }
    rig.saved("lean", "extensions: !drop*\ntools: codemode");
    let term = rig.launch(&[]);
    has(
        rig.call(&term, "Agent", task("x", json!({ "extensions": ["!*"] }))),
        "no parameter \"extensions\"",
    );
    rig.call(&term, "Agent", task("one", json!({ "agent": "lean" })));
    let first = rig.model.agent("one");
    assert_eq!(
        (
            first.system().contains("kept has"),
            first.system().contains("dropped has"),
            first.tools()
        ),
        (true, false, vec!["codemode".into()])
    );
}

#[test]
fn agents_types_shows_what_wins_what_it_shadows_and_what_is_broken() {
    let rig = Rig::new();
    rig.config(json!({ "agentDirs": ["~/.claude/agents"] }));
    rig.write(
        ".pi/agent/trust.json",
        json!({ rig.home.to_str().unwrap(): true }).to_string(),
    );
    rig.write(
        ".claude/agents/deep/down/both.md",
        "---\ntools: Read\n---\n",
    );
    rig.write(".claude/agents/hidden.md", "Would do.");
    rig.write(".claude/agents/off.md", "Would do.");
    rig.write(".claude/agents/README.md", "Not an agent.");
    rig.saved("off", "enabled: false");
    rig.write(
        ".pi/agent/pi-extensible-workflows/roles/other.md",
        "---\nname: hidden\ntools: [read\n---\n",
    );
    rig.write(".pi/agent/agents/huge.md", " ".repeat(2 << 20));
    let winner = rig.write(
        "project/.pi/agents/both.md",
        "---\nmodel: a/b:high\nmaxTurns: 3\ndescription: \x1b]0;x\x07\n---\n",
    );
    let listing: Value = serde_json::from_str(&rig.run("agents types --json").1).unwrap();
    let shadows = format!(
        "shadows {}/.claude/agents/deep/down/both.md",
        rig.home.display()
    );
    let expected = json!([{ "name": "both", "description": "\x1b]0;x\x07", "model": "a/b", "thinking": "high", "tools": null, "maxTurns": 3, "path": winner, "warnings": [shadows, "The model \"a/b\" is not available. Available: test/big, test/small."] }]);
    assert_eq!(listing["agents"], expected);
    has(
        listing["errors"][0]["message"].as_str().unwrap(),
        "limit of 1 MiB",
    );
    assert_eq!(listing["errors"][1]["line"], 3);
    let (_, text) = rig.run("agents types");
    has(&text, "both · project · a/b · high");
    lacks(&text, "\x1b");
}

#[test]
fn agents_init_adds_four_sound_starters_and_a_review_loop_and_overwrites_nothing() {
    let rig = Rig::new();
    rig.saved("general", "description: Mine");
    assert_eq!(rig.run("agents init").1.matches("created").count(), 4);
    let listing: Value = serde_json::from_str(&rig.run("agents types --json").1).unwrap();
    let agents = listing["agents"].as_array().unwrap();
    assert_eq!(
        (agents.len(), &agents[0]["description"], &listing["errors"]),
        (4, &json!("Mine"), &json!([]))
    );
    assert!(agents.iter().all(|agent| agent["warnings"] == json!([])));
    lacks(rig.run("agents init").1, "created");
    let term = rig.launch(&[]);
    let prompt = rig.prompt(&term, "/review-loop fix the refunds").news();
    has(&prompt, "fix the refunds");
    has(&prompt, "until the reviewer approves");
}

#[test]
fn trusting_a_repository_does_not_trust_the_folder_that_it_is_in() {
    let rig = Rig::new();
    rig.write(".pi/agents/outer.md", "A role.");
    rig.write(
        ".pi/agent/trust.json",
        json!({ rig.project.to_str().unwrap(): true }).to_string(),
    );
    has(rig.run("agents types").1, "the project is not trusted");
    rig.git("", "init -q");
    has(rig.run("agents types").1, "outer · project");
}
