//! Sends one request to a server without blocking.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;

use crate::protocol::control::Request;
use crate::protocol::{Reader, servers};
use crate::store::registry;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("The server has gone.")]
    Gone,
    #[error("The server does not answer.")]
    Silent,
    #[error("{0}")]
    Refused(String),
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
    let refused = |error: &dyn std::fmt::Display| Failure::Refused(error.to_string());
    let socket = registry::file(server, "sock").map_err(|error| refused(&error))?;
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
            std::io::ErrorKind::Other => refused(&error),
            _ => Failure::Gone,
        })?;
    let answer: Result<T, String> = serde_json::from_slice(&record).map_err(|e| refused(&e))?;
    answer.map_err(Failure::Refused)
}
