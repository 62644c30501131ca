//! What the user can do with an agent's finished work: land, push, discard, remove or verify it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::shell::Progress;
use super::{Skip, Workspace};
use crate::agents::{Agent, Checked, Verify, Worktree};
use crate::git::discard::{self, Discarded};
use crate::git::guard::Guard;
use crate::git::landing::{self, Control};
use crate::git::plan::{self, LandingPlan, Method};
use crate::git::push::{self, Push};
use crate::git::removal::{self, AtRisk};
use crate::git::{message, snapshot};
use crate::platform::environment;

const PULL_REQUEST_TIME: u64 = 60_000;
const NOT_VERIFIED: &str = "The work has not been verified";

/// Each `Plan…` changes nothing, and gives what the user is asked to confirm.
#[derive(Debug)]
pub enum Operation {
    PlanLanding {
        left_out: Vec<PathBuf>,
    },
    Land(Box<LandingPlan>, Method),
    /// For a shell command. `force` lands work that has not passed.
    LandAtOnce {
        squash: bool,
        message: Option<String>,
        force: bool,
    },
    PlanRemoval,
    Remove,
    PlanDiscard,
    Discard,
    PlanPush,
    Push(Push),
    Verify,
}

pub enum OperationResult {
    /// `unverified` says why the work does not count as passed.
    LandingPlan {
        plan: Box<LandingPlan>,
        unverified: Option<&'static str>,
    },
    Landed {
        into: String,
        summary: String,
        left_out: Vec<PathBuf>,
    },
    /// The user can change the message and try again.
    LandingFailed {
        message: String,
        error: String,
    },
    RemovalPlan(AtRisk),
    DiscardPlan(AtRisk),
    Discarded(Discarded),
    PushPlan(Push),
    Verified(Box<Checked>),
    Done(String),
}

impl OperationResult {
    /// Whether nothing has been done yet.
    pub fn is_plan(&self) -> bool {
        use OperationResult::{DiscardPlan, LandingPlan, PushPlan, RemovalPlan};
        matches!(
            self,
            LandingPlan { .. } | RemovalPlan(_) | DiscardPlan(_) | PushPlan(_)
        )
    }
}

impl Operation {
    /// Whether the user must learn the outcome even if they have closed the review.
    pub fn changes_repository(&self) -> bool {
        matches!(
            self,
            Self::Land(..) | Self::Remove | Self::Discard | Self::Push(_)
        )
    }
}

impl Workspace {
    pub fn perform(
        &self,
        operation: Operation,
        agent: &Agent,
        control: &Control,
        progress: Progress,
    ) -> Result<OperationResult> {
        let session = &self.sources.cwd;
        let teardown = &|| self.tear_down();
        let worktree = || self.required_worktree();
        let plan_landing = |left_out: &[PathBuf]| {
            let message = self.commit_message(worktree()?, agent);
            plan::plan(worktree()?, session, message, left_out)
        };
        Ok(match operation {
            Operation::PlanLanding { left_out } => OperationResult::LandingPlan {
                plan: Box::new(plan_landing(&left_out)?),
                unverified: self.unverified(worktree()?, agent)?,
            },
            Operation::Land(plan, method) => land(worktree()?, &plan, method, control),
            Operation::LandAtOnce {
                squash,
                message,
                force,
            } => {
                let mut plan = plan_landing(&[])?;
                if let Some(message) = message {
                    plan.set_message(message);
                }
                if !force && let Some(reason) = self.unverified(worktree()?, agent)? {
                    bail!("{reason}. Add --force to land it all the same");
                }
                let method = method_for_shell(&plan, squash)?;
                land(worktree()?, &plan, method, control)
            }
            Operation::PlanRemoval => {
                OperationResult::RemovalPlan(removal::at_risk(worktree()?, session)?)
            }
            Operation::Remove => {
                OperationResult::Done(removal::remove(worktree()?, session, teardown)?)
            }
            Operation::PlanDiscard => {
                OperationResult::DiscardPlan(discard::plan(worktree()?, session)?)
            }
            Operation::Discard => {
                OperationResult::Discarded(discard::discard(worktree()?, session, teardown)?)
            }
            Operation::PlanPush => OperationResult::PushPlan(push::plan(
                worktree()?,
                self.commit_message(worktree()?, agent),
            )?),
            Operation::Push(confirmed) => {
                let pushed = push::push(worktree()?, &confirmed, control)?;
                OperationResult::Done(format!("{pushed} {}", self.open_pull_request(worktree()?)))
            }
            Operation::Verify => {
                ensure!(
                    self.cwd.is_dir(),
                    "{} is gone, so nothing can be run there",
                    self.cwd.display()
                );
                let checked = self.verify(&agent.spec.verify, &Skip::Never, progress)?;
                let settings = self.settings()?;
                let usual = "There is nothing to verify. That needs a worktree, and a `verify` command in .pi/pi-agents/config.json.";
                checked.map_or_else(
                    || OperationResult::Done(settings.left_out.unwrap_or(usual.into())),
                    |checked| OperationResult::Verified(Box::new(checked)),
                )
            }
        })
    }

