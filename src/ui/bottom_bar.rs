//! The bar that borrows the bottom row for a moment: key hints, a toast, or the choices after Pi's exit.

use super::layers::confirm;
use super::prefix::Prefix;
use super::tiles::scrollback;
use super::widgets::text::Row;
use super::{AppState, Ui};
use crate::agents::figures;
use crate::config::keymap::Command;
use crate::terminal::Emulator;

impl Ui {
    pub(super) fn bottom_bar(&self, pi: &Emulator, app: &AppState) -> Option<Row> {
        let position = || {
            format!(
                "Scrolled back {}/{}",
                pi.history() - self.pi.scrollback.top(pi),
                pi.history()
            )
        };
        Some(match (&self.toast, self.pi.exit()) {
            _ if self.keyboard.prefix != Prefix::Idle => self.prefix_bar(app),
            _ if self.pi.scrollback.has_keyboard() => self.bar(&position(), &scrollback::HINTS),
            (_, Some(exit)) if exit.is_confirming => {
                self.bar("Stop the agents and quit?", &confirm::HINTS)
            }
            (Some((text, _)), _) => self.bar(text, &[]),
            _ if self.pi.scrollback.is_active() => {
                self.bar(&position(), &[("drag", "copy"), ("type", "return")])
            }
            (_, Some(exit)) if self.is_pi_focused() => {
                let at_work = match app.agents.active().count() {
                    0 => String::new(),
                    active => format!(" {} at work.", figures::count(active, "agent")),
                };
                // The keys matter more than the reason, which Pi's own last output may give.
                let room = usize::from(self.size.columns).saturating_sub(50).max(12);
                let label = figures::excerpt(&format!("{}{at_work}", exit.reason), room);
                self.bar(
                    &label,
                    &[
                        ("enter", "restart Pi"),
                        ("d", "detach"),
                        ("s", "stop and quit"),
                    ],
                )
            }
            _ => return None,
        })
    }

    fn prefix_bar(&self, app: &AppState) -> Row {
        let offered = app.config.keys.of("prefix").filter(|binding| {
            self.keyboard.prefix == Prefix::Pressed || matches!(binding.command, Command::Resize(_))
        });
        let bindings: Vec<_> = offered
            .map(|binding| (binding.keys[0].to_string(), binding.meaning))
            .collect();
        let hints: Vec<_> = bindings
            .iter()
            .map(|(key, meaning)| (key.as_str(), *meaning))
            .collect();
        self.bar(&app.config.prefix.to_string(), &hints)
    }

    fn bar(&self, label: &str, hints: &[(&str, &str)]) -> Row {
        let label = self.theme.span("accent", format!(" {label} "));
        let hints = self.theme.hints(
            hints,
            self.size.columns.saturating_sub(label.width() as u16),
        );
        Row::from([vec![label], hints].concat())
    }
}
