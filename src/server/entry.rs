//! Starts a server, with a terminal or without one.

use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use super::message::{self, Inbox, Mailbox, Message};
use super::{Server, connections};
use crate::git::guard;
use crate::platform::log::Log;
use crate::platform::process::{self as os, Signal};
use crate::platform::{dirs, memory};
use crate::protocol::client::Launch;

/// Opens the socket for a new server.
pub fn listen() -> Result<(UnixListener, PathBuf)> {
    let path = dirs::runtime()?.join(format!("{}.sock", &os::new_marker()[..8]));
    let listener = UnixListener::bind(&path)
        .with_context(|| format!("cannot listen on {}", path.display()))?;
    Ok((listener, path))
}

/// Runs the server's own process. Its standard input is the listening socket, which its client has
/// already connected to, so neither has to wait for the other.
pub fn serve_terminal() -> Result<u8> {
    let listener = UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    serve(listener, async |socket, mailbox, mut inbox| {
        let client = timeout(Duration::from_secs(10), inbox.first_client()).await;
        let client = client.ok().flatten().context("no client has connected")?;
        let launch = client.attach.launch.clone();
        let launch = launch.context("there is nothing to launch")?;
        guard::use_settings(&launch.agent_dir, &launch.config, &launch.cwd);
        Server::new(launch, socket, true, mailbox)
            .serve(Some(*client), inbox)
            .await
    })
}

/// Runs Pi on our own stdio and serves its agents from this process, until Pi exits.
pub fn serve_without_terminal(launch: Launch) -> Result<u8> {
    serve(listen()?.0, async |socket, mailbox, inbox| {
        Server::new(launch, socket, false, mailbox)
            .serve(None, inbox)
            .await
    })
}

fn serve(
    listener: UnixListener,
    body: impl AsyncFnOnce(PathBuf, Mailbox, Inbox) -> Result<u8>,
) -> Result<u8> {
    memory::use_few_heaps();
    let _log = Log::start();
    let address = listener.local_addr()?;
    let socket = tempfile::TempPath::try_from_path(
        address.as_pathname().context("the socket has no path")?,
    )?;
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        let (mailbox, inbox) = message::channels();
        let listener = tokio::net::UnixListener::from_std(listener)?;
        tokio::spawn(connections::accept(listener, mailbox.clone()));
        for kind in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
            let mut signals = signal(SignalKind::from_raw(kind as i32))?;
            let mailbox = mailbox.clone();
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    mailbox.send(Message::Signal(kind));
                }
            });
        }
        body(socket.to_path_buf(), mailbox, inbox).await
    });
    runtime.shutdown_background();
    served
}
