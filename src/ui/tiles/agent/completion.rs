//! Completes `@file` and `/command` in an agent's pane.

use super::commands::SLASH_COMMANDS;
use crate::config::Key;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::text::Row;
use crate::ui::widgets::theme::Theme;

const MAX_CHOICES: usize = 50;
const ROWS_SHOWN: usize = 5;

#[derive(Default)]
pub struct Completion {
    /// The word that is being completed. It is empty while there is none.
    word: String,
    /// The paths below the agent's directory. They are read again for each word.
    files: Vec<String>,
    /// Each is the text to insert, and what it means.
    choices: Vec<(String, &'static str)>,
    selected: usize,
}

/// Lower is better. `None` if the path does not have the query's letters in their order.
fn rank(path: &str, query: &str) -> Option<(u8, usize)> {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let mut letters = path.chars();
    let matches = [
        name.starts_with(query),
        name.contains(query),
        path.contains(query),
        query.chars().all(|c| letters.any(|other| other == c)),
    ];
    Some((
        matches.iter().position(|&is_match| is_match)? as u8,
        path.len(),
    ))
}

impl Completion {
    /// Follows the word before the cursor. Returns whether the list of files is needed.
    pub fn follow(&mut self, draft: &Editor) -> bool {
        let (mut word, is_first) = draft.word_before_cursor();
        if !(word.starts_with('@') || (is_first && word.starts_with('/'))) {
            word.clear();
        }
        let needs_files = word.starts_with('@') && !self.word.starts_with('@');
        if std::mem::replace(&mut self.word, word) != self.word {
            self.update();
        }
        needs_files
    }

    pub fn set_files(&mut self, files: Vec<String>) {
        self.files = files;
        self.update();
    }

    fn update(&mut self) {
        (self.choices, self.selected) = Default::default();
        if let Some(query) = self.word.strip_prefix('@').map(str::to_lowercase) {
            let mut ranked: Vec<_> = self
                .files
                .iter()
                .filter_map(|path| Some((rank(path, &query)?, path)))
                .collect();
            ranked.sort_unstable();
            let mention = |path: &String| {
                if path.contains(' ') {
                    format!("@\"{path}\"")
                } else {
                    format!("@{path}")
                }
            };
            self.choices.extend(
                ranked
                    .into_iter()
                    .take(MAX_CHOICES)
                    .map(|(_, path)| (mention(path), "")),
            );
        } else if self.word.is_empty() {
            self.files = Vec::new();
        } else {
            let matching = SLASH_COMMANDS
                .iter()
                .filter(|(name, _)| name.starts_with(&self.word));
            self.choices
                .extend(matching.map(|(name, meaning)| (name.to_string(), *meaning)));
        }
    }

    /// Returns whether the list has used the key.
    pub fn key(&mut self, key: Key, draft: &mut Editor, theme: &Theme) -> bool {
        let (Some((choice, _)), count) = (self.choices.get(self.selected), self.choices.len())
        else {
            return false;
        };
        let bound = |action: &str| theme.binds(action, key);
        match () {
            () if bound("tui.select.up") => self.selected = (self.selected + count - 1) % count,
            () if bound("tui.select.down") => self.selected = (self.selected + 1) % count,
            () if bound("tui.select.cancel") => self.choices.clear(),
            // Enter on a word that is complete sends the draft.
            () if bound("tui.input.tab")
                || (bound("tui.select.confirm") && *choice != self.word) =>
            {
                draft.replace_word(&format!("{choice} "));
                self.follow(draft);
            }
            () => return false,
        }
        true
    }

    pub fn rows(&self, theme: &Theme) -> Vec<Row> {
        let row = |(at, (choice, meaning)): (usize, &(String, &str))| {
            let (token, arrow) = if at == self.selected {
                ("accent", "→")
            } else {
                ("text", " ")
            };
            Row::from(vec![
                theme.span(
                    token,
                    format!("{arrow} {:<10}", choice.trim_start_matches('@')),
                ),
                theme.span("muted", format!(" {meaning}").trim_end()),
            ])
        };
        self.choices
            .iter()
            .enumerate()
            .skip((self.selected + 1).saturating_sub(ROWS_SHOWN))
            .take(ROWS_SHOWN)
            .map(row)
            .collect()
    }
}
