//! A question in a layer's last row, which Enter confirms.

use ratatui::text::Span;

use crate::ui::Action;
use crate::ui::widgets::theme::Theme;

pub const HINTS: [(&str, &str); 2] = [("enter", "confirm"), ("esc", "cancel")];

pub struct Confirm {
    pub question: String,
    pub actions: Vec<Action>,
}

impl Confirm {
    pub fn spans(&self, columns: u16, theme: &Theme) -> Vec<Span<'static>> {
        [
            vec![theme.span("warning", format!("{} ", self.question))],
            theme.hints(&HINTS, columns),
        ]
        .concat()
    }
}
