//! Our side of moving commits and files between a checkout and the place where an agent's tools run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::command::{self, Git, each, names};
use super::guard::Guard;
use super::scratch::{Merged, Objects, Scratch};
use super::tree::GITLINK_MODE;
use super::{Checkout, include, settings};
use crate::agents::figures::short_list;

const KEPT: &str = "refs/pi-agents/kept";
/// Each worktree has its own. Their names label the conflict markers.
const YOURS: &str = "refs/worktree/yours";
const AGENTS: &str = "refs/worktree/agent";
const OWN_WORK: &str = "refs/worktree/own-work";
const NEWER_WORK: &str = "refs/worktree/newer-work";
const UNFINISHED: &str = "pi-agents-unfinished";

pub struct Exchange {
    pub checkout: Checkout,
    /// The branch that was checked out at the start.
    pub branch: Option<String>,
    git: Git,
}

/// A checkout's files and its branch at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// A commit of `tree` on top of `head`, which is on no branch.
    pub commit: String,
    pub tree: String,
    pub head: String,
}

/// Text from another place is used as a git argument only after this check.
pub fn object_id(text: &str) -> Result<String> {
    let is_id = command::is_object_id(text.as_bytes());
    ensure!(is_id, "{text:.80?} is not a git object id");
    Ok(text.into())
}

/// Fails if the files that have come back from a sandbox or host are not fit to land.
pub fn check_finished(checkout: &Checkout) -> Result<()> {
    let operation = fs::read_to_string(checkout.git_dir.join(UNFINISHED)).unwrap_or_default();
    ensure!(
        operation.is_empty(),
        "the agent is in the middle of a {operation}. Have it finish that first"
    );
    let sides = [
        (YOURS, "your edits conflict with the agent's"),
        (
            OWN_WORK,
            "the agent has yet to resolve the conflicts of its update",
        ),
    ];
    let used = checkout
        .git()
        .refs(&sides.map(|(name, _)| name.to_owned()))?;
    for (name, what) in sides.iter().filter(|(name, _)| used.contains_key(*name)) {
        let words = "grep --untracked --no-recurse-submodules --no-textconv --basic-regexp -lz -e";
        let found = (checkout.git()).output(words, &[&format!("^<<<<<<<* {name}")], &[])?;
        let found = found.expect(&[0, 1])?;
        let files = Vec::from_iter(command::fields(&found).map(command::path));
        ensure!(
            files.is_empty(),
            "{what} in {}. Resolve the conflict markers first",
            short_list(&names(&files))
        );
    }
    Ok(())
}

/// Merges newer work into an agent's files. Until the markers of a conflict are gone, [`check_finished`] fails.
pub fn merge_with_markers(git: &Git, base: &str, own: &str, newer: &str) -> Result<Merged> {
    merge_as(git, base, [(OWN_WORK, own), (NEWER_WORK, newer)])
}

fn merge_as(git: &Git, base: &str, sides: [(&str, &str); 2]) -> Result<Merged> {
    let base = git.helper_commit(base, &[])?;
    for (name, tree) in sides {
        git.run("update-ref", &[&name, &git.helper_commit(tree, &[&base])?])?;
    }
    git.merge_tree(sides[0].0, sides[1].0)
}

impl Exchange {
    pub fn new(checkout: Checkout, guard: Guard) -> Result<Self> {
        Ok(Self {
            git: checkout.git().guarded(Some(guard)),
            branch: checkout.branch()?,
            checkout,
        })
    }

    pub fn tip(&self) -> Result<Option<String>> {
        let tip = |branch: &String| self.checkout.branch_tip(branch);
        Ok(self.branch.as_ref().map(tip).transpose()?.flatten())
    }

