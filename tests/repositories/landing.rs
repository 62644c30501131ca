//! Many changes in one landing: from a shell, from the list of changes, and with no server.

use super::*;

fn own_files(count: usize) -> Vec<(String, String)> {
    let work = |number| {
        (
            format!("n{number:02}"),
            format!("echo {number} > n{number}"),
        )
    };
    (0..count).map(work).collect()
}

#[test]
fn eleven_of_twelve_changes_land_and_one_key_sends_the_twelfth_its_reason() {
    let rig = home_with(&format!(
        "{CLONE}; cd project; echo 'greet() {{ :; }}' > lib.sh; echo greet > use-1.sh; git add -A; git commit -qm greet; git push -q origin main:greet"
    ));
    let verify =
        "echo run >> ~/runs; . ./lib.sh; for file in use-*.sh; do . ./$file || exit 1; done";
    configure(&rig, json!({ "verify": verify, "worktreeBase": "HEAD" }));
    let term = rig.launch(&[]);
    let mut work = own_files(12);
    work[2].1 = "sed -i.old s/greet/hello/ lib.sh use-1.sh; rm *.old".into();
    work[9].1 = "echo greet > use-2.sh".into();
    finished(&rig, &work);
    lacks(rig.run("agents changes").1, "failed");
    rig.write("runs", "");

    let (code, printed) = rig.run("agents land --all --json");
    let rows: Vec<Value> = serde_json::from_str(&printed).expect(&printed);
    let (landed, left): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row["landed"] == true);
    assert_eq!((code, landed.len(), left.len()), (1, 11, 1));
    assert_eq!(landed[10]["commit"], rig.git("project", "rev-parse HEAD"));
    assert_eq!(left[0]["name"], "n09");
    has(left[0]["reason"].to_string(), "greet: ");
    assert!(rig.sh("", "cat runs").lines().count() <= 8);
    rig.sh("project", verify);

    has(
        press(&term, &format!("{PREFIX}u"), "Left out: it has failed"),
        "1 left out",
    );
    press(&term, "r", "Sent the reason to n09");
    let turn = rig.model.agent("n09");
    has(turn.news(), "greet: ");
    turn.reply(bash(
        "echo hello > use-2.sh; git add -A; git commit -qm call; git merge -q --no-edit main",
    ));
    rig.model.agent("n09").say("mended");
    result_of(&rig, "n09");
    assert_eq!(rig.run("agents land --all").0, 0);
    rig.sh("project", verify);
}

#[test]
fn twenty_changes_land_in_five_keys_can_be_cancelled_and_are_taken_back() {
    let rig = home_with(CLONE);
    configure(
        &rig,
        json!({ "verify": format!("test ! -e n0 || test ! -e n19 || {{ {GATE}; }}") }),
    );
    let term = rig.launch(&[]);
    finished(&rig, &own_files(20));
    rig.write("project/app/mine.txt", "my own edit\n");
    let before = checkout(&rig, "project");

    press(
        &term,
        &format!("{PREFIX}uAL\r"),
        "Verifying main with 20 changes (run 1)",
    );
    wait_at_gate(&rig);
    press(&term, "x", "the landing was cancelled");
    rig.wait_until_gone("/gate");
    assert_eq!(checkout(&rig, "project"), before);

    open_gate(&rig);
    press(&term, "AL\r", "Landed 20 changes");
    term.wait_for("0 ready");
    assert_eq!(rig.git("project", "rev-list --count origin/main.."), "20");
    has(rig.run("agents undo").1, "Took back the landing of n00");
    assert_eq!(checkout(&rig, "project"), before);
    term.wait_for("20 ready");
    term.wait_without("Landed 20 changes");
    assert_eq!(result_of(&rig, "n07")["work"], Value::Null);
    assert_eq!(
        states(&rig)
            .iter()
            .filter(|row| row.ends_with("ready"))
            .count(),
        20
    );

    term.resize(120, 35);
    let drawer = press(&term, &format!("{ESC}{PREFIX}a\x1b[H"), "to land 20");
    assert!(drawer.matches(" ✓ n").count() >= 12, "{drawer}");
    press(&term, "   L", "Land 3 changes (n00, n01, n02)?");
    press(&term, ESC, "3 marked");
    press(&term, "L", "Land 3 changes");
    press(&term, "\r", "Landed 3 changes (n00, n01, n02)");
    press(
        &term,
        &format!("{ESC}{PREFIX}a/n1\r   D"),
        "Discard 3 changes (n10, n11, n12)?",
    );
    press(&term, "y", "· 14 ready");
}

