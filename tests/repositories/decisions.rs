//! Reading an agent's work in the review, and then landing, pushing or discarding it.

use super::*;

fn review(term: &Terminal, shown: &str) -> String {
    press(term, &format!("{DOWN}d"), shown)
}

#[test]
fn a_commit_message_is_a_draft_only_if_the_user_has_changed_it() {
    for typed in ["", "fix: "] {
        let rig = home_with(CLONE);
        let term = rig.launch(&[]);
        first_run(&rig, &term, "echo own >> app/a.txt; git commit -qam count");
        review(&term, "+1 −0 in 1 file");
        press(&term, "L", "Commit message: count");
        press(&term, "e", "enter go on");
        press(&term, &format!("\x01{typed}{ESC}{ESC}"), "enter open");
        term.send(ESC);
        term.quit();
        if typed.is_empty() {
            lacks(term.text(), "You had not sent");
        } else {
            has(term.text(), "You had not sent this:\nfix: count\n");
        }
    }
}

#[test]
fn a_hooks_output_goes_to_the_agent_with_one_key_and_a_rebase_keeps_its_messages() {
    let rig = home_with(CLONE);
    let term = rig.launch(&[]);
    first_run(
        &rig,
        &term,
        "echo own >> app/a.txt; git commit -qam 'fix: count on' -m 'Closes the gap'; echo TODO > new",
    );
    rig.sh("project", "git commit -qm meanwhile --allow-empty");
    rig.script(
        "project/.git/hooks/pre-commit",
        "! grep TODO new || { echo finish it first; exit 1; }",
    );
    has(review(&term, "+2 −0 in 2 files"), "~/worktrees/x");
    press(&term, "g", "fix: count on");
    has(
        press(&term, "L", "Commit message: fix: count on"),
        "Closes the gap",
    );
    press(&term, "f", "finish it first");
    term.send("r");
    let asked = rig.model.agent("one");
    has(asked.news(), "finish it first");
    asked.reply(bash(
        "echo done > new; git add -A; git commit -qm 'feat: add new'",
    ));
    rig.model.agent("one").say("done");
    result_of(&rig, "one");

    press(&term, "L", "Land x in main?");
    press(&term, "f", "Landed x in main");
    assert_eq!(
        rig.git("project", "log -3 --format=%s"),
        "feat: add new\nfix: count on\nmeanwhile"
    );
    press(&term, "D", "Removed the worktree and the branch x.");
    assert_eq!(
        rig.sh(
            "project",
            "git status -s; git branch; git for-each-ref refs/pi-agents/discarded; ls ../worktrees | sed /^project-hooks-/d"
        ),
        "* main"
    );
    lacks(
        press(&term, &format!("{ESC}{ESC}"), "enter open"),
        "in 2 files",
    );
    term.wait_for("landed");

    // A follow-up starts from what has landed.
    rig.run("agents send one more");
    play(&rig, "one", "test -e new; echo more > more");
    assert_eq!(
        result_of(&rig, "one")["changes"],
        json!({ "added": 1, "removed": 0, "files": 1 })
    );
}

#[test]
fn a_file_that_is_left_out_does_not_land_and_is_kept_when_the_worktree_goes() {
    let rig = home_with(CLONE);
    let term = rig.launch(&[]);
    first_run(
        &rig,
        &term,
        "echo own >> app/a.txt; echo scratch > zz.log; git add -A; git commit -qm work",
    );
    review(&term, "app/a.txt · 1/2");
    press(&term, "]", "1 + scratch");
    press(&term, "x", "left out");
    press(&term, "P", "it cannot leave files out");
    lacks(
        press(&term, "L", "Left out, and kept in the worktree: zz.log"),
        "m merge",
    );
    has(press(&term, "s", "Landed"), "kept under a git ref: zz.log");
    assert_eq!(rig.git("project", "diff --name-only HEAD~"), "app/a.txt");
    press(
        &term,
        "D",
        "What has not landed is kept as refs/pi-agents/discarded/x-",
    );
    assert_eq!(
        rig.sh(
            "project",
            "git show $(git for-each-ref --format='%(refname)' refs/pi-agents/discarded):zz.log"
        ),
        "scratch"
    );
}

