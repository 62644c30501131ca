//! Fits the images in a transcript to a pane, and says which part of each is visible.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::theme::Theme;
use crate::terminal::{Placement, Size};
use crate::transcript::Image;

/// The cells that an image takes, by Pi's rule: as large as fits into a square. `None` where it is shown as text.
pub fn size(image: &Image, columns: u16, theme: &Theme) -> Option<Size> {
    if theme.broken_images.contains(&image.id) {
        return None;
    }
    let settings = theme.images?;
    let (width, height) = image.pixels?;
    let cell = |pixels: u16| f64::from(pixels.max(1));
    let side = f64::from(
        columns
            .saturating_sub(2 * theme.padding)
            .min(settings.max_columns),
    ) * cell(settings.cell_width);
    let scale = side / f64::from(width.max(height));
    let cells = |length: u32, pixels: u16| {
        (f64::from(length) * scale / cell(pixels)).round().max(1.0) as u16
    };
    Some(Size {
        columns: cells(width, settings.cell_width),
        rows: cells(height, settings.cell_height),
    })
}

pub struct VisibleImage {
    pub image: Arc<Image>,
    /// Where its visible rows are.
    pub area: Rect,
    pub rows_above: u16,
    pub all_rows: u16,
}

impl VisibleImage {
    /// Text is drawn over the image.
    pub fn placement(&self) -> Placement {
        let height = u64::from(self.image.pixels.unwrap_or_default().1);
        let pixels = |rows: u16| height * u64::from(rows) / u64::from(self.all_rows);
        let id = self.image.id;
        let top = pixels(self.rows_above);
        let shown = pixels(self.area.height).max(1);
        Placement::new(
            self.area,
            format!(
                "i={id},y={top},h={shown},c={},r={},z=-1",
                self.area.width, self.area.height
            ),
        )
    }
}
