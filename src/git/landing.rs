//! Brings an agent's work into the user's branch. Nothing is pushed.

use anyhow::{Context, Result, bail, ensure};

use super::command::{Git, names};
use super::plan::{self, LandingPlan, LeftOut, Method, Work};
use super::undo::Undo;
use super::{Cancel, Checkout, own_work, presence};
use crate::agents::Worktree;
use crate::agents::figures::short_list;
use crate::platform::process as os;

const CHANGED: &str =
    "the work or your checkout has changed since you were asked. Review it and try again";

/// The ways to stop a landing while it runs.
#[derive(Clone, Default)]
pub struct Control {
    pub cancel: Cancel,
    /// The server's process marker. If the server is killed, its sweeper uses the marker to end git
    /// and undo the landing.
    pub marker: Option<String>,
}

impl Control {
    pub(super) fn apply(&self, git: Git) -> Git {
        self.marker
            .iter()
            .fold(git.until(&self.cancel), |git, marker| {
                git.env(os::MARKER, marker)
            })
    }
}

/// Commits the uncommitted work in the agent's worktree.
pub(super) fn commit_all(git: &Git, message: &str, left_out: LeftOut) -> Result<()> {
    plan::stage_all(git, left_out)?;
    // A change that was staged and then reverted in the file leaves nothing to commit.
    if !git.test("diff --cached --quiet --ignore-submodules=none", &[])? {
        git.run("commit --message", &[&message])?;
    }
    Ok(())
}

/// A rebase that fails is aborted, so the agent's branch is as it was.
fn rebase(worktree: &Worktree, onto: &str, control: &Control) -> Result<()> {
    let checkout = Checkout::find(&worktree.path)?;
    if checkout.is_ancestor(onto, "HEAD")? {
        return Ok(());
    }
    let words = "rebase --no-autostash --no-autosquash --no-update-refs --no-fork-point";
    let rebased = control.apply(checkout.git()).run(words, &[&onto]);
    if rebased.is_err() && checkout.unfinished()?.is_some() {
        checkout.git().run("rebase --abort", &[])?;
        bail!("the agent's commits do not apply one by one. Merge or squash instead");
    }
    rebased.map(drop)
}

/// Makes the agent's branch hold exactly what is to land.
fn prepare_branch(
    worktree: &Worktree,
    plan: &LandingPlan,
    method: Method,
    control: &Control,
) -> Result<()> {
    if !plan.uncommitted.is_empty() || !plan.left_out.is_empty() {
        let git = control.apply(Git::at(&worktree.path));
        let target = Checkout::find(&plan.checkout)?;
        let base = (!plan.left_out.is_empty())
            .then(|| own_work::base(worktree, std::slice::from_ref(&plan.tip), &target, &git))
            .transpose()?;
        commit_all(
            &git,
            &plan.message,
            base.as_ref()
                .map(|base| (base.commit.as_str(), &plan.left_out[..])),
        )?;
    }
    if method == Method::Rebase {
        rebase(worktree, &plan.head, control)?;
    }
    Ok(())
}

