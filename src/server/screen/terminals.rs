//! The terminals of Pi and the shells. They share the user's terminal, and each gets the replies to its own queries.

use std::collections::{BTreeMap, BTreeSet};

use super::hosted_terminal::HostedTerminal;
use crate::agents::Millis;
use crate::terminal::{Emulator, Emulators, ReplyRouter, Requests, TerminalId};

const COLOR_SCHEME_QUERY: &str = "\x1b[?996n";
const COLOR_SCHEME_REPORT: &[u8] = b"\x1b[?997;";

pub struct Terminals {
    pub pi: HostedTerminal,
    pub shells: BTreeMap<TerminalId, HostedTerminal>,
    replies: ReplyRouter,
    /// The terminals that have asked for one report of the colour scheme.
    color_scheme_askers: BTreeSet<TerminalId>,
    /// The terminal that was last told that it has the keyboard.
    focused: Option<TerminalId>,
}

impl Emulators for Terminals {
    fn get(&mut self, id: TerminalId) -> Option<&mut Emulator> {
        Some(&mut self.hosted(id)?.emulator)
    }
}

impl Terminals {
    pub fn new(pi: HostedTerminal) -> Self {
        Self {
            pi,
            shells: BTreeMap::new(),
            replies: ReplyRouter::default(),
            color_scheme_askers: BTreeSet::new(),
            focused: None,
        }
    }

    pub fn hosted(&mut self, id: TerminalId) -> Option<&mut HostedTerminal> {
        if id == TerminalId::PI {
            Some(&mut self.pi)
        } else {
            self.shells.get_mut(&id)
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &HostedTerminal> {
        self.shells.values().chain([&self.pi])
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut HostedTerminal> {
        self.shells.values_mut().chain([&mut self.pi])
    }

    pub fn feed(
        &mut self,
        id: TerminalId,
        output: &[u8],
        has_terminal: bool,
        now: Millis,
    ) -> Requests {
        let mut requests = self
            .hosted(id)
            .map(|hosted| hosted.feed(output, has_terminal, now))
            .unwrap_or_default();
        if requests.to_terminal.contains(COLOR_SCHEME_QUERY) {
            self.color_scheme_askers.insert(id);
        }
        if requests.has_query && has_terminal {
            let separator = self.replies.asked(id, &requests.to_terminal);
            requests.to_terminal.insert_str(0, separator);
        }
        requests
    }

    /// Takes a reply from the user's terminal, whose keyboard modes are those of `keyboard_owner`.
    pub fn reply_arrived(&mut self, mut reply: Vec<u8>, keyboard_owner: TerminalId) {
        // The terminal also sends this report unasked.
        if reply.starts_with(COLOR_SCHEME_REPORT) {
            let askers = std::mem::take(&mut self.color_scheme_askers);
            let listening = self
                .shells
                .iter_mut()
                .filter(|(id, shell)| askers.contains(id) || shell.emulator.modes().color_scheme)
                .map(|(_, shell)| shell);
            return listening
                .chain([&mut self.pi])
                .for_each(|hosted| hosted.write(&reply));
        }
        let Some(id) = self.replies.recipient(&reply) else {
            return;
        };
        if id != keyboard_owner && reply.starts_with(b"\x1b[?") && reply.ends_with(b"u") {
            reply = format!("\x1b[?{}u", self.modes(id).keyboard).into_bytes();
        }
        if let Some(hosted) = self.hosted(id) {
            let reply = hosted.emulator.replies.received(reply);
            hosted.write(reply);
        }
    }

    pub fn user_terminal_changed(&mut self) {
        self.replies = ReplyRouter::default();
        self.all_mut().for_each(HostedTerminal::answer_queries);
        self.pi.colors_changed();
    }

    /// Tells the shells that ask for it when they get and lose the keyboard.
    pub fn follow_focus(&mut self, focused: Option<TerminalId>) {
        let before = std::mem::replace(&mut self.focused, focused);
        if before == focused {
            return;
        }
        for (id, report) in [(before, "\x1b[O"), (focused, "\x1b[I")] {
            if let Some(shell) = id.and_then(|id| self.shells.get_mut(&id))
                && shell.emulator.modes().focus
            {
                shell.write(report);
            }
        }
    }

    /// The sequence that makes the user's terminal free the images that the programs have sent.
    pub fn image_release(&self) -> &'static str {
        self.all()
            .map(|hosted| hosted.emulator.image_release())
            .max()
            .unwrap_or_default()
    }
}
