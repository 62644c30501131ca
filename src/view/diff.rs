//! The files that an agent has changed, with the lines of one of them.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::markdown::Mark;
use crate::agents::Agent;
use crate::git::changes::{self, Kind, Subject};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Diff {
    files: Vec<File>,
    /// The index of the file whose lines follow.
    shown: usize,
    commits: Vec<String>,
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

/// Where to look for an agent's changes. `cwd` is the directory of Pi's session.
pub fn subject(agent: &Agent, cwd: &Path) -> Subject {
    match &agent.spec.worktree {
        Some(worktree) => Subject::Worktree(Box::new(worktree.clone()), cwd.into()),
        None => Subject::Touched(agent.touched()),
    }
}

pub(super) fn read(subject: &Subject, path: &str) -> Result<Diff> {
    let diff = changes::read(subject, Some(path))?;
    let shown = diff.files.get(diff.shown);
    let language = shown.and_then(|file| file.path.rsplit(['.', '/']).next());
    let code = Mark::Code {
        language: language.unwrap_or_default().into(),
        text: Vec::from_iter(diff.lines.iter().map(|line| line.text.as_str())).join("\n"),
    };
    let file = |file: changes::File| File {
        path: file.path,
        note: match file.kind {
            Kind::New => "new".into(),
            Kind::Deleted => "deleted".into(),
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
        commits: diff.commits,
    })
}
