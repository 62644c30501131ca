//! Decodes a key from any of the three encodings: legacy, modifyOtherKeys and kitty.

use crossterm::event::{KeyCode, KeyModifiers};

use crate::config::Key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Press {
    pub typed: Key,
    /// The key in the same place on a US keyboard, where the layout is not Latin. Our commands use
    /// this.
    pub key: Key,
}

/// Terminals report the base-layout key only for keys with modifiers. Plain letters are mapped to
/// US keys by their position in these rows.
const US_ROWS: &str = "qwertyuiop[]asdfghjkl;'zxcvbnm,.";
const LAYOUTS: [&str; 4] = [
    "йцукенгшщзхъфывапролджэячсмитьбю",
    "           ї і        є",
    " ςερτυθιοπ  ασδφγηξκλ  ζχψωβνμ",
    "  קראטוןםפ  שדגכעיחלךף זסבהנמצתץ",
];

fn us_position(c: char) -> Option<char> {
    let lower = c.to_lowercase().next()?;
    let place = LAYOUTS
        .iter()
        .find_map(|layout| layout.chars().position(|letter| letter == lower))?;
    US_ROWS.chars().nth(place)
}

/// Returns `None` for a key release, and for a sequence that is not a key.
pub fn decode(sequence: &str) -> Option<Press> {
    let (typed, base) = match sequence
        .strip_prefix("\x1b[")
        .filter(|body| !body.is_empty())
    {
        Some(body) => csi(body)?,
        None => (legacy(sequence)?, None),
    };
    let latin = typed
        .code
        .as_char()
        .filter(|c| !c.is_ascii())
        .and_then(|c| {
            base.or_else(|| us_position(c)).map(|latin| {
                if c.is_uppercase() {
                    latin.to_ascii_uppercase()
                } else {
                    latin
                }
            })
        });
    Some(Press {
        typed,
        key: latin.map_or(typed, |c| Key::new(KeyCode::Char(c), typed.modifiers)),
    })
}

fn legacy(sequence: &str) -> Option<Key> {
    if let Some(last) = sequence
        .strip_prefix("\x1bO")
        .and_then(|rest| rest.parse().ok())
    {
        return key_from_letter(last)
            .or((last == 'M').then_some(KeyCode::Enter))
            .map(Key::plain);
    }
    if let Some(rest) = sequence.strip_prefix('\x1b')
        && !rest.is_empty()
    {
        let key = decode(rest)?.typed;
        return Some(Key::new(key.code, key.modifiers | KeyModifiers::ALT));
    }
    let control = |c: u8| Key::new(KeyCode::Char(c.into()), KeyModifiers::CONTROL);
    Some(match sequence.parse::<char>().ok()? {
        '\0' => control(b' '),
        c @ ('\t' | '\r' | '\x08' | '\x1b' | '\x7f') => Key::plain(key_from_code(c.into())?),
        c @ '\x01'..='\x1a' => control(c as u8 + 0x60),
        c @ '\x1c'..='\x1f' => control(c as u8 + 0x40),
        c => Key::plain(key_from_code(c.into())?),
    })
}

/// The key, and its base-layout character if the terminal names one.
fn csi(body: &str) -> Option<(Key, Option<char>)> {
    let last = body.chars().next_back()?;
    let fields: Vec<&str> = body[..body.len() - last.len_utf8()].split(';').collect();
    let at =
        |field: usize, part: usize| fields.get(field)?.split(':').nth(part)?.parse::<u32>().ok();
    if at(1, 1) == Some(3) {
        return None;
    }
    let bits = at(1, 0).unwrap_or(1).saturating_sub(1);
    let flags = [
        (1, KeyModifiers::SHIFT),
        (2, KeyModifiers::ALT),
        (4, KeyModifiers::CONTROL),
        (8, KeyModifiers::SUPER),
    ];
    let mut modifiers: KeyModifiers = flags
        .into_iter()
        .filter(|(bit, _)| bits & bit != 0)
        .map(|(_, flag)| flag)
        .collect();
    let code = match (last, at(0, 0)) {
        ('u', Some(code)) if modifiers == KeyModifiers::SHIFT => {
            key_from_code(at(0, 1).unwrap_or(code))?
        }
        ('u', Some(code)) => key_from_code(code)?,
        ('~', Some(27)) => key_from_code(at(2, 0)?)?,
        ('~', Some(number)) => key_from_number(number)?,
        ('Z', _) => {
            modifiers |= KeyModifiers::SHIFT;
            KeyCode::Tab
        }
        (last, _) => key_from_letter(last)?,
    };
    Some((Key::new(code, modifiers), at(0, 2).and_then(char::from_u32)))
}

fn key_from_code(code: u32) -> Option<KeyCode> {
    use KeyCode::*;
    const KEYPAD_MOVES: [KeyCode; 10] = [
        Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete,
    ];
    Some(match code {
        9 => Tab,
        13 | 57414 => Enter,
        27 => Esc,
        8 | 127 => Backspace,
        57399..=57415 => Char("0123456789./*-+ =".chars().nth(code as usize - 57399)?),
        57417..=57426 => KEYPAD_MOVES[code as usize - 57417],
        // The rest of kitty's own range: modifier, lock and media keys.
        57344..=57454 => return None,
        _ => Char(char::from_u32(code).filter(|c| !c.is_control())?),
    })
}

fn key_from_letter(letter: char) -> Option<KeyCode> {
    Some(match letter {
        'A' => KeyCode::Up,
        'B' => KeyCode::Down,
        'C' => KeyCode::Right,
        'D' => KeyCode::Left,
        'F' => KeyCode::End,
        'H' => KeyCode::Home,
        'P'..='S' => KeyCode::F(letter as u8 - b'O'),
        _ => return None,
    })
}

fn key_from_number(number: u32) -> Option<KeyCode> {
    const FUNCTION_KEYS: [u32; 12] = [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24];
    Some(match number {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        _ => KeyCode::F(FUNCTION_KEYS.iter().position(|&known| known == number)? as u8 + 1),
    })
}
