//! Divides the screen between Pi, the agents' panes, the drawer and the status line.

use std::collections::HashMap;

use ratatui::layout::{Constraint, Layout as Split, Position, Rect};

use crate::agents::AgentId;
use crate::config::keymap::Direction;
use crate::terminal::Size;

pub const MIN_SIZE: Size = Size {
    columns: 20,
    rows: 4,
};
const MIN_COLUMNS_TO_SPLIT: u16 = 120;
const MIN_ROWS_TO_SPLIT: u16 = 22;
const MIN_PANE_HEIGHT: u16 = 5;
const MIN_PANE_WIDTH: u16 = 36;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arrangement {
    /// Pi gets half of the space, and the agents share the other half.
    #[default]
    Stack,
    Grid,
    Rows,
}

impl Arrangement {
    pub fn next(self) -> Self {
        match self {
            Self::Stack => Self::Grid,
            Self::Grid => Self::Rows,
            Self::Rows => Self::Stack,
        }
    }
}

/// The border to the right of a column, or the one below a tile of that column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Border {
    column: usize,
    pub row: Option<usize>,
}

/// Pi, as `None`, or an agent's pane.
type Tile = Option<AgentId>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The size of Pi's terminal. It is always at the top left.
    pub pi_size: Size,
    /// The visible part of Pi's terminal. It is empty while something covers Pi.
    pub pi: Rect,
    pub panes: Vec<(AgentId, Rect)>,
    /// Each border, its area, and its offset from its default position.
    pub borders: Vec<(Border, Rect, i16)>,
    /// The whole area above the drawer.
    pub main: Rect,
    pub drawer: Rect,
    pub status: Rect,
}

pub struct LayoutRequest<'a> {
    pub panes: &'a [AgentId],
    pub focused: Option<&'a AgentId>,
    pub arrangement: Arrangement,
    pub zoomed: bool,
    pub shifts: &'a HashMap<Border, i16>,
    /// A full-screen page, such as the dashboard, replaces Pi and the panes.
    pub covered: bool,
    pub drawer: u16,
    pub status: bool,
}

/// Whether there is room for a pane as well as Pi and the status line.
pub fn can_split(size: Size) -> bool {
    size.columns >= MIN_COLUMNS_TO_SPLIT || size.rows > MIN_ROWS_TO_SPLIT
}

/// Divides `length` into parts. Returns where each part ends, and that end's offset from its
/// default position. The first part gets `lead` shares, and every other part gets one.
fn divide(
    length: u16,
    parts: usize,
    lead: usize,
    min_length: u16,
    shift: impl Fn(usize) -> i16,
) -> Vec<(u16, i16)> {
    let min_length = min_length.min(length / parts as u16);
    let mut last = 0;
    let mut end = |at: usize| {
        let usual = (usize::from(length) * (lead + at)).div_ceil(lead + parts - 1) as u16;
        let latest = length - min_length * (parts - 1 - at) as u16;
        last = if at + 1 == parts {
            length
        } else {
            usual
                .saturating_add_signed(shift(at))
                .max(last + min_length)
                .min(latest)
        };
        (last, last as i16 - usual as i16)
    };
    (0..parts).map(&mut end).collect()
}

impl Layout {
    pub fn new(size: Size, wanted: &LayoutRequest) -> Self {
        let screen = Rect::new(
            0,
            0,
            size.columns.max(MIN_SIZE.columns),
            size.rows.max(MIN_SIZE.rows),
        );
        let drawer = wanted.drawer.min((screen.height / 2).max(3));
        let bands = [
            Constraint::Fill(1),
            Constraint::Length(drawer),
            Constraint::Length(wanted.status.into()),
        ];
        let [main, drawer, status] = Split::vertical(bands).areas(screen);
        let mut layout = Self {
            pi: main,
            main,
            drawer,
            status,
            ..Self::default()
        };
        let fits = main.width >= MIN_COLUMNS_TO_SPLIT || main.height >= MIN_ROWS_TO_SPLIT;
        if fits && !(wanted.zoomed && wanted.focused.is_none()) {
            layout.tile(wanted);
        }
        layout.pi_size = Size {
            columns: layout.pi.width,
            rows: layout.pi.height.max(2),
        };
        let alone = wanted.focused.filter(|_| wanted.zoomed || !fits);
        if wanted.covered || alone.is_some() {
            (layout.pi, layout.borders, layout.panes) = (
                Rect::ZERO,
                Vec::new(),
                alone
                    .map(|agent| (agent.clone(), main))
                    .into_iter()
                    .collect(),
            );
        }
        layout
    }

