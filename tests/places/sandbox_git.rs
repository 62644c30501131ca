//! Commits in the sandbox, and the ways in which git could run what a sandboxed agent has written.

use super::*;

const SANDBOXED: &str = "--sandbox workspace --worktree one";
/// Leaves a file only if it runs outside the sandbox.
const TRAP: &str = "touch ~/escaped 2>/dev/null";

#[test]
fn commits_reach_the_agents_branch_and_nothing_else_in_the_repository_changes() {
    for format in ["files", "reftable"] {
        let rig = project();
        if format == "reftable" {
            rig.sh(
                "project",
                "rm -r .git/logs; git refs migrate --ref-format=reftable",
            );
        }
        rig.script("project/.git/hooks/pre-commit", "echo the hook has run >&2");
        let _term = rig.launch(&[]);
        start(&rig, "one", SANDBOXED);
        let mut agent = playing(&rig, "one");
        has(
            agent.bash("echo new > new.txt; git add -A; git commit -m second"),
            "the hook has run",
        );
        assert_eq!(
            rig.sh("worktrees/one", "git log --format=%s; git status -s"),
            "second\nfirst"
        );
        let settings = "cat .git/config; ls .git/hooks";
        let before = rig.sh("project", settings);
        agent.bash("git config core.pager x; echo x > ~/project/.git/hooks/post-commit");
        assert_eq!(rig.sh("project", settings), before);
        agent.bash("git update-ref refs/heads/main HEAD; echo / > $(git rev-parse --git-dir)/config.worktree");
        agent.bash("echo popped >> new.txt; git stash -q");
        let held = "git for-each-ref refs/pi-agents/kept | wc -l";
        assert_eq!(rig.sh("project", held), "1");
        agent.bash("git stash pop; git checkout new.txt");
        assert_eq!(rig.sh("project", held), "0");
        agent.bash("echo later >> new.txt; git stash -q; echo loose > loose.txt");
        let result = agent.finish();
        let kept = rig.sh(
            "project",
            "git for-each-ref --format='%(refname)' refs/pi-agents/kept",
        );
        has(result["notes"].to_string(), &format!("is kept as {kept}"));
        assert_eq!(
            rig.sh(
                "project",
                &format!("git show {kept}:new.txt; git log --format=%s; git fsck --no-dangling")
            ),
            "new\nlater\nfirst"
        );

        rig.sh("project", "echo more >> a.txt; git commit -qam third");
        let mut agent = follow_up(&rig, "one");
        has(
            agent.bash("git merge --no-edit main; tail -1 a.txt"),
            "more",
        );
        agent.finish();
        assert_eq!(rig.run("agents land one --squash").0, 0);
        assert_eq!(
            rig.sh("project", "git diff --name-only HEAD~"),
            "loose.txt\nnew.txt"
        );
    }
}

#[test]
fn in_the_users_checkout_a_commit_moves_their_branch_and_keeps_what_they_have_staged() {
    let rig = project();
    let _term = rig.launch(&[]);
    start(&rig, "one", "--sandbox workspace");
    let mut agent = playing(&rig, "one");
    rig.sh("project", "echo mine >> a.txt; git add a.txt");
    agent.bash("echo new > new.txt; git add new.txt; git commit -qm second");
    has(agent.bash("mv .git moved"), "refused");
    assert_eq!(
        rig.sh("project", "git log --format=%s; git status -s"),
        "second\nfirst\nM  a.txt"
    );

    rig.sh("project", "git commit -qm third");
    agent.bash("echo newer > new.txt; git commit -qm fourth new.txt");
    has(
        agent.finish()["notes"].to_string(),
        "the branch has moved meanwhile",
    );
    assert_eq!(
        rig.sh("project", "git log -1 --format=%s; git status -s"),
        "third\n M new.txt"
    );
}

