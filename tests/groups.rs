//! Commands whose environment cannot be read, as on macOS, end with their agent too.

use nix::sys::signal::Signal;

use crate::support::*;

/// The rig's own search needs `HOME`.
const HIDDEN: &str = "exec env -i HOME=$HOME /bin/sh -c";

#[test]
fn a_killed_agent_leaves_no_command_that_has_cleared_its_environment() {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.delegate(&term, &["one"]);
    let background = format!("echo $PPID; {HIDDEN} 'sleep 641 >/dev/null 2>&1 &'");
    rig.model.agent("one").reply(bash(&background));
    let turn = rig.model.agent("one");
    turn.reply(bash(&format!("{HIDDEN} 'sleep 642 & sleep 642'")));
    rig.process("sleep 641");
    rig.process("sleep 642");
    signal(turn.news().trim().parse().unwrap(), Signal::SIGKILL);
    rig.wait_until_gone("sleep 64");
    let files = || rig.sh("", &format!("ls '{}'", rig.sockets().display()));
    eventually(files, || (!files().contains(".group")).then_some(()));
}

#[test]
fn a_killed_server_leaves_no_setup_command_that_has_cleared_its_environment() {
    let rig = Rig::new();
    rig.config(json!({ "setup": format!("{HIDDEN} 'sleep 643 & sleep 643'") }));
    rig.git("project", "init -q");
    rig.git("project", "commit -q --allow-empty -m first");
    let _term = rig.launch(&[]);
    assert_eq!(rig.run("agents start --worktree one task").0, 0);
    rig.process("sleep 643");
    let files = || rig.sh("", &format!("ls '{}'", rig.sockets().display()));
    eventually(files, || files().contains(".group").then_some(()));
    signal(rig.process("--internal-serve"), Signal::SIGKILL);
    rig.wait_until_gone("sleep 643");
}
