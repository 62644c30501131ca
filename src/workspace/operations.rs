//! What the user can do with an agent's finished work: land, push, discard, remove or verify it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::shell::Progress;
use super::{Skip, Workspace};
use crate::agents::{Agent, Checked, Worktree};
use crate::changes::discard::{self, Discarded};
use crate::changes::landing::{self, Control};
use crate::changes::plan::{self, LandingPlan, Method};
use crate::changes::push::{self, Push};
use crate::changes::removal::{self, AtRisk};
use crate::changes::{Change, Current};
use crate::git::guard::Guard;
use crate::platform::environment;

const PULL_REQUEST_TIME: u64 = 60_000;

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
        let teardown = &|| self.tear_down();
        let change = || self.required_change();
        Ok(match operation {
            Operation::PlanLanding { left_out } => {
                let (plan, unverified) = self.plan_landing(agent, &left_out, true, progress)?;
                let plan = Box::new(plan);
                OperationResult::LandingPlan { plan, unverified }
            }
            Operation::Land(plan, method) => land(change()?, &plan, method, control),
            Operation::LandAtOnce {
                squash,
                message,
                force,
            } => {
                let (mut plan, unverified) = self.plan_landing(agent, &[], !force, progress)?;
                if let Some(message) = message {
                    plan.set_message(message);
                }
                if !force && let Some(reason) = unverified {
                    bail!("{reason}. Add --force to land it all the same");
                }
                let method = method_for_shell(&plan, squash)?;
                land(change()?, &plan, method, control)
            }
            Operation::PlanRemoval => OperationResult::RemovalPlan(removal::at_risk(change()?)?),
            Operation::Remove => OperationResult::Done(removal::remove(change()?, teardown)?),
            Operation::PlanDiscard => OperationResult::DiscardPlan(discard::plan(change()?)?),
            Operation::Discard => {
                OperationResult::Discarded(discard::discard(change()?, teardown)?)
            }
            Operation::PlanPush => {
                let current = change()?.read()?;
                OperationResult::PushPlan(push::plan(&current, commit_message(&current, agent))?)
            }
            Operation::Push(confirmed) => {
                let pushed = push::push(change()?, &confirmed, control)?;
                OperationResult::Done(format!(
                    "{pushed} {}",
                    self.open_pull_request(&change()?.worktree)
                ))
            }
            Operation::Verify => {
                ensure!(
                    self.cwd.is_dir(),
                    "{} is gone, so nothing can be run there",
                    self.cwd.display()
                );
                let checked = self.verify(&agent.spec.verify, Skip::Never, progress)?;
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

    fn required_change(&self) -> Result<&Change> {
        self.change.as_ref().context("the agent has no worktree")
    }

    /// Also returns why the work that would land does not count as passed.
    fn plan_landing(
        &self,
        agent: &Agent,
        left_out: &[PathBuf],
        may_verify: bool,
        progress: Progress,
    ) -> Result<(LandingPlan, Option<&'static str>)> {
        let (change, verify) = (self.required_change()?, &agent.spec.verify);
        let mut current = change.read_for_landing()?;
        // Version 0.2.0 did not store which command had passed.
        if may_verify
            && current.has_worktree()
            && current.old_verdict().is_some_and(|verdict| verdict.passed)
        {
            self.verify(verify, Skip::IfKnown, progress)?;
            current = change.read_for_landing()?;
        }
        let plan = plan::plan(change, &current, commit_message(&current, agent), left_out)?;
        let unverified = self.unverified(&current, &plan.tree, verify)?;
        Ok((plan, unverified))
    }

    fn remove_if_unused(&self) -> Result<String> {
        let change @ Change { worktree, .. } = self.required_change()?;
        let teardown = &|| self.tear_down();
        if !worktree.temporary {
            removal::remove_if_clean(change, teardown)
        } else if !worktree.path.exists() {
            Ok("The worktree was removed.".into())
        } else if discard::is_unchanged(change)? {
            Ok(format!(
                "The agent changed nothing. {}",
                discard::remove(change, teardown)?.summary
            ))
        } else {
            Ok("The worktree was kept, because it has changes.".into())
        }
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

/// The agent's own commit messages, or else its description.
fn commit_message(current: &Current, agent: &Agent) -> String {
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
    current
        .commit_messages()
        .ok()
        .flatten()
        .unwrap_or_else(|| description.collect())
}

fn land(change: &Change, plan: &LandingPlan, method: Method, control: &Control) -> OperationResult {
    match landing::land(change, plan, method, control) {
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
    let can_only_squash = plan.allows(Method::Squash) && !plan.allows(Method::Merge);
    let method = if !squash && !can_only_squash {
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
