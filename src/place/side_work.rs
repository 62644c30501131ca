//! Keeps what an agent has made beside its branch: stashes, other branches and an unfinished rebase or merge.

use anyhow::Result;

use super::connection::{Connection, Stop};
use crate::agents::figures::excerpt;
use crate::git::exchange::{Exchange, object_id};

const TIPS: &str = r#"
cd "$1"
git for-each-ref --format='%(objectname) branch %(refname:lstrip=2)' refs/heads
git stash list --format='%H stash "%s"' | sed '1!G;h;$!d'
git symbolic-ref --quiet HEAD >/dev/null || echo "$(git rev-parse HEAD) commit on no branch"
"#;
/// The arguments are the checkout, and the commits as `git pack-objects` reads them.
pub const PACK: &str = r#"
cd "$1"
shift
printf '%s\n' "$@" | git pack-objects --revs --local --stdout --quiet
"#;
const UNFINISHED: &str = r#"
cd "$1"
cd "$(git rev-parse --git-dir)"
if [ -d rebase-merge ] || [ -d rebase-apply ]; then printf rebase; elif [ -e MERGE_HEAD ]; then printf merge; fi
"#;

struct Held {
    commit: String,
    /// Such as `branch fix`.
    label: String,
    kept_as: String,
}

pub struct SideWork {
    /// The top of the checkout there.
    root: String,
    /// The commits there that need no more attention.
    pub seen: Vec<String>,
    /// These have a ref here, which goes again if the agent drops them before the run ends.
    held: Vec<Held>,
}

impl SideWork {
    pub fn new(root: String, seen: Vec<String>) -> Self {
        let held = Vec::new();
        Self { root, seen, held }
    }

    /// `known` is a commit that both sides have.
    pub fn fetch(
        &mut self,
        (local, known): (&Exchange, Option<&String>),
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<()> {
        let listing = connection.script(TIPS, &[&self.root], None, stop)?;
        let listing = String::from_utf8_lossy(&listing);
        let tips = Vec::from_iter(listing.lines().filter_map(|line| line.split_once(' ')));
        let is_outdated = |held: &mut Held| tips.iter().all(|(tip, _)| *tip != held.commit);
        for outdated in Vec::from_iter(self.held.extract_if(.., is_outdated)) {
            self.seen.retain(|seen| *seen != outdated.commit);
            local.forget(&outdated.kept_as)?;
        }
        let known = known.map(|known| format!("^{known}"));
        for (tip, label) in tips {
            if self.seen.iter().any(|seen| seen == tip) {
                continue;
            }
            let commit = object_id(tip)?;
            if local.checkout.commit(&commit)?.is_none() || !local.is_kept(&commit)? {
                let args = Vec::from_iter([&self.root, tip].into_iter().chain(known.as_deref()));
                local.receive(&connection.script(PACK, &args, None, stop)?)?;
                self.held.push(Held {
                    kept_as: local.keep(&commit)?,
                    label: excerpt(label, 80),
                    commit: commit.clone(),
                });
            }
            self.seen.push(commit);
        }
        Ok(())
    }

    /// The stashes that have been fetched and not yet named, the oldest first.
    pub fn stashes(&self) -> Vec<String> {
        let stashes = (self.held.iter()).filter(|held| held.label.starts_with("stash "));
        stashes.map(|held| held.commit.clone()).collect()
    }

    /// For a commit that is now kept in another way.
    pub fn release(&mut self, commit: &str, local: &Exchange) -> Result<()> {
        for held in self.held.extract_if(.., |held| held.commit == commit) {
            local.forget(&held.kept_as)?;
        }
        Ok(())
    }

    /// Names what has been fetched, which then stays for good.
    pub fn take_notes(&mut self) -> Vec<String> {
        let note = |Held { label, kept_as, .. }| {
            format!("The agent's {label} is not on its own branch. It is kept as {kept_as}.")
        };
        self.held.drain(..).map(note).collect()
    }

    /// Records whether a rebase or merge is unfinished there, so that its half-done files cannot land.
    pub fn note_unfinished(
        &self,
        local: &Exchange,
        connection: &mut Connection,
        stop: Stop,
    ) -> Result<Option<String>> {
        let printed = connection.script(UNFINISHED, &[&self.root], None, stop)?;
        let operation = ["rebase", "merge"]
            .into_iter()
            .find(|name| name.as_bytes() == printed);
        let is_new = local.set_unfinished(operation)?;
        let (Some(operation), true) = (operation, is_new) else {
            return Ok(None);
        };
        Ok(Some(format!(
            "The agent has stopped in the middle of a {operation}. A follow-up can finish it."
        )))
    }
}
