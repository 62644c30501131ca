//! Keeps a copy of a worktree on a host, and moves changes both ways as git packs.
//!
//! We remember the last snapshot that each copy is known to have had. Changes on either side are measured from it,
//! so a transfer that was cut can simply be made again.

mod lfs;
mod login;
pub mod records;
mod scripts;
pub mod transport;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};

use self::lfs::LargeFiles;
use self::records::{Record, Records};
use self::scripts::{CONFIGURE, LEFT_BEHIND, NEEDS_GIT, OPEN, PUT, PUT_IGNORED, RUN_INPUT, TAKE};
use super::connection::{Connection, Input, Stop};
use super::side_work::SideWork;
use super::{Depth, Plan, kept_note};
use crate::agents::figures::short_list;
use crate::config::places::Host;
use crate::git::exchange::{Exchange, Snapshot, object_id};
use crate::git::guard::Guard;
use crate::git::{Checkout, include, names, settings};
use crate::platform::process as os;

const DEFAULT_DIR: &str = ".local/share/pi-agents-tui/copies";

pub struct HostCopy {
    local: Exchange,
    branch: String,
    /// The full names of the branches that the agent may want to compare with or merge.
    upstreams: BTreeSet<String>,
    side_work: SideWork,
    large_files: LargeFiles,
    records: Records,
    id: String,
    pub path: String,
    /// The user's home folder there.
    pub home: String,
    /// `None` until the first transfer has finished.
    base: Option<Snapshot>,
    /// Commits that both sides have.
    shared: Vec<String>,
    /// What the last note has said that cannot travel. `None` until the run has begun.
    named: Option<Vec<String>>,
    _lock: File,
}

impl HostCopy {
    /// Finds or makes the copy. It is up to date only after [`Self::sync`].
    pub fn open(
        plan: &Plan,
        (name, host): (&str, &Host),
        connect: impl FnOnce() -> Result<Connection>,
        stop: Stop,
    ) -> Result<(Connection, Self)> {
        let checkout = Checkout::find(&plan.dir)?;
        let lock = records::lock(&checkout.git_dir, stop)?;
        let mut records = Records::read(&checkout);
        if Guard::of(&checkout.root).is_none() {
            Guard::NoHooks.put_on(&checkout)?;
        }
        let local = Exchange::new(checkout, Guard::NoHooks)?;
        let tip = local.tip()?.context("the worktree is on no branch")?;
        let mut connection = connect()?;
        connection.prelude = scripts::PRELUDE;

        let dir = host.dir.as_deref().unwrap_or(DEFAULT_DIR);
        let format = if tip.len() == 40 { "sha1" } else { "sha256" };
        let new_id = os::new_marker();
        let args = [
            dir.strip_prefix("~/").unwrap_or(dir),
            &records.name,
            &new_id,
            format,
        ];
        let found = connection.script(&format!("{NEEDS_GIT}{OPEN}"), &args, None, stop)?;
        let found = String::from_utf8_lossy(&found);
        let [id, node, path, home, refs, ..] = Vec::from_iter(found.split('\0'))[..] else {
            bail!("its shell gave no answer");
        };
        anyhow::ensure!(os::is_marker(id), "{path} there is damaged. Remove it");
        let record = Record {
            id: id.into(),
            host: name.into(),
            node: Some(node.to_owned()).filter(|node| !node.is_empty()),
            path: path.into(),
        };
        records.set(id, Some(record))?;
        let refs = Vec::from_iter(refs.lines().flat_map(object_id));
        let mut copy = Self {
            branch: local.branch.clone().unwrap_or_default(),
            upstreams: local
                .with_tracked(plan.worktree.as_ref().map_or(&[], |own| &own.upstreams))?,
            side_work: SideWork::new(path.into(), Vec::new()),
            large_files: LargeFiles::configure(&local.checkout, path, &mut connection, stop)?,
            home: home.into(),
            shared: local.checkout.commits(&refs)?,
            base: None,
            named: None,
            id: id.into(),
            path: path.into(),
            records,
            local,
            _lock: lock,
        };
        copy.base = copy.local.recall(&copy.base_ref())?;
        Ok((connection, copy))
    }

