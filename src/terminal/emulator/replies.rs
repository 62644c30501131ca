//! Keeps the replies to a program's queries in the order of the queries.
//!
//! The emulator answers some queries itself, such as the cursor position. The real terminal answers
//! the others later. To keep the order, the emulator sends a device attributes query (DA1), which
//! every terminal answers in order. The emulator holds its own reply until that answer arrives.

use std::collections::VecDeque;

use super::Requests;

pub const DA1: &str = "\x1b[c";
/// The reply to DA1 when no terminal is attached.
const DA1_REPLY: &str = "\x1b[?62;22c";
/// Limits the queue, in case the terminal never answers DA1.
const MAX_AWAITED: usize = 64;

pub fn is_da1_reply(reply: &[u8]) -> bool {
    reply.starts_with(b"\x1b[?") && reply.ends_with(b"c")
}

#[derive(Default)]
pub struct Replies {
    /// A query has gone to the terminal since the last DA1.
    outstanding: bool,
    /// One entry for each DA1 that the terminal has not answered: the reply that is being held, or
    /// `None` if the program sent that DA1 itself.
    awaited: VecDeque<Option<String>>,
}

impl Replies {
    pub fn forwarded(&mut self, requests: &mut Requests) {
        (self.outstanding, requests.has_query) = (true, true);
    }

    pub fn forward_da1(&mut self, requests: &mut Requests) {
        self.send_da1(None, requests);
    }

    pub fn answer(&mut self, reply: String, requests: &mut Requests) {
        if self.outstanding || !self.awaited.is_empty() {
            self.send_da1(Some(reply), requests);
        } else {
            requests.to_program += &reply;
        }
    }

    fn send_da1(&mut self, waiting: Option<String>, requests: &mut Requests) {
        if self.awaited.len() >= MAX_AWAITED {
            requests
                .to_program
                .extend(self.awaited.pop_front().flatten());
        }
        (self.outstanding, requests.has_query) = (false, true);
        self.awaited.push_back(waiting);
        requests.to_terminal += DA1;
    }

    /// Returns the bytes to send to the program for this reply from the terminal.
    pub fn received(&mut self, reply: Vec<u8>) -> Vec<u8> {
        is_da1_reply(&reply)
            .then(|| self.awaited.pop_front())
            .flatten()
            .flatten()
            .map_or(reply, String::into_bytes)
    }

    pub fn is_holding(&self) -> bool {
        self.awaited.iter().flatten().any(|reply| !reply.is_empty())
    }

    /// Returns the held replies, for when the terminal is too slow. Its later answers to the
    /// emulator's DA1 queries are dropped.
    pub fn release(&mut self) -> String {
        self.awaited
            .iter_mut()
            .flatten()
            .map(std::mem::take)
            .collect()
    }

    /// Returns every reply that the program waits for, for when no terminal is attached.
    pub fn answer_all(&mut self) -> String {
        std::mem::take(self)
            .awaited
            .into_iter()
            .map(|reply| reply.unwrap_or(DA1_REPLY.into()))
            .collect()
    }
}
