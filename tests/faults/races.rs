//! A result or a steer meets another event, which an extension holds open so that the race is certain.

use super::*;

/// Once the file `armed` exists, the first such event does `action`.
fn trap(rig: &Rig, in_child: bool, event: &str, action: &str) {
    let body = format!(
        r#"const fs = process.getBuiltinModule("fs"), at = (name) => `${{process.env.HOME}}/${{name}}`;
           pi.on("{event}", async () => {{
               if (Boolean(process.env.PI_SUBAGENT_CHILD) !== {in_child} || !fs.existsSync(at("armed"))) return;
               fs.renameSync(at("armed"), at("sprung"));
               {action}
           }});"#
    );
    rig.extension("trap", &body);
}

const CRASH: &str =
    r#"process.kill(process.ppid, "SIGKILL"); process.kill(process.pid, "SIGKILL");"#;
const HOLD: &str =
    r#"while (fs.existsSync(at("sprung"))) await new Promise((go) => setTimeout(go, 10));"#;

/// Does `meanwhile` while the trap holds the event that `cause` brings about.
fn during(rig: &Rig, cause: impl FnOnce(), meanwhile: impl FnOnce()) {
    let sprung = rig.write("armed", "").with_file_name("sprung");
    cause();
    eventually(
        || "the trap to spring".into(),
        || sprung.exists().then_some(()),
    );
    meanwhile();
    std::fs::remove_file(sprung).unwrap();
}

fn crash_on_the_way(background: bool, event: &str) {
    let rig = Rig::without_spares();
    trap(&rig, false, event, CRASH);
    let term = rig.launch(&[]);
    let agent = if background {
        rig.delegate(&term, &["one"]);
        rig.model.agent("one")
    } else {
        rig.foreground(&term, "one", json!({}))
    };
    rig.write("armed", "");
    agent.say("the report");
    rig.wait_until_gone("");
    once(&heard_after_restart(&rig, &["-c"]), "the report");
    assert_eq!(rig.wait_for_records("delivered", 1).len(), 1, "{event}");
}

#[test]
fn a_background_result_arrives_once_after_a_crash_before_or_after_pi_has_stored_it() {
    for event in ["agent_start", "message_end", "context"] {
        crash_on_the_way(true, event);
    }
}

#[test]
fn a_foreground_result_arrives_once_after_a_crash_before_or_after_pi_has_stored_it() {
    for event in ["tool_result", "message_end", "context"] {
        crash_on_the_way(false, event);
    }
}

/// What `/fork` and `/tree` do once the first prompt has been picked.
const PICKERS: &str = r#"
    const first = (ctx) => ctx.sessionManager.getEntries().find((entry) => entry.message?.role === "user").id;
    pi.registerCommand("branch-off", { handler: (_, ctx) => ctx.fork(first(ctx)) });
    pi.registerCommand("go-back", { handler: (_, ctx) => ctx.navigateTree(first(ctx), { summarize: true }) });"#;

#[test]
fn a_result_during_new_or_fork_goes_once_to_the_old_conversation_and_never_to_the_new() {
    for (command, event) in [
        ("/new", "session_before_switch"),
        ("/branch-off", "session_before_fork"),
    ] {
        let rig = Rig::without_spares();
        trap(&rig, false, event, HOLD);
        rig.extension(
            "pickers",
            &format!(
                r#"{PICKERS} pi.on("session_start", (e, ctx) => ctx.ui.setStatus("x", `began by ${{e.reason}}`));"#
            ),
        );
        let term = rig.launch(&[]);
        rig.delegate(&term, &["one"]);
        let agent = rig.model.agent("one");
        let old = rig
            .session_files(".jsonl")
            .into_iter()
            .min_by_key(|path| path.as_os_str().len())
            .unwrap();
        let switch = || {
            term.send(&format!("{command}\r"));
            term.wait_for("An agent is still working");
            term.send("\r");
        };
        during(&rig, switch, || {
            agent.say("the report");
            rig.wait_for_records("ended", 1);
        });
        term.wait_until("the switch", |text| {
            text.contains("began by new") || text.contains("began by fork")
        });
        term.send("hello\r");
        rig.model
            .next("the new conversation", |turn| turn.news().contains("hello"))
            .reply(bash("echo boundary"));
        let last = rig.model.next("the new conversation", |turn| {
            turn.news().contains("boundary")
        });
        lacks(last.heard(), "the report");
        last.finish(&term);
        term.quit();
        once(
            &heard_after_restart(&rig, &["--session", old.to_str().unwrap()]),
            "the report",
        );
    }
}

#[test]
fn a_result_during_a_move_in_the_tree_arrives_once_on_the_new_branch() {
    let rig = Rig::without_spares();
    rig.extension("pickers", PICKERS);
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.send("/go-back\r");
    let summary = rig.model.summary();
    rig.model.agent("one").say("the report");
    rig.wait_for_records("ended", 1);
    summary.say("the gist");
    let heard = rig.model.main().heard();
    has(&heard, "the gist");
    once(&heard, "the report");
}

#[test]
fn a_result_during_a_reload_arrives_once() {
    let rig = Rig::without_spares();
    trap(&rig, false, "session_shutdown", HOLD);
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let agent = rig.model.agent("one");
    during(
        &rig,
        || term.send("/reload\r"),
        || {
            agent.say("the report");
            rig.wait_for_records("ended", 1);
        },
    );
    rig.model.main().reply(bash("true"));
    once(&rig.model.main().heard(), "the report");
}

#[test]
fn results_that_meet_a_slow_extension_at_the_end_of_a_turn_arrive_once() {
    let rig = Rig::without_spares();
    trap(&rig, false, "agent_settled", HOLD);
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two", "three"]);
    let agents = ["one", "two", "three"].map(|name| (name, rig.model.agent(name)));
    during(
        &rig,
        || rig.prompt(&term, "hello").say("Hello."),
        || {
            for (ended, (name, agent)) in (1..).zip(&agents) {
                agent.say(&format!("report of {name}"));
                rig.wait_for_records("ended", ended);
            }
            term.wait_for("report of t");
        },
    );
    rig.model.main().reply(bash("true"));
    let heard = rig.model.main().heard();
    for (name, _) in agents.iter() {
        once(&heard, &format!("report of {name}"));
    }
}

#[test]
fn a_steer_is_read_once_at_whichever_step_of_its_end_it_meets_the_run() {
    for event in [
        "turn_end",
        "agent_end",
        "agent_before_settle",
        "agent_settled",
    ] {
        let rig = Rig::without_spares();
        trap(&rig, true, event, HOLD);
        let term = rig.launch(&[]);
        rig.delegate(&term, &["one"]);
        let agent = rig.model.agent("one");
        during(
            &rig,
            || agent.say("first answer"),
            || assert_eq!(rig.run("agents send one also-this").0, 0),
        );
        rig.model.agent("one").reply(bash("true"));
        let last = rig.model.agent("one");
        once(&last.heard(), "also-this");
        last.say("last answer");
        has(rig.run("agents wait one").1, "last answer");
        assert!(rig.model.take(|turn| turn.is_agent()).is_none(), "{event}");
    }
}
