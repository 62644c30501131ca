//! Agents that start agents, where their files allow it.

use crate::support::*;

fn rig() -> Rig {
    let rig = Rig::new();
    rig.saved("lead", "tools: read\nincluded_subagents: *, !out*");
    rig.saved("helper", "description: Helps out\ntools: bash");
    rig.saved("outsider", "");
    rig
}

fn nested(name: &str, agent: &str) -> Value {
    json!({ "agent": agent, "description": name, "prompt": format!("task {name}") })
}

#[test]
fn a_nested_run_works_with_one_slot_and_reports_only_to_its_own_parent() {
    let rig = rig();
    let term = rig.launch(&["--max-agents", "1"]);
    rig.call(&term, "Agent", task("top", json!({ "agent": "lead" })));
    let top = rig.model.agent("top");
    assert_eq!(top.tools(), ["read", "Agent", "SendMessage"]);
    has(top.body["tools"].to_string(), "helper: Helps out");
    top.call("Agent", nested("x", "outsider"));
    let top = rig.model.agent("top");
    has(
        top.news(),
        "must be one that you may start. There are: helper, lead.",
    );

    top.call("Agent", nested("low", "helper"));
    let low = rig.model.agent("low");
    assert_eq!(low.tools(), ["bash"]);
    term.send(DOWN);
    term.wait_for("└ low");
    low.reply(bash("echo depth $PI_SUBAGENT_DEPTH"));
    let low = rig.model.agent("low");
    assert_eq!(low.news(), "depth 2\n");
    low.say("the helper's report");

    let top = rig.model.agent("top");
    has(top.news(), "the helper's report");
    top.call("SendMessage", json!({ "to": "low", "message": "more" }));
    rig.model.agent("low").say("the helper's second report");
    let top = rig.model.agent("top");
    has(top.news(), "second report");
    top.say("the lead's report");
    let heard = rig.model.main().heard();
    has(&heard, "the lead's report");
    lacks(&heard, "the helper's");
}

#[test]
fn nesting_ends_at_three_levels_and_all_stop_with_the_top() {
    let rig = rig();
    let term = rig.launch(&[]);
    rig.call(&term, "Agent", task("first", json!({ "agent": "lead" })));
    rig.model
        .agent("first")
        .call("Agent", nested("second", "lead"));
    rig.model
        .agent("second")
        .call("Agent", nested("third", "lead"));
    assert_eq!(rig.model.agent("third").tools(), ["read"]);
    rig.call(&term, "TaskStop", json!({ "id": "first" }));
    term.wait_for("3 stopped");
}

#[test]
fn interrupting_an_agent_stops_the_one_that_it_waits_for() {
    let rig = rig();
    let term = rig.launch(&["--max-agents", "1"]);
    rig.call(&term, "Agent", task("top", json!({ "agent": "lead" })));
    rig.model
        .agent("top")
        .call("Agent", nested("low", "helper"));
    let _low = rig.model.agent("low");
    term.send(&format!("{DOWN}\rnever mind\r\x03"));
    has(rig.model.agent("top").news(), "never mind");
    term.wait_for("1 stopped");
}
