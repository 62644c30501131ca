//! The help page, made from the keys as they are bound now.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;

use super::{Layer, LayerContext, Response};
use crate::config::Key;
use crate::terminal::Press;
use crate::ui::AppState;
use crate::ui::mouse::WHEEL_ROWS;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;

const COLUMN: u16 = 38;

const KEYS_FROM_PI: [(&str, &str); 8] = [
    ("tui.input.submit", "steer or follow up"),
    ("app.message.followUp", "queue for later"),
    ("app.message.dequeue", "recall"),
    ("tui.altScreen.pageUp", "scroll"),
    ("tui.altScreen.bottom", "follow"),
    ("tui.altScreen.search", "search"),
    ("app.tools.expand", "expand tools"),
    ("app.thinking.toggle", "hide thinking"),
];

#[derive(Default)]
pub struct Help {
    rows_scrolled: usize,
}

impl Layer for Help {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        draw_page(&mut self.rows_scrolled, area, buffer, cx.app, cx.theme);
        None
    }

    fn key(&mut self, press: Press, _raw: &[u8], _cx: &mut LayerContext) -> Response {
        match press.key.code {
            KeyCode::Up | KeyCode::PageUp => {
                self.rows_scrolled = self.rows_scrolled.saturating_sub(5)
            }
            KeyCode::Down | KeyCode::PageDown => self.rows_scrolled += 5,
            _ => return Response::CLOSE,
        }
        Response::HANDLED
    }

    fn wheel(&mut self, _at: Position, notches: isize, _cx: &mut LayerContext) {
        self.rows_scrolled = self
            .rows_scrolled
            .saturating_add_signed(notches * WHEEL_ROWS);
    }
}

/// `scrolled` is kept within the page.
fn draw_page(scrolled: &mut usize, area: Rect, buffer: &mut Buffer, app: &AppState, theme: &Theme) {
    let entry = |keys: String, meaning: &str| {
        Row::from(
            [
                text::pad(&[theme.span("accent", format!("  {keys}"))], 16),
                vec![theme.span("text", meaning)],
            ]
            .concat(),
        )
    };
    let after_prefix = format!("After {}", app.config.prefix);
    let mut rows = Vec::new();
    for (place, title) in [
        ("prefix", after_prefix.as_str()),
        ("drawer", "In the drawer"),
        ("pane", "In a pane"),
        ("dashboard", "In the dashboard"),
        ("review", "In a review"),
        ("anywhere", "Anywhere"),
    ] {
        rows.push(Row::from(
            theme.span("mdHeading", format!(" {title}")).bold(),
        ));
        for binding in app.config.keys.of(place) {
            let keys: Vec<String> = binding
                .keys
                .iter()
                .take(if place == "anywhere" { 1 } else { 2 })
                .map(Key::to_string)
                .collect();
            rows.push(entry(keys.join(" "), binding.meaning));
        }
        rows.extend(
            KEYS_FROM_PI
                .iter()
                .filter(|_| place == "pane")
                .map(|(action, meaning)| entry(theme.key_for(action), meaning)),
        );
        rows.push(Row::default());
    }
    let height = usize::from(area.height.saturating_sub(2));
    let length = rows
        .len()
        .div_ceil(usize::from(area.width / COLUMN).clamp(1, 3));
    *scrolled = (*scrolled).min(length.saturating_sub(height));
    text::draw([&theme.rule("border", "Keys", area.width)], area, buffer);
    for (x, column) in (0..).step_by(COLUMN.into()).zip(rows.chunks(length)) {
        text::draw(
            column.iter().skip(*scrolled),
            Rect::new(x, 1, COLUMN, height as u16),
            buffer,
        );
    }
    let hints = theme.hints(
        &[
            (if length > height { "↑↓" } else { "" }, "scroll"),
            ("esc", "back"),
        ],
        area.width,
    );
    text::draw(
        [&Row::from([vec![" ".into()], hints].concat())],
        Rect {
            y: area.bottom().saturating_sub(1),
            height: 1,
            ..area
        },
        buffer,
    );
}
