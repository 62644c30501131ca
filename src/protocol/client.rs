//! Between the attached terminal and the server.
//!
//! The client opens its connection with a newline, which carries its terminal and a second socket. That socket lets
//! both sides skip the other, which saves two wake-ups for each key:
//!
//! - The client sends one byte on it, with a non-blocking descriptor to which the server may write frames.
//! - The server sends grants. A grant is the number of [`FromClient::Input`] that it has handled, in eight bytes, with the
//!   PTY to which plain text may go. A grant without a PTY ends the last one, and so does any further input.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::platform::environment;
use crate::terminal::Size;

/// What a server is started to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The command that runs Pi, and Pi's arguments as the user gave them.
    pub pi: Vec<String>,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub agent_dir: PathBuf,
    pub config: PathBuf,
    /// Where the embedded extensions are unpacked.
    pub extensions: PathBuf,
    /// The start of the marker on Pi, on its agents, and on all that they start.
    pub marker: String,
    /// Things to tell the user once Pi has started.
    pub notices: Vec<String>,
    pub max_agents: Option<usize>,
    /// How to start us, in the resume command that Pi prints. `None` in the demo, which leaves nothing to resume.
    pub resume_with: Option<String>,
}

impl Launch {
    pub fn is_demo(&self) -> bool {
        self.resume_with.is_none()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Attach {
    pub version: String,
    pub protocol: u32,
    /// `None` for a server that is running already.
    pub launch: Option<Launch>,
    /// The variables that tell of the terminal and the login, set or not.
    pub environment: environment::Changes,
    /// It was launched with arguments of its own, which are not used.
    pub redirected: bool,
    pub size: Size,
    /// How long a lone ESC may wait for the rest of a sequence.
    pub escape_ms: u64,
    /// The server in one of whose shell panes the client runs.
    pub enclosing_server: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FromClient {
    Input(#[serde(with = "base64_bytes")] Vec<u8>),
    /// Comes before an `Input`, if text has gone straight to a PTY since the last one.
    Typed {
        ms_ago: u64,
    },
    Resize(Size),
    /// A frame has reached the terminal. The next one waits for this, so a slow link skips frames.
    Painted,
    /// The shell has continued the client after a suspend.
    Resumed(Size),
    Hangup,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToClient {
    /// The server has the terminal's settings, so the client may change them.
    Welcome,
    Write(String),
    Frame(String),
    /// The part of a frame that the server could not write to the terminal itself.
    Rest(#[serde(with = "base64_bytes")] Vec<u8>),
    Suspend,
    /// The conversation is open in this other server.
    Redirect(String),
    /// The user leaves for another session. The client runs this program with these arguments.
    Switch {
        cwd: PathBuf,
        args: Vec<String>,
    },
    /// `text` is for the normal screen.
    Exit {
        code: u8,
        text: String,
    },
}

mod base64_bytes {
    use base64::prelude::*;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}
