use super::super::include::copy;
use std::fs;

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

const WITH_MAKE: &str = r"printf 'out/app: out/lib\n\tcp out/lib out/app\nout/lib: mine\n\tmkdir -p out; cp mine out/lib\n' > Makefile
    echo out | tee .gitignore > .worktreeinclude; save make";

#[test]
fn make_builds_the_worktrees_code_whenever_the_copied_build_was_made() {
    let build = "echo other > mine; make -s";
    for (before, after) in [
        (build, ""),
        ("", build),
        (build, "touch -t 203701010000 out/*"),
    ] {
        let scene = Scene::new(&format!("{WITH_MAKE}\n{before}"));
        let worktree = scene.work("");
        scene.user(after);
        copy_into(&scene, &worktree).unwrap();
        assert_eq!(
            scene.agent("test out -ot mine; cat out/app; make -s; cat out/app"),
            "other\nmine"
        );
    }
}

#[test]
fn copies_keep_their_order_and_old_ones_keep_their_time() {
    let scene = Scene::new(&format!(
        "{WITH_MAKE}; mkdir out; touch -t 200101010000 out/old"
    ));
    let worktree = scene.work("");
    scene.user("touch -t 203701010000 out/z; touch -t 203701010001 out/a out/b; touch out/now; chmod 400 out/a");
    copy_into(&scene, &worktree).unwrap();
    assert_eq!(
        scene.agent("ls -t mine out/* | xargs"),
        "mine out/a out/b out/z out/now out/old"
    );
    let time = |root: &Path| root.join("out/old").metadata().unwrap().modified().unwrap();
    assert_eq!(time(&worktree.path), time(&scene.session()));
}

#[test]
fn a_build_that_names_the_checkout_by_its_absolute_path_is_left_out() {
    let scene = Scene::new(
        "printf '%s\n' 'build*' .env CMakeCache.txt Makefile | tee .gitignore > .worktreeinclude; save ignore
         mkdir build-cmake build-ninja build-relative; touch .env Makefile build-cmake/app build-ninja/app
         echo CMAKE_HOME_DIRECTORY:INTERNAL=$PWD | tee CMakeCache.txt > build-cmake/CMakeCache.txt
         echo build app: cc $PWD/a > build-ninja/build.ninja; echo build app: cc ../a > build-relative/build.ninja",
    );
    let worktree = scene.work("");
    has(
        &copy_into(&scene, &worktree).unwrap().unwrap(),
        "not copied: CMakeCache.txt, Makefile, build-cmake",
    );
    assert_eq!(
        scene.agent("git ls-files --others"),
        ".env\nbuild-relative/build.ninja"
    );
}

#[test]
fn every_line_end_and_encoding_gives_the_same_files() {
    let scene = Scene::new("echo '*.key' > .gitignore; save ignore; touch a.key é.key no.key");
    let worktree = scene.work("");
    let file = scene.session().join(".worktreeinclude");
    for end in ["\n", "\r\n", "\r"] {
        let plain = ["a.key", "# keys", "é*", "no*", "!no.key", ""].join(end);
        let marked = format!("\u{feff}{plain}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        let contents: [Vec<u8>; 4] = [
            plain.into(),
            marked.clone().into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for content in contents {
            fs::write(&file, &content).unwrap();
            assert_eq!(copy_into(&scene, &worktree).unwrap(), None);
            assert_eq!(
                scene.agent("echo *.key; rm -f *.key"),
                "a.key é.key",
                "{content:?}"
            );
        }
    }
    fs::write(&file, "a.key\nb\0\n\0").unwrap();
    fails(copy_into(&scene, &worktree), "Save it as UTF-8");
}

#[test]
fn an_interrupted_copy_leaves_neither_half_a_file_nor_one_that_could_be_committed() {
    let scene = Scene::new(
        "echo big > .gitignore; save ignore; seq 1000 > big
         printf '%s\n' big .env edited | tee .gitignore > .worktreeinclude; echo key | tee edited > .env",
    );
    let staged = "$(git rev-parse --git-dir)/.pi-agents-copying";
    let worktree = scene.work(&format!(
        "seq 5 > {staged}; echo key > .env; echo own > edited"
    ));
    has(
        &copy_into(&scene, &worktree).unwrap().unwrap(),
        "not copied: .env.",
    );
    assert_eq!(
        scene.agent(&format!("test ! -e {staged}; tail -n1 big; git status -s")),
        "1000\n?? edited"
    );
}
