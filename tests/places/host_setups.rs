//! Hosts as people set them up: shared connections, profiles, git settings, submodules and large files.

use super::host_faults::wait_for_sleep;
use super::hosts::{ON_BOX, with_box};
use super::*;

#[test]
fn the_end_of_one_agent_cuts_no_session_that_shares_its_connection_settings() {
    let (rig, _sshd) = with_box(json!({}));
    rig.sh(
        "",
        "printf 'ControlMaster auto\\nControlPath %s/ssh/shared\\n' \"$PWD\" >> ssh/client",
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", ON_BOX);
    let first = playing(&rig, "one");
    let wait = "until [ -e ~/go ]; do sleep 0.05; done; echo whole";
    let mut users = rig.command("ssh", &["box", &format!("sleep 626 & {wait}; kill $!")]);
    let users = users.stdout(std::process::Stdio::piped()).spawn().unwrap();
    wait_for_sleep(&rig, 626, 1);
    start(&rig, "two", "--host box");
    let mut second = playing(&rig, "two");
    second.turn.reply(bash(&format!("sleep 627 & {wait}")));
    wait_for_sleep(&rig, 627, 1);
    first.finish();
    let ours = || {
        rig.processes()
            .into_iter()
            .filter(|(_, line)| line.ends_with("box sh"))
    };
    eventually(
        || "the first connection to end".into(),
        || (ours().count() == 1).then_some(()),
    );
    rig.write("remote/go", "");
    assert_eq!(second.next().trim(), "whole");
    second.finish();
    assert_eq!(users.wait_with_output().unwrap().stdout, b"whole\n");
}

#[test]
fn commands_get_what_the_login_sets_whatever_it_prints_or_reads() {
    for ending in ["", "exec sh"] {
        let commands = json!({ "setup": "tool > built", "verify": "tool" });
        let (rig, _sshd) = with_box(commands);
        rig.script("remote/tools/tool", "echo \"$GREETING $token\"");
        rig.write("remote/note.txt", "remote note");
        let asks = if ending.is_empty() {
            "read answer"
        } else {
            ending
        };
        let profile = format!(
            "printf 'Welcome, no newline'; echo noise >&2\nexport PATH=$HOME/tools:$PATH GREETING=\"it's\nhere\" token=mine\n{asks}\n"
        );
        rig.write("remote/.profile", profile);
        rig.write("remote/.bashrc", "printf 'Hello'\n");
        let _term = rig.launch(&[]);
        start(&rig, "one", ON_BOX);
        let mut agent = playing(&rig, "one");
        assert_eq!(agent.bash("cat built; touch new").trim(), "it's\nhere");
        assert_eq!(
            agent.call("read", json!({ "path": "~/note.txt" })),
            "remote note"
        );
        let result = agent.finish();
        assert_eq!(result["verify"]["passed"], true);
        lacks(result["notes"].to_string(), "login");
    }
}

#[test]
fn the_hosts_git_settings_change_nothing_and_large_files_travel_both_ways() {
    for has_lfs in [true, false] {
        let (rig, _sshd) =
            with_box(json!({ "verify": "grep -q new new.bin && grep -q edited old.bin" }));
        rig.sh("project", "git lfs install --skip-repo; git lfs track '*.bin'; echo old > old.bin; git add -A; git commit -qm large");
        rig.script("remote/hooks/pre-commit", "exit 1");
        rig.script("remote/hooks/reference-transaction", "exit 1");
        rig.write("remote/.config/git/ignore", "*.txt\n");
        rig.write("remote/.config/git/attributes", "*.txt text eol=crlf\n");
        rig.write("remote/.gitconfig", "[core]\nhooksPath = ~/hooks\nautocrlf = true\nignoreStat = true\n[commit]\ngpgSign = true\n[init]\ndefaultObjectFormat = sha256\n");
        if has_lfs {
            rig.sh("remote", "HOME=$PWD git lfs install --skip-repo");
        } else {
            rig.script(
                "remote/bin/git",
                "[ \"$1\" != lfs ] && exec /usr/bin/git \"$@\"",
            );
        }
        let _term = rig.launch(&[]);
        start(&rig, "one", ON_BOX);
        let mut agent = playing(&rig, "one");
        assert_eq!(
            agent.bash("cat old.bin; head -1 a.txt; git status -s"),
            "old\n1\n"
        );
        let commit = "echo new > new.bin; echo text > new.txt; git add -A; git commit -qm new";
        assert_eq!(agent.bash(commit), "(no output)");
        agent.bash("echo edited >> old.bin");
        let result = agent.finish();
        assert_eq!(result["status"], "done");
        lacks(result["notes"].to_string(), "kept");
        assert_eq!(rig.run("agents land one").0, 0);
        has(rig.run("agents discard one").1, "Removed the worktree");
        assert_eq!(
            rig.sh(
                "project",
                "cat new.bin old.bin new.txt; git lfs ls-files -n; git lfs fsck"
            ),
            "new\nold\nedited\ntext\nnew.bin\nold.bin\nGit LFS fsck OK"
        );
    }
}

#[test]
fn a_commit_that_has_missed_the_users_filter_stays_off_the_branch() {
    let (rig, _sshd) = with_box(json!({}));
    rig.write("project/.gitattributes", "*.up filter=upper\n");
    rig.sh(
        "project",
        "git add -A; git commit -qm attributes; git config filter.upper.clean 'tr a-z A-Z'",
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", ON_BOX);
    let mut agent = playing(&rig, "one");
    agent.bash("echo small > a.up; git add -A; git commit -qm small");
    has(
        agent.finish()["notes"].to_string(),
        "the host lacks your git filter for a.up",
    );
    assert_eq!(rig.run("agents land one").0, 0);
    assert_eq!(
        rig.sh(
            "project",
            "git log --format= -p -- a.up | grep '^+[a-zA-Z]'"
        ),
        "+SMALL"
    );
}

#[test]
fn work_in_a_submodule_or_in_a_file_marked_as_unchanged_is_named_and_kept() {
    let (rig, _sshd) = with_box(json!({ "hosts": { "box": { "slots": 2 } } }));
    rig.sh("", "git config --global protocol.file.allow always; git init -q library; cd library; echo code > code; git add -A; git commit -qm code");
    rig.sh(
        "project",
        "git submodule add -q ~/library lib; git commit -qm library",
    );
    let fetch = "git -c protocol.file.allow=always submodule update -q --init";
    let commit = "git -C lib -c user.name=a -c user.email=a commit -qam edit";
    let _term = rig.launch(&[]);
    for (name, work, left) in [
        ("empty", "echo new > lib/new".to_owned(), "lib"),
        ("edited", format!("{fetch}; echo edit > lib/code"), "lib"),
        (
            "committed",
            format!("{fetch}; echo edit > lib/code; {commit}; git submodule deinit -q -f lib"),
            "lib",
        ),
        (
            "marked",
            "git update-index --assume-unchanged a.txt; echo edit > a.txt".into(),
            "a.txt",
        ),
    ] {
        start(&rig, name, "--host box");
        let mut agent = playing(&rig, name);
        assert_eq!(agent.bash(&work), "(no output)");
        has(
            agent.finish()["notes"].to_string(),
            &format!("cannot be read: {left}."),
        );
        let log = || rig.run(&format!("agents log {name}")).1;
        eventually(log, || {
            log()
                .contains(&format!("only that copy has {left}"))
                .then_some(())
        });
    }
    start(&rig, "reader", "--host box");
    let mut agent = playing(&rig, "reader");
    agent.bash(fetch);
    lacks(agent.finish()["notes"].to_string(), "These stay");
    let copies = || rig.sh("", "ls remote/my* | wc -l");
    eventually(copies, || (copies() == "4").then_some(()));
}

#[test]
fn make_on_a_host_builds_the_agents_code_and_not_the_included_build() {
    let (rig, _sshd) = with_box(json!({}));
    rig.write(
        "project/Makefile",
        "built/app: a.txt\n\ttail -n1 a.txt > built/app\n",
    );
    rig.sh(
        "project",
        "echo built >> .worktreeinclude; git add -A; git commit -qm make
         echo other >> a.txt; mkdir built; make -s; touch -t 203701010000 \"built/a 'b\"",
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", ON_BOX);
    let command = "ls -t a.txt built/*; cat built/app; make -s; cat built/app";
    assert_eq!(
        playing(&rig, "one").bash(command).trim(),
        "a.txt\nbuilt/a 'b\nbuilt/app\nother\n30"
    );
}
