//! Splits the output of a connection into frames and the data between them. `connection.sh` writes it.

#[derive(Debug, PartialEq)]
pub enum Piece {
    Data(Vec<u8>),
    /// A kind and a value.
    Frame(String, String),
}

const MAX_FRAME_BYTES: usize = 200;

pub struct Frames {
    /// Random, so that no file or output has it by chance.
    token: String,
    unread: Vec<u8>,
}

impl Frames {
    pub fn new(token: String) -> Self {
        let unread = Vec::new();
        Self { token, unread }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.unread.extend(bytes);
    }

    /// Bytes that may be the start of a frame are held back until more have come.
    pub fn next(&mut self) -> Option<Piece> {
        let token = self.token.as_bytes();
        let may_be_frame = |at: &usize| {
            let rest = &self.unread[*at..];
            rest[0] == token[0] && token.starts_with(&rest[..rest.len().min(token.len())])
        };
        let start = (0..self.unread.len()).find(may_be_frame);
        let start = start.unwrap_or(self.unread.len());
        if start > 0 {
            return Some(Piece::Data(self.unread.drain(..start).collect()));
        }
        match self.unread.iter().position(|&byte| byte == b'\n') {
            Some(end) => {
                let line = Vec::from_iter(self.unread.drain(..=end));
                let words = String::from_utf8_lossy(&line[token.len()..]);
                let (kind, value) = words.trim().split_once(' ').unwrap_or((words.trim(), ""));
                Some(Piece::Frame(kind.into(), value.into()))
            }
            None if self.unread.len() > MAX_FRAME_BYTES => {
                Some(Piece::Data(std::mem::take(&mut self.unread)))
            }
            None => None,
        }
    }
}

#[test]
fn frames_and_binary_data_come_out_whole_wherever_the_stream_is_cut() {
    let stream = b"\0\xffa@ab@abc start \nx\n@a@abc end 3\n@";
    for size in 1..stream.len() {
        let (mut frames, mut seen) = (Frames::new("@abc".into()), Vec::new());
        for chunk in stream.chunks(size) {
            frames.push(chunk);
            while let Some(piece) = frames.next() {
                match piece {
                    Piece::Data(data) => seen.extend(data),
                    Piece::Frame(kind, value) => seen.extend(format!("<{kind}:{value}>").bytes()),
                }
            }
        }
        assert_eq!(seen, b"\0\xffa@ab<start:>x\n@a<end:3>");
    }
}
