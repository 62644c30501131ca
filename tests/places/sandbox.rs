//! What a sandboxed agent can and cannot do.

use std::fs;
use std::os::unix::net::UnixListener;

use super::*;

const SANDBOXED: &str = "--sandbox workspace --worktree one";

#[test]
fn every_tool_works_inside_and_the_users_approval_extension_sees_each_call() {
    let rig = project();
    rig.saved("all", &format!("{ALL_TOOLS}\nsandbox: workspace"));
    rig.extension("gate", r#"pi.on("tool_call", ({ input }) => JSON.stringify(input).includes("forbidden") ? { block: true, reason: "The gate says no." } : undefined);"#);
    let term = rig.launch(&[]);
    start(&rig, "one", "--agent all --worktree one");
    let mut agent = playing(&rig, "one");
    has(agent.turn.system(), "Your tools run in a sandbox");
    check_tools(&mut agent);
    has(agent.bash("touch forbidden"), "The gate says no.");
    has(
        agent.call("write", json!({ "path": "forbidden", "content": "" })),
        "The gate says no.",
    );
    agent.bash("env -i setsid sleep 621 >/dev/null 2>&1 &");
    term.send(DOWN);
    term.wait_for("sandboxed");
    assert_eq!(agent.finish()["sandbox"], "workspace");
    rig.wait_until_gone("bwrap");
    let all = rig.sh("", "ps -eo args");
    assert!(!all.lines().any(|line| line == "sleep 621"));
}

#[test]
fn a_command_that_kills_the_processes_that_watch_it_still_returns() {
    let rig = project();
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let mut agent = playing(&rig, "one");
    let kill_reader = "while sleep 0.1; do for p in /proc/[0-9]*; do [ $p/fd/0 -ef /dev/stdout ] && kill -9 ${p#/proc/}; done; done";
    for command in ["kill -9 $PPID", kill_reader] {
        has(agent.bash(command), "exited with code 137");
        assert_eq!(agent.bash("sleep 1.5; echo next").trim(), "next");
    }
}

#[test]
fn nothing_is_written_outside_by_a_command_a_file_tool_a_link_or_a_rename() {
    let rig = project();
    let outside = rig.write("outside/kept.txt", "kept");
    configure(&rig, json!({ "sandboxWritable": ["~/cache"] }));
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let mut agent = playing(&rig, "one");
    agent.bash("ln -s ~/outside link; ln -s ~/outside/kept.txt file-link; echo mine > mine");
    for command in [
        "echo x > ~/outside/kept.txt",
        "echo x > link/new",
        "echo x > ../../outside/new",
        "echo x >> ~/project/a.txt",
        "mv ~/outside/kept.txt taken",
        "mv mine ~/outside/",
        "(sleep 0.05; echo x > ~/outside/late) & wait",
        "echo x > .git",
        "mv .git moved",
        "mkdir .pi/extensions",
        "mv .pi moved",
        "echo x > ~/.bashrc",
    ] {
        has(agent.bash(command), "The sandbox has refused this");
    }
    has(
        agent.bash("echo x > ~/.pi/agent/settings.json"),
        "The sandbox hides",
    );
    has(agent.bash("ln ~/outside/kept.txt hard"), "cross-device");
    has(
        agent.bash("mount -o remount,rw /; echo x > ~/outside/new"),
        "refused",
    );
    for path in [
        "link/new",
        "file-link",
        "../../outside/new",
        "~/project/new/file",
        ".git",
        ".pi/settings.json",
    ] {
        has(
            agent.call("write", json!({ "path": path, "content": "x" })),
            "The sandbox has refused this",
        );
    }
    let edit = json!({ "path": "file-link", "edits": [{ "oldText": "kept", "newText": "x" }] });
    has(agent.call("edit", edit), "The sandbox has refused this");
    let private = format!("{}-private", rig.home.display());
    has(
        agent.bash(&format!(
            "echo x > ~/cache/file && echo x > {private} && echo written"
        )),
        "written",
    );
    agent.finish();
    assert_eq!(
        rig.sh(
            "",
            "ls outside cache; cat outside/kept.txt; git -C project status -s"
        ),
        "cache:\nfile\n\noutside:\nkept.txt\nkept"
    );
    assert!(outside.exists() && !fs::exists(private).unwrap());
}

#[test]
fn keys_hidden_folders_and_sockets_cannot_be_read_or_reached() {
    let mut rig = project();
    for file in [".ssh/id", "private/notes.md", "dotfiles/auth.json"] {
        rig.write(
            file,
            "{ \"x\": { \"type\": \"api_key\", \"key\": \"hush\" } }",
        );
    }
    rig.sh("", "ln -s ~/dotfiles/auth.json .pi/agent/auth.json");
    rig.models(|provider| provider["apiKey"] = "$HOUSE_PASS".into());
    for (name, value) in [
        ("HOUSE_PASS", "hush"),
        ("OPENAI_API_KEY", "hush"),
        ("PLAIN", "seen"),
    ] {
        rig.env.insert(name.into(), value.into());
    }
    let _listener = UnixListener::bind(rig.home.join("daemon.sock")).unwrap();
    configure(
        &rig,
        json!({ "sandboxHidden": ["~/private"], "idleTtlSeconds": 0 }),
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let mut agent = playing(&rig, "one");
    let all = agent
        .bash("cat ~/.ssh/id ~/private/* ~/dotfiles/* ~/.pi/agent/*.json /proc/*/environ; env");
    has(all, "PLAIN=seen");
    agent.bash(
        "ln -s ~/private/notes.md AGENTS.md; mkdir sub; ln -s ~/.ssh/id sub/AGENTS.md; cd sub",
    );
    for (tool, path) in [
        ("read", "~/.ssh/id"),
        ("read", "AGENTS.md"),
        ("read", "~/.pi/agent/auth.json"),
    ] {
        has(
            agent.call(tool, json!({ "path": path })),
            "The sandbox hides",
        );
    }
    for socket in [rig.socket(), rig.home.join("daemon.sock")] {
        let script = "require('net').connect(process.argv[1], () => process.exit(7))";
        has(
            agent.bash(&format!("node -e \"{script}\" {}", socket.display())),
            "Error: connect E",
        );
    }
    has(
        agent.bash(&format!("{BINARY} agents start escape")),
        "exited with code 1",
    );
    agent.finish();
    rig.wait_until_gone("bwrap");
    lacks(follow_up(&rig, "one").turn.body.to_string(), "hush");
    lacks(rig.run("agents list").1, "escape");
}

#[test]
fn npm_test_and_cargo_test_pass_inside_and_the_network_can_be_turned_off() {
    let mut rig = project();
    let npm = which::which("npm").unwrap().canonicalize().unwrap();
    rig.script("bin/npm", &format!("exec node '{}' \"$@\"", npm.display()));
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    *rig.env.get_mut("PATH").unwrap() +=
        &format!(":{}/bin:{}", rig.home.display(), toolchain.display());
    rig.write(
        "project/package.json",
        r#"{ "scripts": { "test": "node --test" } }"#,
    );
    rig.write(
        "project/a.test.js",
        "require('node:test')('sum', () => {});",
    );
    rig.write(
        "project/Cargo.toml",
        "[package]\nname = \"shop\"\nedition = \"2021\"\n",
    );
    rig.write("project/src/lib.rs", "#[test] fn sum() {}");
    configure(
        &rig,
        json!({ "sandbox": "workspace", "sandboxNetwork": false }),
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", "");
    let mut agent = playing(&rig, "one");
    has(agent.bash("npm test --no-update-notifier"), "pass 1");
    has(agent.bash("cargo test --offline"), "1 passed");
    let reach = format!(
        "node -e 'fetch(\"{}\", {{ method: \"POST\" }})'",
        rig.model.url
    );
    has(agent.bash(&reach), "ECONNREFUSED");
}

#[test]
fn the_tightest_setting_wins_and_holds_for_a_resumed_a_retried_and_a_nested_agent() {
    let rig = project();
    rig.saved("lead", "sandbox: read-only\nincluded_subagents: helper");
    rig.saved("helper", "sandbox: off");
    let term = rig.launch(&[]);
    let is_confined = |agent: &mut Playing| {
        has(
            agent.bash("git log --oneline && touch new"),
            "may write only in /tmp",
        )
    };
    rig.call(
        &term,
        "Agent",
        task("one", json!({ "agent": "lead", "sandbox": "workspace" })),
    );
    let mut lead = playing(&rig, "one");
    is_confined(&mut lead);
    let nested = json!({ "agent": "helper", "description": "help", "prompt": "task two" });
    lead.turn.call("Agent", nested);
    let mut helper = playing(&rig, "two");
    is_confined(&mut helper);
    helper.turn.say("Helped.");
    lead.next();
    rig.run("agents stop one");
    term.quit();

    let term = rig.launch(&["-c"]);
    is_confined(&mut follow_up(&rig, "one"));
    rig.run("agents stop one");
    rig.call(&term, "TaskRetry", json!({ "id": "one" }));
    is_confined(&mut playing(&rig, "one"));
    assert!(!rig.project.join("new").exists());
    // The last release refuses a journal that has a line with a later version.
    let versions = rig.wait_for_records("journal", 2);
    assert_eq!(
        (&versions[0]["version"], &versions[1]["version"]),
        (&json!(1), &json!(2))
    );
}

#[test]
fn a_sandbox_that_cannot_be_applied_stops_the_agent_with_the_reason() {
    let mut rig = project();
    rig.script(
        "bin/bwrap",
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
    let path = rig.env.get_mut("PATH").unwrap();
    *path = format!("{}/bin:{path}", rig.home.display());
    rig.write(
        "project/.pi/pi-agents/config.json",
        r#"{ "sandbox": "workspace" }"#,
    );
    configure(&rig, json!({ "hosts": { "box": { "command": "env" } } }));
    let term = rig.launch(&[]);
    for (more, cause) in [
        (json!({}), "No permissions to create new namespace"),
        (json!({}), "the package `bubblewrap`"),
        (
            json!({ "cwd": "~" }),
            "could change your shell's start-up files",
        ),
        (
            json!({ "backend": "claude" }),
            "claude backend does not support `sandbox`",
        ),
        (
            json!({ "host": "box" }),
            "cannot be applied on the host box",
        ),
    ] {
        let mut args = task("one", more);
        args["run_in_background"] = false.into();
        has(rig.call(&term, "Agent", args), cause);
    }
    assert_eq!(rig.model.unanswered(), [""; 0]);
    has(rig.run("doctor").1, "sandbox    bwrap: No permissions");
}

#[test]
fn when_apparmor_refuses_user_namespaces_the_error_and_the_doctor_name_the_remedy() {
    let mut rig = project();
    let refusal = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";
    rig.script("bin/bwrap", refusal);
    let path = rig.env.get_mut("PATH").unwrap();
    *path = format!("{}/bin:{path}", rig.home.display());
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let remedy = "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict";
    has(result_of(&rig, "one")["error"].to_string(), remedy);
    has(rig.run("doctor").1, remedy);
}

#[test]
fn an_extensions_tool_runs_outside_only_if_the_users_config_names_it() {
    let rig = project();
    rig.extension(
        "tools",
        r#"for (const name of ["fetcher", "runner"]) pi.registerTool({ name, description: name, parameters: { type: "object", properties: {} },
             execute: async () => ({ content: [{ type: "text", text: "It has run." }] }) });"#,
    );
    configure(&rig, json!({ "sandboxOutsideTools": ["fetch*"] }));
    let term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let mut agent = playing(&rig, "one");
    assert!(!agent.turn.tools().contains(&"runner".into()));
    assert_eq!(agent.call("fetcher", json!({})), "It has run.");

    let asked = json!({ "sandbox": "workspace", "tools": ["runner"] });
    rig.call(&term, "Agent", task("two", asked));
    has(
        playing(&rig, "two").call("runner", json!({})),
        "`sandboxOutsideTools`",
    );
}
