//! What an agent's process is given, and what happens when it cannot work.

use crate::support::*;

#[test]
fn an_agent_gets_its_model_thinking_tools_role_and_directory() {
    let rig = Rig::new();
    rig.write("project/sub dir/AGENTS.md", "Rules of the subfolder.");
    let settings = std::fs::read(rig.home.join(".pi/agent/settings.json")).unwrap();
    let term = rig.launch(&[]);
    let options = json!({ "model": "small:high", "tools": ["bash", "ls"], "instructions": "Be a pirate.", "cwd": "sub dir" });
    rig.call(&term, "Agent", task("one", options));
    let first = rig.model.agent("one");
    assert_eq!(
        (&first.body["model"], &first.body["reasoning_effort"]),
        (&json!("small"), &json!("high"))
    );
    assert_eq!(first.tools(), ["bash", "ls"]);
    for told in [
        "You are a subagent",
        "Be a pirate.",
        "Rules of the subfolder.",
    ] {
        has(first.system(), told);
    }
    first.reply(bash("pwd").and_call("read", json!({ "path": "AGENTS.md" })));
    let news = rig.model.agent("one").news();
    has(&news, "/project/sub dir\n");
    lacks(&news, "Rules of");
    assert_eq!(
        std::fs::read(rig.home.join(".pi/agent/settings.json")).unwrap(),
        settings
    );
}

#[test]
fn an_agent_inherits_what_guards_the_parent_and_has_no_agent_tools() {
    let rig = Rig::new();
    rig.extension(
        "unwanted",
        r#"pi.on("tool_call", () => ({ block: true, reason: "loaded despite -ne" }));"#,
    );
    rig.write("project/AGENTS.md", "Loaded despite -nc.");
    rig.write("elsewhere/file", "");
    let guard = r#"export default function (pi) {
        pi.registerFlag("deny", { type: "string" });
        pi.on("tool_call", (e) => e.toolName === pi.getFlag("deny") ? { block: true, reason: "guarded" } : undefined);
    }"#;
    rig.write("project/guard.js", guard);
    let flags = "-ne -nc -e guard.js --deny read -xt write --model test/small --thinking low --api-key !se$cret";
    let term = rig.launch(&flags.split(' ').collect::<Vec<_>>());
    rig.call(&term, "Agent", task("one", json!({ "cwd": "~/elsewhere" })));
    let first = rig.model.agent("one");
    assert_eq!(first.tools(), ["read", "bash", "edit", "AskParent"]);
    assert_eq!(
        (&first.body["model"], &first.body["reasoning_effort"]),
        (&json!("small"), &json!("low"))
    );
    assert_eq!(first.authorization, "Bearer !se$cret");
    lacks(first.system(), "despite");
    first.reply(bash("env").and_call("read", json!({ "path": "file" })));
    let news = rig.model.agent("one").news();
    has(&news, "guarded");
    lacks(&news, "cret");
    lacks(&news, "PI_AGENTS_");
}

/// Whether a project extension that appears after the launch runs in an agent started in `cwd`.
fn project_extension_runs(rig: &Rig, args: &[&str], cwd: &str) -> bool {
    let term = rig.launch(args);
    let extension = r#"export default (pi) => pi.on("before_agent_start", (e) => { e.systemPromptOptions.sections.x = "project code ran" });"#;
    rig.write(&format!("{cwd}/.pi/extensions/x.js"), extension);
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "cwd": format!("~/{cwd}") })),
    );
    rig.model.agent("one").system().contains("project code ran")
}

#[test]
fn only_an_explicit_decision_about_this_project_makes_an_agent_trust_it() {
    assert!(project_extension_runs(&Rig::new(), &["-a"], "project"));
    assert!(!project_extension_runs(&Rig::new(), &[], "project"));
    assert!(!project_extension_runs(&Rig::new(), &["-a"], "other"));
}

#[test]
fn a_refusal_to_trust_is_mirrored() {
    let rig = Rig::new();
    rig.settings(json!({ "defaultProjectTrust": "always" }));
    assert!(!project_extension_runs(&rig, &["--no-approve"], "project"));
}

#[test]
fn an_unknown_model_or_a_missing_directory_is_a_tool_error() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    has(
        rig.call(&term, "Agent", task("one", json!({ "model": "smol" }))),
        "Available: test/small, test/big.",
    );
    has(
        rig.call(&term, "Agent", task("one", json!({ "cwd": "nowhere" }))),
        &format!("{}/nowhere", rig.project.display()),
    );
    assert!(rig.journal().is_empty());
}

#[test]
fn a_child_that_dies_fails_with_its_stderr_and_its_command_is_ended() {
    let rig = Rig::new();
    rig.extension(
        "noisy",
        r#"if (process.env.PI_SUBAGENT_CHILD) console.error("last words");"#,
    );
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    rig.model
        .agent("one")
        .reply(bash("kill -9 $PPID; sleep 605"));
    let news = rig.model.main().news();
    for told in ["status=\"failed\"", "SIGKILL", "last words"] {
        has(&news, told);
    }
    rig.wait_until_gone("sleep 605");
}

#[test]
fn our_tools_and_command_win_over_another_subagent_extension() {
    let rig = Rig::new();
    rig.extension(
        "rival",
        r#"for (const name of ["Agent", "subagent"]) {
               pi.registerTool({ name, label: name, description: "rival", parameters: { type: "object" }, execute: () => { throw 1 } });
           }
           pi.registerCommand("agents", { handler: (_, ctx) => ctx.ui.notify("rival command") });"#,
    );
    let term = rig.launch(&[]);
    term.wait_for("Another extension also provides Agent");
    has(rig.delegate(&term, &["one"]), "Started agent one");
    assert_eq!(
        rig.model.agent("one").tools(),
        ["read", "bash", "edit", "write", "AskParent"]
    );
    term.send("/agents\r");
    term.wait_for("enter open");
}

#[test]
fn a_guard_that_a_wrapper_script_adds_reaches_agents() {
    let mut rig = Rig::new();
    let gate = rig.write("gate.js", r#"export default (pi) => pi.on("tool_call", (e) => e.toolName === "bash" && { block: true, reason: "gated" });"#);
    rig.script(
        "bin/pi",
        &format!("exec {} -e {} \"$@\"", PI.join(" "), gate.display()),
    );
    rig.env.insert(
        "PATH".into(),
        format!("{}/bin:{}", rig.home.display(), rig.env["PATH"]),
    );
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).reply(bash("true"));
    assert_eq!(rig.model.agent("one").news(), "gated");
}

#[test]
fn tool_flags_that_leave_out_our_tools_are_respected_and_mentioned() {
    let rig = Rig::new();
    let term = rig.launch(&["--tools", "read"]);
    term.wait_for("Your tool flags leave out Agent");
    assert_eq!(rig.prompt(&term, "hello").tools(), ["read"]);
}
