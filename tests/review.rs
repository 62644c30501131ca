//! Reviewing, landing and removing agents' work.

use std::path::PathBuf;

use crate::support::*;

const CODE: &str = "fn one() {}\n\nfn two() {}\n";

fn repository() -> Rig {
    let rig = Rig::without_spares();
    rig.config(json!({ "wake": "never" }));
    rig.write(
        ".gitconfig",
        "[user]\nname = Test\nemail = test@example.invalid\n",
    );
    for (file, content) in [
        ("lib.rs", CODE),
        ("old.txt", "moved\nwhole\n"),
        ("gone.txt", "bye\n"),
        ("mine.txt", "mine\n"),
        (".gitignore", "node_modules\n"),
    ] {
        rig.write(&format!("project/{file}"), content);
    }
    rig.git("project", "init -q -b main");
    commit(&rig, "first");
    rig
}

fn commit(rig: &Rig, message: &str) {
    rig.git("project", "add -A");
    rig.git("project", &format!("commit -qm {message}"));
}

/// Has an agent run a command in a worktree named after it, and gives its result.
fn work(rig: &Rig, term: &Terminal, name: &str, command: &str) -> String {
    rig.foreground(term, name, json!({ "worktree": { "branch": name } }))
        .reply(bash(command));
    rig.model.agent(name).say("done");
    rig.model.main().finish(term)
}

/// Every file of the user's checkout, its index, and where its branch is.
fn checkout(rig: &Rig) -> (Vec<(PathBuf, Vec<u8>)>, String) {
    let files = walkdir::WalkDir::new(&rig.project)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    let files = files
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| {
            (
                entry.path().to_owned(),
                std::fs::read(entry.path()).unwrap(),
            )
        });
    (
        files.collect(),
        ["rev-parse HEAD", "ls-files --stage", "status"]
            .map(|args| rig.git("project", args))
            .concat(),
    )
}

fn press(term: &Terminal, keys: &str, shown: &str) -> String {
    term.send(keys);
    term.wait_for(shown)
}

#[test]
fn two_agents_overlap_one_gets_a_note_and_lands_and_the_other_is_refused_as_a_conflict() {
    let rig = repository();
    let term = rig.launch(&[]);
    let start = |name: &str| {
        task(
            name,
            json!({ "worktree": { "branch": format!("feat/{name}") } }),
        )
    };
    rig.prompt(&term, "go").reply(
        Reply::default()
            .and_call("Agent", start("a"))
            .and_call("Agent", start("b")),
    );
    rig.model.main().finish(&term);
    rig.model.agent("a").reply(bash(
        "sed -i s/two/deux/ lib.rs; git commit -qam french; echo new > new.txt",
    ));
    rig.model
        .agent("b")
        .reply(bash("sed -i s/two/zwei/ lib.rs"));
    let [a, b] = ["a", "b"].map(|name| rig.model.agent(name));
    term.send(DOWN);
    term.wait_for("feat/a +2 −1 in 2 files");
    term.wait_for("b also changed lib.rs");
    has(
        press(&term, DOWN, "feat/b +1 −1 in 1 file"),
        "a also changed lib.rs",
    );
    term.send(UP);
    press(&term, "d", "3 + fn deux() {}");
    press(&term, "L", "a is still at work");
    a.say("done");
    b.say("done");
    rig.wait_for_records("delivered", 2);

    press(&term, "jjjjcUse Spanish.\r", "✎ Use Spanish.");
    press(&term, ESC, "enter open");
    press(&term, "d", "✎ Use Spanish.");
    term.send("S");
    let resumed = rig.model.agent("a");
    has(resumed.news(), "lib.rs:3\n> fn deux() {}\nUse Spanish.");
    resumed.reply(bash("sed -i s/deux/dos/ lib.rs"));
    rig.model.agent("a").say("done");
    term.wait_for("3 + fn dos() {}");
    rig.wait_for_records("delivered", 3);

    rig.write("project/mine.txt", "my own edit\n");
    let asked = press(&term, "L", "Land feat/a in main?");
    has(&asked, "Commit message: french");
    has(&asked, "committed first: lib.rs, new.txt");
    press(&term, "m", "Landed feat/a in main");
    assert_eq!(
        rig.git("project", "show HEAD:lib.rs"),
        CODE.replace("two", "dos").trim()
    );
    assert_eq!(rig.git("project", "status --short"), "M mine.txt");

    let before = checkout(&rig);
    press(&term, &format!("{ESC}{ESC}{DOWN}d"), "fn zwei");
    has(
        press(&term, "L", "conflicts with main in lib.rs."),
        "feat/b cannot land in main",
    );
    assert!(checkout(&rig) == before);
    assert_eq!(rig.git("worktrees/feat-b", "status --short"), "M lib.rs");
    term.send("r");
    has(rig.model.agent("b").news(), "conflicts with main in lib.rs");

    term.send(&format!("{ESC}{ESC}"));
    let heard = rig.prompt(&term, "well?").heard();
    for told in [
        "+2 −1 in 2 files",
        "+1 −1 in 1 file",
        "b also changed lib.rs",
        "a also changed lib.rs",
    ] {
        has(&heard, told);
    }
}