#[test]
fn notes_survive_a_restart_and_the_review_finds_text_and_shows_what_changed_since_the_notes() {
    let rig = home_with(CLONE);
    let term = rig.launch(&[]);
    first_run(
        &rig,
        &term,
        "echo first > a; echo other > b; printf 'one\\nthe Needle\\n' > c",
    );
    review(&term, "1 + first");
    press(&term, "/needle\r", "→    2 + the Needle");
    press(&term, "/absent\r", "No line has \"absent\"");
    press(&term, "/needle\r", "→    2 + the Needle");
    press(&term, "cSharpen it.\r", "✎ Sharpen it.");
    rig.wait_for_records("work", 1);
    press(&term, ESC, "enter open");
    term.send(ESC);
    term.wait_without("enter open");
    term.quit();

    let term = rig.launch(&["-c"]);
    press(&term, &format!("{PREFIX}td"), "✎ +2 −0");
    term.send("S");
    let resumed = rig.model.agent("one");
    has(resumed.news(), "c:2\n> the Needle\nSharpen it.");
    resumed.reply(bash("echo sharp >> c"));
    rig.model.agent("one").say("done");
    term.wait_for("+5 −0 in 3 files");
    has(
        press(&term, "i", "+1 −0 in 1 file"),
        "since your notes were sent",
    );
    press(&term, "i", "+5 −0 in 3 files");
}

#[test]
fn discarding_names_what_goes_and_the_model_learns_of_it_without_being_woken() {
    let rig = home_with(CLONE);
    rig.config(json!({}));
    let term = rig.launch(&[]);
    first_run(
        &rig,
        &term,
        "echo a > a; git add -A; git commit -qm committed; echo precious > b",
    );
    review(&term, "+2 −0 in 2 files");
    has(
        press(&term, "D", "It has uncommitted work: b."),
        " committed.",
    );
    press(
        &term,
        "y",
        "What has not landed is kept as refs/pi-agents/discarded/x-",
    );
    let kept = rig.git(
        "project",
        "for-each-ref --format=%(refname) refs/pi-agents/discarded",
    );
    assert_eq!(
        rig.git("project", &format!("show {kept}:a {kept}:b")),
        "a\nprecious"
    );
    assert_eq!(rig.sh("project", "git branch; ls ../worktrees"), "* main");
    press(&term, &format!("{ESC}{ESC}"), "enter open");
    term.send(ESC);
    term.wait_for("The user discarded the work of agent one");
    let next = rig.prompt(&term, "my own prompt");
    has(next.news(), "my own prompt");
    assert_eq!(next.heard().matches("The user discarded").count(), 1);
    assert_eq!(result_of(&rig, "one")["work"], "discarded");
}

#[test]
fn a_push_asks_first_and_loses_nothing_when_it_is_refused() {
    let rig = home_with("git clone -q --bare seed remote.git; git clone -q remote.git project");
    let term = rig.launch(&[]);
    first_run(&rig, &term, "echo new > new");
    review(&term, "1 + new");
    let push = |shown: &str| {
        press(&term, "P", "Push x to origin");
        press(&term, "y", shown)
    };

    let hook = rig.script(
        "remote.git/hooks/pre-receive",
        "echo the branch is protected; exit 1",
    );
    has(
        push("the branch is protected"),
        "the work is safe on its branch",
    );
    std::fs::remove_file(hook).unwrap();

    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    rig.git(
        "project",
        &format!(
            "config remote.origin.pushurl http://{}/shop.git",
            server.local_addr().unwrap()
        ),
    );
    std::thread::spawn(move || {
        use std::io::{BufRead, BufReader, Write};
        for mut stream in server.incoming().flatten() {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let _ = stream.write_all(b"HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"\r\nContent-Length: 0\r\n\r\n");
        }
    });
    has(
        press(&term, "P", "could not read Username"),
        "Nothing was pushed",
    );

    rig.git("project", "config --unset remote.origin.pushurl");
    push("Pushed x to origin.");
    assert_eq!(rig.git("remote.git", "show x:new"), "new");
    assert_eq!(
        rig.git("remote.git", "log --format=%s main..x"),
        "The one job"
    );
}
