use std::time::Duration;

use super::*;

fn create(scene: &Scene, dir: &str, base: Option<&str>) -> Result<Worktree> {
    worktree::create(&scene.wanted(dir, base)).map(|created| created.worktree)
}

#[test]
fn a_branch_that_only_the_remote_has_is_checked_out_with_its_commits() {
    for base in [None, Some("main"), Some("x")] {
        let scene = Scene::new(WITH_REMOTE);
        let theirs = scene
            .sh("remote", "git switch -qc x; echo theirs > theirs; save theirs; git switch -q main; git rev-parse x");
        let worktree = create(&scene, "project", base).unwrap();
        assert_eq!(
            scene.agent("git rev-parse HEAD; git rev-parse --abbrev-ref @{u}"),
            format!("{theirs}\norigin/x")
        );
        has(&worktree.notes[0], "existed only as origin/x");
        scene.agent("echo own >> a; save own; git push -q");
        assert_eq!(scene.changed(&worktree), ["a +1 -0"]);
    }
}

#[test]
fn a_branch_that_the_remote_has_deleted_is_not_brought_back() {
    let scene = Scene::new(WITH_REMOTE);
    scene.sh(
        "remote",
        "git branch x HEAD~; git -C ../project fetch -q; git branch -qD x",
    );
    assert_eq!(
        create(&scene, "project", None).unwrap().start,
        scene.sh("remote", "git rev-parse main")
    );
}

#[test]
fn the_users_work_that_the_base_lacks_is_counted() {
    let scene = Scene::new(&format!(
        "{WITH_REMOTE}; git commit -qm one --allow-empty; git commit -qm two --allow-empty; echo new > new"
    ));
    let lacks = |base| {
        let created = worktree::create(&scene.wanted("project/d", base)).unwrap();
        let Worktree {
            lacks, subfolder, ..
        } = created.worktree.clone();
        created.discard();
        assert_eq!(subfolder, Some("d".into()));
        lacks
    };
    assert_eq!(
        lacks(None).unwrap(),
        "origin/main, which lacks 2 commits and 1 uncommitted file"
    );
    assert_eq!(
        lacks(Some("HEAD")).unwrap(),
        "HEAD, which lacks 1 uncommitted file"
    );
    scene.user("rm new");
    assert_eq!(lacks(Some("HEAD")), None);
    assert_eq!(
        scene.user("git branch; git worktree list | wc -l | tr -d ' '; ls .."),
        "* main\n1\nproject\nremote"
    );
}

#[test]
fn a_failed_fetch_gives_gits_reason() {
    let scene = Scene::new("git remote add origin ../nowhere; git branch dev");
    let reason = "'../nowhere' does not appear to be a git repository";
    fails(create(&scene, "project", Some("unknown")), reason);
    has(
        &create(&scene, "project", Some("dev")).unwrap().notes[0],
        reason,
    );
}

#[test]
fn a_repository_that_git_cannot_open_gives_gits_reason() {
    let scene = Scene::new(
        "git config core.repositoryformatversion 1; git config extensions.fromTheFuture true",
    );
    fails(create(&scene, "project", None), "fromthefuture");
    scene.sh("", "git init -q unborn");
    fails(
        create(&scene, "unborn", None),
        "has no branch or commit \"HEAD\" to start from",
    );
}

#[test]
fn a_repository_without_commits_of_its_own_starts_from_its_remote() {
    let scene =
        Scene::new("git init -qb main ../unborn; git -C ../unborn remote add origin ../project");
    let worktree = create(&scene, "unborn", None).unwrap();
    scene.agent("echo own >> a");
    assert_eq!(scene.changed(&worktree), ["a +1 -0"]);
    fails(scene.plan(&worktree), "main has no commit yet");
}

