//! Keeps the replies to a program's queries in the order of the queries.
//!
//! We answer some queries ourselves, such as the cursor's position, and the real terminal answers the others later.
//! Our reply then waits for a device attributes query (DA1), which every terminal answers in turn.

use std::collections::VecDeque;

use super::Requests;

const DA1: &str = "\x1b[c";
/// What we say in the terminal's place when there is none.
const DA1_REPLY: &str = "\x1b[?62;22c";
/// A terminal that answers no DA1 must not make the queue grow.
const MOST_AWAITED: usize = 64;

#[derive(Default)]
pub struct Replies {
    /// A query has gone to the terminal since the last DA1.
    outstanding: bool,
    /// An entry for each DA1 that the terminal has yet to answer: our waiting reply, or `None` for the program's own.
    awaited: VecDeque<Option<String>>,
}

impl Replies {
    pub fn forwarded(&mut self) {
        self.outstanding = true;
    }

    pub fn forward_da1(&mut self, requests: &mut Requests) {
        self.send_da1(None, requests);
    }

    pub fn answer(&mut self, reply: String, requests: &mut Requests) {
        if self.outstanding || !self.awaited.is_empty() {
            self.send_da1(Some(reply), requests);
        } else {
            requests.to_pi += &reply;
        }
    }

    fn send_da1(&mut self, waiting: Option<String>, requests: &mut Requests) {
        if self.awaited.len() >= MOST_AWAITED {
            requests.to_pi.extend(self.awaited.pop_front().flatten());
        }
        self.outstanding = false;
        self.awaited.push_back(waiting);
        requests.to_terminal += DA1;
    }

    /// What the program gets for this reply of the terminal's.
    pub fn received(&mut self, reply: Vec<u8>) -> Vec<u8> {
        let is_da1 = reply.starts_with(b"\x1b[?") && reply.ends_with(b"c");
        is_da1
            .then(|| self.awaited.pop_front())
            .flatten()
            .flatten()
            .map_or(reply, String::into_bytes)
    }

    pub fn is_holding(&self) -> bool {
        self.awaited.iter().flatten().any(|reply| !reply.is_empty())
    }

    /// Gives our waiting replies, because the terminal is too slow. Its answers to our DA1s will be dropped.
    pub fn release(&mut self) -> String {
        self.awaited
            .iter_mut()
            .flatten()
            .map(std::mem::take)
            .collect()
    }

    /// Gives all that the program waits for, because there is no terminal to answer.
    pub fn answer_all(&mut self) -> String {
        std::mem::take(self)
            .awaited
            .into_iter()
            .map(|reply| reply.unwrap_or(DA1_REPLY.into()))
            .collect()
    }
}
