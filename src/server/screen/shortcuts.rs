//! Lets keys and frames skip the relay between client and server. [`crate::protocol::client`] describes the messages.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use crate::platform::descriptors;
use crate::terminal::Pty;

#[derive(Default)]
pub struct Shortcuts {
    /// `None` for a client that takes no grants, or has stopped reading them.
    socket: Option<UnixStream>,
    output: Option<File>,
    inputs_handled: u64,
    /// The process whose PTY the client holds, and `inputs_handled` when it was granted.
    granted: Option<(u32, u64)>,
}

impl Shortcuts {
    pub fn new(socket: Option<OwnedFd>) -> Self {
        let socket = socket.map(UnixStream::from);
        let socket = socket.filter(|socket| socket.set_nonblocking(true).is_ok());
        let first = socket.iter().flat_map(descriptors::receive::<1>);
        let output = first.flat_map(|(_, files)| files).next().map(File::from);
        Self {
            socket,
            output,
            ..Self::default()
        }
    }

    pub fn can_write(&self) -> bool {
        self.output.is_some()
    }

    /// Returns how many bytes the terminal has taken. It never waits.
    pub fn write(&mut self, text: &str) -> usize {
        let write = |output: &mut File| output.write(text.as_bytes()).ok();
        self.output.as_mut().and_then(write).unwrap_or(0)
    }

    pub fn input_arrived(&mut self) {
        self.inputs_handled += 1;
    }

    /// Lets the client write plain text to this PTY, or to none.
    pub fn grant(&mut self, pty: Option<&Pty>) {
        let input = pty.and_then(Pty::idle_input);
        let wanted = input.and(pty).map(|pty| (pty.pid, self.inputs_handled));
        if std::mem::replace(&mut self.granted, wanted) != wanted {
            let (count, file) = (self.inputs_handled.to_le_bytes(), input.map(AsFd::as_fd));
            // The end of the socket also ends the client's grant.
            (self.socket)
                .take_if(|socket| descriptors::send(socket, &count, file.as_slice()).is_err());
        }
    }
}