#[test]
fn every_kind_of_file_is_listed_and_a_huge_diff_leaves_the_screen_alive() {
    let rig = repository();
    let term = rig.launch(&[]);
    let command = "mv old.txt renamed.txt; rm gone.txt; printf 'a\\0b' > blob.bin; yes | head -c 50000000 > huge.txt; \
                   mkdir node_modules z; echo x > node_modules/ignored; for n in $(seq 5000); do echo $n > z/$n; done";
    work(&rig, &term, "one", command);
    let screen = press(&term, &format!("{PREFIX}td"), "This file is binary");
    has(&screen, "+5000 −1 in 5004 files");
    for row in [
        "A blob.bin",
        "D gone.txt",
        "A huge.txt",
        "R renamed.txt",
        "A z/1 ",
    ] {
        has(&screen, row);
    }
    press(&term, "n", "1 - bye");
    press(&term, "]]", "old.txt → renamed.txt · 4/5004");
    press(&term, "[", "huge.txt · 3/5004");
}

#[test]
fn without_a_worktree_it_shows_the_files_that_were_edited_and_says_so() {
    let rig = repository();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two"]);
    let write = |path: &str| {
        Reply::default().and_call("write", json!({ "path": path, "content": "rewritten\n" }))
    };
    rig.model.agent("one").reply(write("mine.txt").and_call(
        "write",
        json!({ "path": "~/outside.txt", "content": "far away\n" }),
    ));
    rig.model.agent("two").reply(write("./mine.txt"));
    press(&term, DOWN, "two also changed mine.txt");
    has(
        press(&term, "d", "outside.txt"),
        "what changed while its tools ran",
    );
    term.wait_for("+2 −1 in 2 files");
    press(&term, "L", "one has no worktree");
}

#[test]
fn the_users_own_changes_and_a_failing_hook_stop_a_landing_and_change_nothing() {
    let rig = repository();
    let term = rig.launch(&[]);
    work(
        &rig,
        &term,
        "one",
        "echo theirs >> mine.txt; echo new > new.txt; git add -A; git commit -qm work",
    );
    rig.write("project/mine.txt", "my own edit\n");
    press(
        &term,
        &format!("{DOWN}dL"),
        "your own uncommitted changes would be touched: mine.txt",
    );
    rig.git("project", "checkout mine.txt");
    rig.write("project/lib.rs", "an unrelated edit\n");

    rig.write("project/untracked.txt", "mine too\n");
    let before = checkout(&rig);
    let hook = rig.home.join("project/.git/hooks/commit-msg");
    for meddling in ["true", "git add -A", "echo formatted >> new.txt"] {
        rig.script(
            "project/.git/hooks/commit-msg",
            &format!("{meddling}; echo the hook says no; exit 1"),
        );
        for method in ["m", "s"] {
            press(&term, "L", "Land one in main?");
            has(
                press(&term, method, "hook has refused it"),
                "the hook says no",
            );
            assert!(checkout(&rig) == before, "{meddling}");
        }
    }
    std::fs::remove_file(hook).unwrap();
    press(&term, "L", "Land one in main?");
    press(&term, "s", "Landed");
    assert_eq!(rig.git("project", "log --format=%s"), "work\nfirst");
    press(&term, "L", "main already has all of this work");
    press(&term, "R", "Remove the worktree?");
    press(&term, "\r", "The worktree is gone.");
}

#[test]
fn commits_of_the_base_that_the_user_lacks_are_named_and_can_be_left_behind() {
    let rig = repository();
    rig.write("project/upstream.txt", "not wanted\n");
    commit(&rig, "upstream");
    let term = rig.launch(&[]);
    work(&rig, &term, "one", "echo new > new.txt");
    rig.git("project", "reset -q --hard HEAD~");
    has(
        press(
            &term,
            &format!("{DOWN}dL"),
            "The agent's base has 1 commit that main lacks",
        ),
        " upstream.",
    );
    press(&term, "a", "Landed");
    assert_eq!(rig.git("project", "diff --name-only HEAD~"), "new.txt");
}

#[test]
fn removing_a_worktree_with_work_in_it_takes_a_second_yes_and_loses_nothing() {
    let rig = repository();
    let term = rig.launch(&[]);
    work(
        &rig,
        &term,
        "one",
        "echo a > a.txt; git add -A; git commit -qm committed; echo precious > b.txt",
    );
    press(&term, &format!("{DOWN}dR"), "Remove the worktree?");
    has(
        press(&term, "\r", "goes into a git stash: b.txt"),
        " committed.",
    );
    term.send("\r");
    term.wait_without("all the same");
    assert!(rig.home.join("worktrees/one").exists());
    press(&term, "R", "Remove the worktree?");
    press(&term, "\ry", "Removed the worktree");
    assert_eq!(
        rig.git("project", "show stash^3:b.txt one:a.txt"),
        "precious\na"
    );

    rig.git("project", "branch -D one");
    press(
        &term,
        &format!("{ESC}{ESC}d"),
        "These are the files that it last had.",
    );
}

#[test]
fn ignored_files_in_the_way_and_a_nested_repository_are_named_and_a_rewritten_file_is_shown() {
    let rig = repository();
    let term = rig.launch(&[]);
    let command = "git rm -q gone.txt; mkdir out; echo a > out/a; echo b > build; git add -A; git commit -qm work; echo again > gone.txt; git init -q sub; touch sub/c";
    work(&rig, &term, "one", command);
    rig.write("project/.git/info/exclude", "/out\n/build\n");
    rig.write("project/out", "mine");
    rig.write("project/build/kept", "mine");
    press(&term, &format!("{DOWN}d"), "M gone.txt");
    press(&term, "L", "sub/ in the agent's worktree");
    std::fs::remove_dir_all(rig.home.join("worktrees/one/sub")).unwrap();
    press(&term, "L", "build/kept, out");
}
