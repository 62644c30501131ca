//! Gives each of the real terminal's replies to the program that asked.
//!
//! A reply does not name its query, but replies come in order. So when another program begins to ask, a device
//! attributes query (DA1) of our own goes first. Its answer marks the end of the previous program's replies.

use std::collections::VecDeque;

use super::TerminalId;
use super::emulator::{DA1, is_da1_reply};

/// Limits the queue, in case the terminal never answers DA1.
const MAX_TURNS: usize = 64;

/// The queries that one program has sent in a row.
struct Turn {
    asker: TerminalId,
    unanswered_da1: usize,
}

#[derive(Default)]
pub struct ReplyRouter(VecDeque<Turn>);

impl ReplyRouter {
    /// Returns what has to be sent to the terminal before these queries.
    pub fn asked(&mut self, asker: TerminalId, queries: &str) -> &'static str {
        let unanswered_da1 = queries.matches(DA1).count();
        match self.0.back_mut() {
            Some(turn) if turn.asker == asker => {
                turn.unanswered_da1 += unanswered_da1;
                ""
            }
            last => {
                let separator = if last.is_some() { DA1 } else { "" };
                self.0.push_back(Turn {
                    asker,
                    unanswered_da1,
                });
                self.0.drain(..self.0.len().saturating_sub(MAX_TURNS));
                separator
            }
        }
    }

    /// `None` if the reply answers a query of our own.
    pub fn recipient(&mut self, reply: &[u8]) -> Option<TerminalId> {
        let is_last_turn = self.0.len() == 1;
        let Some(turn) = self.0.front_mut() else {
            return Some(TerminalId::PI);
        };
        if is_da1_reply(reply) {
            if turn.unanswered_da1 == 0 && !is_last_turn {
                self.0.pop_front();
                return None;
            }
            turn.unanswered_da1 = turn.unanswered_da1.saturating_sub(1);
        }
        Some(turn.asker)
    }
}

#[test]
fn replies_go_to_their_askers_although_the_terminal_ignores_some_queries() {
    let (mut router, pi, shell) = (ReplyRouter::default(), TerminalId::PI, TerminalId(1));
    assert_eq!(router.asked(pi, "\x1b[?u\x1b[c"), "");
    assert_eq!(router.asked(shell, "\x1b]11;?\x07"), DA1);
    assert_eq!(router.asked(pi, "\x1b]11;?\x07"), DA1);
    let (da1, color) = (&b"\x1b[?62c"[..], &b"\x1b]11;rgb:0/0/0\x07"[..]);
    assert_eq!(
        [da1, da1, color, da1, color].map(|reply| router.recipient(reply)),
        [Some(pi), None, Some(shell), None, Some(pi)]
    );
}
