use super::*;

#[test]
fn a_nested_rule_that_takes_a_file_out_of_the_ignored_ones_shows_it_and_lands_it() {
    let scene =
        Scene::new("echo '.env*' > .gitignore; echo '!.env.example' > d/.gitignore; save ignore");
    let worktree = scene.work("echo A=1 | tee d/.env.example d/.env > .env.example");
    assert_eq!(scene.changed(&worktree), ["d/.env.example +1 -0"]);
    scene.land(&worktree, Method::Squash).unwrap();
    assert_eq!(scene.landed(), ["d/.env.example +1 -0"]);
}

#[test]
fn commits_that_the_agent_merges_or_rebases_onto_are_not_its_work() {
    for taking in [
        "git rebase -q main",
        "git merge -q --no-edit main",
        "git merge -q --no-commit --no-ff main 2>&1",
    ] {
        let scene = Scene::new("");
        let worktree = scene.work("echo own >> a; save own");
        scene.user("echo user > user; save user");
        scene.agent(taking);
        assert_eq!(scene.changed(&worktree), ["a +1 -0"], "{taking}");
        scene.user("git switch -qc elsewhere HEAD~");
        assert_eq!(scene.changed(&worktree), ["a +1 -0"], "{taking}");
    }
}

#[test]
fn neither_the_remotes_commits_nor_the_users_count_when_the_agent_has_both() {
    let scene = Scene::new(&format!("{WITH_REMOTE}; echo local > local; save local"));
    let worktree = scene.work("echo own >> a; save own");
    scene.sh("remote", "echo later > later; save later");
    scene.agent("git fetch -q; git merge -q --no-edit origin/main; git merge -q --no-edit main");
    assert_eq!(scene.changed(&worktree), ["a +1 -0"]);
    assert_eq!(scene.plan(&worktree).unwrap().foreign.len(), 2);
    scene.land(&worktree, Method::OwnChangesOnly).unwrap();
    assert_eq!(scene.landed(), ["a +1 -0"]);
}

#[test]
fn work_stays_the_agents_when_it_is_pushed_or_the_user_tries_it_out() {
    let scene = Scene::new(WITH_REMOTE);
    let worktree = scene.work("echo own >> a; save own; git push -qu origin x");
    scene.user("git switch -q --detach x");
    assert_eq!(scene.changed(&worktree), ["a +1 -0"]);
}

#[test]
fn a_conflict_in_a_merge_or_a_rebase_shows_its_markers_and_cannot_land() {
    for operation in ["merge", "rebase"] {
        let scene = Scene::new("");
        let worktree = scene.work("echo agent > mine; save agent");
        scene.user("echo user > mine; save user");
        scene.agent(&format!("git {operation} main || true"));
        let lines: Vec<String> = scene
            .diff(&worktree, "mine")
            .unwrap()
            .diff
            .lines
            .iter()
            .map(|line| format!("{}{}", line.sign, line.text))
            .collect();
        assert!(
            lines.contains(&"+<<<<<<< HEAD".into()) && lines.contains(&"+agent".into()),
            "{lines:?}"
        );
        assert_eq!(scene.changed(&worktree), ["mine +4 -0"]);
        fails(
            scene.plan(&worktree),
            &format!("in the middle of a {operation}"),
        );
        assert!(worktree::is_present(&worktree).unwrap());
    }
}

