//! Sends the images in agents' panes to the user's terminal, each once.

use std::collections::VecDeque;
use std::fmt::Write;
use std::sync::Arc;

use crate::protocol::extension::ToExtension;
use crate::transcript::Image;

/// The terminal keeps each image unpacked in memory.
const MAX_SENT: usize = 24;
/// The protocol's limit.
const CHUNK_CHARS: usize = 4_096;

#[derive(Default)]
pub struct Images {
    /// The ids that the terminal has, or that Pi is converting for it. The one that was shown last is at the back.
    sent: VecDeque<u32>,
    conversions: Vec<ToExtension>,
}

impl Images {
    /// Returns what the terminal needs before it can show these images. Also returns the ids of those that it cannot show.
    pub fn prepare<'a>(
        &mut self,
        visible: impl Iterator<Item = &'a Arc<Image>>,
    ) -> (String, Vec<u32>) {
        let (mut out, mut broken, mut count) = (String::new(), Vec::new(), 0);
        for image in visible {
            let is_new = !self.sent.contains(&image.id);
            self.sent.retain(|&id| id != image.id);
            self.sent.push_back(image.id);
            count += 1;
            if is_new && image.mime_type == "image/png" {
                match transmission(image.id, &image.base64) {
                    Some(sequences) => out += &sequences,
                    None => broken.push(image.id),
                }
            } else if is_new {
                self.conversions.push(ToExtension::ConvertImage {
                    image: image.id,
                    mime_type: image.mime_type.clone(),
                    data: image.base64.clone(),
                });
            }
        }
        out.extend(
            self.sent
                .drain(..self.sent.len().saturating_sub(MAX_SENT.max(count)))
                .map(deletion),
        );
        (out, broken)
    }

    pub fn take_conversions(&mut self) -> Vec<ToExtension> {
        std::mem::take(&mut self.conversions)
    }

    /// Returns the sequences that make the terminal free the images.
    pub fn release(&mut self) -> String {
        self.sent.drain(..).map(deletion).collect()
    }
}

fn deletion(id: u32) -> String {
    format!("\x1b_Ga=d,d=I,i={id},q=2\x1b\\")
}

/// `None` if the data is not base64. It comes from an agent, and must not end the sequence early.
pub fn transmission(id: u32, base64: &str) -> Option<String> {
    if !base64
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
    {
        return None;
    }
    let mut out = String::new();
    for start in (0..base64.len()).step_by(CHUNK_CHARS) {
        let end = base64.len().min(start + CHUNK_CHARS);
        let header = if start == 0 {
            format!("a=t,f=100,i={id},")
        } else {
            String::new()
        };
        let _ = write!(
            out,
            "\x1b_G{header}q=2,m={};{}\x1b\\",
            u8::from(end < base64.len()),
            &base64[start..end]
        );
    }
    Some(out)
}

#[test]
fn data_that_is_not_base64_never_reaches_the_terminal() {
    assert_eq!(transmission(7, "AAAA\x1b\\\x1b]52;c;eA==\x07"), None);
    assert_eq!(
        transmission(7, "AAAA").unwrap(),
        "\x1b_Ga=t,f=100,i=7,q=2,m=0;AAAA\x1b\\"
    );
}
