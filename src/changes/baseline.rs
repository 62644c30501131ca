//! Finds the baseline: the files that the agent's work is compared with.
//!
//! It begins as the newest commits of the agent's branch that are somebody else's. History alone does not show a squash
//! or a revert, so the parts of the work that have landed are then looked up in the target, one file at a time. What
//! the target has is added to the baseline, and what it has lost again is taken out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use super::combining;
use super::history::{self, History};
use super::inheritance::Layer;
use super::publishing::merged::Merged;
use crate::git::tree::{Edit, Version};
use crate::git::{Checkout, Git};

/// The change as it was at its last stored snapshot.
#[derive(Clone)]
pub struct Earlier {
    pub baseline: String,
    pub work: String,
    /// The agent's last commit at that time.
    pub head: String,
}

/// Edits of the agent's that have reached the target or the agent's base.
#[derive(Clone)]
pub struct Landed {
    pub edits: Vec<Edit>,
    /// The agent's last commit, if all of its work up to there has landed with these edits.
    pub head: Option<String>,
    /// The agent's files have lost these edits without a commit that undoes them, as after `git stash` or `git reset`.
    /// They are then no part of the baseline, or the next landing would take them out of the target.
    pub is_dropped: bool,
    /// `None` until it is stored.
    pub commit: Option<String>,
}

