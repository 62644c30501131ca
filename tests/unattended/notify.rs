//! How the user hears of agents while they look elsewhere.

use super::*;

const UNFOCUSED: &str = "\x1b[O";

#[track_caller]
fn alerts(rig: &Rig, count: usize) -> Vec<Value> {
    let read = || std::fs::read_to_string(rig.home.join("alerts")).unwrap_or_default();
    let parse = |text: String| Vec::from_iter(text.lines().flat_map(serde_json::from_str::<Value>));
    eventually(read, || {
        Some(parse(read())).filter(|all| all.len() >= count)
    })
}

#[test]
fn a_detached_sessions_question_reaches_the_command_and_is_answered_from_a_shell() {
    let rig = Rig::without_spares();
    rig.config(json!({ "notify": "cat >> ~/alerts", "wake": "never" }));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["seen"]);
    rig.model.agent("seen").say("while the user looks");
    term.wait_for("1/1 completed");
    for name in ["one", "two"] {
        rig.sh(
            "project",
            &format!("'{BINARY}' agents start --name {name} 'task {name}'"),
        );
    }
    let [one, two] = ["one", "two"].map(|name| rig.model.agent(name));
    term.send(&format!("{PREFIX}d"));
    term.exit_code();

    let hostile = "$(touch ~/escaped) `touch ~/escaped` '; touch ~/escaped; '";
    one.call(
        "AskParent",
        json!({ "question": format!("Red or blue? {hostile}\x1b[2J"), "options": ["red", "blue"] }),
    );
    let asked = alerts(&rig, 1).remove(0);
    assert_eq!(
        [&asked["event"], &asked["agent"], &asked["cwd"]],
        ["question", "one", rig.project.to_str().unwrap()]
    );
    has(asked["text"].as_str().unwrap(), hostile);
    lacks(asked["text"].as_str().unwrap(), "\x1b");
    assert_eq!(rig.run("agents send one blue").0, 0);
    let answered = rig.model.agent("one");
    has(answered.news(), "blue");

    two.reply(Reply {
        http_error: Some(400),
        ..Reply::say("broken")
    });
    alerts(&rig, 2);
    answered.reply(limit(3_600));
    alerts(&rig, 3);
    rig.run("agents continue one");
    rig.model.agent("one").say("done");
    let all = alerts(&rig, 4);
    assert_eq!(
        Vec::from_iter(all.iter().map(|alert| &alert["event"])),
        ["question", "failed", "limit", "finished"]
    );
    assert_eq!(all[3]["text"], "1 of 2 agents completed, 1 failed");
    assert!(!rig.home.join("escaped").exists());
}

#[test]
fn the_command_runs_while_the_terminal_lacks_focus_and_its_failure_is_reported_once() {
    let rig = Rig::without_spares();
    rig.config(
        json!({ "notify": "cat >> ~/alerts; echo no network >&2; exit 7", "wake": "never" }),
    );
    let term = rig.launch(&[]);
    for (name, count) in [("one", 1), ("two", 2)] {
        rig.delegate(&term, &[name]);
        term.send(&format!("{UNFOCUSED}x"));
        term.wait_until("the key", |text| {
            text.lines().any(|line| line.trim() == "x")
        });
        rig.model.agent(name).say("done");
        alerts(&rig, count);
        term.wait_for("no network");
        term.send("\x7f");
    }
    rig.prompt(&term, "more").finish(&term);
    assert_eq!(
        term.text()
            .matches("Your notify command has failed")
            .count(),
        1
    );
}

#[test]
fn the_terminals_program_status_counts_the_agents_in() {
    let mut rig = Rig::without_spares();
    rig.env.insert("PI_PROGRAM_STATUS".into(), "1".into());
    rig.config(json!({ "wake": "never" }));
    let term = rig.launch(&[]);
    let shows = |wanted: &str| {
        let last = || {
            term.output()
                .rsplit_once("\x1b]7501;state=")
                .map(|(_, rest)| String::from_iter(rest.chars().take(60)))
        };
        eventually(
            || format!("{wanted} in {:?}", last()),
            || last().filter(|state| state.starts_with(wanted)),
        );
    };
    rig.delegate(&term, &["one"]);
    shows("working");
    rig.run("agents stop one");
    shows("done");
    rig.sh(
        "project",
        &format!("'{BINARY}' agents start --name two 'task two'"),
    );
    shows("working");
    rig.model
        .agent("two")
        .call("AskParent", json!({ "question": "Which?" }));
    shows("blocked:app=pi:kind=question");
    rig.run("agents send two this");
    shows("working");
    rig.model.agent("two").say("done");
    shows("done");
}