    /// Removes a worktree that was asked to go after its run, if nothing would be lost. Returns a note on that.
    /// `of_copies` is what [`Self::clean_up_copies`] has returned.
    pub fn clean_up(&self, of_copies: &[String]) -> Result<String> {
        let of_copies = of_copies.join(" ");
        if !of_copies.is_empty() && self.has_copies() {
            return Ok(format!(
                "The worktree was kept, because its host may have more work. {of_copies}"
            ));
        }
        let note = format!("{} {of_copies}", self.remove_if_unused()?);
        Ok(note.trim_end().into())
    }

    fn required_worktree(&self) -> Result<&Worktree> {
        self.worktree.as_ref().context("the agent has no worktree")
    }

    fn remove_if_unused(&self) -> Result<String> {
        let worktree = self.required_worktree()?;
        let teardown = &|| self.tear_down();
        if !worktree.temporary {
            removal::remove_if_clean(worktree, teardown)
        } else if !worktree.path.exists() {
            Ok("The worktree was removed.".into())
        } else if discard::is_unchanged(worktree)? {
            Ok(format!(
                "The agent changed nothing. {}",
                discard::discard(worktree, &self.sources.cwd, teardown)?.summary
            ))
        } else {
            Ok("The worktree was kept, because it has changes.".into())
        }
    }

    /// The agent's own commit messages, or else its description.
    fn commit_message(&self, worktree: &Worktree, agent: &Agent) -> String {
        // The description of an agent that the user has started is its task, cut short.
        let task = agent
            .runs()
            .next()
            .and_then(|run| run.prompt.trim().lines().next());
        let subject = match task {
            Some(task) if agent.spec.description.ends_with('…') => task,
            _ => &agent.spec.description,
        };
        let mut letters = subject.trim().chars();
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        let description = first.chain(letters);
        message::of_own_commits(worktree, &self.sources.cwd)
            .ok()
            .flatten()
            .unwrap_or_else(|| description.collect())
    }

    fn unverified(&self, worktree: &Worktree, agent: &Agent) -> Result<Option<&'static str>> {
        let has_changed =
            || snapshot::tree_id(worktree).is_ok_and(|tree| Some(tree) != agent.work.verified_tree);
        Ok(match (&agent.work.verification, &agent.spec.verify) {
            (Some(_), _) if has_changed() => Some("The work has changed since it was verified"),
            (Some(verification), _) => {
                (!verification.passed).then_some("The work has failed its verification")
            }
            (None, Verify::Off) => None,
            (None, Verify::Configured) => match self.settings()? {
                settings if settings.left_out.is_some() => Some(
                    "The work has not been verified, because the project's commands are not trusted",
                ),
                settings => settings.config.commands.verify.and(Some(NOT_VERIFIED)),
            },
            (None, _) => Some(NOT_VERIFIED),
        })
    }

    fn open_pull_request(&self, worktree: &Worktree) -> String {
        if environment::find_program("gh").is_none() {
            return "No pull request was opened, because `gh` is not installed.".into();
        }
        // `gh` runs git, which would not have the worktree's guard.
        let dir = if worktree.path.exists() && Guard::of(&worktree.path).is_none() {
            &worktree.path
        } else {
            &worktree.repo
        };
        let here = Self {
            place: None,
            ..self.clone()
        };
        let finished = here.run_plain(
            r#"gh pr create --fill --head="$PI_AGENTS_BRANCH""#,
            dir,
            PULL_REQUEST_TIME,
            &mut |_| {},
        );
        if !finished.passed() {
            return format!("`gh` opened no pull request: {}", finished.output);
        }
        let address = finished.output.lines().last().unwrap_or_default();
        format!("The pull request is {address}")
    }
}

fn land(
    worktree: &Worktree,
    plan: &LandingPlan,
    method: Method,
    control: &Control,
) -> OperationResult {
    match landing::land(worktree, plan, method, control) {
        Ok(summary) => OperationResult::Landed {
            into: plan.into.clone(),
            left_out: plan.left_out.clone(),
            summary,
        },
        Err(error) => OperationResult::LandingFailed {
            message: plan.message.clone(),
            error: format!("The work did not land: {error:#}."),
        },
    }
}

fn method_for_shell(plan: &LandingPlan, squash: bool) -> Result<Method> {
    let LandingPlan {
        from,
        into,
        conflicts,
        foreign,
        ..
    } = plan;
    // A squash is the agent's own work, as `agents diff` shows it.
    let method = if !squash {
        Method::Merge
    } else if foreign.is_empty() {
        Method::Squash
    } else {
        Method::OwnChangesOnly
    };
    ensure!(
        plan.allows(method) || conflicts.is_empty(),
        "{from} conflicts with {into} in {}. Nothing has changed",
        conflicts.join(", ")
    );
    ensure!(
        plan.allows(method) && (squash || foreign.is_empty()),
        "a merge of {from} would bring more into {into} than the agent's work. Add --squash, or use the review"
    );
    Ok(method)
}
