//! What the UI keeps for each terminal tile, be it Pi or a shell.

use std::collections::HashMap;

use ratatui::style::Stylize;

use super::scrollback::Scrollback;
use crate::terminal::TerminalId;
use crate::ui::widgets::text::Row;
use crate::ui::widgets::theme::Theme;

#[derive(Default)]
pub struct TerminalTile {
    pub scrollback: Scrollback,
    /// The agent or the folder that a shell was opened for.
    pub place: String,
    /// The command that a shell is running.
    pub command: Option<String>,
    /// The title that its program has set.
    title: String,
    is_title_outdated: bool,
    /// It has rung the bell while it was out of sight.
    pub has_rung: bool,
}

impl TerminalTile {
    pub fn name(&self) -> &str {
        self.command.as_deref().unwrap_or("shell")
    }

    /// Returns whether that changes the title row.
    pub fn describe(&mut self, command: Option<String>, title: &str) -> bool {
        let has_changed = self.command != command || self.title != title;
        // Few programs clear their title when they exit.
        self.is_title_outdated = self.title == title
            && (self.is_title_outdated || (self.command.is_some() && command.is_none()));
        (self.command, self.title) = (command, title.into());
        has_changed
    }

    pub fn title_row(&self, focused: bool, columns: u16, theme: &Theme) -> Row {
        let name = theme
            .span(if focused { "accent" } else { "text" }, self.name())
            .bold();
        let mut spans = vec![theme.span("muted", "$ "), name];
        let title = (!self.is_title_outdated).then_some(&self.title);
        for fact in [&self.place]
            .into_iter()
            .chain(title)
            .filter(|fact| !fact.is_empty())
        {
            let fact = theme.span("muted", format!(" · {fact}"));
            if crate::ui::widgets::text::width(&spans) + fact.width() + 4 <= columns.into() {
                spans.push(fact);
            }
        }
        theme.tile_title(spans, focused, columns)
    }
}

#[derive(Default)]
pub struct TerminalTiles(HashMap<TerminalId, TerminalTile>);

impl TerminalTiles {
    pub fn get(&self, id: TerminalId) -> Option<&TerminalTile> {
        self.0.get(&id)
    }

    pub fn get_mut(&mut self, id: TerminalId) -> &mut TerminalTile {
        self.0.entry(id).or_default()
    }

    pub fn remove(&mut self, id: TerminalId) {
        self.0.remove(&id);
    }

    pub fn running_commands(&self) -> usize {
        self.0
            .values()
            .filter(|tile| tile.command.is_some())
            .count()
    }

    pub fn leave_scrollback(&mut self) {
        self.0
            .values_mut()
            .for_each(|tile| tile.scrollback = Scrollback::default());
    }
}
