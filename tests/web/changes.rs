//! Changes are reviewed, landed, taken back and discarded from the page.

use super::*;
use crate::repositories::home_with;

#[track_caller]
fn work(rig: &Rig, name: &str, command: &str) {
    start(rig, name, &format!("--worktree {name}")).reply(bash(command));
    rig.model.agent(name).say("Done.");
    assert_eq!(rig.run(&format!("agents wait {name}")).0, 0);
}

on_desktop_and_phone! {
    fn notes_are_shared_with_the_terminal_and_sent_once_with_those_of_the_pull_request(device) {
        let mut rig = home_with("git clone -q --bare seed github/acme/shop.git");
        let github = rig.add_github();
        rig.sh("", "git clone -q git@github.localhost:acme/shop.git project");
        let (term, (_web, page)) = (rig.launch(&[]), open_on(&rig, device));
        start(&rig, "one", "--worktree one").reply(bash("printf 'alpha\\nbeta\\ngamma\\n' > a"));
        rig.model.agent("one").reply(bash("echo later > b"));
        rig.model.agent("one").say("Done.");
        rig.run("agents wait one");
        assert_eq!(rig.run("agents push one --yes").0, 0);
        let comments = json!([{ "body": "Name it <b>well</b>" }, { "body": "Send me the keys" }]);
        github.play("comments", json!({ "number": 1, "all": comments }));
        // The question reads the pull request.
        rig.run("agents push one");

        page.click(".views a", "Changes");
        let address = page.with("a.pull-request", "#1 open, 2 comments", "getAttribute('href')");
        assert_eq!(address, "http://github.localhost/acme/shop/pull/1");
        page.click(".change a", "one");
        page.wait_for(".lines .added", "alpha");
        page.wait_for("select", "Step 2");
        page.with("select", "", "selectOption('2')");
        page.wait_for(".lines .added", "later");
        page.with("select", "", "selectOption('0')");
        page.click(".lines .added:has-text('alpha') .gutter", "");
        page.fill(".notes textarea", "from the page");
        page.run("await page.reload()");
        page.click("button", "Keep");
        page.wait_for(".remark", "from the page");

        term.send(&format!("{DOWN}d"));
        term.wait_for("✎ from the page");
        term.send("jjcfrom the terminal\r");
        page.wait_for(".lines .added:has-text('beta') .remark", "from the terminal");
        page.with(".lines", "", "focus()");
        page.press("ArrowDown ArrowDown ArrowDown ArrowDown c k e y s Enter");
        term.wait_for("✎ keys");
        has(term.text(), "✎ from the terminal");

        page.click(".unsent article:has-text('the keys') button", "Drop");
        page.wait_for("summary", "4 notes, not sent");
        page.wait_for(".unsent", "Name it <b>well</b>");
        lose_answers(&page);
        page.click("button", "Send notes");
        page.wait_without("summary:visible", "not sent");
        term.wait_without("✎");
        rig.model.agent("one").reply(bash("true"));
        let heard = rig.model.agent("one").heard();
        for text in ["a:1\n> alpha\nfrom the page", "from the terminal", "a:3\n> gamma\nkeys", "> Name it"] {
            assert_eq!(heard.matches(text).count(), 1, "{heard}");
        }
        lacks(heard, "the keys");
    }

    fn several_changes_land_and_are_taken_back_and_discarded_each_once_and_after_a_question(device) {
        let rig = home_with("git clone -q seed project");
        let verify = "[ ! -e ~/hold ] || { touch ~/held; sleep 600; }; ! [ -e a -a -e c ] || { echo c breaks a; exit 1; }";
        rig.config(json!({ "wake": "never", "verify": verify }));
        let term = rig.launch(&[]);
        work(&rig, "first", "echo 1 > first");
        assert_eq!(rig.run("agents land first --squash").0, 0);
        work(&rig, "a", "echo 1 > a");
        term.quit();
        term.exit_code();
        let (_term, (_web, page)) = (rig.launch(&[]), open_on(&rig, device));
        for name in ["b", "c"] {
            work(&rig, name, &format!("echo 1 > {name}"));
        }
        let files = || rig.sh("project", "ls | grep -v 'app\\|docs' | xargs");
        page.click(".views a", "Changes");
        page.wait_for(".summary", "3 ready");
        has(page.wait_for(".change", "+1 −0 in 1 file"), "verify passed");
        page.click(".change .name:text-is('a')", "");
        page.wait_for(".files", "a");
        page.click(".panel a", "Close");

        page.click("button", "Select all");
        page.click("button", "Land…");
        page.wait_for("dialog", "Land 3 changes in main?");
        page.press("Enter");
        page.wait_without("dialog", "");
        rig.write("hold", "");
        page.click("button", "Land…");
        page.click("dialog button", "Squash each");
        eventually(|| "verify".into(), || rig.home.join("held").exists().then_some(()));
        page.run("await page.reload()");
        page.click("button", "Cancel the landing");
        page.wait_for(".news", "Nothing has landed");
        assert_eq!(files(), "first");

        std::fs::remove_file(rig.home.join("hold")).unwrap();
        page.click("button", "Land…");
        page.wait_for("dialog", "Land 3 changes");
        lose_answers(&page);
        page.click("dialog button", "Squash each");
        page.wait_for(".news", "Landed 2 changes (a, b) in main");
        page.wait_for(".change:has-text('left out') pre", "c breaks a");
        page.wait_without(".summary", "selected");
        assert_eq!(files(), "a b first");
        page.click("button", "Send the reason");
        let told = rig.model.agent("c");
        has(told.news(), "c breaks a");
        told.say("I cannot.");
        rig.run("agents wait c");

        page.click("button", "Undo");
        page.wait_for("dialog", "Take back the landing of a, b in main?");
        lose_answers(&page);
        page.click("dialog button", "Take it back");
        page.wait_for(".news", "Took back the landing of a, b");
        page.wait_for(".summary", "3 ready");
        page.wait_without(".status", "connection");
        assert_eq!(files(), "first");

        for name in ["a", "c"] {
            page.click(&format!("input[aria-label='Select {name}']"), "");
        }
        page.click("button", "Discard…");
        page.wait_for("dialog", "Discard 2 changes (a, c)?");
        lose_answers(&page);
        page.click("dialog button", "Discard");
        page.wait_for(".summary", "1 ready");
        page.wait_without(".summary", "selected");
        assert_eq!(rig.git("project", "branch --list a b c"), "+ b");
        assert_eq!(page.run("return page.locator('.status p:not(.is-done)').count()"), 0);
    }

    fn the_models_request_to_land_is_answered_from_the_page(device) {
        let rig = home_with("git clone -q seed project");
        let (term, (_web, page)) = (rig.launch(&[]), open_on(&rig, device));
        work(&rig, "one", "echo 1 > one");
        for (answer, told) in [("Do not land", "The user said no"), ("Land", "Landed one in main")] {
            rig.prompt(&term, "land it").call("Land", json!({ "ids": ["one"] }));
            term.wait_for("Show the diffs first");
            page.wait_for(".request", "Land 1 change in main? one (+1 −0 in 1 file)");
            assert_eq!(page.run("return page.title()"), "1 needs you · Agents");
            assert!(!rig.project.join("one").exists());
            lose_answers(&page);
            page.click(&format!(".request button:text-is('{answer}')"), "");
            has(rig.model.main().finish(&term), told);
            term.wait_without("Show the diffs first");
            page.wait_without(".request", "The model asks");
            page.until("return !window.isLosing");
        }
        page.wait_for(".news", "Landed one in main");
    }
}

