use super::super::include::copy;
use super::*;

fn copy_into(scene: &Scene, worktree: &Worktree) -> Result<Option<String>> {
    copy(&scene.session(), &worktree.path, &Cancel::default())
}

#[test]
fn only_files_that_are_both_ignored_and_included_are_copied_and_nothing_is_overwritten() {
    let scene = Scene::new(
        r"printf '.env*\nkeys\n*.log\n' > .gitignore; save ignore
          printf '\357\273\277.env*\r\n# no logs\r\n!.env.production\r\nkeys/\r\nuntracked\r\n' > .worktreeinclude
          mkdir keys; for file in .env .env.local .env.production d/.env x.log untracked; do echo user > $file; done
          echo user > 'keys/:a b'; chmod 600 .env",
    );
    let worktree = scene.work("echo agent > .env.local");
    assert_eq!(copy_into(&scene, &worktree).unwrap(), None);
    assert_eq!(
        scene.agent("git ls-files --others"),
        ".env\n.env.local\nd/.env\nkeys/:a b"
    );
    assert_eq!(
        scene.agent("cat .env.local; ls -l .env | cut -c-10"),
        "agent\n-rw-------"
    );
}

#[test]
fn a_link_out_of_the_checkout_is_named_and_no_link_leads_back_into_it() {
    let scene = Scene::new(
        "echo '*.link' | tee .gitignore > .worktreeinclude; save ignore; mkdir ../outside; echo secret > ../outside/key
         ln -s ../outside folder.link; ln -s $PWD/../outside/key file.link; ln -s $PWD/mine absolute.link",
    );
    let worktree = scene.work("");
    has(
        &copy_into(&scene, &worktree).unwrap().unwrap(),
        "not copied: file.link, folder.link.",
    );
    assert_eq!(
        scene.agent("echo agent > absolute.link; ls *.link"),
        "absolute.link"
    );
    assert_eq!(scene.user("cat mine"), "mine");
}

#[test]
fn a_pattern_that_matches_too_much_is_refused_before_anything_is_copied() {
    for fill in [
        "(cd big; seq 10001 | xargs touch)",
        "dd of=big/file bs=1 seek=2000000000 count=0 2>&1",
    ] {
        let scene = Scene::new(&format!(
            "echo big | tee .gitignore > .worktreeinclude; save ignore; mkdir big; {fill}"
        ));
        let worktree = scene.work("");
        fails(
            copy_into(&scene, &worktree),
            "more than the limit of 10,000 files or 1 GiB, such as big/",
        );
        assert!(!worktree.path.join("big").exists());
    }
}

#[test]
fn a_file_that_only_the_users_checkout_ignores_is_not_copied() {
    let scene = Scene::new("echo .env | tee .gitignore > .worktreeinclude; echo key > .env");
    let worktree = scene.work("");
    has(
        &copy_into(&scene, &worktree).unwrap().unwrap(),
        "so they were not copied: .env.",
    );
    assert_eq!(scene.agent("git ls-files --others"), "");
}
