//! Renders the content of a tool call's box.

use std::borrow::Cow;

use ratatui::style::Stylize;
use ratatui::text::Span;

use crate::agents::figures;
use crate::transcript::{Notation, Tool, ToolState};
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;
use crate::ui::widgets::{image, render_cache};

/// The tools that this module renders. Pi renders any other tool that it has a renderer for, which
/// takes time on Pi's thread.
pub const BUILT_IN: [&str; 8] = [
    "bash", "read", "write", "edit", "grep", "find", "ls", "codemode",
];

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
    let Notation {
        verb,
        subject,
        detail,
    } = Notation::of(tool);
    let subject = if tool.name == "bash" {
        theme.span("toolTitle", subject).bold()
    } else {
        theme.span("accent", subject)
    };
    let space = if subject.content.is_empty() { "" } else { " " };
    let detail = theme.span(
        if tool.name == "read" {
            "warning"
        } else {
            "muted"
        },
        detail,
    );
    // The box's background also shows failure, but state must not be shown by colour alone.
    let failed = theme.span(
        "error",
        if tool.state == ToolState::Failed {
            " ✗"
        } else {
            ""
        },
    );
    vec![
        theme.span("toolTitle", verb + space).bold(),
        subject,
        detail,
        failed,
    ]
}

pub fn render(tool: &Tool, expanded: bool, columns: usize, theme: &Theme) -> Vec<Row> {
    let limit = |lines: usize| if expanded { usize::MAX } else { lines };
    let more = |count: usize, which: &str| {
        let hint = theme.span("dim", theme.key_for("app.tools.expand"));
        text::wrap(
            &[
                theme.span("muted", format!("... ({count} {which} lines, ")),
                hint,
                theme.span("muted", " to expand)"),
            ],
            columns,
        )
    };
    // Only the lines that can be shown are laid out, however much output there is.
    let preview = |content: &str, language: &str, lines: usize, from_end: bool| {
        let content = text::without_colors(content);
        let all: Vec<&str> = content.trim_end().lines().collect();
        let hidden = all.len().saturating_sub(limit(lines));
        let kept = if from_end {
            &all[hidden..]
        } else {
            &all[..all.len() - hidden]
        };
        let tidy = |line: &&str| {
            figures::excerpt(
                line.rsplit('\r').next().unwrap_or_default(),
                limit(3 * columns),
            )
        };
        let shown = kept.iter().map(tidy).collect::<Vec<_>>().join("\n");
        // Text that is still streaming is not highlighted, because each update would highlight it
        // again.
        let language = if tool.state == ToolState::Pending {
            ""
        } else {
            language
        };
        let rows = if kept.is_empty() {
            Vec::new()
        } else {
            text::wrap(
                &render_cache::code(language, &shown, "toolOutput", theme),
                columns,
            )
        };
        match (hidden + tool.lines_after_draft.unwrap_or(0), from_end) {
            (0, _) => rows,
            (_, _) if kept.is_empty() => rows,
            (hidden, true) => [more(hidden, "earlier"), rows].concat(),
            (hidden, false) => [rows, more(hidden, "more")].concat(),
        }
    };
    let args = tool.args_so_far();
    let ending = args["path"]
        .as_str()
        .and_then(|path| path.rsplit_once('.'))
        .map_or("", |(_, ending)| ending);
    let argument = |key: &str, language: &str| {
        preview(
            args[key].as_str().unwrap_or_default(),
            language,
            PREVIEW,
            false,
        )
    };
    let output = || {
        // The output has a line for each image.
        let lines = tool
            .output
            .lines()
            .filter(|line| !line.starts_with("[image: "));
        preview(
            &if tool.images.is_empty() {
                Cow::from(&tool.output)
            } else {
                lines.collect::<Vec<_>>().join("\n").into()
            },
            if tool.name == "read" { ending } else { "" },
            PREVIEW,
            false,
        )
    };
    let took = tool.ended_at.map(|end| {
        format!(
            "Took {:.1}s",
            end.saturating_sub(tool.started_at) as f64 / 1000.0
        )
    });
    let parts = match (tool.name.as_str(), tool.details["diff"].as_str()) {
        ("bash", _) => vec![
            preview(&tool.output, "", BASH_PREVIEW, true),
            took.iter()
                .map(|took| theme.span("muted", took).into())
                .collect(),
        ],
        ("codemode", _) => vec![
            argument("code", "js"),
            tool.nested
                .iter()
                .map(|call| nested(call, columns, theme))
                .collect(),
            output(),
        ],
        _ if tool.state == ToolState::Failed => vec![preview(&tool.output, "", PREVIEW, false)],
        ("read", _) if !expanded && !tool.output.contains("[image: ") => Vec::new(),
        ("write", _) => vec![argument("content", ending)],
        (_, Some(diff)) => {
            vec![
                diff.lines()
                    .flat_map(|line| text::wrap(&[theme.span(diff_token(line), line)], columns))
                    .collect(),
            ]
        }
        _ => vec![output()],
    };
    let mut rows = text::wrap(&title(tool, theme), columns);
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        rows.push(Row::default());
        rows.extend(part);
    }
    let as_text = tool
        .images
        .iter()
        .filter(|shown| image::size(shown, columns as u16, theme).is_none());
    rows.extend(
        as_text
            .flat_map(|shown| text::wrap(&[theme.span("toolOutput", shown.to_string())], columns)),
    );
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
        ToolState::Failed => theme.span("error", "  "),
        _ => theme.span("muted", "… "),
    };
    text::clip(&[vec![mark], title(call, theme)].concat(), columns)
}
