//! Finds out how much of an edit a branch has, however it got there: by a merge, a squash, a cherry-pick or a patch.
//!
//! The branch has an edit if merging the edit into it changes nothing. If the merge conflicts, those lines have been
//! edited again, so the branch's earlier versions of the file decide. A revert is such a version too.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git::Git;
use crate::git::command::{self, each};
use crate::git::tree::{self, Edit, Entry, Version};

/// An edit that is further back counts as missing.
const MAX_COMMITS: &str = "--max-count=200";
const LOG: &str = "log -z --raw --no-abbrev --no-show-signature --no-color --no-relative --first-parent \
                   --diff-merges=first-parent --ignore-submodules=none --no-follow";

pub struct History<'a> {
    git: &'a Git,
    tip: &'a str,
    /// Older commits are of no interest.
    since: &'a str,
    /// The agent's files.
    work: &'a str,
    /// The new name of each file that the branch has renamed.
    renames: OnceCell<BTreeMap<PathBuf, PathBuf>>,
}

/// A version of a file that a commit has made.
pub struct Revision {
    pub version: Version,
    /// The commit's second parent, if it is a merge.
    pub merged: Option<String>,
    is_revert: bool,
}

impl<'a> History<'a> {
    pub fn new(git: &'a Git, tip: &'a str, since: &'a str, work: &'a str) -> Self {
        Self {
            git,
            tip,
            since,
            work,
            renames: OnceCell::new(),
        }
    }

    /// Gives each edit cut down to the part that the branch has. That part is empty if `to` equals `from`.
    pub fn parts_of(&self, edits: &[Edit]) -> Result<Vec<Edit>> {
        let now = (self.git).entries(self.tip, edits.iter().map(|edit| &edit.path))?;
        let part_of = |edit: &Edit| {
            let (path, version) = match now.get(&edit.path) {
                Some(entry) => (edit.path.clone(), Some(entry.clone())),
                None => self.moved(edit, edits)?,
            };
            let to = self.part_of(edit, &path, version)?;
            Ok(Edit { to, ..edit.clone() })
        };
        edits.iter().map(part_of).collect()
    }

    /// Completes what [`Self::parts_of`] gave for edits that belong together. While the branch has any of them, one that it has had
    /// and lost is missing only if a revert has taken it out. Any other commit is the user's next edit.
    pub fn with_removed_parts(&self, edits: &[Edit], mut parts: Vec<Edit>) -> Result<Vec<Edit>> {
        if parts == edits || parts.iter().all(|part| part.from == part.to) {
            return Ok(parts);
        }
        let touched = touched_paths(self.git, self.tip, self.since)?;
        for (part, edit) in parts.iter_mut().zip(edits) {
            if part == edit || !touched.contains(&edit.path) {
                continue;
            }
            for revision in revisions(self.git, self.tip, &[self.since], &edit.path)? {
                if self.git.has_edit(&revision.version, edit)? {
                    part.clone_from(edit);
                }
                if part == edit || revision.is_revert {
                    break;
                }
            }
        }
        Ok(parts)
    }

    /// The branch has `latest` at `path`.
    fn part_of(&self, edit: &Edit, path: &Path, latest: Version) -> Result<Version> {
        let (mut part, is_decided) = self.git.without_missing(&edit.from, &edit.to, &latest)?;
        if is_decided {
            return Ok(part);
        }
        let of = |path| revisions(self.git, self.tip, &[self.since], path);
        let mut earlier = of(path)?;
        if path != edit.path {
            let under_old_name = of(&edit.path)?.into_iter();
            earlier.extend(under_old_name.skip_while(|revision| revision.version.is_none()));
        }
        let mut is_reverted = false;
        for revision in earlier {
            let is_decided;
            (part, is_decided) = self
                .git
                .without_missing(&edit.from, &part, &revision.version)?;
            if is_decided || self.was_merged(edit, &part, revision.merged)? {
                // A revert conflicts too if the branch never had the lines that the edit replaces.
                return Ok(if is_reverted { edit.from.clone() } else { part });
            }
            is_reverted = revision.is_revert;
        }
        Ok(edit.from.clone())
    }

    /// Whether a merge commit has brought the edit in, and somebody has resolved its conflict.
    fn was_merged(&self, edit: &Edit, part: &Version, merged: Option<String>) -> Result<bool> {
        let Some(commit) = merged else {
            return Ok(false);
        };
        let theirs = self.git.entries(&commit, [&edit.path])?.remove(&edit.path);
        let to = part.clone();
        self.git.has_edit(&theirs, &Edit { to, ..edit.clone() })
    }

