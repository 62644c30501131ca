//! Asks for the current tab's new name.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::{Destination, Layer, LayerContext, Placement, Response, draw_hints};
use crate::agents::figures::one_line;
use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;

pub struct TabName {
    old: String,
    editor: Editor,
}

impl TabName {
    pub fn new(old: String) -> Self {
        Self {
            old,
            editor: Editor::default(),
        }
    }
}

impl Layer for TabName {
    fn placement(&mut self, _columns: u16, _cx: &LayerContext) -> Option<Placement> {
        Some(Placement::Below { rows: 3 })
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        draw_hints(
            &[("enter", "rename"), ("esc", "back")],
            area,
            buffer,
            cx.theme,
        );
        let title = format!("New name for the tab {}", self.old);
        self.editor.draw_field(
            &title,
            "Leave it empty for the usual name",
            area,
            buffer,
            cx.theme,
        )
    }

    fn key(&mut self, press: Press, _raw: &[u8], cx: &mut LayerContext) -> Response {
        match press.key.to_string().as_str() {
            "esc" => return Response::CLOSE,
            "enter" => return Response::Show(Destination::TabNamed(one_line(&self.editor.text()))),
            _ => self.editor.key(press.typed, cx.theme),
        }
        Response::HANDLED
    }

    fn paste(&mut self, text: &str, _raw: &[u8], _cx: &mut LayerContext) -> Response {
        self.editor.insert(&one_line(text));
        Response::HANDLED
    }
}
