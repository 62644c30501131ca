//! Work that version 0.2.0 has left in a repository and a journal.

use super::*;

/// Runs the agent `one`, and then leaves only what 0.2.0 would have stored. `users` runs in the checkout, and `work` gets
/// the tree of the agent's files and returns its last `work` entry.
fn left_by_0_2(script: &str, users: &str, work: impl FnOnce(String) -> Value) -> (Rig, Terminal) {
    let rig = home_with(CLONE);
    let term = rig.launch(&[]);
    first_run(&rig, &term, script);
    term.quit();
    let tree = rig.sh(
        "worktrees/x",
        "export GIT_INDEX_FILE=~/index; git read-tree HEAD; git add -A; git write-tree",
    );
    let forget = "rm -r .git/pi-agents; git for-each-ref --format='delete %(refname)' refs/pi-agents | git update-ref --stdin";
    rig.sh("project", &format!("{forget}; {users}"));
    let mut journal = rig.journal();
    let agent = journal
        .iter_mut()
        .find(|entry| entry["type"] == "agent")
        .unwrap();
    agent["spec"]["worktree"]
        .as_object_mut()
        .unwrap()
        .remove("target")
        .unwrap();
    let entry = json!({ "type": "work", "agent": agent["id"], "work": work(tree) });
    journal.push(entry);
    let lines = String::from_iter(journal.iter().map(|entry| format!("{entry}\n")));
    std::fs::write(&rig.session_files("journal.jsonl")[0], lines).unwrap();
    configure(&rig, json!({ "verify": "touch ~/verified" }));
    let term = rig.launch(&["-c"]);
    (rig, term)
}

fn with_fate(fate: Value) -> Value {
    json!({ "verification": null, "verifiedTree": null, "changedSinceVerified": false, "notes": [], "treeAtNotes": null, "fate": fate, "fates": 1, "announcement": null })
}

fn landed(_tree: String) -> Value {
    with_fate(json!({ "landed": { "into": "main" } }))
}

const SQUASH: &str = "git merge --squash x; git commit -qm squash; echo x $(git rev-parse x HEAD) whole > .git/pi-agents-squashes";
const PRUNE: &str = "git worktree remove ../worktrees/x; git branch -D x";
const COMMIT: &str = "echo own >> app/a.txt; git commit -qam own";

#[test]
fn its_notes_and_its_verdict_are_shown_and_a_landing_runs_verify_again() {
    let (rig, term) = left_by_0_2("echo own >> app/a.txt", ":", |tree| {
        let mut work = with_fate(Value::Null);
        work["verification"] = json!({ "passed": true, "exitCode": 0, "rounds": 0, "output": "" });
        work["verifiedTree"] = tree.into();
        work["notes"] = json!([{ "path": "app/a.txt", "sign": "+", "line": 11, "code": "own", "text": "Why?" }]);
        work
    });
    press(&term, &format!("{PREFIX}a"), "verify passed");
    press(&term, "d", "✎ Why?");
    assert!(!rig.home.join("verified").exists());
    assert_eq!(rig.run("agents land one").0, 0);
    assert!(rig.home.join("verified").exists());
}

#[test]
fn partly_landed_work_shows_and_lands_only_the_rest() {
    let amend =
        "cd ../worktrees/x; sed -i s/own/later/ app/a.txt; git commit -qa --amend --no-edit";
    let (rig, _term) = left_by_0_2(COMMIT, &format!("{SQUASH}; {amend}"), landed);
    has(rig.run("agents diff one").1, "\n-own\n+later\n");
    assert_eq!(result_of(&rig, "one")["work"], Value::Null);
    assert_eq!(rig.run("agents land one --squash --force").0, 0);
    assert_eq!(rig.sh("project", "tail -2 app/a.txt"), "10\nlater");
}

#[test]
fn landed_work_is_landed_for_as_long_as_the_branch_has_it() {
    for users in [
        SQUASH,
        &format!("{SQUASH}; {PRUNE}"),
        "git merge --no-ff --no-edit x",
    ] {
        let (rig, _term) = left_by_0_2(COMMIT, users, landed);
        assert_eq!(result_of(&rig, "one")["work"], "landed", "{users}");
        rig.git("project", "reset --hard HEAD~");
        assert_eq!(result_of(&rig, "one")["work"], Value::Null, "{users}");
        has(rig.run("agents diff one").1, "+own");
    }
}

#[test]
fn work_whose_branch_is_gone_keeps_its_state_and_takes_a_follow_up() {
    let name = "refs/pi-agents/discarded/x-1234567";
    let discarded = with_fate(json!({ "discarded": { "kept_as": name } }));
    let cases = [
        (
            format!("git update-ref {name} x"),
            discarded,
            "discarded",
            name,
        ),
        (
            "git merge x".into(),
            landed(String::new()),
            "landed",
            "has landed in main",
        ),
    ];
    for (users, work, state, said) in cases {
        let (rig, term) = left_by_0_2(COMMIT, &format!("{users}; {PRUNE}"), |_| work);
        assert_eq!(result_of(&rig, "one")["work"], state);
        has(rig.run("agents diff one").1, said);
        has(follow_up(&rig, &term, "echo new > new"), "+1 −0 in 1 file");
    }
}

#[test]
fn an_agent_without_a_worktree_still_shows_the_files_that_it_edited() {
    let rig = home_with(CLONE);
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    rig.model.agent("one").call(
        "write",
        json!({ "path": "app/mine.txt", "content": "own\n" }),
    );
    rig.model.agent("one").say("done");
    result_of(&rig, "one");
    term.quit();
    rig.sh(
        "project",
        "git update-ref -d $(git for-each-ref --format='%(refname)' refs/pi-agents)",
    );
    let journal = &rig.session_files("journal.jsonl")[0];
    let lines = std::fs::read_to_string(journal).unwrap();
    std::fs::write(journal, lines.replace("\"couldWrite\":true,", "")).unwrap();
    has(rig.run("agents diff one").1, "\n-mine\n+own\n");
}