#[test]
fn a_name_that_another_worktree_has_gets_the_repositorys_name() {
    let scene = Scene::new("git clone -q . ../sibling");
    let paths = ["project", "sibling", "project", "sibling"]
        .map(|dir| create(&scene, dir, None).unwrap().path);
    assert_eq!(
        paths,
        ["x", "sibling-x", "x", "sibling-x"].map(|name| scene.root.join("worktrees").join(name))
    );
    let path = |branch: &str| {
        worktree::create(&worktree::Wanted {
            branch: branch.into(),
            ..scene.wanted("project", None)
        })
        .unwrap()
        .worktree
        .path
    };
    assert!(
        path("a/b").ends_with("worktrees/a-b") && path("a-b").ends_with("worktrees/project-a-b")
    );
}

#[test]
fn no_checkout_gets_a_worktrees_folder_among_its_untracked_files() {
    let scene = Scene::new(&format!(
        "{WITH_SUBMODULE}; git clone -q ../lib d/clone; echo clone > d/.gitignore; save ignore"
    ));
    assert_eq!(
        create(&scene, "project/sub", None).unwrap().path,
        scene.root.join("worktrees/x")
    );
    assert_eq!(
        create(&scene, "project/d/clone", None).unwrap().path,
        scene.root.join("project/d/worktrees/x")
    );
    worktree::create(&worktree::Wanted {
        folder: Some(scene.root.join("project/.trees")),
        ..scene.wanted("project", None)
    })
    .unwrap();
    assert_eq!(scene.user("git status -s"), "");
}

#[test]
fn a_failing_post_checkout_hook_is_a_note_and_a_failing_checkout_leaves_nothing() {
    let scene = Scene::new("hook post-checkout 'echo no node_modules >&2; exit 127'");
    let created = worktree::create(&scene.wanted("project", None)).unwrap();
    has(
        &created.worktree.notes.join(" "),
        "post-checkout hook failed: no node_modules",
    );
    assert_eq!(scene.agent("git status -s; cat mine"), "mine");
    created.discard();
    scene.user("echo 'a filter=f' > .git/info/attributes; git config filter.f.smudge false; git config filter.f.clean cat; git config filter.f.required true");
    fails(create(&scene, "project", None), "smudge filter f failed");
    assert_eq!(scene.user("git branch; ls .."), "* main\nproject");
}

#[test]
fn a_process_that_a_hook_leaves_running_is_not_waited_for() {
    let scene = Scene::new("mkfifo ../gate; hook post-checkout 'cat ../../gate &'");
    create(&scene, "project", None).unwrap();
    // This would block if the hook's process had exited.
    scene.sh("", "echo > gate");
}

#[test]
fn cancelling_ends_a_stalled_fetch_or_hook_and_leaves_nothing() {
    let stalls = [
        "git remote add origin ssh://stalled/x; git config core.sshCommand 'touch ../stalled; sleep 600; :'",
        "hook post-checkout 'touch ../../stalled; sleep 600'",
    ];
    for stall in stalls {
        let scene = Scene::new(stall);
        let wanted = scene.wanted("project", None);
        std::thread::scope(|scope| {
            let creating = scope.spawn(|| worktree::create(&wanted));
            while !scene.root.join("stalled").exists() && !creating.is_finished() {
                std::thread::sleep(Duration::from_millis(5));
            }
            wanted.cancel.cancel();
            fails(creating.join().unwrap(), "cancelled");
        });
        assert_eq!(scene.user("git branch; ls .."), "* main\nproject\nstalled");
    }
}

#[test]
fn a_worktree_that_is_gone_is_made_again_unless_its_branch_or_repository_is_gone_too() {
    let scene = Scene::new("");
    let worktree = scene.work("echo own > own; save own");
    let recreate = || {
        scene
            .change(&worktree)
            .recreate_worktree(&Cancel::default())
    };
    for removal in [
        "git worktree remove ../worktrees/x",
        "rm -r ../worktrees",
        "rm -r ../worktrees/x; mkdir ../worktrees/x",
    ] {
        scene.user(removal);
        has(&recreate().unwrap()[0], "was made again");
        assert_eq!(scene.agent("cat own"), "own");
    }
    scene.user("git worktree remove ../worktrees/x; git branch -qD x");
    fails(recreate(), "are both gone");
    scene.user("rm -rf .git; git init -q ..");
    fails(recreate(), "is no longer a git repository");
}
