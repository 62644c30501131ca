//! What a push publishes, and which pull request it opens.

use super::*;

#[test]
#[ignore = "needs gh"]
fn the_pull_request_goes_into_the_branch_that_the_work_started_from_and_is_known_without_a_server()
{
    let (rig, github) = on_github(&format!(
        "git clone -q -o company {SHOP} project; git -C project remote add backup ../seed"
    ));
    let term = rig.launch(&[]);
    work(
        &rig,
        "one",
        "--base release",
        "echo 2 > version; git commit -qam '--web $(touch ~/escaped) `id`' -m 'Why it matters'",
    );
    let asked = question(&rig, "one");
    has(
        &asked,
        "Push one to company, and open a pull request into release of acme/shop?",
    );
    has(&asked, "This publishes 1 commit of one");
    lacks(&asked, "of yours");
    assert_eq!(rig.git("github/acme/shop.git", "branch --list one"), "");

    let printed = rig.sh(
        "project",
        &format!("'{BINARY}' agents push one --yes --json"),
    );
    let pushed: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(
        (&pushed[0]["pullRequest"], &pushed[0]["remote"]),
        (&json!(URL), &json!("company"))
    );
    let pull = github.pull(1);
    assert_eq!(
        (&pull["base"], &pull["files"]),
        (&json!("release"), &json!(["version +1 -1"]))
    );
    assert_eq!(
        (&pull["title"], &pull["body"]),
        (
            &json!("--web $(touch ~/escaped) `id`"),
            &json!("Why it matters")
        )
    );

    // It is not read again within a minute, however often the changes are listed.
    github.requests();
    github.play("check", json!({ "number": 1, "name": "test" }));
    assert_eq!(row(&rig, "one")["pullRequestState"]["summary"], "#1 open");
    press(&term, &format!("{PREFIX}u"), URL);
    assert_eq!(github.requests(), 0);
    read_again(&rig, "one", "#1 checks pending");
    assert_eq!(github.requests(), 1);
    github.play(
        "check",
        json!({ "number": 1, "name": "test", "conclusion": "SUCCESS" }),
    );
    github.play("review", json!({ "number": 1, "state": "APPROVED" }));
    read_again(&rig, "one", "#1 checks passed, approved");
    term.wait_for("#1 checks passed, approved");

    more_work(&rig, "one", "echo 3 > version");
    term.wait_for("#1 newer work not pushed");
    term.send(ESC);
    term.quit();
    term.exit_code();
    github.requests();
    let known = row(&rig, "one");
    assert_eq!(
        (&known["pullRequest"], &known["pullRequestState"]["state"]),
        (&json!(URL), &json!("open"))
    );
    has(
        rig.run("agents changes").1,
        &format!("#1 newer work not pushed: {URL}"),
    );
    assert_eq!(github.requests(), 0);
    has(push(&rig, "one"), URL);
    assert_eq!(github.pull(1)["commits"].as_array().unwrap().len(), 2);
    assert_eq!(
        rig.git("github/acme/shop.git", "log -1 --format=%s one"),
        "Update version"
    );
    assert_eq!(github.pull(2), Value::Null);

    // A new conversation goes on watching it.
    let term = rig.launch(&[]);
    github.play(
        "check",
        json!({ "number": 1, "name": "test", "conclusion": "TIMED_OUT" }),
    );
    read_again(&rig, "one", "#1 checks failed, approved");
    term.wait_for("A check of one has failed");
}

