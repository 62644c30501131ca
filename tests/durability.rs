//! Agents outlast a quit and a crash.

use nix::sys::signal::Signal;

use crate::support::*;

#[test]
fn after_a_quit_every_agent_is_listed_with_its_transcript_and_resumes_with_its_tools() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.foreground(
        &term,
        "finished",
        json!({ "tools": ["ls"], "model": "small", "instructions": "Be brief." }),
    )
    .call("ls", json!({}));
    rig.model.agent("finished").say("an old **answer**");
    rig.model.main().finish(&term);
    rig.delegate(&term, &["cut"]);
    rig.model.agent("cut").reply(Reply {
        text: "halfway there".into(),
        ..bash("sleep 608")
    });
    rig.process("sleep 608");
    term.quit();
    let parent = rig
        .session_files(".jsonl")
        .into_iter()
        .min_by_key(|path| path.as_os_str().len())
        .unwrap();
    assert_eq!(
        parent
            .with_extension("")
            .join("agents")
            .read_dir()
            .unwrap()
            .count(),
        3
    );

    let term = rig.launch(&["-c"]);
    term.wait_for("halfway there");
    term.send("/agents\r");
    has(term.wait_for("→ ✓ finished"), "■ cut");
    term.send("\r");
    term.wait_for("│ ls .");
    term.wait_for("│ an old answer");
    term.send("\t");

    let main = rig.prompt(&term, "my own prompt");
    has(main.news(), "my own prompt");
    assert_eq!(
        ["an old **answer**", "halfway there"].map(|text| main.heard().matches(text).count()),
        [1, 1]
    );
    main.call(
        "SendMessage",
        json!({ "to": "finished", "message": "and now?" }),
    );
    let resumed = rig.model.agent("finished");
    assert_eq!(
        (resumed.tools(), &resumed.body["model"], resumed.turn()),
        (vec!["ls".into()], &json!("small"), 2)
    );
    has(resumed.system(), "Be brief.");
    assert_eq!(
        term.wait_for("│ and now?")
            .matches("│ an old answer")
            .count(),
        1
    );
}

#[test]
fn after_a_crash_an_undelivered_result_arrives_once_despite_a_torn_last_line() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["finished", "cut"]);
    let _busy = rig.prompt(&term, "think long");
    rig.model.agent("cut").reply(Reply {
        text: "halfway there".into(),
        ..bash("sleep 609")
    });
    rig.process("sleep 609");
    rig.model.agent("finished").say("the report");
    rig.wait_for_records("ended", 1);
    signal(rig.process("--internal-serve"), Signal::SIGKILL);
    rig.wait_until_gone("");
    let journal = &rig.session_files("journal.jsonl")[0];
    std::fs::write(
        journal,
        std::fs::read_to_string(journal).unwrap() + "{\"type\":\"deliv",
    )
    .unwrap();

    for _ in 0..2 {
        let term = rig.launch(&["-c"]);
        term.wait_for("halfway there");
        let main = rig.prompt(&term, "what happened?");
        assert_eq!(
            ["the report", "cut off by a crash"].map(|text| main.heard().matches(text).count()),
            [1, 1]
        );
        main.finish(&term);
        term.quit();
    }
}

#[test]
fn a_second_launch_on_a_live_conversation_attaches_or_is_refused() {
    let rig = Rig::new();
    let first = rig.launch(&[]);
    rig.prompt(&first, "the live one").finish(&first);

    first.send("a draft");
    let second = Terminal::run(
        &rig.command(BINARY, &["-c", "an intruding prompt"]),
        Setup::default(),
    );
    second.wait_for("a draft");
    assert_eq!(first.exit_code(), 0);
    let printed = rig
        .command(BINARY, &["-c", "-p", "an intruding prompt"])
        .output()
        .unwrap();
    assert_eq!((printed.status.code(), printed.stdout.len()), (Some(1), 0));

    let third = rig.launch(&[]);
    third.send("/resume\r");
    third.wait_for("the live one");
    third.send("\r");
    third.wait_for("That conversation is open in another");
    assert!(rig.model.unanswered().is_empty());

    second.send("\x03");
    second.quit();
    lacks(rig.launch(&["-c"]).wait_for("the live one"), "intruding");
}

#[test]
fn a_version_1_journal_opens_whole() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.prompt(&term, "hello").finish(&term);
    term.quit();
    let folder = rig.session_files(".jsonl")[0]
        .with_extension("")
        .join("agents");
    std::fs::create_dir_all(&folder).unwrap();
    let fixture = include_str!("fixtures/journal-v1.jsonl")
        .replace("/project", &rig.project.display().to_string());
    std::fs::write(folder.join("journal.jsonl"), fixture).unwrap();

    let term = rig.launch(&["-c"]);
    lacks(term.wait_for("Half of the review."), "unreadable");
    let all = rig.call(&term, "TaskOutput", json!({}));
    let told = [
        "name=\"counter\" status=\"done\">\n2 tool calls · 4.1k context · 9s · $0.041",
        "{\"count\":3}",
        "Note: The worktree was removed.",
        "(branch count): +12 −3 in 2 files",
        "name=\"broken\" status=\"failed\"",
        "Error: Cannot fork",
        "name=\"reviewer\" status=\"stopped\"",
    ];
    for text in told.iter() {
        has(&all, text);
    }
    rig.call(&term, "TaskRetry", json!({ "id": "reviewer" }));
    let retried = rig.model.agent("reviewer");
    assert_eq!(
        (retried.heard(), retried.tools()),
        (
            "task reviewer\n\nAlso the docs.\n\nLook again.".into(),
            vec!["read".into()]
        )
    );
    has(retried.system(), "You review code.");
}
