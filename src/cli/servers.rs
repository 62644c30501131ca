//! `ls` and `kill`.

use anyhow::Result;
use serde_json::json;

use super::{Paths, print, print_json};
use crate::protocol::control::{Request, Status};
use crate::protocol::servers::{self, ask};
use crate::store::registry;

pub fn list(json: bool) -> Result<u8> {
    let statuses: Vec<_> = registry::live()?
        .into_iter()
        .map(|record| (servers::status(&record.id), record))
        .collect();
    if json {
        let describe = |(status, record): &(Result<_>, registry::Record)| match status {
            Ok(status) => json!(status),
            Err(error) => json!({ "id": record.id, "cwd": record.cwd, "error": error.to_string() }),
        };
        return Ok(print_json(&statuses.iter().map(describe).collect()));
    }
    for (status, record) in &statuses {
        let state = status.as_ref().map_or_else(ToString::to_string, state_of);
        print(&format!("{}  {}  {state}", record.id, record.cwd.display()));
    }
    if statuses.is_empty() {
        print("No server is running.");
    }
    Ok(0)
}

fn state_of(status: &Status) -> String {
    let terminal = if status.attached {
        "attached"
    } else {
        "detached"
    };
    let state = format!("{terminal}  {}", status.summary());
    match status.needs_you {
        0 => state,
        count => format!("{state}, {count} waiting for you"),
    }
}

pub fn kill(id: &str, paths: &Paths) -> Result<u8> {
    let server = servers::find(Some(id), &paths.cwd)?;
    ask(&server.id, Request::Kill, None).map(|_| 0)
}
