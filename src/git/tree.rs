//! Compares and edits git trees file by file.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::command::{self, Git, each};

const DIFF_TREE: &str = "diff-tree -r -z --raw --no-renames --ignore-submodules=none";
const MISSING_MODE: &str = "000000";
pub(super) const GITLINK_MODE: &str = "160000";
/// A command line has room for this many paths.
const PATHS_AT_ONCE: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

/// `None` if there is no such file.
pub type Version = Option<Entry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub path: PathBuf,
    pub from: Version,
    pub to: Version,
}

impl Edit {
    pub fn is_of_submodule(&self) -> bool {
        (self.from.iter().chain(&self.to)).any(|entry| entry.mode == GITLINK_MODE)
    }

    pub fn adds_submodule(&self) -> bool {
        self.from.is_none() && self.is_of_submodule()
    }
}

pub fn version(mode: &str, id: &str) -> Version {
    (mode != MISSING_MODE).then(|| Entry {
        mode: mode.into(),
        id: id.into(),
    })
}

/// Reads git's raw diff format, as `-z` prints it without renames.
pub fn parse_edits(listing: &[u8]) -> Result<Vec<Edit>> {
    let fields = Vec::from_iter(command::fields(listing));
    let parse = |pair: &[&[u8]]| {
        let header = command::text(pair[0]);
        let words = Vec::from_iter(header.trim().strip_prefix(':')?.split(' '));
        let [from_mode, to_mode, from, to, ..] = words[..] else {
            return None;
        };
        Some(Edit {
            path: command::path(pair.get(1)?),
            from: version(from_mode, from),
            to: version(to_mode, to),
        })
    };
    let edits: Option<_> = fields.chunks(2).map(parse).collect();
    edits.context("a list of changed files cannot be read")
}

/// The format that [`parse_edits`] reads.
pub fn print_edits(edits: &[Edit]) -> Vec<u8> {
    fn columns(version: &Version) -> (&str, &str) {
        (version.as_ref()).map_or((MISSING_MODE, "0"), |entry| (&entry.mode, &entry.id))
    }
    let mut listing = Vec::new();
    for edit in edits {
        let (from_mode, from) = columns(&edit.from);
        let (to_mode, to) = columns(&edit.to);
        listing.extend(format!(":{from_mode} {to_mode} {from} {to}\0").bytes());
        listing.extend([edit.path.as_os_str().as_bytes(), b"\0"].concat());
    }
    listing
}

impl Git {
    /// Changes the index and the files from one tree to another, and keeps uncommitted changes to
    /// other files.
    pub fn switch_tree(&self, from: &str, to: &str) -> Result<()> {
        // Without a refresh, a file with a new timestamp counts as edited. Exit code 1 only means
        // that some file really is edited.
        self.output("update-index --refresh", &[], &[])?
            .expect(&[0, 1])?;
        self.run("read-tree -m -u --no-recurse-submodules", &[&from, &to])
            .map(drop)
    }

    /// The object of each of these refs that exists, by its full name.
    pub fn refs<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<BTreeMap<String, String>> {
        let names = Vec::from_iter(names);
        let listing = self.run(
            "for-each-ref --format=%(refname)%20%(objectname)",
            &each(&names),
        )?;
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(name, id)| (name.into(), id.into())).collect())
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.read_text("rev-parse --verify", &[&format!("{commit}^{{tree}}")])
    }

    /// `from` and `to` are trees or commits.
    pub fn edits(&self, from: &str, to: &str) -> Result<Vec<Edit>> {
        if from == to {
            return Ok(Vec::new());
        }
        parse_edits(&self.read(DIFF_TREE, &[&from, &to])?)
    }

    /// What each of these commits has changed, in their order.
    pub fn edits_of_each<'a>(
        &self,
        commits: impl Iterator<Item = &'a String>,
    ) -> Result<Vec<Edit>> {
        let list = String::from_iter(commits.map(|commit| format!("{commit}\n")));
        let listing = self.output(DIFF_TREE, &[&"--stdin", &"--no-commit-id"], list.as_bytes())?;
        parse_edits(&listing.expect(&[0])?)
    }

    /// The paths that differ, and whether each is new.
    pub fn changed_paths(&self, from: &str, to: &str) -> Result<BTreeMap<PathBuf, bool>> {
        let edits = self.edits(from, to)?.into_iter();
        Ok(edits.map(|edit| (edit.path, edit.from.is_none())).collect())
    }

    /// The files that a tree has at these paths.
    pub fn entries<'a>(
        &self,
        tree: &str,
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<BTreeMap<PathBuf, Entry>> {
        let paths = Vec::from_iter(paths.into_iter().map(|path| command::literal(path)));
        let mut entries = BTreeMap::new();
        for some in paths.chunks(PATHS_AT_ONCE) {
            let listing = self.read(
                "ls-tree -z --full-tree",
                &[each(&[tree, "--"]), each(some)].concat(),
            )?;
            for record in command::fields(&listing) {
                let mut halves = record.splitn(2, |&byte| byte == b'\t');
                let header = command::text(halves.next().unwrap_or_default());
                if let [mode, "blob" | "commit", id] = Vec::from_iter(header.split(' '))[..] {
                    let path = command::path(halves.next().unwrap_or_default());
                    entries.extend(version(mode, id).map(|entry| (path, entry)));
                }
            }
        }
        Ok(entries)
    }

    /// Returns `base` with these files replaced. Without a base, the tree has only these files.
    pub fn edit_tree(&self, base: Option<&str>, files: &[(PathBuf, Version)]) -> Result<String> {
        if let (Some(base), []) = (base, files) {
            return self.tree_of(base);
        }
        let folder = tempfile::tempdir().context("cannot create a temporary index for git")?;
        let git = (self.clone().with_index(&folder.path().join("index")))
            .config("core.sparseCheckout=false")
            .config("core.fsmonitor=false");
        if let Some(base) = base {
            git.run("read-tree", &[&base])?;
        }
        // Removals come first, because a file may take the place of a folder.
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for (path, version) in files {
            let path = [path.as_os_str().as_bytes(), b"\0"].concat();
            match (version, base) {
                (Some(Entry { mode, id }), _) => {
                    added.extend([format!("{mode} {id}\t").into_bytes(), path].concat())
                }
                (None, Some(base)) => {
                    let no_id = "0".repeat(base.len());
                    removed.extend([format!("0 {no_id}\t").into_bytes(), path].concat())
                }
                (None, None) => {}
            }
        }
        let updated = git.output(
            "update-index -z --index-info",
            &[],
            &[removed, added].concat(),
        )?;
        updated.expect(&[0])?;
        git.run("write-tree --missing-ok", &[])
    }

    /// Makes a commit whose first parent has the old version of each file. Neither has any other file.
    pub fn commit_edits(&self, edits: &[Edit], more_parents: &[&String]) -> Result<String> {
        let (before, after) = self.trees_of(edits)?;
        let before = self.helper_commit(&before, &[])?;
        self.helper_commit(&after, &[&[&before], more_parents].concat())
    }

    /// The trees before and after these edits, with no other file.
    pub fn trees_of(&self, edits: &[Edit]) -> Result<(String, String)> {
        let tree = |side: fn(&Edit) -> &Version| {
            let files = edits
                .iter()
                .map(|edit| (edit.path.clone(), side(edit).clone()));
            self.edit_tree(None, &Vec::from_iter(files))
        };
        Ok((tree(|edit| &edit.from)?, tree(|edit| &edit.to)?))
    }
}
