//! Chooses the page's port and token, or finds the process that serves the page already.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result, anyhow};

use crate::platform::dirs;

pub enum Claim {
    Own(Listening),
    /// The address at which another process serves the page.
    Other(String),
}

pub struct Listening {
    pub listener: TcpListener,
    /// New for each process. Once a process has ended, another user could take its port and read the token.
    pub token: String,
    url: String,
    /// Holds the address, and is locked while this process runs.
    _record: File,
}

impl Claim {
    pub fn url(&self) -> &str {
        match self {
            Self::Own(Listening { url, .. }) | Self::Other(url) => url,
        }
    }
}

pub fn claim(port: Option<u16>) -> Result<Claim> {
    let folder = dirs::runtime()?;
    let open = |name: &str| {
        let path = folder.join(name);
        let file = dirs::private_file().read(true).append(true).open(&path);
        file.with_context(|| format!("cannot open {}", path.display()))
    };
    // This lock keeps a second process from reading the record before it is written.
    let starting = open("web.starting")?;
    starting.lock()?;
    let mut record = open("web.address")?;
    for is_first in [true, false] {
        if record.try_lock().is_ok() {
            break;
        }
        let url = std::io::read_to_string(&record)?;
        match port.filter(|port| !url.contains(&format!(":{port}/"))) {
            Some(port) if is_first => record = open(&format!("web-{port}.address"))?,
            _ => return Ok(Claim::Other(url)),
        }
    }
    let listener = listen(port.unwrap_or(0))?;
    let token = uuid::Uuid::new_v4().simple().to_string();
    let url = format!("http://{}/#{token}", listener.local_addr()?);
    record.set_len(0)?;
    record.write_all(url.as_bytes())?;
    Ok(Claim::Own(Listening {
        listener,
        token,
        url,
        _record: record,
    }))
}

fn listen(port: u16) -> Result<TcpListener> {
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "port {port} is in use. Choose another with --port, or leave --port out to get a free one"
            ),
            _ => anyhow!("cannot listen on 127.0.0.1:{port}: {error}"),
        })?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
