//! Opens a session with an ACP agent, to see whether it works. No prompt is sent.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde_json::Value;
use tokio::sync::mpsc;

use super::codex;
use super::driver::{Acp, Terms};
use super::kind::Kind;
use super::setup::{Setup, Wanted};
use super::stream::Stream;
use crate::backend::{Driver, Output, Process, Stage, Step};
use crate::platform::{dirs, environment, process as os};

const TIME_TO_START: Duration = Duration::from_secs(30);

type Outputs = mpsc::Receiver<((), Output)>;

/// Returns what the agent says about itself. This blocks. The session is in an empty folder, so no project's
/// settings are loaded.
pub fn try_agent(name: &str, words: &[String]) -> Result<String> {
    // Programs also read the folders above, and anybody can write to `/tmp`.
    dirs::create_private(&dirs::state())?;
    let folder = tempfile::tempdir_in(dirs::state())?;
    let mut command = environment::command(&words[0]);
    command.args(&words[1..]).current_dir(&folder);
    let wanted = Wanted {
        cwd: folder.path().into(),
        ..Wanted::default()
    };
    let mut setup = Setup::new(name.into(), wanted);
    if Kind::of(name, words) == Kind::Codex {
        setup.codex_limit = Some(codex::limit(&command, folder.path(), None)?);
    }
    let mut driver = Acp::new(setup, Stream::default(), Terms::default());
    converse(command, async |process, outputs| {
        let mut steps = driver.start();
        loop {
            for step in steps {
                match step {
                    Step::Write(record) => process.write(&record),
                    Step::Stage(Stage::Ready) => return Ok(driver.summary()),
                    Step::SetupFailed(error) => bail!(error),
                    _ => {}
                }
            }
            steps = driver.record(next_record(outputs).await?, 0);
        }
    })
}

/// Starts the command, lets `talk` exchange records with it for a limited time, and ends it. This blocks.
pub(super) fn converse<T>(
    command: Command,
    talk: impl AsyncFnOnce(&Process, &mut Outputs) -> Result<T>,
) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let (sender, mut outputs) = mpsc::channel(16);
        let prepare = move || Ok(command.into());
        let process = Process::spawn(prepare, os::new_marker(), TIME_TO_START, None, (), sender);
        let result = talk(&process, &mut outputs).await;
        drop(outputs);
        process.end().await?;
        result
    })
}

pub(super) async fn next_record(outputs: &mut Outputs) -> Result<Value> {
    loop {
        match outputs.recv().await.ok_or(anyhow!("it has ended"))?.1 {
            Output::Record(record) => return Ok(record),
            Output::Stored(_) => {}
            Output::Exited { error, .. } => bail!(error),
        }
    }
}
