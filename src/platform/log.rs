//! The log that all of a user's servers share. It has ids, signals and codes: never what anyone wrote, or a key.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use super::dirs;

/// At this size the file becomes the one older log that is kept.
const MAX_BYTES: u64 = 1 << 20;
/// Nobody reads a server's stderr while it runs, so printing every caught panic would fill the pipe and block.
const MAX_PANICS_PRINTED: usize = 3;

pub fn path() -> PathBuf {
    dirs::state().join("server.log")
}

/// Dropping it waits until all is written.
pub struct Log(Lines, Option<JoinHandle<()>>);

/// An empty line is the last.
#[derive(Clone)]
struct Lines(mpsc::Sender<Vec<u8>>);

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self
            .0
            .send([format!("[{}] ", std::process::id()).as_bytes(), line].concat());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    /// Writes on a thread of its own. A log that cannot be written is no reason to stop.
    pub fn start() -> Self {
        let (sender, queue) = mpsc::channel::<Vec<u8>>();
        let (lines, sink, file) = (Lines(sender.clone()), Lines(sender), path());
        let writer = thread::spawn(move || {
            queue
                .iter()
                .take_while(|line| !line.is_empty())
                .for_each(|line| _ = append(&file, &line));
        });
        let _ = tracing_subscriber::fmt()
            .with_target(false)
            .with_writer(move || sink.clone())
            .try_init();
        let (usual, panics) = (std::panic::take_hook(), AtomicUsize::new(0));
        // The log gets only the location, because a panic's message can quote the text that caused it.
        std::panic::set_hook(Box::new(move |panic| {
            tracing::error!(at = panic.location().map(tracing::field::display), "panic");
            if panics.fetch_add(1, Ordering::Relaxed) < MAX_PANICS_PRINTED {
                usual(panic);
            }
        }));
        Self(lines, Some(writer))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let _ = self.0.0.send(Vec::new());
        let _ = self.1.take().map(JoinHandle::join);
    }
}

/// Opens the file for each line, since another server may have moved it aside.
fn append(file: &Path, line: &[u8]) -> io::Result<()> {
    match fs::metadata(file) {
        Ok(found) if found.len() + line.len() as u64 > MAX_BYTES => {
            fs::rename(file, file.with_extension("old.log"))?
        }
        Ok(_) => {}
        Err(_) => file.parent().map_or(Ok(()), dirs::create_private)?,
    }
    dirs::private_file()
        .append(true)
        .open(file)?
        .write_all(line)
}
