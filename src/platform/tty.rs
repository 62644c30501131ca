//! Handles the file descriptors of Pi's terminal and the user's. The client passes the user's
//! terminal to the server, so that the server can reset it if the client is killed.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use portable_pty::MasterPty;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::{Receiver, Sender};

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// The user's terminal, with the settings that it had when the client passed it to the server.
pub struct BorrowedTerminal {
    tty: File,
    settings: Termios,
}

impl BorrowedTerminal {
    pub fn new(tty: OwnedFd) -> io::Result<Self> {
        let (settings, tty) = (tcgetattr(&tty)?, tty.into());
        Ok(Self { tty, settings })
    }

    pub fn reset(mut self, sequence: &str) -> io::Result<()> {
        tcsetattr(&self.tty, SetArg::TCSANOW, &self.settings)?;
        self.tty.write_all(sequence.as_bytes())
    }
}

/// Opens the terminal of standard output anew, so that writes can be non-blocking without changing the shell's.
pub fn reopen_output() -> io::Result<File> {
    let flags = OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let name = nix::unistd::ttyname(io::stdout())?;
    File::options()
        .write(true)
        .custom_flags(flags.bits())
        .open(name)
}

/// Returns a reader and a writer for a pseudo-terminal. Neither blocks.
pub fn streams(master: &dyn MasterPty) -> io::Result<(Receiver, File)> {
    let raw = master.as_raw_fd().ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: `master` keeps the descriptor open until this function returns.
    let fd = unsafe { BorrowedFd::borrow_raw(raw) };
    fcntl(fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    let receiver = Receiver::from_owned_fd_unchecked(fd.try_clone_to_owned()?)?;
    Ok((receiver, fd.try_clone_to_owned()?.into()))
}

/// Waits for room as needed. The runtime watches the terminal only meanwhile, because otherwise it would be woken each
/// time that the program reads a key.
pub async fn write_all(writer: &File, bytes: &[u8]) -> io::Result<()> {
    Sender::from_file_unchecked(writer.try_clone()?)?
        .write_all(bytes)
        .await
}
