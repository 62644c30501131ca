//! Gives a sandbox a git directory of its own, and brings the commits on its branch back.
//!
//! A commit needs to write objects, refs and the index. If those were the repository's own, the agent could move any
//! branch, delete history, or leave a command for git to run later. So it gets temporary copies in the same place. The
//! config and the hooks are copies too, because installing a project's packages often writes them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::mounts::{Mount, Mounts};
use crate::agents::figures::{excerpt, short_list};
use crate::git::exchange::{Exchange, object_id};
use crate::git::guard::Guard;
use crate::git::{Checkout, names, settings, submodules};
use crate::place::connection::{Connection, Input, Lost, Stop};
use crate::place::side_work::{PACK, SideWork};
use crate::place::{Depth, kept_note};
use crate::platform::dirs::{self, real};

/// Where the sandbox sees the real git directory.
const REAL: &str = "/run/pi-agents/git";
/// Where the sandbox sees the real folder of Husky's generated hooks.
const REAL_HUSKY: &str = "/run/pi-agents/husky";
/// These stay the real ones, read-only.
const SHARED: [&str; 2] = ["shallow", "modules"];

/// The arguments are the real and the private common directory, the path of the checkout's own directory in them, the
/// checkout, and then keys and values for the config.
const FILL: &str = r#"
mkdir -p "$2/objects/info" "$2/objects/pack" "$2/$3"
printf '%s\n' "$1/objects" >"$2/objects/info/alternates"
for from in "$1/." "$1/$3"; do
  cd "$from"
  for name in HEAD refs packed-refs reftable commondir gitdir index sharedindex.* MERGE_* CHERRY_PICK_HEAD config config.worktree hooks info; do
    if [ -e "$name" ] && [ ! -e "$2${from#"$1"}/$name" ]; then cp -RHp "$name" "$2${from#"$1"}/"; fi
  done
