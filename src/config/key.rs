//! Parses and formats keys in the notation of our settings and Pi's, such as `ctrl+shift+f`.

use std::fmt;

use crossterm::event::{KeyCode, KeyModifiers};

/// With Ctrl or Alt, a letter is stored in lower case and Shift is a modifier. Otherwise the code
/// is the typed character.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

const MODIFIERS: [(&str, KeyModifiers); 4] = [
    ("ctrl", KeyModifiers::CONTROL),
    ("alt", KeyModifiers::ALT),
    ("shift", KeyModifiers::SHIFT),
    ("super", KeyModifiers::SUPER),
];

const NAMES: [(&str, KeyCode); 17] = [
    ("esc", KeyCode::Esc),
    ("escape", KeyCode::Esc),
    ("enter", KeyCode::Enter),
    ("return", KeyCode::Enter),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
];

impl Key {
    pub fn new(code: KeyCode, mut modifiers: KeyModifiers) -> Self {
        let KeyCode::Char(mut c) = code else {
            return Self { code, modifiers };
        };
        if (modifiers - KeyModifiers::SHIFT).is_empty() {
            if modifiers.contains(KeyModifiers::SHIFT) {
                c = c.to_uppercase().next().unwrap_or(c);
            }
            modifiers = KeyModifiers::NONE;
        } else if c.is_uppercase() {
            c = c.to_lowercase().next().unwrap_or(c);
            modifiers |= KeyModifiers::SHIFT;
        }
        Self {
            code: KeyCode::Char(c),
            modifiers,
        }
    }

    pub fn plain(code: KeyCode) -> Self {
        Self::new(code, KeyModifiers::NONE)
    }

    pub fn parse(written: &str) -> Option<Self> {
        let mut modifiers = KeyModifiers::NONE;
        let mut rest = written.trim();
        while let Some((word, after)) = rest
            .split_once('+')
            .filter(|(word, after)| !word.is_empty() && !after.is_empty())
        {
            modifiers |= MODIFIERS
                .iter()
                .find(|(name, _)| word.trim().eq_ignore_ascii_case(name))?
                .1;
            rest = after.trim();
        }
        let code = match rest.parse::<char>() {
            // People who write "Ctrl+B" do not mean Shift.
            Ok(c) if !modifiers.is_empty() => KeyCode::Char(c.to_ascii_lowercase()),
            Ok(c) => KeyCode::Char(c),
            Err(_) => match NAMES
                .iter()
                .find(|(name, _)| rest.eq_ignore_ascii_case(name))
            {
                Some(&(_, code)) => code,
                None => KeyCode::F(rest.strip_prefix(['f', 'F'])?.parse().ok()?),
            },
        };
        Some(Self::new(code, modifiers))
    }

    /// The character that this key types.
    pub fn text(&self) -> Option<char> {
        self.modifiers.is_empty().then_some(self.code.as_char()?)
    }

    /// The key, if it was pressed without modifiers.
    pub fn bare(&self) -> Option<KeyCode> {
        self.modifiers.is_empty().then_some(self.code)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, _) in MODIFIERS
            .iter()
            .filter(|(_, modifier)| self.modifiers.contains(*modifier))
        {
            write!(f, "{name}+")?;
        }
        match (self.code, NAMES.iter().find(|(_, code)| *code == self.code)) {
            (KeyCode::Up, _) => f.write_str("↑"),
            (KeyCode::Down, _) => f.write_str("↓"),
            (KeyCode::Left, _) => f.write_str("←"),
            (KeyCode::Right, _) => f.write_str("→"),
            (_, Some((name, _))) => f.write_str(name),
            (KeyCode::F(number), _) => write!(f, "f{number}"),
            (code, _) => write!(f, "{code}"),
        }
    }
}
