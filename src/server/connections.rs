//! Accepts connections, and turns what they say into messages for the loop.

use std::io;

use serde_json::Value;
use tokio::io::Interest;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinHandle;

use super::shell::Shell;
use super::{Mailbox, Message};
use crate::platform::tty::{self, BorrowedTerminal};
use crate::protocol::client::{Attach, FromClient, ToClient};
use crate::protocol::{self, Hello, Reader};
use crate::{NAME, VERSION};

pub struct Client {
    pub number: u64,
    pub attach: Box<Attach>,
    pub loan: Option<BorrowedTerminal>,
    pub link: UnboundedSender<String>,
    /// Finishes once `link` is dropped and all of it has been written.
    pub writer: JoinHandle<()>,
}

impl Client {
    pub fn send(&self, message: &ToClient) {
        let _ = self.link.send(protocol::line(message));
    }
}

/// What a client says, under its number. `None` when its connection has ended.
pub type ClientInput = (u64, Option<FromClient>);

pub async fn accept(
    listener: UnixListener,
    mailbox: Mailbox,
    client_input: UnboundedSender<ClientInput>,
) {
    for number in 0.. {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(converse(
                number,
                stream,
                mailbox.clone(),
                client_input.clone(),
            ))),
            // Out of file descriptors, most likely, which passes.
            Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
        }
    }
}

async fn converse(
    number: u64,
    stream: UnixStream,
    mailbox: Mailbox,
    client_input: UnboundedSender<ClientInput>,
) -> io::Result<()> {
    let loan = stream
        .async_io(Interest::READABLE, || tty::borrow(&stream))
        .await?;
    let (source, sink) = stream.into_split();
    let mut reader = Reader::new(source);
    let (link, lines) = mpsc::unbounded_channel();
    let writer = tokio::spawn(protocol::write_lines(lines, sink));
    let hello: Value = reader.next().await?.unwrap_or_default();
    if let Some(theirs) = hello["version"]
        .as_str()
        .filter(|theirs| *theirs != VERSION)
    {
        let (pid, is_client) = (std::process::id(), hello["type"] == "client");
        let text = format!(
            "that server is version {VERSION}, and this program is {theirs}. Use {VERSION} with it, or end it with `kill {pid}` and resume with -c"
        );
        let exit = ToClient::Exit {
            code: 1,
            text: format!("{NAME}: {text}\n"),
        };
        let _ = link.send(if is_client {
            protocol::line(&exit)
        } else {
            protocol::line(&Err::<(), _>(text))
        });
        return Ok(());
    }
    match serde_json::from_value(hello)? {
        Hello::Client(attach) => {
            let _ = mailbox.0.send(Message::Client(Box::new(Client {
                number,
                attach,
                loan,
                link,
                writer,
            })));
            while let Ok(Some(message)) = reader.next().await {
                let _ = client_input.send((number, Some(message)));
            }
            let _ = client_input.send((number, None));
        }
        Hello::Control { request, .. } => {
            mailbox.then(|server| server.hear_shell(request, Shell(link)))
        }
        Hello::Extension => {
            let _ = mailbox.0.send(Message::Extension(link));
            while let Some(message) = reader.next().await? {
                let _ = mailbox.0.send(Message::FromExtension(message));
            }
        }
    }
    Ok(())
}
