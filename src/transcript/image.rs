//! An image in a tool's result.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use base64::prelude::*;

/// How much of the base64 text is decoded to find the size. A photo's metadata comes before it.
const HEADER_CHARS: usize = 256 << 10;

#[derive(PartialEq)]
pub struct Image {
    /// The same data gives the same id.
    pub id: u32,
    pub mime_type: String,
    pub base64: String,
    /// Width and height in pixels. `None` if the data is no image.
    pub pixels: Option<(u32, u32)>,
}

impl Image {
    pub fn new(mime_type: &str, base64: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        base64.hash(&mut hasher);
        let header = BASE64_STANDARD
            .decode(&base64.as_bytes()[..base64.len().min(HEADER_CHARS)])
            .ok();
        let size = header.and_then(|header| imagesize::blob_size(&header).ok());
        let pixels =
            size.and_then(|size| Some((size.width.try_into().ok()?, size.height.try_into().ok()?)));
        Self {
            id: (hasher.finish() as u32).max(1),
            mime_type: mime_type.into(),
            base64: base64.into(),
            pixels: pixels.filter(|&(width, height)| width > 0 && height > 0),
        }
    }
}

/// The text that Pi shows in place of an image.
impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self
            .pixels
            .map(|(width, height)| format!(" {width}x{height}"));
        write!(
            f,
            "[Image: [{}]{}]",
            self.mime_type,
            size.unwrap_or_default()
        )
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
