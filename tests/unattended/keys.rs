//! Calls that a `key` makes safe to repeat.

use super::*;
use crate::repositories::home_with;

const CODEMODE: [&str; 2] = ["--tools", "+codemode"];

#[test]
fn a_script_that_a_kill_has_cut_off_runs_again_and_pays_only_for_what_was_not_done() {
    let rig = Rig::without_spares();
    rig.config(json!({ "maxConcurrent": 2 }));
    let code = r#"
        const jobs = Array.from({ length: 20 }, (_, n) =>
            tools.Agent({ key: `file-${n}`, description: `at ${Date.now()}`, prompt: `task ${n}.`, run_in_background: false }));
        return (await Promise.all(jobs)).map((result) => result.result).join(" ");"#;
    let number_of = |turn: &Turn| -> usize {
        let heard = turn.heard();
        heard
            .split_once("task ")
            .unwrap()
            .1
            .split_once('.')
            .unwrap()
            .0
            .parse()
            .unwrap()
    };
    let next = || rig.model.next("an agent", |turn| turn.is_agent());
    let term = rig.launch(&CODEMODE);
    rig.prompt(&term, "go")
        .call("codemode", json!({ "code": code }));
    let mut finished = Vec::new();
    for _ in 0..12 {
        let turn = next();
        finished.push(number_of(&turn));
        turn.say(&format!("r{}", number_of(&turn)));
    }
    let (interrupted, _other) = (next(), next());
    interrupted.reply(bash("echo half done"));
    next();
    rig.wait_for_records("ended", 12);
    kill_server(&rig);

    let term = rig.launch(&[&["-c"], &CODEMODE[..]].concat());
    rig.prompt(&term, "again")
        .call("codemode", json!({ "code": code }));
    for _ in 0..8 {
        let turn = next();
        let number = number_of(&turn);
        assert!(!finished.contains(&number));
        assert_eq!(
            turn.heard().contains("half done"),
            number == number_of(&interrupted)
        );
        finished.push(number);
        turn.say(&format!("r{number}"));
    }
    let all = Vec::from_iter((0..20).map(|number| format!("r{number}")));
    has(rig.model.main().finish(&term), &all.join(" "));
    assert_eq!(rig.wait_for_records("agent", 20).len(), 20);
    assert_eq!(rig.model.unanswered(), [""; 0]);
}

#[test]
fn a_repeated_call_joins_resumes_or_starts_anew() {
    let rig = Rig::without_spares();
    rig.config(json!({ "wake": "never" }));
    let term = rig.launch(&[]);
    let keyed = task("one", json!({ "key": "k" }));
    let twice = Reply::default()
        .and_call("Agent", keyed.clone())
        .and_call("Agent", keyed.clone());
    rig.prompt(&term, "go").reply(twice);
    has(
        rig.model.main().finish(&term),
        "An earlier call with this key has started",
    );
    rig.model.agent("one").reply(Reply {
        http_error: Some(400),
        ..Reply::say("broken")
    });
    assert_eq!(rig.wait_for_records("agent", 1).len(), 1);
    term.wait_for("1 failed");

    // A failed run runs again, and Esc stops it.
    rig.foreground(&term, "one", json!({ "key": "k2" }))
        .reply(Reply {
            http_error: Some(400),
            ..Reply::say("broken")
        });
    rig.model.main().finish(&term);
    rig.foreground(&term, "one", json!({ "key": "k2" }))
        .reply(bash("echo half done"));
    rig.model.agent("one");
    term.send(ESC);
    rig.wait_for_records("ended", 3);
    term.wait_until_idle();
    let resumed = rig.foreground(&term, "one", json!({ "key": "k2" }));
    has(resumed.heard(), "half done");
    resumed.say("the report");
    has(rig.model.main().finish(&term), "the report");

    let other = task(
        "one",
        json!({ "key": "k2", "prompt": "task one, but more" }),
    );
    has(
        rig.call(&term, "Agent", other),
        "An earlier call with this key had other parameters",
    );
    assert_eq!(rig.wait_for_records("agent", 4).len(), 4);
}

#[test]
fn work_that_was_discarded_is_done_again_even_if_no_server_saw_that() {
    let rig = home_with("git clone -q seed project");
    let start = "agents start --key k --name one --worktree one task";
    let next = || rig.model.next("an agent", |turn| turn.is_agent());
    let term = rig.launch(&[]);
    rig.prompt(&term, "hello").finish(&term);
    assert_eq!(rig.run(start).0, 0);
    next().reply(bash("echo 1 > one"));
    next().say("the report");
    rig.wait_for_records("ended", 1);
    has(rig.run(&format!("{start} --wait")).1, "the report");
    term.quit();
    term.exit_code();

    assert_eq!(rig.run("agents discard one").0, 0);
    let _term = rig.launch(&["-c"]);
    assert_eq!(rig.run(start).0, 0);
    assert_eq!(next().turn(), 0);
}

#[test]
fn the_answer_to_a_follow_up_is_not_the_result_of_the_call() {
    let rig = Rig::without_spares();
    let _term = rig.launch(&[]);
    let next = || rig.model.next("an agent", |turn| turn.is_agent());
    let follow_up = |name: &str, count| {
        rig.wait_for_records("ended", count);
        assert_eq!(rig.run(&format!("agents send {name} why")).0, 0);
        next().say("because");
        rig.wait_for_records("ended", count + 1);
    };
    let start = "agents start --key k --name one task";
    rig.run(start);
    next().reply(Reply {
        http_error: Some(400),
        ..Reply::say("broken")
    });
    follow_up("one", 1);
    rig.run(start);
    next().say("the report");
    follow_up("one-2", 3);
    assert_eq!(
        rig.run(&format!("{start} --quiet")),
        (0, "the report\n".into())
    );
}
