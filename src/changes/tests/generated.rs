use super::super::generated::Generated;
use super::super::{discard, removal};
use super::*;

const SETUP: &str = "sed -i.old 's/^1$/locked/' a; rm a.old; ln -s /nowhere node_modules; rm mine";

fn run_setup(scene: &Scene, worktree: &Worktree) {
    let setup = || {
        scene.agent(SETUP);
        Ok(())
    };
    Generated::during_setup(worktree, setup).unwrap();
}

fn set_up(scene: &Scene) -> Worktree {
    let worktree = scene.work("");
    run_setup(scene, &worktree);
    scene.change(&worktree).mark().unwrap();
    worktree
}

#[test]
fn what_setup_writes_is_no_work_and_keeps_no_worktree() {
    let scene = Scene::new("");
    let worktree = set_up(&scene);
    let change = scene.change(&worktree);
    assert_eq!(scene.state(&worktree), "empty");
    assert!(discard::is_unchanged(&change).unwrap());
    has(
        &removal::remove_if_clean(&change, &|| None).unwrap(),
        "was removed",
    );
    assert_eq!(scene.state(&worktree), "empty");
}

#[test]
fn it_does_not_land_even_if_the_agent_has_committed_it_or_edited_the_same_file() {
    for method in [Method::Merge, Method::Squash] {
        for commit in [":", "save all"] {
            let scene = Scene::new("");
            let worktree = set_up(&scene);
            scene.agent(&format!("echo own >> a; {commit}"));
            assert_eq!(scene.changed(&worktree), ["a +1 -0"]);
            scene.land(&worktree, method).unwrap();
            assert_eq!(scene.landed(), ["a +1 -0"]);
            assert_eq!(scene.state(&worktree), "landed");
            assert_eq!(scene.agent("head -1 a"), "locked");
        }
    }
}

#[test]
fn a_line_of_setups_that_the_agent_rewrites_is_its_work_and_so_is_an_edit_between_two_tries() {
    let scene = Scene::new("");
    let worktree = scene.work("");
    let failing = || anyhow::bail!("it failed after {}", scene.agent("echo half > half"));
    fails(Generated::during_setup(&worktree, failing), "it failed");
    scene.agent("echo fix > fix");
    run_setup(&scene, &worktree);
    scene.agent("sed -i.old s/locked/own/ a; rm a.old");
    assert_eq!(scene.changed(&worktree), ["a +1 -1", "fix +1 -0"]);
}

#[test]
fn an_edit_of_setups_that_the_user_has_committed_too_is_not_taken_back() {
    let scene = Scene::new("");
    let worktree = set_up(&scene);
    scene.user("sed -i.old 's/^1$/locked/' a; rm a.old; save lock");
    scene.agent("git checkout -q a; git merge -q main; echo own >> a");
    assert_eq!(scene.changed(&worktree), ["a +1 -0"]);
}

#[test]
fn after_a_killed_setup_its_files_are_no_work_and_a_later_edit_is() {
    let scene = Scene::new("");
    let worktree = scene.work("");
    let killed = || -> Result<()> { panic!("killed after {}", scene.agent("echo half > half")) };
    let setup = std::panic::AssertUnwindSafe(|| Generated::during_setup(&worktree, killed));
    assert!(std::panic::catch_unwind(setup).is_err());
    scene.agent("echo fix > fix; touch -t 209901010000 fix; touch -t 200001010000 half");
    run_setup(&scene, &worktree);
    assert_eq!(scene.changed(&worktree), ["fix +1 -0"]);
}
