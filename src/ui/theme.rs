//! Pi's live theme, key bindings and display settings, in the form that we draw with.

use std::collections::HashMap;

use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::config::Key;
use crate::protocol::extension::Look;
use crate::terminal::Pen;

#[derive(Debug, Default)]
pub struct Theme {
    styles: HashMap<String, Style>,
    keys: HashMap<String, Vec<Key>>,
    pub hide_thinking: bool,
    pub padding: u16,
    pub code_indent: String,
    /// Changes with the theme, so that cached layouts can tell.
    pub generation: u64,
}

impl Theme {
    pub fn follow(&mut self, look: Look) {
        let style = |sequence: &str| {
            let pen = Pen::from_sequences(sequence);
            let set = |color: Color| Some(color).filter(|color| *color != Color::Reset);
            Style { fg: set(pen.fg), bg: set(pen.bg), add_modifier: pen.modifier, ..Style::new() }
        };
        let parse = |written: &[String]| written.iter().filter_map(|key| Key::parse(key)).collect();
        *self = Self {
            styles: look.colors.into_iter().map(|(token, sequence)| (token, style(&sequence))).collect(),
            keys: look.keys.into_iter().map(|(action, written)| (action, parse(&written))).collect(),
            hide_thinking: look.hide_thinking,
            padding: look.padding.min(4),
            code_indent: look.code_indent,
            generation: self.generation + 1,
        };
    }

    /// The style of one of Pi's theme tokens.
    pub fn style(&self, token: &str) -> Style {
        self.styles.get(token).copied().unwrap_or_default()
    }

    pub fn span(&self, token: &str, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.style(token))
    }

    /// Whether the user has bound this key to one of Pi's actions.
    pub fn binds(&self, action: &str, key: Key) -> bool {
        self.keys.get(action).is_some_and(|keys| keys.contains(&key))
    }

    pub fn key_for(&self, action: &str) -> String {
        self.keys.get(action).and_then(|keys| keys.first()).map(Key::to_string).unwrap_or_default()
    }

    /// `enter open · x stop`, as Pi writes its hints, with as many as fit.
    pub fn hints(&self, hints: &[(&str, &str)], width: u16) -> Vec<Span<'static>> {
        let mut spans = Vec::new();
        for (key, meaning) in hints {
            let separator = if spans.is_empty() { "" } else { " · " };
            let hint =
                [self.span("muted", separator), self.span("dim", *key), self.span("muted", format!(" {meaning}"))];
            if spans.iter().chain(&hint).map(Span::width).sum::<usize>() > width.into() {
                break;
            }
            spans.extend(hint);
        }
        spans
    }
}
