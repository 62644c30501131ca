//! Runs simple git queries on a checkout or a bare repository.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::command::{self, Failure, Git, each};
use super::known_checkouts;

#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    /// The top of the working tree. Without a working tree, it is the git directory.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// The git directory that all worktrees of the repository share. It identifies the repository.
    pub common_dir: PathBuf,
}

impl Checkout {
    /// The checkout that contains `dir`.
    pub fn find(dir: &Path) -> Result<Self> {
        known_checkouts::find(dir, || Self::ask_git(dir))
    }

    fn ask_git(dir: &Path) -> Result<Self> {
        let words = "rev-parse --path-format=absolute --git-dir --git-common-dir --is-inside-work-tree --show-cdup";
        let output = match Git::at(dir).bytes(words, &[]) {
            Ok(output) => output,
            Err(error) => match error.downcast::<Failure>()? {
                _ if !dir.ancestors().any(|dir| dir.join(".git").exists())
                    && !dir.join("HEAD").exists() =>
                {
                    bail!("{} is not in a git repository", dir.display())
                }
                Failure { reason, .. } => bail!(
                    "git cannot open the repository at {}: {reason}",
                    dir.display()
                ),
            },
        };
        let lines: Vec<&[u8]> = output.split(|&byte| byte == b'\n').collect();
        let [git_dir, common_dir, inside, up, ..] = lines[..] else {
            bail!("git rev-parse gave no answer")
        };
        let real = |path: PathBuf| {
            path.canonicalize()
                .with_context(|| format!("cannot open {}", path.display()))
        };
        let root = if inside == b"true" {
            dir.join(command::path(up))
        } else {
            command::path(git_dir)
        };
        Ok(Self {
            root: real(root)?,
            git_dir: real(command::path(git_dir))?,
            common_dir: real(command::path(common_dir))?,
        })
    }

    pub fn git(&self) -> Git {
        Git::of(self)
    }

    pub fn is_bare(&self) -> bool {
        self.root == self.git_dir
    }

    /// The path of `dir` relative to the root of this checkout.
    pub fn subfolder<'a>(&self, dir: &'a Path) -> &'a Path {
        dir.strip_prefix(&self.root).unwrap_or(Path::new(""))
    }

    /// The folder of the repository's main checkout, or the repository itself if it is bare.
    pub fn main_root(&self) -> Result<PathBuf> {
        if self.git_dir == self.common_dir {
            return Ok(self.root.clone());
        }
        let listing = self.git().bytes("worktree list --porcelain -z", &[])?;
        let first = command::fields(&listing).find_map(|field| field.strip_prefix(b"worktree "));
        let listed = command::path(first.context("git lists no worktree")?);
        // For a submodule, git lists the git directory, so ask git there for the working tree.
        let top = Git::at(&listed).bytes("rev-parse --show-toplevel", &[]);
        Ok(top
            .map_or(listed, |top| command::path(top.trim_ascii_end()))
            .canonicalize()?)
    }

    /// The checked-out branch. `None` when HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.git().head_ref(&self.git_dir)?;
        Ok(name.strip_prefix("refs/heads/").map(String::from))
    }

    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        Ok(self.commits(&[name])?.pop())
    }

    /// Resolves names to commit ids. Names that do not resolve are left out.
    pub fn commits(&self, names: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let input: String = names
            .iter()
            .map(|name| format!("{}^{{commit}}\n", name.as_ref()))
            .collect();
        let output = self
            .git()
            .output(
                "cat-file --batch-check=%(objectname)",
                &[],
                input.as_bytes(),
            )?
            .expect(&[0])?;
        Ok(command::text(&output)
            .lines()
            .filter(|line| !line.contains(' '))
            .map(String::from)
            .collect())
    }

    /// The content of a file as this commit stores it.
    pub fn file_in(&self, commit: &str, path: &Path) -> Result<Vec<u8>> {
        let mut name = std::ffi::OsString::from(format!("{commit}:"));
        name.push(path);
        self.git().bytes("cat-file blob", &[&name])
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<String>> {
        self.commit(&format!("refs/heads/{branch}"))
    }

    pub fn is_ancestor(&self, ancestor: &str, of: &str) -> Result<bool> {
        self.git().is_ancestor(ancestor, of)
    }

    /// The newest commits that `commit` shares with any of `others`.
    pub fn merge_bases(&self, commit: &str, others: &[String]) -> Result<Vec<String>> {
        (self.git()).merge_base(&[each(&["--all", commit]), each(others)].concat())
    }

    /// The short id and subject of each commit that is reachable from `wanted` but not from
    /// `known`, newest first.
    pub fn log(&self, wanted: &[String], known: &[String]) -> Result<Vec<String>> {
        let words = "rev-list --max-count=1000 --no-commit-header --format=%h%x20%s";
        let range = [&each(wanted)[..], &[&"--not"], &each(known), &[&"--"]].concat();
        Ok(self
            .git()
            .run(words, &range)?
            .lines()
            .map(String::from)
            .collect())
    }

    /// How many commits `to` has that `from` lacks.
    pub fn commits_between(&self, from: &str, to: &str) -> Result<usize> {
        Ok(self
            .git()
            .run("rev-list --count", &[&format!("{from}..{to}"), &"--"])?
            .parse()?)
    }

    /// The operation that git has begun here and not finished.
    pub fn unfinished(&self) -> Result<Option<&'static str>> {
        let files = [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("BISECT_LOG", "bisect"),
        ];
        if let Some((_, operation)) = files
            .into_iter()
            .find(|(file, _)| self.git_dir.join(file).exists())
        {
            return Ok(Some(operation));
        }
        let heads = [
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        if self.commits(&heads.map(|(head, _)| head))?.is_empty() {
            return Ok(None);
        }
        for (head, operation) in heads {
            if self.commit(head)?.is_some() {
                return Ok(Some(operation));
            }
        }
        Ok(None)
    }

    /// The checked-out branch, or the one that a rebase or bisect will return to.
    pub fn working_branch(&self) -> Result<Option<String>> {
        let interrupted = || {
            let files = [
                "rebase-merge/head-name",
                "rebase-apply/head-name",
                "BISECT_START",
            ];
            let name = files
                .into_iter()
                .find_map(|file| fs::read_to_string(self.git_dir.join(file)).ok())?;
            Some(name.trim().trim_start_matches("refs/heads/").to_owned())
        };
        Ok(self.branch()?.or_else(interrupted))
    }
}