#[test]
#[ignore = "needs gh"]
fn in_a_fork_the_branch_goes_where_git_pushes_and_the_pull_request_to_the_parent() {
    let layouts = [
        (
            format!("git clone -q {FORK} project; cd project; git remote add upstream {SHOP}"),
            "origin",
        ),
        (
            format!(
                "git clone -q {SHOP} project; cd project; git remote add mine {FORK}; git config remote.pushDefault mine"
            ),
            "mine",
        ),
        (
            format!(
                "git clone -q {SHOP} project; cd project; git remote set-url --push origin {FORK}"
            ),
            "origin",
        ),
    ];
    for (clone, remote) in layouts {
        let (rig, github) = on_github(&clone);
        colleague(&rig, "main", "echo up > up; git add up; git commit -qm up");
        let _term = rig.launch(&[]);
        work(&rig, "one", "", "echo 1 > one");
        work(&rig, "two", "--after one", "echo 2 > two");
        let asked = question(&rig, "two");
        has(
            &asked,
            &format!("Push two to {remote}, and open a pull request into main of acme/shop?"),
        );
        has(&asked, "It has the work of one too");
        lacks(&asked, "of yours");
        push(&rig, "two");
        assert_eq!(rig.git("github/acme/shop.git", "branch --list one two"), "");
        for (number, files) in [
            (1, json!(["one +1 -0"])),
            (2, json!(["one +1 -0", "two +1 -0"])),
        ] {
            let pull = github.pull(number);
            assert_eq!(
                [&pull["repo"], &pull["source"], &pull["base"]],
                ["acme/shop", "me/shop", "main"]
            );
            assert_eq!(pull["files"], files);
        }
        github.play("merge", json!({ "number": 1 }));
        assert_eq!(read_again(&rig, "one", "#1 merged")["state"], "landed");
        push(&rig, "two");
        assert_eq!(github.pull(2)["files"], json!(["two +1 -0"]));
    }
}

#[test]
#[ignore = "needs gh"]
fn the_default_repository_of_gh_counts_and_a_pull_request_that_the_user_has_opened_is_taken_over() {
    let (rig, github) = on_github(&format!(
        "git clone -q {FORK} project; cd project; git remote add upstream {SHOP}"
    ));
    let _term = rig.launch(&[]);
    work(
        &rig,
        "one",
        "",
        "echo 1 > one; git add one; git commit -qm one",
    );
    rig.sh("project", "gh repo set-default me/shop");
    has(question(&rig, "one"), "into main of me/shop?");
    rig.sh(
        "project",
        "git push -q origin one; gh pr create --head one --base release --title Mine --body ''",
    );
    more_work(&rig, "one", "echo 2 > one");
    has(
        question(&rig, "one"),
        "update the pull request #1?\norigin has a branch one already",
    );
    has(push(&rig, "one"), "me/shop/pull/1");
    assert_eq!(
        (&github.pull(1)["base"], github.pull(2)),
        (&json!("release"), Value::Null)
    );
}

#[test]
#[ignore = "needs gh"]
fn the_question_names_the_users_unpushed_commits_and_no_tag_or_uncommitted_file_of_theirs_is_pushed()
 {
    let (rig, github) = cloned();
    let commits = "git switch -qc private; for n in 1 2 3; do echo $n > p$n; git add -A; git commit -qm \"private $n\"; done";
    rig.sh(
        "project",
        &format!(
            "{commits}; git tag -am secret v9; git config push.followTags true; echo draft > draft"
        ),
    );
    let term = rig.launch(&[]);
    work(&rig, "one", "--base WORKING", "echo 1 > one");
    press(&term, &format!("{DOWN}d"), "1 + 1");
    let asked = press(
        &term,
        "P",
        "This also publishes 3 unpushed commits of yours",
    );
    for text in [
        "private 3",
        "started from private, which acme/shop does not have",
        "It changes 1 file: one",
    ] {
        has(&asked, text);
    }
    rig.write("worktrees/one/late", "not in the question");
    press(&term, "y", "the work has changed since you were asked");
    press(&term, "P", "It changes 2 files: late, one");
    press(&term, "y", URL);
    assert_eq!(
        github.pull(1)["files"],
        json!([
            "late +1 -0",
            "one +1 -0",
            "p1 +1 -0",
            "p2 +1 -0",
            "p3 +1 -0"
        ])
    );
    assert_eq!(rig.git("github/acme/shop.git", "tag"), "");
    lacks(question(&rig, "one"), "of yours");
}

