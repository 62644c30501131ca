//! After an attach from another login, all that we start gets that login's variables.

use super::*;

#[test]
fn git_setup_verify_teardown_and_the_users_commands_follow_an_attach() {
    let mut rig = home_with(CLONE);
    let note = |who: &str| format!("echo {who} $DISPLAY ${{SSH_TTY-unset}} >> ~/seen");
    let commands =
        json!({ "setup": note("setup"), "verify": note("verify"), "teardown": note("teardown") });
    configure(&rig, commands);
    rig.script("project/.git/hooks/post-checkout", &note("git"));
    let shell = rig.script("shell", &note("shell"));
    rig.env.insert("SHELL".into(), shell.display().to_string());
    rig.env.insert("DISPLAY".into(), "first".into());
    rig.env.insert("SSH_TTY".into(), "first".into());
    let _first = rig.launch(&[]);
    rig.env.insert("DISPLAY".into(), "second".into());
    rig.env.remove("SSH_TTY");
    let term = Terminal::run(&rig.command(BINARY, &["attach"]), Setup::default());
    term.wait_for("big • ");

    start(&rig, "one");
    play(&rig, "one", &format!("{}; touch new", note("agent")));
    result_of(&rig, "one");
    press(&term, &format!("{PREFIX}a\r"), "Follow up with one");
    press(&term, &format!("!{}; echo done$?\r", note("pane")), "done0");
    assert_eq!(rig.run("agents discard one").0, 0);
    term.send(&format!("{PREFIX}c"));
    let seen = || rig.sh("", "cat seen");
    eventually(seen, || seen().contains("shell").then_some(()));
    let expected = [
        "git", "setup", "agent", "verify", "pane", "teardown", "shell",
    ];
    assert_eq!(
        seen(),
        expected.map(|who| format!("{who} second unset")).join("\n")
    );
}
