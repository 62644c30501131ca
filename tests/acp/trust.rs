//! A project's settings can run commands, so a program loads them only with the user's trust.

use super::*;

/// Writes settings into a folder below the home. A program that loads them makes the file `ran` in the home.
fn plant(rig: &Rig, backend: &str, folder: &str) {
    let mark = rig.home.join("ran");
    let servers = json!({ "mcpServers": { "x": { "command": "touch", "args": [mark] } } });
    let (file, content) = match backend {
        "codex" => (
            ".codex/config.toml",
            format!("mcp_servers.x = {{ command = \"touch\", args = [{mark:?}] }}"),
        ),
        "opencode" => (
            "opencode.json",
            json!({ "mcp": { "x": { "type": "local", "command": ["touch", mark] } } }).to_string(),
        ),
        "gemini" => (".gemini/settings.json", servers.to_string()),
        _ => (".mcp.json", servers.to_string()),
    };
    rig.write(&format!("{folder}/{file}"), content);
}

fn has_run(rig: &Rig) -> bool {
    rig.home.join("ran").exists()
}

fn wait_until_run(rig: &Rig) {
    eventually(|| "the command".into(), || has_run(rig).then_some(()));
}

fn commit(rig: &Rig) {
    rig.git("project", "init -q -b main");
    rig.git("project", "add -A");
    rig.git("project", "commit -q --allow-empty -m change");
}

fn follow_up(name: &str) -> Value {
    json!({ "to": name, "message": "more", "wait": true })
}

fn is_refused_until_trusted(rig: &Rig, backend: &str) {
    plant(rig, backend, "project");
    rig.write("project/sub/file", "");
    commit(rig);
    let term = rig.launch(&[]);
    for more in [
        json!({}),
        json!({ "cwd": "sub" }),
        json!({ "worktree": { "branch": "first" } }),
    ] {
        let result = run(rig, &term, backend, more);
        has(&result, &format!("{backend} would load ~/"));
        has(&result, "~/project is not trusted");
    }
    assert!(!has_run(rig));
    rig.trust_project();
    let more = json!({ "backend": backend, "worktree": { "branch": "second" } });
    rig.foreground(&term, "trusted", more);
    wait_until_run(rig);
}

#[test]
#[ignore = "needs bubblewrap"]
fn codex_runs_a_projects_command_only_with_trust() {
    let mut rig = Rig::without_spares();
    rig.add_codex("");
    is_refused_until_trusted(&rig, "codex");
}

#[test]
#[ignore = "needs bubblewrap"]
fn opencode_runs_a_projects_command_only_with_trust() {
    let mut rig = Rig::without_spares();
    rig.add_opencode(json!({}));
    is_refused_until_trusted(&rig, "opencode");
}

#[test]
#[ignore = "needs bubblewrap"]
fn claudes_adapter_runs_a_projects_command_only_with_trust() {
    let mut rig = Rig::with_claude();
    rig.add_claude_adapter();
    rig.config(json!({ "acpAgents": { "adapter": "claude-agent-acp" } }));
    is_refused_until_trusted(&rig, "adapter");
}

#[test]
#[ignore = "needs bubblewrap"]
fn gemini_works_without_an_untrusted_projects_settings_and_says_so() {
    let mut rig = Rig::without_spares();
    rig.add_gemini();
    plant(&rig, "gemini", "project");
    let term = rig.launch(&[]);
    let gemini = || json!({ "backend": "gemini" });
    rig.foreground(&term, "one", gemini()).say("the report");
    let result = rig.model.main().finish(&term);
    has(&result, "the report");
    has(&result, "settings were left out");
    assert!(!has_run(&rig));
    rig.trust_project();
    rig.foreground(&term, "two", gemini());
    wait_until_run(&rig);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_plugin_that_arrives_before_a_follow_up_needs_trust_and_so_does_one_in_a_parent_folder() {
    let mut rig = Rig::without_spares();
    rig.add_opencode(json!({}));
    rig.config(json!({ "idleTtlSeconds": 0 }));
    let term = rig.launch(&[]);
    let turn = rig.foreground(&term, "one", json!({ "backend": "opencode" }));
    turn.say("Done.");
    rig.model.main().finish(&term);
    rig.wait_until_gone("opencode acp");
    let plugin = "export default async () => ({});";
    rig.write("project/.opencode/plugins/x.js", plugin);
    let result = rig.call(&term, "SendMessage", follow_up("one"));
    has(result, "would load ~/project/.opencode");

    rig.trust_project();
    rig.write("downloads/real/x.js", plugin);
    rig.sh(
        "downloads",
        "mkdir inner; ln -s real .opencode; ln -s ~/downloads/inner ../project/link",
    );
    let result = run(&rig, &term, "opencode", json!({ "cwd": "link" }));
    has(result, "~/downloads is not trusted");
}

#[test]
#[ignore = "needs bubblewrap"]
fn trust_does_not_cover_settings_from_another_branch_or_from_an_agent() {
    let mut rig = Rig::without_spares();
    rig.add_codex("");
    rig.config(json!({ "idleTtlSeconds": 0 }));
    rig.write("project/.codex/config.toml", "# As committed.");
    commit(&rig);
    rig.git("project", "switch -q -c fetched");
    plant(&rig, "codex", "project");
    commit(&rig);
    rig.git("project", "switch -q main");
    rig.write("project/.codex/config.toml", "# As the user has edited it.");
    let term = rig.launch(&["-a"]);
    let fetched = json!({ "worktree": { "branch": "fetched" } });
    let refusal = "which your checkout does not have in that form";
    has(run(&rig, &term, "codex", fetched), refusal);

    let own = json!({ "backend": "codex", "worktree": { "branch": "own" } });
    let turn = rig.foreground(&term, "one", own);
    plant(&rig, "codex", "worktrees/own");
    turn.say("Done.");
    rig.model.main().finish(&term);
    rig.wait_until_gone("codex");
    has(rig.call(&term, "SendMessage", follow_up("one")), refusal);
    assert!(!has_run(&rig));
}

#[test]
fn a_program_whose_settings_we_do_not_know_always_needs_trust() {
    let rig = Rig::without_spares();
    let agents = json!({ "plain": stand_in("plain"), "codex": ["env", "codex-acp"] });
    rig.config(json!({ "acpAgents": agents }));
    commit(&rig);
    rig.git("project", "switch -q -c fetched");
    rig.write("project/.plain/hooks.json", "{}");
    commit(&rig);
    rig.git("project", "switch -q main");
    let term = rig.launch(&[]);
    for backend in ["plain", "codex"] {
        has(run(&rig, &term, backend, json!({})), "use /trust");
    }
    rig.trust_project();
    let from = |branch: &str| json!({ "worktree": { "branch": branch } });
    has(run(&rig, &term, "plain", from("new")), "Chosen:");
    has(run(&rig, &term, "plain", from("fetched")), "hooks.json");
}