done
cd "$4"
git update-ref -d refs/stash
git for-each-ref --format='%(objectname) %(refname)' refs/heads | tee "$2/pi-agents-branches" | cut -d' ' -f1
shift 4
while [ $# -gt 0 ]; do git config "$1" "$2"; shift 2; done
"#;
/// Has git leave the protected paths alone: it ignores the untracked ones, and takes the tracked ones to be outside a sparse
/// checkout. The arguments are the checkout, the common directory, its own directory in that, patterns, and then the paths.
const LEAVE_ALONE: &str = r#"
cd "$1"
mkdir -p "$2/info" "$2/$3/info"
printf '\n%s\n' "$4" >>"$2/info/exclude"
patterns=$2/$3/info/sparse-checkout
[ "$(git config --bool core.sparseCheckout)" = true ] || echo '/*' >"$patterns"
printf '%s\n' "$4" | sed 's/^/!/' >>"$patterns"
for file in "$2/config" "$2/$3/config.worktree"; do
  printf '\n[core]\nsparseCheckout\nsparseCheckoutCone = false\n[index]\nsparse = false\n[sparse]\nexpectFilesOutsideOfPatterns\n' >>"$file"
done
shift 4
git --literal-pathspecs ls-files -z -- "$@" | git update-index -z --skip-worktree --stdin || true
"#;
/// The arguments are the real and the private folder. `git clean -x` passes over a repository.
const COPY_HUSKY: &str = r#"
cp -R "$1/." "$2"
git init --quiet --template= "$2"
"#;
const STAGED_NEW: &str =
    r#"cd "$1"; git diff-index -z --cached --name-only --diff-filter=A HEAD || true"#;
const TIP: &str = r#"cd "$1"; git rev-parse --verify --quiet "refs/heads/$2" || true"#;
/// Prints a tar archive of what the next run needs, or nothing if the agent is on its branch with nothing beside it.
/// The arguments are the checkout, the common directory, the checkout's own directory in it, and the branch.
const SAVE: &str = r#"
cd "$1"
git for-each-ref --format='%(objectname) %(refname)' refs/heads | grep -vxFf "$2/pi-agents-branches" | grep -v " refs/heads/$4\$" >"$2/pi-agents-side" || true
git stash list --format='%H %s' | sed '1!G;h;$!d' >"$2/pi-agents-stashes"
branch=$(git symbolic-ref --quiet HEAD || true)
cd "$2"
[ -s pi-agents-side ] || [ -s pi-agents-stashes ] || [ "$branch" != "refs/heads/$4" ] || [ -e "$3/MERGE_HEAD" ] || exit 0
tar -cf - --exclude=info --exclude=config.worktree --exclude=modules pi-agents-side pi-agents-stashes objects "$3"
"#;
/// The arguments are those of [`SAVE`]. With an empty third one, `HEAD` and the index stay as the real ones are.
const RESTORE: &str = r#"
cd "$2"
tar -xf - --no-same-owner pi-agents-side pi-agents-stashes objects ${3:+"$3"}
cd "$1"
while read -r commit name; do git update-ref "$name" "$commit" '' || true; done <"$2/pi-agents-side"
while read -r commit subject; do git stash store -qm "$subject" "$commit"; done <"$2/pi-agents-stashes"
"#;
/// In the worktree's git directory. It has the branch's commit on a line, and then the output of [`SAVE`]. Only the
/// sandbox unpacks it.
const SAVED: &str = "pi-agents-sandbox-state";
/// Prints where the agent has gone, if its files are no longer those of its branch, and goes back. The arguments are the
/// checkout and the branch.
const SWITCH_BACK: &str = r#"
cd "$1"
git merge-base --is-ancestor "refs/heads/$2" HEAD && exit
[ ! -d "$(git rev-parse --git-path rebase-merge)" ] && [ ! -d "$(git rev-parse --git-path rebase-apply)" ] || exit 0
git symbolic-ref --quiet --short HEAD || git rev-parse --short HEAD
git checkout -q "$2" -- || { git stash -q && git checkout -q "$2" --; }
"#;
const FOLLOW: &str = r#"
cd "$1"
git update-ref "refs/heads/$2" "$3"
git reset --quiet
"#;

pub fn mount(checkout: &Checkout, mounts: &mut Mounts) -> Result<()> {
    let common = &checkout.common_dir;
    // What is hidden or redacted in the git directory is so in its second place too.
    for (path, mount) in mounts.take_below(common) {
        let mount = match mount {
            Mount::From(copy) => Mount::From(copy),
            Mount::Hidden if !path.is_dir() => Mount::From("/dev/null".into()),
            _ => continue,
        };
        mounts.set(Path::new(REAL).join(path.strip_prefix(common)?), mount);
    }
    mounts.set(REAL.into(), Mount::From(common.clone()));
    mounts.set(common.clone(), Mount::Temporary);
    let shared = [common, &checkout.git_dir].map(|dir| SHARED.map(|name| dir.join(name)));
    for path in shared.into_iter().flatten().filter(|path| path.exists()) {
        mounts.set(path, Mount::ReadOnly);
    }
    mounts.add(common.join("lfs"), Mount::Writable);
    // Husky writes these hooks again with each install of the project's packages.
    let hooks = settings::hooks(checkout)?;
    if hooks.ends_with(".husky/_")
        && hooks.starts_with(&checkout.root)
        && *mounts.at(&hooks) == Mount::ReadOnly
        && real(&hooks) == hooks
        && std::fs::create_dir_all(&hooks).is_ok()
    {
        mounts.set(REAL_HUSKY.into(), Mount::From(hooks.clone()));
        mounts.set(hooks, Mount::Temporary);
    }
    Ok(())
}

/// A line of an ignore file that matches only this path.
fn pattern(path: &Path) -> String {
    let mut line = String::from("/");
    for letter in path.to_string_lossy().chars() {
        if r"\*?[ ".contains(letter) {
            line.push('\\');
        }
        line.push(letter);
    }
    line
}

pub struct PrivateGit {
    local: Exchange,
    root: String,
    /// What the sandbox cannot write, relative to the top of the checkout.
    protected: Vec<PathBuf>,
    /// The submodules' folders and `.gitmodules`. The agent's commits may not change these either.
    of_submodules: Vec<PathBuf>,
    /// The commit at which both sides last had the branch.
    agreed: Option<String>,
    last_tip: Option<String>,
    pub side_work: SideWork,
    /// The common directory, and the checkout's own directory in it. `None` in a main checkout, which the user changes
    /// between runs.
    dirs: Option<(String, String)>,
}

fn ids(output: &[u8]) -> Result<Vec<String>> {
    String::from_utf8_lossy(output)
        .lines()
        .map(object_id)
        .collect()
}

impl PrivateGit {
    pub fn fill(
        local: Exchange,
        protected: &[PathBuf],
        mounts: &Mounts,
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<Self> {
        let Checkout {
            root,
            git_dir,
            common_dir,
        } = &local.checkout;
        let own = git_dir.strip_prefix(common_dir).unwrap_or(Path::new(""));
        let [common, own, top] = [common_dir, own, root].map(|path| path.display().to_string());
        let mut args = vec![REAL, &common, &own, &top];
        let requiring = settings::requiring_filters(&local.checkout)?;
        args.extend(
            requiring
                .iter()
                .flat_map(|(key, value)| [key.as_str(), value]),
        );
        let branches = connection.script(FILL, &args, None, stop)?;
        if mounts.has(REAL_HUSKY.as_ref()) {
            let hooks = settings::hooks(&local.checkout)?.display().to_string();
            connection.script(COPY_HUSKY, &[REAL_HUSKY, &hooks], None, stop)?;
        }
        let relative = |paths: &[PathBuf]| {
            let inside = paths.iter().filter_map(|path| path.strip_prefix(root).ok());
            Vec::from_iter(
                inside
                    .filter(|path| !path.starts_with(".git"))
                    .map(Path::to_owned),
            )
        };
        let protected = relative(protected);
        if !protected.is_empty() {
            let patterns = Vec::from_iter(protected.iter().map(|path| pattern(path))).join("\n");
            let paths = names(&protected);
            let mut args = vec![top.as_str(), &common, &own, &patterns];
            args.extend(paths.iter().map(String::as_str));
            connection.script(LEAVE_ALONE, &args, None, stop)?;
        }
        let mut of_submodules = relative(&submodules::folders(&local.checkout)?);
        of_submodules.push(".gitmodules".into());
        let mut git = Self {
            protected,
            of_submodules,
            side_work: SideWork::new(top.clone(), ids(&branches)?),
            root: top,
            dirs: Some((common, own)).filter(|(_, own)| !own.is_empty()),
            agreed: None,
            last_tip: None,
            local,
        };
        git.agreed = git.tip_there(connection, stop)?;
        git.last_tip.clone_from(&git.agreed);
        git.restore(connection, stop)?;
        Ok(git)
    }

    fn restore(&self, connection: &mut Connection, stop: Stop) -> Result<()> {
        let saved = std::fs::read(self.local.checkout.git_dir.join(SAVED)).unwrap_or_default();
        let end = saved.iter().position(|&byte| byte == b'\n');
        let Some(((common, own), end)) = self.dirs.as_ref().zip(end) else {
            return Ok(());
        };
        let is_current = self.agreed.as_ref().map(String::as_bytes) == Some(&saved[..end]);
        let own = if is_current { own.as_str() } else { "" };
        let args = [self.root.as_str(), common, own];
        let archive = Input::bytes(saved[end + 1..].to_vec());
        match connection.script(RESTORE, &args, archive, stop) {
            // Its commits have refs of their own here, so a damaged archive need not stop the agent.
            Err(error) if !error.is::<Lost>() => Ok(()),
            restored => restored.map(drop),
        }
    }

    fn save(&self, connection: &mut Connection, stop: Stop) -> Result<()> {
        let (Some((common, own)), Some(branch), Some(tip)) =
            (&self.dirs, &self.local.branch, &self.agreed)
        else {
            return Ok(());
        };
        let args = [&self.root, common, own, branch].map(String::as_str);
        let archive = connection.script(SAVE, &args, None, stop)?;
        let saved = if archive.is_empty() {
            archive
        } else {
            [tip.as_bytes(), b"\n", &archive].concat()
        };
        dirs::replace(&self.local.checkout.git_dir.join(SAVED), &saved)
    }

    fn tip_there(&self, connection: &mut Connection, stop: Stop) -> Result<Option<String>> {
        let branch = self.local.branch.as_deref().unwrap_or_default();
        Ok(ids(&connection.script(TIP, &[&self.root, branch], None, stop)?)?.pop())
    }

    fn fetch(&mut self, commit: &str, connection: &mut Connection, stop: Stop) -> Result<()> {
        let known = self.agreed.as_ref().map(|agreed| format!("^{agreed}"));
        let args = Vec::from_iter([&self.root, commit].into_iter().chain(known.as_deref()));
        (self.local).receive(&connection.script(PACK, &args, None, stop)?)?;
        self.side_work.seen.push(commit.into());
        Ok(())
    }

    /// Returns notes for the run's result.
    pub fn sync(
        &mut self,
        depth: Depth,
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        match self.tip_there(connection, stop)? {
            Some(tip) if Some(&tip) != self.last_tip.as_ref() => {
                self.fetch(&tip, connection, stop)?;
                notes.extend(self.take_commits(&tip)?);
                self.last_tip = Some(tip);
            }
            tip if tip == self.agreed => self.follow(connection, stop)?,
            _ => {}
        }
        // This is done after each turn, because the git directory there is lost if the sandbox dies.
        (self.side_work).fetch((&self.local, self.agreed.as_ref()), connection, stop)?;
        if depth != Depth::Turn {
            if !Guard::is_sandboxed(&self.local.checkout.root) {
                notes.extend(self.leave_users_checkout(connection, stop)?);
            }
            notes.extend(self.side_work.take_notes());
            notes.extend((self.side_work).note_unfinished(&self.local, connection, stop)?);
            self.save(connection, stop)?;
            let staged = connection.script(STAGED_NEW, &[&self.root], None, stop)?;
            let staged = staged
                .split(|&byte| byte == 0)
                .map(|path| PathBuf::from(OsStr::from_bytes(path)));
            let is_protected =
                |path: &PathBuf| self.unchangeable().iter().any(|top| path.starts_with(top));
            self.local
                .track_ignored(staged.filter(|path| !is_protected(path)))?;
        }
        Ok(notes)
    }

    /// The user's checkout is still on its branch, so it gets that branch's files back. A stash may have the user's own
    /// edits, so it goes where they look for one.
    fn leave_users_checkout(
        &mut self,
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<Vec<String>> {
        let (Some(branch), Some(tip)) = (self.local.branch.clone(), self.agreed.clone()) else {
            return Ok(Vec::new());
        };
        let mut notes = self.hand_over_stashes(&tip)?;
        notes.extend(self.side_work.take_notes());
        let left = match connection.script(SWITCH_BACK, &[&self.root, &branch], None, stop) {
            Ok(left) => excerpt(String::from_utf8_lossy(&left).trim(), 80),
            Err(error) if error.is::<Lost>() => return Err(error),
            Err(error) => {
                notes.push(format!(
                    "Your checkout is on {branch}, but the agent has left the files of another commit in it: {error:#}"
                ));
                String::new()
            }
        };
        if !left.is_empty() {
            notes.push(format!(
                "The agent had switched to {left}. A sandbox cannot switch your checkout, so it has the files of {branch} again."
            ));
        }
        (self.side_work).fetch((&self.local, Some(&tip)), connection, stop)?;
        notes.extend(self.hand_over_stashes(&tip)?);
        // The next run must not hand them over again.
        connection.script(r#"cd "$1"; git stash clear"#, &[&self.root], None, stop)?;
        Ok(notes)
    }

    fn hand_over_stashes(&mut self, tip: &str) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for stash in self.side_work.stashes() {
            let checked = self.local.check_commits(tip, &stash, &self.unchangeable());
            if checked.and_then(|()| self.local.add_stash(&stash)).is_ok() {
                self.side_work.release(&stash, &self.local)?;
                notes.push(format!(
                    "The agent has stashed changes of your checkout as {stash:.10}. `git stash pop` brings them back."
                ));
            }
        }
        Ok(notes)
    }

    fn unchangeable(&self) -> Vec<PathBuf> {
        [&self.protected[..], &self.of_submodules].concat()
    }

    fn take_commits(&mut self, tip: &str) -> Result<Option<String>> {
        let Some(reason) = self.move_branch(tip)? else {
            self.agreed = Some(tip.into());
            return Ok(None);
        };
        Ok(Some(kept_note(&reason, &self.local.keep(tip)?)))
    }

    /// Returns the reason, if the branch stays where it is.
    fn move_branch(&self, tip: &str) -> Result<Option<String>> {
        let Some(from) = &self.agreed else {
            return Ok(Some("the branch had no commit yet".into()));
        };
        if let Err(error) = self.local.check_commits(from, tip, &self.unchangeable()) {
            return Ok(Some(format!("{error:#}, which the sandbox does not allow")));
        }
        // Pi and git load these files from the user's checkout, so only the user changes them there.
        let changed = self.local.changed_among(from, tip, &self.protected)?;
        if !changed.is_empty() && !Guard::is_sandboxed(&self.local.checkout.root) {
            let paths = short_list(&names(&changed));
            return Ok(Some(format!("they change {paths} in your checkout")));
        }
        if self.local.tip()?.as_ref() == Some(from)
            && let Err(error) = self
                .local
                .update_protected(from, tip, changed, &self.protected)
        {
            return Ok(Some(format!(
                "a protected file could not be updated: {error:#}"
            )));
        }
        let has_moved = self.local.move_branch(from, tip)?;
        Ok((!has_moved).then(|| "the branch has moved meanwhile".into()))
    }

    /// The user or another agent may have committed on the branch.
    fn follow(&mut self, connection: &mut Connection, stop: Stop) -> Result<()> {
        let tip = self
            .local
            .tip()?
            .filter(|tip| Some(tip) != self.agreed.as_ref());
        if let (Some(tip), Some(branch)) = (tip, &self.local.branch) {
            connection.script(FOLLOW, &[&self.root, branch, &tip], None, stop)?;
            (self.agreed, self.last_tip) = (Some(tip.clone()), Some(tip));
        }
        Ok(())
    }
}
