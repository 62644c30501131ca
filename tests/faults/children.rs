//! Children that misbehave, and many of them at once.

use nix::unistd::Pid;

use super::*;

/// With an extension that does this in children only. It has `fs` and `spawn` in scope.
fn rig(mischief: &str) -> Rig {
    let rig = Rig::new();
    rig.config(json!({ "warmAgents": 0, "idleTtlSeconds": 0 }));
    let start = r#"if (!process.env.PI_SUBAGENT_CHILD) return;
        const fs = process.getBuiltinModule("fs"), { spawn } = process.getBuiltinModule("child_process");
        fs.writeFileSync(`${process.env.HOME}/child`, String(process.pid));"#;
    rig.extension("mischief", &format!("{start} {mischief}"));
    rig
}

fn child(rig: &Rig) -> Pid {
    let pid = || {
        std::fs::read_to_string(rig.home.join("child"))
            .ok()?
            .parse()
            .ok()
    };
    Pid::from_raw(eventually(|| "a child".into(), pid))
}

/// A zombie still takes a signal.
#[track_caller]
fn wait_until_reaped(pid: Pid) {
    eventually(
        || format!("{pid} to be reaped"),
        || nix::sys::signal::kill(pid, None).err(),
    );
}

#[test]
fn a_child_that_never_exits_gives_its_result_and_is_killed() {
    let rig = rig(
        r#"pi.on("session_shutdown", () => { for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); });"#,
    );
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).say("the report");
    has(rig.model.main().news(), "the report");
    wait_until_reaped(child(&rig));
}

#[test]
fn a_child_that_never_gets_ready_fails_with_the_cause() {
    let rig = rig(
        r#"pi.on("session_start", (_, ctx) => new Promise(() => setInterval(() => {}, 1000)));"#,
    );
    // A spare has no time limit, so this one is certain to get as far as the extension.
    rig.config(json!({ "startSeconds": 1 }));
    let term = rig.launch(&[]);
    let main = rig.prompt(&term, "go");
    let spare = child(&rig);
    main.call("Agent", task("one", json!({ "run_in_background": false })));
    has(
        rig.model.main().news(),
        "The agent was not ready after 1 s (startSeconds)",
    );
    wait_until_reaped(spare);
}

#[test]
fn junk_on_a_childs_stdout_costs_no_record() {
    let rig = rig(
        r#"const junk = (text) => () => void fs.writeSync(1, Buffer.from(text, "latin1"));
           junk("Welcome!\n{\"half\": \n\xff\xfe\x00\n[1]\n")();
           for (const event of ["session_start", "turn_end", "message_end", "agent_settled"]) pi.on(event, junk("\x1b[2Jno newline"));"#,
    );
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).reply(bash("true"));
    rig.model.agent("one").say("the report");
    let news = rig.model.main().news();
    has(&news, "status=\"done\"");
    has(&news, "the report");
    wait_until_reaped(child(&rig));
}

#[test]
fn a_process_that_holds_a_dead_childs_pipes_delays_nothing_and_is_ended() {
    let rig = rig(
        r#"spawn("sleep", ["711"], { stdio: "inherit", detached: true });
           spawn("/usr/bin/env", ["-u", "PI_SUBAGENT_OWNER", "sleep", "712"], { stdio: "inherit" });"#,
    );
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({}))
        .reply(bash("kill -9 $PPID"));
    has(rig.model.main().news(), "SIGKILL");
    rig.wait_until_gone("sleep 71");
    wait_until_reaped(child(&rig));
}

#[test]
fn eight_cold_children_all_start_and_seven_huge_reports_stay_within_the_cap() {
    let rig = Rig::new();
    rig.config(json!({ "warmAgents": 0, "maxConcurrent": 8 }));
    let term = rig.launch(&[]);
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    rig.delegate(&term, &names);
    let agents = names.map(|name| rig.model.agent(name));
    let busy = rig.prompt(&term, "think");
    for (name, agent) in names.iter().zip(agents).take(7) {
        agent.say(&format!(
            "Report of {name}. {}",
            "Ж and more. ".repeat(40_000)
        ));
    }
    rig.wait_for_records("ended", 7);
    busy.reply(bash("true"));
    let news = rig.model.main().news();
    names[..7]
        .iter()
        .for_each(|name| once(&news, &format!("Report of {name}.")));
    assert!(
        (70_000..86_000).contains(&news.chars().count()),
        "{}",
        news.chars().count()
    );
    assert_eq!(news.matches("TaskOutput").count(), 7);
}
