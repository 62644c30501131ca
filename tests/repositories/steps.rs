//! The steps of an agent, from a shell and in the review.

use super::*;

fn steps(rig: &Rig, name: &str) -> Value {
    let printed = rig.run(&format!("agents steps {name} --json")).1;
    serde_json::from_str(&printed).expect(&printed)
}

fn say_and_run(rig: &Rig, name: &str, text: &str, command: &str) {
    let text = text.into();
    rig.model.agent(name).reply(Reply {
        text,
        ..bash(command)
    });
}

#[test]
fn each_turn_that_changes_files_is_listed_and_shown_and_outlasts_the_server() {
    let rig = home_with(CLONE);
    configure(
        &rig,
        json!({ "verify": "grep -q second app/b.txt", "verifyRounds": 1 }),
    );
    let term = rig.launch(&[]);
    rig.prompt(&term, "hello").finish(&term);
    start(&rig, "one");
    say_and_run(
        &rig,
        "one",
        "I add \x1b]0;a\x07 a line",
        "echo first >> app/a.txt",
    );
    say_and_run(&rig, "one", "I only look", "cat app/a.txt");
    rig.model.agent("one").say("too early");
    say_and_run(
        &rig,
        "one",
        "",
        "echo second > app/b.txt; git add -A; git commit -qm own",
    );
    rig.model.agent("one").say("the report");
    assert_eq!(result_of(&rig, "one")["status"], "done");

    let listed = steps(&rig, "one");
    let facts = |step: &Value| {
        json!([
            step["step"],
            step["added"],
            step["removed"],
            step["files"],
            step["verify"]
        ])
    };
    let facts = Vec::from_iter(listed.as_array().unwrap().iter().map(facts));
    assert_eq!(
        json!(facts),
        json!([[1, 1, 0, 1, "failed"], [2, 1, 0, 1, "passed"]])
    );
    assert!(
        listed[0]["time"].as_u64() <= listed[1]["time"].as_u64()
            && listed[0]["time"].as_u64() > Some(0)
    );
    assert_eq!(listed[1]["summary"], "Changed app/b.txt");
    lacks(rig.run("agents steps one").1, "\x1b");

    press(&term, &format!("{DOWN}d"), "11 + first");
    has(press(&term, "h", "2 steps"), "→ 2 Changed app/b.txt");
    lacks(press(&term, "\r", "1 + second"), "app/a.txt");
    press(&term, ESC, "2 steps");
    has(press(&term, "k\r", "11 + first"), "Step 1: I add");
    press(&term, ESC, "2 steps");
    press(&term, ESC, "+2 −0 in 2 files");
    term.send(&format!("{ESC}{ESC}"));
    term.wait_without("enter open");
    term.quit();

    assert_eq!(steps(&rig, "one"), listed);
    let patch = rig.run("agents diff one --step 2").1;
    has(&patch, "+second");
    lacks(&patch, "first");
    let (code, printed) = rig.run("agents diff one --step 3");
    assert_eq!(code, 1);
    has(printed, "no step 3: the agent has 2 steps");
}

#[test]
fn the_next_request_does_not_wait_for_a_step_and_the_next_edit_does() {
    let filter = "git config filter.slow.clean 'touch ~/waiting; until [ -e ~/gate ]; do sleep 0.02; done; cat'";
    let rig = home_with(&format!(
        "{CLONE}; cd project; echo 'slow filter=slow' > .git/info/attributes; {filter}"
    ));
    let _term = rig.launch(&[]);
    start(&rig, "one");
    say_and_run(&rig, "one", "", "echo first > slow");
    wait_at_gate(&rig);
    rig.model
        .agent("one")
        .call("read", json!({ "path": "slow" }));
    say_and_run(&rig, "one", "", "test -e ~/gate && echo second > next");
    let has_called = |entry: &Value| entry["tally"]["toolUses"] == 3;
    eventually(
        || "the third call".into(),
        || rig.journal().into_iter().find(has_called),
    );
    open_gate(&rig);
    rig.model.agent("one").say("done");
    result_of(&rig, "one");
    let listed = steps(&rig, "one");
    assert_eq!(
        json!([listed[0]["summary"], listed[1]["summary"]]),
        json!(["Changed slow", "Changed next"])
    );
}

#[test]
fn a_turn_that_is_stopped_is_a_step_too() {
    let rig = home_with(CLONE);
    let _term = rig.launch(&[]);
    start(&rig, "one");
    say_and_run(&rig, "one", "", &format!("echo half > half; {GATE}"));
    wait_at_gate(&rig);
    rig.run("agents stop one");
    result_of(&rig, "one");
    assert_eq!(steps(&rig, "one")[0]["summary"], "Changed half");
}

#[test]
fn without_a_worktree_the_diff_has_shell_edits_and_none_of_the_users() {
    let rig = home_with(&format!(
        "{CLONE}; cd project; echo earlier >> app/a.txt; echo private > private"
    ));
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let first = rig.model.agent("one");
    rig.write("project/app/mine.txt", "while it thinks\n");
    first.reply(bash("sed -i s/^2$/two/ app/a.txt"));
    let second = rig.model.agent("one");
    eventually(|| "the step".into(), || steps(&rig, "one").get(0).cloned());
    rig.write("project/docs/1.txt", "between its turns\n");
    second.reply(bash("echo new > new"));
    rig.model.agent("one").say("done");
    result_of(&rig, "one");
    let patch = rig.run("agents diff one").1;
    let changed = patch
        .lines()
        .filter(|line| line.starts_with(['+', '-']) && line.len() < 6);
    assert_eq!(Vec::from_iter(changed), ["-2", "+two", "+new"], "{patch}");
    assert_eq!(patch.matches("diff --git").count(), 2, "{patch}");
    assert_eq!(rig.git("project", "diff --cached --name-only"), "");
    has(rig.run("agents land one").1, "has no worktree");
    has(rig.run("agents discard one").1, "has no worktree");
}

#[test]
fn agents_whose_tools_run_in_one_checkout_at_once_say_so_and_a_reader_takes_no_step() {
    let rig = home_with(CLONE);
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two", "reader"]);
    say_and_run(&rig, "one", "", &format!("echo one > one; {GATE}"));
    wait_at_gate(&rig);
    rig.model
        .agent("reader")
        .call("read", json!({ "path": "one" }));
    play(&rig, "two", "echo two > two");
    rig.model.agent("reader").say("read");
    open_gate(&rig);
    rig.model.agent("one").say("done");
    assert_eq!(rig.run("agents wait one two reader").0, 0);
    assert_eq!(steps(&rig, "one")[0]["sharedWith"], json!(["two"]));
    assert_eq!(steps(&rig, "reader"), json!([]));
    lacks(result_of(&rig, "one")["notes"].to_string(), "also changed");
    press(
        &term,
        &format!("{DOWN}d"),
        "The tools of two ran here at the same time",
    );
}

#[test]
fn quitting_does_not_wait_for_a_step_that_hangs() {
    let filter =
        "echo 'slow filter=slow' > .git/info/attributes; git config filter.slow.clean 'sleep 986'";
    let rig = home_with(&format!("{CLONE}; cd project; {filter}"));
    let term = rig.launch(&[]);
    start(&rig, "one");
    say_and_run(&rig, "one", "", "echo first > slow");
    rig.process("sleep 986");
    term.quit();
    rig.wait_until_gone("sleep 986");
}
