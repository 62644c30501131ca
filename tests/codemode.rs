//! Agents started from codemode scripts.

use crate::support::*;

const CODEMODE: [&str; 2] = ["--tools", "+codemode"];

#[test]
fn a_fan_out_gets_structured_results_and_outlives_a_failed_agent() {
    let rig = Rig::without_spares();
    let term = rig.launch(&CODEMODE);
    let first = rig.prompt(&term, "fan out");
    assert!(!first.tools().contains(&"Agent".into()));
    has(first.system(), "tools.Agent({ description: string");
    let code = r#"
        const results = await Promise.all(["good", "bad"].map((name) =>
            tools.Agent({ name, description: name, prompt: `task ${name}`, model: null, run_in_background: false })));
        return results.map((r) => [r.name, r.status, r.result, r.error, r.toolUses].join("|")).join("\n");"#;
    first.call("codemode", json!({ "code": code }));

    rig.model.agent("bad").reply(Reply {
        http_error: Some(400),
        ..Reply::say("no such luck")
    });
    term.wait_for("1 failed");
    let good = rig.model.agent("good");
    assert!(good.tools().contains(&"codemode".into()));
    good.call(
        "codemode",
        json!({ "code": "return ALL_TOOLS.map((tool) => tool.name)" }),
    );
    let good = rig.model.agent("good");
    has(good.news(), "bash");
    lacks(good.news(), "Agent");
    good.say("all good");

    let output = rig.model.main().finish(&term);
    has(&output, "Script completed");
    has(
        &output,
        "good|done|all good||1\nbad|failed||The provider failed: 400",
    );
    assert_eq!(
        rig.prompt(&term, "more")
            .heard()
            .matches("all good")
            .count(),
        1
    );
    rig.wait_for_records("delivered", 2);
}

#[test]
fn a_result_that_a_script_takes_and_then_throws_away_still_arrives() {
    let rig = Rig::without_spares();
    let term = rig.launch(&CODEMODE);
    let code = format!(
        "await tools.Agent({}); throw new Error('oops');",
        task("one", json!({ "run_in_background": false }))
    );
    rig.prompt(&term, "go")
        .call("codemode", json!({ "code": code }));
    rig.model.agent("one").say("precious report");
    let news = rig.model.main().news();
    has(&news, "oops");
    assert_eq!(news.matches("precious report").count(), 1);
}

#[test]
fn invalid_arguments_reject_and_the_script_ending_stops_what_it_waited_for() {
    let rig = Rig::without_spares();
    let term = rig.launch(&CODEMODE);
    let (slow, invalid) = (
        task("slow", json!({ "run_in_background": false })),
        task("bad", json!({ "model": "nope" })),
    );
    let output = rig.call(
        &term,
        "codemode",
        json!({ "code": format!("await Promise.all([tools.Agent({slow}), tools.Agent({invalid})]);") }),
    );
    has(output, "\"nope\" is not available");
    assert_eq!(
        rig.wait_for_records("ended", 1)[0]["ending"]["cause"],
        "call"
    );
}
