//! What git has said is kept only while it is true.

use super::*;

fn open(scene: &Scene, dir: &str) -> Checkout {
    Checkout::find(&scene.root.join(dir)).unwrap()
}

#[test]
fn a_question_about_ids_runs_git_once() {
    let scene = Scene::new("echo more >> a; save second");
    let (old, new) = (
        scene.user("git rev-parse @~"),
        scene.user("git rev-parse @"),
    );
    let trace = scene.root.join("trace");
    let git = open(&scene, "project").git().env("GIT_TRACE", &trace);
    for _ in 0..3 {
        assert_eq!(git.edits(&old, &new).unwrap().len(), 1);
        assert!(git.is_ancestor(&old, &new).unwrap());
        assert!(!git.is_ancestor(&new, &old).unwrap());
    }
    assert_eq!(scene.sh("", "grep -c built-in trace"), "3");
}

#[test]
fn a_name_is_looked_up_each_time() {
    let links = "git config core.preferSymlinkRefs true; git symbolic-ref HEAD refs/heads/main";
    for storage in ["", "git refs migrate --ref-format=reftable", links] {
        let scene = Scene::new(&format!("rm -r .git/logs; {storage}"));
        let checkout = open(&scene, "project");
        let first = scene.user("git rev-parse @");
        assert_eq!(checkout.git().edits(&first, "HEAD").unwrap(), []);
        assert_eq!(checkout.branch().unwrap().unwrap(), "main");
        scene.user("git switch -qc mine");
        assert_eq!(checkout.branch().unwrap().unwrap(), "mine");
        scene.user("echo more >> a; save second");
        assert_eq!(checkout.git().edits(&first, "HEAD").unwrap().len(), 1);
        for branch in ["main", "mine"] {
            scene.user(&format!(
                "git symbolic-ref refs/heads/alias refs/heads/{branch}"
            ));
            scene.user("git symbolic-ref HEAD refs/heads/alias");
            assert_eq!(checkout.branch().unwrap().unwrap(), branch);
        }
        scene.user("git switch -q --detach");
        assert_eq!(checkout.branch().unwrap(), None);
    }
}

#[test]
fn history_is_read_again_once_it_has_been_deepened_or_replaced() {
    let scene = Scene::new("git branch old; echo more >> a; save second");
    let (old, new) = (
        scene.user("git rev-parse @~"),
        scene.user("git rev-parse @"),
    );
    scene.sh(
        "",
        "git clone -q --depth 1 --no-single-branch file://$PWD/project shallow",
    );
    let descends = || open(&scene, "shallow").is_ancestor(&old, &new).unwrap();
    assert!(!descends());
    scene.sh("shallow", "git fetch -q --unshallow");
    assert!(descends());
    scene.sh("shallow", "git replace --graft HEAD");
    assert!(!descends());
    scene.sh("shallow", "git pack-refs --all");
    assert!(!descends());
    scene.sh("shallow", &format!("git replace -d {new}"));
    assert!(descends());
}
