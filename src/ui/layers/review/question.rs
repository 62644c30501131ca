//! What the review pane asks before it lands or removes anything.

use crossterm::event::KeyCode;

use super::Job;
use crate::agents::figures::{count, short_list};
use crate::git::plan::{Method, Plan};

const CHOICES: [(Method, char, &str); 3] = [
    (Method::Merge, 'm', "merge"),
    (Method::Squash, 's', "squash"),
    (Method::OwnChangesOnly, 'a', "the agent's changes alone"),
];

/// A theme token, and the text in its colour.
type Paragraph = (&'static str, String);
/// A key, and what it does.
type Offer = (String, &'static str);

pub enum Question {
    /// Git is at work.
    Waiting,
    Land(Box<Plan>),
    Remove {
        uncommitted: Vec<String>,
        unmerged: Vec<String>,
        again: bool,
    },
    /// A theme token, and how it went.
    Told(&'static str, String),
}

/// What the agent is asked when its work conflicts.
pub fn resolve(
    Plan {
        into, conflicts, ..
    }: &Plan,
) -> String {
    format!(
        "Your work conflicts with the local branch {into} in: {}. Commit your work, merge {into} into your branch, resolve the conflicts so that both sides' intent survives, and commit. Do not push.",
        conflicts.join(", ")
    )
}

impl Question {
    /// Any key but those that it names says no.
    pub fn answer(self, key: Option<KeyCode>) -> (Option<Self>, Option<Job>) {
        let job = match (self, key) {
            (Self::Land(plan), Some(KeyCode::Char(typed))) => {
                let chosen = CHOICES
                    .iter()
                    .find(|(method, key, _)| *key == typed && plan.methods().contains(method));
                chosen.map(|(method, ..)| Job::Land(plan, *method))
            }
            (
                Self::Remove {
                    uncommitted,
                    unmerged,
                    again: false,
                },
                Some(KeyCode::Enter),
            ) if uncommitted.len() + unmerged.len() > 0 => {
                return (
                    Some(Self::Remove {
                        uncommitted,
                        unmerged,
                        again: true,
                    }),
                    None,
                );
            }
            // The second yes is another key, so that a double tap is not two of them.
            (Self::Remove { again: false, .. }, Some(KeyCode::Enter))
            | (Self::Remove { again: true, .. }, Some(KeyCode::Char('y'))) => Some(Job::Remove),
            _ => None,
        };
        (job.is_some().then_some(Self::Waiting), job)
    }

    pub fn describe(&self) -> (Vec<Paragraph>, Vec<Offer>) {
        let list = |token, items: &[String], say: &dyn Fn(String) -> String| {
            (!items.is_empty()).then(|| (token, say(short_list(items))))
        };
        let (text, keys) = match self {
            Self::Waiting => return (vec![("muted", "Working…".into())], Vec::new()),
            Self::Told(token, text) => return (vec![(token, text.clone())], vec![("esc".into(), "back")]),
            Self::Land(plan) => {
                let (Plan { from, into, message, .. }, methods) = (&**plan, plan.methods());
                let head = if methods.is_empty() {
                    format!("{from} cannot land in {into}. Nothing has changed.")
                } else {
                    format!("Land {from} in {into}?")
                };
                let text = vec![
                    Some(("accent", head)),
                    list("error", &plan.conflicts, &|paths| format!("Conflicts in {paths}.")),
                    list("text", &plan.uncommitted, &|paths| format!("Uncommitted work is committed first: {paths}."))
                        .filter(|_| !methods.is_empty()),
                    (!methods.is_empty()).then(|| ("text", format!("Commit message: {message}"))),
                    (!plan.submodules.is_empty())
                        .then(|| ("warning", format!("{}. That work stays in the worktree, so a submodule pointer to it will not resolve in your checkout.", plan.submodules.join(". ")))),
                    list("warning", &plan.foreign, &|commits| {
                        format!(
                            "The agent's base has {} that {into} lacks: {commits}.",
                            count(plan.foreign.len(), "commit")
                        )
                    }),
                ];
                let offered = CHOICES
                    .iter()
                    .filter(|(method, ..)| methods.contains(method))
                    .map(|(_, key, meaning)| (key.to_string(), *meaning));
                (
                    text,
                    offered
                        .chain((!plan.conflicts.is_empty()).then(|| ("r".into(), "ask the agent to resolve them")))
                        .collect(),
                )
            }
            Self::Remove { again: false, .. } => (
                vec![Some((
                    "accent",
                    "Remove the worktree? The branch is kept. Ignored files, such as .env, are deleted.".into(),
                ))],
                vec![("enter".into(), "remove")],
            ),
            Self::Remove { uncommitted, unmerged, .. } => {
                let text = vec![
                    list("warning", uncommitted, &|paths| {
                        format!("It has uncommitted work, which goes into a git stash: {paths}.")
                    }),
                    list("warning", unmerged, &|commits| {
                        format!("It has commits that have not landed, which stay on its branch: {commits}.")
                    }),
                ];
                (text, vec![("y".into(), "remove it all the same")])
            }
        };
        (
            text.into_iter().flatten().collect(),
            [keys, vec![("esc".into(), "cancel")]].concat(),
        )
    }
}
