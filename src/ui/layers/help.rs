//! The help page, made from the keys as they are bound now.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::config::Key;
use crate::ui::AppState;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;

const COLUMN: u16 = 38;

const PIS_KEYS: [(&str, &str); 8] = [
    ("tui.input.submit", "steer or follow up"),
    ("app.message.followUp", "queue for later"),
    ("app.message.dequeue", "recall"),
    ("tui.altScreen.pageUp", "scroll"),
    ("tui.altScreen.bottom", "follow"),
    ("tui.altScreen.search", "search"),
    ("app.tools.expand", "expand tools"),
    ("app.thinking.toggle", "hide thinking"),
];

/// `scrolled` is in rows, and is kept within the page.
pub fn draw(scrolled: &mut usize, area: Rect, buffer: &mut Buffer, app: &AppState, theme: &Theme) {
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
            PIS_KEYS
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
