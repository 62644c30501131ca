//! Whatever guards the main Pi guards its agents, and a restriction that cannot be read stops them.

use crate::support::*;

/// A project with a guard that has a flag, a skill, a system prompt file and a setting.
fn guarded_project(folder: &str, committed: bool) -> Rig {
    let mut rig = Rig::new();
    let guard = r#"export default function (pi) {
        pi.registerFlag("deny", { type: "string" });
        pi.on("before_agent_start", ({ systemPromptOptions: { sections } }) => { sections.guard = `${sections.guard ?? ""}guard loaded.`; });
        pi.on("tool_call", (e) => e.input.command?.includes(pi.getFlag("deny")) ? { block: true, reason: "guarded" } : undefined);
    }"#;
    rig.write(&format!("{folder}/.pi/extensions/guard.ts"), guard);
    rig.write(
        &format!("{folder}/.pi/skills/deploy/SKILL.md"),
        "---\nname: deploy\ndescription: Deploys the project\n---\nGo.",
    );
    rig.write(
        &format!("{folder}/.pi/APPEND_SYSTEM.md"),
        "The project's rule.",
    );
    rig.write(
        &format!("{folder}/.pi/settings.json"),
        r#"{ "shellCommandPrefix": "export FROM=settings" }"#,
    );
    rig.write(&format!("{folder}/src/a"), "");
    rig.write("elsewhere/a", "");
    rig.write("project/.gitignore", if committed { "" } else { ".pi" });
    for args in ["init -qb main", "add -A", "commit -qm first"] {
        rig.git("project", args);
    }
    rig.project = rig.home.join(folder);
    rig
}

#[track_caller]
fn assert_guarded(rig: &Rig, name: &str) -> Turn {
    let first = rig.model.agent(name);
    for loaded in [
        "guard loaded.",
        "Deploys the project",
        "The project's rule.",
    ] {
        assert_eq!(
            first.system().matches(loaded).count(),
            1,
            "{name}: {loaded}"
        );
    }
    first.reply(bash("echo forbidden").and_call("bash", json!({ "command": "echo $FROM" })));
    let next = rig.model.agent(name);
    assert_eq!(next.news(), "guarded\nsettings\n", "{name}");
    next
}

#[test]
fn a_trusted_projects_extensions_skills_and_settings_hold_once_wherever_an_agent_works() {
    for (folder, committed) in [
        ("project", false),
        ("project", true),
        ("project/packages/api", true),
    ] {
        let rig = guarded_project(folder, committed);
        rig.saved("lead", "included_subagents: helper");
        rig.saved("helper", "description: Helps");
        let term = rig.launch(&["-a", "--deny", "forbidden"]);
        let places = [
            ("sub", json!({ "cwd": "src" })),
            ("far", json!({ "cwd": "~/elsewhere" })),
            (
                "tree",
                json!({ "agent": "lead", "worktree": { "branch": "x" } }),
            ),
        ];
        for (name, place) in places {
            rig.call(&term, "Agent", task(name, place));
            let next = assert_guarded(&rig, name);
            if name == "tree" {
                next.call(
                    "Agent",
                    json!({ "agent": "helper", "description": "help", "prompt": "task nested" }),
                );
                assert_guarded(&rig, "nested");
            }
        }
    }
}

#[test]
fn what_a_project_switches_off_stays_off_in_another_directory() {
    let rig = guarded_project("project", false);
    let tool = |name: &str| {
        format!(
            r#"pi.registerTool({{ name: "{name}", label: "", description: "", parameters: {{ type: "object" }}, execute() {{}} }});"#
        )
    };
    rig.extension(
        "servers",
        &(tool("mcp__prod_db__drop") + &tool("mcp__docs__search")),
    );
    rig.write(
        "project/.pi/mcp.json",
        r#"{ "mcpServers": { "prod-db": { "command": "true", "enabled": false } } }"#,
    );
    rig.write(
        "package/package.json",
        r#"{ "pi": { "extensions": ["index.ts"] } }"#,
    );
    rig.write(
        "package/index.ts",
        format!("export default function (pi) {{ {} }}", tool("packaged")),
    );
    let package = rig.home.join("package");
    rig.write(".pi/agent/settings.json", &{
        let mut settings: Value = serde_json::from_str(
            &std::fs::read_to_string(rig.home.join(".pi/agent/settings.json")).unwrap(),
        )
        .unwrap();
        settings["packages"] = json!([package]);
        settings.to_string()
    });
    rig.write(
        "project/.pi/settings.json",
        json!({ "packages": [{ "source": package, "extensions": [] }] }).to_string(),
    );
    let term = rig.launch(&["-a"]);
    let tools = rig
        .foreground(&term, "one", json!({ "cwd": "src" }))
        .tools()
        .join(" ");
    has(&tools, "mcp__docs__search");
    lacks(&tools, "mcp__prod_db__drop");
    lacks(&tools, "packaged");
}

