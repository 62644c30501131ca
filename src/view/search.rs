//! Finds text in the transcripts of many agents. This blocks.

use super::Source;
use crate::agents::figures::excerpt;
use crate::agents::{AgentId, Millis};
use crate::git::Cancel;
use crate::transcript::{Block, Notation, Transcript};

pub const MAX_HITS: usize = 1_000;
const MAX_LINE_CHARACTERS: usize = 300;

/// A block of a transcript, and one line of it.
#[derive(Clone, Debug)]
pub struct Event {
    pub agent: AgentId,
    pub block: usize,
    pub time: Millis,
    pub kind: &'static str,
    pub line: String,
}

pub struct Found {
    pub query: String,
    /// Newest first, one agent after another.
    pub hits: Vec<Event>,
}

/// The blocks that have the query, which is in lower case, newest first.
pub fn events<'a>(
    agent: &'a AgentId,
    transcript: &'a Transcript,
    query: &'a str,
) -> impl Iterator<Item = Event> + 'a {
    let blocks = transcript.blocks().iter().enumerate().rev();
    blocks.filter_map(move |(at, block)| {
        let (kind, text) = match &**block {
            // The first line needs no copy of the output.
            Block::Tool(tool) if query.is_empty() => {
                ("tool", Notation::of(tool).to_string().into())
            }
            other => other.describe(),
        };
        let has_query = |text: &str| query.is_empty() || text.to_lowercase().contains(query);
        let mut lines = Some(&text).filter(|text| has_query(text))?.lines();
        let line = lines.find(|line| !line.trim().is_empty() && has_query(line))?;
        Some(Event {
            agent: agent.clone(),
            block: at,
            time: transcript.time(at),
            kind,
            line: excerpt(line.trim(), MAX_LINE_CHARACTERS),
        })
    })
}

/// Holds one transcript in memory at a time. A file that cannot be read has no hits.
pub fn search(sources: Vec<(AgentId, Source)>, query: String, cancel: &Cancel) -> Found {
    let (lower, mut hits) = (query.to_lowercase(), Vec::new());
    for (agent, source) in sources {
        if cancel.is_cancelled() || hits.len() == MAX_HITS {
            break;
        }
        let transcript = source.into_transcript().unwrap_or_default();
        hits.extend(events(&agent, &transcript, &lower).take(MAX_HITS - hits.len()));
    }
    Found { query, hits }
}
