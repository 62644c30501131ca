//! What a new worktree gets before its agent starts, and whose commands may run there.

use super::*;

const PROJECT_CONFIG: &str = "project/.pi/pi-agents/config.json";

#[test]
fn submodules_included_files_and_setup_come_in_that_order_and_again_for_a_worktree_that_is_made_anew()
 {
    let rig = home_with(&format!(
        "{CLONE}; cd project; git submodule -q add ../seed used; git submodule -q add ../seed unused; git commit -qm submodules
         git submodule -q deinit unused; echo secret > .env; echo .env > .worktreeinclude"
    ));
    let variables = "echo $PI_AGENTS_REPO $PI_AGENTS_WORKTREE $PI_AGENTS_BRANCH $PI_AGENTS_PORT";
    let setup = format!(
        "(cat .env used/app/mine.txt; ls unused; {variables}) >> ~/seen; echo install$((1+1)); {GATE}"
    );
    configure(
        &rig,
        json!({ "setup": setup, "teardown": "cat .env > ~/torn-down", "worktreeBase": "HEAD" }),
    );
    let term = rig.launch(&[]);
    start(&rig, "one");
    wait_at_gate(&rig);
    press(&term, DOWN, "setting up");
    press(&term, "\r", "install2");
    assert_eq!(rig.model.unanswered(), [""; 0]);
    open_gate(&rig);
    play(&rig, "one", &format!("{variables} > ~/agents"));
    result_of(&rig, "one");
    let (seen, home) = (rig.sh("", "cat seen"), rig.home.display());
    assert_eq!(seen, format!("secret\nmine\n{}", rig.sh("", "cat agents")));
    has(&seen, &format!("{home}/project {home}/worktrees/one one 2"));

    start(&rig, "two");
    rig.model.agent("two");
    let ports = rig.sh("", "awk 'NF == 4 { print $4 }' seen");
    let ports: Vec<u16> = ports.lines().map(|port| port.parse().unwrap()).collect();
    assert!(
        ports.len() == 2 && ports[0].abs_diff(ports[1]) >= 10,
        "{ports:?}"
    );

    rig.run("agents send one more");
    play(&rig, "one", "true");
    result_of(&rig, "one");
    assert_eq!(rig.sh("", "grep -c secret seen"), "2");
    assert_eq!(rig.run("agents discard one").0, 0);
    assert_eq!(rig.sh("", "cat torn-down"), "secret");
    rig.run("agents send one again");
    play(&rig, "one", "test -e .env");
    assert_eq!(rig.sh("", "grep -c secret seen"), "3");
}

#[test]
fn an_agent_that_is_being_set_up_is_watched_and_shows_the_message_that_it_is_sent() {
    let rig = home_with(CLONE);
    configure(&rig, json!({ "setup": format!("echo installing; {GATE}") }));
    let term = rig.launch(&[]);
    start(&rig, "one");
    wait_at_gate(&rig);
    press(&term, DOWN, "setting up");
    press(&term, "a", "watching all");
    term.wait_for("Working...");
    rig.run("agents send one also-the-docs");
    term.wait_for("It reads this with its task: also-the-docs");
    open_gate(&rig);
    has(rig.model.agent("one").heard(), "also-the-docs");
}

#[test]
fn a_setup_that_fails_or_hangs_fails_the_run_keeps_the_worktree_and_runs_again_with_a_follow_up() {
    let rig = home_with(CLONE);
    let setup = "case $PI_AGENTS_BRANCH in
                   flood) test -e ~/repaired && exit; cat; sleep 987 & yes | head -c 200000000; echo no such package; exit 7;;
                   *) echo begun; sleep 987;;
                 esac";
    rig.write(PROJECT_CONFIG, json!({ "setup": setup }).to_string());
    let _term = rig.launch(&["-a"]);
    start(&rig, "flood");
    let failed = result_of(&rig, "flood");
    let error = failed["error"].as_str().unwrap();
    assert!(
        failed["status"] == "failed"
            && error.len() < 4_000
            && error.ends_with("y\nno such package"),
        "{failed}"
    );
    has(error, "exited with code 7");
    assert!(rig.home.join("worktrees/flood/app").exists());
    rig.write("repaired", "");
    rig.run("agents send flood again");
    has(rig.model.agent("flood").news(), "task flood\n\nagain");

    rig.write(
        PROJECT_CONFIG,
        json!({ "setup": setup, "setupSeconds": 1 }).to_string(),
    );
    start(&rig, "hang");
    has(
        result_of(&rig, "hang")["error"].as_str().unwrap(),
        "did not finish in 1 s",
    );
    rig.wait_until_gone("sleep 987");
}

#[test]
fn a_stop_a_quit_or_a_crash_ends_a_setup_and_the_next_run_does_it_again() {
    for interruption in ["stop", "quit", "crash"] {
        let rig = home_with(CLONE);
        configure(
            &rig,
            json!({ "setup": "test -e ~/gate || sleep 987; touch ~/set-up" }),
        );
        let term = rig.launch(&[]);
        rig.prompt(&term, "hello").finish(&term);
        start(&rig, "one");
        rig.process("sleep 987");
        let term = interrupt(&rig, term, interruption, "sleep 987");
        assert_eq!(result_of(&rig, "one")["status"], "stopped");
        open_gate(&rig);
        rig.run("agents send one again");
        has(rig.model.agent("one").news(), "task one");
        assert!(
            rig.home.join("set-up").exists(),
            "{interruption}: {}",
            term.text()
        );
    }
}

