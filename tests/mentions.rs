//! Prompts in Pi that start with `@name`.

use crate::support::*;

fn rig() -> Rig {
    let rig = Rig::without_spares();
    rig.config(json!({ "wake": "never" }));
    rig.saved("reviewer", "description: Reads a diff");
    rig
}

#[test]
fn a_mention_steers_answers_follows_up_and_starts_without_the_main_model() {
    let rig = rig();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["fixer"]);
    let first = rig.model.agent("fixer");
    term.send("@Fixer, mind the tests\r");
    term.wait_for("Sent to fixer: mind the tests");
    first.reply(bash("true"));
    let next = rig.model.agent("fixer");
    has(next.news(), "mind the tests");
    next.call("AskParent", json!({ "question": "All of them?" }));
    term.wait_for("1 needs you");
    term.send("@fixer only the fast ones\r");
    let next = rig.model.agent("fixer");
    assert_eq!(next.news(), "The user answered: only the fast ones");
    next.say("done");
    term.wait_for("1/1 completed");
    term.paste("@fixer /etc/hosts is wrong\nand more");
    term.send("\r");
    assert_eq!(
        rig.model.agent("fixer").news().trim(),
        "/etc/hosts is wrong\nand more"
    );

    term.send("@reviewer task review\r");
    let review = rig.model.agent("review");
    has(review.system(), "You are the reviewer.");
    term.wait_for("Started reviewer.");
    term.send("@reviewer and the docs\r");
    term.wait_for("Sent to reviewer: and the docs");
    assert_eq!(rig.model.unanswered(), [""; 0]);

    term.send("@reviewer !echo $((6 * 7))x\r");
    term.wait_for("│ 42x");

    // It reaches the agent while the main model is at work too.
    let busy = rig.prompt(&term, "think");
    term.send("@reviewer and the tests\r");
    term.wait_for("Sent to reviewer: and the tests");
    busy.finish(&term);
    assert_eq!(rig.model.unanswered(), [""; 0]);
}

#[test]
fn paths_addresses_and_unknown_names_reach_pi_unchanged() {
    let rig = rig();
    rig.saved("docs", "");
    rig.write("project/docs/a.md", "");
    let term = rig.launch(&[]);
    for prompt in [
        "@docs what is in here",
        "@reviewer/notes.md read it",
        "@reviewer.md read it",
        "@reviewer@example.invalid is my address",
        "write to me@reviewer today",
        "ask @reviewer about it",
        "@nobody hello",
        "@reviewer",
    ] {
        term.paste(prompt);
        term.send("\r");
        assert_eq!(rig.model.main().finish(&term), prompt);
    }
    assert_eq!(rig.run("agents list").1, "");
}

#[test]
fn a_message_that_is_refused_returns_to_the_prompt() {
    let rig = rig();
    rig.saved("broken", "model: nobody/has-this");
    let term = rig.launch(&[]);
    term.send("@broken a long task\r");
    term.wait_for("is not available");
    term.wait_for("@broken a long task");
    assert_eq!(rig.model.unanswered(), [""; 0]);
}

#[test]
fn names_are_added_to_the_rows_of_pis_file_picker() {
    let rig = rig();
    // Pi lists files with `fd`.
    rig.script(".pi/agent/bin/fd", "echo release.txt");
    rig.write("project/release.txt", "");
    let term = rig.launch(&[]);
    term.send("@re");
    let rows = term.wait_for("new agent · Reads a diff");
    has(&rows, "→ release.txt");
    term.send("v");
    term.wait_for("→ @reviewer");
    term.send("\ttask review\r");
    rig.model.agent("review");

    term.send("/reload\r");
    term.wait_for("Reloaded");
    term.send("@");
    assert_eq!(
        term.wait_for("agent · running · task review")
            .matches("@reviewer")
            .count(),
        1
    );
    term.send("\x15see @re");
    term.wait_for("see @re");
    lacks(term.wait_for("→ release.txt"), "@reviewer");
}
