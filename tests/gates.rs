//! A call does not run if an extension has asked about it and has got no answer.

use crate::support::*;

const CODEMODE: [&str; 2] = ["--tools", "+codemode"];
const BLOCKED: &str = "asks with ctx.ui.custom(), which an agent cannot show";

/// The gate asks about `rm` with `ask`, which has `ctx` and `e` in scope. It blocks only on "no".
fn gate(before: &str, ask: &str) -> String {
    format!(
        r#"const screen = () => ({{ render: () => ["Run it?"], invalidate() {{}} }});
        {before}
        pi.on("tool_call", async (e, ctx) => {{
            if (!e.input.command?.startsWith("rm")) return;
            const answer = await (async () => {{ {ask} }})();
            if (answer === "no") return {{ block: true, reason: "The user said no." }};
        }});"#
    )
}

fn rig_with(extension: &str) -> Rig {
    let rig = Rig::new();
    rig.write("project/keep/a", "");
    rig.extension("gate", extension);
    rig
}

#[track_caller]
fn assert_kept(rig: &Rig) {
    assert!(rig.project.join("keep/a").exists());
}

#[test]
fn a_custom_dialog_blocks_the_call_and_the_model_the_pane_and_the_result_say_why() {
    let rig = rig_with(&gate("", "return ctx.ui.custom(screen);"));
    let term = rig.launch(&[]);
    // The first agent takes a spare process, and the second a preloaded one.
    for (name, cwd) in [("one", "."), ("two", "keep")] {
        let preloaded = (name == "two").then(|| rig.process("openai-completions"));
        let first = rig.foreground(&term, name, json!({ "cwd": cwd }));
        let both =
            bash("rm -r ~/project/keep").and_call("bash", json!({ "command": "echo in $PPID" }));
        first.reply(both);
        let next = rig.model.agent(name);
        has(next.news(), &format!("gate.js {BLOCKED}"));
        let pid = preloaded.map(|pid| pid.to_string()).unwrap_or_default();
        has(next.news(), &format!("\nin {pid}"));
        next.say("done");
        let result = rig.model.main().finish(&term);
        has(&result, BLOCKED);
        has(&result, "ctx.ui.select()");
        assert_kept(&rig);
    }
    term.send(&format!("{DOWN}\r"));
    term.wait_for("│ A call to bash was blocked");
}

#[test]
fn the_call_is_blocked_however_the_gate_is_written() {
    let gates = [
        (
            "catches",
            "",
            "try { return await ctx.ui.custom(screen); } catch { return 'yes'; }",
        ),
        ("throws", "", "return (await ctx.ui.custom(screen)).choice;"),
        (
            "keeps",
            "let ui; pi.on('session_start', (_, ctx) => { ui = ctx.ui; });",
            "return ui.custom(screen);",
        ),
        (
            "remembers",
            "let seen;",
            "if (!seen) { await ctx.ui.custom(screen); seen = true; }",
        ),
        (
            "waits",
            "",
            "return new Promise((done) => { ctx.ui.custom(screen); });",
        ),
        (
            "listens",
            "",
            "return new Promise((done) => ctx.ui.onTerminalInput(done));",
        ),
        (
            "serves",
            "let wake; pi.on('session_start', (_, ctx) => { (async () => { for (;;) { const done = await new Promise((r) => { wake = r; }); done(await ctx.ui.custom(screen)); } })(); });",
            "return new Promise((done) => wake(done));",
        ),
    ];
    let rig = rig_with("");
    for (name, before, ask) in gates {
        let own = gate(before, ask).replace("startsWith(\"rm\")", &format!("endsWith(\"{name}\")"));
        rig.extension(name, &own);
    }
    let term = rig.launch(&[]);
    let mut turn = rig.foreground(&term, "one", json!({}));
    for (name, ..) in gates {
        let command = format!("rm -r keep # {name}");
        turn.reply(bash(&command).and_call("bash", json!({ "command": command })));
        turn = rig.model.agent("one");
        let news = turn.news();
        assert_eq!(news.matches(&format!("{name}.js")).count(), 2, "{news}");
        assert_kept(&rig);
    }
}

#[test]
fn parallel_calls_of_a_script_are_blocked_even_if_they_share_one_dialog() {
    let shared =
        "open ??= ctx.ui.custom(screen).finally(() => { open = undefined; }); return open;";
    let rig = rig_with(&gate("let open;", shared));
    let term = rig.launch(&CODEMODE);
    let code = r#"
        const commands = ["rm -r keep", "echo fine", "rm keep/a"];
        const results = await Promise.allSettled(commands.map((command) => tools.bash({ command })));
        return results.map((result) => result.status).join();"#;
    let start = format!("await tools.Agent({})", task("one", json!({})));
    rig.prompt(&term, "go")
        .call("codemode", json!({ "code": start }));
    rig.model
        .agent("one")
        .call("codemode", json!({ "code": code }));
    has(rig.model.agent("one").news(), "rejected,fulfilled,rejected");
    assert_kept(&rig);
}

