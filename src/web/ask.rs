//! Sends one request to a server without blocking.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;

use crate::agents::Error;
use crate::protocol::control::{self, Request};
use crate::protocol::{Reader, servers};
use crate::store::registry;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("The server has gone.")]
    Gone,
    #[error("The server does not answer.")]
    Silent,
    #[error("{0}")]
    Answered(Error),
}

pub async fn ask<T: DeserializeOwned>(
    server: &str,
    request: Request,
    timeout: Duration,
) -> Result<T, Failure> {
    // The id comes from an address, and becomes part of a path.
    if !server.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(Failure::Gone);
    }
    let failed =
        |error: &dyn std::fmt::Display| Failure::Answered(Error::failed(error.to_string()));
    let socket = registry::file(server, "sock").map_err(|error| failed(&error))?;
    let exchange = async {
        let mut stream = UnixStream::connect(socket).await.ok()?;
        let greeting = servers::greeting(request);
        stream.write_all(greeting.as_bytes()).await.ok()?;
        Reader::new(stream).next_record().await.transpose()
    };
    let record = tokio::time::timeout(timeout, exchange)
        .await
        .map_err(|_| Failure::Silent)?
        .ok_or(Failure::Gone)?
        .map_err(|error| match error.kind() {
            std::io::ErrorKind::Other => failed(&error),
            _ => Failure::Gone,
        })?;
    control::read_reply(&record).map_err(Failure::Answered)
}
