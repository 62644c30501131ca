//! The page in Chromium, with real agents.

use nix::sys::signal::Signal;

use super::*;

fn open(rig: &Rig) -> (Web, Browser) {
    open_on(rig, Device::default())
}

fn names(page: &Browser) -> Value {
    page.run("return page.locator('a.row .name').allInnerTexts()")
}

#[test]
#[ignore = "needs chromium"]
fn an_agent_is_steered_followed_up_stopped_and_retried_each_once_and_a_draft_survives() {
    let rig = Rig::without_spares();
    let (web, page) = open(&rig);
    page.wait_for(".banner", "No server is running. Run pi-agents-tui");
    lacks(page.run("return page.url()").to_string(), &web.token);
    let term = rig.launch(&[]);
    page.wait_for(".banner", "no agents yet");
    rig.delegate(&term, &["one"]);
    let first = rig.model.agent("one");
    page.click("a.row .cells", "one");
    page.fill(MESSAGE, "go left");
    page.with("button", "Steer", "dblclick()");
    page.wait_for(".pending", "Not read yet: go left");
    page.fill(MESSAGE, "a draft");
    first.reply(bash("echo first step"));
    let second = rig.model.agent("one");
    assert_eq!(second.heard().matches("go left").count(), 1);
    page.wait_for(".entry.user", "go left");
    assert_eq!(value_of(&page, MESSAGE), "a draft");
    page.run("await page.reload()");
    assert_eq!(value_of(&page, MESSAGE), "a draft");

    page.with(MESSAGE, "", "press('Alt+Enter')");
    page.wait_without("textarea:not(:placeholder-shown)", "");
    second.say("The **first** report.");
    let third = rig.model.agent("one");
    has(third.news(), "a draft");
    page.wait_for(".entry strong", "first");
    third.reply(bash("sleep 613"));
    rig.process("sleep 613");
    page.click("button", "Stop");
    page.wait_for("h2", "stopped");
    page.wait_for(".entry.tool:has(.took:not(:empty))", "sleep 613");
    let stopped = page.run("return page.url()");
    page.with("button", "Retry", "dblclick()");
    rig.model.agent("one").say("The retried report.");
    page.wait_for(".entry", "The retried report.");
    assert_eq!(names(&page).as_array().unwrap().len(), 2);
    page.run("await page.goBack()");
    page.wait_for("h2", "stopped");
    assert_eq!(page.run("return page.url()"), stopped);
}

#[test]
#[ignore = "needs chromium"]
fn questions_come_first_are_counted_in_the_title_and_are_answered_by_keyboard_and_on_a_phone() {
    let rig = Rig::without_spares();
    let gate = r#"pi.on("tool_call", async ({ toolName }, { ui }) => toolName === "bash"
        && { block: true, reason: `answer: ${await ui.confirm("Run it?", "rm -rf build")}` });"#;
    rig.extension("gate", gate);
    let (term, (_web, page)) = (rig.launch(&[]), open(&rig));
    let start = |name: &str| {
        let args = ["agents", "start", &format!("task {name}"), "--name", name];
        assert!(
            rig.command(BINARY, &args)
                .output()
                .unwrap()
                .status
                .success()
        );
        rig.model.agent(name)
    };
    start("finished").say("Done.");
    let _working = start("working");
    start("asker").call(
        "AskParent",
        json!({ "question": "Which colour?", "options": ["red"] }),
    );
    start("gated").reply(bash("rm -rf build"));
    term.wait_for("2 need you");
    page.wait_for(".summary", "2 need you, 1 running, 1 done");
    assert_eq!(
        names(&page),
        json!(["asker", "gated", "working", "finished"])
    );
    assert_eq!(page.run("return page.title()"), "2 need you · Agents");

    page.press("j");
    page.wait_for(".question", "Which colour?");
    page.press("m t e a l Enter");
    has(rig.model.agent("asker").news(), "answered: teal");
    page.run("await page.setViewportSize({ width: 360, height: 700 })");
    page.click("a", "Close");
    page.click("a.row .cells", "gated");
    page.wait_for(".question", "rm -rf build");
    assert_eq!(
        page.run("return page.evaluate('document.documentElement.scrollWidth')"),
        360
    );
    page.click(".question button", "No");
    assert_eq!(rig.model.agent("gated").news(), "answer: false");
    page.wait_without(".question", "Run it?");
    assert_eq!(page.run("return page.title()"), "Agents");
}

/// The texts of the entries on the page, after it has loaded all that it can hold.
fn entries(page: &Browser) -> Vec<String> {
    serde_json::from_value(page.run("return page.locator('.entry .content').allInnerTexts()"))
        .unwrap()
}

