//! Splits Pi's output into characters and whole escape sequences, however it was split into reads.
//!
//! vt100's own parser cannot be used, because it splits strings at `;` and drops kitty graphics.

const ESC: u8 = 0x1b;
const MAX_CSI_BYTES: usize = 256;
/// A clipboard write is the longest string that Pi sends.
const MAX_STRING_BYTES: usize = 16 << 20;

#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    Char(char),
    Control(u8),
    /// What follows `ESC`.
    Escape(&'a str),
    /// What follows `ESC [`.
    Csi(&'a str),
    /// An OSC, DCS or APC string: its introducer, its body, and whether BEL ended it.
    String {
        kind: u8,
        body: &'a [u8],
        bell: bool,
    },
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ground,
    Character,
    Escape,
    Csi,
    String(u8),
    /// An ESC inside a string.
    StringEnd(u8),
}

#[derive(Default)]
pub struct Scanner {
    state: State,
    held: Vec<u8>,
}

impl Scanner {
    pub fn is_between_tokens(&self) -> bool {
        self.state == State::Ground
    }

    pub fn push(&mut self, byte: u8, emit: &mut impl FnMut(Token)) {
        match (self.state, byte) {
            (State::Character, _) => self.continue_character(byte, emit),
            (State::StringEnd(kind), b'\\') => self.end_string(kind, false, emit),
            // tmux's pass-through doubles each ESC of the sequence that it wraps.
            (State::StringEnd(b'P'), ESC) => {
                self.hold(&[ESC, ESC], MAX_STRING_BYTES);
                self.state = State::String(b'P');
            }
            (State::StringEnd(_), _) => {
                self.enter(State::Escape);
                self.push(byte, emit);
            }
            (State::String(kind), ESC) => self.state = State::StringEnd(kind),
            (State::String(kind @ (b']' | b'_')), 0x07) => self.end_string(kind, true, emit),
            (_, 0x18 | 0x1a) => self.enter(State::Ground),
            (State::String(_), _) => self.hold(&[byte], MAX_STRING_BYTES),
            (_, ESC) => self.enter(State::Escape),
            (_, ..0x20) => emit(Token::Control(byte)),
            (_, 0x7f) => {}
            (State::Ground, ..0x80) => emit(Token::Char(byte.into())),
            (_, 0x80..) => {
                self.enter(State::Character);
                self.continue_character(byte, emit);
            }
            (State::Escape, b'[') if self.held.is_empty() => self.state = State::Csi,
            (State::Escape, b']' | b'P' | b'_' | b'^' | b'X') if self.held.is_empty() => {
                self.state = State::String(byte)
            }
            (State::Escape, ..0x30) | (State::Csi, ..0x40) => self.hold(&[byte], MAX_CSI_BYTES),
            (state, _) => {
                self.held.push(byte);
                if let Ok(body) = str::from_utf8(&self.held)
                    && body.len() <= MAX_CSI_BYTES
                {
                    emit(if state == State::Csi {
                        Token::Csi(body)
                    } else {
                        Token::Escape(body)
                    });
                }
                self.enter(State::Ground);
            }
        }
    }

    fn enter(&mut self, state: State) {
        self.state = state;
        self.held.clear();
    }

    fn hold(&mut self, bytes: &[u8], limit: usize) {
        if self.held.len() < limit {
            self.held.extend_from_slice(bytes);
        }
    }

    fn end_string(&mut self, kind: u8, bell: bool, emit: &mut impl FnMut(Token)) {
        if self.held.len() < MAX_STRING_BYTES {
            emit(Token::String {
                kind,
                body: &self.held,
                bell,
            });
        }
        self.enter(State::Ground);
        self.held.shrink_to(8 << 10);
    }

    fn continue_character(&mut self, byte: u8, emit: &mut impl FnMut(Token)) {
        self.held.push(byte);
        match str::from_utf8(&self.held) {
            Err(error) if error.error_len().is_none() => {}
            Ok(text) => {
                text.chars()
                    .filter(|c| !c.is_control())
                    .for_each(|c| emit(Token::Char(c)));
                self.enter(State::Ground);
            }
            Err(_) => {
                let interrupted = self.held.len() > 1;
                emit(Token::Char(char::REPLACEMENT_CHARACTER));
                self.enter(State::Ground);
                if interrupted {
                    self.push(byte, emit);
                }
            }
        }
    }
}
