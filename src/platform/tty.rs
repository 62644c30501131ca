//! Handles the file descriptors of Pi's terminal and the user's. The client passes the user's
//! terminal to the server, so that the server can reset it if the client is killed.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, IsTerminal, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, RawFd};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use portable_pty::MasterPty;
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
    pub fn reset(mut self, sequence: &str) -> io::Result<()> {
        tcsetattr(&self.tty, SetArg::TCSANOW, &self.settings)?;
        self.tty.write_all(sequence.as_bytes())
    }
}

/// Sends the newline that opens every connection, with the terminal's file descriptor attached.
pub fn send_terminal(socket: &impl AsRawFd, tty: BorrowedFd) -> io::Result<()> {
    let rights = [ControlMessage::ScmRights(&[tty.as_raw_fd()])];
    sendmsg::<()>(
        socket.as_raw_fd(),
        &[IoSlice::new(b"\n")],
        &rights,
        MsgFlags::empty(),
        None,
    )?;
    Ok(())
}

/// Reads the newline that opens a connection, and the terminal if one came with it.
pub fn receive_terminal(socket: &impl AsRawFd) -> io::Result<Option<BorrowedTerminal>> {
    let mut byte = [0];
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let mut space = nix::cmsg_space!(RawFd);
    let message = recvmsg::<()>(
        socket.as_raw_fd(),
        &mut buffers,
        Some(&mut space),
        MsgFlags::empty(),
    )?;
    let Some(ControlMessageOwned::ScmRights(fds)) = message.cmsgs()?.next() else {
        return Ok(None);
    };
    let Some(&fd) = fds.first() else {
        return Ok(None);
    };
    // SAFETY: the kernel has just made this descriptor for us, and nothing else holds it.
    let tty = unsafe { File::from_raw_fd(fd) };
    fcntl(&tty, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(Some(BorrowedTerminal {
        settings: tcgetattr(&tty)?,
        tty,
    }))
}

/// Returns a non-blocking reader and writer for a pseudo-terminal.
pub fn streams(master: &dyn MasterPty) -> io::Result<(Receiver, Sender)> {
    let raw = master.as_raw_fd().ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: `master` keeps the descriptor open until this function returns.
    let fd = unsafe { BorrowedFd::borrow_raw(raw) };
    fcntl(fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    let receiver = Receiver::from_owned_fd_unchecked(fd.try_clone_to_owned()?)?;
    Ok((
        receiver,
        Sender::from_owned_fd_unchecked(fd.try_clone_to_owned()?)?,
    ))
}
