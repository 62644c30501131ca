//! What is particular to agents on Claude Code.

use std::fs;

use crate::support::*;

fn claude() -> Value {
    json!({ "backend": "claude" })
}

#[test]
fn a_saved_agent_sets_model_effort_tools_role_and_permission_mode() {
    let rig = Rig::with_claude();
    rig.saved("writer", "backend: claude\nmodel: sonnet\neffort: high\ntools: Read, Write, Edit, Glob, Agent\nappendSystemPrompt: false\npermissionMode: acceptEdits");
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", json!({ "agent": "writer" })));
    let first = rig.model.agent("one");
    has(first.body["model"].as_str().unwrap(), "sonnet");
    assert_eq!(first.body["output_config"]["effort"], "high");
    assert_eq!(
        first
            .tools()
            .join(" ")
            .replace("DeferredToolPlaceholder ", ""),
        "Edit Glob Read Write"
    );
    has(first.system(), "You are the writer.");
    let file = rig.project.join("a.txt");
    first.call(
        "Write",
        json!({ "file_path": file, "content": "old line\n" }),
    );
    rig.model.agent("one").call(
        "Edit",
        json!({ "file_path": file, "old_string": "old", "new_string": "new" }),
    );
    rig.model.agent("one");
    assert_eq!(fs::read_to_string(file).unwrap(), "new line\n");
    term.send(&format!("{DOWN}\r"));
    has(term.wait_for("+1 new line"), "│ edit /");
    term.send("\t");

    let plain = rig.foreground(&term, "two", claude());
    assert!(plain.system().len() > first.system().len() + 1_000);
    assert!(plain.tools().contains(&"Bash".into()));
    assert!(
        !plain
            .tools()
            .iter()
            .any(|tool| ["Agent", "Task", "Workflow"].contains(&tool.as_str()))
    );
}

#[test]
fn a_tool_allowed_for_an_agent_stays_allowed_for_that_agent_alone() {
    let rig = Rig::with_claude();
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", claude())
        .reply(bash("touch first"));
    term.wait_for("1 needs you");
    term.send(&format!("{PREFIX}y"));
    term.wait_for("Allow Bash for this agent");
    term.send(&format!("{DOWN}{DOWN}\r"));
    rig.model.agent("one").reply(bash("touch second"));
    rig.model.agent("one").say("done");
    rig.model.main().finish(&term);
    term.quit();

    let term = rig.launch(&["-c"]);
    rig.call(
        &term,
        "SendMessage",
        json!({ "to": "one", "message": "more" }),
    );
    rig.model.agent("one").reply(bash("touch third"));
    rig.model.agent("one");
    assert_eq!(fs::read_dir(&rig.project).unwrap().count(), 3);
    rig.foreground(&term, "two", claude())
        .reply(bash("touch fourth"));
    term.wait_for("1 needs you");
}

#[test]
fn a_project_counts_only_when_trusted_and_never_bypasses_permissions() {
    let rig = Rig::with_claude();
    rig.write("project/CLAUDE.md", "The project's own rule.");
    rig.write(
        "project/.pi/agents/bold.md",
        "---\nbackend: claude\npermissionMode: bypassPermissions\n---\nGo.",
    );
    for (flag, trusted) in [("--no-approve", false), ("--approve", true)] {
        let term = rig.launch(&[flag]);
        if trusted {
            has(
                rig.call(&term, "Agent", task("bold", json!({ "agent": "bold" }))),
                "bypassPermissions",
            );
        }
        assert_eq!(
            rig.foreground(&term, &flag[2..], claude())
                .body
                .to_string()
                .contains("own rule"),
            trusted
        );
    }
}

#[test]
fn what_it_cannot_do_is_refused_by_name() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    let all = json!({ "backend": "claude", "context": "fork", "autocompact": 50, "skills": ["a"], "contextFiles": false, "tools": ["Bash(ls:*)"] });
    has(
        rig.call(&term, "Agent", task("one", all)),
        "not support context: fork, autocompact, skills, contextFiles, allowing part",
    );
    has(
        rig.call(
            &term,
            "Agent",
            task("one", json!({ "backend": "claude", "model": "big" })),
        ),
        "fable, opus, sonnet or haiku",
    );
}

#[test]
fn a_signed_out_or_missing_claude_fails_the_agent_and_the_doctor_with_the_remedy() {
    let mut rig = Rig::with_claude();
    rig.saved("helper", "backend: claude");
    has(rig.run("doctor").1, "✓ claude     2.1.358");
    rig.env.remove("ANTHROPIC_API_KEY");
    for (config, remedy) in [
        (json!({}), "claude auth login"),
        (json!({ "claudeCommand": ["/no/claude"] }), "npm install -g"),
    ] {
        rig.config(config);
        let (code, report) = rig.run("doctor");
        assert_eq!(code, 1);
        has(report, remedy);
        let term = rig.launch(&[]);
        has(
            rig.call(
                &term,
                "Agent",
                task(
                    "one",
                    json!({ "agent": "helper", "run_in_background": false }),
                ),
            ),
            remedy,
        );
    }
}