impl Landed {
    pub fn new(edits: Vec<Edit>, head: Option<String>, is_dropped: bool) -> Option<Self> {
        let edits = Vec::from_iter(edits.into_iter().filter(|edit| edit.from != edit.to));
        (!edits.is_empty()).then_some(Self {
            edits,
            head,
            is_dropped,
            commit: None,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    /// It can read the temporary objects of the snapshot.
    pub git: &'a Git,
    pub repository: &'a Checkout,
    pub branch: &'a str,
    /// The commit that the agent started from.
    pub start: &'a str,
    /// The agent's HEAD, and any commit that it is merging.
    pub tips: &'a [String],
    /// The tree of the agent's latest files.
    pub work: &'a str,
    /// What the agent has started with, on top of real commits.
    pub inherited: Option<&'a Layer>,
    /// A pull request of its own that has been merged.
    pub merged: Option<&'a Merged>,
    pub earlier: Option<&'a Earlier>,
    /// Oldest first.
    pub landed: &'a [Landed],
}

pub struct Baseline {
    /// The newest commits of the agent's branch that are somebody else's, or have been merged.
    pub parents: Vec<String>,
    /// It descends from `parents`.
    pub commit: String,
    pub tree: String,
    /// Whether the target has any of the agent's work.
    pub has_landed_work: bool,
    /// The agent's commits that have landed in another form.
    pub landed_heads: Vec<String>,
    /// What the next comparison must be given as `landed`.
    pub landed: Vec<Landed>,
}

type Files = BTreeMap<PathBuf, Version>;

impl Comparison<'_> {
    /// The commits of `others` are not the agent's, even if it has merged them.
    pub fn baseline(&self, others: &[String], target: Option<&String>) -> Result<Baseline> {
        let git = self.git;
        let parents = self.parents(others)?;
        let plain = self.merged(&parents)?;
        let mut base = plain.clone();
        if let Some(layer) = self.inherited.filter(|_| !parents.is_empty()) {
            base = self.with_inherited(layer, &base, &parents)?;
        }
        if let Some(merged) = self.merged.filter(|_| !parents.is_empty()) {
            base = self.with_merged(merged, base, &plain, &parents)?;
        }
        let merged_work = self.merged.and_then(|merged| merged.up_to.as_ref());
        let mut landed = Vec::new();
        for part in self
            .landed
            .iter()
            .cloned()
            .chain(self.newly_landed(&base, target)?)
        {
            landed.extend(self.split_off_dropped(part, &parents)?);
        }

        let mut present = Vec::new();
        for part in &landed {
            present.push(match target {
                Some(target) => self.present_parts(part, target, &base)?,
                None => part.edits.iter().map(undone).collect(),
            });
        }
        let (mut tree, in_base) = self.adjust(&base, &landed, &present)?;
        let mut landed_heads = Vec::from_iter(merged_work.map(|link| link.source.clone()));
        for (part, present) in landed.iter().zip(&present) {
            landed_heads.extend(part.head.clone().filter(|_| part.edits == *present));
        }
        let is_present = |edits: &Vec<Edit>| edits.iter().any(|edit| edit.from != edit.to);
        let mut has_landed_work = merged_work.is_some() || present.iter().any(is_present);
        // Work that the target and the base have both lost is simply the agent's again.
        let mut is_needed =
            (present.iter().zip(in_base)).map(|(edits, in_base)| in_base || is_present(edits));
        landed.retain(|_| is_needed.next().unwrap_or_default());

        if let Some(target) = target {
            let edits = self.latest_in_target(&tree, &base, &parents, target)?;
            if !edits.is_empty() {
                has_landed_work = true;
                let files = edits
                    .iter()
                    .map(|edit| (edit.path.clone(), edit.to.clone()));
                tree = git.edit_tree(Some(&tree), &Vec::from_iter(files))?;
                landed.extend(self.worth_keeping(edits)?);
            }
        }
        if tree != git.tree_of(&base)? {
            base = git.helper_commit(&tree, &[&base])?;
        }
        Ok(Baseline {
            parents,
            commit: base,
            tree,
            has_landed_work,
            landed_heads,
            landed,
        })
    }

    fn history<'a>(&'a self, tip: &'a str) -> History<'a> {
        History::new(self.git, tip, self.start, self.work)
    }

    /// The part of each edit that counts as being in the target.
    fn present_parts(&self, landed: &Landed, target: &str, base: &str) -> Result<Vec<Edit>> {
        let history = self.history(target);
        let exact = history.parts_of(&landed.edits)?;
        let mut parts = history.with_removed_parts(&landed.edits, exact.clone())?;
        for (part, exact) in parts.iter_mut().zip(exact) {
            if *part != exact && self.has_taken_removal(part, landed, base)? {
                *part = exact;
            }
        }
        Ok(parts)
    }

    /// Whether the user's removal of this edit has reached the agent's branch. If its files have the edit now, that is new work.
    fn has_taken_removal(&self, edit: &Edit, landed: &Landed, base: &str) -> Result<bool> {
        let in_base = self.git.entries(base, [&edit.path])?.remove(&edit.path);
        if self.git.has_edit(&in_base, edit)?
            || !history::ever_had(self.git, base, &[self.start], edit)?
        {
            return Ok(false);
        }
        let Some(head) = &landed.head else {
            return Ok(true);
        };
        for revision in history::revisions(self.git, &self.tips[0], &[head], &edit.path)? {
            if !self.git.has_edit(&revision.version, edit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// One commit with the files of all these.
    pub(super) fn merged(&self, parents: &[String]) -> Result<String> {
        let git = self.git;
        let mut base = parents
            .first()
            .map_or(self.start, String::as_str)
            .to_owned();
        for parent in parents.iter().skip(1) {
            base = git.helper_commit(&git.merge_tree(&base, parent)?.tree, &[&base, parent])?;
        }
        Ok(base)
    }

    pub(super) fn parents(&self, others: &[String]) -> Result<Vec<String>> {
        let mut parents = Vec::new();
        for tip in self.tips.iter().filter(|_| !others.is_empty()) {
            parents.extend(self.repository.merge_bases(tip, others)?);
        }
        combining::independent(self.git, parents)
    }

    /// Keeps the edits of files that `branch` has changed since it parted from `base`. It may lack the lines that any
    /// other edit removes, but only because it never had them.
    fn changed_by(
        &self,
        branch: &str,
        base: &str,
        edits: impl FnOnce() -> Result<Vec<Edit>>,
    ) -> Result<Vec<Edit>> {
        if branch == base {
            return Ok(Vec::new());
        }
        let fork = self.git.merge_base(&[&branch, &base])?.pop();
        let Some(fork) = fork.filter(|fork| fork != branch) else {
            return Ok(Vec::new());
        };
        let mut changed = history::touched_paths(self.git, branch, &fork)?;
        changed.extend(self.git.changed_paths(&fork, branch)?.into_keys());
        let mut edits = edits()?;
        // A new file may have landed in a folder that has another name there.
        let names = BTreeSet::from_iter(changed.iter().filter_map(|path| path.file_name()));
        edits.retain(|edit| {
            changed.contains(&edit.path)
                || (edit.from.is_none()
                    && edit
                        .path
                        .file_name()
                        .is_some_and(|name| names.contains(name)))
        });
        let before = self.history(&fork).parts_of(&edits)?;
        let mut kept = Vec::new();
        for (edit, before) in edits.into_iter().zip(before) {
            // The fork also lacks inherited lines. Removing those has landed only if the branch has had them.
            let has_had_the_lines = || {
                let (from, to) = (edit.to.clone(), edit.from.clone());
                let reversed = Edit {
                    from,
                    to,
                    ..edit.clone()
                };
                history::ever_had(self.git, branch, &[&fork], &reversed)
            };
            if before.from == before.to || (self.inherited.is_some() && has_had_the_lines()?) {
                kept.push(edit);
            }
        }
        Ok(kept)
    }

    /// The part of the earlier work that has reached the target or the base since.
    fn newly_landed(&self, base: &str, target: Option<&String>) -> Result<Option<Landed>> {
        let Some(earlier) = self.earlier else {
            return Ok(None);
        };
        let all = || self.git.edits(&earlier.baseline, &earlier.work);
        let mut found = BTreeMap::new();
        let in_base = self.changed_by(base, &earlier.baseline, all)?;
        for part in self.history(base).parts_of(&in_base)? {
            found.insert(part.path.clone(), part);
        }
        self.add_reworked(&mut found, base, earlier, &in_base)?;
        if let Some(target) = target {
            let edits = self.changed_by(target, &earlier.baseline, all)?;
            let history = self.history(target);
            let parts = history.with_removed_parts(&edits, history.parts_of(&edits)?)?;
            for (part, whole) in parts.into_iter().zip(edits) {
                let is_new = found
                    .get(&part.path)
                    .is_none_or(|known| known.from == known.to);
                if is_new || part == whole {
                    found.insert(part.path.clone(), part);
                }
            }
        }
        let edits = Vec::from_iter(found.into_values().filter(|edit| edit.from != edit.to));
        if edits.is_empty() {
            return Ok(None);
        }
        let all = all()?;
        let is_whole = all.len() == edits.len() && all.iter().all(|edit| edits.contains(edit));
        Ok(Landed::new(
            edits,
            is_whole.then(|| earlier.head.clone()),
            false,
        ))
    }

    /// The user may edit the agent's lines in the worktree, commit them and merge the branch, all between two
    /// snapshots. Then no commit has the lines that we know, but the base has the files as they are now.
    fn add_reworked(
        &self,
        found: &mut BTreeMap<PathBuf, Edit>,
        base: &str,
        earlier: &Earlier,
        edits: &[Edit],
    ) -> Result<()> {
        let is_unknown = |edit: &&Edit| found[&edit.path].to == edit.from;
        let unknown = Vec::from_iter(edits.iter().filter(is_unknown));
        if unknown.is_empty() || !self.git.is_ancestor(&earlier.head, base)? {
            return Ok(());
        }
        let paths = || unknown.iter().map(|edit| &edit.path);
        let (in_base, in_work) = (
            self.git.entries(base, paths())?,
            self.git.entries(self.work, paths())?,
        );
        for edit in unknown {
            let to = in_base.get(&edit.path).cloned();
            if to.as_ref() == in_work.get(&edit.path)
                && self.git.merge_file(&edit.from, &to, &edit.to)?.has_conflict
            {
                found.insert(edit.path.clone(), Edit { to, ..edit.clone() });
            }
        }
        Ok(())
    }

    /// Returns the base's tree with exactly the parts that are `present`, and whether the base itself may have each part.
    fn adjust(
        &self,
        base: &str,
        landed: &[Landed],
        present: &[Vec<Edit>],
    ) -> Result<(String, Vec<bool>)> {
        let paths = landed
            .iter()
            .flat_map(|part| &part.edits)
            .map(|edit| &edit.path);
        let original = self.git.entries(base, paths)?;
        let mut files = Files::new();
        // Returns whether the file has changed or conflicts. A conflict means that the base has later edits of those lines.
        let mut apply = |path: &PathBuf, from: &Version, to: &Version| -> Result<bool> {
            let file = (files.entry(path.clone())).or_insert_with(|| original.get(path).cloned());
            let merged = self.git.merge_file(from, file, to)?.clean();
            Ok(merged.is_none_or(|merged| std::mem::replace(file, merged.clone()) != merged))
        };
        let held = present
            .iter()
            .zip(landed)
            .filter(|(_, part)| !part.is_dropped);
        for edit in held.flat_map(|(edits, _)| edits) {
            apply(&edit.path, &edit.from, &edit.to)?;
        }
        let mut in_base = vec![false; landed.len()];
        for (at, part) in landed
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, part)| !part.is_dropped)
        {
            for (whole, present) in part.edits.iter().zip(&present[at]) {
                in_base[at] |= apply(&whole.path, &whole.to, &present.to)?;
            }
        }
        files.retain(|path, version| version.as_ref() != original.get(path));
        let tree = self.git.edit_tree(Some(base), &Vec::from_iter(files))?;
        Ok((tree, in_base))
    }

    /// The part of the difference between `tree` and the latest files that the target has.
    fn latest_in_target(
        &self,
        tree: &str,
        base: &str,
        parents: &[String],
        target: &str,
    ) -> Result<Vec<Edit>> {
        let history = self.history(target);
        let edits = self.changed_by(target, base, || self.git.edits(tree, self.work))?;
        let mut parts = history.parts_of(&edits)?;
        let in_target = self
            .git
            .entries(target, edits.iter().map(|edit| &edit.path))?;
        let known = Vec::from_iter(parents.iter().map(String::as_str));
        for (part, whole) in parts.iter_mut().zip(&edits) {
            let version = in_target.get(&part.path).cloned();
            if part.to == whole.to
                || known.is_empty()
                || !self
                    .git
                    .merge_file(&part.to, &version, &whole.to)?
                    .has_conflict
            {
                continue;
            }
            // One of the agent's commits may have landed, and a later one has changed the same lines.
            for revision in history::revisions(self.git, &self.tips[0], &known, &part.path)? {
                let committed = [Edit {
                    to: revision.version,
                    ..whole.clone()
                }];
                if committed[0].to != whole.from && history.parts_of(&committed)? == committed {
                    [*part] = committed;
                    break;
                }
            }
        }
        parts.retain(|part| part.from != part.to);
        Ok(parts)
    }

    /// An agent may copy a file from the target and later put it back. That must not count as undoing landed work, so
    /// only edits of files that were the agent's before are kept.
    fn worth_keeping(&self, mut edits: Vec<Edit>) -> Result<Option<Landed>> {
        let Some(earlier) = self.earlier else {
            return Ok(None);
        };
        let own = self.git.changed_paths(&earlier.baseline, &earlier.work)?;
        edits.retain(|edit| own.contains_key(&edit.path));
        Ok(Landed::new(edits, None, false))
    }
}

fn undone(edit: &Edit) -> Edit {
    Edit {
        to: edit.from.clone(),
        ..edit.clone()
    }
}
