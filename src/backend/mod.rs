//! Agents' processes. A driver translates between one program's records and the core's words.

pub mod answer;
pub mod claude;
mod launcher;
pub mod pi;
mod process;
mod program;

use serde_json::Value;

pub use launcher::{Launcher, open_session};
pub use process::{Output, Process, Reaper, Stage};
pub use program::Program;

use crate::agents::{Command, Millis, Report};
use crate::transcript::Change;

/// What a driver makes of a command or a record.
#[derive(Debug, PartialEq)]
pub enum Step {
    Write(Value),
    /// An entry for the session file, where the program does not write that itself.
    AppendToSession(Value),
    /// The process has finished starting.
    Ready,
    /// The process is of no use.
    SetupFailed(String),
    /// The agent calls one of our tools, and gives up such a call.
    Call {
        request: String,
        call: Value,
    },
    Abandon(String),
    Report(Report),
    Change(Change),
}

/// A state machine without I/O. It runs on the server's loop, so it and the core never disagree on
/// whether a run is over.
pub trait Driver {
    fn start(&mut self) -> Vec<Step>;
    fn command(&mut self, command: Command) -> Vec<Step>;
    fn record(&mut self, record: Value, now: Millis) -> Vec<Step>;
    /// What to write before closing its input.
    fn shutdown_records(&self) -> Vec<Value>;
}
