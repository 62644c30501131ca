//! Processes that are started ahead of their task, and that nobody can tell from those started for it.

use std::time::Duration;

use crate::support::*;

/// Each agent's process notes its id once it has read all that Pi reads as it starts.
fn rig() -> Rig {
    let rig = Rig::new();
    rig.extension(
        "roll",
        r#"pi.on("session_start", () => { if (process.env.PI_SUBAGENT_CHILD)
             process.getBuiltinModule("fs").appendFileSync(`${process.env.HOME}/roll`, `${process.pid}\n`); });"#,
    );
    rig
}

fn started(rig: &Rig) -> Vec<u32> {
    let roll = std::fs::read_to_string(rig.home.join("roll")).unwrap_or_default();
    roll.lines().map(|pid| pid.parse().unwrap()).collect()
}

#[track_caller]
fn wait_for_starts(rig: &Rig, count: usize) -> Vec<u32> {
    eventually(
        || format!("{count} processes"),
        || Some(started(rig)).filter(|pids| pids.len() >= count),
    )
}

#[track_caller]
fn wait_until_ended(rig: &Rig, pid: u32) {
    eventually(
        || format!("{pid} to end"),
        || {
            rig.processes()
                .iter()
                .all(|(other, _)| *other != pid)
                .then_some(())
        },
    );
}

/// Gives the first request of a new agent, and its process.
fn start(rig: &Rig, term: &Terminal, name: &str, args: Value) -> (Turn, u32) {
    let first = rig.foreground(term, name, args);
    first.reply(bash("echo $PPID"));
    let last = rig.model.agent(name);
    last.say("done");
    rig.model.main().finish(term);
    (first, last.news().trim().parse().unwrap())
}

#[test]
fn a_warm_and_a_cold_agent_send_the_same_first_request() {
    let rig = rig();
    rig.write("project/AGENTS.md", "Rules of the project.");
    rig.write(
        ".pi/agent/skills/tidy/SKILL.md",
        "---\nname: tidy\ndescription: Tidies up.\n---\nTidy up.",
    );
    let chosen = json!({ "model": "small:high", "tools": ["bash", "read"], "instructions": "Be a pirate.", "skills": ["!*"] });
    for args in [json!({}), chosen] {
        let [cold, warm] = [0, 1].map(|warm| {
            rig.config(json!({ "warmAgents": warm }));
            rig.write("roll", "");
            let term = rig.launch(&[]);
            rig.prompt(&term, "hello").finish(&term);
            let spares = wait_for_starts(&rig, warm);
            let (first, pid) = start(&rig, &term, "one", args.clone());
            assert_eq!(spares, [pid][..warm]);
            term.quit();
            (first.body.clone(), first.authorization.clone())
        });
        has(cold.0.to_string(), "Rules of the project.");
        assert_eq!(cold, warm);
    }
}

#[test]
fn a_spare_waits_for_the_first_prompt_leaves_no_trace_and_goes_when_unused() {
    let rig = rig();
    let term = rig.launch(&[]);
    term.send("/agents\r");
    term.wait_for("No agents yet");
    assert_eq!(
        rig.processes().len(),
        4,
        "only the client, the server, its sweeper and Pi: {:?}",
        rig.processes()
    );
    rig.prompt(&term, "hello").finish(&term);
    let spare = wait_for_starts(&rig, 1)[0];
    rig.config(json!({ "idleTtlSeconds": 0.2 }));
    rig.prompt(&term, "again").finish(&term);
    wait_until_ended(&rig, spare);
    assert_eq!(
        (rig.session_files("").len(), rig.model.unanswered()),
        (1, Vec::new())
    );
}