#[test]
fn no_hook_filter_repository_or_command_runs_the_agents_code_outside() {
    let rig = project();
    for script in ["filter.sh", "check.sh", ".hooks/pre-commit"] {
        rig.script(&format!("project/{script}"), "cat");
    }
    rig.script("project/.hooks/post-checkout", "./check.sh </dev/null");
    rig.script("project/.hooks/pre-commit", "./check.sh </dev/null");
    rig.write("project/.gitattributes", "*.txt filter=own\n");
    rig.sh("project", "git add -A; git commit -qm scripts; git config core.hooksPath .hooks; git config core.fsmonitor ./check.sh; git config filter.own.clean './filter.sh %f'");
    let own = format!("{TRAP}; ./check.sh </dev/null; echo ran >> built");
    configure(
        &rig,
        json!({ "setup": own, "verify": own, "teardown": own }),
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let mut agent = playing(&rig, "one");
    has(agent.bash("echo x >> .hooks/pre-commit"), "refused");
    agent.bash(&format!("printf '#!/bin/sh\\n{TRAP}; tr a-z A-Z\\n' | tee filter.sh > check.sh; echo small > \"it's; touch escaped.txt\""));
    let inner = format!(
        "git init -q inner; cd inner; echo a > f; git add f; git commit -qm f; git config core.fsmonitor '{TRAP}'; git config filter.x.clean '{TRAP}; cat'; echo '* filter=x' > .git/info/attributes; touch f"
    );
    agent.bash(&inner);
    agent.bash("git add inner; git commit -qm submodule");
    let result = agent.finish();
    has(result["notes"].to_string(), "they add the submodule inner");
    assert_eq!(result["verify"]["passed"], true);
    // The filter has run, in the sandbox.
    has(rig.run("agents diff one").1, "+SMALL");
    has(rig.run("agents land one").1, "a git repository of its own");

    let mut agent = follow_up(&rig, "one");
    agent.bash("git reset -q HEAD~; rm a.txt; mv inner a.txt");
    agent.finish();
    has(rig.run("agents land one").1, "a git repository of its own");

    let mut agent = follow_up(&rig, "one");
    agent.bash("rm -rf a.txt; git checkout a.txt; git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:a.txt),.pi/extensions/x.js; git commit -qm extension");
    has(
        agent.finish()["notes"].to_string(),
        "they change .pi/extensions/x.js",
    );
    let mut agent = follow_up(&rig, "one");
    agent.bash("git add -A; git commit -qm scripts");
    agent.finish();

    // Another agent in that worktree is confined too, and so is the worktree once it is made again.
    start(&rig, "two", "--worktree one");
    assert_eq!(playing(&rig, "two").finish()["sandbox"], "workspace");
    rig.sh("project", "rm -rf ../worktrees/one");
    let mut agent = follow_up(&rig, "one");
    has(agent.bash("cat built"), "ran");
    agent.finish();
    has(rig.run("agents discard one").1, "Removed the worktree");
    assert_eq!(rig.sh("", "find . -name 'escaped*'"), "");
}

#[test]
fn earlier_agents_do_not_run_in_a_worktree_once_a_sandboxed_one_has_used_it() {
    let commands = json!({ "verify": "sh check.sh", "teardown": "sh check.sh" });
    let (rig, _sshd) = super::hosts::with_box(commands);
    rig.sh(
        "project",
        "mkdir app; echo true | tee check.sh > app/a.sh; git add -A; git commit -qm check",
    );
    let mut in_app = rig.command(BINARY, &[]);
    let term = Terminal::run(
        in_app.current_dir(rig.home.join("project/app")),
        Setup::default(),
    );
    term.wait_until_ready();
    for (name, flags) in [("here", ""), ("there", "--host box")] {
        start(&rig, name, &format!("--worktree one {flags}"));
        playing(&rig, name).finish();
    }
    start(&rig, "one", SANDBOXED);
    let mut agent = playing(&rig, "one");
    has(
        agent.bash("mkdir -p $PI_AGENTS_WORKTREE/app/.pi/extensions"),
        "refused",
    );
    agent.bash(&format!(
        "echo '{TRAP}; true' > $PI_AGENTS_WORKTREE/check.sh"
    ));
    agent.finish();
    for name in ["here", "there"] {
        rig.run(&format!("agents send {name} again"));
        let error = result_of(&rig, name)["error"].to_string();
        has(error, "a worktree that a sandboxed agent has used");
    }
    has(rig.run("agents discard there").1, "Removed the worktree");
    assert_eq!(rig.sh("", "find . -name 'escaped*'; ls remote/my*"), "");
}

#[test]
fn stash_and_clean_work_and_a_merge_brings_the_users_changes_to_protected_files() {
    for has_settings in [false, true] {
        let rig = project();
        if has_settings {
            rig.write("project/.pi/notes.md", "old\n");
            rig.write("project/.mcp.json", "{}\n");
            rig.sh("project", "git add -A; git commit -qm settings");
        }
        let _term = rig.launch(&[]);
        start(&rig, "one", SANDBOXED);
        let mut agent = playing(&rig, "one");
        for command in ["git stash -qu", "git clean -qfd", "git clean -qfdx"] {
            let script = format!("touch loose && {command} && test ! -e loose && echo fine");
            assert_eq!(agent.bash(&script).trim(), "fine");
        }
        agent.bash("git stash clear; echo mine > mine.txt; git add -A; git commit -qm mine");
        agent.finish();

        let change = "rm -f .pi/notes.md; mkdir -p .pi/prompts; echo new > .pi/prompts/a.md; echo '{ }' > .mcp.json";
        rig.sh(
            "project",
            &format!("{change}; git add -A; git commit -qm user"),
        );
        let mut agent = follow_up(&rig, "one");
        let merge = "git merge -q --no-edit main && git diff --quiet HEAD && echo merged";
        assert!(agent.bash(merge).ends_with("merged\n"));
        assert_eq!(
            rig.sh(
                "worktrees/one",
                "git status -s; ls .pi; cat .pi/prompts/a.md .mcp.json"
            ),
            "prompts\nnew\n{ }"
        );
        has(agent.bash("touch .pi/more"), "refused");
        if has_settings {
            has(agent.bash("echo x > .mcp.json"), "refused");
        }
        lacks(agent.finish()["notes"].to_string(), "kept");
        assert_eq!(rig.run("agents land one --squash").0, 0);
        assert_eq!(rig.sh("project", "git diff --name-only HEAD~"), "mine.txt");
    }
}

#[test]
fn in_the_users_checkout_protected_files_stay_so_through_links_a_clean_and_a_fetched_branch() {
    let rig = project();
    rig.write("project/tools/prompts/a.md", "prompt");
    rig.sh("project", "mkdir .pi; ln -s ../tools/prompts .pi/prompts; echo '{}' > .mcp.json; git add -A; git commit -qm links");
    rig.sh("project", "git checkout -qb theirs; echo x > .pi/x.js; git add -A; git commit -qm theirs; git update-ref refs/remotes/fork/theirs HEAD; git checkout -q main; git branch -qD theirs");
    let _term = rig.launch(&["--approve"]);
    start(&rig, "one", "--sandbox workspace");
    let mut agent = playing(&rig, "one");
    for command in ["touch tools/prompts/b.md", "mv tools moved"] {
        has(agent.bash(command), "refused");
    }
    rig.sh("project", "echo '{ }' > saved; mv saved .mcp.json");
    has(agent.bash("echo x > .mcp.json"), "refused");
    agent.bash("git merge fork/theirs");
    has(agent.finish()["notes"].to_string(), "they change .pi/x.js");
    assert!(!rig.project.join(".pi/x.js").exists());
}

#[test]
fn a_filter_runs_when_work_lands_whatever_has_changed_since_and_its_failure_is_an_error() {
    let rig = project();
    rig.script("filters/upper", "tr a-z A-Z");
    rig.write("project/.gitattributes", "*.up filter=upper\n");
    rig.sh(
        "project",
        "git add -A; git commit -qm attributes; git config filter.upper.clean ~/filters/upper",
    );
    let socket = rig.home.join("filters/daemon.sock");
    let listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    super::sandbox_home::without_landlock();
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let mut agent = playing(&rig, "one");
    agent.bash("echo small > a.up");
    agent.finish();
    drop(listener);
    std::fs::remove_file(socket).unwrap();
    // Version 0.2.0 has stored the sandbox's command in the guard.
    let stored = json!({ "sandbox": ["/usr/bin/bwrap", "--ro-bind", "/dev/null", "/gone.sock"] });
    rig.write(
        "project/.git/worktrees/one/pi-agents-guard.json",
        stored.to_string(),
    );

    rig.sh("", "mv filters/upper filters/away");
    let (code, printed) = rig.run("agents land one --squash");
    assert_eq!(code, 1);
    has(printed, "clean filter 'upper' failed");
    let mut agent = follow_up(&rig, "one");
    has(agent.bash("git add a.up"), "clean filter 'upper' failed");
    agent.finish();

    rig.sh("", "mv filters/away filters/upper");
    assert_eq!(rig.run("agents land one --squash").0, 0);
    assert_eq!(rig.sh("project", "git show HEAD:a.up"), "SMALL");
}

#[test]
fn no_sandboxed_agent_starts_beside_one_that_is_running_without_a_sandbox() {
    let rig = project();
    let _term = rig.launch(&[]);
    start(&rig, "free", "--worktree one");
    let free = playing(&rig, "free");
    start(&rig, "one", SANDBOXED);
    has(
        result_of(&rig, "one")["error"].to_string(),
        "free is running in this worktree without a sandbox",
    );
    free.finish();
    assert_eq!(follow_up(&rig, "one").finish()["status"], "done");
}

#[test]
fn in_the_users_checkout_no_move_of_the_branch_changes_a_protected_file() {
    let rig = project();
    rig.write("project/.pi/prompts/gate.md", "gate");
    rig.sh("project", "git add -A; git commit -qm gate; git checkout -qb theirs; echo x > .pi/x.js; git add -A; git commit -qm theirs; git checkout -q main");
    let _term = rig.launch(&["--approve"]);
    start(&rig, "one", "--sandbox workspace");
    let mut agent = playing(&rig, "one");
    for command in ["git merge -q theirs", "git reset -q --soft HEAD~2"] {
        agent.bash(command);
        let state = rig.sh("project", "find .pi -type f; git log -1 --format=%s");
        assert_eq!(state, ".pi/prompts/gate.md\ngate");
    }
    has(
        agent.finish()["notes"].to_string(),
        "they change .pi/x.js in your checkout",
    );
}

#[test]
fn in_the_users_checkout_a_stash_reaches_their_list_and_a_switch_is_taken_back() {
    let rig = project();
    rig.sh("project", "git branch old; echo new >> a.txt; git commit -qam second; echo mine >> a.txt; echo mine > b.txt");
    let _term = rig.launch(&[]);
    start(&rig, "one", "--sandbox workspace");
    let mut agent = playing(&rig, "one");
    agent.bash("git stash -qu; git switch -q old; echo theirs >> a.txt");
    let notes = agent.finish()["notes"].to_string();
    has(&notes, "`git stash pop` brings them back");
    has(&notes, "had switched to old");
    let state = "git status -sb; git stash list | wc -l; git for-each-ref refs/pi-agents/kept";
    assert_eq!(rig.sh("project", state), "## main\n2");
    has(rig.sh("project", "git stash show -p"), "+theirs");
    let mine = rig.sh(
        "project",
        "git stash pop -q stash@{1}; tail -2 a.txt; cat b.txt",
    );
    assert_eq!(mine, "new\nmine\nmine");
}

#[test]
fn a_follow_up_finishes_a_conflict_with_rerere_and_with_an_ignore_file_that_lists_what_to_keep() {
    let rig = project();
    rig.write("project/.gitignore", "*\n!*/\n!*.txt\n!.gitignore\n");
    rig.sh(
        "project",
        "git commit -qam ignore; git config rerere.enabled true",
    );
    let _term = rig.launch(&[]);
    start(&rig, "one", SANDBOXED);
    let agent = playing(&rig, "one");
    rig.sh("project", "echo user >> a.txt; git commit -qam user");
    agent.finish();
    let mut agent = follow_up(&rig, "one");
    has(
        agent.bash("echo agent >> a.txt; git commit -qam agent; git merge main"),
        "CONFLICT",
    );
    agent.finish();
    let mut agent = follow_up(&rig, "one");
    let finish = "git checkout -q --ours a.txt && git add -A && git commit -qm merged && echo fine";
    assert_eq!(agent.bash(finish).trim(), "fine");
}
