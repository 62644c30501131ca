//! Formats the entries of an agent's session file, and reads the transcript back from that file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use serde_json::Value;

use super::{fork, messages};
use crate::protocol;
use crate::transcript::{Block, Change, Tone, Transcript};

pub const FORKED: &str = "Forked from the main conversation.";
/// The number of bytes to read first, which is enough to fill a pane.
const TAIL: u64 = 128 << 10;

/// The newline comes first, so that a line that a crash left incomplete does not corrupt the next
/// one.
pub fn line(mut entry: Value) -> String {
    entry["timestamp"] = jiff::Timestamp::now().to_string().into();
    format!("\n{entry}")
}

pub fn read(file: &Path) -> io::Result<Transcript> {
    let mut whole = Transcript::default();
    read_from_end(file, |earlier| whole.prepend(earlier))?;
    Ok(whole)
}

/// Reads the file's current content in two parts: first the end, which a pane shows when it opens,
/// and then the rest. Anything that a process appends meanwhile reaches the transcript as events.
pub fn read_from_end(file: &Path, mut on_part: impl FnMut(Transcript)) -> io::Result<()> {
    let file = File::open(file)?;
    let length = file.metadata()?.len();
    let split = start_of_tail(&file, length)?;
    let (tail, forked) = read_part(&file, split..length)?;
    on_part(tail);
    if split > 0 && !forked {
        on_part(read_part(&file, 0..split)?.0);
    }
    Ok(())
}

fn lines(
    mut file: &File,
    part: Range<u64>,
) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    file.seek(SeekFrom::Start(part.start))?;
    Ok(BufReader::new(file.take(part.end - part.start)).split(b'\n'))
}

/// Finds the offset of an assistant message near the end. Splitting there never separates a tool
/// result from its call.
fn start_of_tail(file: &File, length: u64) -> io::Result<u64> {
    for mut at in (0..16).map_while(|doublings| length.checked_sub(TAIL << doublings)) {
        for line in lines(file, at..length)? {
            let line = line?;
            if protocol::parse::<Value>(&line)
                .is_ok_and(|entry| entry["message"]["role"] == "assistant")
            {
                return Ok(at);
            }
            at += line.len() as u64 + 1;
        }
    }
    Ok(0)
}

/// Also returns whether a fork starts in this part. Nothing before a fork is shown.
fn read_part(file: &File, part: Range<u64>) -> io::Result<(Transcript, bool)> {
    let (mut transcript, mut forked) = (Transcript::default(), false);
    for record in lines(file, part)? {
        let entry: Value = protocol::parse(&record?).unwrap_or_default();
        let written = entry["timestamp"]
            .as_str()
            .and_then(|time| time.parse::<jiff::Timestamp>().ok());
        transcript.apply(Change::Clock(
            written.map_or(0, |time| time.as_millisecond() as u64),
        ));
        let notice = |text: String| Some(Change::Add(Block::Notice(Tone::Info, text)));
        let change = match entry["type"].as_str().unwrap_or_default() {
            "message" => messages::finished(&entry["message"]),
            "compaction" => messages::compaction(&entry),
            "custom_message" if entry["display"] == true => {
                notice(messages::text(&entry["content"]))
            }
            "custom" if entry["customType"] == fork::MARK => {
                (transcript, forked) = (Transcript::default(), true);
                notice(FORKED.into())
            }
            _ => None,
        };
        for change in change
            .into_iter()
            .chain(messages::nested_calls(&entry["message"]))
        {
            transcript.apply(change);
        }
    }
    transcript.apply(Change::Close);
    Ok((transcript, forked))
}
