use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn parse(front: &str) -> Result<Saved, Broken> {
    Saved::parse(
        &format!("---\n{front}\n---\nThe role.\n"),
        "dir/file.md".as_ref(),
        &Config::default(),
    )
}

#[test]
fn a_description_is_kept_whole_however_it_is_written() {
    let cases = [
        (
            "Call me when: ticket #7 is stuck",
            "Call me when: ticket #7 is stuck",
        ),
        (
            "\"Quoted: with \\\"escapes\\\"\" # a comment",
            "Quoted: with \"escapes\"",
        ),
        (
            "\"Fast\" checks, [not] {strict}",
            "\"Fast\" checks, [not] {strict}",
        ),
        ("*Bold* @start `code` 100%", "*Bold* @start `code` 100%"),
        (
            "Folded over\n  two lines: like so",
            "Folded over two lines: like so",
        ),
        ("\n  Starts below", "Starts below"),
        (">-\n  A folded\n  block", "A folded block"),
        (
            "|\n  # Kept\n  model: not a key\n\n  end",
            "# Kept\nmodel: not a key\n\nend",
        ),
        (
            "Helps.\n<example>\nContext: a user is stuck\nmodel: which?\n</example>",
            "Helps.\n<example>\nContext: a user is stuck\nmodel: which?\n</example>",
        ),
        (
            "Helps. Examples:\n\nuser: \"Why?\"\n- a bullet",
            "Helps. Examples:\n\nuser: \"Why?\"\n- a bullet",
        ),
        ("Fixes <div> soup\n# a real comment", "Fixes <div> soup"),
        ("", "file"),
    ];
    for (written, expected) in cases {
        let saved = parse(&format!("description: {written}\ntools: read")).unwrap();
        assert_eq!(
            (
                saved.description.as_str(),
                saved.tools,
                saved.model,
                saved.warnings
            ),
            (expected, Some(vec!["read".into()]), None, vec![])
        );
    }
}

#[test]
fn a_tool_list_is_read_in_every_form() {
    let cases = [
        ("tools: read,grep , ls,", Some("read grep ls")),
        ("tools:read grep # two", Some("read grep")),
        ("tools: \"read\", \"grep\"", Some("read grep")),
        ("tools: “read, grep”", Some("read grep")),
        ("tools:\n- read\n# between\n- grep", Some("read grep")),
        ("tools:\n\t- !*\n\t- read", Some("!* read")),
        ("tools: [\n  !*,\n  read\n]", Some("!* read")),
        ("tools: [*, !bash]", Some("* !bash")),
        ("tools: !bash, !mcp__*", Some("!bash !mcp__*")),
        ("tools: *", Some("*")),
        ("tools: All", Some("*")),
        ("tools: all, !bash", Some("* !bash")),
        ("description:\n    Starts below\n tools: read", Some("read")),
        ("tools: none", Some("")),
        ("tools: []", Some("")),
        ("tools:", None),
        ("tools: \"\"", None),
        ("Included-Tools: Glob, MultiEdit, LS", Some("find edit ls")),
        (
            "disallowed_tools: Write, Bash(rm -rf:*)",
            Some("!write !bash"),
        ),
        (
            "disallowedTools: edit\nallowed-tools: read, edit",
            Some("read edit !edit"),
        ),
        ("description: Slipped\n  tools: read", Some("read")),
        ("  name: indented\n  tools: read", Some("read")),
        ("skills: &same [a, b]\ntools: *same", Some("a b")),
        (
            "backend: claude\ntools: Glob, Bash(git log:*)",
            Some("Glob Bash(git log:*)"),
        ),
    ];
    for (front, expected) in cases {
        assert_eq!(
            parse(front)
                .unwrap()
                .tools
                .map(|tools| tools.join(" "))
                .as_deref(),
            expected,
            "{front}"
        );
    }
}

