//! Several projects in one terminal.

use super::*;

#[test]
fn a_day_in_two_projects_needs_no_other_multiplexer() {
    let rig = home();
    ask_before_commands(&rig);
    rig.write("api/README", "");
    rig.git("project", "init -q");
    rig.git("project", "commit -q --allow-empty -m first");
    let term = rig.launch(&[]);

    // An agent in a worktree of the first project, and a shell that tries its work.
    rig.call(
        &term,
        "Agent",
        task("fixer", json!({ "worktree": { "branch": "fix" } })),
    );
    rig.model
        .agent("fixer")
        .call("write", json!({ "path": "fix.txt", "content": "the fix" }));
    let fixer = rig.model.agent("fixer");
    command(&term, "as", "$ shell · fixer");
    press(
        &term,
        "echo $(cat fix.txt) on $PI_AGENTS_BRANCH:${PI_AGENTS_PORT:+port}\r",
        "the fix on fix:port",
    );

    // The second project.
    command(&term, "w", "this one");
    press(&term, "n../nowhere\r", "nowhere: No such file");
    term.send("\x15~/api\r");
    term.wait_until("Pi in the second project", |text| {
        text.contains("~/api") && text.contains("(auto)")
    });
    term.wait_for_output("\x1b]0;π - api");
    rig.delegate(&term, &["migrator"]);
    let migrator = rig.model.agent("migrator");

    // The first session's question shows in the second, and is answered in the first.
    fixer.reply(bash("echo approved"));
    term.wait_for("1 question in another session | ctrl+\\ w to switch");
    term.wait_for_output("Another session needs you. fixer: Run it?");
    has(
        command(&term, "w", "? fixer: Run it?"),
        "1 of 1 agent at work, 1 shell · detached",
    );
    press(&term, "\r", "the fix on fix:port");
    command(&term, "y", "fixer asks");
    term.send("y");
    let approved = rig.model.agent("fixer");
    has(approved.news(), "approved");
    approved.say("fixed");
    term.wait_for("1/1 completed");

    // With two servers running, a command in the worktree's shell still finds its own.
    press(
        &term,
        &format!("{BINARY} agents wait fixer -q | tr a-z A-Z\r"),
        "FIXED",
    );

    migrator.reply(bash("true"));
    term.wait_for("1 question in another session");
    command(&term, "d", "[detached");
    has(term.wait_for("still running in"), "/api");
    assert_eq!(term.exit_code(), 0);
    let term = Terminal::run(&rig.command(BINARY, &["attach"]), Setup::default());
    term.wait_for("1 question in another session");
    press(&term, "echo again$?\r", "again0");
    command(&term, "w", "? migrator: Run it?");
    press(&term, "\r", "1 needs you");
    command(&term, "y", "migrator asks");
    term.send("n");
    has(rig.model.agent("migrator").news(), "refused");
}
