//! Keeps the user's uncommitted files out of what lands or is pushed, however they have come onto a branch.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Current;
use super::inheritance::{Layer, UsersFiles};
use super::landing::{Cause, Reason};
use crate::git::command::each;
use crate::git::scratch::Merged;
use crate::git::working_files::SUBJECT;
use crate::git::{Checkout, Git, names};

impl UsersFiles {
    /// Our commits of the user's files that `tip` has and `known` lack, newest first. A rebase keeps their `at`.
    pub(super) fn find(git: &Git, tip: &str, known: &[String]) -> Result<Vec<Self>> {
        let words =
            "rev-list --no-merges --no-commit-header --fixed-strings --format=%H%x20%P%x20%at";
        let options = [
            format!("--grep={SUBJECT}"),
            format!("--author={}", crate::NAME),
        ];
        let first = [tip, "--not"];
        let values = [each(&options), each(&first), each(known), each(&["--"])].concat();
        let read = |line: &str| {
            let [commit, head, seconds] = Vec::from_iter(line.split(' '))[..] else {
                return None;
            };
            Some(Self {
                head: head.into(),
                commit: commit.into(),
                at: seconds.parse::<u64>().ok()? * 1_000,
            })
        };
        Ok(git
            .read_text(words, &values)?
            .lines()
            .filter_map(read)
            .collect())
    }

    /// The files that a branch from this commit has, such as one that starts from a copy of an agent's branch.
    pub(super) fn in_base(start: &str, checkout: &Checkout) -> Result<Option<Self>> {
        let known = checkout.commits(&["HEAD"])?;
        Ok(Self::find(&checkout.git(), start, &known)?
            .into_iter()
            .next())
    }
}

impl Current {
    pub(super) fn users_layer(&self) -> Option<Layer> {
        self.inheritance.as_ref()?.users_files.as_ref()?.layer()
    }

    /// Fails if the agent has merged another agent's branch with git. The files of the user's that came with it
    /// cannot be told from its work. The commits of `public` are in the user's history already.
    pub(super) fn check_has_no_other_users_files(&self, public: &[String]) -> Result<()> {
        let git = self.git();
        let mut found = UsersFiles::find(&git, self.tip(), public)?;
        if let (Some(layer), false) = (&self.layer, found.is_empty()) {
            let own = UsersFiles::find(&git, &layer.commit, public)?;
            found.retain(|other| own.iter().all(|own| own.at != other.at));
        }
        ensure!(
            found.is_empty(),
            "the agent has merged a branch that has your uncommitted files, in the commit {:.7}. Have it undo that merge, or start an agent after both",
            found[0].commit
        );
        Ok(())
    }

    /// Fails if a conflict comes from a file that the agent got from the user, and that is still uncommitted in `checkout`.
    pub(super) fn check_needs_no_users_files(
        &self,
        conflicts: &[PathBuf],
        checkout: &Checkout,
    ) -> Result<()> {
        let Some(users) = self.users_layer() else {
            return Ok(());
        };
        let inherited = self.git().changed_paths(&users.on[0], &users.commit)?;
        let uncommitted = checkout.status()?;
        let in_work = self.git().entries(self.work(), inherited.keys())?;
        // Git names the new path of a file that the agent has renamed.
        let is_needed = |(path, is_new): &(&PathBuf, &bool)| {
            (conflicts.contains(path) || (**is_new && !in_work.contains_key(*path)))
                && uncommitted
                    .iter()
                    .any(|entry| path.starts_with(&entry.path))
        };
        let needed = names(inherited.iter().filter(is_needed).map(|(path, _)| path));
        ensure!(
            needed.is_empty(),
            Reason::new(
                Cause::UsersFiles,
                format!(
                    "the work builds on your uncommitted changes in {}. Commit those first, leave them out with x in the review, or apply the work to your files",
                    needed.join(", ")
                )
            )
        );
        Ok(())
    }

    /// Whether `tree` adds a copy of one of the user's files to `base`, such as a backup that the agent has made.
    pub(super) fn has_copy_of_users_file(&self, base: &str, tree: &str) -> Result<bool> {
        let (Some(users), git) = (self.users_layer(), self.git()) else {
            return Ok(false);
        };
        let contents = |from: &str, to: &str| {
            let files = git.edits(from, to)?.into_iter().filter_map(|edit| edit.to);
            anyhow::Ok(BTreeSet::from_iter(files.map(|file| file.id)))
        };
        Ok(!contents(&users.on[0], &users.commit)?.is_disjoint(&contents(base, tree)?))
    }

    /// `merged` has the change from `base` to `work` in `onto`. A merge driver such as `union` would have taken the
    /// user's lines along, so their files are merged again without one.
    pub(super) fn without_users_lines(
        &self,
        git: &Git,
        merged: Merged,
        [base, onto, work]: [&str; 3],
    ) -> Result<Merged> {
        let (Some(users), None) = (self.users_layer(), &merged.conflicts) else {
            return Ok(merged);
        };
        let inherited = git.edits(&users.on[0], &users.commit)?;
        let mut edits = git.edits(base, work)?;
        edits.retain(|edit| edit.from.is_some() && edit.to.is_some());
        edits.retain(|edit| inherited.iter().any(|users| users.path == edit.path));
        let in_onto = git.entries(onto, edits.iter().map(|edit| &edit.path))?;
        let (mut files, mut conflicts) = (Vec::new(), Vec::new());
        for (edit, users) in edits.iter().flat_map(|edit| {
            let users = inherited.iter().find(|users| users.path == edit.path);
            users.map(|users| (edit, users))
        }) {
            let ours = in_onto.get(&edit.path).cloned();
            if ours.is_some() && !git.has_edit(&ours, users)? {
                match git.merge_file(&edit.from, &ours, &edit.to)?.clean() {
                    Some(version) => files.push((edit.path.clone(), version)),
                    None => conflicts.push(edit.path.clone()),
                }
            }
        }
        Ok(Merged {
            tree: git.edit_tree(Some(&merged.tree), &files)?,
            conflicts: (!conflicts.is_empty()).then_some(conflicts),
        })
    }
}