#[test]
fn yesterdays_changes_are_named_at_launch_and_need_no_server() {
    let rig = home_with(CLONE);
    configure(
        &rig,
        json!({ "setup": "mkdir -p ~/setups; ls -A .env > ~/setups/$$ 2>&1; touch .env", "verify": "test -e .env" }),
    );
    let term = rig.launch(&[]);
    finished(&rig, &own_files(4));
    term.quit();
    let term = rig.launch(&[]);
    has(
        term.wait_for("not landed"),
        "4 changes of earlier conversations",
    );
    finished(&rig, &[("later", "echo later > n3")]);
    has(
        rig.run("agents changes").1,
        "It changes the same files as n03.",
    );
    has(rig.run("agents diff n00").1, "+++ b/n0");
    press(&term, &format!("{PREFIX}u"), "5 ready");
    press(&term, "\r", "n0");
    press(&term, "L", "Land n00 in main?");
    press(&term, "\r", "Landed n00 in main");
    term.send("qqq");
    term.wait_without("undo the last landing");
    term.quit();
    rig.wait_until_gone("pi-agents-tui");

    has(rig.run("agents diff n01").1, "+++ b/n1");
    assert_eq!(rig.run("agents discard n03").0, 0);
    has(
        rig.run("agents land n01 n02 --squash").1,
        "Landed 2 changes (n01, n02) in main",
    );
    assert_eq!(
        states(&rig),
        [
            "n00 landed",
            "n01 landed",
            "n02 landed",
            "n03 discarded",
            "later ready"
        ]
    );
    assert_eq!(rig.run("agents undo").0, 0);
    assert_eq!(states(&rig)[..3], ["n00 landed", "n01 ready", "n02 ready"]);
    rig.sh("", "rm -r setups");
    assert_eq!(rig.run("agents land later").0, 0);
    assert_eq!(
        rig.sh("", "cat setups/*"),
        ".env",
        "the landing's worktree is kept"
    );
    for (command, said) in [
        ("land nobody", "There is no agent \"nobody\""),
        ("land n03", "the work was discarded"),
        ("land n00", "main already has all of this work"),
    ] {
        let (code, printed) = rig.run(&format!("agents {command}"));
        assert_eq!(code, 1);
        has(printed, said);
    }
}

#[test]
fn all_skips_and_names_what_is_not_plainly_ready() {
    let rig = home_with(&format!("{CLONE}; git -C project switch -qc other"));
    let _term = rig.launch(&[]);
    finished(&rig, &[("elsewhere", "echo > elsewhere")]);
    rig.git("project", "switch -q main");
    finished(
        &rig,
        &[
            ("plain", "echo > plain"),
            ("applied", "echo > applied"),
            ("idle", "true"),
        ],
    );
    assert_eq!(rig.run("agents apply applied").0, 0);
    let _turns = ["stopped", "working"].map(|name| {
        start(&rig, name);
        rig.model.agent(name).reply(bash(&format!("echo > {name}")));
        rig.model.agent(name)
    });
    rig.run("agents stop stopped");

    let (code, printed) = rig.run("agents land --all");
    assert_eq!(code, 0, "{printed}");
    for said in [
        "Landed plain in main",
        "elsewhere is skipped, because it is for the branch other",
        "applied is skipped, because it was applied",
        "stopped is skipped, because its last run",
        "working is skipped, because an agent is still at work",
    ] {
        has(&printed, said);
    }
    lacks(printed, "idle");
    has(rig.run("agents land working").1, "still at work");
}

