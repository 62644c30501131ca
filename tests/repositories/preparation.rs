//! Whatever interrupts the preparation of a worktree, the next run completes it.

use std::process::Stdio;

use super::*;

/// The places at which git can be made to wait.
const STAGES: [&str; 6] = ["branch", "ref", "checkout", "hook", "clone", "submodule"];
const IS_READY: &str = "test -z \"$(git status -s --ignore-submodules=none)\"; test -e docs/9.txt; test -e sub/docs/9.txt
    grep -q secret .env; test -e ~/set-up; test -e ~/hooked; test -z \"$(git worktree list | grep locked)\"";

/// Git waits for ever at the stage for which there is a file `stall-<stage>`, and removes that file.
fn project() -> Rig {
    let rig = home_with(&format!(
        "{CLONE}; cd project; git submodule -q add ../seed sub; git commit -qm sub; echo secret > .env; echo .env > .worktreeinclude"
    ));
    configure(
        &rig,
        json!({ "setup": "touch ~/set-up", "worktreeBase": "HEAD" }),
    );
    rig.script("stall", "if rm ~/stall-$1 2>/dev/null; then sleep 987; fi");
    rig.script(
        "hooks/reference-transaction",
        "case \"$1 $(cat)\" in prepared*refs/remotes/*) ~/stall clone;; prepared*refs/heads/x) ~/stall ref;; committed*refs/heads/x) ~/stall branch;; esac",
    );
    rig.script(
        "hooks/post-checkout",
        "case $PWD in */x) ~/stall hook; touch ~/hooked;; esac",
    );
    rig.script(
        "smudge",
        "case $PWD in */sub) ~/stall submodule;; *) ~/stall checkout;; esac; cat",
    );
    rig.write("attributes", "docs/2.txt filter=slow\n");
    rig.sh(
        "",
        "git config --global core.hooksPath ~/hooks; git config --global core.attributesFile ~/attributes
         git config --global filter.slow.smudge ~/smudge",
    );
    rig
}

/// Git outlives the server, and still waits when the next run begins.
fn kill_server(rig: &Rig, term: Terminal) -> Terminal {
    rig.process("sleep 987");
    signal(rig.process("--internal-serve"), Signal::SIGKILL);
    term.exit_code();
    rig.launch(&["-c"])
}

#[test]
fn a_new_agent_completes_the_worktree_that_a_killed_server_had_begun() {
    for stage in STAGES {
        println!("{stage}");
        let rig = project();
        let term = rig.launch(&[]);
        rig.prompt(&term, "hello").finish(&term);
        rig.write(&format!("stall-{stage}"), "");
        let mut first = rig.command(
            BINARY,
            &["agents", "start", "--worktree", "x", "task first"],
        );
        let mut first = first
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let _term = kill_server(&rig, term);
        first.wait().unwrap();

        let second = [
            "agents",
            "start",
            "--name",
            "two",
            "--worktree",
            "x",
            "task two",
        ];
        let output = rig.command(BINARY, &second).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        play(&rig, "two", IS_READY);
        rig.wait_until_gone("sleep 987");
        result_of(&rig, "two");
        // The branch and the folder would be kept if they counted as the user's.
        has(
            rig.run("agents discard two").1,
            "Removed the worktree and the branch x",
        );
        assert_eq!(rig.sh("project", "ls .git/pi-agents/preparing"), "");
    }
}

#[test]
fn a_follow_up_completes_the_worktree_that_a_killed_server_was_making_again() {
    let rig = project();
    let mut term = rig.launch(&[]);
    first_run(&rig, &term, "git commit -qm own --allow-empty");
    for stage in STAGES {
        println!("{stage}");
        rig.sh(
            "",
            &format!("rm -rf worktrees/x set-up hooked; touch stall-{stage}"),
        );
        rig.run("agents send one more");
        term = kill_server(&rig, term);
        let sent = rig.run("agents send one again");
        assert_eq!(sent.0, 0, "{sent:?}");
        play(
            &rig,
            "one",
            &format!("{IS_READY}; test $(git log -1 --format=%s) = own"),
        );
        rig.wait_until_gone("sleep 987");
        result_of(&rig, "one");
    }
}

#[test]
fn a_run_goes_on_when_its_git_is_killed() {
    for stage in &STAGES[2..] {
        println!("{stage}");
        let rig = project();
        // The hook or filter kills its process group, which is that of the git command.
        rig.script("stall", "if rm ~/stall-$1 2>/dev/null; then kill -9 0; fi");
        rig.write(&format!("stall-{stage}"), "");
        let term = rig.launch(&[]);
        first_run(
            &rig,
            &term,
            &format!("{IS_READY}; test ! -e ~/stall-{stage}"),
        );
    }
}
