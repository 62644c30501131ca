//! Searches a pane's transcript.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use super::viewport::{RowPosition, Seek};
use crate::config::Key;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::theme::Theme;

#[derive(Default)]
pub struct Search {
    pub query: Editor,
    /// The row of the current match.
    pub found: Option<RowPosition>,
    /// A move to the next match. It is made while drawing, when the layout is known.
    pub step: Option<Seek>,
    pub is_unfinished: bool,
}

impl Search {
    pub fn restart(&mut self) {
        (self.found, self.step) = (None, Some(Seek::new(None, true)));
    }

    /// Handles a key. Returns whether the search stays open.
    pub fn key(&mut self, key: Key, theme: &Theme) -> bool {
        let bound = |action: &str| theme.binds(&format!("tui.altScreen.search{action}"), key);
        if bound("Next") || bound("Previous") {
            // The search starts at the end of the transcript, so "next" moves towards the start.
            self.step = self.step.or(Some(Seek::new(self.found, bound("Next"))));
        } else {
            self.query.key(key, theme);
            self.restart();
        }
        !bound("Close")
    }

    /// Marks every match in an area that has been drawn.
    pub fn mark(&self, area: Rect, buffer: &mut Buffer) {
        let typed = self.query.text();
        let query: Vec<String> = typed.chars().map(|c| c.to_lowercase().collect()).collect();
        if query.is_empty() {
            return;
        }
        for row in area.intersection(buffer.area).rows() {
            let mut after_wide = false;
            let starts = |at: &_| {
                !std::mem::replace(
                    &mut after_wide,
                    crate::terminal::cluster_width(buffer[*at].symbol()) > 1,
                )
            };
            let cells: Vec<_> = row.positions().filter(starts).collect();
            for window in cells.windows(query.len()) {
                if window
                    .iter()
                    .zip(&query)
                    .all(|(&at, wanted)| buffer[at].symbol().to_lowercase() == *wanted)
                {
                    for &at in window {
                        buffer[at].modifier.insert(Modifier::REVERSED);
                    }
                }
            }
        }
    }
}
