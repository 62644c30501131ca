//! Input past each limit is refused by name. The input is endless where it can be, and memory is capped.

use std::fs::File;

use super::*;

const CAP: &str = "ulimit -d 1500000";

#[test]
fn a_huge_config_agent_file_or_prompt_is_refused() {
    let rig = Rig::new();
    for file in [
        ".pi/agent/pi-agents/config.json",
        ".pi/agent/agents/huge.md",
    ] {
        File::create(rig.write(file, ""))
            .unwrap()
            .set_len(8 << 30)
            .unwrap();
    }
    let term = launch_after(&rig, CAP);
    term.wait_for("config.json: the file is larger than the limit of 1 MiB");
    let said = |command: &str| {
        let output = rig
            .command("sh", &["-c", &format!("{CAP}; {command} 2>&1"), BINARY])
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    has(
        said("\"$0\" agents types"),
        "huge.md: the file is larger than the limit of 1 MiB",
    );
    has(
        said("yes | \"$0\" agents start -"),
        "the limit for a prompt is 4 MiB",
    );
    has(said("\"$0\" agents start task"), "No agent starts until");
    std::fs::remove_file(rig.home.join(".pi/agent/pi-agents/config.json")).unwrap();
    eventually(
        || "the config to be read again".into(),
        || (rig.run("agents start --name one task").0 == 0).then_some(()),
    );
    has(
        said("yes | \"$0\" agents send one -"),
        "the limit for a prompt is 4 MiB",
    );
    assert_eq!(rig.wait_for_records("run", 1).len(), 1);
}

#[test]
fn an_endless_record_fails_its_agent_and_no_other() {
    let rig = Rig::new();
    let flood = r#"process.getBuiltinModule("child_process").spawnSync("cat", ["/dev/zero"], { stdio: "inherit" })"#;
    rig.extension(
        "flood",
        &format!(
            r#"pi.on("tool_call", (event) => {{ if (event.toolName === "bash") {flood}; }});"#
        ),
    );
    let term = launch_after(&rig, CAP);
    rig.delegate(&term, &["one", "two"]);
    rig.model.agent("one").reply(bash("true"));
    has(
        rig.model.main().finish(&term),
        "larger than the limit of 64 MiB",
    );
    rig.wait_until_gone("/dev/zero");
    rig.model.agent("two").say("the report");
    has(rig.model.main().news(), "the report");
}

#[test]
fn the_queue_and_an_agents_unread_messages_are_bounded() {
    let rig = Rig::new();
    rig.config(json!({ "maxConcurrent": 1 }));
    let term = launch_after(&rig, &format!("{CAP}; set -- --tools +codemode"));
    // A few hundred at a time, so that no wait is long on a slow machine.
    let until_refused = |call: &str| {
        let code = format!(
            "for (let n = 0; n < 200; n++) try {{ await tools.{call}; }} catch (error) {{ return `${{n}} taken. ${{error.message}}`; }} return 'all taken';"
        );
        rig.call(&term, "codemode", json!({ "code": code }))
    };
    let start = "Agent({ description: 'one', prompt: 'task one' })";
    (0..5).for_each(|_| has(until_refused(start), "all taken"));
    let refusal = until_refused(start);
    has(&refusal, "\n1 taken");
    has(&refusal, "the limit is 1,000 queued runs");
    rig.model.agent("one");
    let listing = rig.call(
        &term,
        "codemode",
        json!({ "code": "return (await tools.TaskOutput({})).length;" }),
    );
    has(listing, "1001");
    let refusal = until_refused("SendMessage({ to: 'one', message: 'the same again' })");
    has(&refusal, "100 taken");
    has(&refusal, "the limit is 100 pending steers");
}

#[test]
fn a_listing_of_very_many_agents_keeps_to_the_cap_and_says_what_it_leaves_out() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({}))
        .say(&"word ".repeat(100));
    rig.model.main().finish(&term);
    rig.wait_for_records("delivered", 1);
    term.quit();
    let (journal, id) = (
        rig.session_files("journal.jsonl").remove(0),
        rig.journal()[1]["id"].as_str().unwrap().to_owned(),
    );
    let lines = std::fs::read_to_string(&journal).unwrap();
    let copies = (0..1_000).map(|number| {
        lines
            .replace(&id, &format!("{number:08}"))
            .replace("\"one\"", &format!("\"n{number}\""))
    });
    std::fs::write(&journal, copies.collect::<String>()).unwrap();

    let listing = rig.call(&rig.launch(&["-c"]), "TaskOutput", json!({}));
    assert!(
        (60_000..=80_000).contains(&listing.chars().count()),
        "{}",
        listing.len()
    );
    has(&listing, "name=\"n999\"");
    has(&listing, "more. TaskOutput with `ids` gives them.]");
}