    /// Looks for a file that the branch does not have under its name.
    fn moved(&self, edit: &Edit, all: &[Edit]) -> Result<(PathBuf, Version)> {
        let missing = (edit.path.clone(), None);
        let Some(path) = self.new_name(edit)? else {
            return Ok(missing);
        };
        // The rename may be the agent's own, or a revert of that.
        let has_it = |tree| anyhow::Ok(self.git.entries(tree, [&path])?.contains_key(&path));
        if all.iter().any(|other| other.path == path) || has_it(self.work)? || has_it(self.since)? {
            return Ok(missing);
        }
        let entry: Option<Entry> = self.git.entries(self.tip, [&path])?.remove(&path);
        Ok(entry.map_or(missing, |entry| (path, Some(entry))))
    }

    fn new_name(&self, edit: &Edit) -> Result<Option<PathBuf>> {
        let renames = match self.renames.get() {
            Some(known) => known,
            None => {
                let read = self.read_renames()?;
                self.renames.get_or_init(|| read)
            }
        };
        if let Some(new) = renames.get(&edit.path) {
            return Ok(Some(new.clone()));
        }
        // Git moves a new file along with a folder that has been renamed.
        let in_same_folder = renames
            .iter()
            .find(|(old, new)| old.parent() == edit.path.parent() && old.parent() != new.parent());
        let name = edit.path.file_name().filter(|_| edit.from.is_none());
        let moved = in_same_folder.zip(name);
        let Some(path) = moved.map(|((_, new), name)| new.with_file_name(name)) else {
            return Ok(None);
        };
        let folder = command::literal(edit.path.parent().unwrap_or(&edit.path));
        let is_top = edit.path.parent() == Some(Path::new(""));
        let is_gone = !is_top
            && (self
                .git
                .read("ls-tree --full-tree", &[&self.tip, &"--", &folder])?)
            .is_empty();
        Ok(is_gone.then_some(path))
    }

    fn read_renames(&self) -> Result<BTreeMap<PathBuf, PathBuf>> {
        let words =
            format!("{LOG} {MAX_COMMITS} --reverse --format= --find-renames --diff-filter=R");
        let listing = (self.git).read(&words, &[&self.tip, &"--not", &self.since, &"--"])?;
        let mut renames = BTreeMap::<PathBuf, PathBuf>::new();
        let mut fields = command::fields(&listing);
        while fields.any(|field| field.trim_ascii_start().starts_with(b":")) {
            let (Some(old), Some(new)) = (fields.next(), fields.next()) else {
                break;
            };
            let (old, new) = (command::path(old), command::path(new));
            for name in renames.values_mut().filter(|name| **name == old) {
                name.clone_from(&new);
            }
            renames.insert(old, new);
        }
        Ok(renames)
    }
}

/// The versions that a file has had in the commits up to `tip` that `known` lack, newest first.
pub fn revisions(git: &Git, tip: &str, known: &[&str], path: &Path) -> Result<Vec<Revision>> {
    let words = format!("{LOG} {MAX_COMMITS} --no-renames --format=%P/%f");
    let pathspec = [command::literal(path)];
    let range = [&[tip, "--not"], known, &["--"]].concat();
    let listing = git.read(&words, &[each(&range), each(&pathspec)].concat())?;
    let (mut revisions, mut merged, mut is_revert) = (Vec::new(), None, false);
    let mut fields = command::fields(&listing);
    while let Some(field) = fields.next() {
        let text = command::text(field);
        if let Some((parents, subject)) = text.split_once('/') {
            merged = parents.split_whitespace().nth(1).map(String::from);
            is_revert = subject.to_lowercase().contains("revert");
        } else if let [_, mode, _, id, _] = Vec::from_iter(text.split_whitespace())[..]
            && fields.next().map(command::path).as_deref() == Some(path)
        {
            revisions.push(Revision {
                version: tree::version(mode, id),
                merged: merged.take(),
                is_revert,
            });
        }
    }
    Ok(revisions)
}

/// Whether one of those versions has the edit.
pub fn ever_had(git: &Git, tip: &str, known: &[&str], edit: &Edit) -> Result<bool> {
    for revision in revisions(git, tip, known, &edit.path)? {
        if git.has_edit(&revision.version, edit)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The files that the latest commits after `since` have changed, even if a later one has changed them back.
pub fn touched_paths(git: &Git, tip: &str, since: &str) -> Result<BTreeSet<PathBuf>> {
    let words = format!("{LOG} {MAX_COMMITS} --no-renames --format=");
    let edits = tree::parse_edits(&git.read(&words, &[&tip, &"--not", &since, &"--"])?)?;
    Ok(edits.into_iter().map(|edit| edit.path).collect())
}
