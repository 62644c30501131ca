//! Opens a session with an ACP agent, to see whether it works. No prompt is sent.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::sync::mpsc;

use super::driver::{Acp, Terms};
use super::setup::{Setup, Wanted};
use super::stream::Stream;
use crate::backend::{Driver, Output, Process, Stage, Step};
use crate::platform::process as os;

const TIME_TO_START: Duration = Duration::from_secs(30);

/// Returns what the agent says about itself. This blocks. The session is in an empty folder, so no project's
/// settings are loaded.
pub fn try_agent(name: &str, words: &[String]) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(&folder);
    let wanted = Wanted {
        cwd: folder.path().into(),
        ..Wanted::default()
    };
    let setup = Setup::new(name.into(), wanted);
    let driver = Acp::new(setup, Stream::default(), Terms::default());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let (sender, outputs) = mpsc::channel(16);
        let prepare = move || Ok(command.into());
        let process = Process::spawn(prepare, os::new_marker(), TIME_TO_START, None, (), sender);
        let summary = open_session(driver, &process, outputs).await;
        process.end().await?;
        summary
    })
}

async fn open_session(
    mut driver: Acp,
    process: &Process,
    mut outputs: mpsc::Receiver<((), Output)>,
) -> Result<String> {
    let mut steps = driver.start();
    loop {
        for step in steps.drain(..) {
            match step {
                Step::Write(record) => process.write(&record),
                Step::Stage(Stage::Ready) => return Ok(driver.summary()),
                Step::SetupFailed(error) => bail!(error),
                _ => {}
            }
        }
        match outputs.recv().await.ok_or(anyhow!("it has ended"))?.1 {
            Output::Record(record) => steps = driver.record(record, 0),
            Output::Stored(_) => {}
            Output::Exited { error, .. } => bail!(error),
        }
    }
}