#[test]
fn processes_start_while_the_model_is_still_writing_its_calls() {
    let rig = rig();
    rig.config(json!({ "maxConcurrent": 3 }));
    let term = rig.launch(&[]);
    let calls = ["one", "two", "three"]
        .iter()
        .fold(Reply::default(), |reply, name| {
            reply.and_call("Agent", task(name, json!({})))
        });
    let endless = calls.and_call("bash", json!({ "command": ": ".repeat(10_000) }));
    rig.prompt(&term, "go").reply(Reply {
        pace: Some(Duration::from_millis(20)),
        ..endless
    });
    let spares = wait_for_starts(&rig, 3);
    assert!(rig.journal().is_empty());

    // The calls are never made, and all but the standing spare go.
    term.send(ESC);
    let alive = || {
        rig.processes()
            .iter()
            .filter(|(pid, _)| spares.contains(pid))
            .count()
    };
    eventually(
        || format!("one spare, not {}", alive()),
        || (alive() == 1).then_some(()),
    );
}

#[test]
fn a_spare_is_not_used_after_instructions_extensions_or_trust_have_changed() {
    let adding = |text: &str| {
        format!(
            r#"export default (pi) => pi.on("before_agent_start", (e) => {{ e.systemPromptOptions.sections.x = "{text}" }});"#
        )
    };
    let changes = [
        ("project/AGENTS.md", "the news".to_owned()),
        (".pi/agent/extensions/late.js", adding("the news")),
        (".pi/agent/trust.json", json!({ "/": true }).to_string()),
    ];
    for (path, content) in changes {
        let rig = rig();
        let term = rig.launch(&[]);
        if path.ends_with("trust.json") {
            rig.write("project/.pi/extensions/x.js", adding("the news"));
        }
        let turn = rig.prompt(&term, "go");
        let spare = wait_for_starts(&rig, 1)[0];
        rig.write(path, content);
        turn.call("Agent", task("one", json!({})));
        has(rig.model.agent("one").system(), "the news");
        wait_until_ended(&rig, spare);
    }
}

#[test]
fn an_unused_spare_runs_no_shutdown_hook() {
    let rig = rig();
    rig.extension("commit", r#"pi.on("session_shutdown", () => process.getBuiltinModule("fs").writeFileSync("committed", ""));"#);
    let term = rig.launch(&[]);
    rig.prompt(&term, "hello").finish(&term);
    let spare = wait_for_starts(&rig, 1)[0];
    rig.config(json!({ "warmAgents": 0 }));
    wait_until_ended(&rig, spare);
    assert!(!rig.project.join("committed").exists());
}

#[test]
fn a_waiting_preloaded_process_follows_a_changed_config() {
    for config in [json!({ "warmAgents": 0 }), json!({ "idleTtlSeconds": 0 })] {
        let rig = rig();
        let term = rig.launch(&[]);
        start(&rig, &term, "one", json!({}));
        let waiting = rig.process("openai-completions");
        rig.config(config);
        wait_until_ended(&rig, waiting);
    }
}

#[test]
fn a_preloaded_process_serves_a_worktree_agent_with_the_files_and_environment_of_its_start() {
    let rig = rig();
    rig.write("project/AGENTS.md", "Rules of the project.");
    for args in ["init -q", "add .", "commit -qm first"] {
        rig.git("project", args);
    }
    let args = json!({ "worktree": { "branch": "two" } });
    let [cold, preloaded] = [0, 1].map(|warm| {
        rig.config(json!({ "warmAgents": warm }));
        rig.extension("late", "");
        let term = rig.launch(&[]);
        start(&rig, &term, "one", json!({}));
        let waiting = (warm > 0).then(|| rig.process("openai-completions"));
        rig.extension("late", r#"process.env.LATE = "loaded";"#);
        let first = rig.foreground(&term, "two", args.clone());
        first.reply(bash(
            "echo $PPID; echo $LATE $PI_AGENTS_BRANCH $PWD; env | cut -d= -f1 | sort",
        ));
        let last = rig.model.agent("two");
        last.say("done");
        rig.model.main().finish(&term);
        let news = last.news();
        let (pid, seen) = news.split_once('\n').unwrap();
        assert_eq!(waiting, (warm > 0).then(|| pid.parse().unwrap()));
        assert_eq!(rig.run("agents discard two").0, 0);
        term.quit();
        rig.wait_until_gone("");
        (first.body.clone(), seen.to_owned())
    });
    has(&cold.1, "loaded two /");
    has(cold.0.to_string(), "Rules of the project.");
    assert_eq!(cold, preloaded);
}
