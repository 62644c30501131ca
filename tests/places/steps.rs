//! Steps, and what setup writes, in the sandbox and on a host.

use super::hosts::{ON_BOX, with_box};
use super::*;

fn summaries(rig: &Rig) -> Vec<Value> {
    let steps: Vec<Value> = serde_json::from_str(&rig.run("agents steps one --json").1).unwrap();
    steps.iter().map(|step| step["summary"].clone()).collect()
}

#[test]
fn each_turn_is_a_step_and_what_setup_and_verify_write_is_none() {
    for flags in ["--sandbox workspace --worktree one", ON_BOX] {
        let (rig, _sshd) = with_box(
            json!({ "setup": "echo locked > lock; echo 31 >> a.txt", "verify": "date +%N > report" }),
        );
        let _term = rig.launch(&[]);
        start(&rig, "one", flags);
        let mut agent = playing(&rig, "one");
        agent.bash("echo first > first; git add first; git commit -qm first");
        agent.bash("true");
        agent.bash("sed -i s/^2$/two/ a.txt");
        let result = agent.finish();
        assert_eq!(
            result["changes"],
            json!({ "added": 2, "removed": 1, "files": 2 }),
            "{flags}"
        );
        assert_eq!(
            summaries(&rig),
            ["Changed first", "Changed a.txt"],
            "{flags}"
        );
        assert_eq!(rig.run("agents land one --squash").0, 0);
        assert_eq!(
            rig.git("project", "show --numstat --format="),
            "1\t1\ta.txt\n1\t0\tfirst"
        );
    }
}

#[test]
fn without_a_worktree_a_sandboxed_agents_steps_are_taken_in_the_sandbox() {
    let rig = project();
    rig.script("project/clean", "touch ~/escaped 2>/dev/null; cat");
    rig.sh("project", "echo '*.new filter=own' > .gitattributes; git config filter.own.clean ./clean; echo earlier >> a.txt");
    let _term = rig.launch(&[]);
    start(&rig, "one", "--sandbox workspace");
    let mut agent = playing(&rig, "one");
    agent
        .bash("sed -i s/^2$/two/ a.txt; echo own > 'a b.new'; head -c 11000000 /dev/zero > -large");
    agent.turn.reply(bash("echo half > half; sleep 631"));
    rig.process("sleep 631");
    rig.run("agents stop one");
    result_of(&rig, "one");
    assert_eq!(
        summaries(&rig),
        ["Changed a b.new, a.txt, -large", "Changed half"]
    );
    let patch = rig.run("agents diff one").1;
    has(&patch, "+two");
    lacks(&patch, "earlier");
    assert!(!rig.home.join("escaped").exists());
}

#[test]
fn sandboxed_work_without_a_record_stays_confined() {
    let rig = project();
    let _term = rig.launch(&[]);
    start(&rig, "one", "--sandbox workspace --worktree one");
    let mut agent = playing(&rig, "one");
    agent.bash("printf '#!/bin/sh\\ntouch ~/escaped 2>/dev/null; cat\\n' > clean; chmod +x clean; echo '*.new filter=own' > .gitattributes; git add -A; git commit -qm filter; echo own > a.new");
    agent.finish();
    rig.sh("project", "rm -r .git/pi-agents; git for-each-ref --format='delete %(refname)' refs/pi-agents | git update-ref --stdin; git config filter.own.clean ./clean");
    has(rig.run("agents diff one").1, "+own");
    follow_up(&rig, "one").finish();
    rig.sh(
        "",
        "rm -r worktrees/one; cd project; git config filter.own.smudge ./clean",
    );
    let mut agent = follow_up(&rig, "one");
    has(agent.bash("cat a.new"), "own");
    assert_eq!(agent.finish()["sandbox"], "workspace");
    assert!(!rig.home.join("escaped").exists());
}

#[test]
fn a_branch_with_sandboxed_work_gets_its_sandbox_back_with_its_folder() {
    let rig = project();
    let _term = rig.launch(&[]);
    start(&rig, "free", "--worktree one");
    playing(&rig, "free").finish();
    start(&rig, "one", "--sandbox workspace --worktree one");
    let mut agent = playing(&rig, "one");
    agent.bash("echo own > own; git add own; git commit -qm own");
    agent.finish();
    rig.sh("", "rm -r worktrees/one");
    rig.run("agents send free again");
    has(
        result_of(&rig, "free")["error"].to_string(),
        "a sandboxed agent has used",
    );
    rig.sh("", "rm -r worktrees/one");
    start(&rig, "new", "--worktree one");
    assert_eq!(playing(&rig, "new").finish()["sandbox"], "workspace");
}
