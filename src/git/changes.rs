//! Reads what an agent has changed: committed and uncommitted together.
//!
//! Nothing watches the files. libgit2 does not enter ignored folders, so reading again is cheap.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{Delta, DiffFindOptions, DiffOptions, Oid, Patch, Repository};

use crate::agents::{Changes, Worktree};

/// A larger file is listed, and its lines are neither counted nor shown.
const LARGEST_FILE: u64 = 2 << 20;
const MOST_LINES: usize = 20_000;
const LONGEST_LINE: usize = 2_000;

#[derive(Clone, Debug)]
pub enum Subject {
    Worktree(Worktree),
    /// The files that an agent without a worktree has edited or written.
    Touched(Vec<PathBuf>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// The repository that all its worktrees share, and the path within it.
    pub repo: PathBuf,
    pub path: String,
    pub kind: Kind,
    /// Lines added and removed. `None` for a file that is binary or too large.
    pub lines: Option<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    New,
    Deleted,
    Changed,
    RenamedFrom(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// `+`, `-`, a space, or `@` for the head of a hunk.
    pub sign: char,
    /// In the old file for a removed line, and else in the new one.
    pub number: u32,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub files: Vec<File>,
    /// One of the files, and its lines.
    pub shown: usize,
    pub lines: Vec<Line>,
}

impl Diff {
    pub fn totals(&self) -> Changes {
        let (added, removed) = self
            .files
            .iter()
            .filter_map(|file| file.lines)
            .fold((0, 0), |sum, lines| (sum.0 + lines.0, sum.1 + lines.1));
        Changes { added, removed, files: self.files.len(), ..Changes::default() }
    }

    pub fn changes(&self) -> Changes {
        let old_names = self.files.iter().filter_map(|file| {
            if let Kind::RenamedFrom(old) = &file.kind { Some((file.repo.clone(), old.clone())) } else { None }
        });
        let paths = self.files.iter().map(|file| (file.repo.clone(), file.path.clone())).chain(old_names).collect();
        Changes { paths, ..self.totals() }
    }

    fn add(&mut self, mut file: File, patch: Option<Patch>, wanted: Option<&str>) -> Result<()> {
        let patch = patch.filter(|patch| !patch.delta().flags().is_binary());
        file.lines = patch.as_ref().map(Patch::line_stats).transpose()?.map(|(_, added, removed)| (added, removed));
        if wanted.is_some_and(|wanted| self.files.is_empty() || wanted == file.path) {
            (self.shown, self.lines) = (self.files.len(), patch.as_ref().map(lines).transpose()?.unwrap_or_default());
        }
        self.files.push(file);
        Ok(())
    }
}

/// With `wanted`, it has the lines of that file, or of the first if that one is not among them.
pub fn read(subject: &Subject, wanted: Option<&str>) -> Result<Diff> {
    let mut all = Diff::default();
    match subject {
        Subject::Worktree(worktree) => read_worktree(worktree, wanted, &mut all)?,
        Subject::Touched(paths) => paths.iter().try_for_each(|path| read_touched(path, wanted, &mut all))?,
    }
    Ok(all)
}

fn read_worktree(worktree: &Worktree, wanted: Option<&str>, all: &mut Diff) -> Result<()> {
    let exists = worktree.path.is_dir();
    let place = if exists { &worktree.path } else { &worktree.repo };
    let repo =
        Repository::open(place).ok().with_context(|| format!("{} is no longer a git repository", place.display()))?;
    let start = repo.find_commit(worktree.start.parse::<Oid>()?)?.tree()?;
    let mut options = DiffOptions::new();
    options
        .include_untracked(true)
        .recurse_untracked_dirs(true)
        .show_untracked_content(true)
        .max_size(LARGEST_FILE as i64);
    let mut diff = if exists {
        repo.diff_tree_to_workdir_with_index(Some(&start), Some(&mut options))?
    } else {
        let branch = repo.find_branch(&worktree.branch, git2::BranchType::Local);
        let branch = branch.ok().with_context(|| {
            format!("the worktree {} and its branch {} are both gone", worktree.path.display(), worktree.branch)
        })?;
        repo.diff_tree_to_tree(Some(&start), Some(&branch.get().peel_to_tree()?), Some(&mut options))?
    };
    diff.find_similar(Some(DiffFindOptions::new().renames(true).for_untracked(true)))?;
    let shared = repo.commondir().canonicalize()?;
    for (at, delta) in diff.deltas().enumerate() {
        let name = |file: git2::DiffFile| String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned();
        let kind = match delta.status() {
            Delta::Added | Delta::Untracked => Kind::New,
            Delta::Deleted => Kind::Deleted,
            Delta::Renamed => Kind::RenamedFrom(name(delta.old_file())),
            _ => Kind::Changed,
        };
        // Removed from git and then written again, it is listed as deleted.
        let on_disk = place.join(name(delta.new_file()));
        if exists
            && kind == Kind::Deleted
            && on_disk.symlink_metadata().is_ok_and(|found| found.is_file())
            && !repo.is_path_ignored(name(delta.new_file()))?
        {
            let old = repo.find_blob(delta.old_file().id())?;
            let new = on_disk
                .metadata()
                .ok()
                .filter(|found| found.len() <= LARGEST_FILE)
                .and_then(|_| std::fs::read(&on_disk).ok());
            let patch = new.as_ref().and_then(|new| Patch::from_blob_and_buffer(&old, None, new, None, None).ok());
            all.add(
                File { repo: shared.clone(), path: name(delta.new_file()), kind: Kind::Changed, lines: None },
                patch,
                wanted,
            )?;
            continue;
        }
        // A file that the agent is writing at this moment cannot be read, and will be the next time.
        all.add(
            File { repo: shared.clone(), path: name(delta.new_file()), kind, lines: None },
            Patch::from_diff(&diff, at).ok().flatten(),
            wanted,
        )?;
    }
    Ok(())
}

/// Against the last commit. A file outside any repository is shown whole.
fn read_touched(path: &Path, wanted: Option<&str>, all: &mut Diff) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let place = path
        .parent()
        .and_then(super::place)
        .map(|(shared, inside)| (shared, inside.join(path.file_name().unwrap_or_default())));
    let (shared, inside) = place.unwrap_or_else(|| (PathBuf::new(), path.clone()));
    let old = Repository::discover(path.parent().unwrap_or(&path)).ok().and_then(|repo| {
        let entry = repo.head().ok()?.peel_to_tree().ok()?.get_path(&inside).ok()?;
        Some(repo.find_blob(entry.id()).ok()?.content().to_vec())
    });
    let size = fs::metadata(&path).ok().filter(fs::Metadata::is_file).map(|file| file.len());
    let kind = match (&old, size) {
        (_, None) => Kind::Deleted,
        (None, _) => Kind::New,
        _ => Kind::Changed,
    };
    let old = old.unwrap_or_default();
    let new = (size.unwrap_or(0).max(old.len() as u64) <= LARGEST_FILE)
        .then(|| size.and_then(|_| fs::read(&path).ok()).unwrap_or_default());
    let patch = new.as_ref().map(|new| Patch::from_buffers(&old, None, new, None, None)).transpose()?;
    let file = File { repo: shared, path: inside.display().to_string(), kind, lines: None };
    if all.files.iter().any(|known| (&known.repo, &known.path) == (&file.repo, &file.path)) {
        Ok(())
    } else {
        all.add(file, patch, wanted)
    }
}

fn lines(patch: &Patch) -> Result<Vec<Line>> {
    let text = |bytes: &[u8]| {
        String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_LINE)]).trim_end_matches(['\r', '\n']).to_owned()
    };
    let mut lines = Vec::new();
    for at in 0..patch.num_hunks() {
        let (hunk, count) = patch.hunk(at)?;
        lines.push(Line { sign: '@', number: hunk.new_start(), text: text(hunk.header()) });
        for line in
            (0..count).filter_map(|line| patch.line_in_hunk(at, line).ok()).filter(|line| "+- ".contains(line.origin()))
        {
            if lines.len() >= MOST_LINES {
                lines.push(Line {
                    sign: '@',
                    number: 0,
                    text: "The rest is not shown: the limit is 20,000 lines a file.".into(),
                });
                return Ok(lines);
            }
            lines.push(Line {
                sign: line.origin(),
                number: line.new_lineno().or(line.old_lineno()).unwrap_or(0),
                text: text(line.content()),
            });
        }
    }
    Ok(lines)
}
