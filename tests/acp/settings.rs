//! What can be chosen for an ACP agent, and what is refused.

use super::*;

#[test]
fn a_model_and_a_mode_are_chosen_from_the_older_lists_and_an_unknown_one_lists_them() {
    let rig = with_stand_ins(&["plain"]);
    rig.saved("planner", "backend: Plain\npermissionMode: plan");
    rig.saved("reckless", "backend: plain\npermissionMode: yolo");
    let term = rig.launch(&[]);
    let chosen = json!({ "agent": "planner", "model": "the slow one" });
    has(run(&rig, &term, "plain", chosen), "Chosen: slow,plan.");
    assert_eq!(listed(&rig, "plain")["model"], "plain/slow");
    for (more, error) in [
        (
            json!({ "model": "x" }),
            "no model \"x\". It has: fast, slow.",
        ),
        (json!({ "agent": "reckless" }), "It has: ask, plan."),
        (json!({ "thinking": "high" }), "no choice of thinking level"),
    ] {
        has(run(&rig, &term, "plain", more), error);
    }
}

#[test]
fn what_an_agent_cannot_honour_is_refused_by_name_before_it_starts() {
    let rig = Rig::without_spares();
    rig.saved("typo", "backend: opencod");
    let term = rig.launch(&[]);
    let options = json!({ "tools": ["read"], "context": "fork", "skills": ["a"] });
    for (backend, more, error) in [
        ("opencode", options, "support context: fork, skills, tools."),
        ("opencode", json!({ "max_cost": 1 }), "honour max_cost"),
        ("other", json!({}), "pi, claude, codex, gemini, opencode"),
    ] {
        has(run(&rig, &term, backend, more), error);
    }
    has(rig.run("agents types").1, "no backend \"opencod\"");
    term.quit();

    for (config, flags, error) in [
        (json!({ "excludeTools": ["bash"] }), None, "excludeTools"),
        (json!({}), Some("--exclude-tools=write"), "(write)"),
        (json!({ "maxCost": 2 }), None, "honour maxCost"),
        (json!({ "maxTotalCost": 9 }), None, "honour maxTotalCost"),
        (json!({}), Some("--no-approve"), "do not trust this project"),
    ] {
        rig.config(config);
        let flags = flags.into_iter().flat_map(|flag| flag.split('='));
        let term = rig.launch(&Vec::from_iter(flags));
        has(run(&rig, &term, "opencode", json!({})), error);
        term.quit();
    }
    assert!(rig.journal().is_empty());
}

#[test]
fn a_cost_budget_cancels_an_agent_that_reports_its_cost_and_fails_one_that_does_not() {
    let rig = with_stand_ins(&["pricey"]);
    let term = rig.launch(&[]);
    let result = run(&rig, &term, "pricey", json!({ "max_cost": 2.5 }));
    has(&result, "What I have.");
    let agent = listed(&rig, "pricey");
    assert_eq!(
        (&agent["cost"], &agent["budgetExhausted"]),
        (&json!(3.0), &json!(true))
    );
    let silent = json!({ "max_cost": 2.5, "prompt": "work silently" });
    has(run(&rig, &term, "pricey", silent), "cannot honour max_cost");
}

#[test]
fn the_model_is_offered_only_the_backends_that_are_installed() {
    let rig = Rig::without_spares();
    let term = rig.launch(&[]);
    let offered = || {
        let turn = rig.prompt(&term, "go");
        turn.finish(&term);
        let mut tools = turn.body["tools"].as_array().unwrap().iter();
        let tool = tools.find(|tool| tool["function"]["name"] == "Agent");
        tool.unwrap()["function"]["parameters"]["properties"]["backend"]["description"].clone()
    };
    assert_eq!(offered(), "pi (default)");
    rig.config(json!({ "acpAgents": { "here": "sh -c true", "gone": ["no-such-program"] } }));
    eventually(
        || "the new backend".into(),
        || (offered() == "pi (default), here").then_some(()),
    );
}
