//! A worktree stays while a shell or a command runs in it.

use nix::sys::signal::Signal;

use super::*;

/// A server whose agent `one` has landed its work. A teardown leaves the file `torn-down`.
fn landed() -> (Rig, Terminal) {
    let mut rig = home_with(CLONE);
    configure(&rig, json!({ "teardown": "touch ~/torn-down" }));
    let shell = rig.script("shell", "PS1='ready> ' exec bash --norc");
    rig.env.insert("SHELL".into(), shell.display().to_string());
    let term = rig.launch(&[]);
    start(&rig, "one");
    play(&rig, "one", "echo new > new");
    result_of(&rig, "one");
    has(rig.run("agents land one").1, "Landed");
    (rig, term)
}

#[track_caller]
fn is_refused(rig: &Rig, command: &str) {
    let sleep = rig.process("sleep 600");
    let (code, said) = rig.run(command);
    assert_eq!(code, 1, "{said}");
    has(&said, "the worktree is in use by");
    has(&said, &format!("(pid {sleep})"));
    assert!(rig.home.join("worktrees/one/new").exists());
    assert!(!rig.home.join("torn-down").exists());
}

#[test]
fn a_shell_keeps_a_worktree_from_prune_discard_and_the_review() {
    let (rig, term) = landed();
    press(&term, &format!("{PREFIX}as"), "ready>");
    term.send("sleep 600\r");
    is_refused(&rig, "agents prune");
    is_refused(&rig, "agents discard one");
    press(&term, &format!("{PREFIX}adR"), "is in use by");
    assert!(rig.home.join("worktrees/one/new").exists());
}

#[test]
fn a_command_in_the_pane_keeps_a_worktree_and_an_idle_agent_does_not() {
    let (rig, term) = landed();
    press(&term, &format!("{PREFIX}a\r"), "Follow up with one");
    term.send("!exec sleep 600\r");
    eventually(
        || "the command to start".into(),
        || {
            rig.processes()
                .into_iter()
                .find(|(_, line)| line == "sleep 600")
        },
    );
    is_refused(&rig, "agents prune");
    is_refused(&rig, "agents discard one");
    signal(rig.process("sleep 600"), Signal::SIGTERM);
    has(rig.run("agents prune").1, "Removed the worktree");
    assert!(rig.home.join("torn-down").exists());
}

#[test]
fn a_shell_of_another_server_or_of_no_server_keeps_a_worktree() {
    let (mut rig, term) = landed();
    let project = std::mem::replace(&mut rig.project, rig.home.join("seed"));
    let other = rig.launch(&[]);
    rig.project = project;
    press(&other, &format!("{PREFIX}c"), "ready>");
    other.send("cd ~/worktrees/one; nohup sleep 600 >/dev/null 2>&1 & exit\r");
    is_refused(&rig, "agents discard one");
    other.wait_without("ready>");
    other.quit();
    term.quit();
    rig.wait_until_gone("--internal-serve");
    is_refused(&rig, "agents prune");
}