#[test]
fn every_dialects_restriction_becomes_selectors() {
    let read_only = "read grep find AskParent !edit !write !bash !powershell";
    let cases = [
        (
            "permission: {edit: deny, bash: deny}",
            "!edit !write !bash !powershell",
        ),
        ("permissions:\n  edit:\n    \"**/*\": Deny", "!edit !write"),
        ("permission: deny", "!*"),
        (
            "permission:\n  *: deny\n  read: allow\n  glob: ask",
            "!* read find",
        ),
        (
            "permission: {\"*\": deny, read: allow}\ntools: read, bash",
            "read bash !bash",
        ),
        ("permission: {edit: deny}\ntools: none", ""),
        (
            "tools: {write: false, edit: true, grep: true}",
            "* grep !write",
        ),
        ("tools: {write: false}", "!edit !write"),
        ("tools: {\"docs_*\": false}", "!docs_*"),
        ("readonly: true", read_only),
        ("permissionMode: Plan", read_only),
        (
            "disallowedTools: run_shell_command",
            "!run_shell_command !bash",
        ),
        ("disallowedTools: mcp__db", "!mcp__db !mcp__db__*"),
    ];
    for (front, expected) in cases {
        let tools = parse(front).unwrap().tools.unwrap();
        assert_eq!(tools.join(" "), expected, "{front}");
    }
    for front in ["permission: allow", "readonly: false", "kind: local"] {
        let saved = parse(front).unwrap();
        assert_eq!((saved.tools, saved.permissions), (None, vec![]), "{front}");
    }
}

#[test]
fn a_rule_for_everything_that_comes_last_wins_with_a_warning() {
    let saved = parse("permission: {bash: {\"ls *\": allow, \"*\": deny}}").unwrap();
    assert_eq!(saved.tools.unwrap(), ["!bash", "!powershell"]);
    assert!(saved.warnings[0].contains("Move it to the top"));
}

#[test]
fn other_dialects_limit_skills_extensions_turns_and_time() {
    let saved = parse("disable: true\nenabled: true\nsteps: 4\ntimeout_mins: 2").unwrap();
    assert!(saved.disabled);
    assert_eq!(
        (saved.max_turns, saved.timeout_ms),
        (Some(4), Some(120_000))
    );
    let saved = parse("exclude_extensions: a\npermission: {skill: {\"x-*\": deny}}").unwrap();
    assert_eq!(saved.extensions.unwrap(), ["!a"]);
    assert_eq!(saved.skills.unwrap(), ["!x-*"]);
    let saved = parse("isolated: true\ninheritProjectContext: false").unwrap();
    assert_eq!(
        (saved.extensions, saved.skills),
        (Some(vec![]), Some(vec![]))
    );
    assert_eq!(saved.context_files, Some(vec![]));
}

#[test]
fn a_permission_mode_still_restricts_when_a_call_moves_the_agent_to_pi() {
    let mut planner = parse("backend: claude\npermissionMode: plan").unwrap();
    planner.move_to(BackendKind::Pi).unwrap();
    let tools = planner.permitted_tools(Some(vec!["bash".into()])).unwrap();
    assert!(tools.contains(&"!bash".into()));
    let mut silent = parse("backend: claude\npermissionMode: dontAsk").unwrap();
    assert!(silent.move_to(BackendKind::Pi).is_err());
}

#[test]
fn a_restriction_that_cannot_be_read_is_an_error_on_its_line() {
    let cases = [
        "tools: [read, grep",
        "tools: read, grep]",
        "tools: \"read",
        "tools: {bash: never}",
        "tools: {bash:false}",
        "tools: {bsah: false}",
        "tools: !wirte",
        "disallowedTools: Bsah",
        "disallowedTools: {bash: true}",
        "permission:",
        "permission: no",
        "permission: [bash]",
        "permission: {bash: false}",
        "permission: {bash: denny}",
        "permission: {bash: {rm: [deny]}}",
        "permission: {bash: deny, bash: allow}",
        "permission: {eidt: deny}",
        "permission: {network: deny}",
        "permission: {external_directory: deny}",
        "permisson: deny",
        "bash: deny",
        "readonly: maybe",
        "readonyl: true",
        "permissionMode: paln",
        "permissionMode: dontAsk",
        "hooks: {PreToolUse: [{matcher: Bash}]}",
        "policy: {rules: []}",
        "kind: remote",
        "sandbox_mode: read-only",
        "deniedPaths: secrets",
        "disable-model-invocation: true",
        "toolBudget: {hard: 3}",
        "maxTurn: 3",
        "tools = read",
        "tools read",
        "tool: read",
        "blockedTools: bash",
        "extension: none",
        "disalowedTools: bash",
        "max_turns: many",
        "autocompact: 150",
        "thinking: hard",
        "backend: other",
        "description: again",
    ];
    for line in cases {
        let broken = parse(&format!("description: Text\n{line}\nname: mine")).unwrap_err();
        assert_eq!(
            (broken.line, broken.name.as_str()),
            (Some(3), "mine"),
            "{line}: {}",
            broken.message
        );
    }
    for text in [
        "---\ntools: read\nNo fence.",
        "# Title\n---\ntools: read\n---\n",
        "tools: read\n---\n",
        "---\n---\n---\ntools: read\n---",
    ] {
        assert!(
            Saved::parse(text, "a.md".as_ref(), &Config::default()).is_err(),
            "{text}"
        );
    }
    assert!(
        parse("description: >\n  Text\n  tools: read")
            .unwrap()
            .warnings[0]
            .contains("sets nothing")
    );
    assert!(
        parse("model: a\nprofile: b")
            .unwrap_err()
            .message
            .contains("not both")
    );
}

