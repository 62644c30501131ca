//! A lane for a run, with a bar for each of its tool calls.

use std::ops::Range;

use ratatui::text::Span;

use crate::agents::{Millis, Run};
use crate::transcript::{Block, ToolState, Transcript};
use crate::ui::widgets::theme::Theme;

fn span_of(run: &Run, now: Millis) -> Option<Range<Millis>> {
    run.totals
        .started_at
        .map(|start| start..start + run.duration(now))
}

/// The time of the selected run's batch, which is every run that is linked to it by overlaps.
pub fn axis<'a>(selected: &Run, runs: impl Iterator<Item = &'a Run>, now: Millis) -> Range<Millis> {
    let mut spans: Vec<_> = runs.filter_map(|run| span_of(run, now)).collect();
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, batch| {
        let overlaps = next.start <= batch.end;
        if overlaps {
            batch.end = batch.end.max(next.end);
        }
        overlaps
    });
    let start = selected.totals.started_at.unwrap_or(now);
    spans
        .into_iter()
        .rfind(|batch| batch.start <= start)
        .unwrap_or_default()
}

/// The model's time is a line, a call is a bar, a failed call is shaded, and a wait for the user is dotted.
pub fn lane(
    run: &Run,
    transcript: Option<&Transcript>,
    axis: &Range<Millis>,
    columns: usize,
    now: Millis,
    theme: &Theme,
) -> Vec<Span<'static>> {
    let mut cells = vec![(' ', "dim"); columns];
    let column = |time: Millis| {
        ((time.clamp(axis.start, axis.end) - axis.start) * columns as u64
            / (axis.end - axis.start + 1)) as usize
    };
    let mut fill = |times: Range<Millis>, cell: (char, &'static str)| {
        if times.end >= axis.start && times.start <= axis.end {
            let upto_end = cells.iter_mut().take(column(times.end) + 1);
            for place in upto_end.skip(column(times.start)) {
                *place = cell;
            }
        }
    };
    let Some(whole) = span_of(run, now) else {
        return Vec::new();
    };
    fill(whole.clone(), ('─', "dim"));
    let blocks = transcript.into_iter().flat_map(Transcript::blocks);
    let started = blocks.filter_map(|block| match &**block {
        Block::Tool(tool) if tool.state != ToolState::Pending => Some(tool),
        _ => None,
    });
    let started = started.filter(|tool| (whole.start..=whole.end).contains(&tool.started_at));
    for (number, tool) in started.enumerate() {
        // Neighbours differ in height, so that two calls do not read as one.
        let bar = if number % 2 == 0 { '█' } else { '▆' };
        let cell = match tool.state {
            ToolState::Failed => ('▒', "error"),
            ToolState::Done => (bar, "success"),
            _ => (bar, "accent"),
        };
        fill(tool.started_at..tool.ended_at.unwrap_or(whole.end), cell);
    }
    for &(from, until) in &run.totals.waits {
        fill(from..until.unwrap_or(whole.end), ('┄', "warning"));
    }
    cells
        .chunk_by(|a, b| a.1 == b.1)
        .map(|run| theme.span(run[0].1, String::from_iter(run.iter().map(|cell| cell.0))))
        .collect()
}
