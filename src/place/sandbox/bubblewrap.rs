//! Turns mounts into a command of bubblewrap.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};

use super::mounts::{Mount, Mounts};
use super::store::{self, Store};
use crate::platform::{environment, run};

/// With `--as-pid-1`, every process in the sandbox ends when its first one does.
const FLAGS: &str = "--unshare-all --as-pid-1 --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";
const REMEDY: &str = "The sandbox needs Linux, the package `bubblewrap`, and user namespaces. Install it, or set `sandbox` to \"off\"";
/// What bubblewrap prints when AppArmor has made its user namespace useless.
const SIGNS_OF_APPARMOR: [&str; 2] = ["setting up uid map: Permission denied", "RTM_NEWADDR"];
const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const APPARMOR_REMEDY: &str = "AppArmor refuses user namespaces, as it does by default on Ubuntu 24.04. Allow them for bubblewrap: \
`sudo apt install apparmor-profiles && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && \
sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`";

/// What happens to the agent's changes in its private folders and overlays.
#[derive(Clone, Copy, PartialEq)]
pub enum Changes {
    Kept,
    /// Another sandbox is writing the overlays.
    KeptInPrivateFolders,
    Dropped,
}

/// A sandbox that shows all files read-only, and has no network.
pub fn command(start: impl FnOnce(&Path) -> Command) -> Result<Command> {
    let program = environment::find_program("bwrap")
        .with_context(|| format!("there is no `bwrap`. {REMEDY}"))?;
    let mut command = start(&program);
    command.args(FLAGS.split(' '));
    Ok(command)
}

/// Adds what the user can do, if bubblewrap has failed for lack of a namespace.
pub fn with_remedy(error: anyhow::Error) -> anyhow::Error {
    let said = format!("{error:#}");
    let is_restricted = fs::read_to_string(APPARMOR_SWITCH).is_ok_and(|value| value.trim() == "1");
    let is_about_namespaces = ["namespace", "uid map"]
        .iter()
        .any(|word| said.contains(word));
    let said = said.trim_end().trim_end_matches('.');
    if SIGNS_OF_APPARMOR.iter().any(|sign| said.contains(sign))
        || (is_restricted && is_about_namespaces)
    {
        anyhow!("{said}. {APPARMOR_REMEDY}")
    } else if is_about_namespaces {
        anyhow!("{said}. {REMEDY}")
    } else {
        error
    }
}

/// Fails with bubblewrap's words if it cannot make this sandbox.
pub fn try_out(mut command: Command) -> Result<()> {
    run::ask(command.arg("true"), &|| false).map(drop)
}

/// This also makes the folders of the store that the arguments name.
pub fn arguments(
    mounts: &Mounts,
    store: &Store,
    changes: Changes,
    has_overlays: bool,
) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    let mut hidden_folders = Vec::new();
    let mut add = |option: &str, paths: &[&Path]| {
        words.push(OsString::from(option));
        words.extend(paths.iter().map(OsString::from));
    };
    for (path, mount) in mounts.iter() {
        if let Some(kept) = in_private_folder(path, mounts, store)? {
            prepare_mount_point(&kept, path, mount);
        }
        match mount {
            Mount::ReadOnly => add("--ro-bind-try", &[path, path]),
            Mount::Writable => add("--bind-try", &[path, path]),
            Mount::From(source) => add("--ro-bind", &[source, path]),
            Mount::Temporary => add("--tmpfs", &[path]),
            Mount::Hidden if path.is_dir() => {
                add("--tmpfs", &[path]);
                hidden_folders.push(path);
            }
            Mount::Hidden if path.exists() => add("--ro-bind", &[Path::new("/dev/null"), path]),
            Mount::Hidden => {}
            // A later mount may have made the real link visible.
            Mount::Link(_)
                if path
                    .parent()
                    .is_some_and(|folder| mounts.is_visible(folder)) => {}
            Mount::Link(target) => match in_private_folder(path, mounts, store)? {
                Some(kept) if changes != Changes::Dropped || has_overlays => {
                    let _ = std::os::unix::fs::symlink(target, kept);
                }
                _ => add("--symlink", &[target, path]),
            },
            Mount::Private => {
                let kept = store.folder("private", path)?;
                if changes != Changes::Dropped {
                    add("--bind", &[&kept, path]);
                } else if has_overlays {
                    add("--overlay-src", &[&kept]);
                    add("--tmp-overlay", &[path]);
                } else {
                    add("--tmpfs", &[path]);
                }
            }
            Mount::Overlay => {
                let kept = store.folder("overlay", path)?;
                add("--overlay-src", &[path]);
                if changes == Changes::Kept {
                    add("--overlay", &[&kept, &store.folder("work", path)?, path]);
                } else {
                    add("--overlay-src", &[&kept]);
                    add("--tmp-overlay", &[path]);
                }
            }
        }
    }
    for folder in hidden_folders {
        add("--remount-ro", &[folder]);
    }
    Ok(words)
}

/// Where the store has this path, if it lies directly in a private folder.
fn in_private_folder(path: &Path, mounts: &Mounts, store: &Store) -> Result<Option<PathBuf>> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if *mounts.at(folder) == Mount::Private => {
            Ok(Some(store.folder("private", folder)?.join(name)))
        }
        _ => Ok(None),
    }
}

/// The agent may have left a link where a mount now goes, and bubblewrap would follow it.
fn prepare_mount_point(kept: &Path, path: &Path, mount: &Mount) {
    let Ok(found) = kept.symlink_metadata() else {
        return;
    };
    let fits = match mount {
        Mount::Link(target) => fs::read_link(kept).is_ok_and(|old| old == *target),
        Mount::From(source) if source.is_file() => found.is_file(),
        _ if path.is_file() => found.is_file(),
        _ => found.is_dir(),
    };
    if !fits {
        store::remove_all(kept);
    }
}
