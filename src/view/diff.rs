//! The files that an agent has changed, with the lines of one of them.

use anyhow::Result;
use base64::prelude::*;
use serde::Serialize;

use super::markdown::Mark;
use crate::changes::Subject;
use crate::changes::diffs::{Range, WorkDiff};
use crate::git::diff::{self, Detail, Kind};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Diff {
    files: Vec<File>,
    /// The index of the file whose lines follow.
    shown: usize,
    commits: Vec<String>,
    /// What the reader must know besides the files.
    notes: Vec<String>,
    /// The sign and the number of each line of `code`. A hunk's header has the sign `@`.
    lines: Vec<(char, u32)>,
    #[cfg_attr(test, ts(type = "Code"))]
    code: Mark,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "DiffFile"))]
struct File {
    path: String,
    /// Such as `new` or `renamed from a.txt`. It is empty for a file that was only changed.
    note: String,
    /// Lines added and removed. `None` for a file that is binary or too large.
    lines: Option<(usize, usize)>,
}

/// A patch that `git apply` takes. It is in base64, because it need not be UTF-8.
pub fn patch(subject: &Subject, range: &Range) -> Result<String> {
    Ok(BASE64_STANDARD.encode(subject.diff(range, Detail::Patch)?.diff.patch))
}

pub(super) fn read(subject: &Subject, path: &str) -> Result<Diff> {
    let WorkDiff {
        diff,
        commits,
        notes,
        ..
    } = subject.diff(&Range::Whole, Detail::LinesOf(path))?;
    let shown = diff.files.get(diff.shown);
    let language = shown.and_then(|file| file.path.rsplit(['.', '/']).next());
    let code = Mark::Code {
        language: language.unwrap_or_default().into(),
        text: Vec::from_iter(diff.lines.iter().map(|line| line.text.as_str())).join("\n"),
    };
    let file = |file: diff::File| File {
        path: file.path,
        note: match file.kind {
            Kind::New => "new".into(),
            Kind::Deleted => "deleted".into(),
            Kind::Whole => "shown whole".into(),
            Kind::Changed => String::new(),
            Kind::RenamedFrom(old) => format!("renamed from {old}"),
        },
        lines: file.lines,
    };
    Ok(Diff {
        code,
        lines: Vec::from_iter(diff.lines.iter().map(|line| (line.sign, line.number))),
        files: diff.files.into_iter().map(file).collect(),
        shown: diff.shown,
        commits,
        notes,
    })
}
