//! The colours that we draw with, and Pi's key bindings and display settings.

use std::collections::{HashMap, HashSet};

use ratatui::style::{Color, Style};
use ratatui::text::Span;

use super::render_cache::RenderCache;
use crate::config::Key;
use crate::config::palette::Palette;
use crate::protocol::extension::{DisplaySettings, ImageSettings};
use crate::terminal::Pen;

#[derive(Default)]
pub struct Theme {
    /// Pi's current theme. It applies unless the user has chosen one of our themes, or no colour.
    pi: HashMap<String, Style>,
    palette: Option<Palette>,
    colorless: bool,
    true_color: bool,
    keys: HashMap<String, Vec<Key>>,
    pub hide_thinking: bool,
    pub padding: u16,
    pub code_indent: String,
    /// `None` where images are shown as text.
    pub images: Option<ImageSettings>,
    /// The ids of images that cannot be sent to the terminal.
    pub broken_images: HashSet<u32>,
    /// The editor that the user has set in Pi.
    pub editor: Option<String>,
    pub render_cache: RenderCache,
    /// Increases whenever the theme changes, so that cached layouts can be invalidated.
    pub generation: u64,
}

pub fn style_of(pen: &Pen) -> Style {
    let set = |color: Color| Some(color).filter(|color| *color != Color::Reset);
    Style {
        fg: set(pen.fg),
        bg: set(pen.bg),
        add_modifier: pen.modifier,
        ..Style::new()
    }
}

/// The nearest colour in the 256-colour palette, from its grey ramp or its colour cube.
fn indexed(color: Color) -> Color {
    let Color::Rgb(r, g, b) = color else {
        return color;
    };
    let step = |channel: u8| {
        if channel < 48 {
            0
        } else {
            (channel.max(75) - 35) / 40
        }
    };
    match r.max(g).max(b) - r.min(g).min(b) {
        ..16 => Color::Indexed(232 + (g.saturating_sub(3) / 10).min(23)),
        _ => Color::Indexed(16 + 36 * step(r) + 6 * step(g) + step(b)),
    }
}

impl Theme {
    pub fn follow(&mut self, display: DisplaySettings) {
        let parse = |written: &[String]| written.iter().filter_map(|key| Key::parse(key)).collect();
        self.pi = display
            .colors
            .into_iter()
            .map(|(token, sequence)| (token, style_of(&Pen::from_sequences(&sequence))))
            .collect();
        self.keys = display
            .keys
            .into_iter()
            .map(|(action, written)| (action, parse(&written)))
            .collect();
        (
            self.true_color,
            self.hide_thinking,
            self.padding,
            self.code_indent,
        ) = (
            display.true_color,
            display.hide_thinking,
            display.padding.min(4),
            display.code_indent,
        );
        self.editor = display.editor;
        self.render_cache.forget_drawings();
        self.generation += 1;
    }

    pub fn set_palette(&mut self, palette: Option<Palette>, colorless: bool) {
        (self.palette, self.colorless) = (palette, colorless);
        self.generation += 1;
    }

    /// Whether Pi's theme is in use, so that rows rendered by Pi match ours.
    pub fn uses_pi_theme(&self) -> bool {
        self.palette.is_none() && !self.colorless
    }

    /// The style of one of Pi's theme tokens.
    pub fn style(&self, token: &str) -> Style {
        let own = self
            .palette
            .as_ref()
            .and_then(|palette| palette.0.get(token))
            .map(|&color| {
                if self.true_color {
                    color
                } else {
                    indexed(color)
                }
            });
        match own {
            _ if self.colorless => Style::new(),
            Some(color) if token.ends_with("Bg") => Style::new().bg(color),
            Some(color) => Style::new().fg(color),
            None => self.pi.get(token).copied().unwrap_or_default(),
        }
    }

    pub fn span(&self, token: &str, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.style(token))
    }

    /// Whether the user has bound this key to one of Pi's actions.
    pub fn keys_for(&self, action: &str) -> &[Key] {
        self.keys.get(action).map_or(&[], Vec::as_slice)
    }

    pub fn binds(&self, action: &str, key: Key) -> bool {
        self.keys_for(action).contains(&key)
    }

    pub fn key_for(&self, action: &str) -> String {
        self.keys
            .get(action)
            .and_then(|keys| keys.first())
            .map(Key::to_string)
            .unwrap_or_default()
    }

    /// Formats as many hints as fit, in Pi's style: `enter open · x stop`.
    pub fn hints(&self, hints: &[(impl AsRef<str>, &str)], width: u16) -> Vec<Span<'static>> {
        let mut spans = Vec::new();
        for (key, meaning) in hints.iter().filter(|(key, _)| !key.as_ref().is_empty()) {
            let separator = if spans.is_empty() { "" } else { " · " };
            let hint = [
                self.span("muted", separator),
                self.span("dim", key.as_ref()),
                self.span("muted", format!(" {meaning}")),
            ];
            if spans.iter().chain(&hint).map(Span::width).sum::<usize>() > usize::from(width) {
                break;
            }
            spans.extend(hint);
        }
        spans
    }

    /// Like [`Self::hints`], but what does not fit goes on further rows. Each row is indented by one column.
    pub fn hint_rows(
        &self,
        hints: &[(impl AsRef<str>, &str)],
        width: u16,
    ) -> Vec<super::text::Row> {
        let mut rows: Vec<Vec<Span>> = Vec::new();
        for hint in hints {
            let spans = self.hints(std::slice::from_ref(hint), width.saturating_sub(1));
            let needed = super::text::width(&spans) + 3;
            match rows.last_mut() {
                _ if spans.is_empty() => {}
                Some(row) if super::text::width(row) + needed <= usize::from(width) => {
                    row.push(self.span("muted", " · "));
                    row.extend(spans);
                }
                _ => rows.push([vec![" ".into()], spans].concat()),
            }
        }
        rows.into_iter().map(Into::into).collect()
    }

    /// The top row of a pane. The focused pane has a thick line, so that focus is not shown by colour alone.
    pub fn tile_title(
        &self,
        title: Vec<Span<'static>>,
        focused: bool,
        columns: u16,
    ) -> super::text::Row {
        let (token, bar) = if focused {
            ("borderAccent", "━")
        } else {
            ("borderMuted", "─")
        };
        let mut spans = [vec![self.span(token, format!("{bar} "))], title].concat();
        let rest = usize::from(columns).saturating_sub(super::text::width(&spans));
        spans.extend((rest > 0).then(|| self.span(token, format!(" {}", bar.repeat(rest - 1)))));
        spans.into()
    }

    /// The style of a saved agent's `color`, if that is a colour.
    pub fn agent_color(&self, written: &str) -> Option<Style> {
        if self.colorless {
            return None;
        }
        let color = crate::config::palette::named_color(written)?;
        Some(Style::new().fg(if self.true_color {
            color
        } else {
            indexed(color)
        }))
    }

    /// A horizontal line, with an optional title near its start.
    pub fn rule(&self, token: &str, title: &str, width: u16) -> super::text::Row {
        let mut spans = vec![
            self.span(token, "──"),
            self.span(
                "accent",
                if title.is_empty() {
                    String::new()
                } else {
                    format!(" {title} ")
                },
            ),
        ];
        spans.push(self.span(
            token,
            "─".repeat(usize::from(width).saturating_sub(super::text::width(&spans))),
        ));
        spans.into()
    }
}
