//! Lending the user's terminal to the server, so that it can reset it if the client is killed.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, RawFd};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};

/// A terminal, with the settings that it had when it was lent.
pub struct Loan {
    tty: File,
    settings: Termios,
}

impl Loan {
    pub fn reset(mut self, sequence: &str) -> io::Result<()> {
        tcsetattr(&self.tty, SetArg::TCSANOW, &self.settings)?;
        self.tty.write_all(sequence.as_bytes())
    }
}

/// Sends the newline that opens every connection, with the terminal attached.
pub fn lend(socket: &impl AsRawFd, tty: BorrowedFd) -> io::Result<()> {
    let rights = [ControlMessage::ScmRights(&[tty.as_raw_fd()])];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(b"\n")], &rights, MsgFlags::empty(), None)?;
    Ok(())
}

/// Reads the newline that opens a connection, and the terminal if one came with it.
pub fn borrow(socket: &impl AsRawFd) -> io::Result<Option<Loan>> {
    let mut byte = [0];
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let mut space = nix::cmsg_space!(RawFd);
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::empty())?;
    let Some(ControlMessageOwned::ScmRights(fds)) = message.cmsgs()?.next() else { return Ok(None) };
    let Some(&fd) = fds.first() else { return Ok(None) };
    // SAFETY: the kernel has just made this descriptor for us, and nothing else holds it.
    let tty = unsafe { File::from_raw_fd(fd) };
    fcntl(&tty, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(Some(Loan { settings: tcgetattr(&tty)?, tty }))
}