#[test]
fn an_extension_that_is_gone_stops_an_agent_and_names_the_remedy() {
    let rig = guarded_project("project", false);
    let term = rig.launch(&["-a"]);
    std::fs::remove_file(rig.project.join(".pi/extensions/guard.ts")).unwrap();
    let args = task("one", json!({ "cwd": "src", "run_in_background": false }));
    has(rig.call(&term, "Agent", args), "use /reload in Pi");
}

#[test]
fn an_untrusted_projects_extensions_reach_no_agent() {
    let rig = guarded_project("project", true);
    let term = rig.launch(&["--no-approve"]);
    lacks(
        rig.foreground(&term, "one", json!({ "worktree": { "branch": "x" } }))
            .system(),
        "guard loaded",
    );
}

#[test]
fn an_agent_that_leaves_out_an_extension_starts_without_that_extensions_flag() {
    let rig = guarded_project("project", false);
    rig.extension("kept", r#"pi.registerFlag("word", { type: "string" }); pi.on("before_agent_start", (e) => { e.systemPromptOptions.sections.kept = `word ${pi.getFlag("word")}`; });"#);
    rig.saved("lean", "extensions: kept");
    let term = rig.launch(&["-a", "--deny", "forbidden", "--word", "given"]);
    let first = rig.foreground(&term, "one", json!({ "agent": "lean" }));
    has(first.system(), "word given");
    first.say("done");
    has(rig.model.main().news(), "It runs without --deny");
}

fn with_wrapper(body: &str) -> Rig {
    let mut rig = Rig::new();
    rig.script(
        "bin/pi",
        &body.replace("PI", &PI.join(" ")).replace("US", BINARY),
    );
    rig.env.insert(
        "PATH".into(),
        format!("{}/bin:{}", rig.home.display(), rig.env["PATH"]),
    );
    rig
}

#[test]
fn agents_start_through_the_wrapper_that_started_pi_even_if_it_leads_back_to_us() {
    let wrappers = [
        "exec PI \"$@\"",
        "[ \"$1\" = --version ] && exec PI \"$@\"; exec US \"$@\"",
    ];
    for wrapper in wrappers {
        let rig = with_wrapper(&format!("ulimit -n 777; export SECRET=wrapped; {wrapper}"));
        rig.models(|provider| provider["apiKey"] = "$SECRET".into());
        let term = rig.launch(&[]);
        let first = rig.foreground(&term, "one", json!({}));
        assert_eq!(first.authorization, "Bearer wrapped");
        first.reply(bash("ulimit -n; env | grep -c REACHED"));
        has(rig.model.agent("one").news(), "777\n0\n");
        assert_eq!(rig.run("ls").1.lines().count(), 1);
    }
}

#[test]
fn a_wrapper_that_changes_directory_stops_an_agent_that_was_to_work_elsewhere() {
    let rig = with_wrapper("cd ~/project; exec PI \"$@\"");
    rig.write("elsewhere/a", "");
    let args = task(
        "one",
        json!({ "cwd": "~/elsewhere", "run_in_background": false }),
    );
    has(
        rig.call(&rig.launch(&[]), "Agent", args),
        "must not change directory",
    );
}

#[test]
fn a_config_that_was_never_readable_stops_agents_until_it_is_corrected() {
    let rig = Rig::new();
    let config = |text: &str| rig.write(".pi/agent/pi-agents/config.json", text);
    config("{ \"excludeTools\": [\"bash\" }");
    has(rig.run("agents types").1, "config.json: not a JSON object");
    let term = rig.launch(&[]);
    has(
        rig.call(&term, "Agent", task("one", json!({}))),
        "No agent starts until that is corrected",
    );
    config("{\n  // No shell.\n  \"excludeTools\": [\"Bash\",],\n}");
    eventually(
        || "the config to be read".into(),
        || (rig.run("agents start task").0 == 0).then_some(()),
    );
    assert_eq!(
        rig.model.next("the agent", |turn| turn.is_agent()).tools(),
        ["read", "edit", "write", "AskParent"]
    );
}

#[test]
fn excluded_tools_hold_on_every_backend_and_a_lifted_denial_is_said() {
    let rig = Rig::with_claude();
    rig.saved("careful", "disallowedTools: Bash, Write, Edit");
    let term = rig.launch(&["--exclude-tools", "bash"]);
    for backend in ["pi", "claude"] {
        let first = rig.foreground(
            &term,
            backend,
            json!({ "backend": backend, "tools": ["bash", "read"] }),
        );
        assert!(
            !first.tools().join(" ").to_lowercase().contains("bash") && !first.tools().is_empty()
        );
        first.say("done");
        rig.model.main().finish(&term);
    }
    let said = "allows write, which the saved agent careful disallows";
    has(
        rig.call(
            &term,
            "Agent",
            task(
                "one",
                json!({ "agent": "careful", "tools": ["read", "write"] }),
            ),
        ),
        said,
    );
    term.send(&format!("{DOWN}\r"));
    term.wait_for("│ The call's `tools` allows write");
}
