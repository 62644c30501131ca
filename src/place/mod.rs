//! Runs an agent's tools, `setup` and `verify` somewhere else: in a sandbox, or on a host. Everything here blocks.

mod connection;
mod files;
mod frames;
mod host;
pub mod levels;
pub mod operations;
mod refusals;
mod sandbox;
mod secrets;
mod side_work;
mod snapshot;
pub mod socket;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};

use self::connection::{Connection, Lost};
pub use self::connection::{Ended, ShellCommand, Stop};
use self::host::HostCopy;
pub use self::host::records::Records;
pub use self::host::transport::check as check_host;
use self::sandbox::Sandboxed;
pub use self::sandbox::{CONFINE, Store, check as check_sandbox, confine, run_filter};
pub use self::socket::{PlaceSetup, ToolSocket};
use crate::agents::figures::short_list;
use crate::agents::{Location, Worktree};
use crate::catalog::Sources;
use crate::config::places::Transport;
use crate::platform::{environment, lock, occupants, process as os};

/// The waits before each try to make a connection again.
const RECONNECT_WAITS: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_secs(1),
    Duration::from_secs(4),
];
const TIME_FOR_LAST_SYNC: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Plan {
    pub location: Location,
    /// The agent's directory.
    pub dir: PathBuf,
    pub worktree: Option<Worktree>,
    pub sources: Sources,
    /// The marker under which the processes here are found and ended.
    pub marker: String,
    /// The files that Pi loads as extensions.
    pub extensions: Vec<PathBuf>,
    /// The one node of a cluster that will do.
    pub node: Option<String>,
}

