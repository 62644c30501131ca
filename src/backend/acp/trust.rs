//! Decides whether a program may load the settings in its working directory. Settings can run commands, and the
//! programs load them without asking. So this is decided before each process starts, from the files as they are then.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::kind::Kind;
use super::project_files;
use crate::agents::Spec;
use crate::catalog::{Sources, trust};
use crate::git::{self, Checkout};
use crate::platform::dirs;

/// Why a program must not load the settings, and what the user can do.
pub type Objection = String;

/// An agent's worktree, and the user's checkout that it is a copy of.
struct Copy {
    worktree: Checkout,
    users: Checkout,
}

/// `program` is the first word of the command.
pub fn objection(
    kind: Kind,
    program: &str,
    spec: &Spec,
    sources: &Sources,
) -> Result<Option<Objection>> {
    let name = spec.backend.to_string();
    let cwd =
        (spec.cwd.canonicalize()).with_context(|| format!("cannot open {}", spec.cwd.display()))?;
    let checkout = Checkout::find(&cwd).ok();
    let copy = match &checkout {
        Some(checkout) => copy_of(checkout, spec, sources)?,
        None => None,
    };
    // A launcher such as `npx` has project settings of its own.
    let is_known = Kind::of_word(program) != Kind::Other;
    let home = dirs::home().canonicalize().unwrap_or_default();

    for folder in cwd.ancestors() {
        let copy = (copy.as_ref()).filter(|copy| folder.starts_with(&copy.worktree.root));
        let original = copy.map_or(folder.to_owned(), |copy| copy.original(folder));
        let shown = dirs::abbreviate(&original);
        let remedy = format!(
            "To trust it, use /trust in a Pi that runs in {shown}, or start that Pi with -a."
        );
        if !is_known && folder == cwd && !is_trusted(&original, sources) {
            return Ok(Some(format!(
                "{name} may run commands from a project's settings, and {shown} is not trusted. {remedy}"
            )));
        }
        // The settings in the home folder are the user's own.
        let present = project_files::present(kind, folder);
        if folder != home && !present.is_empty() && !is_trusted(&original, sources) {
            let files = Vec::from_iter(present.iter().map(|path| dirs::abbreviate(path)));
            return Ok(Some(format!(
                "{name} would load {}, which can run commands, and {shown} is not trusted. {remedy}",
                files.join(" and ")
            )));
        }
        if let Some(copy) = copy {
            let mut files = Vec::from_iter(project_files::all(kind, folder));
            if !is_known {
                files.extend(project_files::likely(&name, folder)?);
            }
            if let Some(objection) = copy.objection(&name, &files) {
                return Ok(Some(objection));
            }
        }
        let is_top = (checkout.as_ref()).is_some_and(|checkout| checkout.root == folder);
        if is_top && !project_files::is_read_above_repository(kind) {
            break;
        }
    }
    Ok(None)
}

/// `None` if the agent works in a checkout of the user's.
fn copy_of(checkout: &Checkout, spec: &Spec, sources: &Sources) -> Result<Option<Copy>> {
    let users = match (Checkout::find(&sources.cwd), &spec.worktree) {
        (Ok(own), _) if own.common_dir == checkout.common_dir => own,
        (_, Some(worktree)) => Checkout::find(&worktree.repo)?,
        _ => return Ok(None),
    };
    let worktree = checkout.clone();
    Ok((users.root != worktree.root).then_some(Copy { worktree, users }))
}

impl Copy {
    fn original(&self, path: &Path) -> PathBuf {
        let inside = self.worktree.subfolder(path).components();
        self.users.root.components().chain(inside).collect()
    }

    /// Trust in a project does not cover settings that came with another branch, or that an agent wrote.
    fn objection(&self, name: &str, files: &[PathBuf]) -> Option<Objection> {
        let is_new =
            |file: &&PathBuf| !project_files::is_the_users(file, &self.worktree, &self.users);
        let file = files.iter().find(is_new)?;
        Some(format!(
            "{name} could run commands from {}, which your checkout does not have in that form. Review the file. Then remove it, or copy it to {}.",
            dirs::abbreviate(file),
            dirs::abbreviate(&self.original(file)),
        ))
    }
}

/// A yes to a project's agent files or commands does not count here.
fn is_trusted(folder: &Path, sources: &Sources) -> bool {
    let in_session = if git::in_project(folder, &sources.cwd) {
        sources.trust
    } else if sources.cwd.starts_with(folder) {
        trust::in_pi(sources, folder)
    } else {
        None
    };
    in_session.or_else(|| trust::saved_with_pi(&sources.agent_dir, folder)) == Some(true)
}
