//! Keeps a copy of a worktree on a host, and moves changes both ways as git packs.
//!
//! We remember the last snapshot that each copy is known to have had. Changes on either side are measured from it,
//! so a transfer that was cut can simply be made again.

pub mod records;
pub mod transport;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};

use self::records::{Record, Records};
use super::connection::{Connection, Input, Stop};
use super::side_work::SideWork;
use super::{Depth, Plan, kept_note};
use crate::agents::figures::short_list;
use crate::config::places::Host;
use crate::git::exchange::{Exchange, Snapshot, object_id};
use crate::git::guard::Guard;
use crate::git::{Checkout, names};
use crate::platform::process as os;

const DEFAULT_DIR: &str = ".local/share/pi-agents-tui/copies";
const NEEDS_GIT: &str =
    "command -v git >/dev/null || { echo 'git is not installed there' >&2; exit 1; }";

/// The arguments are the folder of all copies, this one's name, an id for it if it is new, and its kind of hashes.
const OPEN: &str = r#"
case $1 in /*) ;; *) cd ;; esac
(umask 077; mkdir -p -- "$1/$2")
cd -- "$1/$2"
if [ ! -s .git/pi-agents-id ]; then
  if [ "$4" = sha1 ]; then git init -q --template=; else git init -q --template= --object-format="$4"; fi
  git config gc.auto 0
  git config core.autocrlf false
  printf %s "$3" >.git/pi-agents-id
fi
rm -f .git/pi-agents-index.lock
printf '%s\0' "$(cat .git/pi-agents-id)" "${SLURMD_NODENAME-}" "$PWD" "$(git for-each-ref --format='%(objectname)')"
"#;
/// The arguments are the copy, the user's name and address, the ignore rules, and the ends of a shallow history.
const CONFIGURE: &str = r#"
cd "$1"
[ -z "$2" ] || git config user.name "$2"
[ -z "$3" ] || git config user.email "$3"
mkdir -p .git/info
printf '%s\n' "$4" >.git/info/exclude
[ -z "$5" ] || printf %s "$5" >>.git/shallow
"#;
/// The arguments are the copy, the branch, and the last snapshot's commit, tree and head. It prints nothing if the
/// copy is still like that. An index of our own spares the agent's, and lets git skip the unchanged files.
/// It fails on any file that git cannot add, except those that [`LEFT_BEHIND`] lists.
const TAKE: &str = r#"
cd "$1"
export GIT_INDEX_FILE=.git/pi-agents-index
[ "$GIT_INDEX_FILE" -nt .git/index ] || cp -p .git/index "$GIT_INDEX_FILE"
if ! git -c index.skipHash=true add --all --no-warn-embedded-repo --ignore-errors; then
  git -c core.quotePath=false ls-files -mo --exclude-standard | while IFS= read -r path; do
    [ -d "$path" ] || { [ -e "$path" ] && [ ! -r "$path" ]; } || exit 1
  done
fi
tree=$(git -c index.skipHash=true write-tree)
head=$(git rev-parse --verify --quiet "refs/heads/$2" || echo "$5")
[ "$tree $head" != "$4 $5" ] || exit 0
commit=$(git -c user.name=pi-agents-tui -c user.email=pi-agents-tui commit-tree --no-gpg-sign -p "$head" -m snapshot "$tree")
echo "$commit $tree $head"
printf '%s\n^%s\n' "$commit" "$3" | git pack-objects --revs --thin --stdout --quiet
"#;
/// Lists what cannot travel: repositories inside the copy that are not submodules, and files that cannot be read.
const LEFT_BEHIND: &str = r#"
cd "$1"
export GIT_INDEX_FILE=.git/pi-agents-index
{
  git -c core.quotePath=false ls-files -mo --exclude-standard
  git -c core.quotePath=false ls-files --stage | grep ^160000 | cut -f2
} | while IFS= read -r path; do
  if [ -e "$path/.git" ]; then
    grep -qsF -- "= $path" .gitmodules || printf '%s\n' "${path%/}"
  elif [ -e "$path" ] && [ ! -r "$path" ]; then
    printf '%s\n' "$path"
  fi
done | sort -u
"#;
/// The arguments are the copy, the branch, the old tree if there is one, the new tree and head, and other refs to set.
const PUT: &str = r#"
cd "$1"
git index-pack --stdin --fix-thin >/dev/null
printf %s "$6" | git update-ref --stdin
if [ -z "$3" ]; then
  git symbolic-ref HEAD "refs/heads/$2"
  git read-tree --reset -u "$4"
else
  GIT_INDEX_FILE=.git/pi-agents-index git read-tree -m -u "$3" "$4"
fi
if [ -z "$3" ] || [ "$(git rev-parse "refs/heads/$2")" != "$5" ]; then
  git update-ref "refs/heads/$2" "$5"
  git reset --quiet
fi
"#;
/// Adds the files of a tree that the copy lacks, and leaves no trace of them in its repository.
const PUT_IGNORED: &str = r#"
cd "$1"
export GIT_OBJECT_DIRECTORY="$PWD/.git/pi-agents-included" GIT_INDEX_FILE=.git/pi-agents-included/index
trap 'rm -rf "$GIT_OBJECT_DIRECTORY"' EXIT
mkdir -p "$GIT_OBJECT_DIRECTORY"
git unpack-objects -q
git read-tree "$2"
git checkout-index --all --force
"#;

pub struct HostCopy {
    local: Exchange,
    branch: String,
    /// The full names of the branches that the agent may want to compare with or merge.
    upstreams: BTreeSet<String>,
    side_work: SideWork,
    records: Records,
    id: String,
    pub path: String,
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
        let [id, node, path, refs, ..] = Vec::from_iter(found.split('\0'))[..] else {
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
            notes.extend(self.side_work.take_notes());
            notes.extend((self.side_work).note_unfinished(&self.local, connection, stop)?);
        }
        if self.named.is_none() {
            self.named = Some(Vec::new());
        } else if depth != Depth::Turn {
            let left = self.left_behind(connection, stop)?;
            if self.named.replace(left.clone()).as_ref() != Some(&left) && !left.is_empty() {
                notes.push(format!(
                    "These stay in {} on the host, because each is a git repository of its own or cannot be read: {}.",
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
        let (
            local,
            Checkout {
                root, common_dir, ..
            },
        ) = (&self.local, &self.local.checkout);
        let shallow = std::fs::read_to_string(common_dir.join("shallow")).unwrap_or_default();
        let (name, address) = (local.setting("user.name"), local.setting("user.email"));
        let args = [
            &self.path,
            &name,
            &address,
            &local.private_excludes(),
            &shallow,
        ];
        connection.script(CONFIGURE, &args.map(String::as_str), None, stop)?;
        let has_submodules = root.join(".gitmodules").exists();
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

        let mut notes = Vec::new();
        if self.local.apply(&base.tree, &theirs.tree).is_err() {
            notes.extend(self.merge(base, &theirs)?);
        }
        if theirs.head != base.head && !self.local.move_branch(&base.head, &theirs.head)? {
            let kept = self.local.keep(&theirs.head)?;
            notes.push(kept_note("the branch has moved meanwhile", &kept));
        }
        self.set_base(theirs)?;
        Ok(notes)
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
        let (tree, head) = (
            self.local.tree()?,
            self.local.tip()?.context("the branch is gone")?,
        );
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
