//! The top row, which names the tabs once there are two.

use std::ops::Range;

use ratatui::style::Stylize;
use ratatui::text::Span;

use super::tab::Tab;
use super::tiles::Tile;
use super::widgets::text::{self, Row};
use super::{AppState, Ui};

const MAX_NAME_COLUMNS: usize = 24;

impl Ui {
    pub(super) fn tab_name(&self, tab: &Tab, app: &AppState) -> String {
        let usual = || match tab.tiles().first()? {
            &Tile::PI => Some("Pi".into()),
            Tile::Terminal(id) => self
                .terminals
                .get(*id)
                .map(|shell| shell.command.clone().unwrap_or(shell.place.clone())),
            Tile::Agent(id) => app.agents.get(id).map(|agent| agent.name.clone()),
        };
        tab.name.clone().or_else(usual).unwrap_or_default()
    }

    /// An agent without a pane counts for Pi's tab.
    fn needs_you(&self, index: usize, tab: &Tab, app: &AppState) -> bool {
        let mut asking = app.agents.active().filter(|agent| agent.needs_you());
        let has_rung = |tile: &Tile| {
            tile.terminal()
                .and_then(|id| self.terminals.get(id))
                .is_some_and(|shell| shell.has_rung)
        };
        asking.any(|agent| {
            self.tabs
                .index_of(&Tile::Agent(agent.id.clone()))
                .unwrap_or(0)
                == index
        }) || tab.tiles().iter().any(has_rung)
            || (index == 0 && self.pi.exit().is_some())
    }

    fn tab_labels(&self, app: &AppState) -> Vec<Vec<Span<'static>>> {
        let room = (usize::from(self.size.columns) / self.tabs.all().len())
            .saturating_sub(6)
            .min(MAX_NAME_COLUMNS);
        let label = |(index, tab): (usize, &Tab)| {
            let name = text::clip(&[self.tab_name(tab, app).into()], room);
            let mark = if self.needs_you(index, tab, app) {
                "? "
            } else {
                ""
            };
            let text = format!(" {} {name} ", index + 1);
            if index == self.tabs.current_index() {
                vec![self.theme.span("accent", text + mark).bold().reversed()]
            } else {
                vec![
                    self.theme.span("muted", text),
                    self.theme.span("warning", mark).bold(),
                ]
            }
        };
        self.tabs.all().iter().enumerate().map(label).collect()
    }

    pub(super) fn tab_bar(&self, app: &AppState) -> Row {
        self.tab_labels(app).concat().into()
    }

    pub(super) fn tab_at(&self, x: u16, app: &AppState) -> Option<usize> {
        let mut columns: Range<usize> = 0..0;
        self.tab_labels(app).iter().position(|label| {
            columns = columns.end..columns.end + text::width(label);
            columns.contains(&x.into())
        })
    }
}
