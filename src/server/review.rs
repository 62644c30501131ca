//! Keeps agents' change counts current, and does the git work that the review pane asks for.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Server;
use super::worker::Worker;
use crate::agents::{Agent, AgentId, Event, Millis, RunId};
use crate::git::changes::{self, Subject};
use crate::git::landing;
use crate::ui::highlight;
use crate::ui::review::{Job, News};

const SHORTEST_PAUSE: Millis = 1_000;
const LONGEST_HIGHLIGHTED: usize = 64 << 10;

pub struct Reviews {
    /// Two threads, so that looking at a large diff holds up no result.
    counter: Worker,
    reader: Worker,
    counting: HashSet<AgentId>,
    /// When running agents' changes are next counted, and how long the last count took.
    pub due: Option<Millis>,
    took: Duration,
}

impl Reviews {
    pub fn new() -> Self {
        Self {
            counter: Worker::new(),
            reader: Worker::new(),
            counting: HashSet::new(),
            due: None,
            took: Duration::ZERO,
        }
    }
}

fn subject(agent: &Agent) -> Subject {
    agent.spec.worktree.clone().map_or_else(|| Subject::Touched(agent.touched()), Subject::Worktree)
}

impl Server {
    /// Counting takes at most a tenth of the time, however large the repository.
    pub(super) fn schedule_counts(&mut self) {
        let pause = SHORTEST_PAUSE.max(
            self.reviews.took.as_millis() as Millis * 10 * self.conversation.agents.limits().max_concurrent as Millis,
        );
        let wanted = self.conversation.agents.active().any(Agent::may_have_changes);
        self.reviews.due = wanted.then(|| self.reviews.due.unwrap_or(self.clock.now() + pause));
    }

    pub(super) fn count_running(&mut self) {
        let running =
            self.conversation.agents.active().filter(|agent| agent.run.attempt().is_some() && agent.may_have_changes());
        for agent in running.map(|agent| agent.id.clone()).collect::<Vec<_>>() {
            if self.reviews.counting.insert(agent.clone()) {
                self.count(agent, None);
            }
        }
        self.reviews.due = None;
        self.schedule_counts();
    }

    /// `last` is the run whose result waits for this.
    pub(super) fn count(&mut self, agent: AgentId, last: Option<RunId>) {
        let (Some(subject), mailbox) = (self.conversation.agents.get(&agent).map(subject), self.mailbox.clone()) else {
            return;
        };
        self.reviews.counter.run(move || {
            let started = Instant::now();
            let changes = changes::read(&subject, None).ok().map(|diff| diff.changes());
            let took = started.elapsed();
            mailbox.then(move |server| {
                server.reviews.took = took;
                server.reviews.counting.remove(&agent);
                let reload = server.screen.as_mut().and_then(|screen| screen.ui.reload_review(&agent));
                server.feed(Event::Measured { agent: agent.clone(), changes, last });
                reload.into_iter().for_each(|job| server.review(agent.clone(), job));
            });
        });
    }

    pub(super) fn review(&mut self, id: AgentId, job: Job) {
        let Some(agent) = self.conversation.agents.get(&id) else { return };
        let (subject, mailbox) = (subject(agent), self.mailbox.clone());
        let tell = move |news: anyhow::Result<News>| {
            let news = news.unwrap_or_else(|error| News::Failed(format!("{error:#}.")));
            mailbox.then(move |server| {
                let next = server.screen.as_mut().and_then(|screen| screen.ui.review_news(&id, news));
                next.into_iter().for_each(|job| server.review(id.clone(), job));
            });
        };
        let worktree = match (&job, &subject) {
            (Job::Load(path), _) => {
                let path = path.clone();
                return self.reviews.reader.run(move || tell(Ok(load(&subject, &path))));
            }
            (_, Subject::Worktree(worktree)) => worktree.clone(),
            (_, Subject::Touched(_)) => {
                return tell(Err(anyhow::anyhow!(
                    "{} has no worktree: its changes are in your checkout already",
                    agent.name
                )));
            }
        };
        if let Some(busy) = self.conversation.agents.active().find(|other| other.spec.cwd.starts_with(&worktree.path)) {
            return tell(Err(anyhow::anyhow!(
                "{} is still at work in the worktree. Wait for it, or stop it",
                busy.name
            )));
        }
        let cwd = self.parent.host.as_ref().map_or(&self.launch.cwd, |host| &host.cwd).clone();
        let mut letters = agent.spec.description.trim().chars();
        let message: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        if let Job::Remove = job {
            self.feed(Event::Retire(worktree.path.clone()));
        }
        self.worktrees.git.run(move || {
            tell(match job {
                Job::PlanLanding | Job::Load(_) => {
                    landing::plan(&worktree, &cwd, message).map(|plan| News::Plan(Box::new(plan)))
                }
                Job::Land(plan, method) => landing::land(&worktree, &plan, method).map(News::Done),
                Job::PlanRemoval => landing::at_risk(&worktree, &cwd)
                    .map(|(uncommitted, unmerged)| News::Risk { uncommitted, unmerged }),
                Job::Remove => landing::remove(&worktree, &cwd).map(News::Done),
            });
        });
    }
}

fn load(subject: &Subject, path: &str) -> News {
    let diff = changes::read(subject, Some(path)).map_err(|error| format!("{error:#}."));
    let colors = diff.as_ref().ok().and_then(|diff| {
        let code: String =
            diff.lines.iter().flat_map(|line| [if line.sign == '@' { "" } else { &line.text }, "\n"]).collect();
        highlight(
            diff.files.get(diff.shown)?.path.rsplit(['.', '/']).next()?,
            &code[..code.floor_char_boundary(LONGEST_HIGHLIGHTED)],
        )
    });
    let gone = matches!(subject, Subject::Worktree(worktree) if !worktree.path.is_dir());
    News::Loaded { asked: path.into(), diff, colors: colors.unwrap_or_default(), gone }
}