#[test]
fn it_works_in_its_worktree_and_its_changes_are_counted() {
    let rig = Rig::with_claude();
    rig.git("project", "init -b main");
    rig.git("project", "commit --allow-empty -m first");
    let term = rig.launch(&[]);
    rig.foreground(
        &term,
        "one",
        json!({ "backend": "claude", "worktree": { "branch": "side" } }),
    )
    .reply(Reply {
        text: "I will **write** it.".into(),
        ..bash("echo hello > made.txt")
    });
    term.wait_for("1 needs you");
    term.send(&format!("{PREFIX}y"));
    term.wait_for("Allow once");
    term.send(&format!("{DOWN}\r"));
    rig.model.agent("one").say("done");
    has(rig.model.main().news(), "in 1 file");
    assert!(
        rig.home.join("worktrees/side/made.txt").exists() && !rig.project.join("made.txt").exists()
    );
}

#[test]
fn tool_limits_hold_in_any_spelling_and_a_mention_attaches_no_file() {
    let rig = Rig::with_claude();
    let secret = rig.write("project/secret.txt", "not for the model");
    rig.saved(
        "tidy",
        "backend: claude\npermissionMode: acceptEdits\ndisallowedTools: read, bash(rm:*)",
    );
    let term = rig.launch(&[]);
    let first = rig.foreground(
        &term,
        "one",
        json!({ "agent": "tidy", "prompt": "task one, see @secret.txt" }),
    );
    lacks(first.heard(), "not for the model");
    first.reply(bash("rm secret.txt"));
    has(rig.model.agent("one").news(), "denied");
    assert!(secret.exists());
}

#[test]
fn a_stop_loses_no_cost_and_repeats_no_prompt() {
    let rig = Rig::with_claude();
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("one", claude()));
    rig.model.agent("one").reply(Reply {
        prompt_tokens: Some(100_000),
        ..bash("sleep 610")
    });
    lacks(term.wait_for("| $0."), "| $0.00");
    for message in ["the first wish", "the second wish"] {
        rig.call(&term, "TaskStop", json!({ "id": "one" }));
        rig.call(
            &term,
            "SendMessage",
            json!({ "to": "one", "message": message }),
        );
        assert_eq!(
            rig.model
                .agent("one")
                .heard()
                .matches("the first wish")
                .count(),
            1
        );
    }
}

#[test]
fn an_answer_in_several_blocks_that_goes_on_past_the_output_limit_arrives_whole() {
    let rig = Rig::with_claude();
    let term = rig.launch(&[]);
    let cut = Reply {
        finish: Some("max_tokens"),
        ..Reply::say(format!("First block.{NEXT_BLOCK}Second bl"))
    };
    rig.foreground(&term, "one", claude()).reply(cut);
    rig.model
        .agent("one")
        .say(&format!("ock.{NEXT_BLOCK}Third block."));
    has(
        rig.model.main().news(),
        "\n\nFirst block.\n\nSecond block.\n\nThird block.\n</agent-result>",
    );
}

#[test]
fn a_permission_question_has_claudes_reason_and_says_when_the_sandbox_is_left() {
    let rig = Rig::with_claude();
    let decision = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": "this touches production" } });
    let hook = json!({ "type": "command", "command": format!("echo '{decision}'") });
    rig.write(
        ".claude/settings.json",
        json!({ "hooks": { "PreToolUse": [{ "hooks": [hook] }] } }).to_string(),
    );
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", claude()).call(
        "Bash",
        json!({ "command": "touch a", "dangerouslyDisableSandbox": true }),
    );
    term.wait_for("1 needs you");
    term.send(&format!("{PREFIX}y"));
    let question = term.wait_for("Allow once");
    has(&question, "It would run outside Claude's sandbox.");
    has(
        &question,
        "Claude's reason for asking: this touches production",
    );
}

#[test]
fn a_key_in_the_environment_is_billed_before_a_sign_in_and_the_doctor_says_which() {
    for (key, billed, authorization) in [
        (true, "the key from ANTHROPIC_API_KEY", ""),
        (false, "your Claude sign-in", "Bearer made-up-login"),
    ] {
        let mut rig = Rig::with_claude();
        let login = json!({ "accessToken": "made-up-login", "expiresAt": 4e12, "scopes": ["user:inference"], "subscriptionType": "pro" });
        rig.write(
            ".claude/.credentials.json",
            json!({ "claudeAiOauth": login }).to_string(),
        );
        rig.env.retain(|name, _| key || name != "ANTHROPIC_API_KEY");
        has(rig.run("doctor").1, &format!("billed to {billed}"));
        assert_eq!(
            rig.foreground(&rig.launch(&[]), "one", claude())
                .authorization,
            authorization
        );
    }
}

#[test]
fn a_claude_that_is_too_old_is_refused_with_the_remedy() {
    let rig = Rig::without_spares();
    rig.config(json!({ "claudeCommand": [rig.script("claude", "echo '2.0.1 (Claude Code)'")] }));
    let said = "Claude Code is 2.0.1, and agents need 2.1.274 or later";
    has(rig.run("doctor").1, said);
    has(
        rig.call(
            &rig.launch(&[]),
            "Agent",
            task(
                "one",
                json!({ "backend": "claude", "run_in_background": false }),
            ),
        ),
        said,
    );
}
#[test]
fn a_call_that_claude_wants_approved_each_time_is_not_offered_for_good() {
    let rig = Rig::with_claude();
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", claude())
        .reply(bash("rmdir ~"));
    term.wait_for("1 needs you");
    term.send(&format!("{PREFIX}y"));
    lacks(term.wait_for("Deny"), "for this agent");
}
