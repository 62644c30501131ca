//! `ls` and `kill`.

use anyhow::Result;
use serde_json::json;

use super::{Paths, print, print_json};
use crate::protocol::control::Request;
use crate::protocol::servers::{self, ask};
use crate::store::registry;

pub fn list(json: bool) -> Result<u8> {
    let live = registry::all()?
        .into_iter()
        .filter(|record| record.is_live());
    let statuses: Vec<_> = live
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
        let state = status.as_ref().map_or_else(ToString::to_string, |status| {
            let needs = if status.needs_you > 0 {
                format!(", {} waiting for you", status.needs_you)
            } else {
                String::new()
            };
            format!(
                "{}  {}{needs}",
                if status.attached {
                    "attached"
                } else {
                    "detached"
                },
                status.summary()
            )
        });
        print(&format!("{}  {}  {state}", record.id, record.cwd.display()));
    }
    if statuses.is_empty() {
        print("No server is running.");
    }
    Ok(0)
}

pub fn kill(id: &str, paths: &Paths) -> Result<u8> {
    ask(
        &servers::find(Some(id), &paths.cwd)?.id,
        Request::Kill,
        None,
    )?;
    Ok(0)
}
