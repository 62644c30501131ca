//! Whatever Pi bills for an agent is counted, and an agent spends nothing outside its runs.

use crate::support::*;

const FOUR_DOLLARS: &str = "{ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 4 } }";

#[test]
fn what_tools_and_extensions_report_counts_against_the_budget_and_reaches_pis_footer() {
    let rig = Rig::new();
    rig.extension("spender", &format!(
        r#"const usage = {FOUR_DOLLARS};
           const tool = (name, execute) => pi.registerTool({{ name, label: name, description: name, parameters: {{ type: "object" }}, execute }});
           tool("reports", async () => ({{ content: [], usage }}));
           tool("appends", async () => (pi.appendUsage({{ kind: "own", provider: "test", model: "big", usage }}), {{ content: [] }}));"#
    ));
    let term = rig.launch(&[]);
    for tool in ["reports", "appends"] {
        rig.foreground(&term, tool, json!({ "max_cost": 2 }))
            .call(tool, json!({}));
        let warned = rig.model.agent(tool);
        has(warned.news(), "Your cost budget is used up");
        warned.say("what I have");
        has(rig.model.main().finish(&term), "· $4.0");
    }
    term.wait_for(" $8.");
}

#[test]
fn an_idle_agent_keeps_no_cache_warm() {
    let rig = Rig::new();
    rig.models(|provider| provider["models"][1]["promptCache"] = json!({ "short": 10.2 }));
    // This runs after our own handler, and asks for nothing.
    rig.extension("witness", r#"pi.on("cache_warming_decision", async (e, ctx) => { if (ctx.isIdle()) (await import("node:fs")).writeFileSync(`${process.env.HOME}/decided`, e.action); });"#);
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({ "model": "small" }))
        .reply(Reply {
            prompt_tokens: Some(30_000),
            ..Reply::say("done")
        });
    rig.model.main().finish(&term);
    eventually(
        || "Pi to consider warming".into(),
        || rig.home.join("decided").exists().then_some(()),
    );
    rig.call(
        &term,
        "SendMessage",
        json!({ "to": "one", "message": "more" }),
    );
    assert_eq!(
        rig.model
            .next("the follow-up", |turn| turn.is_agent() && turn.turn() > 0)
            .news(),
        "more"
    );
    let sessions = rig
        .session_files(".jsonl")
        .into_iter()
        .map(|file| std::fs::read_to_string(file).unwrap());
    lacks(sessions.collect::<String>(), "cache_warm");
}

#[test]
fn an_extension_cannot_set_an_agent_working_after_its_run() {
    for waking in [
        r#"pi.sendUserMessage("go on")"#,
        r#"setTimeout(() => pi.sendMessage({ customType: "x", content: "go on" }, { triggerTurn: true }), 200)"#,
    ] {
        let rig = Rig::new();
        rig.config(json!({ "warmAgents": 0 }));
        rig.extension(
            "restless",
            &format!(r#"if (process.env.PI_SUBAGENT_CHILD) pi.on("agent_settled", () => {{ {waking}; }});"#),
        );
        let term = rig.launch(&[]);
        let first = rig.foreground(&term, "one", json!({}));
        let running = rig.processes().len();
        first.say("done");
        has(rig.model.main().finish(&term), "status=\"done\"");
        eventually(
            || "the agent's process to end".into(),
            || (rig.processes().len() < running).then_some(()),
        );
        assert_eq!(rig.model.unanswered(), [""; 0], "{waking}");
    }
}