#[test]
fn a_projects_commands_run_only_as_the_user_has_seen_them_and_never_from_a_worktree() {
    let rig = home_with(CLONE);
    let set = |word: &str| {
        rig.write(
            PROJECT_CONFIG,
            json!({ "setup": format!("echo {word} >> ~/ran") }).to_string(),
        )
    };
    let ran = || rig.sh("", "cat ran 2>/dev/null || true");
    let notes = |name: &str| {
        start(&rig, name);
        play(&rig, name, "true");
        result_of(&rig, name)["notes"].to_string()
    };
    set("first");
    rig.write(
        "project/.pi/agents/helper.md",
        "---\nverify: echo helper >> ~/ran\n---\nHelp.\n",
    );
    let term = rig.launch(&[]);
    has(
        notes("one"),
        "(setup) were left out, because they are not trusted",
    );

    // A yes to the agent files is no yes to a command.
    press(&term, "hello\r", "setup: echo first >> ~/ran");
    press(&term, "\r", "Yes, for this project");
    term.send(&format!("{DOWN}\r"));
    rig.model.main().finish(&term);
    rig.foreground(
        &term,
        "two",
        json!({ "agent": "helper", "worktree": { "branch": "two" } }),
    )
    .say("done");
    has(rig.model.main().finish(&term), "helper.md was left out");
    assert_eq!(ran(), "");

    set("second");
    press(&term, "hello\r", "setup: echo second >> ~/ran");
    term.send(&format!("{DOWN}\r"));
    rig.model.main().finish(&term);
    lacks(notes("three"), "left out");
    assert_eq!(ran(), "second");

    rig.write(
        "worktrees/three/.pi/pi-agents/config.json",
        r#"{ "verify": "echo agent >> ~/ran" }"#,
    );
    rig.run("agents send three more");
    play(&rig, "three", "true");
    assert_eq!(result_of(&rig, "three")["verify"], Value::Null);
    set("third");
    has(notes("four"), "were left out");
    assert_eq!(ran(), "second");
}

#[test]
fn a_project_config_that_cannot_be_read_or_applied_stops_agents_and_names_the_cause() {
    let rig = home_with(CLONE);
    let _term = rig.launch(&["-a"]);
    for (config, cause) in [
        (r#"{ "setup": "npm ci" "#, "not a JSON object"),
        (r#"{ "verifyRounds": -1 }"#, "verifyRounds must be"),
        (
            r#"{ "piCommand": ["sh"] }"#,
            "a project cannot set \"piCommand\"",
        ),
        (r#"{ "sandbox": "tight" }"#, "sandbox must be"),
    ] {
        rig.write(PROJECT_CONFIG, config);
        let (code, printed) = rig.run("agents start task");
        assert_eq!(code, 1, "{printed}");
        has(&printed, cause);
        has(&printed, PROJECT_CONFIG);
    }
    rig.write(
        PROJECT_CONFIG,
        "\u{feff}{ \"sandbox\": \"off\", /* fine */ }\r\n",
    );
    start(&rig, "one");
}

#[test]
fn without_any_setup_the_user_is_told_once_and_each_agent_is_told_what_its_worktree_lacks() {
    let rig = home_with(&format!("{CLONE}; echo secret > project/.env"));
    let term = rig.launch(&[]);
    for name in ["one", "two"] {
        start(&rig, name);
        has(
            rig.model.agent(name).system(),
            "lacks these ignored files of the user's checkout: .env",
        );
    }
    assert_eq!(
        term.wait_for(".worktreeinclude")
            .matches(".worktreeinclude")
            .count(),
        1
    );
}

#[test]
fn an_isolated_agents_worktree_and_branch_go_only_if_it_has_changed_nothing() {
    let rig = home_with(CLONE);
    rig.saved("isolated", "isolation: worktree");
    let term = rig.launch(&[]);
    for (name, command) in [
        ("reader", "cat app/a.txt"),
        ("writer", "echo new > new; git add -A; git commit -qm new"),
    ] {
        rig.foreground(&term, name, json!({ "agent": "isolated" }))
            .reply(bash(command));
        rig.model.agent(name).say("done");
        rig.model.main().finish(&term);
    }
    rig.wait_for_records("tidied", 2);
    let left = rig.sh(
        "project",
        "git status -s; git branch --format='%(refname:short)' --list 'agent/*'; ls ../worktrees",
    );
    assert!(
        matches!(left.lines().collect::<Vec<_>>()[..], [branch, _] if branch.starts_with("agent/the-writer-job-")),
        "{left}"
    );
}

#[test]
fn the_composer_asks_about_a_projects_commands_and_a_shell_is_told_that_they_are_left_out() {
    let rig = home_with(CLONE);
    rig.write(
        "project/.pi/pi-agents/config.json",
        r#"{ "setup": "touch ~/ran" }"#,
    );
    let term = rig.launch(&[]);
    has(
        rig.run("agents start --worktree x first").1,
        "they are not trusted",
    );
    press(
        &term,
        &format!("{PREFIX}n\x14task two\r"),
        "setup: touch ~/ran",
    );
    assert!(!rig.home.join("ran").exists());
    term.send(&format!("{DOWN}\r"));
    rig.model.agent("two");
    assert!(rig.home.join("ran").exists());
}