/// Carries out the confirmed plan, unless anything has changed since. A failure leaves the user's
/// checkout unchanged.
pub fn land(
    worktree: &Worktree,
    confirmed: &LandingPlan,
    method: Method,
    control: &Control,
) -> Result<String> {
    let LandingPlan {
        checkout,
        from,
        into,
        message,
        ..
    } = confirmed;
    let current = plan::plan(worktree, checkout, message.clone(), &confirmed.left_out)?;
    ensure!(
        LandingPlan {
            merge_message: confirmed.merge_message.clone(),
            ..current
        } == *confirmed
            && confirmed.allows(method),
        CHANGED
    );
    prepare_branch(worktree, confirmed, method, control).map_err(|error| {
        anyhow::anyhow!("in the agent's worktree, {error:#}\nYour checkout is as it was")
    })?;

    // Plan again, because commit hooks take time and may change the work. This time the objects are
    // written to the real repository.
    let target = Checkout::find(checkout)?;
    let work = Work::read(worktree, &presence::repository(worktree)?)?;
    let plan = plan::plan_with(
        worktree,
        &target,
        &work,
        &work.tip,
        message.clone(),
        &target.git(),
    )?;
    ensure!(plan.into == *into, CHANGED);
    let planned = match method {
        Method::Rebase => Method::Merge,
        other => other,
    };
    let outcome = plan.outcomes.get(&planned).context(CHANGED)?;
    ensure!(
        !control.cancel.is_cancelled(),
        "the landing was cancelled. Your checkout is as it was"
    );

    let subject = if method == Method::Merge {
        confirmed.merge_message.clone()
    } else {
        message.clone()
    };
    let undo = Undo::begin(&target, &plan.head, outcome, control.marker.as_deref())?;
    let mut summary = format!("Landed {from} in {into}. Nothing was pushed.");
    if let Err(error) = apply(
        &control.apply(target.git()),
        &plan,
        method,
        &outcome.tree,
        &subject,
    ) {
        match undo
            .run()
            .with_context(|| format!("{error:#}, and then it could not be undone"))?
        {
            Some(state) => bail!("{error:#}\n{state}"),
            None => summary += &format!(" After the commit, {error:#}"),
        }
    }
    let mut extra = plan::changed_paths(&target.git(), &plan.head, "HEAD")?;
    extra.retain(|path, _| !outcome.changed.contains_key(path));
    if !extra.is_empty() {
        summary += &format!(
            " The commit also has {}, which you or a hook staged meanwhile.",
            short_list(&names(extra.keys()))
        );
    }
    let landed = target.commit("HEAD")?.unwrap_or_default();
    let partial = method == Method::OwnChangesOnly
        || plan
            .earlier_squash
            .as_ref()
            .is_some_and(|earlier| earlier.partial);
    let squash = own_work::Squash {
        commit: plan.tip.clone(),
        partial,
    };
    if matches!(method, Method::Squash | Method::OwnChangesOnly)
        && let Err(error) = own_work::record_squash(&target, from, &squash, &landed)
    {
        summary += &format!(
            " The squash could not be recorded, so landing this branch again may conflict: {error}."
        );
    }
    Ok(summary)
}

fn apply(git: &Git, plan: &LandingPlan, method: Method, tree: &str, message: &str) -> Result<()> {
    const MERGE: &str = "merge --no-ff --no-squash --no-autostash --no-edit";
    match method {
        // After a squash, `git merge` would apply that work a second time.
        Method::Merge if plan.earlier_squash.is_none() && !plan.has_hidden_edits => {
            return git
                .run(
                    &format!("{MERGE} --commit --message"),
                    &[&message, &plan.tip],
                )
                .map(drop);
        }
        Method::Rebase => {
            return git
                .run("merge --ff-only --no-squash --no-autostash", &[&plan.tip])
                .map(drop);
        }
        // This records the second parent and changes no file.
        Method::Merge => drop(git.run(
            &format!("{MERGE} --no-commit --strategy=ours"),
            &[&plan.tip],
        )?),
        Method::Squash | Method::OwnChangesOnly => {}
    }
    git.switch_tree(&plan.head, tree)?;
    git.run("commit --message", &[&message]).map(drop)
}

impl Git {
    /// Changes the index and the files from one tree to another, and keeps uncommitted changes to
    /// other files.
    pub(super) fn switch_tree(&self, from: &str, to: &str) -> Result<()> {
        // Without a refresh, a file with a new timestamp counts as edited. Exit code 1 only means
        // that some file really is edited.
        self.output("update-index -q --refresh", &[], &[])?
            .expect(&[0, 1])?;
        self.run("read-tree -m -u --no-recurse-submodules", &[&from, &to])
            .map(drop)
    }
}