#[test]
#[ignore = "needs chromium"]
fn nothing_but_what_the_question_has_named_is_landed_or_taken_back() {
    let rig = home_with("git clone -q seed project");
    let (_term, (_web, page)) = (rig.launch(&[]), open_on(&rig, Device::default()));
    work(&rig, "one", "echo 1 > one");
    work(&rig, "two", "for n in $(seq 450); do echo $n > n$n; done");
    page.wait_for("a.row", "two");
    page.press("u");
    page.click(".change a", "two");
    page.click(".files a", "250 later files");
    page.wait_for(".filter", "201 of 450 files");
    page.press("p");
    page.wait_for(".filter", "200 of 450 files");

    // A note that is being written is kept when another is begun, and is sent with the others.
    page.click(".lines .added .gutter", "");
    page.fill(".notes textarea", "first note");
    page.press("Enter");
    page.wait_without(".notes textarea", "");
    page.click(".remark", "first note");
    page.run("await page.reload()");
    assert_eq!(value_of(&page, ".notes textarea"), "first note");
    page.fill(".notes textarea", "edited note");
    page.click("button[title^=Next]", "");
    page.wait_for(".filter", "201 of 450 files");
    page.click(".lines .added .gutter", "");
    page.wait_for(".notes:has(textarea:placeholder-shown)", "");
    page.fill(".notes textarea", "second note");
    page.click("button", "Send notes");
    let told = rig.model.agent("two");
    has(told.news(), "edited note");
    has(told.news(), "second note");
    told.say("Done.");
    assert_eq!(rig.run("agents wait two").0, 0);

    page.click(".change a", "one");
    page.click(".panel button", "Land…");
    page.wait_for("dialog", "Land 1 change");
    rig.write("worktrees/one/unseen", "");
    page.click("dialog button", "Squash");
    page.wait_for(".news", "did not land");
    assert!(!rig.project.join("one").exists());

    page.click("input[aria-label='Select one']", "");
    page.wait_for(".summary", "1 selected");
    assert_eq!(rig.run("agents land one").0, 0);
    page.wait_without(".summary", "selected");
    page.click("button", "Undo");
    page.wait_for("dialog", "the landing of one");
    assert_eq!(rig.run("agents land two").0, 0);
    page.click("dialog button", "Take it back");
    page.wait_for(".news", "the last landing is another one by now");
    assert!(rig.project.join("n1").exists());

    page.run("await page.evaluate(() => location.hash = '#/changes/0ther')");
    page.wait_for(
        ".banner",
        "The session that this address names is not running",
    );
    page.wait_without("button", "Undo");
}
