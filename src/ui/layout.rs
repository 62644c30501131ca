//! Divides the screen between Pi, the agents' panes, the drawer and the status line.

use ratatui::layout::{Constraint, Layout as Split, Position, Rect};

use crate::agents::AgentId;
use crate::terminal::Size;

pub const SMALLEST: Size = Size { columns: 20, rows: 4 };
const BESIDE_FROM_COLUMNS: u16 = 120;
const BELOW_FROM_ROWS: u16 = 22;
const LOWEST_PANE: u16 = 5;
const NARROWEST_PANE: u16 = 36;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The size of Pi's terminal. It is always at the top left.
    pub pi_size: Size,
    /// The part of it that shows, which is empty while a pane covers it.
    pub pi: Rect,
    pub panes: Vec<(AgentId, Rect)>,
    /// Columns between neighbours.
    pub dividers: Vec<Rect>,
    pub drawer: Rect,
    pub status: Rect,
}

pub struct Wanted<'a> {
    pub panes: &'a [AgentId],
    pub focused: Option<&'a AgentId>,
    pub drawer: u16,
    pub status: bool,
}

impl Layout {
    pub fn new(size: Size, wanted: &Wanted) -> Self {
        let screen = Rect::new(0, 0, size.columns.max(SMALLEST.columns), size.rows.max(SMALLEST.rows));
        let drawer = wanted.drawer.min((screen.height / 2).max(3));
        let bands = [Constraint::Fill(1), Constraint::Length(drawer), Constraint::Length(wanted.status.into())];
        let [main, drawer, status] = Split::vertical(bands).areas(screen);
        let mut layout = Self { pi: main, drawer, status, ..Self::default() };
        let mut covered = false;
        if wanted.panes.is_empty() {
        } else if main.width >= BESIDE_FROM_COLUMNS {
            let [pi, divider, side] =
                Split::horizontal([Constraint::Fill(1), Constraint::Length(1), Constraint::Fill(1)]).areas(main);
            layout.pi = pi;
            layout.dividers.push(divider);
            layout.tile(side, wanted);
        } else if main.height >= BELOW_FROM_ROWS {
            let [pi, below] = Split::vertical([Constraint::Fill(1); 2]).areas(main);
            layout.pi = pi;
            layout.tile(below, wanted);
        } else if let Some(focused) = wanted.focused {
            layout.panes.push((focused.clone(), main));
            covered = true;
        }
        layout.pi_size = Size { columns: layout.pi.width, rows: layout.pi.height.max(2) };
        if covered {
            layout.pi = Rect::ZERO;
        }
        layout
    }

    /// Stacks the panes, in as few columns as will hold them. Those that do not fit are left out.
    fn tile(&mut self, area: Rect, wanted: &Wanted) {
        let most_rows = usize::from(area.height / LOWEST_PANE).max(1);
        let most_columns = usize::from((area.width + 1) / (NARROWEST_PANE + 1)).max(1);
        let count = wanted.panes.len().min(most_rows * most_columns);
        let focused = wanted.panes.iter().position(|pane| Some(pane) == wanted.focused).unwrap_or(0);
        let shown = &wanted.panes[(focused + 1).saturating_sub(count)..][..count];
        let columns = count.div_ceil(usize::from(area.height / (2 * LOWEST_PANE)).max(1)).min(most_columns);
        let stacks: Vec<&[AgentId]> = shown.chunks(count.div_ceil(columns)).collect();
        let (columns, gaps) =
            Split::horizontal(vec![Constraint::Fill(1); stacks.len()]).spacing(1).split_with_spacers(area);
        self.dividers.extend(gaps.iter().filter(|gap| !gap.is_empty()));
        for (stack, column) in stacks.into_iter().zip(columns.iter()) {
            let cells = Split::vertical(vec![Constraint::Fill(1); stack.len()]).split(*column);
            self.panes.extend(stack.iter().cloned().zip(cells.iter().copied()));
        }
    }

    pub fn pane_at(&self, at: Position) -> Option<&(AgentId, Rect)> {
        self.panes.iter().find(|(_, area)| area.contains(at))
    }
}

/// Whether there is room for a pane as well as Pi and the status line.
pub fn can_split(size: Size) -> bool {
    size.columns >= BESIDE_FROM_COLUMNS || size.rows > BELOW_FROM_ROWS
}
