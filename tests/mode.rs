//! `/agent`: a saved agent as a mode of the main conversation.

use crate::support::*;

fn rig() -> Rig {
    let rig = Rig::without_spares();
    rig.saved(
        "reader",
        "description: Reads\nemoji: 🔍\nmodel: small:low\ntools: read, grep, teleport",
    );
    rig.saved("writer", "tools: write, Agent\nthinking: high");
    rig
}

fn command(term: &Terminal, typed: &str, answer: &str) {
    term.paste(typed);
    term.send("\r");
    term.wait_for(answer);
}

/// The model, thinking level and tools of the next request, and whose role it has.
fn state(rig: &Rig, term: &Terminal) -> String {
    let turn = rig.prompt(term, "go");
    turn.finish(term);
    let mut tools = turn.tools();
    tools.sort();
    let roles = ["reader", "writer"]
        .into_iter()
        .filter(|name| turn.system().contains(&format!("You are the {name}.")));
    format!(
        "{} {} {} {:?}",
        turn.body["model"],
        turn.body["reasoning_effort"],
        tools.join(","),
        roles.collect::<Vec<_>>()
    )
    .replace('"', "")
}

#[test]
fn a_mode_changes_the_main_request_and_one_baseline_outlasts_switches_reloads_and_resumes() {
    let rig = rig();
    let term = rig.launch(&[]);
    let baseline = state(&rig, &term);
    command(
        &term,
        "/agent reader",
        "These tools are not available: teleport",
    );
    term.wait_for("🔍 reader");
    assert_eq!(state(&rig, &term), "small low grep,read [reader]");
    command(&term, "/agent writer", "agent: writer");
    assert_eq!(state(&rig, &term), "small high Agent,write [writer]");
    command(&term, "/reload", "Reloaded");
    assert_eq!(state(&rig, &term), "small high Agent,write [writer]");
    term.quit();

    let term = rig.launch(&["-c"]);
    term.wait_for("agent: writer");
    assert_eq!(state(&rig, &term), "small high Agent,write [writer]");
    command(&term, "/agent off", "Agent mode is off");
    assert_eq!(state(&rig, &term), baseline);
    lacks(term.text(), "agent: writer");
}

#[test]
fn a_failed_activation_changes_nothing() {
    let rig = rig();
    rig.saved("lost", "model: test/gone\ntools: ls");
    rig.saved("foreign", "backend: claude\ntools: Read");
    let term = rig.launch(&[]);
    command(&term, "/agent writer", "agent: writer");
    command(&term, "/agent lost", "\"test/gone\" is not available");
    command(&term, "/agent foreign", "foreign runs on claude");
    command(
        &term,
        "/agent nobody",
        "There are: foreign, lost, reader, writer.",
    );
    assert_eq!(state(&rig, &term), "big high Agent,write [writer]");
}

#[test]
fn names_complete_the_selector_lists_them_and_the_drawer_still_controls_agents() {
    let rig = rig();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.paste("/agent ");
    term.send("w");
    term.wait_for("→ writer");
    term.send("\x03");
    term.wait_without("→ writer");
    command(&term, "/agent", "reader · Reads");
    term.send("\r");
    term.wait_for("🔍 reader");
    term.send(&format!("{DOWN}x\r"));
    term.wait_for("1 stopped");
}

#[test]
fn a_projects_agent_is_confirmed_first_unless_it_says_otherwise() {
    let rig = Rig::without_spares();
    rig.write("project/.pi/agents/asks.md", "A role.");
    rig.write(
        "project/.pi/agents/quiet.md",
        "---\nconfirmProjectAgents: false\n---\nA role.",
    );
    let term = rig.launch(&["-a"]);
    command(&term, "/agent quiet", "agent: quiet");
    command(&term, "/agent asks", "Activate the project's agent asks?");
    term.send(ESC);
    has(term.wait_without("Activate the"), "agent: quiet");
    command(&term, "/agent asks", "Activate the project's agent asks?");
    term.send("\r");
    term.wait_for("agent: asks");
}

#[test]
fn the_newest_state_entry_of_either_kind_decides() {
    let rig = rig();
    rig.extension(
        "older",
        r#"pi.on("agent_settled", () => pi.appendEntry("active-agent-state", { name: "reader" }));"#,
    );
    let term = rig.launch(&[]);
    command(&term, "/agent writer", "agent: writer");
    state(&rig, &term);
    term.quit();
    let term = rig.launch(&["-c"]);
    term.wait_for("🔍 reader");
    has(state(&rig, &term), "grep,read [reader]");
}

#[test]
fn an_edit_applies_at_once_and_a_file_that_breaks_keeps_its_restriction() {
    let rig = rig();
    let term = rig.launch(&[]);
    command(&term, "/agent writer", "agent: writer");
    rig.saved("writer", "tools: ls");
    assert_eq!(state(&rig, &term), "big high ls [writer]");
    term.quit();
    rig.saved("writer", "maxTurns: ten");
    let term = rig.launch(&["-c"]);
    term.wait_for("its file is unusable");
    assert_eq!(state(&rig, &term), "big high Agent,write []");
}
