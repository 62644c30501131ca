//! Detects changes to files, however an editor saves them, and even if they do not exist yet.

use std::path::{Path, PathBuf};

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

/// Watches files until it is dropped. A folder that is created later needs a new `Watch`. So the
/// owner creates one after each change, before it reads the files again.
pub struct Watch {
    _watcher: RecommendedWatcher,
}

impl Watch {
    pub fn new(targets: &[PathBuf], changed: impl Fn() + Send + 'static) -> notify::Result<Self> {
        // Dotfile managers replace these files with symlinks, and the edits happen at the link's
        // target.
        let linked = targets
            .iter()
            .filter_map(|target| target.canonicalize().ok());
        let targets: Vec<PathBuf> = targets.iter().cloned().chain(linked).collect();
        let wanted = targets.clone();
        let concerns = move |path: &PathBuf| {
            wanted
                .iter()
                .any(|target| target.starts_with(path) || path.starts_with(target))
        };
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                if event.is_ok_and(|event| {
                    !matches!(event.kind, EventKind::Access(_)) && event.paths.iter().any(&concerns)
                }) {
                    changed();
                }
            })?;
        for target in &targets {
            if target.is_dir() {
                watcher.watch(target, RecursiveMode::Recursive)?;
            } else {
                watch_nearest_folder(&mut watcher, target)?;
            }
        }
        Ok(Self { _watcher: watcher })
    }
}

fn watch_nearest_folder(watcher: &mut RecommendedWatcher, target: &Path) -> notify::Result<()> {
    let nearest = || target.ancestors().find(|folder| folder.is_dir());
    let mut watched = None;
    // `mkdir -p` can create the next subfolder before the watch on its parent is active.
    while let Some(folder) = nearest().filter(|folder| watched != Some(*folder)) {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
        watched = Some(folder);
    }
    Ok(())
}
