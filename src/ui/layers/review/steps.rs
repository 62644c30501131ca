//! The list of an agent's steps, which takes the place of the review's diff.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::agents::{Millis, VerifyState, figures};
use crate::changes::steps::Step;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;

pub struct StepList {
    steps: Vec<Step>,
    selected: usize,
}

impl StepList {
    /// The step with this number is selected, or else the latest.
    pub fn new(steps: Vec<Step>, number: Option<usize>) -> Self {
        let selected = number
            .unwrap_or(usize::MAX)
            .min(steps.len())
            .saturating_sub(1);
        Self { steps, selected }
    }

    pub fn selected(&self) -> Option<&Step> {
        self.steps.get(self.selected)
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn scroll(&mut self, rows: isize) {
        let last = self.steps.len().saturating_sub(1);
        self.selected = self.selected.saturating_add_signed(rows).min(last);
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer, now: Millis, theme: &Theme) {
        if self.steps.is_empty() {
            let why = [theme.span(
                "muted",
                " There are no steps. Each turn that changes files is one, until its work is pruned.",
            )];
            return text::draw(&text::wrap(&why, area.width.into()), area, buffer);
        }
        let height = usize::from(area.height);
        let first =
            (self.selected.saturating_sub(height / 2)).min(self.steps.len().saturating_sub(height));
        let shown = self.steps.iter().skip(first).take(height);
        let rows = Vec::from_iter(shown.map(|step| self.row(step, area.width.into(), now, theme)));
        text::draw(&rows, area, buffer);
    }

    fn row(&self, step: &Step, columns: usize, now: Millis, theme: &Theme) -> Row {
        let is_selected = step.step == self.selected + 1;
        let digits = self.steps.len().to_string().len();
        let lead = format!(
            "{}{:>digits$} ",
            if is_selected { "→ " } else { "  " },
            step.step
        );
        let mut facts = vec![theme.span("mdLink", format!(" {}", step.size()))];
        facts.extend(match step.verify {
            Some(VerifyState::Passed) => Some(theme.span("success", " passed")),
            Some(_) => Some(theme.span("error", " failed")),
            None => {
                (self.steps.iter().any(|other| other.verify.is_some())).then(|| "       ".into())
            }
        });
        if columns >= 70 {
            let age = figures::duration(now.saturating_sub(step.time));
            facts.push(theme.span("muted", format!(" {age:>6} ago")));
        }
        let room = columns.saturating_sub(digits + 4 + text::width(&facts));
        let token = if is_selected { "accent" } else { "text" };
        let mut spans = vec![theme.span("accent", lead)];
        spans.extend(text::pad(&[theme.span(token, &step.summary)], room));
        Row::from([spans, facts].concat())
    }
}
