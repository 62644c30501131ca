//! Produces the lines of one file's diff, from a patch that git printed or from two buffers.

use anyhow::Result;
use git2::Patch;

const MAX_LINES: usize = 20_000;
const MAX_LINE_BYTES: usize = 2_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// `+`, `-`, a space, or `@` for a hunk header.
    pub sign: char,
    /// The line number in the old file for a removed line, and in the new file for any other line.
    pub number: u32,
    pub text: String,
}

/// Git prints two patches for a file that has become a symlink. Their lines are joined.
pub fn parse(printed: &[u8]) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for section in String::from_utf8_lossy(printed).split("\ndiff --git ") {
        let Some((_, hunks)) = section.split_once("\n@@ ") else {
            continue;
        };
        // libgit2 rejects some headers that git writes, such as those with SHA-256 ids. Only the
        // hunks are needed.
        let patch = format!(
            "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ {}\n",
            hunks.strip_suffix('\n').unwrap_or(hunks)
        );
        if let Some(patch) = Patch::from_diff(&git2::Diff::from_buffer(patch.as_bytes())?, 0)? {
            append(&patch, &mut lines)?;
        }
    }
    Ok(lines)
}

/// Returns the diff of a new file and its number of lines, or `None` if the file is binary.
pub fn of_new_file(content: &[u8]) -> Result<Option<(Vec<Line>, usize)>> {
    let patch = Patch::from_buffers(&[], None, content, None, None)?;
    let mut lines = Vec::new();
    append(&patch, &mut lines)?;
    Ok((!patch.delta().flags().is_binary()).then_some((lines, patch.line_stats()?.1)))
}

pub fn between(old: &[u8], new: &[u8]) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    append(
        &Patch::from_buffers(old, None, new, None, None)?,
        &mut lines,
    )?;
    Ok(lines)
}

fn append(patch: &Patch, lines: &mut Vec<Line>) -> Result<()> {
    let text = |bytes: &[u8]| {
        String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_LINE_BYTES)])
            .trim_end_matches(['\r', '\n'])
            .to_owned()
    };
    for at in 0..patch.num_hunks() {
        let (hunk, count) = patch.hunk(at)?;
        lines.push(Line {
            sign: '@',
            number: hunk.new_start(),
            text: text(hunk.header()),
        });
        let all = (0..count).filter_map(|line| patch.line_in_hunk(at, line).ok());
        for line in all.filter(|line| "+- ".contains(line.origin())) {
            if lines.len() >= MAX_LINES {
                let text = "The rest is not shown: the limit is 20,000 lines a file.".into();
                lines.push(Line {
                    sign: '@',
                    number: 0,
                    text,
                });
                return Ok(());
            }
            let number = line.new_lineno().or(line.old_lineno()).unwrap_or(0);
            lines.push(Line {
                sign: line.origin(),
                number,
                text: text(line.content()),
            });
        }
    }
    Ok(())
}