#[test]
#[ignore = "needs gh"]
fn a_stack_has_a_pull_request_for_each_change_that_shows_only_its_work_through_fixes_and_squashes()
{
    let (rig, github) = cloned();
    rig.write("project/draft", "private");
    let term = rig.launch(&[]);
    work(
        &rig,
        "low",
        "--base WORKING",
        "seq 10 > low; git add low; git commit -qm 'Add low'; echo 11 >> low",
    );
    work(
        &rig,
        "mid",
        "--after low",
        "echo 1 > mid; sed -i 1s/1/one/ low",
    );
    work(
        &rig,
        "top",
        "--after mid --after low",
        "echo 1 > top; git add top; git commit -qm 'Add top'",
    );
    press(&term, &format!("{PREFIX}u"), "3 ready");
    press(&term, "jj\r", "Review top");
    let asked = press(
        &term,
        "P",
        "Push top to origin, and open a pull request into mid of acme/shop?",
    );
    has(
        &asked,
        "low is pushed first, and gets a pull request into main",
    );
    has(
        &asked,
        "mid is pushed first, and gets a pull request into low",
    );
    has(
        press(&term, "a", "It has the work of"),
        "into main of acme/shop?",
    );
    term.send(ESC);
    press(&term, "P", "push them all");
    press(&term, "y", "/pull/3");
    let shown = |number| {
        (
            github.pull(number)["base"].take(),
            github.pull(number)["files"].take(),
        )
    };
    assert_eq!(shown(1), (json!("main"), json!(["low +11 -0"])));
    assert_eq!(shown(2), (json!("low"), json!(["low +1 -1", "mid +1 -0"])));
    assert_eq!(shown(3), (json!("mid"), json!(["top +1 -0"])));
    assert_eq!(github.pull(3)["commits"], json!(["Add top"]));
    has(github.pull(2)["body"].to_string(), URL);

    more_work(&rig, "low", "echo 12 >> low");
    assert_eq!(rig.run("agents update mid").0, 0);
    play(&rig, "mid", "echo 2 >> mid");
    result_of(&rig, "mid");
    has(push(&rig, "mid"), "low is pushed first, which updates #1");
    assert_eq!(shown(2), (json!("low"), json!(["low +1 -1", "mid +2 -0"])));

    // The top is merged into the branch below it, which is not the target.
    github.play("merge", json!({ "number": 3 }));
    assert_eq!(read_again(&rig, "top", "#3 merged")["state"], "ready");
    github.play("merge", json!({ "number": 1 }));
    has(
        push(&rig, "mid"),
        "low has been merged, so the base becomes main",
    );
    assert_eq!(
        shown(2),
        (
            json!("main"),
            json!(["low +1 -1", "mid +2 -0", "top +1 -0"])
        )
    );
    github.play("merge", json!({ "number": 2, "deleteBranch": true }));
    read_again(&rig, "mid", "#2 merged");
    assert_eq!(states(&rig), ["low landed", "mid landed", "top landed"]);
    assert_eq!(
        rig.git("github/acme/shop.git", "log --all --format=%s -- draft"),
        ""
    );
    rig.sh("project", "git pull -q");
    assert_eq!(states(&rig), ["low landed", "mid landed", "top landed"]);
}

#[test]
#[ignore = "needs gh"]
fn the_top_of_a_stack_shows_only_its_work_while_the_agent_below_goes_on() {
    let (rig, github) = cloned();
    let _term = rig.launch(&[]);
    work(&rig, "low", "", "seq 3 > low");
    work(&rig, "top", "--after low", "echo 1 > top");
    more_work(&rig, "low", "echo fix >> low");
    push(&rig, "top");
    more_work(&rig, "top", "echo 2 >> top");
    assert_eq!(rig.run("agents send low more").0, 0);
    let working = rig.model.agent("low");
    push(&rig, "top");
    assert_eq!(github.pull(2)["files"], json!(["top +2 -0"]));

    github.play("merge", json!({ "number": 1 }));
    working.reply(bash("echo later > later"));
    rig.model.agent("low").say("done");
    result_of(&rig, "low");
    push(&rig, "low");
    has(push(&rig, "top"), "\n  Merge origin/main\n");
    let top = github.pull(2);
    assert_eq!(
        [&top["base"], &top["files"]],
        [&json!("main"), &json!(["top +2 -0"])]
    );
}