#[test]
#[ignore = "needs chromium"]
fn a_long_transcript_is_searched_and_paged_before_and_after_its_server_restarts() {
    let rig = Rig::without_spares();
    let (term, (_web, page)) = (rig.launch(&[]), open(&rig));
    rig.delegate(&term, &["one"]);
    page.click("a.row .cells", "one");
    let calls = (1..=70).fold(bash("echo needle; exit 3"), |reply, number| {
        reply.and_call("bash", json!({ "command": format!("echo step {number}.") }))
    });
    rig.model.agent("one").reply(calls);
    let _last = rig.model.agent("one");
    let check = || {
        page.click("button", "End");
        page.wait_for(".entry", "step 70.");
        page.press("2 /");
        page.run("await page.keyboard.type('NEEDLE')");
        page.wait_without(".event", "step 70.");
        has(page.wait_for(".entries", "exit 3"), "✗");
        page.click(".event", "exit 3");
        page.wait_for(".entry.target pre", "Command exited with code 3");
        page.click("button", "End");
        page.wait_for(".entry", "step 70.");
        page.run("await page.locator('.panel .scroller').evaluate((list) => list.scrollTo(0, 0))");
        page.wait_for(".entry.user", "task one");
        let steps = entries(&page)
            .into_iter()
            .filter(|text| text.contains("echo step"));
        let numbers = steps.map(|text| {
            text.split_once("step ")
                .unwrap()
                .1
                .split('.')
                .next()
                .unwrap()
                .parse()
                .unwrap()
        });
        assert_eq!(numbers.collect::<Vec<u32>>(), Vec::from_iter(1..=70));
    };
    check();

    page.fill(MESSAGE, "carry on");
    signal(rig.process("--internal-serve"), Signal::SIGKILL);
    page.wait_for(".banner", "has ended");
    page.wait_for("h2", "unknown");
    page.click("button", "Follow up");
    page.wait_for(".status", "The server has gone");
    term.exit_code();
    let _term = rig.launch(&["-c"]);
    page.wait_without(".banner", "has ended");
    assert_eq!(
        page.run("return page.locator('[aria-label=Sessions] a').count()"),
        1
    );
    check();
    page.click("button", "Follow up");
    let resumed = rig.model.agent("one");
    assert_eq!(resumed.heard().matches("carry on").count(), 1);
    resumed.say("Resumed and done.");
    page.click("button", "End");
    page.wait_for(".entry", "Resumed and done.");
}

#[test]
#[ignore = "needs chromium"]
fn the_page_reconnects_and_an_action_whose_answer_was_lost_is_applied_once() {
    let rig = Rig::without_spares();
    let (term, (web, page)) = (rig.launch(&[]), open(&rig));
    rig.delegate(&term, &["one"]);
    let first = rig.model.agent("one");
    page.click("a.row .cells", "one");
    page.run("await page.route('**/actions', async (route) => { await route.fetch(); await route.abort(); }, { times: 2 })");
    page.fill(MESSAGE, "go left");
    page.click("button", "Steer");
    page.wait_for(".status", "once the connection is back");
    page.wait_without(".status", "once the connection is back");
    first.reply(bash("true"));
    let second = rig.model.agent("one");
    assert_eq!(second.heard().matches("go left").count(), 1);

    // Without a connection, the user sends a message, leaves the agent, comes back and sends it again.
    page.run("await page.route('**/actions', (route) => route.abort())");
    page.fill(MESSAGE, "go right");
    page.click("button", "Steer");
    page.click("a", "Close");
    page.click("a.row .cells", "one");
    page.click("button", "Steer");
    page.fill(MESSAGE, "go right and then up");
    page.wait_for(".status", "once the connection is back");
    page.run("await page.unroute('**/actions')");
    page.wait_without(".status", "once the connection is back");
    assert_eq!(value_of(&page, MESSAGE), " and then up");
    second.reply(bash("true"));
    let second = rig.model.agent("one");
    assert_eq!(second.heard().matches("go right").count(), 1);

    let (port, old_url) = (web.host[10..].to_owned(), web.url.clone());
    drop(web);
    page.wait_for(".banner", "The connection is lost");
    second.say("Finished meanwhile.");
    let web = rig.web(&["--port", &port]);
    page.wait_for(".banner", "The token is missing or wrong");
    assert_ne!(web.url, old_url);
    page.run(&format!(
        "const tab = await page.context().newPage(); await tab.goto({}); await tab.waitForSelector('a.row'); await tab.close()",
        json!(web.url)
    ));
    page.wait_for(".entry", "Finished meanwhile.");
    page.go(&old_url);
    page.click("a.row .cells", "done");
    page.wait_for(".entry", "Finished meanwhile.");
}

