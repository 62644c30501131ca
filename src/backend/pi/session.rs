//! An agent's session file, from which its transcript is read back.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use serde_json::Value;

use super::{fork, messages};
use crate::protocol;
use crate::transcript::{Block, Change, Tone, Transcript};

pub const FORKED: &str = "Forked from the main conversation.";

/// The newline comes first, so that a line torn by a crash costs only itself.
pub fn append(file: &Path, mut entry: Value) -> io::Result<()> {
    entry["timestamp"] = jiff::Timestamp::now().to_string().into();
    File::options().create(true).append(true).open(file)?.write_all(format!("\n{entry}").as_bytes())
}

/// What is in the file now. What a process adds meanwhile reaches the transcript as events.
pub fn read(file: &Path) -> io::Result<Transcript> {
    let file = File::open(file)?;
    let length = file.metadata()?.len();
    let mut transcript = Transcript::default();
    for record in BufReader::new(file.take(length)).split(b'\n') {
        let entry: Value = protocol::parse(&record?).unwrap_or_default();
        let written = entry["timestamp"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
        transcript.apply(Change::Clock(written.map_or(0, |time| time.as_millisecond() as u64)));
        let notice = |text: String| Some(Change::Add(Block::Notice(Tone::Info, text)));
        let change = match entry["type"].as_str().unwrap_or_default() {
            "message" => messages::finished(&entry["message"]),
            "compaction" => messages::compaction(&entry),
            "custom_message" if entry["display"] == true => notice(messages::text(&entry["content"])),
            "custom" if entry["customType"] == fork::MARK => {
                transcript = Transcript::default();
                notice(FORKED.into())
            }
            _ => None,
        };
        for change in change.into_iter().chain(messages::nested_calls(&entry["message"])) {
            transcript.apply(change);
        }
    }
    transcript.apply(Change::Close);
    Ok(transcript)
}
