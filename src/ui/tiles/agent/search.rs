//! Searching a pane's transcript.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use super::viewport::Place;
use crate::config::Key;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::theme::Theme;

#[derive(Default)]
pub struct Search {
    pub query: Editor,
    /// The row of the current match.
    pub found: Option<Place>,
    /// A step to take when next drawn, which is when the layout is known. True is towards the start.
    pub step: Option<bool>,
}

impl Search {
    /// Whether the search goes on.
    pub fn key(&mut self, key: Key, theme: &Theme) -> bool {
        let bound = |action: &str| theme.binds(&format!("tui.altScreen.search{action}"), key);
        if bound("Next") || bound("Previous") {
            // It starts at the end, so the next match is the one before.
            self.step = Some(bound("Next"));
        } else {
            self.query.key(key, theme);
            (self.found, self.step) = (None, Some(true));
        }
        !bound("Close")
    }

    /// Marks every match in an area that has been drawn.
    pub fn mark(&self, area: Rect, buffer: &mut Buffer) {
        let query: Vec<String> = self
            .query
            .text()
            .chars()
            .map(|c| c.to_lowercase().collect())
            .collect();
        for row in area
            .intersection(buffer.area)
            .rows()
            .filter(|_| !query.is_empty())
        {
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
                    window
                        .iter()
                        .for_each(|&at| buffer[at].modifier.insert(Modifier::REVERSED));
                }
            }
        }
    }
}