    /// The objects that `wanted` needs and `known` lacks.
    pub fn pack(&self, wanted: &[String], known: &[String]) -> Result<File> {
        let known = known.iter().map(|id| format!("^{id}\n"));
        let list = String::from_iter(wanted.iter().map(|id| format!("{id}\n")).chain(known));
        let words = "pack-objects --revs --thin --stdout --quiet --delta-base-offset --missing=allow-promisor";
        self.git.output_file(words, list.as_bytes())
    }

    pub fn receive(&self, pack: &[u8]) -> Result<()> {
        let unpacked = self.git.output("unpack-objects -q --strict", &[], pack)?;
        unpacked.expect(&[0]).map(drop)
    }

    /// Moves the branch and its index, and changes no file. Returns false if the branch is no longer at `from`.
    pub fn move_branch(&self, from: &str, to: &str) -> Result<bool> {
        let (Some(branch), Some(tip)) = (&self.branch, self.tip()?) else {
            return Ok(false);
        };
        if tip != from && tip != to {
            return Ok(false);
        }
        // The index comes first, so that a locked one leaves the branch where it was.
        if self.checkout.branch()? == self.branch {
            let changed = self.git.changed_paths(from, to)?;
            (self.git).on_paths(&format!("reset --quiet --no-refresh {to}"), changed.keys())?;
        }
        let (name, reason) = (format!("refs/heads/{branch}"), "commits of an agent");
        (self.git).run("update-ref -m", &[&reason, &name, &to, &tip])?;
        Ok(true)
    }

    /// Fails if the new commits add a submodule, or change one of these paths. What comes from the user's branches or from
    /// a remote may change them.
    pub fn check_commits(&self, from: &str, to: &str, protected: &[PathBuf]) -> Result<()> {
        let words = "diff-tree -r --raw --no-renames --ignore-submodules=none";
        for line in self.git.run(words, &[&from, &to])?.lines() {
            let modes = Vec::from_iter(line.trim_start_matches(':').split(' ').take(2));
            if modes.get(1) == Some(&GITLINK_MODE) && modes[0] != GITLINK_MODE {
                bail!(
                    "they add the submodule {}",
                    line.split('\t').nth(1).unwrap_or("")
                );
            }
        }
        let words =
            "log --format= --name-only --no-renames --no-show-signature -z -c --full-history";
        let paths = Vec::from_iter(protected.iter().map(|path| command::literal(path)));
        let range = [to, "--not", from, "--branches", "--remotes", "--"];
        let listing = (self.git).bytes(words, &[each(&range), each(&paths)].concat())?;
        let changed = command::fields(&listing).filter(|path| !path.trim_ascii().is_empty());
        let changed = names(&Vec::from_iter(changed.map(command::path)));
        ensure!(changed.is_empty(), "they change {}", short_list(&changed));
        Ok(())
    }

    /// The protected paths that differ between two commits.
    pub fn changed_among(
        &self,
        from: &str,
        to: &str,
        protected: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        let mut changed = Vec::from_iter(self.git.changed_paths(from, to)?.into_keys());
        changed.retain(|path| protected.iter().any(|top| path.starts_with(top)));
        Ok(changed)
    }

