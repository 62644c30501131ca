//! An agent starts only the MCP servers whose tools it may use.

use super::*;

const SERVER: &str = r#"
    require("fs").appendFileSync(process.env.HOME + "/starts", process.argv[2] + "\n");
    require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
        const { id, method, params } = JSON.parse(line);
        const results = {
            initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
            "tools/list": { tools: [{ name: "search", description: "Searches", inputSchema: { type: "object", properties: {} } }] },
            "tools/call": { content: [{ type: "text", text: "found in " + process.argv[2] }] },
        };
        if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
    });"#;

fn servers(rig: &Rig) -> Value {
    let script = rig.write("server.cjs", SERVER);
    let server =
        |name: &str| json!({ "command": PI[0], "args": [script, name], "exposure": "direct" });
    json!({ "mcpServers": { "docs": server("docs"), "prod-db": server("db") } })
}

#[track_caller]
fn assert_starts(rig: &Rig, wanted: &str) {
    let started = || rig.sh("", "touch starts; sort starts | xargs");
    eventually(
        || format!("{wanted:?} and not {:?}", started()),
        || (started() == wanted).then_some(()),
    );
}

#[test]
fn a_spare_and_an_agent_without_a_servers_tools_do_not_start_it() {
    let rig = Rig::new();
    rig.config(json!({ "wake": "never" }));
    rig.write(".pi/agent/mcp.json", servers(&rig).to_string());
    let term = rig.launch(&[]);
    for name in ["one", "two", "three"] {
        rig.call(&term, "Agent", task(name, json!({ "tools": ["read"] })));
        rig.model.agent(name);
    }
    assert_starts(&rig, "db docs");

    rig.call(
        &term,
        "Agent",
        task("reader", json!({ "tools": ["read", "mcp__docs__*"] })),
    );
    let first = rig.model.agent("reader");
    assert_eq!(
        first
            .tools()
            .iter()
            .filter(|name| name.starts_with("mcp__"))
            .count(),
        1
    );
    first.call("mcp__docs__search", json!({}));
    has(rig.model.agent("reader").news(), "found in docs");
    assert_starts(&rig, "db docs docs");

    rig.call(&term, "Agent", task("usual", json!({})));
    rig.model
        .agent("usual")
        .call("mcp__prod_db__search", json!({}));
    has(rig.model.agent("usual").news(), "found in db");
    assert_starts(&rig, "db db docs docs docs");
}

#[test]
fn claude_code_starts_none_for_an_agent_without_their_tools() {
    let rig = Rig::with_claude();
    rig.write(".claude.json", servers(&rig).to_string());
    let term = rig.launch(&[]);
    rig.foreground(
        &term,
        "one",
        json!({ "backend": "claude", "tools": ["read"] }),
    )
    .say("done");
    rig.model.main().finish(&term);
    assert_starts(&rig, "");
    rig.foreground(&term, "two", json!({ "backend": "claude" }));
    assert_starts(&rig, "db docs");
}
