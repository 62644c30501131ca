//! Hosts that cannot be reached, that lose their connection, or that outlast us.

use nix::sys::signal::Signal;

use super::hosts::{ON_BOX, with_box};
use super::*;

/// The rig's own search goes by `HOME`, which is another one on a host.
pub fn wait_for_sleep(rig: &Rig, seconds: u32, count: usize) {
    let found = || {
        rig.sh("", "ps -eo args")
            .lines()
            .filter(|line| *line == format!("sleep {seconds}"))
            .count()
    };
    eventually(
        || format!("{count} of sleep {seconds}, not {}", found()),
        || (found() == count).then_some(()),
    );
}

fn cut_connection(rig: &Rig) {
    signal(rig.process("box sh"), Signal::SIGKILL);
}

#[test]
fn a_host_that_cannot_be_used_fails_the_run_and_the_doctor_with_the_cause() {
    let hosts = ["down", "stranger", "keyless"].map(|name| (name, json!({ "ssh": name })));
    let mut hosts = Value::from_iter(hosts);
    hosts["gitless"]["command"] = json!(["sh", "-c", "PATH=~/few exec \"$0\""]);
    let (rig, _sshd) = with_box(json!({ "hosts": hosts }));
    rig.sh(
        "",
        "mkdir few; for name in sh env setsid cat; do ln -s $(command -v $name) few; done",
    );
    let term = rig.launch(&[]);
    let (code, report) = rig.run("doctor");
    assert_eq!(code, 1);
    has(&report, "✓ host       box: git version");
    for (host, cause) in [
        ("down", "Connection refused"),
        ("stranger", "Connect once with ssh yourself"),
        ("keyless", "Nobody can type a password here"),
        ("gitless", "git is not installed there"),
    ] {
        start(&rig, host, &format!("--host {host}"));
        let result = result_of(&rig, host);
        has(
            result["error"].to_string(),
            &format!("the host {host} cannot be used"),
        );
        has(result["error"].to_string(), cause);
        has(&report, cause);
    }
    for (more, cause) in [
        (
            json!({ "host": "bx" }),
            "no host \"bx\". Your config has: box, down,",
        ),
        (
            json!({ "host": "box", "backend": "opencode" }),
            "does not support `host` (box)",
        ),
    ] {
        has(rig.call(&term, "Agent", task("one", more)), cause);
    }
    rig.wait_until_gone("ssh/client");
}

#[test]
fn a_connection_cut_in_a_command_or_a_transfer_is_made_again_and_loses_nothing() {
    let (rig, sshd) = with_box(json!({}));
    // With the file `stall`, a transfer stops halfway.
    let stalling = r#"case $1 in pack-objects) if rm ~/stall 2>/dev/null; then /usr/bin/git "$@" | head -c 50000; touch ~/stalled; while printf x; do sleep 0.1; done; exit 1; fi ;; esac; exec /usr/bin/git "$@""#;
    rig.script("remote/bin/git", stalling);
    let _term = rig.launch(&[]);
    start(&rig, "one", ON_BOX);
    let mut agent = playing(&rig, "one");
    agent.turn.reply(bash(
        "echo before > before.txt; setsid sleep 622 & sleep 622",
    ));
    wait_for_sleep(&rig, 622, 2);
    cut_connection(&rig);
    has(agent.next(), "the connection to the host box was lost");
    wait_for_sleep(&rig, 622, 0);
    assert_eq!(rig.sh("worktrees/one", "cat before.txt"), "before");

    agent.turn.reply(bash(
        "head -c 300000 /dev/urandom > noise.bin; cksum noise.bin; touch ~/stall",
    ));
    eventually(
        || "the transfer".into(),
        || rig.home.join("remote/stalled").exists().then_some(()),
    );
    cut_connection(&rig);
    assert_eq!(
        agent.next().trim(),
        rig.sh("worktrees/one", "cksum noise.bin")
    );

    drop(sshd);
    cut_connection(&rig);
    agent.turn.reply(bash("true"));
    let result = result_of(&rig, "one");
    has(result["error"].to_string(), "cannot be made again");
    assert_eq!(
        rig.sh("worktrees/one", "git status -s"),
        "?? before.txt\n?? noise.bin"
    );
}