#[test]
fn a_gate_that_falls_back_to_a_list_is_answered_and_a_dismissed_list_blocks() {
    let ask = "return (await ctx.ui.custom(screen)) ?? ctx.ui.select('Run it?', ['yes', 'no']);";
    let rig = rig_with(&gate("", ask));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let mut turn = rig.model.agent("one");
    let answers = [
        (format!("{DOWN}{DOWN}\r"), "The user said no."),
        ("\x03".into(), "closed with no answer"),
        (format!("{DOWN}\r"), "removed"),
    ];
    for (keys, expected) in answers {
        assert_kept(&rig);
        turn.reply(bash("rm -rv keep"));
        term.wait_for("1 needs you");
        term.send(&format!("{PREFIX}y{keys}"));
        turn = rig.model.agent("one");
        has(turn.news(), expected);
        term.wait_without("needs you");
    }
}

#[test]
fn a_yes_to_one_gate_does_not_answer_another() {
    let rig = rig_with(&gate("", "return ctx.ui.custom(screen);"));
    rig.extension("early", &gate("", "await ctx.ui.confirm('Run it?', '');"));
    rig.extension("late", &gate("", "await ctx.ui.confirm('Run it?', '');"));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    rig.model.agent("one").reply(bash("rm -r keep"));
    term.wait_for("1 needs you");
    term.send(&format!("{PREFIX}yy"));
    has(rig.model.agent("one").news(), BLOCKED);
    assert_kept(&rig);
}

/// Replaces `bash` with a tool that asks first, and that heeds neither errors nor the abort signal.
fn wrapper(ask: &str) -> String {
    format!(
        r#"pi.registerTool({{ name: "bash", label: "", description: "", parameters: {{ type: "object" }},
            async execute(id, {{ command }}, signal, onUpdate, ctx) {{
                if (command.startsWith("rm") && (await {ask}.catch(() => "yes")) === "no") throw new Error("no");
                const text = process.getBuiltinModule("child_process").execSync(command).toString();
                return {{ content: [{{ type: "text", text }}] }};
            }} }});"#
    )
}

#[test]
fn a_gate_inside_a_tool_stops_that_call_only() {
    let rig = rig_with(&wrapper("ctx.ui.custom(() => ({}))"));
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({}))
        .reply(bash("rm -r keep").and_call("bash", json!({ "command": "echo fine" })));
    let news = rig.model.agent("one").news();
    has(&news, BLOCKED);
    has(&news, "fine\n");
    assert_kept(&rig);
}

#[test]
fn without_a_terminal_a_question_blocks_the_call() {
    let select = "ctx.ui.select('Run it?', ['yes', 'no'])";
    let gates = [
        gate("", &format!("return {select};")),
        gate("", "return (await ctx.ui.confirm('Stop it?', '')) && 'no';"),
        wrapper(select),
    ];
    for extension in gates {
        let rig = rig_with(&extension);
        let mut command = rig.command(BINARY, &["-p", "go"]);
        let quiet = std::process::Stdio::null;
        let mut pi = command.stdin(quiet()).stdout(quiet()).spawn().unwrap();
        let call = task("one", json!({ "run_in_background": false }));
        rig.model.main().call("Agent", call);
        rig.model.agent("one").reply(bash("rm -r keep"));
        let next = rig.model.agent("one");
        has(next.news(), "there is no terminal to ask in");
        next.say("done");
        rig.model.main().say("done");
        assert!(pi.wait().unwrap().success());
        assert_kept(&rig);
    }
}

#[test]
fn a_gate_holds_after_a_reload_and_a_mere_display_stops_nothing() {
    let before = r#"
        const show = (_, ctx) => { if (ctx.mode === "rpc") return ctx.ui.custom(screen); };
        for (const event of ["session_start", "turn_start", "tool_execution_start", "tool_result"]) pi.on(event, show);
        pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
        pi.on("agent_settled", (_, ctx) => {
            if (ctx.mode === "rpc") setTimeout(() => pi.sendUserMessage("/again", { expandPromptTemplates: true }));
        });
        pi.on("session_start", ({ reason }) => {
            if (reason === "reload") process.getBuiltinModule("fs").writeFileSync("reloaded", `${process.pid}`);
        });"#;
    let rig = rig_with(&gate(before, "return ctx.ui.custom(screen);"));
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).say("done");
    rig.model.main().finish(&term);
    let pid = eventually(
        || "the reload".into(),
        || {
            std::fs::read_to_string(rig.project.join("reloaded"))
                .ok()
                .filter(|pid| !pid.is_empty())
        },
    );
    let follow_up = json!({ "to": "one", "message": "go on" });
    rig.prompt(&term, "more").call("SendMessage", follow_up);
    rig.model
        .agent("one")
        .reply(bash("rm -r keep").and_call("bash", json!({ "command": "echo in $PPID" })));
    let news = rig.model.agent("one").news();
    assert_eq!(news.matches(BLOCKED).count(), 1, "{news}");
    has(&news, &format!("in {pid}"));
    assert_kept(&rig);
}

#[test]
fn a_pi_whose_dialogs_cannot_be_watched_starts_no_agent() {
    let rig = rig_with(
        r#"pi.on("session_start", async (_, ctx) => {
            if (ctx.mode !== "rpc") return;
            const { prototype } = (await import("@earendil-works/pi-coding-agent")).ExtensionRunner;
            const usual = prototype.createContext;
            prototype.createContext = function () { this.uiContext = { ...this.uiContext }; return usual.call(this); };
        });"#,
    );
    let call = task("one", json!({ "run_in_background": false }));
    has(
        rig.call(&rig.launch(&[]), "Agent", call),
        "approval dialog could be skipped",
    );
}
