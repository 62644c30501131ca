//! Agents in git worktrees of their own.

use crate::support::*;

fn commit(rig: &Rig, dir: &str, file: &str) {
    rig.write(&format!("{dir}/{file}"), format!("<content of {file}>"));
    rig.git(dir, "add -A");
    rig.git(dir, &format!("commit -qm {file}"));
}

/// The project is a clone that has a commit of its own, and lacks one that its remote has.
fn cloned() -> Rig {
    let rig = Rig::new();
    rig.git("", "init -q -b trunk remote");
    commit(&rig, "remote", "AGENTS.md");
    rig.git("", "clone -q remote project");
    commit(&rig, "remote", "upstream");
    commit(&rig, "project", "local");
    rig
}

fn in_worktree(name: &str, worktree: Value) -> Value {
    task(name, json!({ "worktree": worktree }))
}

fn files(rig: &Rig, dir: &str) -> String {
    rig.git(&format!("worktrees/{dir}"), "ls-files")
        .replace('\n', " ")
}

#[test]
fn a_worktree_starts_from_the_remotes_default_branch_and_its_instructions_point_nowhere_else() {
    let rig = cloned();
    rig.git("project", "remote set-head origin -d");
    rig.write("project/.pi/extensions/x.js", r#"export default (pi) => pi.on("before_agent_start", (e) => { e.systemPromptOptions.sections.x = "trusted code"; });"#);
    rig.git("project", "add -A");
    rig.git("project", "commit -qm extension");
    let term = rig.launch(&["-a"]);
    has(
        rig.call(
            &term,
            "Agent",
            in_worktree("one", json!({ "branch": "feat/x" })),
        ),
        "worktrees/feat-x",
    );
    let first = rig.model.agent("one");
    assert_eq!(files(&rig, "feat-x"), "AGENTS.md upstream");
    assert_eq!(first.system().matches("<content of AGENTS.md>").count(), 1);
    lacks(first.system(), &rig.project.display().to_string());
    first.reply(bash("git branch --show-current"));
    assert_eq!(rig.model.agent("one").news(), "feat/x\n");

    has(
        rig.call(
            &term,
            "Agent",
            in_worktree("two", json!({ "branch": "mine", "base": "HEAD" })),
        ),
        "local HEAD",
    );
    assert_eq!(files(&rig, "mine"), ".pi/extensions/x.js AGENTS.md local");
    has(rig.model.agent("two").system(), "trusted code");

    let again = rig.call(
        &term,
        "Agent",
        in_worktree("three", json!({ "branch": "feat/x", "cleanup": true })),
    );
    has(&again, "is reused");
    has(&again, "will not be cleaned up");
    has(&again, "Warning: agent one is working in this worktree too");
}

#[test]
fn six_at_once_leave_six_branches_and_no_others() {
    let rig = cloned();
    rig.config(json!({ "worktreeDir": "~/trees" }));
    let config = std::fs::read(rig.project.join(".git/config")).unwrap();
    let term = rig.launch(&[]);
    let names = ["a", "b", "c", "d", "e", "f"];
    let calls = names.iter().fold(Reply::default(), |reply, name| {
        reply.and_call("Agent", in_worktree(name, json!({ "branch": name })))
    });
    rig.prompt(&term, "go").reply(calls);
    assert_eq!(rig.model.main().news().matches("Started agent").count(), 6);
    for name in names {
        has(
            rig.model.agent(name).system(),
            &format!("{}/trees/{name}, on the branch {name}", rig.home.display()),
        );
    }
    assert_eq!(
        rig.git("project", "branch --format=%(refname:short)"),
        "a\nb\nc\nd\ne\nf\ntrunk"
    );
    assert_eq!(
        std::fs::read(rig.project.join(".git/config")).unwrap(),
        config
    );
}

#[test]
fn an_existing_branch_a_failed_fetch_and_a_missing_remote_are_each_said() {
    let rig = cloned();
    rig.git("project", "branch old");
    rig.git("", "init -q -b main alone");
    commit(&rig, "alone", "solo");
    let term = rig.launch(&[]);
    let said = "old already existed and is checked out as it is, 1 commit behind origin/trunk";
    has(
        rig.call(
            &term,
            "Agent",
            in_worktree("one", json!({ "branch": "old" })),
        ),
        said,
    );
    has(rig.model.agent("one").system(), said);
    assert_eq!(files(&rig, "old"), "AGENTS.md local");

    std::fs::remove_dir_all(rig.home.join("remote")).unwrap();
    has(
        rig.call(
            &term,
            "Agent",
            in_worktree("two", json!({ "branch": "offline" })),
        ),
        "last known origin/trunk, because git fetch failed",
    );
    assert_eq!(files(&rig, "offline"), "AGENTS.md upstream");

    has(
        rig.call(
            &term,
            "Agent",
            in_worktree("three", json!({ "branch": "solo", "repo": "../alone" })),
        ),
        "has no remote",
    );
    assert_eq!(files(&rig, "solo"), "solo");
}

#[test]
fn invalid_arguments_reject_and_a_worktree_that_git_cannot_make_is_a_failed_agent() {
    let rig = cloned();
    rig.write("worktrees/taken/precious", "");
    let term = rig.launch(&[]);
    has(
        rig.call(
            &term,
            "Agent",
            task("a", json!({ "cwd": ".", "worktree": { "branch": "x" } })),
        ),
        "cannot be used together",
    );
    has(
        rig.call(
            &term,
            "Agent",
            in_worktree("b", json!({ "branch": "--force" })),
        ),
        "not a valid branch name",
    );
    assert!(rig.journal().is_empty());
    let failures = [
        (json!({ "branch": "taken" }), "already exists"),
        (
            json!({ "branch": "x", "base": "nowhere" }),
            "no branch or commit \"nowhere\"",
        ),
        (
            json!({ "branch": "x", "repo": "~/.pi" }),
            "is not in a git repository",
        ),
    ];
    for (worktree, cause) in failures {
        let result = rig.call(&term, "Agent", in_worktree("c", worktree));
        has(&result, "status=\"failed\"");
        has(&result, cause);
    }
    assert_eq!(
        rig.git("project", "branch --format=%(refname:short)"),
        "trunk"
    );
    assert!(rig.home.join("worktrees/taken/precious").exists());
}

#[test]
fn cleanup_spares_uncommitted_work_is_tried_again_and_is_undone_by_a_resume() {
    let rig = cloned();
    let (term, path) = (rig.launch(&[]), rig.home.join("worktrees/x"));
    let run = |turn: Turn, command: &str, tidied: usize| {
        turn.reply(bash(command));
        let last = rig.model.agent("one");
        last.say("done");
        rig.model.main().finish(&term);
        (
            last.news(),
            rig.wait_for_records("tidied", tidied).pop().unwrap()["note"]
                .as_str()
                .unwrap()
                .to_owned(),
        )
    };
    let resume = || {
        rig.prompt(&term, "more").call(
            "SendMessage",
            json!({ "to": "one", "message": "more", "wait": true }),
        );
        rig.model.agent("one")
    };
    let first = rig.foreground(
        &term,
        "one",
        json!({ "worktree": { "branch": "x", "cleanup": true } }),
    );
    has(
        run(first, "echo work > new", 1).1,
        "kept, because it has uncommitted work",
    );
    assert!(path.join("new").exists());

    let commit_and_lock = "git add -A && git -c user.name=T -c user.email=t@example.invalid commit -qm new && git worktree lock .";
    has(run(resume(), commit_and_lock, 2).1, "could not be removed");
    rig.git("project", "worktree unlock ../worktrees/x");
    rig.foreground(&term, "other", json!({})).say("done");
    rig.model.main().finish(&term);
    has(
        rig.wait_for_records("tidied", 3)[2]["note"]
            .as_str()
            .unwrap(),
        "was removed",
    );
    assert!(!path.exists());

    assert_eq!(run(resume(), "cat new", 4).0, "work\n");
    assert!(!path.exists());
}