#[test]
fn a_full_disk_there_fails_the_call_or_the_run_and_damages_nothing_here() {
    let rig = project();
    let small = rig.home.join("small").display().to_string();
    std::fs::create_dir(&small).unwrap();
    let command = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--size",
        "1000000",
        "--tmpfs",
        &small,
        "--setenv",
        "TMPDIR",
        &small,
    ];
    configure(
        &rig,
        json!({ "hosts": { "box": { "command": command, "dir": small } } }),
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", ON_BOX);
    let mut agent = playing(&rig, "one");
    agent.bash("echo early > early.txt");
    let large = json!({ "path": "a.txt", "content": "touch ~/ran\n".repeat(100_000) });
    has(agent.call("write", large), "No space left");
    has(
        agent.bash("echo late > late.txt; cat /dev/zero > built"),
        "No space left",
    );
    let result = agent.finish();
    has(result["error"].to_string(), "could not be brought back");
    has(result["error"].to_string(), "space");
    assert_eq!(
        rig.sh("worktrees/one", "git status -s; test ! -e ~/ran"),
        "?? early.txt"
    );

    rig.sh(
        "project",
        "head -c 2000000 /dev/urandom > big.bin; git add -A; git commit -qm big",
    );
    start(&rig, "two", "--host box");
    has(result_of(&rig, "two")["error"].to_string(), "No space left");
}

/// Ends a run that has a command running, and checks that nothing of it is left.
pub fn check_ending(rig: &Rig, flags: &str, seconds: u32, is_given_up: impl Fn()) {
    for how in ["stop", "quit", "crash"] {
        let term = rig.launch(&[]);
        start(rig, how, &format!("{flags} --worktree {how}"));
        let mut agent = playing(rig, how);
        agent.bash(&format!(
            "echo first > first.txt; sleep {seconds} >/dev/null 2>&1 &"
        ));
        agent
            .turn
            .reply(bash(&format!("echo last > last.txt; sleep {seconds}")));
        wait_for_sleep(rig, seconds, 2);
        match how {
            "stop" => assert_eq!(rig.run("agents stop stop").0, 0),
            "quit" => term.quit(),
            _ => signal(rig.process("--internal-serve"), Signal::SIGKILL),
        }
        wait_for_sleep(rig, seconds, 0);
        is_given_up();
        let worktree = rig.home.join("worktrees").join(how);
        assert!(worktree.join("first.txt").exists());
        match how {
            "stop" => term.quit(),
            _ => drop(term.exit_code()),
        }
        if how == "crash" {
            let term = rig.launch(&["-c"]);
            follow_up(rig, how).finish();
            term.quit();
        }
        assert!(worktree.join("last.txt").exists(), "{how}");
    }
}

#[test]
fn a_stop_a_quit_and_a_killed_server_leave_no_process_there_and_lose_no_work() {
    let (rig, _sshd) = with_box(json!({}));
    check_ending(&rig, "--host box", 623, || {
        rig.wait_until_gone("ssh/client")
    });
}

#[test]
fn what_cannot_come_back_is_named_and_keeps_the_copy_and_the_worktree() {
    let (rig, _sshd) = with_box(json!({}));
    let _term = rig.launch(&[]);
    start(&rig, "one", "--host box");
    let mut agent = playing(&rig, "one");
    agent.bash("git init -q empty; git init -q full; git -C full -c user.name=a -c user.email=a commit -qm f --allow-empty");
    has(
        agent.finish()["notes"].to_string(),
        "cannot be read: empty, full.",
    );
    let log = || rig.run("agents log one").1;
    eventually(log, || {
        log()
            .contains("only that copy has empty, full")
            .then_some(())
    });

    rig.sh("remote", "cd my*/*; touch .git/pi-agents-index.lock");
    let mut agent = follow_up(&rig, "one");
    agent.bash("rm -rf full; echo new > new.txt");
    let result = agent.finish();
    has(result["notes"].to_string(), "cannot be read: empty.");
    assert_eq!(
        rig.sh(result["worktreePath"].as_str().unwrap(), "git status -s"),
        "?? new.txt"
    );
}

#[test]
fn a_worktree_that_looks_unchanged_stays_while_its_host_cannot_be_reached() {
    let (rig, sshd) = with_box(json!({}));
    let _term = rig.launch(&[]);
    start(&rig, "one", "--host box");
    let agent = playing(&rig, "one");
    agent.turn.reply(bash("echo new > new.txt; sleep 624"));
    wait_for_sleep(&rig, 624, 1);
    drop(sshd);
    cut_connection(&rig);
    has(
        result_of(&rig, "one")["error"].to_string(),
        "cannot be made again",
    );
    let log = || rig.run("agents log one").1;
    eventually(log, || {
        log().contains("its host may have more work").then_some(())
    });
    assert_eq!(
        rig.sh("", "ls worktrees | wc -l; cat remote/my*/*/new.txt"),
        "1\nnew"
    );
}
