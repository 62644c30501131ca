//! What the page says is true, and stays so while agents work.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::*;
use crate::repositories::home_with;

/// How long the page says that the call has taken.
#[track_caller]
pub fn seconds_of(page: &Browser, call: &str) -> f64 {
    let line = page.wait_for(".entry.tool summary:has(.took:not(:empty))", call);
    let time = line.split_whitespace().last().unwrap();
    match time.strip_suffix("ms") {
        Some(millis) => millis.parse::<f64>().unwrap() / 1e3,
        None => time.trim_end_matches('s').parse().unwrap(),
    }
}

on_desktop_and_phone! {
    fn each_call_keeps_its_own_time_and_costs_agree_with_the_list(device) {
        let rig = Rig::without_spares();
        let (term, (_web, page)) = (rig.launch(&[]), open_on(&rig, device));
        rig.prompt(&term, "hello").finish(&term);
        // The long call ends two seconds after the page has shown the end of the short one.
        let slow = "until [ -e ~/go ]; do sleep 0.05; done; sleep 2";
        start(&rig, "one", "").reply(bash(slow).and_call("bash", json!({ "command": "exit 1" })));
        page.click("a.row .cells", "one");
        seconds_of(&page, "exit 1");
        rig.write("go", "");
        let priced = |tokens| Reply { prompt_tokens: Some(tokens), ..Reply::say("Done.") };
        rig.model.agent("one").reply(priced(12_500));
        page.wait_for("h2", "done");
        rig.run("agents send one more");
        rig.model.agent("one").reply(priced(30_000));
        rig.wait_for_records("ended", 2);
        let agent = listed(&rig).remove(0);
        let [last, total] = ["cost", "totalCost"].map(|key| format!("${:.2}", agent[key].as_f64().unwrap()));
        assert_ne!(last, total);
        let check = || {
            assert!(seconds_of(&page, "sleep 2") - seconds_of(&page, "exit 1") > 1.8);
            page.wait_for("h2", &total);
            page.click(".tabs a", "Details");
            page.wait_for(".details section:has-text('Run 2')", &last);
            page.click("a", "Close");
            page.wait_for(".summary", &total);
            page.wait_for("a.row .cost", &total);
        };
        check();
        term.quit();
        term.exit_code();
        assert_eq!(rig.run("agents export --out run.html").0, 0);
        let _term = rig.launch(&["-c"]);
        page.wait_without(".banner", "has ended");
        page.click("a.row .cells", "one");
        check();
        page.go(&format!("file://{}/run.html", rig.project.display()));
        page.click("a.row .cells", "one");
        check();
    }

    fn an_ended_session_is_named_and_what_was_not_seen_is_unknown(device) {
        let rig = Rig::without_spares();
        let first = rig.launch(&[]);
        let working = start(&rig, "one", "");
        let other = rig.home.join("other");
        std::fs::create_dir(&other).unwrap();
        let second = Terminal::run(rig.command(BINARY, &[]).current_dir(&other), Setup::default());
        second.wait_until_ready();
        rig.delegate(&second, &["two"]);
        let (web, page) = open_on(&rig, device);
        page.click(".sessions a", "project");
        lacks(page.wait_for("a.row", "running"), "$0.00");

        // The agent finishes and its session ends while the page has no connection.
        let process = web.process.as_ref().unwrap().id();
        let port = web.host[10..].to_owned();
        signal(process, Signal::SIGKILL);
        page.wait_for(".banner", "The connection is lost");
        working.say("Done.");
        rig.wait_for_records("ended", 1);
        first.quit();
        first.exit_code();
        let web = rig.web(&["--port", &port]);
        page.run(&format!("await page.evaluate((token) => localStorage.setItem('token', token), {})", json!(web.token)));
        page.wait_for(".banner", &format!("The session in {} has ended", rig.project.display()));
        lacks(page.wait_for("a.row:has(.is-unknown)", ""), "stopped");

        page.click(".sessions a", "other");
        page.click("a.row .cells", "two");
        page.wait_for("h2", "running");
        page.wait_for(".banner", "project has ended");
        page.click(".banner button", "Dismiss");
        page.wait_without(".sessions a", "project");
        page.fill(MESSAGE, "go left");
        page.click("button", "Steer");
        page.wait_for(".pending", "go left");

        // The agents stay on the page after their conversation has closed.
        second.quit();
        page.wait_for(".banner", "other has ended");
        page.wait_for("h2", "two");
    }

    fn an_answer_and_an_output_are_whole_while_they_grow_and_a_selection_stays(device) {
        let rig = Rig::without_spares();
        let term = rig.launch(&[]);
        let numbers = "seq 3000; until [ -e ~/more ]; do sleep 0.05; done; seq 3001 3040; until [ -e ~/end ]; do sleep 0.05; done";
        start(&rig, "one", "").reply(bash(numbers));
        let (_web, page) = open_on(&rig, device);
        page.click("a.row .cells", "one");
        let box_has = |text: &str| page.wait_for(".entry.tool pre", text);
        box_has("3000");
        let is_at_end = "const box = [...document.querySelectorAll('.entry.tool pre')].at(-1); return box.scrollHeight - box.scrollTop - box.clientHeight < 4";
        page.until(is_at_end);
        page.click("button", "Show all lines");
        assert!(page.wait_for(".output pre", "3000").starts_with("1\n2\n3\n"));
        page.select(".output pre", "1500");
        rig.write("more", "");
        let all = page.wait_for(".output pre", "3040");
        assert_eq!(Vec::from_iter(all.split_whitespace()), Vec::from_iter((1..=3040).map(|number| number.to_string())));
        assert_eq!(page.selection(), "1500");
        page.click("a", "Close");

        rig.write("end", "");
        let words = String::from_iter((0..20_000).map(|number| format!("word{number} ")));
        let text = format!("## The plan\n\n- **first** point\n\n```js\nconst early = 1;\n```\n\n{words}");
        rig.model.agent("one").reply(Reply { pace: Some(Duration::from_millis(20)), ..Reply::say(text) });
        term.send(&format!("{DOWN}v"));
        term.wait_for("word20 ");
        page.click("a.row .cells", "one");
        for (selector, text) in [("h5, h4", "The plan"), ("li strong", "first"), (".syntaxKeyword", "const"), ("p", "word0 word1 ")] {
            page.wait_for(&format!(".entry.text :is({selector})"), text);
        }
        for text in ["word3 word4", "early"] {
            page.select(".entry.text", text);
            let shown = page.wait_for(".entry.text", "").matches("word").count();
            page.wait_for(".entry.text", &format!("word{} ", shown + 30));
            assert_eq!(page.selection(), text);
        }
    }

    fn the_diff_and_the_verify_output_follow_the_agents_edits(device) {
        let rig = home_with("git clone -q seed project");
        rig.config(json!({ "wake": "never", "verify": "echo checked $(cat note); grep -q fifth note" }));
        let (_term, (_web, page)) = (rig.launch(&[]), open_on(&rig, device));
        let write = |word: &str| bash(&format!("printf 'kept\\n{word}\\n' > note"));
        start(&rig, "one", "--worktree one").reply(write("first"));
        page.click("a.row .cells", "one");
        page.click(".tabs a", "Diff");
        page.wait_for(".lines .added", "first");
        page.select(".lines", "kept");
        // The number of lines stays the same.
        rig.model.agent("one").reply(write("other"));
        page.wait_for(".lines .added", "other");
        assert_eq!(page.selection(), "kept");

        page.click(".tabs a", "Details");
        for (word, next) in [("other", "third"), ("third", "fifth")] {
            rig.model.agent("one").say("Done.");
            page.wait_for(".details pre", &format!("checked kept {word}"));
            rig.model.agent("one").reply(write(next));
        }
        rig.model.agent("one").say("Done.");
        has(page.wait_for(".details", "checked kept fifth"), "passed");
        rig.write("worktrees/one/note", "by hand\nfifth\n");
        page.wait_for(".details", "changed since");
        page.click(".tabs a", "Diff");
        page.wait_for(".lines .added", "by hand");
        rig.write("worktrees/one/note", "by foot\nfifth\n");
        page.wait_for(".lines .added", "by foot");
    }
}
