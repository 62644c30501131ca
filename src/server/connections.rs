//! Accepts connections, and turns what they send into messages for the loop.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::Interest;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinHandle;

use super::message::{Mailbox, Message};
use crate::agents::Error;
use crate::platform::descriptors;
use crate::platform::tty::BorrowedTerminal;
use crate::protocol::client::{Attach, ToClient};
use crate::protocol::extension::FromExtension;
use crate::protocol::{self, Hello, PROTOCOL, Reader, control};
use crate::{NAME, VERSION};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectionId(pub u64);

/// The writing side of a connection.
#[derive(Clone)]
pub struct Link {
    pub id: ConnectionId,
    lines: UnboundedSender<String>,
}

impl Link {
    pub fn new(id: ConnectionId) -> (Self, mpsc::UnboundedReceiver<String>) {
        let (lines, receiver) = mpsc::unbounded_channel();
        (Self { id, lines }, receiver)
    }

    /// A connection that has ended is noticed by its reader.
    pub fn send(&self, line: String) {
        let _ = self.lines.send(line);
    }
}

/// A terminal that has connected.
pub struct Client {
    pub link: Link,
    pub attach: Box<Attach>,
    pub terminal: Option<BorrowedTerminal>,
    /// The second socket of [`crate::protocol::client`].
    pub side_socket: Option<OwnedFd>,
    /// Finishes once `link` is dropped and all of its lines are written.
    pub writer: JoinHandle<()>,
}

impl Client {
    pub fn send(&self, message: &ToClient) {
        self.link.send(protocol::line(message));
    }

    pub fn refuse(self, reason: &str) {
        self.link.send(refusal(reason));
    }
}

fn refusal(reason: &str) -> String {
    protocol::line(&ToClient::Exit {
        code: 1,
        text: format!("{NAME}: {reason}\n"),
    })
}

pub async fn accept(listener: UnixListener, mailbox: Mailbox) {
    for id in (0..).map(ConnectionId) {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve(id, stream, mailbox.clone()))),
            // The usual cause is a lack of file descriptors, which passes.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn serve(id: ConnectionId, stream: UnixStream, mailbox: Mailbox) -> io::Result<()> {
    let ([_newline], files) = stream
        .async_io(Interest::READABLE, || descriptors::receive(&stream))
        .await?;
    let mut files = files.into_iter();
    let terminal = files.next().map(BorrowedTerminal::new).transpose()?;
    let (source, sink) = stream.into_split();
    let mut reader = Reader::new(source);
    let (link, lines) = Link::new(id);
    let writer = tokio::spawn(protocol::write_lines(lines, sink));
    let Some(record) = reader.next_record().await? else {
        return Ok(());
    };
    match read_hello(&record) {
        Err(refusal) => link.send(refusal),
        Ok(Hello::Client(attach)) => {
            mailbox.send(Message::Attach(Box::new(Client {
                link,
                attach,
                terminal,
                side_socket: files.next(),
                writer,
            })));
            while let Ok(Some(message)) = reader.next().await {
                let _ = mailbox.client.send((id, Some(message)));
            }
            let _ = mailbox.client.send((id, None));
        }
        Ok(Hello::Control { request, .. }) => {
            mailbox.send(Message::Control(link, request));
            while let Ok(Some(IgnoredAny)) = reader.next().await {}
            mailbox.send(Message::Disconnected(id));
        }
        Ok(Hello::Extension) => {
            mailbox.send(Message::ExtensionConnected(link.clone()));
            while let Ok(Some(record)) = reader.next_record().await {
                if let Some(message) = FromExtension::parse(&record) {
                    mailbox.send(Message::Extension(link.clone(), message));
                }
            }
            mailbox.send(Message::Disconnected(id));
        }
    }
    Ok(())
}

/// The fields of a [`Hello`] that mean the same in every release.
#[derive(Default, Deserialize)]
#[serde(default)]
struct HelloHeader {
    r#type: String,
    version: Option<String>,
    protocol: u32,
}

/// The error is the line to send back.
fn read_hello(record: &[u8]) -> Result<Hello, String> {
    let header: HelloHeader = protocol::parse(record).unwrap_or_default();
    let other_version = header.version.filter(|version| version != VERSION);
    let reason = match (protocol::parse(record), other_version) {
        (Ok(hello), _) if header.protocol <= PROTOCOL => return Ok(hello),
        (Err(error), None) => format!("the server cannot read the request: {error}"),
        (_, theirs) => format!(
            "that server is version {VERSION}, and this program is {}. Use {VERSION} with it, or end it with `kill {}` and resume with -c",
            theirs.as_deref().unwrap_or(VERSION),
            std::process::id(),
        ),
    };
    Err(match header.r#type.as_str() {
        "client" => refusal(&reason),
        _ => control::reply_line(Err(Error::refused(reason))),
    })
}
