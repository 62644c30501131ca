use serde_json::{Value, json};

use super::markdown::{self, Mark};
use super::{Source, highlight, lane, window};
use crate::backend::pi::session;
use crate::protocol::page::{Range, Version};
use crate::transcript::{Block, Transcript, Update};

fn read(source: &Source, range: Value) -> Value {
    let range: Range = serde_json::from_value(range).expect("a range");
    json!(window::read(source, &range).expect("a window"))
}

fn lines(window: &Value) -> Vec<Value> {
    let entries = window["entries"].as_array().into_iter().flatten();
    entries.map(|entry| entry["line"].clone()).collect()
}

/// A session file whose calls have large outputs, so that it is read in many parts. Call 7 fails.
fn session_file(calls: usize) -> tempfile::NamedTempFile {
    let line = |message: Value| format!("{}\n", json!({ "type": "message", "message": message }));
    let step = |number: usize| {
        let call = json!({ "type": "toolCall", "id": format!("c{number}"), "name": "bash", "arguments": { "command": format!("step {number}") } });
        let output = json!([{ "type": "text", "text": format!("Größe {number}. ").repeat(400) }]);
        line(
            json!({ "role": "assistant", "content": [{ "type": "text", "text": format!("Text {number}") }, call] }),
        ) + &line(
            json!({ "role": "toolResult", "toolCallId": format!("c{number}"), "toolName": "bash", "content": output, "isError": number == 7 }),
        )
    };
    let file = tempfile::NamedTempFile::new().expect("a file");
    std::fs::write(&file, String::from_iter((0..calls).map(step))).expect("a file");
    file
}

#[test]
fn pages_in_either_direction_give_each_block_once_from_a_file_and_from_memory() {
    let file = session_file(300);
    let whole = session::read(file.path()).expect("a session");
    let expected =
        (0..300).flat_map(|n| [json!(format!("Text {n}")), json!(format!("$ step {n}"))]);
    let expected = Vec::from_iter(expected);
    let version = Version::default();
    for source in [
        Source::file(file.path().into(), version),
        Source::memory(whole, version),
    ] {
        let (mut back, mut window) = (Vec::new(), read(&source, json!({})));
        while !lines(&window).is_empty() {
            back.splice(..0, lines(&window));
            assert_eq!(window["hasMore"], back.len() < 600);
            window = read(&source, json!({ "before": window["entries"][0]["key"] }));
        }
        assert_eq!(back, expected);

        let (mut on, mut window) = (Vec::new(), read(&source, json!({ "from": 0 })));
        while let Some(last) = window["entries"].as_array().and_then(|all| all.last()) {
            on.extend(lines(&window));
            window = read(
                &source,
                json!({ "from": last["key"].as_u64().map(|key| key + 1) }),
            );
        }
        assert_eq!(on, expected);

        assert_eq!(
            lines(&read(&source, json!({ "search": "grÖße 21." }))),
            ["$ step 21"]
        );
        assert_eq!(
            lines(&read(&source, json!({ "onlyFailed": true }))),
            ["$ step 7"]
        );
        let lane = json!(lane::read(
            serde_json::from_value(json!("0123abcd")).expect("an id"),
            &source,
            None
        ));
        assert_eq!(lane["calls"][7]["state"], "failed");
        let at_bar = read(&source, json!({ "from": lane["calls"][150]["key"] }));
        assert_eq!(lines(&at_bar)[0], "$ step 150");
    }
}

#[test]
fn only_what_changed_is_sent_unless_the_blocks_were_numbered_anew() {
    let mut transcript = Transcript::default();
    transcript.apply(Update::Add(Block::User("old".into())));
    let version = |generation, transcript: &Transcript| Version {
        generation,
        revision: transcript.revision(),
    };
    let since = json!({ "since": version(1, &transcript) });
    transcript.apply(Update::Add(Block::User("new".into())));
    let source = |generation| Source::memory(transcript.clone(), version(generation, &transcript));
    let changed = read(&source(1), since.clone());
    assert_eq!(
        (lines(&changed), &changed["replacesFrom"]),
        (vec![json!("new")], &json!(1))
    );
    let whole = read(&source(2), since);
    assert_eq!(
        (lines(&whole).len(), &whole["replacesFrom"]),
        (2, &Value::Null)
    );
}

#[test]
fn html_links_and_images_stay_text_and_deep_nesting_is_flattened() {
    let marks = markdown::parse("<b>x</b> [a](javascript:b) ![c](http://d) <http://e>");
    let text = "<b>x</b> a (javascript:b) Image: c (http://d) http://e".into();
    assert_eq!(marks[1..], [Mark::Text { text }, Mark::Close]);
    let deep = markdown::parse(&format!("{}end", ">".repeat(5_000)));
    assert_eq!(deep.len(), 24 + 1 + 24);
}

#[test]
fn highlights_for_the_page_are_measured_in_utf16_units() {
    let runs = highlight::for_page("js", "'😀é' + 1");
    assert_eq!(runs[0], (5, "syntaxString"));
    assert_eq!(runs.iter().map(|(length, _)| length).sum::<usize>(), 9);
    assert_eq!(highlight::for_page("no such language", "a"), []);
}
