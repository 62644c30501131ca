use super::super::discard::discard;
use super::super::removal::{at_risk, remove, remove_if_clean};
use super::*;

#[test]
fn a_worktree_with_a_clean_submodule_is_removed() {
    let scene = Scene::new(WITH_SUBMODULE);
    let worktree = scene.work(INIT_SUBMODULE);
    has(
        &remove_if_clean(&scene.change(&worktree), &|| None).unwrap(),
        "was removed",
    );
    assert!(!worktree.path.exists());
    assert_eq!(scene.user("git status -s; cat sub/lib"), "lib");
}

#[test]
fn work_that_neither_the_branch_nor_a_stash_would_keep_stops_a_removal() {
    let commit = "(cd sub; echo more >> lib; save more); save pointer";
    let cases = [
        (
            "echo new > sub/new",
            "The submodule sub has 1 uncommitted file",
        ),
        (commit, "The submodule sub has 1 commit that no remote has"),
        (
            &format!("{commit}; git submodule -q deinit sub"),
            "The submodule sub has 1 commit that no remote has",
        ),
        (
            "git init -q own; (cd own; git commit -qm own --allow-empty); save embedded 2>&1",
            "The submodule own has 1 commit",
        ),
        (
            "git update-index --assume-unchanged a; echo edit >> a",
            "does not show the edits in a",
        ),
        (
            "git update-index --skip-worktree a mine; echo edit >> mine",
            "does not show the edits in mine,",
        ),
    ];
    for (work, said) in cases {
        let scene = Scene::new(WITH_SUBMODULE);
        let worktree = scene.work(&format!("{INIT_SUBMODULE}; {work}"));
        has(
            &remove_if_clean(&scene.change(&worktree), &|| None).unwrap(),
            said,
        );
        fails(remove(&scene.change(&worktree), &|| None), said);
        fails(
            discard(&scene.change(&worktree), &|| panic!("teardown")),
            said,
        );
        assert!(worktree.path.join("a").exists());
    }
}

#[test]
fn every_kind_of_uncommitted_file_goes_into_the_stash() {
    let scene = Scene::new("git config status.showUntrackedFiles no");
    let worktree = scene.work("echo new > new");
    has(
        &remove_if_clean(&scene.change(&worktree), &|| None).unwrap(),
        "was kept",
    );
    scene.agent("echo edit >> a; rm mine; echo intended > intended; git add -N intended");
    scene.agent("git worktree lock .");
    fails(remove(&scene.change(&worktree), &|| None), "is locked");
    scene.agent("git worktree unlock .");
    assert_eq!(
        at_risk(&scene.change(&worktree)).unwrap().uncommitted,
        ["a", "intended", "mine", "new"]
    );
    has(
        &remove(&scene.change(&worktree), &|| None).unwrap(),
        "git stash list",
    );
    assert_eq!(
        scene.user("git stash pop -q; cat new intended; tail -1 a; ls mine 2>/dev/null || true"),
        "new\nintended\nedit"
    );
}

#[test]
fn only_the_agents_own_commits_that_have_not_landed_are_at_risk() {
    let scene = Scene::new("");
    let worktree = scene.work("echo own >> a; save own");
    scene.user("echo user > user; save user");
    scene.agent("git rebase -q main");
    let unmerged = || at_risk(&scene.change(&worktree)).unwrap().unmerged;
    assert!(matches!(&unmerged()[..], [only] if only.ends_with(" own")));
    scene.land(&worktree, Method::Squash).unwrap();
    assert_eq!(unmerged(), [""; 0]);
}

#[test]
fn a_discard_keeps_every_kind_of_work_under_its_ref_even_if_the_folder_is_gone() {
    for (after, kept) in [
        ("true", "A\tcommitted\nD\tmine\nA\tnew"),
        ("rm -r $PWD", "A\tcommitted"),
    ] {
        let scene = Scene::new("git config status.showUntrackedFiles no");
        let worktree = scene.work(&format!(
            "echo a > committed; save work; rm mine; echo b > new; {after}"
        ));
        let name = discard(&scene.change(&worktree), &|| None)
            .unwrap()
            .kept_as
            .unwrap();
        assert_eq!(
            scene.user(&format!(
                "git gc -q --prune=now; git diff --name-status HEAD {name}"
            )),
            kept
        );
        assert_eq!(
            scene.user("git branch; git worktree list | wc -l"),
            "* main\n1"
        );
    }
}

#[test]
fn a_discard_deletes_no_branch_or_worktree_that_was_there_before_the_agent() {
    let scene = Scene::new("git switch -qc x; echo a > early; save early; git switch -q main");
    let worktree = scene.work("");
    has(
        &discard(&scene.change(&worktree), &|| None).unwrap().summary,
        "The branch x is kept",
    );
    assert_eq!(
        scene.user("git log -1 --format=%s x; git worktree list | wc -l"),
        "early\n1"
    );

    scene.user("git worktree add -q ../worktrees/x x");
    fails(
        discard(&scene.change(&scene.work("")), &|| None),
        "was there before the agent",
    );
    assert_eq!(scene.agent("cat early"), "a");
}

#[test]
fn a_discard_keeps_the_agents_base_if_no_other_branch_has_it() {
    let scene = Scene::new("git switch -qc old; echo a > early; save early");
    let worktree = scene.work("");
    scene.user("git switch -q main; git branch -qD old");
    let name = discard(&scene.change(&worktree), &|| None)
        .unwrap()
        .kept_as
        .unwrap();
    assert_eq!(scene.user(&format!("git show {name}:early")), "a");
}
