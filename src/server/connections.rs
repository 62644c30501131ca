//! Accepts connections, and turns what they say into messages for the loop.

use std::io;

use tokio::io::Interest;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinHandle;

use super::{Mailbox, Message};
use crate::platform::tty::{self, Loan};
use crate::protocol::client::{Attach, FromClient};
use crate::protocol::{self, Hello, Reader};

pub struct Client {
    pub attach: Box<Attach>,
    pub loan: Option<Loan>,
    pub link: UnboundedSender<String>,
    /// Finishes once `link` is dropped and all of it has been written.
    pub writer: JoinHandle<()>,
}

pub async fn accept(listener: UnixListener, mailbox: Mailbox, client_input: UnboundedSender<Option<FromClient>>) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(converse(stream, mailbox.clone(), client_input.clone()));
    }
}

async fn converse(
    stream: UnixStream,
    mailbox: Mailbox,
    client_input: UnboundedSender<Option<FromClient>>,
) -> io::Result<()> {
    let loan = stream.async_io(Interest::READABLE, || tty::borrow(&stream)).await?;
    let (source, sink) = stream.into_split();
    let mut reader = Reader::new(source);
    let (link, lines) = mpsc::unbounded_channel();
    let writer = tokio::spawn(protocol::write_lines(lines, sink));
    match reader.next().await? {
        Some(Hello::Client(attach)) => {
            let _ = mailbox.0.send(Message::Client(Box::new(Client { attach, loan, link, writer })));
            while let Ok(Some(message)) = reader.next().await {
                let _ = client_input.send(Some(message));
            }
            let _ = client_input.send(None);
        }
        Some(Hello::Extension) => {
            let _ = mailbox.0.send(Message::Extension(link));
            while let Some(message) = reader.next().await? {
                let _ = mailbox.0.send(Message::FromExtension(message));
            }
        }
        None => {}
    }
    Ok(())
}
