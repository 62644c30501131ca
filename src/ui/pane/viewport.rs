//! The visible part of a transcript. Only blocks that come into view are laid out, and only once.

use std::collections::HashMap;

use crate::transcript::Transcript;
use crate::ui::blocks::{self, Format};
use crate::ui::text::Row;
use crate::ui::theme::Theme;

/// Layouts kept besides those on screen.
const SPARE_LAYOUTS: usize = 200;

/// A row of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub block: usize,
    pub row: usize,
}

#[derive(Default)]
pub struct Viewport {
    /// The top row, or `None` while following the end.
    top: Option<Place>,
    /// Rows to scroll by when next drawn, which is when the layout is known.
    scrolling: isize,
    format: Format,
    layouts: HashMap<usize, (u64, Vec<Row>)>,
}

impl Viewport {
    pub fn scroll(&mut self, rows: isize) {
        self.scrolling = self.scrolling.saturating_add(rows);
    }

    pub fn show(&mut self, top: Option<Place>) {
        (self.top, self.scrolling) = (top, 0);
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn rows(&mut self, transcript: &Transcript, format: Format, height: usize, theme: &Theme) -> Vec<Row> {
        if std::mem::replace(&mut self.format, format) != format || self.layouts.len() > height + SPARE_LAYOUTS {
            self.layouts.clear();
        }
        let end = Place { block: transcript.blocks().len(), row: 0 };
        let last_page = self.moved(end, -(height as isize), transcript, theme);
        let scrolling = std::mem::take(&mut self.scrolling);
        let top = self.moved(self.top.unwrap_or(last_page), scrolling, transcript, theme).min(last_page);
        self.top = Some(top).filter(|&top| top < last_page);

        let mut rows = Vec::new();
        for block in top.block..end.block {
            let (skip, room) = (if block == top.block { top.row } else { 0 }, height - rows.len());
            if room == 0 {
                break;
            }
            rows.extend(self.layout(block, transcript, theme).iter().skip(skip).take(room).cloned());
        }
        rows
    }

    /// Scrolls to the nearest row before or after `from` that has the text, going round at the ends.
    pub fn find(
        &mut self,
        text: &str,
        from: Option<Place>,
        backwards: bool,
        transcript: &Transcript,
        theme: &Theme,
    ) -> Option<Place> {
        let (text, count) = (text.to_lowercase(), transcript.blocks().len());
        let from = from.unwrap_or(Place { block: count.checked_sub(1)?, row: usize::MAX });
        for step in (0..=count).filter(|_| !text.is_empty()) {
            let block = (if backwards { from.block + count - step } else { from.block + step }) % count;
            // A cheap look at the first word spares laying out blocks that cannot match.
            if !transcript.blocks()[block]
                .describe()
                .1
                .to_lowercase()
                .contains(text.split(' ').next().unwrap_or_default())
            {
                continue;
            }
            let rows = self
                .layout(block, transcript, theme)
                .iter()
                .enumerate()
                .filter(|(_, row)| row.to_string().to_lowercase().contains(&text));
            let mut rows = rows
                .map(|(row, _)| row)
                .filter(|&row| step > 0 || if backwards { row < from.row } else { row > from.row });
            if let Some(row) = if backwards { rows.next_back() } else { rows.next() } {
                (self.top, self.scrolling) = (Some(Place { block, row }), -2);
                return Some(Place { block, row });
            }
        }
        None
    }

    fn moved(&mut self, from: Place, by: isize, transcript: &Transcript, theme: &Theme) -> Place {
        let (mut block, mut row) = (from.block, (from.row as isize).saturating_add(by));
        while row < 0 && block > 0 {
            block -= 1;
            row += self.layout(block, transcript, theme).len() as isize;
        }
        while by >= 0 && block < transcript.blocks().len() {
            let height = self.layout(block, transcript, theme).len() as isize;
            if row < height {
                break;
            }
            (block, row) = (block + 1, row - height);
        }
        Place { block, row: row.max(0) as usize }
    }

    fn layout(&mut self, at: usize, transcript: &Transcript, theme: &Theme) -> &[Row] {
        let Some(block) = transcript.blocks().get(at) else { return &[] };
        let (stamp, rows) = self.layouts.entry(at).or_insert((u64::MAX, Vec::new()));
        if std::mem::replace(stamp, transcript.stamp(at)) != transcript.stamp(at) {
            *rows = blocks::render(block, self.format, theme);
        }
        rows
    }
}
