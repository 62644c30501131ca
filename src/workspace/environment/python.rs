//! Sets the variables that load `assets/python/sitecustomize.py` and tell it about the worktree.

use anyhow::Result;

use super::paths::Folders;
use crate::git::listing;
use crate::platform::environment::{self, Changes};
use crate::runtime;

const SEARCH_PATH: &str = "PYTHONPATH";
/// Each line is a kind and a path.
const FOLDERS: &str = "PI_AGENTS_PYTHON";
/// Linux refuses to start a program with a variable of more than 128 KiB.
const MAX_BYTES: usize = 16_000;
/// The endings of ignored folders that are many, and that Python imports nothing from.
const WITHOUT_MODULES: [&str; 4] = ["__pycache__", "_cache", ".egg-info", "node_modules"];

pub fn add_hook(folders: &Folders, changes: &mut Changes) -> Result<()> {
    let mut lines = vec![format!("worktree {}", folders.worktree.display())];
    let mut ignored = Vec::new();
    for top in &folders.checkouts {
        if !listing::tracked(top, "*.py".as_ref())?.is_empty() {
            lines.push(format!("checkout {}", top.display()));
            let found = listing::ignored_folders(top)?;
            ignored.extend(
                found
                    .iter()
                    .map(|path| top.join(path).display().to_string()),
            );
        }
    }
    if lines.len() == 1 && listing::tracked(&folders.worktree, "*.py".as_ref())?.is_empty() {
        return Ok(());
    }
    // They come first, because a worktree can be inside the checkout.
    lines.splice(
        1..1,
        folders
            .others
            .iter()
            .map(|top| format!("checkout {}", top.display())),
    );
    ignored.retain(|path| !WITHOUT_MODULES.iter().any(|end| path.ends_with(end)));
    // Installed packages are near the top, so the deepest folders are the ones to leave out.
    ignored.sort_by_key(|path| path.matches('/').count());
    let mut text = lines.join("\n");
    for path in ignored {
        if text.len() < MAX_BYTES {
            text += &format!("\nignored {path}");
        }
    }
    changes.insert(FOLDERS.into(), Some(text));

    // Python runs only the first `sitecustomize` that it finds. Ours then runs the next.
    let hook = runtime::unpack_python_hook()?.display().to_string();
    let mapped = changes.remove(SEARCH_PATH).flatten();
    let search_path = match mapped.or_else(|| environment::text(SEARCH_PATH)) {
        Some(users) => format!("{hook}:{users}"),
        None => hook,
    };
    changes.insert(SEARCH_PATH.into(), Some(search_path));
    Ok(())
}
