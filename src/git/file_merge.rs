//! Merges three versions of one file by their lines. The user's merge drivers do not apply, because a driver such as
//! `merge=ours` would make any edit look as if it had been merged already.

use anyhow::Result;
use git2::{FileFavor, MergeFileInput, MergeFileOptions};

use super::command::{self, Git};
use super::tree::{Edit, Entry, Version};

/// A larger file is compared only as a whole.
const MAX_BYTES: usize = 16 << 20;

pub struct MergedFile {
    /// It has our side of each conflict.
    pub version: Version,
    pub has_conflict: bool,
}

impl MergedFile {
    pub fn clean(self) -> Option<Version> {
        (!self.has_conflict).then_some(self.version)
    }
}

impl Git {
    /// Makes the edit from `base` to `theirs` in `ours`.
    pub fn merge_file(
        &self,
        base: &Version,
        ours: &Version,
        theirs: &Version,
    ) -> Result<MergedFile> {
        let (version, has_conflict) = match (trivial(base, ours, theirs), base, ours, theirs) {
            (Some(version), ..) => (version.clone(), false),
            (None, Some(base), Some(ours), Some(theirs)) => {
                let (entry, has_conflict) = self.merge_entries(base, ours, theirs)?;
                (Some(entry), has_conflict)
            }
            _ => (ours.clone(), true),
        };
        Ok(MergedFile {
            version,
            has_conflict,
        })
    }

    /// Whether merging the edit into this version would change nothing.
    pub fn has_edit(&self, version: &Version, edit: &Edit) -> Result<bool> {
        Ok(self
            .merge_file(&edit.from, version, &edit.to)?
            .clean()
            .as_ref()
            == Some(version))
    }

    /// Takes out of an edit what `version` plainly lacks, and returns the new `to`. The flag is false if some of the
    /// rest conflicts with `version`, so that we cannot tell whether it has that.
    pub fn without_missing(
        &self,
        from: &Version,
        to: &Version,
        version: &Version,
    ) -> Result<(Version, bool)> {
        let merged = self.merge_file(from, version, to)?;
        let part = self.merge_file(&merged.version, to, version)?.clean();
        let part = part.unwrap_or_else(|| from.clone());
        let is_decided = !merged.has_conflict || part == *from;
        Ok((part, is_decided))
    }

    fn merge_entries(&self, base: &Entry, ours: &Entry, theirs: &Entry) -> Result<(Entry, bool)> {
        let is_file = |entry: &&Entry| entry.mode.starts_with("100");
        let are_files = [base, ours, theirs].iter().all(is_file);
        let (Some(mode), true) = (trivial(&base.mode, &ours.mode, &theirs.mode), are_files) else {
            return Ok((ours.clone(), true));
        };
        let (id, has_conflict) = match trivial(&base.id, &ours.id, &theirs.id) {
            Some(id) => (id.clone(), false),
            None => self.merge_lines([&base.id, &ours.id, &theirs.id])?,
        };
        let mode = mode.clone();
        Ok((Entry { mode, id }, has_conflict))
    }

    fn merge_lines(&self, ids: [&String; 3]) -> Result<(String, bool)> {
        let [Some(base), Some(ours), Some(theirs)] = ids.map(|id| self.text_of(id)) else {
            return Ok((ids[1].clone(), true));
        };
        // Unlike the rest of git2, `merge_file` does not initialise libgit2. Setting this default does.
        git2::opts::strict_hash_verification(true);
        let [base, ours_input, theirs] = [&base, &ours, &theirs].map(|content| {
            let mut input = MergeFileInput::new();
            input.content(content);
            input
        });
        let has_conflict = !git2::merge_file(&base, &ours_input, &theirs, None)?.is_automergeable();
        let mut options = MergeFileOptions::new();
        options.favor(FileFavor::Ours);
        let merged = git2::merge_file(&base, &ours_input, &theirs, Some(&mut options))?;
        if merged.content() == ours {
            return Ok((ids[1].clone(), has_conflict));
        }
        let stored = self.output("hash-object -w --no-filters --stdin", &[], merged.content())?;
        Ok((command::text(&stored.expect(&[0])?), has_conflict))
    }

    /// `None` for a blob that is binary, too large or no longer stored.
    pub fn text_of(&self, id: &str) -> Option<Vec<u8>> {
        let size: usize = self.read_text("cat-file -s", &[&id]).ok()?.parse().ok()?;
        let content = (size <= MAX_BYTES).then(|| self.read("cat-file blob", &[&id]))?;
        content.ok().filter(|content| !content.contains(&0))
    }
}

/// The result, unless both sides have made different changes.
fn trivial<'a, T: PartialEq>(base: &'a T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base {
        Some(theirs)
    } else {
        (theirs == base || theirs == ours).then_some(ours)
    }
}
