//! The requests that have no reply yet. Every request gets exactly one.
//!
//! A reply closes its request, so a second reply is dropped. Each request records what it waits for,
//! and fails when that goes away or takes too long.

use std::collections::{HashMap, VecDeque};

use super::connections::{ConnectionId, Link};
use super::response::{Reply, Response};
use super::screen::Asker;
use super::session::{Confirmation, ProcessId};
use crate::agents::{Error, Millis, RequestId};

/// Who has made a request.
pub enum ReplyTo {
    /// The main Pi's extension, with its own number for the request.
    Pi(Link, u64),
    /// An agent that calls one of our tools. It names the call by `token` when it cancels it.
    Child {
        process: ProcessId,
        dialog: String,
        token: String,
    },
    Shell(Link),
    Page(Link),
    /// The user, who has typed `@name` in Pi.
    Mention(Link, u64, Confirmation),
    Screen(Asker),
    /// The race that `request` has asked for, which starts an agent for this entry.
    Race {
        request: RequestId,
        entry: String,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitsFor {
    /// A job always reports back, even after a panic.
    Job,
    /// The open conversation, or one of its agents.
    Conversation,
    /// An answer from the main Pi.
    Pi { deadline: Millis },
    /// The end of the server.
    Exit,
}

#[derive(Default)]
pub struct Pending {
    last_id: u64,
    open: HashMap<RequestId, (ReplyTo, WaitsFor)>,
    unsent: VecDeque<(ReplyTo, Reply)>,
}

impl Pending {
    pub fn open(&mut self, to: ReplyTo) -> RequestId {
        self.last_id += 1;
        self.open
            .insert(RequestId(self.last_id), (to, WaitsFor::Job));
        RequestId(self.last_id)
    }

    pub fn wait_for(&mut self, request: RequestId, what: WaitsFor) {
        if let Some((_, waits_for)) = self.open.get_mut(&request) {
            *waits_for = what;
        }
    }

    /// The request's reply now goes to another front end.
    pub fn redirect(&mut self, request: RequestId, to: impl FnOnce(ReplyTo) -> ReplyTo) {
        if let Some((old, waits_for)) = self.open.remove(&request) {
            self.open.insert(request, (to(old), waits_for));
        }
    }

    pub fn finish(&mut self, request: RequestId, reply: Reply) {
        self.unsent
            .extend(self.open.remove(&request).map(|(to, _)| (to, reply)));
    }

    pub fn next_reply(&mut self) -> Option<(ReplyTo, Reply)> {
        self.unsent.pop_front()
    }

    /// Removes the unsent replies to Pi and to shell commands.
    pub fn take_socket_replies(&mut self) -> VecDeque<(ReplyTo, Reply)> {
        let (taken, kept) = self
            .unsent
            .drain(..)
            .partition(|(to, _)| to.link().is_some());
        self.unsent = kept;
        taken
    }

    pub fn is_open(&self, request: RequestId) -> bool {
        self.open.contains_key(&request)
    }

    pub fn caller(&self, request: RequestId) -> Option<&ReplyTo> {
        self.open.get(&request).map(|(to, _)| to)
    }

    pub fn find(&self, is_caller: impl Fn(&ReplyTo) -> bool) -> Option<RequestId> {
        let (request, _) = self.open.iter().find(|(_, (to, _))| is_caller(to))?;
        Some(*request)
    }

    /// Closes the requests that came over this connection, and returns them. Nobody is left to reply to.
    pub fn disconnected(&mut self, connection: ConnectionId) -> Vec<RequestId> {
        let is_gone = |to: &ReplyTo| to.link().is_some_and(|link| link.id == connection);
        let closed = self.open.extract_if(|_, (to, _)| is_gone(to));
        closed.map(|(request, _)| request).collect()
    }

    pub fn pi_ended(&mut self) {
        self.fail(
            "Pi ended before it could answer. Nothing was started.",
            |what| matches!(what, WaitsFor::Pi { .. }),
        );
    }

    pub fn conversation_closed(&mut self) {
        self.fail("The conversation was closed.", |what| {
            matches!(what, WaitsFor::Conversation | WaitsFor::Pi { .. })
        });
    }

    pub fn server_ended(&mut self) {
        self.fail("The server has ended.", |what| what != WaitsFor::Exit);
        let waiting = std::mem::take(&mut self.open).into_values();
        self.unsent
            .extend(waiting.map(|(to, _)| (to, Ok(Response::Done))));
    }

    pub fn deadline(&self) -> Option<Millis> {
        let waits = self.open.values();
        waits.filter_map(|(_, what)| what.deadline()).min()
    }

    pub fn tick(&mut self, now: Millis) {
        self.fail(
            "Pi did not answer in time. It may be suspended or busy. Nothing was started.",
            |what| what.deadline().is_some_and(|due| due <= now),
        );
    }

    fn fail(&mut self, reason: &str, is_affected: impl Fn(WaitsFor) -> bool) {
        let failed = self.open.extract_if(|_, (_, what)| is_affected(*what));
        self.unsent
            .extend(failed.map(|(_, (to, _))| (to, Err(Error::failed(reason)))));
    }
}

impl ReplyTo {
    fn link(&self) -> Option<&Link> {
        match self {
            Self::Pi(link, _) | Self::Mention(link, ..) | Self::Shell(link) | Self::Page(link) => {
                Some(link)
            }
            Self::Child { .. } | Self::Screen(_) | Self::Race { .. } => None,
        }
    }
}

impl WaitsFor {
    fn deadline(self) -> Option<Millis> {
        match self {
            Self::Pi { deadline } => Some(deadline),
            _ => None,
        }
    }
}
