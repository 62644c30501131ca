//! The socket on which an agent's Pi has its tools run. It is served by threads, so large files never pass the loop.
//!
//! Each connection carries one operation as a line of JSON. Closing the connection cancels the operation.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::Place;
use super::operations::ToolResult;
use crate::agents::AgentId;
use crate::git::Cancel;
use crate::platform::dirs;
use crate::protocol::{self, MAX_RECORD_BYTES};

/// What an agent's Pi must know about its sandbox or host.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Place"))]
pub struct PlaceSetup {
    pub socket: PathBuf,
    /// The agent's directory as its tools see it.
    pub cwd: String,
    /// The home folder there, if it differs from the one here.
    pub home: Option<String>,
    pub is_sandbox: bool,
    /// Globs for the tools of other extensions that may run on this machine.
    pub outside_tools: Vec<String>,
}

/// An operation gets lines of `Data` in base64, and then one of the others.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum OperationReply {
    Data(String),
    Outcome(ToolResult),
    Error(String),
}

pub struct ToolSocket {
    path: PathBuf,
    closed: Cancel,
}

impl ToolSocket {
    /// The path is the same for each of an agent's runs, because its process may outlast one.
    pub fn path(place: &Place, agent: &AgentId) -> PathBuf {
        let name = dirs::fingerprint(format!("{}{agent}", place.plan.marker));
        (dirs::runtime().unwrap_or_default()).join(format!("{name:.12}.tools"))
    }

    pub fn listen(place: Arc<Place>, agent: &AgentId) -> Result<Self> {
        dirs::runtime()?;
        let path = Self::path(&place, agent);
        let listener = UnixListener::bind(&path)
            .with_context(|| format!("cannot listen on {}", path.display()))?;
        let closed = Cancel::default();
        let socket = Self {
            path,
            closed: closed.clone(),
        };
        thread::spawn(move || {
            let streams = listener.incoming().take_while(|_| !closed.is_cancelled());
            for stream in streams.flatten() {
                let (place, closed) = (place.clone(), closed.clone());
                thread::spawn(move || serve(&place, &stream, &closed));
            }
        });
        Ok(socket)
    }
}

impl Drop for ToolSocket {
    fn drop(&mut self) {
        self.closed.cancel();
        // This wakes the thread that waits for connections.
        let _ = UnixStream::connect(&self.path);
        let _ = std::fs::remove_file(&self.path);
    }
}

fn serve(place: &Place, mut stream: &UnixStream, closed: &Cancel) -> io::Result<()> {
    let mut request = Vec::new();
    let hung_up = Cancel::default();
    BufReader::new(stream.take(MAX_RECORD_BYTES as u64)).read_until(b'\n', &mut request)?;
    let (mut watched, hang_up) = (stream.try_clone()?, hung_up.clone());
    thread::spawn(move || (watched.read(&mut [0]), hang_up.cancel()));
    let mut send = |message: OperationReply| stream.write_all(protocol::line(&message).as_bytes());
    let mut on_output = |data: &[u8]| {
        for part in data.chunks(256 << 10) {
            let _ = send(OperationReply::Data(BASE64_STANDARD.encode(part)));
        }
    };
    let stop = || hung_up.is_cancelled() || closed.is_cancelled();
    let outcome = protocol::parse(&request)
        .context("the request is not valid, or is larger than 64 MiB")
        .and_then(|operation| place.perform(operation, &mut on_output, &stop));
    send(match outcome {
        Ok(outcome) => OperationReply::Outcome(outcome),
        Err(error) => OperationReply::Error(format!("{error:#}")),
    })?;
    stream.shutdown(std::net::Shutdown::Both)
}