#[test]
#[ignore = "needs gh"]
fn a_question_that_is_longer_than_the_screen_scrolls() {
    let (rig, github) = cloned();
    let term = rig.launch(&[]);
    work(
        &rig,
        "one",
        "",
        "for n in $(seq 45); do echo $n > one; git add one; git commit -qm \"step $n.\"; done",
    );
    press(&term, &format!("{DOWN}d"), "1 + 45");
    lacks(press(&term, "P", "shows the others"), "It changes 1 file");
    press(&term, &"\x1b[6~".repeat(5), "It changes 1 file");
    press(&term, "y", URL);
    assert_eq!(github.pull(1)["commits"].as_array().unwrap().len(), 45);
}

#[test]
#[ignore = "needs gh"]
fn when_gh_fails_the_user_is_told_once_and_the_push_still_works() {
    let (rig, github) = cloned();
    let term = rig.launch(&[]);
    finished(
        &rig,
        &[
            ("one", "echo 1 > one"),
            ("two", "echo 2 > two"),
            ("three", "echo 3 > three"),
        ],
    );
    github.play("fail", json!({ "how": "unauthorized" }));
    has(
        push(&rig, "one"),
        "No pull request is opened, because `gh` is signed out",
    );
    assert_eq!(rig.git("github/acme/shop.git", "show one:one"), "1");
    github.play("fail", json!({ "how": null }));
    for name in ["one", "two", "three"] {
        push(&rig, name);
    }
    term.quit();
    term.exit_code();

    github.play("fail", json!({ "how": "limited" }));
    github.requests();
    for name in ["one", "two", "three"] {
        let_a_minute_pass(&rig, name);
    }
    let term = rig.launch(&["-c"]);
    term.wait_for("rate limit has been reached");
    has(
        rig.run("agents changes").1,
        "That may be out of date, because GitHub's rate limit",
    );
    assert_eq!(github.requests(), 1);
    assert_eq!(term.text().matches("cannot be read").count(), 1);

    drop(github);
    more_work(&rig, "one", "echo offline > one");
    has(
        push(&rig, "one"),
        "may be out of date, because `gh` cannot reach GitHub. The pull request is",
    );
    has(question(&rig, "one"), "update the pull request #1?");
    assert_eq!(
        row(&rig, "one")["pullRequestState"]["problem"],
        "`gh` cannot reach GitHub"
    );
}

#[test]
#[ignore = "needs gh"]
fn with_another_forge_or_without_gh_the_address_that_the_remote_prints_is_kept() {
    let (mut rig, github) = on_github("git clone -q git@forge.invalid:acme/shop.git project");
    let address = "https://forge.invalid/acme/shop/-/merge_requests/new?source_branch=one";
    let hook = format!(
        "printf 'See https://forge.invalid/news\\nTo create a merge request, visit:\\n  {address}\\033[2J\\n'"
    );
    rig.script("github/acme/shop.git/hooks/post-receive", &hook);
    let term = rig.launch(&[]);
    finished(&rig, &[("one", "echo 1 > one"), ("two", "echo 2 > two")]);
    has(question(&rig, "one"), "Push one to origin?");
    has(
        push(&rig, "one"),
        &format!("The remote has printed {address}\n"),
    );
    assert_eq!(row(&rig, "one")["pullRequest"], address);
    assert_eq!(github.requests(), 0);
    term.quit();
    term.exit_code();

    rig.sh(
        "",
        "mkdir few; ln -s $(command -v git) $(command -v sh) few",
    );
    rig.env
        .insert("PATH".into(), rig.home.join("few").display().to_string());
    let said = push(&rig, "two");
    has(&said, "because `gh` is not installed");
    has(&said, address);
}