    /// Where the copy has the whole outputs of long commands.
    pub fn outputs(&self) -> String {
        format!("{}/.git/pi-agents-outputs", self.path)
    }

    fn base_ref(&self) -> String {
        format!("refs/pi-agents/copies/{}", self.id)
    }

    fn set_base(&mut self, snapshot: Snapshot) -> Result<()> {
        self.local.remember(&self.base_ref(), &snapshot)?;
        self.base = Some(snapshot);
        Ok(())
    }

    /// Returns notes for the run's result. After a turn, only the host's changes travel, which needs no look at the
    /// files here.
    pub fn sync(
        &mut self,
        depth: Depth,
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<Vec<String>> {
        let mut notes = match self.base.clone() {
            Some(base) => self.take(&base, connection, stop)?,
            None => self.configure(connection, stop)?,
        };
        if depth == Depth::BothWays || self.base.is_none() {
            self.put(connection, stop)?;
        }
        if depth != Depth::Turn {
            let head = self.base.as_ref().map(|base| &base.head);
            self.side_work
                .fetch((&self.local, head), connection, stop)?;
            let side_notes = self.side_work.take_notes();
            if !side_notes.is_empty() {
                self.large_files.take(connection, stop)?;
            }
            notes.extend(side_notes);
            notes.extend((self.side_work).note_unfinished(&self.local, connection, stop)?);
        }
        if self.named.is_none() {
            self.named = Some(Vec::new());
        } else if depth != Depth::Turn {
            let left = self.left_behind(connection, stop)?;
            if self.named.replace(left.clone()).as_ref() != Some(&left) && !left.is_empty() {
                notes.push(format!(
                    "These stay in {} on the host, because each is a submodule with changes, a git repository of its own, or a file that is marked as unchanged or cannot be read: {}.",
                    self.path,
                    short_list(&left)
                ));
            }
        }
        Ok(notes)
    }

    pub fn left_behind(&mut self, connection: &mut Connection, stop: Stop) -> Result<Vec<String>> {
        let listing = connection.script(LEFT_BEHIND, &[&self.path], None, stop)?;
        let listing = String::from_utf8_lossy(&listing);
        Ok(listing.lines().map(String::from).collect())
    }

    fn configure(&self, connection: &mut Connection, stop: Stop) -> Result<Vec<String>> {
        let checkout = &self.local.checkout;
        let shallow = std::fs::read_to_string(checkout.common_dir.join("shallow"));
        let args = [
            &self.path,
            &settings::value(checkout, "user.name"),
            &settings::value(checkout, "user.email"),
            &settings::private_excludes(checkout),
            &shallow.unwrap_or_default(),
        ];
        connection.script(CONFIGURE, &args.map(String::as_str), None, stop)?;
        let has_submodules = checkout.root.join(".gitmodules").exists();
        Ok(Vec::from_iter(has_submodules.then(|| {
            "Submodules are not sent to the host. Have `setup` fetch them.".into()
        })))
    }

    fn take(
        &mut self,
        base: &Snapshot,
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<Vec<String>> {
        let args = [
            &self.path,
            &self.branch,
            &base.commit,
            &base.tree,
            &base.head,
        ];
        let reply = connection.script(TAKE, &args.map(String::as_str), None, stop)?;
        let Some(end) = reply.iter().position(|&byte| byte == b'\n') else {
            return Ok(Vec::new());
        };
        let ids = String::from_utf8_lossy(&reply[..end]);
        let mut ids = ids.split(' ');
        let mut next = || object_id(ids.next().unwrap_or_default());
        let theirs = Snapshot {
            commit: next()?,
            tree: next()?,
            head: next()?,
        };
        self.local.receive(&reply[end + 1..])?;
        self.large_files.take(connection, stop)?;

        let mut notes = Vec::new();
        if self.local.apply(&base.tree, &theirs.tree).is_err() {
            notes.extend(self.merge(base, &theirs)?);
        }
        if theirs.head != base.head
            && let Some(reason) = self.move_branch(&base.head, &theirs.head)?
        {
            notes.push(kept_note(&reason, &self.local.keep(&theirs.head)?));
        }
        (self.local).track_ignored(self.local.added_paths(&base.tree, &theirs.tree)?)?;
        self.set_base(theirs)?;
        Ok(notes)
    }

    /// Returns the reason, if the branch stays where it is.
    fn move_branch(&self, from: &str, to: &str) -> Result<Option<String>> {
        let unfiltered = self.local.filtered_paths(from, to)?;
        if !unfiltered.is_empty() {
            let files = short_list(&unfiltered);
            return Ok(Some(format!("the host lacks your git filter for {files}")));
        }
        let has_moved = self.local.move_branch(from, to)?;
        Ok((!has_moved).then(|| "the branch has moved meanwhile".into()))
    }

    /// Joins the host's changes with edits that were made here to the same files.
    fn merge(&self, base: &Snapshot, theirs: &Snapshot) -> Result<Option<String>> {
        let ours = self.local.tree()?;
        let merged = self.local.merge(&base.tree, &ours, &theirs.tree)?;
        let keep = || self.local.keep(&theirs.commit);
        if let Err(error) = self.local.apply(&ours, &merged.tree) {
            bail!("{error:#}. The host's files are kept as {}", keep()?);
        }
        let Some(conflicts) = merged.conflicts else {
            return Ok(None);
        };
        Ok(Some(format!(
            "Edits that were made here conflict with the agent's in {}. Text files have both, between conflict markers, and cannot land like that. The agent's own files are kept as {}.",
            short_list(&names(&conflicts)),
            keep()?
        )))
    }

    fn put(&mut self, connection: &mut Connection, stop: Stop) -> Result<()> {
        let tree = self.local.tree()?;
        let head = self.local.tip()?.context("the branch is gone")?;
        let (mut wanted, mut updates) = (Vec::new(), String::new());
        for name in &self.upstreams {
            if let Some(tip) = self.local.checkout.commit(name)? {
                updates += &format!("update {name} {tip}\n");
                wanted.push(tip);
            }
        }
        let is_same =
            (self.base.as_ref()).is_some_and(|base| base.tree == tree && base.head == head);
        if is_same && wanted.iter().all(|tip| self.shared.contains(tip)) {
            return Ok(());
        }
        let ours = self.local.snapshot(tree, head)?;
        let mut known = self.shared.clone();
        known.extend(self.base.iter().map(|base| base.commit.clone()));
        wanted.push(ours.commit.clone());
        self.large_files.put(&wanted, connection, stop)?;
        let pack = Input::file(self.local.pack(&wanted, &known)?)?;
        let old = self.base.as_ref().map_or("", |base| &base.tree);
        let args = [
            &self.path,
            &self.branch,
            old,
            &ours.tree,
            &ours.head,
            &updates,
        ];
        connection.script(PUT, &args, pack, stop)?;
        self.shared.extend(wanted);
        self.set_base(ours)
    }

    /// `users` is the user's checkout, which has `.worktreeinclude`.
    pub fn put_included(
        &self,
        users: &Path,
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<()> {
        if let Some((tree, pack)) = self.local.pack_included(users)? {
            connection.script(PUT_IGNORED, &[&self.path, &tree], Input::file(pack)?, stop)?;
            let times = include::times_for_host(users, &self.local.checkout.root)?;
            connection.script(RUN_INPUT, &[&self.path], Input::file(times)?, stop)?;
        }
        Ok(())
    }

    pub fn remove(&mut self, connection: &mut Connection, stop: Stop) -> Result<()> {
        // Some package managers make their folders read-only.
        let script = r#"rm -rf -- "$1" 2>/dev/null || { chmod -R u+w "$1"; rm -rf -- "$1"; }"#;
        connection.script(script, &[&self.path], None, stop)?;
        self.local.forget(&self.base_ref())?;
        self.records.set(&self.id, None)
    }
}
