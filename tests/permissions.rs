//! The restrictions of other tools' agent files hold on every backend, or the agent is refused.

use crate::support::*;

const RULES: &str = "permission:\n  edit:\n    \"*\": deny\n    \"docs/*\": allow\n  bash:\n    \"*\": ask\n    \"echo *\": allow\n    \"rm *\": deny";

#[test]
fn a_denied_tool_is_not_offered_on_any_backend_and_a_call_cannot_allow_it() {
    let rig = Rig::with_claude();
    rig.saved("rules", "permission: {edit: deny, bash: deny}");
    rig.saved(
        "map",
        "tools:\n  write: false\n  edit: false\n  bash: false",
    );
    rig.saved("cursor", "readonly: true");
    let term = rig.launch(&[]);
    let calls = [
        json!({ "agent": "rules" }),
        json!({ "agent": "map" }),
        json!({ "agent": "cursor" }),
        json!({ "agent": "rules", "tools": ["read", "bash", "write"] }),
        json!({ "agent": "rules", "backend": "claude" }),
        json!({ "agent": "cursor", "backend": "claude" }),
    ];
    for (number, call) in calls.into_iter().enumerate() {
        let name = number.to_string();
        let first = rig.foreground(&term, &name, call);
        let tools = first.tools().join(" ").to_lowercase();
        has(&tools, "read");
        for denied in ["bash", "edit", "write"] {
            lacks(tools.replace("todowrite", ""), denied);
        }
        first.reply(bash("touch made"));
        rig.model.agent(&name).say("done");
        lacks(rig.model.main().finish(&term), "Note:");
        assert!(!rig.project.join("made").exists());
    }
    let on_acp = task("x", json!({ "agent": "rules", "backend": "opencode" }));
    has(
        rig.call(&term, "Agent", on_acp),
        "does not support permission rules",
    );
}

#[test]
fn patterns_allow_ask_and_deny_on_pi_and_on_claude() {
    let (allow, refuse) = (format!("{DOWN}\r"), format!("{DOWN}{DOWN}{DOWN}\r"));
    let backends = [
        ("", "write", "path", "y", "n"),
        (
            "backend: claude\npermissionMode: acceptEdits\n",
            "Write",
            "file_path",
            &allow,
            &refuse,
        ),
    ];
    for (backend, write, field, yes, no) in backends {
        let rig = Rig::with_claude();
        rig.saved("careful", &format!("{backend}{RULES}"));
        let term = rig.launch(&[]);
        rig.call(&term, "Agent", task("one", json!({ "agent": "careful" })));
        let mut turn = rig.model.agent("one");
        for (file, is_allowed) in [("docs/a.md", true), ("docs/../a.md", false)] {
            let path = rig.project.join(file);
            turn.call(write, json!({ field: path, "content": "text" }));
            turn = rig.model.agent("one");
            assert_eq!(path.exists(), is_allowed, "{}", turn.news());
        }
        for (command, expected) in [
            ("echo fine", "fine"),
            ("echo a; rm -r docs", "deny this call"),
        ] {
            turn.reply(bash(command));
            turn = rig.model.agent("one");
            has(turn.news(), expected);
        }
        for (keys, expected) in [(no, "did not allow"), (yes, "a.md")] {
            turn.reply(bash("ls docs"));
            term.wait_for("1 needs you");
            term.send(&format!("{PREFIX}y{keys}"));
            turn = rig.model.agent("one");
            has(turn.news(), expected);
            term.wait_without("needs you");
        }
    }
}

#[test]
fn rules_hold_inside_a_script_and_cannot_be_a_mode() {
    let rig = Rig::new();
    let kept = rig.write("project/kept", "");
    rig.saved("careful", RULES);
    let term = rig.launch(&["--tools", "+codemode"]);
    term.paste("/agent careful");
    term.send("\r");
    term.wait_for("careful has permission rules");
    let code = "await tools.bash({ command: 'rm kept' })";
    let start = format!(
        "await tools.Agent({})",
        task("one", json!({ "agent": "careful" }))
    );
    rig.prompt(&term, "go")
        .call("codemode", json!({ "code": start }));
    rig.model
        .agent("one")
        .call("codemode", json!({ "code": code }));
    has(rig.model.agent("one").news(), "deny this call");
    assert!(kept.exists());
}

#[test]
fn a_codex_file_is_named_as_unsupported_wherever_the_user_looks() {
    let rig = Rig::new();
    rig.write(
        ".pi/agent/agents/file.toml",
        "name = \"explorer\"\nsandbox_mode = \"read-only\"\ndeveloper_instructions = \"\"\"\nLook.\n\"\"\"\n",
    );
    rig.write(".pi/agent/agents/pyproject.toml", "[project]\nname = \"x\"");
    let said = "file.toml: Codex's .toml agent files are not supported";
    for command in ["agents types", "agents types --json", "doctor"] {
        let (_, output) = rig.run(command);
        has(&output, "Codex's .toml agent files are not supported");
        lacks(&output, "pyproject");
    }
    let call = task("x", json!({ "agent": "explorer" }));
    has(rig.call(&rig.launch(&[]), "Agent", call), said);
}