impl Plan {
    /// For work outside a server.
    pub fn new(location: Location, dir: PathBuf, sources: Sources, marker: String) -> Self {
        Self {
            location,
            dir,
            worktree: None,
            sources,
            marker,
            extensions: Vec::new(),
            node: None,
        }
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = environment::command(program);
        command.env(os::MARKER, os::marker_under(&self.marker));
        command.env(occupants::EXEMPT, "1");
        command
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// What a turn has done comes back.
    Turn,
    /// All that would be lost with the place comes back.
    Everything,
    /// And a host gets the edits that were made here.
    BothWays,
}

pub enum PlaceEvent {
    /// Why the host has not started yet. `None` once it has.
    Waiting(Option<String>),
    Note(String),
    /// The run cannot go on.
    Lost(String),
}

enum Side {
    Sandbox(Box<Sandboxed>),
    Host(Box<HostCopy>),
}

struct Link {
    connection: Connection,
    side: Side,
}

impl Link {
    /// Fails if the link has become unfit for use while nothing was running.
    fn check(&mut self) -> Result<(), Lost> {
        self.connection.check()?;
        match &self.side {
            Side::Sandbox(sandboxed) => sandboxed.check(),
            Side::Host(_) => Ok(()),
        }
    }
}

enum State {
    Unopened,
    Open(Link),
    /// With the reason. The next use makes the connection again, if this kind of place allows that.
    Broken(String),
    Closed,
}

pub struct Place {
    plan: Plan,
    /// It is locked for as long as an operation runs.
    state: Mutex<State>,
    /// The agent's directory as its tools see it.
    dir_there: Mutex<String>,
    /// `None` if it is the user's home folder here.
    home_there: Mutex<Option<String>>,
    /// What makes the agent's commands use the worktree's code.
    tool_variables: Mutex<environment::Changes>,
    /// Names the processes of this place there.
    mark: String,
    is_closing: AtomicBool,
    /// Whether a tool has run since all work last came back.
    has_unsynced_work: AtomicBool,
    on_news: Box<dyn Fn(PlaceEvent) + Send + Sync>,
}

fn kept_note(reason: &str, kept_as: &str) -> String {
    format!(
        "The agent's commits are not on its branch, because {reason}. They are kept as {kept_as}, and their changes are in its files."
    )
}

impl Place {
    /// This starts nothing, so it does not block. A place that was opened must be closed or dropped off the loop.
    pub fn new(plan: Plan, on_news: impl Fn(PlaceEvent) + Send + Sync + 'static) -> Self {
        Self {
            dir_there: Mutex::new(plan.dir.display().to_string()),
            home_there: Mutex::default(),
            tool_variables: Mutex::default(),
            plan,
            state: Mutex::new(State::Unopened),
            mark: os::new_marker(),
            is_closing: AtomicBool::new(false),
            has_unsynced_work: AtomicBool::new(false),
            on_news: Box::new(on_news),
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Where a local path is for the agent's tools. This does not block.
    pub fn path_there(&self, path: &Path) -> String {
        let there = lock(&self.dir_there);
        match path.strip_prefix(&self.plan.dir) {
            Ok(inside) if inside.as_os_str().is_empty() => there.clone(),
            Ok(inside) => format!("{there}/{}", inside.display()),
            Err(_) => path.display().to_string(),
        }
    }

    /// This does not block.
    pub fn home_there(&self) -> Option<String> {
        lock(&self.home_there).clone()
    }

    fn name(&self) -> String {
        let host = self.plan.location.host();
        host.map_or("the sandbox".into(), |name| format!("the host {name}"))
    }

    fn is_allocation(&self) -> bool {
        let hosts = &self.plan.sources.config.places.hosts;
        let host = self.plan.location.host().and_then(|name| hosts.get(name));
        host.is_some_and(|host| matches!(host.transport, Transport::Slurm(_)))
    }

    /// Makes the place ready for a run, unless it is.
    pub fn open(&self, stop: Stop) -> Result<()> {
        let stop = &|| stop() || self.is_closing.load(Ordering::SeqCst);
        let mut state = lock(&self.state);
        ensure!(!matches!(*state, State::Closed), "the run has ended");
        if let State::Open(link) = &mut *state
            && link.check().is_ok()
        {
            return Ok(());
        }
        *state = State::Unopened;
        let link = self.connect(stop);
        *state = State::Open(
            link.map_err(|error| anyhow!("{} cannot be used: {error:#}", self.name()))?,
        );
        Ok(())
    }

    fn connect(&self, stop: Stop) -> Result<Link> {
        let plan = &self.plan;
        let Some(name) = plan.location.host() else {
            let (connection, sandboxed) =
                sandbox::open(plan, plan.location.sandbox(), &self.mark, stop)?;
            let side = Side::Sandbox(Box::new(sandboxed));
            return Ok(Link { connection, side });
        };
        let host = (plan.sources.config.places.find_host(name)).map_err(|error| anyhow!(error))?;
        let connect = || host::transport::connect(plan, host, &self.mark, &self.on_news, stop);
        let (connection, copy) = HostCopy::open(plan, (name, host), connect, stop)?;
        lock(&self.dir_there).clone_from(&copy.path);
        *lock(&self.home_there) = Some(copy.home.clone());
        let side = Side::Host(Box::new(copy));
        let mut link = Link { connection, side };
        self.sync_link(&mut link, Depth::BothWays, stop)?;
        Ok(link)
    }

    /// Runs an operation, after those that have come before it.
    fn with_link<T>(
        &self,
        stop: Stop,
        operation: impl FnOnce(&mut Link, Stop) -> Result<T>,
    ) -> Result<T> {
        let stop = &|| stop() || self.is_closing.load(Ordering::SeqCst);
        let mut state = lock(&self.state);
        ensure!(!stop(), "it was cancelled");
        if let State::Open(link) = &mut *state
            && let Err(Lost(reason)) = link.check()
        {
            // A sandbox that still runs has work in its git directory.
            if link.connection.check().is_ok() {
                let _ = self.sync_link(link, Depth::Everything, stop);
            }
            self.mark_broken(&mut state, reason);
        }
        if let State::Broken(reason) = &*state {
            *state = State::Open(self.reconnect(reason, stop)?);
        }
        let State::Open(link) = &mut *state else {
            bail!("{} is not open", self.name());
        };
        match operation(link, stop).map_err(anyhow::Error::downcast) {
            Ok(done) => Ok(done),
            Err(Err(error)) => Err(error),
            Err(Ok(Lost(reason))) => {
                self.mark_broken(&mut state, reason.clone());
                if self.is_allocation() {
                    return Err(self.give_up(&reason));
                }
                bail!("the connection to {} was lost: {reason}", self.name())
            }
        }
    }

    fn mark_broken(&self, state: &mut State, reason: String) {
        if let State::Open(link) = std::mem::replace(state, State::Broken(reason))
            && let Side::Sandbox(mut sandboxed) = link.side
        {
            let notes = sandboxed
                .git
                .iter_mut()
                .flat_map(|git| git.side_work.take_notes());
            for note in notes {
                (self.on_news)(PlaceEvent::Note(note));
            }
        }
    }

    /// A job that Slurm has ended is not submitted again, because a person or a limit has ended it.
    fn reconnect(&self, reason: &str, stop: Stop) -> Result<Link> {
        if self.is_allocation() {
            return Err(self.give_up(reason));
        }
        let mut reason = reason.to_owned();
        for wait in &RECONNECT_WAITS {
            let started = Instant::now();
            while started.elapsed() < *wait && !stop() {
                std::thread::sleep(Duration::from_millis(25));
            }
            ensure!(!stop(), "it was cancelled");
            match self.connect(stop) {
                Ok(link) => return Ok(link),
                Err(error) => reason = format!("{error:#}"),
            }
        }
        Err(self.give_up(&reason))
    }

    fn give_up(&self, reason: &str) -> anyhow::Error {
        let name = self.name();
        let error = if self.is_allocation() {
            format!("The Slurm job on {name} has ended: {reason}")
        } else {
            format!("The connection to {name} cannot be made again: {reason}")
        };
        (self.on_news)(PlaceEvent::Lost(format!(
            "{error}\nThe work of its earlier turns is in its worktree."
        )));
        anyhow!(error)
    }

    pub fn run(
        &self,
        job: &ShellCommand,
        on_output: &mut dyn FnMut(&[u8]),
        stop: Stop,
    ) -> Result<Ended> {
        self.with_link(stop, |link, stop| {
            self.has_unsynced_work.store(true, Ordering::SeqCst);
            link.connection.command(job, on_output, stop)
        })
    }

    /// Brings the agent's work back. A connection that is cut meanwhile is made again.
    pub fn sync(&self, depth: Depth, stop: Stop) -> Result<()> {
        let once = || self.with_link(stop, |link, stop| self.sync_link(link, depth, stop));
        let is_broken = || matches!(*lock(&self.state), State::Broken(_)) && !self.is_allocation();
        let synced = once().or_else(|error| if is_broken() { once() } else { Err(error) });
        synced.map_err(|error| {
            anyhow!(
                "The work could not be brought back from {}: {error:#}",
                self.name()
            )
        })
    }

    fn sync_link(
        &self,
        Link { connection, side }: &mut Link,
        depth: Depth,
        stop: Stop,
    ) -> Result<()> {
        let notes = match side {
            Side::Host(copy) => copy.sync(depth, connection, stop)?,
            Side::Sandbox(sandboxed) => match &mut sandboxed.git {
                Some(git) => git.sync(depth, connection, stop)?,
                None => Vec::new(),
            },
        };
        if depth != Depth::Turn || matches!(side, Side::Host(_)) {
            self.has_unsynced_work.store(false, Ordering::SeqCst);
        }
        for note in notes {
            (self.on_news)(PlaceEvent::Note(note));
        }
        Ok(())
    }

    /// `None` unless the place is an open sandbox.
    fn with_sandbox<T>(&self, look: impl FnOnce(&Sandboxed) -> T) -> Option<T> {
        match &*lock(&self.state) {
            State::Open(Link {
                side: Side::Sandbox(sandboxed),
                ..
            }) => Some(look(sandboxed)),
            _ => None,
        }
    }

    fn with_copy<T>(
        &self,
        stop: Stop,
        operation: impl FnOnce(&mut HostCopy, &mut Connection, Stop) -> Result<T>,
    ) -> Result<T> {
        self.with_link(stop, |link, stop| match &mut link.side {
            Side::Host(copy) => operation(copy, &mut link.connection, stop),
            Side::Sandbox(_) => bail!("a sandbox has no copy of the worktree"),
        })
    }

    /// Sends a host's copy its included files and calls `set_up`, unless that has succeeded before.
    pub fn set_up_copy(
        &self,
        users: &Path,
        set_up: impl FnOnce() -> Result<()>,
        stop: Stop,
    ) -> Result<()> {
        let on_mark = |script| {
            self.with_copy(stop, |copy, connection, stop| {
                connection.script(script, &[&copy.path], None, stop)
            })
        };
        if on_mark(r#"[ -e "$1/.git/pi-agents-ready" ] || echo new"#)?.is_empty() {
            return Ok(());
        }
        self.with_copy(stop, |copy, connection, stop| {
            copy.put_included(users, connection, stop)
        })?;
        set_up()?;
        on_mark(r#": >"$1/.git/pi-agents-ready""#).map(drop)
    }

    /// Fails if the host's copy has files that cannot be brought back.
    pub fn check_nothing_is_left(&self, stop: Stop) -> Result<()> {
        let left = self.with_copy(stop, HostCopy::left_behind)?;
        ensure!(left.is_empty(), "only that copy has {}", short_list(&left));
        Ok(())
    }

    pub fn remove_copy(&self, stop: Stop) -> Result<()> {
        self.with_copy(stop, HostCopy::remove)?;
        *lock(&self.state) = State::Closed;
        Ok(())
    }

    /// Ends what is running, brings back the last work, and gives the place up. Returns whether there was such work.
    pub fn close(&self) -> bool {
        self.is_closing.store(true, Ordering::SeqCst);
        let mut state = lock(&self.state);
        let has_work = self.has_unsynced_work.swap(false, Ordering::SeqCst);
        let started = Instant::now();
        let synced = match std::mem::replace(&mut *state, State::Closed) {
            State::Open(mut link) if has_work => {
                self.sync_link(&mut link, Depth::Everything, &|| {
                    started.elapsed() > TIME_FOR_LAST_SYNC
                })
            }
            State::Broken(reason) if has_work => Err(anyhow!(reason)),
            _ => Ok(()),
        };
        if let Err(error) = synced {
            let later = self
                .plan
                .location
                .host()
                .map_or("", |_| " A follow-up fetches it, if it is still there.");
            let note = format!(
                "The last turn's work did not come back from {}: {error:#}{later}",
                self.name()
            );
            (self.on_news)(PlaceEvent::Note(note));
        }
        has_work
    }
}
