//! The page keeps the user's place and drafts, and all of it is in reach.

use super::*;

/// Waits until the entry with this text is on the screen, and not only in the page.
#[track_caller]
fn is_in_view(page: &Browser, text: &str) {
    page.until(&format!(
        "const list = document.querySelector('.panel .scroller')?.getBoundingClientRect();
        const entry = [...document.querySelectorAll('.entry')].find((entry) => entry.textContent.includes({}))?.getBoundingClientRect();
        return entry && entry.bottom > list.top + 2 && entry.top < list.bottom",
        json!(text)
    ));
}

on_desktop_and_phone! {
    fn a_search_and_a_place_outlast_a_reload_back_and_a_restart(device) {
        let rig = Rig::without_spares();
        let (term, (_web, page)) = (rig.launch(&[]), open_on(&rig, device));
        rig.delegate(&term, &["one"]);
        let calls = (1..=150).fold(Reply::default(), |reply, number| {
            let name = if number == 20 { "needle".into() } else { format!("file{number}.") };
            reply.and_call("read", json!({ "path": name }))
        });
        rig.model.agent("one").reply(calls);
        rig.model.agent("one").say("The end.");
        rig.model.main().finish(&term);
        page.click("a.row .cells", "one");
        page.wait_for(".entry", "The end.");
        page.fill("input[type=search]", "NEEDLE");
        page.wait_without(".entry", "The end.");
        // The old tab's timer to save its position ends after the address has changed, and before the page hears of it.
        page.with("a", "In context", "evaluate((link) => addEventListener('click', (event) => {
            event.preventDefault();
            history.pushState(null, '', link.href);
            document.querySelector('.panel .scroller').dispatchEvent(new Event('scroll'));
            setTimeout(() => dispatchEvent(new Event('hashchange')), 300);
        }, { once: true }))");
        page.click("a", "In context");
        let shows_hit = || {
            page.wait_for(".entry.target", "needle");
            page.wait_for(".entry", "file21.");
            is_in_view(&page, "needle");
            assert_eq!(value_of(&page, "input[type=search]"), "NEEDLE");
        };
        shows_hit();
        page.run("await page.reload()");
        shows_hit();
        page.run("await page.evaluate(() => history.back())");
        page.wait_for("a", "In context");
        page.wait_without(".entry", "file21.");
        assert_eq!(value_of(&page, "input[type=search]"), "NEEDLE");
        page.run("await page.evaluate(() => history.forward())");
        shows_hit();

        // The next server numbers the entries in another way.
        page.with(".entry", "file50.", "evaluate((entry) => entry.scrollIntoView())");
        page.until("return history.state?.position?.at && !location.hash.includes(history.state.position.at)");
        term.quit();
        term.exit_code();
        page.wait_for(".banner", "has ended");
        let _term = rig.launch(&["-c"]);
        page.wait_without(".banner", "has ended");
        is_in_view(&page, "file50.");
        page.run("await page.reload()");
        is_in_view(&page, "file50.");
        // A link that is opened anew has no saved position.
        page.run("const link = await page.evaluate(() => location.href); await page.goto('about:blank'); await page.goto(link)");
        shows_hit();
    }

    fn one_retry_gives_one_agent_and_no_draft_is_lost_to_a_question(device) {
        let rig = Rig::without_spares();
        let (_term, (web, page)) = (rig.launch(&[]), open_on(&rig, device));
        start(&rig, "one", "").reply(Reply { http_error: Some(400), ..Reply::say("broken") });
        page.click("a.row .cells", "failed");
        let failed = listed(&rig)[0]["id"].take();
        lose_answers(&page);
        page.click("button", "Retry");
        page.wait_for("h2", "one-2");
        // As from a second tab, which has not heard of the retry.
        let server = web.json("GET /api/sessions", Value::Null)[0]["id"].take();
        let again = json!({ "id": "another", "agent": failed, "action": { "type": "retry" } });
        web.json(&format!("POST /api/sessions/{}/actions", server.as_str().unwrap()), again);
        assert_eq!(listed(&rig).len(), 2);
        page.run("await page.evaluate(() => history.back())");
        page.click("a", "Retried as one-2");

        page.wait_for("h2", "one-2");
        page.fill(MESSAGE, "go left");
        let ask = |question: &str| rig.model.agent("one").call("AskParent", json!({ "question": question }));
        ask("Which colour?");
        page.wait_for(".composer", "This box does not answer the question");
        page.click("button", "Steer");
        page.wait_for(".pending", "go left");
        page.fill(".question textarea", "teal");
        page.fill(MESSAGE, "a draft");
        page.run("await page.reload()");
        page.click(".question button", "Answer");
        page.wait_without(".question", "Which colour?");
        ask("Which size?");
        page.wait_for(".question", "Which size?");
        assert_eq!(value_of(&page, MESSAGE), "a draft");
        page.fill(".question textarea", "half an answer");
        rig.run("agents send one-2 large");
        page.wait_for(".status", "Your unsent answer is in the message box");
        assert_eq!(value_of(&page, MESSAGE), "a draft\nhalf an answer");
        let heard = rig.model.agent("one").heard();
        for text in ["answered: teal", "answered: large", "go left"] {
            assert_eq!(heard.matches(text).count(), 1, "{heard}");
        }
    }
}