    /// Makes the changes of these commits in paths that the sandbox could not write. A protected file is written in
    /// place and a protected folder stays, because replacing either would end the mount that protects it.
    pub fn update_protected(
        &self,
        from: &str,
        to: &str,
        mut changed: Vec<PathBuf>,
        protected: &[PathBuf],
    ) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        self.apply_to(&changed, "--check", from, to)?;
        let root = &self.checkout.root;
        let mut contents = Vec::new();
        changed.retain(|path| {
            let found = root.join(path).symlink_metadata();
            let is_mounted = protected.contains(path) && found.is_ok_and(|found| found.is_file());
            if is_mounted && let Ok(content) = self.checkout.file_in(to, path) {
                contents.push((path.clone(), content));
                return false;
            }
            true
        });
        // Git removes a folder that has become empty.
        let folders = protected.iter().map(|path| root.join(path));
        let _fillers = Vec::from_iter(folders.flat_map(tempfile::NamedTempFile::new_in));
        if !changed.is_empty() {
            self.apply_to(&changed, "--apply", from, to)?;
        }
        for (file, content) in contents {
            fs::write(root.join(file), content)?;
        }
        Ok(())
    }

    /// The paths that the new commits change and that the user has a filter for.
    pub fn filtered_paths(&self, from: &str, to: &str) -> Result<Vec<String>> {
        let drivers = settings::drivers(&self.git)?;
        let filters = settings::filter_names(&drivers);
        if filters.is_empty() {
            return Ok(Vec::new());
        }
        let words =
            "log --format= --name-only --no-renames --no-show-signature -z -c --diff-filter=d";
        let range = [to, "--not", from, "--branches", "--remotes", "--"];
        let changed = self.git.bytes(words, &each(&range))?;
        let listing = self
            .git
            .output("check-attr -z --stdin filter", &[], &changed)?;
        let listing = listing.expect(&[0])?;
        let fields = Vec::from_iter(command::fields(&listing).map(command::text));
        let filtered = fields
            .chunks_exact(3)
            .filter(|entry| filters.contains(&&*entry[2]));
        Ok(BTreeSet::from_iter(filtered.map(|entry| entry[0].clone()))
            .into_iter()
            .collect())
    }

    /// Stages those of these files that git ignores, as `git add --force` has done in the agent's place. Otherwise they
    /// would not count as work.
    pub fn track_ignored(&self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        let is_own_file = |path: &PathBuf| {
            let full = self.checkout.root.join(path);
            let folder = full.parent().and_then(|folder| folder.canonicalize().ok());
            path.components()
                .all(|part| matches!(part, Component::Normal(_)))
                && folder.as_deref() == full.parent()
                && full.symlink_metadata().is_ok_and(|found| !found.is_dir())
        };
        let paths = Vec::from_iter(paths.filter(is_own_file));
        if paths.is_empty() {
            return Ok(());
        }
        let ignored = include::ignored(&self.git, paths.into_iter())?;
        self.git.on_paths("add --force --sparse", &ignored)
    }

    /// The paths that are new in the second tree.
    pub fn added_paths(
        &self,
        from: &str,
        to: &str,
    ) -> Result<impl Iterator<Item = PathBuf> + use<>> {
        let changed = self.git.changed_paths(from, to)?.into_iter();
        Ok(changed.filter_map(|(path, is_new)| is_new.then_some(path)))
    }

    /// Gives a commit a ref of its own, and returns the name of that.
    pub fn keep(&self, commit: &str) -> Result<String> {
        let name = format!("{KEPT}/{commit:.10}");
        self.git.run("update-ref", &[&name, &commit])?;
        Ok(name)
    }

    /// Puts a stash at the top of the user's list.
    pub fn add_stash(&self, commit: &str) -> Result<()> {
        let subject = (self.git).run("log -1 --no-show-signature --format=%s", &[&commit])?;
        let message = format!("--message={subject}");
        (self.git)
            .run("stash store", &[&message, &commit])
            .map(drop)
    }

    /// Whether a branch, a tag or a ref of ours has this commit.
    pub fn is_kept(&self, commit: &str) -> Result<bool> {
        // A change's own refs move on with each run.
        let words = "for-each-ref --format=%(refname) --contains";
        let holders = self.git.run(words, &[&commit])?;
        Ok((holders.lines()).any(|name| !name.starts_with("refs/pi-agents/changes/")))
    }

    pub fn tree(&self) -> Result<String> {
        let snapshot = Scratch::new(&self.checkout, Objects::Repository)?.snapshot(None)?;
        snapshot.complete_tree().map(String::from)
    }

    pub fn snapshot(&self, tree: String, head: String) -> Result<Snapshot> {
        let commit = self.git.helper_commit(&tree, &[&head])?;
        Ok(Snapshot { commit, tree, head })
    }

    /// Changes the files as from one tree to another, or changes none. It fails if one of them has been edited here,
    /// because the patch has whole files as its context.
    pub fn apply(&self, from: &str, to: &str) -> Result<()> {
        self.apply_to(&[], "--apply", from, to)
    }

    /// With no paths, this takes all. `action` is `--apply` or `--check`.
    fn apply_to(&self, paths: &[PathBuf], action: &str, from: &str, to: &str) -> Result<()> {
        let words = "diff-tree -r -p --binary --no-renames --ignore-submodules --unified=1000000";
        let paths = Vec::from_iter(paths.iter().map(|path| command::literal(path)));
        let patch = (self.git).bytes(words, &[each(&[from, to, "--"]), each(&paths)].concat())?;
        if patch.is_empty() {
            return Ok(());
        }
        let words = "apply --whitespace=nowarn --no-ignore-whitespace";
        let applied = self.git.output(words, &[&action], &patch)?;
        applied.expect(&[0]).map(drop)
    }

    pub fn merge(&self, base: &str, ours: &str, theirs: &str) -> Result<Merged> {
        merge_as(&self.git, base, [(YOURS, ours), (AGENTS, theirs)])
    }

    /// These branches, and the remote branches that they track.
    pub fn with_tracked(&self, names: &[String]) -> Result<BTreeSet<String>> {
        let mut all = BTreeSet::from_iter(names.iter().cloned());
        if !names.is_empty() {
            let tracked = (self.git).run("for-each-ref --format=%(upstream)", &each(names))?;
            let remote = tracked
                .lines()
                .filter(|name| name.starts_with("refs/remotes/"));
            all.extend(remote.map(String::from));
        }
        Ok(all)
    }

    /// Records the rebase or merge that is unfinished in the agent's place. Returns whether that is a change.
    pub fn set_unfinished(&self, operation: Option<&str>) -> Result<bool> {
        let file = self.checkout.git_dir.join(UNFINISHED);
        let operation = operation.unwrap_or_default();
        let is_change = fs::read_to_string(&file).unwrap_or_default() != operation;
        if is_change {
            fs::write(file, operation)?;
        }
        Ok(is_change)
    }

    /// Each ref has a log, so that an earlier snapshot can still be found.
    pub fn remember(&self, name: &str, snapshot: &Snapshot) -> Result<()> {
        (self.git.clone().anonymous())
            .run("update-ref --create-reflog", &[&name, &snapshot.commit])
            .map(drop)
    }

    pub fn recall(&self, name: &str) -> Result<Option<Snapshot>> {
        let Some(commit) = self.checkout.commit(name)? else {
            return Ok(None);
        };
        let part = |suffix: &str| self.git.run("rev-parse", &[&format!("{commit}{suffix}")]);
        let (tree, head) = (part("^{tree}")?, part("^")?);
        Ok(Some(Snapshot { commit, tree, head }))
    }

    pub fn forget(&self, name: &str) -> Result<()> {
        self.git.run("update-ref -d", &[&name]).map(drop)
    }

    /// The tree and the pack of the ignored files that `.worktreeinclude` in the user's checkout names. They are not
    /// stored in the repository, because they often hold secrets.
    pub fn pack_included(&self, users: &Path) -> Result<Option<(String, File)>> {
        let files = include::copied(users, &self.checkout.root)?;
        if files.is_empty() {
            return Ok(None);
        }
        let scratch = Scratch::new(&self.checkout, Objects::Temporary)?;
        let git = scratch.git();
        git.run("read-tree --empty", &[])?;
        git.on_paths("add --force --sparse", &files)?;
        let tree = git.run("write-tree", &[])?;
        let pack = git.output_file(
            "pack-objects --revs --stdout --quiet",
            format!("{tree}\n").as_bytes(),
        )?;
        Ok(Some((tree, pack)))
    }
}
