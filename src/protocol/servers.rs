//! Finds a running server, and asks it one thing.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use crate::protocol::control::{Answer, Request, Status};
use crate::protocol::{self, Hello, PROTOCOL};
use crate::store::registry::{self, Record};
use crate::{NAME, VERSION};

const ANSWER_TIME: Duration = Duration::from_secs(3);

/// All that a connection sends for this request.
pub fn greeting(request: Request) -> String {
    let hello = Hello::Control {
        version: VERSION.into(),
        protocol: PROTOCOL,
        request,
    };
    format!("\n{}", protocol::line(&hello))
}

/// `Ok(None)` when the time ran out.
pub fn ask(id: &str, request: Request, timeout: Option<Duration>) -> Result<Option<Value>> {
    let mut stream = UnixStream::connect(registry::file(id, "sock")?)
        .with_context(|| format!("the server {id} is gone"))?;
    stream.set_read_timeout(timeout)?;
    stream.write_all(greeting(request).as_bytes())?;
    let mut line = String::new();
    match BufReader::new(stream).read_line(&mut line) {
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Ok(None),
        Ok(0) | Err(_) => bail!("the server {id} ended before it answered"),
        Ok(_) => serde_json::from_str::<Answer>(&line)?
            .map(Some)
            .map_err(|error| anyhow!(error)),
    }
}

pub fn status(id: &str) -> Result<Status> {
    Ok(serde_json::from_value(
        ask(id, Request::Status, Some(ANSWER_TIME))?.context("it does not answer")?,
    )?)
}

/// The servers that have a screen and that answer, oldest first.
pub fn with_screens() -> Vec<Status> {
    let records = registry::all().unwrap_or_default().into_iter().rev();
    records
        .filter_map(|record| status(&record.id).ok())
        .filter(|status| !status.headless)
        .collect()
}

/// A server that is gone or does not answer is passed over.
pub fn tell_others(own_id: &str, request: impl Fn() -> Request) {
    for record in registry::all()
        .unwrap_or_default()
        .iter()
        .filter(|record| record.id != own_id)
    {
        let _ = ask(&record.id, request(), Some(ANSWER_TIME));
    }
}

/// The server in one of whose shell panes this process runs.
pub fn enclosing() -> Option<String> {
    let id = std::env::var(protocol::SERVER_VARIABLE).ok()?;
    registry::all()
        .ok()?
        .iter()
        .any(|record| record.id == id && record.is_live())
        .then_some(id)
}

/// The server whose id starts like `wanted`. Without that, the one for this directory, or the only one.
pub fn find(wanted: Option<&str>, cwd: &Path) -> Result<Record> {
    let named = registry::all()?
        .into_iter()
        .filter(|record| wanted.is_none_or(|wanted| record.id.starts_with(wanted)));
    let (mut live, gone): (Vec<Record>, Vec<Record>) = named.partition(Record::is_live);
    let gone_here = gone
        .iter()
        .find(|record| wanted.is_some() || record.cwd == cwd);
    if wanted.is_none() && live.iter().any(|record| record.cwd == cwd) {
        live.retain(|record| record.cwd == cwd);
    }
    match (live.as_slice(), gone_here) {
        ([only], _) => Ok(only.clone()),
        (
            [],
            Some(Record {
                id,
                resume: Some(resume),
                ..
            }),
        ) => {
            bail!("the server {id} is gone. To resume its conversation:\n{resume}")
        }
        ([], _) if wanted.is_none() => bail!("no server is running. `{NAME}` starts one"),
        ([], _) => bail!("no such server is running. `{NAME} ls` lists those that are"),
        (several, _) => {
            let choices: Vec<String> = several
                .iter()
                .map(|record| format!("{} in {}", record.id, record.cwd.display()))
                .collect();
            bail!(
                "several servers are running, so name one (to `agents`, with --server): {}",
                choices.join(", ")
            )
        }
    }
}

/// What a new launch should mention: servers that go on unseen in its directory.
pub fn left_running(cwd: &Path) -> Vec<String> {
    let here = registry::all()
        .unwrap_or_default()
        .into_iter()
        .filter(|record| record.cwd == cwd);
    let mention = |record: Record| match status(&record.id) {
        Ok(Status { attached: true, .. }) => None,
        Ok(Status { id, active, .. }) => Some(format!(
            "A detached session is running here, with {active} of its agents at work. `{NAME} attach {id}` opens it."
        )),
        Err(error) => record
            .is_live()
            .then(|| format!("Another session is running here: {error}.")),
    };
    here.filter_map(mention).collect()
}
