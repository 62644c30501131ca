//! How long agents keep their processes, and the settings that govern it.

use crate::support::*;

/// Runs an agent to its end, and gives its process id.
fn finished(rig: &Rig, term: &Terminal, name: &str) -> u32 {
    rig.foreground(term, name, json!({}))
        .reply(bash("echo $PPID"));
    let last = rig.model.agent(name);
    last.say("done");
    rig.model.main().finish(term);
    last.news().trim().parse().unwrap()
}

#[track_caller]
fn wait_until_alive(rig: &Rig, pids: &[u32], expected: &[bool]) {
    let alive = || {
        pids.iter()
            .map(|pid| rig.processes().iter().any(|(other, _)| other == pid))
            .collect::<Vec<_>>()
    };
    eventually(
        || format!("{expected:?}, not {:?}", alive()),
        || (alive() == expected).then_some(()),
    );
}

#[test]
fn only_the_most_recent_idle_agents_keep_a_process_and_only_for_a_while() {
    let rig = Rig::new();
    rig.config(json!({ "maxConcurrent": 2 }));
    let term = rig.launch(&[]);
    let pids = ["one", "two", "three"].map(|name| finished(&rig, &term, name));
    wait_until_alive(&rig, &pids, &[false, true, true]);
    rig.config(json!({ "idleTtlSeconds": 0.2 }));
    wait_until_alive(&rig, &pids, &[false; 3]);
    rig.call(
        &term,
        "SendMessage",
        json!({ "to": "one", "message": "more" }),
    );
    assert_eq!(rig.model.agent("one").turn(), 2);
}

#[test]
fn a_config_that_appears_or_changes_applies_at_once_and_a_bad_value_is_named() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.config(json!({ "maxConcurrent": 1, "quietSeconds": "many" }));
    term.wait_for("quietSeconds must be a number of seconds");
    rig.delegate(&term, &["one", "two"]);
    rig.config(json!({ "maxConcurrent": -3 }));
    has(term.wait_for("maxConcurrent must be"), "1 queued");
    // As editors save: a new file in the old one's place.
    let saved = rig.write(
        ".pi/agent/pi-agents/config.json.new",
        r#"{ "maxConcurrent": 2, "prefix": "Ctrl+B" }"#,
    );
    std::fs::rename(&saved, saved.with_extension("")).unwrap();
    rig.model.agent("two");
    term.send("\x02a");
    term.wait_for("enter open");
}

#[test]
fn an_agent_has_the_subagent_environment_and_keeps_its_setup_through_a_reload() {
    let mut rig = Rig::new();
    rig.env.extend(
        [("HERDR_PANE_ID", "7"), ("PI_SUBAGENT_DEPTH", "2")]
            .map(|(name, value)| (name.into(), value.into())),
    );
    rig.extension(
        "reloader",
        r#"pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
           pi.on("agent_settled", () => { if (process.env.PI_SUBAGENT_CHILD) pi.sendUserMessage("/again", { expandPromptTemplates: true }); });
           pi.on("session_start", (event, ctx) => event.reason === "reload" && ctx.ui.notify("it has reloaded"));"#,
    );
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({ "tools": ["bash"], "max_turns": 1 }))
        .reply(bash("env | grep -E 'SUBAGENT_[CDR]|HERDR' | sort"));
    let last = rig.model.agent("one");
    let id = rig.wait_for_records("agent", 1)[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        last.news().starts_with(&format!(
            "PI_SUBAGENT_CHILD=1\nPI_SUBAGENT_DEPTH=3\nPI_SUBAGENT_RUN_ID={id}\n"
        )),
        "{}",
        last.news()
    );
    last.say("done");
    rig.model.main().finish(&term);

    term.send(&format!("{DOWN}\r"));
    term.wait_for("it has reloaded");
    term.send("more\r");
    let next = rig.model.agent("one");
    assert_eq!(next.tools(), ["bash"]);
    next.reply(bash("true"));
    has(rig.model.agent("one").news(), "turn budget is used up");
}
