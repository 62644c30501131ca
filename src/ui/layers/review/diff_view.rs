//! The diff that a review shows: which file and line the user is on, loading, and search.

use crate::changes::diffs::{Range, WorkDiff};
use crate::git::diff::{Diff, Line};
use crate::request::{ReviewRequest, WantedDiff};
use crate::view::highlight::Highlights;

/// A search that goes on in the next file once that has loaded.
struct Seeking {
    query: String,
    files_left: usize,
}

#[derive(Default)]
pub struct DiffView {
    pub diff: Option<Result<WorkDiff, String>>,
    /// The highlighting of each line.
    pub colors: Vec<Highlights>,
    /// The file that the user wants to see. One load runs at a time, and the next one asks for this.
    pub path: String,
    range: Range,
    /// The range of the load that is under way.
    requested: Range,
    pub cursor: usize,
    pub top: usize,
    is_loading: bool,
    is_stale: bool,
    is_list_stale: bool,
    seeking: Option<Seeking>,
    /// The last search has found nothing.
    pub missed: Option<String>,
}

impl DiffView {
    pub fn load(&mut self) -> Option<ReviewRequest> {
        self.is_list_stale = true;
        self.load_file()
    }

    pub fn range(&self) -> &Range {
        &self.range
    }

    /// The old diff is not shown meanwhile, because the header would misname it.
    pub fn show(&mut self, range: Range) -> Option<ReviewRequest> {
        if range != self.range {
            (self.range, self.diff, self.cursor, self.top) = (range, None, 0, 0);
        }
        self.load()
    }

    fn load_file(&mut self) -> Option<ReviewRequest> {
        self.is_stale = self.is_loading;
        if std::mem::replace(&mut self.is_loading, true) {
            return None;
        }
        self.requested = self.range.clone();
        Some(ReviewRequest::Load(WantedDiff {
            path: self.path.clone(),
            range: self.range.clone(),
            keeps_list: !std::mem::take(&mut self.is_list_stale),
        }))
    }

    pub fn file_loaded(
        &mut self,
        path: &str,
        lines: Vec<Line>,
        colors: Highlights,
    ) -> Option<ReviewRequest> {
        if let Some(Ok(WorkDiff { diff, .. })) = &mut self.diff
            && let Some(at) = diff.files.iter().position(|file| file.path == path)
        {
            self.colors = by_line(&lines, colors);
            (diff.shown, diff.lines) = (at, lines);
        }
        self.finish_load()
    }

    pub fn loaded(
        &mut self,
        asked: &str,
        diff: Result<WorkDiff, String>,
        colors: Highlights,
    ) -> Option<ReviewRequest> {
        if self.requested != self.range {
            return self.finish_load();
        }
        if asked == self.path {
            let shown = diff
                .as_ref()
                .ok()
                .and_then(|WorkDiff { diff, .. }| diff.files.get(diff.shown));
            self.path = shown.map(|file| file.path.clone()).unwrap_or_default();
        }
        self.colors = diff
            .as_ref()
            .map(|work| by_line(&work.diff.lines, colors))
            .unwrap_or_default();
        self.diff = Some(diff);
        self.finish_load()
    }

    fn finish_load(&mut self) -> Option<ReviewRequest> {
        self.is_loading = false;
        self.scroll(0);
        if self.is_stale {
            self.load_file()
        } else {
            self.seek(0)
        }
    }

    pub fn is_changing_file(&self) -> bool {
        let shown = self.current().and_then(|diff| diff.files.get(diff.shown));
        self.is_loading && shown.is_none_or(|file| file.path != self.path)
    }

    pub fn current(&self) -> Option<&Diff> {
        Some(&self.work()?.diff)
    }

    pub fn work(&self) -> Option<&WorkDiff> {
        self.diff.as_ref()?.as_ref().ok()
    }

    /// The lines on screen, which are none while another file's are loading.
    pub fn lines(&self) -> &[Line] {
        let is_shown = |diff: &&Diff| {
            diff.files
                .get(diff.shown)
                .is_some_and(|file| file.path == self.path)
        };
        self.current()
            .filter(is_shown)
            .map_or(&[], |diff| &diff.lines)
    }

    pub fn scroll(&mut self, lines: isize) {
        self.cursor = self
            .cursor
            .saturating_add_signed(lines)
            .min(self.lines().len().saturating_sub(1));
    }

    fn position(&self) -> Option<usize> {
        self.current()?
            .files
            .iter()
            .position(|file| file.path == self.path)
    }

    fn show_file(&mut self, at: usize) -> Option<ReviewRequest> {
        (self.path, self.cursor, self.top) = (self.current()?.files.get(at)?.path.clone(), 0, 0);
        self.load_file()
    }

    pub fn step_file(&mut self, by: isize) -> Option<ReviewRequest> {
        self.show_file(self.position()?.checked_add_signed(by)?)
    }

    /// Past a file's last hunk it goes on to the next file.
    pub fn step_hunk(&mut self, by: isize) -> Option<ReviewRequest> {
        let lines = self.lines();
        let mut hunks = (0..lines.len()).filter(|&at| lines[at].sign == '@');
        let next = if by > 0 {
            hunks.find(|&at| at > self.cursor)
        } else {
            hunks.rfind(|&at| at < self.cursor)
        };
        let Some(next) = next else {
            return self.step_file(by);
        };
        (self.cursor, self.top) = (next, next);
        None
    }

    /// Goes to the next line that has the text, in any case and in any file.
    pub fn search(&mut self, query: &str) -> Option<ReviewRequest> {
        self.seeking = Some(Seeking {
            query: query.to_lowercase(),
            files_left: self.current()?.files.len(),
        });
        self.seek(self.cursor + 1)
    }

    pub fn stop_search(&mut self) {
        (self.seeking, self.missed) = (None, None);
    }

    fn seek(&mut self, from: usize) -> Option<ReviewRequest> {
        let Seeking { query, files_left } = self.seeking.take()?;
        let found = self
            .lines()
            .iter()
            .skip(from)
            .position(|line| line.text.to_lowercase().contains(&query));
        match (found, files_left.checked_sub(1)) {
            (Some(offset), _) => self.cursor = from + offset,
            (None, None) => self.missed = Some(query),
            (None, Some(files_left)) => {
                self.seeking = Some(Seeking { query, files_left });
                return self.show_file((self.position()? + 1) % self.current()?.files.len());
            }
        }
        None
    }
}

/// Cuts the highlighting of all the lines together into that of each.
fn by_line(lines: &[Line], colors: Highlights) -> Vec<Highlights> {
    let mut colors = colors.into_iter();
    let take = |line: &Line| {
        let mut left = 1 + if line.sign == '@' { 0 } else { line.text.len() };
        let mut runs = Highlights::new();
        while left > 0
            && let Some(run) = colors.next()
        {
            left = left.saturating_sub(run.0);
            runs.push(run);
        }
        runs
    };
    lines.iter().map(take).collect()
}