const MARKUP: &str = "<script>alert(1)</script><img src=http://example.invalid/a onerror=alert(2)>";

#[test]
#[ignore = "needs chromium"]
fn work_is_shown_with_its_phases_code_images_and_diff_and_markup_stays_text_live_and_exported() {
    let rig = Rig::without_spares();
    rig.write("project/pay.js", "const price = 1;\n");
    rig.write(
        "project/picture.png",
        include_bytes!("../fixtures/picture.png"),
    );
    for args in ["init -q", "add .", "commit -qm first"] {
        rig.git("project", args);
    }
    rig.config(json!({ "setup": "sleep 0.2", "verify": "sleep 0.2; echo all passed" }));
    let (term, (web, page)) = (rig.launch(&[]), open(&rig));
    let more =
        json!({ "name": "<i>one</i>", "description": MARKUP, "worktree": { "branch": "fix" } });
    rig.call(&term, "Agent", task("one", more));
    let edits = json!([{ "oldText": "1;", "newText": format!("2; // {MARKUP}") }]);
    let calls = bash("exit 1")
        .and_call("edit", json!({ "path": "pay.js", "edits": edits }))
        .and_call("read", json!({ "path": "picture.png" }));
    rig.model.agent("one").reply(calls);
    rig.model.agent("one").call(
        "AskParent",
        json!({ "question": MARKUP, "options": [MARKUP] }),
    );
    rig.model.main().finish(&term);
    page.click("a.row .cells", "needs you");
    page.click(".question button", MARKUP);
    let links = "[link](javascript:alert(3)) ![far](http://example.invalid/b.png) \u{202e}";
    rig.model.agent("one").say(&format!(
        "# Report\n\n{links} {MARKUP}\n\n```js\nconst done = true;\n```"
    ));
    page.wait_for("h2", "done");
    rig.model.main().finish(&term);

    let check = || {
        let text = page.wait_for(".entry.text", MARKUP);
        has(
            &text,
            "link (javascript:alert(3)) Image: far (http://example.invalid/b.png) \u{fffd}",
        );
        page.wait_for(".entry .syntaxKeyword", "const");
        page.wait_for(".entry .added", MARKUP);
        assert_ne!(
            page.with(
                ".entry img",
                "",
                "evaluate((image) => image.decode().then(() => image.naturalWidth))"
            ),
            0
        );
        page.run("await page.waitForFunction(() => { const list = document.querySelector('.panel .scroller'); return list.scrollHeight - list.scrollTop - list.clientHeight < 2; })");
        for kind in ["setup", "model", "tool", "failed", "waiting", "verify"] {
            page.wait_for(&format!(".lane .bar.{kind}"), "");
        }
        has(page.wait_for(".times", "waiting for an answer"), "verify");
        page.with(".lane .bar.failed", "", "hover({ force: true })");
        has(page.wait_for(".tooltip", "exit 1"), "failed");
        let ticks = page.wait_for(".axis", "");
        page.press("+ + +");
        page.run(&format!("await page.waitForFunction((old) => document.querySelector('.axis').innerText !== old, {})", json!(ticks)));
        page.press("3");
        let details = page.wait_for(".details", "all passed");
        for fact in ["fix", "test/big", "passed", "read, bash", "$0.0", MARKUP] {
            has(&details, fact);
        }
        page.press("4");
        page.wait_for(".files", "pay.js");
        page.wait_for(".lines .added .syntaxComment", MARKUP);
        let foreign =
            "main script, main i:not(.bar), main a:not([href^='#/']), main img:not([src^='data:'])";
        assert_eq!(
            page.run(&format!("return page.locator({}).count()", json!(foreign))),
            0
        );
    };
    check();
    assert_eq!(rig.run("agents export --out live.html").0, 0);
    term.quit();
    assert_eq!(rig.run("agents export --out stored.html").0, 0);
    for name in ["live.html", "stored.html"] {
        page.go(&format!("file://{}/{name}", rig.project.display()));
        page.click("a.row .cells", "one");
        check();
        assert_eq!(page.run("return page.locator('textarea').count()"), 0);
        page.press("1 /");
        page.run("await page.keyboard.type('picture')");
        page.wait_without(".entry", "Report");
        page.wait_for(".entry", "picture.png");
    }
    for url in page.run("return seen.requests").as_array().unwrap() {
        let own = [&format!("http://{}/", web.host), "file:", "data:"];
        assert!(
            own.iter()
                .any(|start| url.as_str().unwrap().starts_with(start)),
            "{url}"
        );
    }
}
