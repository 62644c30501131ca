//! Our side of moving commits and files between a checkout and the place where an agent's tools run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::command::{self, Git, each, names};
use super::guard::Guard;
use super::scratch::{Merged, Scratch};
use super::{Checkout, include, plan, snapshot};
use crate::agents::figures::short_list;
use crate::platform::dirs;

const KEPT: &str = "refs/pi-agents/kept";
/// Each worktree has its own. Their names label the conflict markers.
const YOURS: &str = "refs/worktree/yours";
const AGENTS: &str = "refs/worktree/agent";
const UNFINISHED: &str = "pi-agents-unfinished";
const GITLINK_MODE: &str = "160000";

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
    let is_id = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(is_id, "{text:.80?} is not a git object id");
    Ok(text.into())
}

/// Fails if the files that have come back from a sandbox or host are not fit to land.
pub(super) fn check_finished(checkout: &Checkout) -> Result<()> {
    let operation = fs::read_to_string(checkout.git_dir.join(UNFINISHED)).unwrap_or_default();
    ensure!(
        operation.is_empty(),
        "the agent is in the middle of a {operation}. Have it finish that first"
    );
    if checkout.commit(YOURS)?.is_some() {
        let words = "grep --untracked --no-recurse-submodules --no-textconv --basic-regexp -lz -e";
        let found = (checkout.git()).output(words, &[&format!("^<<<<<<<* {YOURS}")], &[])?;
        let found = found.expect(&[0, 1])?;
        let files = Vec::from_iter(command::fields(&found).map(command::path));
        ensure!(
            files.is_empty(),
            "your edits conflict with the agent's in {}. Resolve the conflict markers first",
            short_list(&names(&files))
        );
    }
    Ok(())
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
            let changed = plan::changed_paths(&self.git, from, to)?;
            (self.git).on_paths(&format!("reset --quiet --no-refresh {to}"), changed.keys())?;
        }
        let (name, reason) = (format!("refs/heads/{branch}"), "commits of an agent");
        (self.git).run("update-ref -m", &[&reason, &name, &to, &tip])?;
        Ok(true)
    }

    /// Fails if the new commits add a submodule, or change one of these paths.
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

    /// Gives a commit a ref of its own, and returns the name of that.
    pub fn keep(&self, commit: &str) -> Result<String> {
        let name = format!("{KEPT}/{commit:.10}");
        self.git.run("update-ref", &[&name, &commit])?;
        Ok(name)
    }

    /// Whether a branch, a tag or a ref of ours has this commit.
    pub fn is_kept(&self, commit: &str) -> Result<bool> {
        let holder = self
            .git
            .run("for-each-ref --count=1 --contains", &[&commit])?;
        Ok(!holder.is_empty())
    }

    pub fn tree(&self) -> Result<String> {
        snapshot::store(&self.checkout)
    }

    pub fn snapshot(&self, tree: String, head: String) -> Result<Snapshot> {
        let commit = self.git.helper_commit(&tree, &[&head])?;
        Ok(Snapshot { commit, tree, head })
    }

    /// Changes the files as from one tree to another, or changes none. It fails if one of them has been edited here,
    /// because the patch has whole files as its context.
    pub fn apply(&self, from: &str, to: &str) -> Result<()> {
        let words = "diff-tree -r -p --binary --no-renames --ignore-submodules --unified=1000000";
        let patch = self.git.bytes(words, &[&from, &to])?;
        if patch.is_empty() {
            return Ok(());
        }
        let words = "apply --whitespace=nowarn --no-ignore-whitespace";
        self.git.output(words, &[], &patch)?.expect(&[0]).map(drop)
    }

    pub fn merge(&self, base: &str, ours: &str, theirs: &str) -> Result<Merged> {
        let base = self.git.helper_commit(base, &[])?;
        for (name, tree) in [(YOURS, ours), (AGENTS, theirs)] {
            let commit = self.git.helper_commit(tree, &[&base])?;
            self.git.run("update-ref", &[&name, &commit])?;
        }
        self.git.merge_tree(YOURS, AGENTS)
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
        let (file, operation) = (
            self.checkout.git_dir.join(UNFINISHED),
            operation.unwrap_or_default(),
        );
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
        let scratch = Scratch::new(&self.checkout)?;
        let git = scratch.git(&self.checkout);
        git.run("read-tree --empty", &[])?;
        git.on_paths("add --force --sparse", &files)?;
        let tree = git.run("write-tree", &[])?;
        let pack = git.output_file(
            "pack-objects --revs --stdout --quiet",
            format!("{tree}\n").as_bytes(),
        )?;
        Ok(Some((tree, pack)))
    }

    /// Empty if it is not set.
    pub fn setting(&self, key: &str) -> String {
        self.git.run("config --get", &[&key]).unwrap_or_default()
    }

    /// The ignore rules that are in no tracked file.
    pub fn private_excludes(&self) -> String {
        let configured = self
            .git
            .run("config --get --type=path core.excludesFile", &[]);
        let global = configured.map_or_else(|_| dirs::config().join("git/ignore"), PathBuf::from);
        let files = [global, self.checkout.common_dir.join("info/exclude")];
        (files.map(|file| fs::read(file).unwrap_or_default()))
            .map(|rules| String::from_utf8_lossy(&rules).into_owned())
            .join("\n")
    }

    /// The folder of the hooks and the config files, wherever they are.
    pub fn sources_of_commands(checkout: &Checkout) -> Result<(PathBuf, Vec<PathBuf>)> {
        let git = checkout.git().unguarded();
        let hooks = git.run("rev-parse --git-path hooks", &[])?;
        let listing = git.bytes("config -z --list --show-origin --name-only", &[])?;
        let files = command::fields(&listing).filter_map(|field| field.strip_prefix(b"file:"));
        let mut files = Vec::from_iter(files.map(|file| checkout.root.join(command::path(file))));
        files.dedup();
        Ok((checkout.root.join(hooks), files))
    }
}
