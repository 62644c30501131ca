//! What has become of an agent's changes: whether they pass, the user's notes on them, and whether
//! they have landed.

use serde::Serialize;

use super::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Work {
    /// The latest verification, from a run or from the review.
    pub verification: Option<Verification>,
    /// The git tree that was verified. `None` for an agent without a worktree.
    pub verified_tree: Option<String>,
    pub changed_since_verified: bool,
    pub notes: Vec<ReviewNote>,
    /// The git tree of the worktree when notes were last sent.
    pub tree_at_notes: Option<String>,
    /// Cleared when the agent gets another run.
    pub fate: Option<ChangeState>,
    /// How many fates the work has had, and what the main model has yet to learn of the latest.
    fates: u32,
    announcement: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum ChangeState {
    Landed {
        into: String,
    },
    /// `kept_as` is the git ref that holds the work, if there was any.
    Discarded {
        kept_as: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum FateKind {
    Landed,
    Discarded,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum VerifyState {
    Passed,
    Failed,
    #[serde(rename = "changed since")]
    ChangedSince,
}

/// A note quotes its line, so it still makes sense when the file changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewNote {
    pub path: String,
    /// The line's sign in the diff, its number and its text.
    pub sign: char,
    pub line: u32,
    pub code: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WorkEvent {
    Verified(Checked),
    /// The worktree's git tree as it is now.
    TreeRead(String),
    NotesEdited(Vec<ReviewNote>),
    NotesSent {
        tree: String,
    },
    Decided(ChangeState),
}

impl Work {
    pub fn verify_state(&self) -> Option<VerifyState> {
        Some(match self.verification.as_ref()? {
            _ if self.changed_since_verified => VerifyState::ChangedSince,
            Verification { passed: true, .. } => VerifyState::Passed,
            _ => VerifyState::Failed,
        })
    }

    /// Whether the user has ever landed or discarded this agent's work.
    pub fn was_decided(&self) -> bool {
        self.fates > 0
    }

    pub fn announcement(&self) -> Option<&str> {
        self.announcement.as_deref()
    }
}

impl ChangeState {
    pub fn kind(&self) -> FateKind {
        match self {
            Self::Landed { .. } => FateKind::Landed,
            Self::Discarded { .. } => FateKind::Discarded,
        }
    }

    fn announce(&self, name: &str) -> String {
        match self {
            Self::Landed { into } => format!("The user landed the work of agent {name} in {into}."),
            Self::Discarded { kept_as } => {
                let kept = kept_as
                    .as_ref()
                    .map(|name| format!(" A copy is kept as {name}."));
                format!(
                    "The user discarded the work of agent {name}, with its worktree.{}",
                    kept.unwrap_or_default()
                )
            }
        }
    }
}

impl Agent {
    /// What the parent's session has to hold for the announcement to count as delivered.
    pub(super) fn announcement_id(&self) -> String {
        format!("{}.work.{}", self.id, self.work.fates)
    }
}

impl Agents {
    pub(super) fn work_event(&mut self, at: usize, event: WorkEvent) {
        let Agent { work, name, .. } = &mut self.agents[at];
        let before = work.clone();
        match event {
            WorkEvent::Verified(Checked {
                verification, tree, ..
            }) => {
                (work.verification, work.verified_tree) = (Some(verification), tree);
                work.changed_since_verified = false;
            }
            WorkEvent::TreeRead(tree) => {
                work.changed_since_verified = work
                    .verified_tree
                    .as_ref()
                    .is_some_and(|verified| *verified != tree);
            }
            WorkEvent::NotesEdited(notes) => work.notes = notes,
            WorkEvent::NotesSent { tree } => work.tree_at_notes = Some(tree),
            WorkEvent::Decided(fate) => {
                (work.fates, work.announcement) = (work.fates + 1, Some(fate.announce(name)));
                work.fate = Some(fate);
                self.forget_overlaps(at);
            }
        }
        if self.agents[at].work != before {
            self.record_work(at);
        }
    }

    pub(super) fn announcements_collected(&mut self, delivered: &[String]) {
        for at in 0..self.agents.len() {
            let agent = &mut self.agents[at];
            if agent.work.announcement.is_some() && delivered.contains(&agent.announcement_id()) {
                agent.work.announcement = None;
                self.record_work(at);
            }
        }
    }

    fn record_work(&mut self, at: usize) {
        let Agent { id, work, .. } = &self.agents[at];
        self.record(Entry::Work {
            agent: id.clone(),
            work: Box::new(work.clone()),
        });
    }
}
