//! Reads an agent's transcript a part at a time, from memory or from its session file.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::agents::Millis;
use crate::backend::pi::session;
use crate::protocol::page::Version;
use crate::transcript::{Block, Transcript};

pub struct Item {
    /// Later blocks have larger keys.
    pub key: u64,
    pub time: Millis,
    pub block: Arc<Block>,
}

pub struct Source {
    pub version: Version,
    place: Storage,
}

enum Storage {
    /// A block's key is its index.
    Memory(Transcript),
    /// A block's key is near its offset. The file is never held whole.
    File(PathBuf),
}

impl Source {
    pub fn memory(transcript: Transcript, version: Version) -> Self {
        let place = Storage::Memory(transcript);
        Self { version, place }
    }

    pub fn file(path: PathBuf, version: Version) -> Self {
        let place = Storage::File(path);
        Self { version, place }
    }

    /// The key from which on blocks differ from those of that version. `None` if all may differ.
    pub fn changed_from(&self, since: Option<Version>) -> Option<u64> {
        let since = since.filter(|since| since.generation == self.version.generation)?;
        Some(match &self.place {
            Storage::Memory(transcript) => transcript.first_changed(since.revision) as u64,
            Storage::File(_) => session::MAX_KEY,
        })
    }

    /// Reads a file whole, so that the blocks have the numbers that they have in a pane.
    pub fn into_transcript(self) -> io::Result<Transcript> {
        match self.place {
            Storage::Memory(transcript) => Ok(transcript),
            Storage::File(path) => session::read(&path),
        }
    }

    /// Visits the blocks whose keys are below `end`, newest first.
    pub fn walk_back(
        &self,
        end: u64,
        mut visit: impl FnMut(Item) -> ControlFlow<()>,
    ) -> Result<()> {
        self.walk(
            |file, on_part| session::parts_before(file, end, on_part),
            |items| {
                let mut earlier = items.rev().skip_while(|item| item.key >= end);
                earlier.try_for_each(&mut visit)
            },
        )
    }

    /// Visits the blocks whose keys are `start` or more, oldest first.
    pub fn walk_on(
        &self,
        start: u64,
        mut visit: impl FnMut(Item) -> ControlFlow<()>,
    ) -> Result<()> {
        self.walk(
            |file, on_part| session::parts_from(file, start, on_part),
            |items| {
                let mut later = items.skip_while(|item| item.key < start);
                later.try_for_each(&mut visit)
            },
        )
    }

    fn walk(
        &self,
        read: impl FnOnce(&File, &mut dyn FnMut(session::Part) -> ControlFlow<()>) -> io::Result<()>,
        mut visit: impl FnMut(&mut dyn DoubleEndedIterator<Item = Item>) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut visit_all = |transcript: &Transcript, key_of: &dyn Fn(usize) -> u64| {
            let blocks = transcript.blocks().iter().enumerate();
            visit(&mut blocks.map(|(at, block)| Item {
                key: key_of(at),
                time: transcript.time(at),
                block: block.clone(),
            }))
        };
        let path = match &self.place {
            Storage::Memory(transcript) => {
                let _ = visit_all(transcript, &|at| at as u64);
                return Ok(());
            }
            Storage::File(path) => path,
        };
        match File::open(path) {
            // An agent that never got its prompt has no file.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            file => file
                .and_then(|file| {
                    read(&file, &mut |part| {
                        visit_all(&part.transcript, &|at| part.keys[at])
                    })
                })
                .with_context(|| format!("cannot read {}", path.display())),
        }
    }
}
