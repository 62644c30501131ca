//! The inside of a tool call's box.

use ratatui::style::Stylize;
use ratatui::text::Span;

use crate::transcript::{Notation, Tool, ToolState};
use crate::ui::text::{self, Row};
use crate::ui::theme::Theme;

const PREVIEW: usize = 10;
const BASH_PREVIEW: usize = 5;

pub fn background(tool: &Tool) -> &'static str {
    match tool.state {
        ToolState::Pending | ToolState::Running => "toolPendingBg",
        ToolState::Done => "toolSuccessBg",
        ToolState::Failed => "toolErrorBg",
    }
}

fn title(tool: &Tool, theme: &Theme) -> Vec<Span<'static>> {
    let Notation { verb, subject, detail } = Notation::of(tool);
    let subject =
        if tool.name == "bash" { theme.span("toolTitle", subject).bold() } else { theme.span("accent", subject) };
    let space = if subject.content.is_empty() { "" } else { " " };
    let detail = theme.span(if tool.name == "read" { "warning" } else { "muted" }, detail);
    vec![theme.span("toolTitle", verb + space).bold(), subject, detail]
}

pub fn render(tool: &Tool, expanded: bool, columns: usize, theme: &Theme) -> Vec<Row> {
    let limit = |lines: usize| if expanded { usize::MAX } else { lines };
    let more = |count: usize, which: &str| {
        let hint = theme.span("dim", theme.key_for("app.tools.expand"));
        text::wrap(
            &[theme.span("muted", format!("... ({count} {which} lines, ")), hint, theme.span("muted", " to expand)")],
            columns,
        )
    };
    // Only the lines that can be shown are laid out, however much output there is.
    let preview = |content: &str, lines: usize, from_end: bool| {
        let content = text::without_colors(content);
        let all: Vec<&str> = content.trim_end().lines().collect();
        let hidden = all.len().saturating_sub(limit(lines));
        let kept = if from_end { &all[hidden..] } else { &all[..all.len() - hidden] };
        let lay_out = |line: &&str| {
            let span = [theme.span("toolOutput", line.rsplit('\r').next().unwrap_or_default())];
            if expanded {
                text::wrap(&span, columns)
            } else {
                text::wrap(&text::clip(&span, 3 * columns).spans, columns)
            }
        };
        let rows: Vec<Row> = kept.iter().flat_map(lay_out).collect();
        match (hidden, from_end) {
            (0, _) => rows,
            (_, true) => [more(hidden, "earlier"), rows].concat(),
            (_, false) => [rows, more(hidden, "more")].concat(),
        }
    };
    let argument = |key: &str| preview(tool.args_so_far()[key].as_str().unwrap_or_default(), PREVIEW, false);
    let output = || preview(&tool.output, PREVIEW, false);
    let parts = match (tool.name.as_str(), &tool.diff) {
        ("bash", _) => vec![preview(&tool.output, BASH_PREVIEW, true)],
        ("codemode", _) => {
            vec![argument("code"), tool.nested.iter().map(|call| nested(call, columns, theme)).collect(), output()]
        }
        _ if tool.state == ToolState::Failed => vec![output()],
        ("read", _) if !expanded && !tool.output.contains("[image: ") => Vec::new(),
        ("write", _) => vec![argument("content")],
        (_, Some(diff)) => {
            vec![diff.lines().flat_map(|line| text::wrap(&[theme.span(diff_token(line), line)], columns)).collect()]
        }
        _ => vec![output()],
    };
    let mut rows = text::wrap(&title(tool, theme), columns);
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        rows.push(Row::default());
        rows.extend(part);
    }
    rows
}

fn diff_token(line: &str) -> &'static str {
    match line.chars().next() {
        Some('+') => "toolDiffAdded",
        Some('-') => "toolDiffRemoved",
        _ => "toolDiffContext",
    }
}

fn nested(call: &Tool, columns: usize, theme: &Theme) -> Row {
    let mark = match call.state {
        ToolState::Done => theme.span("success", "✓ "),
        ToolState::Failed => theme.span("error", "✗ "),
        _ => theme.span("muted", "… "),
    };
    text::clip(&[vec![mark], title(call, theme)].concat(), columns)
}
