//! Encodes input for a program's own modes.
//!
//! The user's terminal follows the modes of the program that has the keyboard. But keys that were typed just before
//! the keyboard moved, and their releases, still come in the previous program's encoding.

use crossterm::event::{KeyCode, KeyModifiers};

use super::{Input, Kind};
use crate::config::Key;
use crate::terminal::Modes;

/// The kitty keyboard flag with which a program asks for releases.
const EVENT_TYPES: u16 = 2;

impl Input {
    pub fn for_program(&self, modes: &Modes) -> Vec<u8> {
        let body = self.raw.strip_prefix(b"\x1b[").unwrap_or_default();
        let is_foreign = (modes.keyboard == 0 && (body.ends_with(b"u") || body.contains(&b':')))
            || (modes.modify_other_keys == 0 && body.starts_with(b"27;"));
        let is_release = body.windows(2).any(|pair| pair == b":3");
        match self.kind {
            Kind::Paste if !modes.bracketed_paste => self.pasted().to_vec(),
            Kind::Key(press)
                if is_foreign
                    || (modes.keyboard == 0
                        && cursor_letter(press.typed.code).is_some()
                        && self.raw.len() == 3) =>
            {
                legacy(press.typed, modes).into_bytes()
            }
            Kind::Other if is_foreign || (is_release && modes.keyboard & EVENT_TYPES == 0) => {
                Vec::new()
            }
            _ => self.raw.clone(),
        }
    }
}

fn cursor_letter(code: KeyCode) -> Option<char> {
    Some(match code {
        KeyCode::Up => 'A',
        KeyCode::Down => 'B',
        KeyCode::Right => 'C',
        KeyCode::Left => 'D',
        KeyCode::End => 'F',
        KeyCode::Home => 'H',
        _ => return None,
    })
}

/// Empty for a key that is too rare to be typed in that moment.
fn legacy(Key { code, modifiers }: Key, modes: &Modes) -> String {
    if let Some(letter) = cursor_letter(code) {
        return format!(
            "\x1b{}{letter}",
            if modes.application_cursor { 'O' } else { '[' }
        );
    }
    let key = match code {
        KeyCode::Char(c) if modifiers.contains(KeyModifiers::CONTROL) => match c {
            ' ' | '@'..='_' | 'a'..='z' => char::from(c as u8 & 0x1f).into(),
            '/' | '-' => "\x1f".into(),
            _ => return String::new(),
        },
        KeyCode::Char(c) => c.into(),
        KeyCode::Enter => "\r".into(),
        KeyCode::Tab if modifiers.contains(KeyModifiers::SHIFT) => "\x1b[Z".into(),
        KeyCode::Tab => "\t".into(),
        KeyCode::Backspace => "\x7f".into(),
        KeyCode::Esc => "\x1b".into(),
        _ => return String::new(),
    };
    if modifiers.contains(KeyModifiers::ALT) {
        format!("\x1b{key}")
    } else {
        key
    }
}

#[test]
fn a_program_gets_keys_only_in_the_encoding_that_it_asked_for() {
    let encode = |typed: &str, modes: Modes| -> Vec<u8> {
        super::Framer::default()
            .feed(typed.as_bytes())
            .iter()
            .flat_map(|input| input.for_program(&modes))
            .collect()
    };
    let typed = "\x1b[115;1:3ul\x1b[99;5u\x1b[27;3;98~\x1b[A\x1b[1;5C\x1b[200~x\x1b[201~";
    let vim = Modes {
        application_cursor: true,
        ..Modes::default()
    };
    assert_eq!(encode(typed, vim), b"l\x03\x1bb\x1bOA\x1b[1;5Cx");
    assert_eq!(encode("\x1b[45;5u\x1b[51;5u", Modes::default()), b"\x1f");
    let modern = Modes {
        keyboard: 7,
        modify_other_keys: 2,
        bracketed_paste: true,
        ..Modes::default()
    };
    assert_eq!(encode(typed, modern), typed.as_bytes());
}
