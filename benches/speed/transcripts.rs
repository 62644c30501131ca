//! What long transcripts and long messages cost.

use std::fs;
use std::time::{Duration, Instant};

use crate::contenders::{Contender, WINDOW};
use crate::keys::prose;
use crate::support::*;
use crate::table::{self, interleave, ms};
use crate::usage;

pub const LAST_WORDS: &str = "These are the last words.";

/// A conversation whose agent has a session file of this size.
pub fn stored(size: usize) -> Rig {
    let rig = Rig::new();
    let term = rig.launch(&[]);
    rig.foreground(&term, "one", json!({})).reply(Reply {
        text: prose(200),
        ..bash("seq 300")
    });
    rig.model.agent("one").say("The report.");
    rig.model.main().finish(&term);
    term.quit();
    let id = rig.wait_for_records("agent", 1)[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let file = &rig.session_files(&format!("{id}.jsonl"))[0];
    let text = fs::read_to_string(file).unwrap();
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let [start @ .., call, result, report] = &lines[..] else {
        panic!("too short: {text}")
    };
    let steps = [*call, *result].concat();
    let whole = [
        start.concat(),
        steps.repeat(size / steps.len()),
        report.replace("The report.", LAST_WORDS),
    ];
    fs::write(file, whole.concat()).unwrap();
    rig
}

/// A conversation whose one agent is copied until there are `count`. Also returns that agent's id.
pub fn stored_agents(transcript_bytes: usize, count: usize) -> (Rig, String) {
    let rig = stored(transcript_bytes);
    let agent = rig.wait_for_records("agent", 1)[0]["id"].take();
    let agent = agent.as_str().unwrap().to_owned();
    let journal = &rig.session_files("journal.jsonl")[0];
    let session = &rig.session_files(&format!("{agent}.jsonl"))[0];
    let mut text = fs::read_to_string(journal).unwrap();
    let own = String::from_iter(text.split_inclusive('\n').filter(|l| l.contains(&agent)));
    for number in 1..count {
        let id = format!("{number:0width$x}", width = agent.len());
        text += &(own.replace(&agent, &id)).replace("\"one\"", &format!("\"copy{number}\""));
        fs::hard_link(session, session.to_str().unwrap().replace(&agent, &id)).unwrap();
    }
    fs::write(journal, text).unwrap();
    (rig, agent)
}

pub fn first_frame() {
    let samples = interleave(&[500_000, 50_000_000].map(stored), 9, |rig| {
        let term = rig.launch_in(WINDOW, &["-c"]);
        term.send("/agents\r");
        term.wait_for("enter open");
        usage::settle(rig);
        let took = ms(Instant::now(), term.when_shown("\r", LAST_WORDS));
        term.send("\t");
        term.quit();
        vec![took]
    });
    table::rows(
        "First frame of a transcript",
        "ms",
        ["0.5 MB", "50 MB"].into_iter().zip(samples),
    );
}

const CHUNKS: usize = 400;

/// The server's processor time, frames included, for a run of chunks in a visible pane.
pub fn chunk() {
    let one = Contender::Ours.start();
    one.prompt().reply(Contender::Ours.calls(&["one"]));
    one.main().finish(&one.term);
    one.term.send(&format!("{PREFIX}aa"));
    let server = [one.rig.process("--internal-serve")];
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for round in 0..5 {
        // What has no space in it is sent as one chunk.
        let bulk = |bytes: usize| prose(bytes / 5).replace(' ', "\t");
        let mark = |name: &str| format!("{name}{round}Mark");
        let stretch = |from: &str, to: &str| {
            [prose(100), mark(from), prose(CHUNKS), mark(to), prose(100)].join(" ")
        };
        let text = [
            bulk(4_000),
            stretch("A", "B"),
            bulk(1_000_000),
            prose(300),
            stretch("C", "D"),
        ]
        .concat();
        let pace = Some(Duration::from_millis(5));
        one.agent("one").reply(Reply {
            text,
            pace,
            prompt_tokens: Some(1),
            ..bash("true")
        });
        let [a, b, c, d] = ["A", "B", "C", "D"].map(|name| {
            one.term.when_shown("", &mark(name));
            usage::cpu_ms(&server) * 1e3 / CHUNKS as f64
        });
        early.push(b - a);
        late.push(d - c);
    }
    table::rows(
        "Server's time for a chunk of a 1 MB message",
        "µs",
        [("at its start", early), ("at its end", late)],
    );
}
