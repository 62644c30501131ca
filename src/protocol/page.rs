//! What the browser view and the export ask a server.

use serde::{Deserialize, Serialize};

use crate::agents::{AgentId, Choice, Millis};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PageRequest {
    /// Answered with the list of agents, once it differs from that revision.
    Watch {
        since: Option<Revision>,
    },
    Query(Query),
    Act {
        agent: AgentId,
        action: PageAction,
    },
}

/// A stop names the run that the user saw, and an answer its question, so that neither can hit a later one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Action"))]
pub enum PageAction {
    Steer { text: String },
    FollowUp { text: String },
    Stop { run: usize },
    Retry,
    Answer { dialog: String, choice: Choice },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Query {
    Details {
        agent: AgentId,
    },
    Transcript {
        agent: AgentId,
        range: Range,
    },
    /// Each agent comes with the version of its lane that the caller has.
    Lanes {
        agents: Vec<(AgentId, Option<Version>)>,
    },
    /// With an empty `path`, the first file is shown.
    Diff {
        agent: AgentId,
        path: String,
    },
}

/// Differs after any change to an agent. It counts conversations, their events, and changes to transcripts.
pub type Revision = [u64; 3];

/// The list of a conversation's agents.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing<Row> {
    pub revision: Revision,
    pub now: Millis,
    pub rows: Vec<Row>,
}

/// With no position, the page is the end of the transcript.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EntryRange", optional_fields))]
pub struct Range {
    pub before: Option<u64>,
    pub from: Option<u64>,
    /// Asks only for what has changed since this version.
    pub since: Option<Version>,
    pub search: String,
    pub only_failed: bool,
}

/// Names one state of a transcript.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Version {
    /// Keys and revisions of different generations cannot be compared.
    pub generation: u64,
    pub revision: u64,
}
