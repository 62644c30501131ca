//! Reads the user's terminal. Plain text goes straight to the focused PTY while the server allows that.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use super::Uplink;
use crate::platform::{descriptors, lock};
use crate::protocol::client::FromClient;

/// More than this at once is a paste, which the server knows how to pace.
const MAX_TYPED_BYTES: usize = 64;

/// It holds only while the server has handled all the input that we have sent, so keys stay in order.
struct Grant {
    inputs_handled: u64,
    pty: File,
}

fn is_plain(bytes: &[u8]) -> bool {
    bytes.len() <= MAX_TYPED_BYTES
        && str::from_utf8(bytes).is_ok_and(|text| !text.contains(char::is_control))
}

/// A thread of its own takes the grants, because a shell is not hung up while we hold its PTY.
fn follow_grants(socket: UnixStream) -> Arc<Mutex<Option<Grant>>> {
    let current = Arc::new(Mutex::new(None));
    let shared = current.clone();
    let set = move |grant| *lock(&shared) = grant;
    thread::spawn(move || {
        loop {
            match descriptors::receive(&socket) {
                Ok((count, mut files)) => set(files.pop().map(|pty| Grant {
                    inputs_handled: u64::from_le_bytes(count),
                    pty: pty.into(),
                })),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) => return set(None),
            }
        }
    });
    current
}

pub fn relay(uplink: &Uplink, grants: UnixStream) {
    let grant = follow_grants(grants);
    let (mut buffer, mut inputs_sent) = (vec![0; 64 << 10], 0);
    let mut typed_at: Option<Instant> = None;
    loop {
        let mut bytes = match io::stdin().read(&mut buffer) {
            Ok(read @ 1..) => &buffer[..read],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            _ => return uplink.send(&FromClient::Hangup),
        };
        if let Some(grant) = &mut *lock(&grant)
            && grant.inputs_handled == inputs_sent
            && is_plain(bytes)
            && let Ok(written) = grant.pty.write(bytes)
        {
            (bytes, typed_at) = (&bytes[written..], Some(Instant::now()));
        }
        if !bytes.is_empty() {
            if let Some(typed_at) = typed_at.take() {
                let ms_ago = typed_at.elapsed().as_millis() as u64;
                uplink.send(&FromClient::Typed { ms_ago });
            }
            uplink.send_input(bytes);
            inputs_sent += 1;
        }
    }
}
