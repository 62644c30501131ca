//! Keeps agents' change counts current, and does the git work that the review pane asks for.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::Server;
use super::worker::Worker;
use crate::agents::{Agent, AgentId, Event, Millis, RunId};
use crate::git::changes::{self, Subject};
use crate::git::{Cancel, landing, plan, removal};
use crate::ui::highlight;
use crate::ui::layers::review::{Job, News};

const SHORTEST_PAUSE: Millis = 1_000;
const LONGEST_HIGHLIGHTED: usize = 64 << 10;

pub struct Reviews {
    reader: Worker,
    /// The agents whose changes are being counted, with the number of the latest count that was begun.
    counting: HashMap<AgentId, u64>,
    counts_begun: u64,
    /// Ends a landing that quitting has waited too long for.
    pub give_up: Cancel,
    /// When running agents' changes are next counted, and how long the last count took.
    pub due: Option<Millis>,
    took: Duration,
}

impl Reviews {
    pub fn new() -> Self {
        Self {
            reader: Worker::new(),
            counting: HashMap::new(),
            counts_begun: 0,
            give_up: Cancel::default(),
            due: None,
            took: Duration::ZERO,
        }
    }
}

impl Server {
    fn subject(&self, agent: &Agent) -> Subject {
        match &agent.spec.worktree {
            Some(worktree) => Subject::Worktree(Box::new(worktree.clone()), self.cwd()),
            None => Subject::Touched(agent.touched()),
        }
    }

    /// Counting takes at most a tenth of the time, however large the repository.
    pub(super) fn schedule_counts(&mut self) {
        let pause = SHORTEST_PAUSE.max(
            self.reviews.took.as_millis() as Millis
                * 10
                * self.conversation.agents.limits().max_concurrent as Millis,
        );
        let wanted = self
            .conversation
            .agents
            .active()
            .any(Agent::may_have_changes);
        self.reviews.due = wanted.then(|| self.reviews.due.unwrap_or(self.clock.now() + pause));
    }

    pub(super) fn count_running(&mut self) {
        let running = self
            .conversation
            .agents
            .active()
            .filter(|agent| agent.run.attempt().is_some() && agent.may_have_changes());
        for agent in running.map(|agent| agent.id.clone()).collect::<Vec<_>>() {
            if !self.reviews.counting.contains_key(&agent) {
                self.count(agent, None);
            }
        }
        self.reviews.due = None;
        self.schedule_counts();
    }

    /// `last` is the run whose result waits for this.
    pub(super) fn count(&mut self, agent: AgentId, last: Option<RunId>) {
        let Some(subject) = self
            .conversation
            .agents
            .get(&agent)
            .map(|agent| self.subject(agent))
        else {
            return;
        };
        self.reviews.counts_begun += 1;
        let (number, mailbox) = (self.reviews.counts_begun, self.mailbox.clone());
        self.reviews.counting.insert(agent.clone(), number);
        // Each count has a thread, so that a large repository holds up no other agent's result.
        tokio::task::spawn_blocking(move || {
            let started = Instant::now();
            let changes = changes::read(&subject, None)
                .ok()
                .map(|diff| diff.changes());
            let took = started.elapsed();
            mailbox.then(move |server| {
                server.reviews.took = took;
                let is_latest = server.reviews.counting.get(&agent) == Some(&number);
                if is_latest {
                    server.reviews.counting.remove(&agent);
                }
                let changes = changes.filter(|_| is_latest);
                let reload = server
                    .screen
                    .as_mut()
                    .and_then(|screen| screen.ui.reload_review(&agent));
                server.feed(Event::ChangesCounted {
                    agent: agent.clone(),
                    changes,
                    last,
                });
                reload
                    .into_iter()
                    .for_each(|job| server.review(agent.clone(), job));
            });
        });
    }

    pub(super) fn review(&mut self, id: AgentId, job: Job) {
        let Some(agent) = self.conversation.agents.get(&id) else {
            return;
        };
        let (subject, mailbox) = (self.subject(agent), self.mailbox.clone());
        let changes_things = matches!(job, Job::Land(..) | Job::Remove);
        let name = agent.name.clone();
        let tell = move |news: anyhow::Result<News>| {
            let news = news.unwrap_or_else(|error| News::Failed(format!("{error:#}.")));
            mailbox.then(move |server| {
                // The user may have closed the review, opened another conversation or quit.
                let watched = server
                    .screen
                    .as_ref()
                    .is_some_and(|screen| screen.is_attached() && screen.ui.is_reviewing(&id));
                if let News::Done(text) | News::Failed(text) = &news
                    && changes_things
                    && !watched
                {
                    server.warn(format!("{name}: {text}"));
                }
                let next = server
                    .screen
                    .as_mut()
                    .and_then(|screen| screen.ui.review_news(&id, news));
                next.into_iter()
                    .for_each(|job| server.review(id.clone(), job));
            });
        };
        let worktree = match (&job, &subject) {
            (Job::Load(path), _) => {
                let path = path.clone();
                return self
                    .reviews
                    .reader
                    .run(move || tell(Ok(load(&subject, &path))));
            }
            (_, Subject::Worktree(worktree, _)) => worktree.clone(),
            (_, Subject::Touched(_)) => {
                return tell(Err(anyhow::anyhow!(
                    "{} has no worktree: its changes are in your checkout already",
                    agent.name
                )));
            }
        };
        if let Some(busy) = self
            .conversation
            .agents
            .active()
            .find(|other| other.spec.cwd.starts_with(&worktree.path))
        {
            return tell(Err(anyhow::anyhow!(
                "{} is still at work in the worktree. Wait for it, or stop it",
                busy.name
            )));
        }
        let cwd = self.cwd();
        let mut letters = agent.spec.description.trim().chars();
        let message: String = letters
            .next()
            .into_iter()
            .flat_map(char::to_uppercase)
            .chain(letters)
            .collect();
        if let Job::Remove = job {
            self.feed(Event::EndProcessesIn(worktree.path.clone()));
        }
        let control = landing::Control {
            cancel: self.reviews.give_up.clone(),
            marker: Some(self.launch.marker.clone()),
        };
        let reservation = self.worktrees.reserve(&worktree.path);
        self.worktrees.git.run(&worktree.repo.clone(), move || {
            let done = reservation.run(|| match job {
                Job::PlanLanding | Job::Load(_) => {
                    plan::plan(&worktree, &cwd, message).map(|plan| News::Plan(Box::new(plan)))
                }
                Job::Land(plan, method) => landing::land(&worktree, &plan, method, &control)
                    .map(News::Done)
                    .context("The work did not land"),
                Job::PlanRemoval => removal::at_risk(&worktree, &cwd).map(News::Risk),
                Job::Remove => removal::remove(&worktree, &cwd).map(News::Done),
            });
            tell(done.unwrap_or_else(|| {
                Err(anyhow::anyhow!(
                    "an agent has begun to work in the worktree, so nothing was done"
                ))
            }));
        });
    }
}

fn load(subject: &Subject, path: &str) -> News {
    let diff = changes::read(subject, Some(path)).map_err(|error| format!("{error:#}."));
    let colors = diff.as_ref().ok().and_then(|diff| {
        let code: String = diff
            .lines
            .iter()
            .flat_map(|line| [if line.sign == '@' { "" } else { &line.text }, "\n"])
            .collect();
        highlight(
            diff.files.get(diff.shown)?.path.rsplit(['.', '/']).next()?,
            &code[..code.floor_char_boundary(LONGEST_HIGHLIGHTED)],
        )
    });
    News::Loaded {
        asked: path.into(),
        diff,
        colors: colors.unwrap_or_default(),
    }
}
