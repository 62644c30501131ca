//! A child extension's questions, answered in the agent's pane.

use crate::support::*;

/// Asks before each bash call, in the way that the command names, and reports the answer as the result.
fn rig() -> Rig {
    let rig = Rig::without_spares();
    rig.extension(
        "gate",
        r#"pi.on("tool_call", async ({ input }, { ui }) => {
            const ask = {
                confirm: () => ui.confirm("Run it?", "rm -rf build"),
                brief: () => ui.confirm("Quickly?", "now", { timeout: 300 }),
                select: () => ui.select("Which?", ["red", "green"]),
                input: () => ui.input("Name?", "a name"),
                editor: () => ui.editor("Edit it", "line one"),
            }[input.command];
            return ask && { block: true, reason: `answer: ${await ask()}` };
        });"#,
    );
    rig
}

#[test]
fn a_confirm_is_answered_from_the_pane_and_never_by_text_being_typed() {
    let rig = rig();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let first = rig.model.agent("one");
    term.send(&format!("{DOWN}\rwh"));
    term.wait_for("│wh");
    first.reply(bash("confirm"));
    term.wait_for("1 needs you");

    term.send("y not");
    has(term.wait_for("│why not"), "needs you · ctrl+\\ y to answer");
    term.send(&format!("{PREFIX}y"));
    term.wait_for("rm -rf build");
    // Nothing is preselected, and a paste never answers.
    term.send("\r");
    term.paste("y");
    has(term.wait_for("│why noty"), "1 needs you");
    term.send(&format!("{PREFIX}yn"));
    let second = rig.model.agent("one");
    assert_eq!(second.news(), "answer: false");

    second.reply(bash("confirm"));
    term.wait_for("needs you · ctrl");
    term.send(&format!("{PREFIX}yy"));
    assert_eq!(rig.model.agent("one").news(), "answer: true");
}

#[test]
fn prefix_y_visits_a_question_and_comes_back_to_the_prompt() {
    let rig = rig();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    term.send("half ");
    let mut turn = rig.model.agent("one");
    let answers = [
        ("select", format!("{DOWN}{DOWN}\r"), "green"),
        ("input", "Ada\r".into(), "Ada"),
        ("editor", "\ntwo\r".into(), "line one\ntwo"),
    ];
    for (kind, keys, answer) in answers {
        turn.reply(bash(kind));
        term.wait_for("1 needs you");
        term.send(&format!("{PREFIX}y{keys}"));
        turn = rig.model.agent("one");
        assert_eq!(turn.news(), format!("answer: {answer}"));
        term.wait_without("needs you");
    }
    assert_eq!(rig.prompt(&term, "a prompt").news(), "half a prompt");
}

#[test]
fn the_drawer_starts_on_who_needs_you_and_an_expired_question_is_noted() {
    let rig = rig();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one", "two"]);
    rig.model.agent("two").reply(bash("confirm"));
    term.wait_for("1 needs you");
    term.send(DOWN);
    has(
        term.wait_for("→ ? two"),
        "waiting for your approval: Run it? rm -rf build",
    );
    // A word that starts with `y` is a message, not a yes.
    term.send("\ryou wait\\\rfor it");
    has(term.wait_for("│for it"), "│you wait");
    term.send(&format!("{PREFIX}yy"));
    let next = rig.model.agent("two");
    assert_eq!(next.news(), "answer: true");
    next.reply(bash("brief"));
    term.wait_for("expired unanswered: Quickly?");
    assert_eq!(rig.model.agent("two").news(), "answer: false");
    term.wait_without("needs you");
}