#[test]
fn every_spelling_of_every_setting_is_understood() {
    let front = "NAME: 'my agent' # why\nModel: p/m:LOW\nmax-turns: '12'\nGrace_Turns: 2\nautocompact: 10%\nmaxCost: $1.50\ntimeout_ms: 60_000\n\
                 retries: 1\nprompt_mode: Replace\nincluded_skills: a\nextensions: false\ncontextFiles: [Global]\nincluded_subagents: x, y\n\
                 context: fork\nbackground: no\nenabled: false\nemoji: 🔍\ncolor: #00ff00\nconfirmProjectAgents: False\nhooks:\n  tools: nested";
    let list = |names: &[&str]| {
        names
            .iter()
            .map(|name| name.to_string())
            .collect::<Vec<_>>()
    };
    let expected = Saved {
        name: "my agent".into(),
        description: "file".into(),
        path: "dir/file.md".into(),
        body: "The role.".into(),
        replaces_prompt: true,
        skills: Some(list(&["a"])),
        extensions: Some(Vec::new()),
        context_files: Some(vec![Scope::Global]),
        subagents: list(&["x", "y"]),
        model: Some("p/m".into()),
        thinking: Some(Thinking::Low),
        max_turns: Some(12),
        grace_turns: Some(2),
        autocompact: Some(10.0),
        max_cost: Some(1.5),
        timeout_ms: Some(60_000),
        retries: Some(1),
        context: Some(Origin::Fork),
        background: Some(false),
        disabled: true,
        color: Some("#00ff00".into()),
        emoji: Some("🔍".into()),
        confirmed: true,
        warnings: list(&["line 21: the key hooks is not used"]),
        ..Saved::default()
    };
    assert_eq!(parse(front), Ok(expected));
    for front in ["appendSystemPrompt: false", "overrideSystemPrompt: true"] {
        assert!(parse(front).unwrap().replaces_prompt);
    }
    assert_eq!(
        parse("effort: off\nmodel: inherit").map(|saved| (saved.thinking, saved.model)),
        Ok((Some(Thinking::Off), None))
    );
}

#[test]
fn line_endings_and_space_around_the_fences_change_nothing() {
    let clean = parse("name: a\ntools:\n  - read");
    for text in [
        "\n\n--- \r\nname: a\r\ntools:\r\n  - read\r\n---\t\r\nThe role.",
        "---\rname:\u{a0}a\rtools:\r  - read\r...\rThe role.\r",
    ] {
        assert_eq!(
            Saved::parse(text, "dir/file.md".as_ref(), &Config::default()),
            clean
        );
    }
    assert_eq!(
        Saved::parse(
            "Only a role.\n\n---\n\nMore.",
            "a.md".as_ref(),
            &Config::default()
        )
        .unwrap()
        .body,
        "Only a role.\n\n---\n\nMore."
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_comes_before_it_a_restriction_holds_or_the_file_is_an_error(
        noise in "(description: |name: |hooks:|\n|\n| |\t|\u{3000}|é|<a>|</a>|[:#\"'|>*!\\[\\]-]|x){0,14}",
    ) {
        if let Ok(saved) = parse(&format!("emoji: x\n{noise}x\ntools: read\ncolor: </a>")) {
            prop_assert!(saved.tools == Some(vec!["read".into()]) || saved.body != "The role.");
        }
    }
}
