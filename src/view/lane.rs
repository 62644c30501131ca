//! The tool calls that an agent's lane in the timeline shows.

use std::ops::ControlFlow::{Break, Continue};

use serde::Serialize;

use super::source::Source;
use crate::agents::{AgentId, Millis, figures};
use crate::protocol::page::Version;
use crate::transcript::{Block, Notation, ToolState};

/// A lane has the latest calls, up to this number.
const MAX_CALLS: usize = 20_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Lane {
    agent: AgentId,
    version: Version,
    /// The calls replace the caller's from this key on.
    replaces_from: u64,
    calls: Vec<Call>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Call {
    key: u64,
    from: Millis,
    until: Option<Millis>,
    state: ToolState,
    line: String,
}

/// A file that cannot be read gives an empty lane. The agent's transcript then shows the error.
pub fn read(agent: AgentId, source: &Source, since: Option<Version>) -> Lane {
    let replaces_from = source.changed_from(since).unwrap_or(0);
    let mut calls = Vec::new();
    let _ = source.walk_back(u64::MAX, |item| {
        if item.key < replaces_from || calls.len() >= MAX_CALLS {
            return Break(());
        }
        if let Block::Tool(tool) = &*item.block
            && tool.state != ToolState::Pending
        {
            calls.push(Call {
                key: item.key,
                from: tool.started_at,
                until: tool.ended_at,
                state: tool.state,
                line: figures::excerpt(&Notation::of(tool).to_string(), 120),
            });
        }
        Continue(())
    });
    calls.reverse();
    Lane {
        agent,
        version: source.version,
        replaces_from,
        calls,
    }
}
