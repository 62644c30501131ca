//! Caches content that is too slow to produce while drawing: highlighted code, and tool calls
//! rendered by Pi.
//!
//! On a cache miss, the content is requested and the block is drawn without it. When the server has
//! fetched the content, the block is laid out again.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use ratatui::text::Span;

use super::text::Row;
use super::theme::{Theme, style_of};
use crate::protocol::extension::FinishedCall;
use crate::terminal::{Emulator, Size};
use crate::transcript::{Tool, ToolState};
use crate::view::highlight::Highlights;

const MAX_CACHE_ENTRIES: usize = 2_000;
const MAX_INPUT_BYTES: usize = 64 << 10;
const MAX_DRAWING_LINES: usize = 2_000;

pub enum RenderRequest {
    Highlight {
        key: u64,
        language: String,
        code: String,
    },
    Drawing {
        key: u64,
        call: FinishedCall,
    },
}

/// A cache entry of `None` means that the content has been requested, or is not available.
#[derive(Default)]
pub struct RenderCache {
    highlights: RefCell<HashMap<u64, Option<Highlights>>>,
    drawings: RefCell<HashMap<u64, Option<Vec<Row>>>>,
    wanted: RefCell<Vec<RenderRequest>>,
}

fn key(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

impl RenderCache {
    fn get<T: Clone>(
        &self,
        cache: &RefCell<HashMap<u64, Option<T>>>,
        key: u64,
        want: impl FnOnce() -> RenderRequest,
    ) -> Option<T> {
        let mut cache = cache.borrow_mut();
        if cache.len() > MAX_CACHE_ENTRIES {
            cache.clear();
        }
        let ask = || {
            self.wanted.borrow_mut().push(want());
            None
        };
        cache.entry(key).or_insert_with(ask).clone()
    }

    pub fn take_render_requests(&mut self) -> Vec<RenderRequest> {
        self.wanted.take()
    }

    pub fn highlighted(&mut self, key: u64, runs: Option<Highlights>) {
        self.highlights.get_mut().insert(key, runs);
    }

    /// Stores the lines that Pi rendered. They go through an emulator, which keeps only their text
    /// and attributes.
    pub fn drawn(&mut self, key: u64, lines: Option<Vec<String>>, width: u16) {
        let row = |line: &String| {
            let mut emulator = Emulator::new(Size {
                columns: width,
                rows: 2,
            });
            emulator.feed(["\x1b[?7l", line].concat().as_bytes());
            let glyphs: Vec<_> = emulator
                .glyphs(0, width)
                .filter(|glyph| !glyph.text.is_empty())
                .collect();
            let span = |run: &[crate::terminal::Glyph]| {
                Span::styled(
                    run.iter().map(|glyph| glyph.text).collect::<String>(),
                    style_of(&run[0].pen),
                )
            };
            Row::from_iter(glyphs.chunk_by(|a, b| a.pen == b.pen).map(span))
        };
        self.drawings.get_mut().insert(
            key,
            lines.map(|lines| lines.iter().take(MAX_DRAWING_LINES).map(row).collect()),
        );
    }

    pub fn forget_drawings(&mut self) {
        self.drawings.get_mut().clear();
    }

    /// A finished call as Pi's renderer for that tool draws it, if Pi has one.
    pub fn drawing(&self, tool: &Tool, expanded: bool, width: u16) -> Option<Vec<Row>> {
        let key = key((&tool.id, &tool.name, tool.started_at, expanded, width));
        if tool.is_open() || tool.output.len() >= MAX_INPUT_BYTES {
            return None;
        }
        self.get(&self.drawings, key, || RenderRequest::Drawing {
            key,
            call: FinishedCall {
                name: tool.name.clone(),
                args: tool.args.clone(),
                output: tool.output.clone(),
                details: tool.details.clone(),
                failed: tool.state == ToolState::Failed,
                expanded,
                width,
            },
        })
    }
}

/// Returns the code with syntax highlighting, or in the style `plain` until the highlighting is
/// ready.
pub fn code(language: &str, code: &str, plain: &str, theme: &Theme) -> Vec<Span<'static>> {
    let (key, render_cache) = (key((language, code)), &theme.render_cache);
    let want = || RenderRequest::Highlight {
        key,
        language: language.into(),
        code: code.into(),
    };
    let runs = (!language.is_empty() && code.len() < MAX_INPUT_BYTES)
        .then(|| render_cache.get(&render_cache.highlights, key, want))
        .flatten();
    runs.map_or_else(
        || vec![theme.span(plain, code)],
        |runs| paint(code, &runs, theme),
    )
}

pub fn paint(mut code: &str, runs: &[(usize, &str)], theme: &Theme) -> Vec<Span<'static>> {
    let take = |&(length, token): &(usize, &str)| {
        let (piece, rest) = code.split_at_checked(length).unwrap_or((code, ""));
        code = rest;
        theme.span(token, piece)
    };
    runs.iter().chain([&(usize::MAX, "")]).map(take).collect()
}
