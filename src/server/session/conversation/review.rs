//! Does the git work that the review asks for.

use anyhow::Context as _;

use super::counts;
use crate::agents::{Agent, Agents, Worktree};
use crate::git::changes::{self, Subject};
use crate::git::{landing, plan, removal};
use crate::server::jobs::Queue;
use crate::server::message::Message;
use crate::server::screen::ScreenMessage;
use crate::server::session::context::SessionContext;
use crate::ui::highlight;
use crate::ui::layers::review::{Job, JobResult};

const MAX_HIGHLIGHTED_BYTES: usize = 64 << 10;

/// The agent's worktree, if it may be landed or removed now.
pub fn idle_worktree<'a>(agent: &'a Agent, agents: &Agents) -> Result<&'a Worktree, String> {
    let no_worktree = || {
        format!(
            "{} has no worktree: its changes are in your checkout already.",
            agent.name
        )
    };
    let worktree = agent.spec.worktree.as_ref().ok_or_else(no_worktree)?;
    match agents
        .active()
        .find(|other| other.spec.cwd.starts_with(&worktree.path))
    {
        Some(busy) => Err(format!(
            "{} is still at work in the worktree. Wait for it, or stop it.",
            busy.name
        )),
        None => Ok(worktree),
    }
}

pub fn run(job: Job, agent: &Agent, agents: &Agents, cx: &SessionContext) {
    let (id, name) = (agent.id.clone(), agent.name.clone());
    if let Job::Load(path) = job {
        let (subject, asked) = (counts::subject(agent, cx.cwd()), path.clone());
        return cx.jobs.run(
            Queue::Diffs,
            move || Ok(load(&subject, path)),
            |result| {
                let result = result.unwrap_or_else(|error| JobResult::Loaded {
                    asked,
                    diff: Err(error),
                    colors: Vec::new(),
                });
                Message::Screen(ScreenMessage::Review {
                    agent: id,
                    result,
                    warning: None,
                })
            },
        );
    }
    let changes_repository = matches!(job, Job::Land(..) | Job::Remove);
    let report = move |result: Result<JobResult, String>| {
        let result = result.unwrap_or_else(JobResult::Failed);
        let warning = match &result {
            JobResult::Done(text) | JobResult::Failed(text) if changes_repository => {
                Some(format!("{name}: {text}"))
            }
            _ => None,
        };
        Message::Screen(ScreenMessage::Review {
            agent: id,
            result,
            warning,
        })
    };
    let worktree = match idle_worktree(agent, agents) {
        Ok(worktree) => worktree.clone(),
        Err(reason) => return cx.mailbox.send(report(Err(reason))),
    };
    let (cwd, message) = (
        cx.cwd().to_owned(),
        capitalize(agent.spec.description.trim()),
    );
    let control = landing::Control {
        cancel: cx.worktrees.landings.clone(),
        marker: Some(cx.launch.marker.clone()),
    };
    let (queue, reservation) = (
        Queue::Repository(worktree.repo.clone()),
        cx.worktrees.reserve(&worktree.path),
    );
    let work = move || match job {
        Job::PlanLanding | Job::Load(_) => {
            plan::plan(&worktree, &cwd, message).map(|plan| JobResult::Plan(Box::new(plan)))
        }
        Job::Land(plan, method) => landing::land(&worktree, &plan, method, &control)
            .map(JobResult::Done)
            .context("The work did not land"),
        Job::PlanRemoval => removal::at_risk(&worktree, &cwd).map(JobResult::Risk),
        Job::Remove => removal::remove(&worktree, &cwd).map(JobResult::Done),
    };
    let reserved = || {
        let done = reservation
            .run(work)
            .ok_or("An agent has begun to work in the worktree, so nothing was done.")?;
        done.map_err(|error| format!("{error:#}."))
    };
    cx.jobs.run(queue, reserved, report);
}

fn capitalize(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

fn load(subject: &Subject, path: String) -> JobResult {
    let diff = changes::read(subject, Some(&path)).map_err(|error| format!("{error:#}."));
    let colors = diff.as_ref().ok().and_then(|diff| {
        let code: String = diff
            .lines
            .iter()
            .flat_map(|line| [if line.sign == '@' { "" } else { &line.text }, "\n"])
            .collect();
        let language = diff.files.get(diff.shown)?.path.rsplit(['.', '/']).next()?;
        highlight(
            language,
            &code[..code.floor_char_boundary(MAX_HIGHLIGHTED_BYTES)],
        )
    });
    JobResult::Loaded {
        asked: path,
        diff,
        colors: colors.unwrap_or_default(),
    }
}