#[test]
fn odd_names_links_modes_and_the_users_diff_settings_change_nothing() {
    let settings = "diff.noprefix=true diff.external=false color.ui=always diff.renames=copies diff.context=0 diff.suppressBlankEmpty=true status.showUntrackedFiles=no core.quotePath=true diff.autoRefreshIndex=false";
    let scene = Scene::new(&format!(
        "for s in {settings}; do git config ${{s%=*}} ${{s#*=}}; done"
    ));
    let worktree = scene.work(r#"touch a; chmod +x d/b; ln -sf a mine; for name in '*' ':(top)x' '-n' 'é "q" b' "$(printf 'l\nf')" "$(printf 'bad\377')"; do printf 'one\n\ntwo' > "./$name"; done"#);
    let diff = scene.diff(&worktree, "").unwrap().diff;
    assert_eq!(diff.files.len(), 8, "{:?}", diff.files);
    for file in diff.files {
        let lines = scene.diff(&worktree, &file.path).unwrap().diff.lines;
        let count = |sign| lines.iter().filter(|line| line.sign == sign).count();
        assert_eq!(Some((count('+'), count('-'))), file.lines, "{}", file.path);
    }
    scene.land(&worktree, Method::Squash).unwrap();
    assert_eq!(
        scene.user("git rev-parse HEAD^{tree}; git status -s -uall"),
        scene.agent("git rev-parse HEAD^{tree}")
    );
}

#[test]
fn an_edit_that_keeps_the_size_and_time_of_the_checkout_is_seen() {
    let scene = Scene::new("git config core.trustctime false");
    let worktree = scene.work("touch -d 2020-01-01 mine; git add mine; echo nine > mine; touch -d 2020-01-01 mine $(git rev-parse --git-path index)");
    assert_eq!(scene.changed(&worktree), ["mine +1 -1"]);
}

#[test]
fn a_folder_that_is_no_longer_the_worktree_is_not_read() {
    for replace in [
        "mkdir x; echo other > x/file",
        "git init -q ../other; cd ../other; git commit -qm other --allow-empty; git worktree add -q ../worktrees/x; echo other > ../worktrees/x/file",
    ] {
        let scene = Scene::new("");
        let worktree = scene.work("echo own >> a; save own");
        scene.user(&format!(
            "git worktree remove ../worktrees/x; cd ../worktrees; {replace}"
        ));
        assert!(scene.diff(&worktree, "").unwrap().is_worktree_gone);
        assert_eq!(scene.changed(&worktree), ["a +1 -0"]);
        fails(worktree::is_present(&worktree), "Move that folder away");
        fails(
            super::super::removal::remove(&scene.change(&worktree), &|| None),
            "left alone",
        );
        has(
            &super::super::removal::remove_if_clean(&scene.change(&worktree), &|| None).unwrap(),
            "Nothing was removed",
        );
        scene.land(&worktree, Method::Merge).unwrap();
        assert_eq!(
            (scene.landed(), scene.agent("cat file")),
            (vec!["a +1 -0".into()], "other".into())
        );
    }
}

#[test]
fn a_worktree_on_another_branch_is_refused_by_name() {
    for (switch, on) in [("-c y", "y"), ("--detach", "no branch")] {
        let scene = Scene::new("");
        let worktree = scene.work(&format!(
            "echo own >> a; save own; git switch -q {switch}; echo more >> a"
        ));
        let said = format!("is on {on}, not on x. Run `git switch x` there");
        fails(worktree::is_present(&worktree), &said);
        assert_eq!(scene.changed(&worktree), ["a +2 -0"]);
        fails(scene.plan(&worktree), &said);
        has(
            &super::super::removal::remove_if_clean(&scene.change(&worktree), &|| None).unwrap(),
            "was kept",
        );
        scene.agent("git reset -q --hard HEAD~");
        fails(scene.diff(&worktree, ""), &said);
    }
}

#[test]
fn a_snapshot_is_what_git_add_all_stages_with_few_new_files_and_with_many() {
    for count in [1, 40] {
        let scene = Scene::new("echo '*.log' > .gitignore; save ignore");
        let worktree = scene.work(&format!(
            "rm mine; mkdir mine; echo inside > mine/file; rm -r d; echo file > d; touch kept.log other.log; git add -f kept.log
             git rm -q --cached a; git init -q nested; git -C nested commit -qm one --allow-empty; for n in $(seq {count}); do echo $n > new$n; done"
        ));
        let snapshot = scene.change(&worktree).read().unwrap().files;
        assert_eq!(
            snapshot,
            scene.agent("git add -A 2>/dev/null; git write-tree")
        );
    }
}