    /// The tiles of each column. Panes that do not fit are left out, the oldest first.
    fn columns(&self, wanted: &LayoutRequest) -> Vec<Vec<Tile>> {
        let Rect { width, height, .. } = self.main;
        let (rows, wide) = (
            usize::from(height / MIN_PANE_HEIGHT).max(1),
            width >= MIN_COLUMNS_TO_SPLIT,
        );
        let across = |width: u16| usize::from((width + 1) / (MIN_PANE_WIDTH + 1)).max(1);
        let tiles = |room: usize| {
            let count = wanted.panes.len().min(room.max(1));
            let first = (wanted.panes.len() - count).min(
                wanted
                    .panes
                    .iter()
                    .position(|pane| Some(pane) == wanted.focused)
                    .unwrap_or(usize::MAX),
            );
            [None]
                .into_iter()
                .chain(wanted.panes[first..][..count].iter().cloned().map(Some))
                .collect::<Vec<Tile>>()
        };
        let stacks = |tiles: &[Tile], count: usize| {
            tiles
                .chunks(tiles.len().div_ceil(count.max(1)).max(1))
                .map(<[Tile]>::to_vec)
                .collect::<Vec<_>>()
        };
        match wanted.arrangement {
            Arrangement::Stack if wide => {
                let tiles = tiles(rows * across(width / 2));
                let count = (tiles.len() - 1)
                    .div_ceil((rows / 2).max(1))
                    .min(across(width / 2));
                [vec![vec![None]], stacks(&tiles[1..], count)].concat()
            }
            Arrangement::Stack => vec![tiles(rows / 2)],
            Arrangement::Rows => vec![tiles(rows - 1)],
            Arrangement::Grid => {
                let tiles = tiles(rows * across(width) - 1);
                stacks(
                    &tiles,
                    ((tiles.len() - 1).isqrt() + 1)
                        .max(tiles.len().div_ceil(rows))
                        .min(across(width)),
                )
            }
        }
    }

    fn tile(&mut self, wanted: &LayoutRequest) {
        let columns = self.columns(wanted);
        let lead = |parts: usize| {
            if wanted.arrangement == Arrangement::Stack {
                (parts - 1).max(1)
            } else {
                1
            }
        };
        let shift = |column, row| {
            wanted
                .shifts
                .get(&Border { column, row })
                .copied()
                .unwrap_or(0)
        };
        let edges = divide(
            self.main.width + 1,
            columns.len(),
            lead(columns.len()),
            MIN_SIZE.columns + 1,
            |column| shift(column, None),
        );
        let mut x = 0;
        for (column, (tiles, (edge, moved))) in columns.into_iter().zip(edges).enumerate() {
            let width = edge - 1 - x;
            if edge <= self.main.width {
                self.borders.push((
                    Border { column, row: None },
                    Rect {
                        x: edge - 1,
                        width: 1,
                        ..self.main
                    },
                    moved,
                ));
            }
            let lead = if column == 0 { lead(tiles.len()) } else { 1 };
            let bottoms = divide(
                self.main.height,
                tiles.len(),
                lead,
                MIN_PANE_HEIGHT,
                |row| shift(column, Some(row)),
            );
            let mut y = 0;
            for (row, (tile, (bottom, moved))) in tiles.into_iter().zip(bottoms).enumerate() {
                let area = Rect::new(x, y, width, bottom - y);
                match tile {
                    Some(agent) => self.panes.push((agent, area)),
                    None => self.pi = area,
                }
                // The title of the pane below is the border.
                if bottom < self.main.height {
                    self.borders.push((
                        Border {
                            column,
                            row: Some(row),
                        },
                        Rect::new(x, bottom, width, 1),
                        moved,
                    ));
                }
                y = bottom;
            }
            x = edge;
        }
    }

    pub fn pane_at(&self, at: Position) -> Option<&(AgentId, Rect)> {
        self.panes.iter().find(|(_, area)| area.contains(at))
    }

    pub fn area_of(&self, tile: Option<&AgentId>) -> Rect {
        self.panes
            .iter()
            .find(|(agent, _)| Some(agent) == tile)
            .map_or(self.pi, |(_, area)| *area)
    }

    /// The neighbour of `tile` in the given direction, if there is one.
    pub fn beside(&self, tile: Option<&AgentId>, direction: Direction) -> Option<Tile> {
        let from = self.area_of(tile);
        let at = match direction {
            Direction::Left => Position::new(from.x.checked_sub(2)?, from.y + 1),
            Direction::Right => Position::new(from.right() + 1, from.y + 1),
            Direction::Up => Position::new(from.x, from.y.checked_sub(1)?),
            Direction::Down => Position::new(from.x, from.bottom()),
        };
        self.pane_at(at)
            .map(|(agent, _)| Some(agent.clone()))
            .or(self.pi.contains(at).then_some(None))
    }

    pub fn border_at(&self, at: Position) -> Option<Border> {
        self.borders
            .iter()
            .find(|(_, place, _)| place.contains(at))
            .map(|(border, ..)| *border)
    }

    /// Returns the offset that moves a border by `by` cells from its current position. The layout
    /// limits it later.
    pub fn shifted(&self, border: Border, by: impl Fn(Rect) -> i16) -> Option<(Border, i16)> {
        self.borders
            .iter()
            .find(|(found, ..)| *found == border)
            .map(|&(_, place, moved)| (border, moved + by(place)))
    }

    /// The border after this tile, or else the one before it.
    pub fn border_of(&self, tile: Option<&AgentId>, sideways: bool) -> Option<Border> {
        let area = self.area_of(tile);
        let places = if sideways {
            [(area.right(), area.y), (area.x.wrapping_sub(1), area.y)]
        } else {
            [(area.x, area.bottom()), (area.x, area.y)]
        };
        places.into_iter().find_map(|at| self.border_at(at.into()))
    }
}