in_each_browser_at_each_size! {
    fn every_control_is_in_reach_upright_and_in_landscape_and_a_bar_needs_no_pointer(device) {
        let rig = crate::repositories::home_with("git clone -q seed project");
        let (_term, (_web, page)) = (rig.launch(&[]), open_on(&rig, device));
        let name = "an-agent-with-a-rather-long-name";
        let command = format!("f() {{ sleep 0.5; exit 3; }}; seq 50 > {}; f", "long-".repeat(20));
        start(&rig, name, "--worktree one").reply(bash(&command));
        let options = ["the first of several long options", "the second of them", "a third"];
        rig.model.agent(name).call("AskParent", json!({ "question": "Which of these? ".repeat(30), "options": options }));
        page.wait_for("a.row", "needs you");
        page.wait_for(".lane .bar.failed", "");
        page.with("a.row", "", "focus()");
        for _ in 0..12 {
            page.press(".");
            if page.wait_for(".tooltip", "").contains("exit 3") {
                break;
            }
        }
        has(page.wait_for(".tooltip", "exit 3"), "failed");
        page.press("o");
        page.wait_for(".entry.target", "exit 3");
        page.click("a", "Close");
        if page.has_touch() {
            page.with(".lane .bar.failed", "", "tap({ force: true })");
            page.wait_for(".tooltip", "exit 3");
            page.click(".tooltip a", "Open this call");
            page.wait_for(".entry.target", "exit 3");
            page.click("a", "Close");
        }

        let sizes = if device.is_phone { [(320, 568), (740, 340)] } else { [(1280, 800), (900, 600)] };
        for (width, height) in sizes {
            page.run(&format!("await page.setViewportSize({{ width: {width}, height: {height} }})"));
            let views = [
                ("a.row .cells", name, ".question"),
                (".tabs a", "Diff", ".lines .added"),
                (".tabs a", "Details", ".details dl"),
                (".views a", "Changes", ".change"),
                (".change a", name, ".lines .added"),
                (".views a", "Agents", "a.row"),
            ];
            for (selector, text, content) in views {
                page.click(selector, text);
                page.wait_for(content, "");
                assert_eq!(page.out_of_reach(), json!([]), "{text} at {width}×{height}");
            }
        }
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_match_far_down_in_an_output_is_brought_into_view() {
    let rig = Rig::without_spares();
    let (_term, (_web, page)) = (rig.launch(&[]), open_on(&rig, Device::default()));
    start(&rig, "one", "").reply(bash("seq 500"));
    page.click("a.row .cells", "one");
    rig.model.agent("one");
    page.fill("input[type=search]", "377");
    page.until(
        "const [match] = CSS.highlights.get('match') ?? [], range = new Range();
        if (!match) return false;
        range.setStart(match.startContainer, match.startOffset);
        range.setEnd(match.endContainer, match.endOffset);
        const [{ top }, box] = [range, document.querySelector('.tool pre')].map((one) => one.getBoundingClientRect());
        return top > box.top && top < box.bottom",
    );
}

#[test]
#[ignore = "needs chromium"]
fn a_message_that_arrives_late_leaves_what_was_typed_since() {
    let rig = Rig::without_spares();
    let (_term, (_web, page)) = (rig.launch(&[]), open_on(&rig, Device::default()));
    let _working = ["one", "two"].map(|name| start(&rig, name, ""));
    let open = |name: &str| {
        page.click(&format!("a.row:has(.name:text-is('{name}')) .cells"), "");
        page.wait_for("h2", name);
    };
    page.run(
        "await page.evaluate(() => {
            const [real, gate] = [window.fetch.bind(window), new Promise((open) => (window.openGate = open))];
            window.fetch = async (...args) => (args[0].endsWith('/actions') && (await gate), real(...args));
        })",
    );
    open("one");
    page.fill(MESSAGE, "go left");
    page.click("button", "Steer");
    open("two");
    open("one");
    page.fill(MESSAGE, "go left, then right");
    open("two");
    page.run("await page.evaluate(() => window.openGate())");
    page.until("return !Object.values(sessionStorage).includes('go left, then right')");
    open("one");
    assert_eq!(value_of(&page, MESSAGE), ", then right");
}
