use super::super::diffs::Range;
use super::super::steps::{Recorder, Turn};
use super::*;

fn turn(text: &str) -> Turn {
    Turn {
        time: 1,
        text: text.into(),
        shared_with: Vec::new(),
    }
}

fn in_checkout(scene: &Scene, touched: &[&str]) -> Subject {
    Subject::Edits(Edits {
        id: AgentId::new("agent"),
        cwd: scene.session(),
        is_sandboxed: false,
        touched_before_steps: Vec::new(),
        cancel: Cancel::default(),
        touched: touched.iter().map(|path| scene.root.join(path)).collect(),
    })
}

fn files(subject: &Subject, range: Range) -> Vec<String> {
    describe(subject.diff(&range, Detail::None).unwrap())
}

#[test]
fn a_step_has_one_turn_and_runs_no_hook_signs_nothing_and_leaves_the_branch_and_index_alone() {
    let scene = Scene::new("");
    let worktree = scene.work("echo staged >> a; git add a");
    scene.user("for name in reference-transaction post-index-change pre-commit; do hook $name 'exit 1'; done
                git config commit.gpgSign true; git config gpg.program false");
    let subject = Subject::Change(Box::new(scene.change(&worktree)));
    let mut recorder = Recorder::new(subject.clone());
    let state = || scene.agent("git rev-parse HEAD; cksum $(git rev-parse --git-path index)");
    let before = state();
    recorder.mark(None).unwrap();
    scene.agent("echo one > one; head -c 11000000 /dev/urandom > 'big *'");
    recorder
        .step(turn("\n\x1b[31mFirst line\nsecond"), None)
        .unwrap();
    recorder.step(turn("Nothing"), None).unwrap();
    scene.agent("echo user > user");
    recorder.mark(None).unwrap();
    recorder.step(turn("Nothing again"), None).unwrap();
    scene.agent("rm mine");
    recorder.step(turn(""), None).unwrap();

    let steps = subject.steps().unwrap();
    assert_eq!(steps.len(), 2, "{steps:#?}");
    assert!(steps[0].summary.ends_with("First line"));
    assert_eq!(
        (&*steps[1].summary, &*steps[0].left_out),
        ("Changed mine", &["big *".to_owned()][..])
    );
    assert_eq!(files(&subject, Range::Step(1)), ["one +1 -0"]);
    assert_eq!(files(&subject, Range::Step(2)), ["mine +0 -1"]);
    fails(
        subject.diff(&Range::Step(3), Detail::None),
        "no step 3: the agent has 2 steps",
    );
    assert_eq!(state(), before);
    assert!(files(&subject, Range::Whole).contains(&"big * binary".into()));
    scene.change(&worktree).keep().unwrap();
    assert_eq!(scene.user("find .git/objects -type f -size +1000"), "");
}

#[test]
fn without_a_worktree_only_the_agents_lines_are_shown_and_only_its_files_are_stored() {
    let scene = Scene::new(
        "echo '* text eol=crlf' > .gitattributes; echo .env > .gitignore; save crlf; rm a; git checkout -q a",
    );
    scene.user(r"printf 'earlier\r\n' >> a; echo private > private");
    let subject = in_checkout(&scene, &["project/a", "project/.env", "outside"]);
    let mut recorder = Recorder::new(subject.clone());
    recorder.mark(None).unwrap();
    scene.user(
        "sed -i.old s/^1.$/one/ a; rm a.old; rm -r d; echo secret > .env; echo far > ../outside",
    );
    recorder.step(turn(""), None).unwrap();
    scene.user("sed -i.old s/^10.$/user/ a; rm a.old; echo user >> mine; git add mine");
    recorder.mark(None).unwrap();
    scene.user("sed -i.old s/^5.$/five/ a; rm a.old");
    recorder.step(turn(""), None).unwrap();

    let whole = files(&subject, Range::Whole);
    let outside = |name| format!("{} +1 -0", scene.root.join(name).display());
    assert_eq!(
        whole,
        [
            "a +2 -2".into(),
            "d/b +0 -11".into(),
            outside("outside"),
            outside("project/.env")
        ]
    );
    assert_eq!(files(&subject, Range::Step(2)), ["a +1 -1"]);
    assert_eq!(scene.user("git cat-file -e $(git hash-object private) 2>/dev/null || echo absent; git fsck --no-dangling 2>&1"), "absent");

    scene.user("name=refs/pi-agents/edits/agent; git update-ref $name $(GIT_COMMITTER_DATE='2001-01-01 00:00' git commit-tree -p $name -m old $name^{tree})");
    super::super::expiry::drop_expired(&scene.session()).unwrap();
    assert_eq!(subject.steps().unwrap().len(), 0);
}
