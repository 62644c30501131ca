//! The end of a process's output, which one thread writes and another reads.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::{Arc, Mutex};

use super::lock;

#[derive(Clone, Default)]
pub struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Tail {
    /// Reads to the end of the source, and keeps its last `limit` bytes.
    pub fn fill(&self, mut source: impl Read, limit: usize) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = source.read(&mut buffer) {
            self.push(&buffer[..read], limit);
        }
    }

    pub fn push(&self, bytes: &[u8], limit: usize) {
        let mut kept = lock(&self.0);
        kept.extend(&bytes[bytes.len().saturating_sub(limit)..]);
        let excess = kept.len().saturating_sub(limit);
        kept.drain(..excess);
    }

    /// Without colour codes, which would be noise for the model and the user.
    pub fn text(&self) -> String {
        let mut kept = lock(&self.0);
        let text = String::from_utf8_lossy(kept.make_contiguous());
        anstream::adapter::strip_str(&text)
            .to_string()
            .trim()
            .into()
    }
}