#[test]
fn two_servers_land_in_turn() {
    let rig = home_with(CLONE);
    let terms = ["one", "two"].map(|name| {
        let term = rig.launch(&[]);
        rig.foreground(&term, name, json!({ "worktree": { "branch": name } }))
            .reply(bash(&format!("echo > {name}")));
        rig.model.agent(name).say("done");
        rig.model.main().finish(&term);
        press(
            &term,
            &format!("{DOWN}dL"),
            &format!("Land {name} in main?"),
        );
        term
    });
    rig.script("project/.git/hooks/pre-commit", GATE);
    terms[0].send("\r");
    wait_at_gate(&rig);
    press(&terms[1], "\r", "Waiting for another landing");
    open_gate(&rig);
    terms[0].wait_for("Landed one");
    terms[1].wait_for("Landed two");
    assert_eq!(
        rig.git("project", "log -2 --format=%s --name-only")
            .to_lowercase()
            .matches("one")
            .count(),
        2
    );
    assert_eq!(rig.git("project", "show --format= --name-only"), "two");
}

#[test]
fn a_server_of_a_version_without_the_lock_refuses_a_landing() {
    let rig = home_with(CLONE);
    let term = rig.launch(&[]);
    finished(&rig, &own_files(1));
    let file = rig.socket().with_extension("json");
    let mut record: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    record.as_object_mut().unwrap().remove("version").unwrap();
    std::fs::write(file, record.to_string()).unwrap();
    let (code, printed) = rig.run("agents land n00");
    assert_eq!(code, 1);
    has(printed, "End it with `pi-agents-tui kill");
    term.quit();
    rig.wait_until_gone("pi-agents-tui");
    assert_eq!(rig.run("agents land n00").0, 0);
}

#[test]
fn escape_sequences_in_a_message_or_in_a_hooks_output_stay_text() {
    let rig = home_with(CLONE);
    let term = rig.launch(&[]);
    let commit = r"echo > new; git add new; printf 'Add \033]0;stolen\007 it\n\n%s\n' $(seq 5000) | git commit -qF -";
    finished(&rig, &[("one", commit)]);
    rig.script(
        "project/.git/hooks/commit-msg",
        "head -n1 $1; test -e ~/gate",
    );
    press(&term, &format!("{DOWN}dL"), "Land one in main?");
    press(&term, "\r", "hook has refused it");
    lacks(
        rig.run("agents changes").1 + &rig.run("agents land one --squash").1,
        "\x1b",
    );
    open_gate(&rig);
    assert_eq!(rig.run("agents land one --squash").0, 0);
    assert!(
        rig.git("project", "log -1 --format=%B") == rig.git("project", "log -1 --format=%B one")
    );
    lacks(term.output(), "\x1b]0;stolen");
}

#[test]
fn the_build_of_a_file_that_is_deleted_does_not_make_a_later_landing_pass() {
    let rig = home_with(CLONE);
    rig.write("project/.git/info/exclude", "dist\n");
    let verify = "mkdir -p dist; cp app/* dist; test ! -e needs || test -e dist/mine.txt";
    configure(&rig, json!({ "verify": verify }));
    let _term = rig.launch(&[]);
    let work = [
        ("one", "echo > one"),
        ("two", "echo > two"),
        ("deletes", "rm app/mine.txt"),
        ("needs", "echo > needs"),
    ];
    finished(&rig, &work);
    assert_eq!(rig.run("agents land one two").0, 0);
    has(
        rig.run("agents land deletes needs").1,
        "needs did not land: it has failed",
    );
}
