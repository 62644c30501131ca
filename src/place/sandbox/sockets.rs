//! Finds the socket files that a sandbox could connect to. A read-only mount does not prevent that. This is for kernels
//! whose Landlock does not cover socket files.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::mounts::Mounts;
use crate::platform::dirs::{self, real};

const TIME_TO_SEARCH: Duration = Duration::from_secs(3);
/// These are large, and programs do not put sockets there.
const NOT_SEARCHED: [&str; 7] = [
    "/proc",
    "/sys",
    "/dev",
    "/usr",
    "/nix/store",
    "/gnu/store",
    "/snap",
];

/// A search is slow, and git starts a sandbox for each file that it filters. So the last search is kept in a file.
#[derive(Default, Deserialize, Serialize)]
struct Searched {
    /// The sockets' numbers in the kernel's table.
    sockets: BTreeSet<String>,
    found: BTreeSet<PathBuf>,
}

/// The kernel lists each socket under the name with which it was bound. That name may be relative, and the file may have
/// been renamed since. Then the visible folders are searched, beginning with `likely`.
pub fn visible(mounts: &Mounts, likely: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut found = BTreeSet::new();
    let mut starts = likely.to_vec();
    let mut missing = BTreeSet::new();
    for (number, name) in table.lines().skip(1).filter_map(parse) {
        let folder = real(name.parent().unwrap_or(name));
        if name.is_relative() {
            missing.insert(number.to_owned());
        } else if is_socket(name) {
            found.insert(real(name));
        } else if mounts.is_visible(&folder) || mounts.has_any_below(&folder) {
            missing.insert(number.to_owned());
            starts.insert(0, folder);
        }
    }
    let file = dirs::runtime()?.join("searched-sockets");
    let saved = fs::read(&file).unwrap_or_default();
    let mut searched: Searched = serde_json::from_slice(&saved).unwrap_or_default();
    if !missing.is_subset(&searched.sockets) {
        starts.extend(working_directories());
        searched.found.extend(search(starts, mounts));
        searched.found.retain(|path| is_socket(path));
        searched.sockets = missing;
        let _ = dirs::replace_json(&file, &searched);
    }
    found.extend(searched.found);
    found.retain(|path| is_socket(path) && mounts.is_visible(path));
    Ok(found)
}

/// The number and the name of a socket that has a file and can be connected to.
fn parse(line: &str) -> Option<(&str, &Path)> {
    const LISTENING: &str = "00010000";
    const DATAGRAM: &str = "0002";
    let mut rest = line;
    let mut fields = [""; 7];
    for field in &mut fields {
        (*field, rest) = rest.trim_start().split_once(' ')?;
    }
    let [_, _, _, flags, kind, _, number] = fields;
    let takes_connections = flags == LISTENING || kind == DATAGRAM;
    (takes_connections && !rest.starts_with('@')).then_some((number, Path::new(rest)))
}

fn is_socket(path: &Path) -> bool {
    (path.symlink_metadata()).is_ok_and(|found| found.file_type().is_socket())
}

fn working_directories() -> impl Iterator<Item = PathBuf> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.filter_map(|process| fs::read_link(process.path().join("cwd")).ok())
}

/// Looks in the nearest folders first, and returns what it has found when the time is up.
fn search(starts: Vec<PathBuf>, mounts: &Mounts) -> Vec<PathBuf> {
    let started = Instant::now();
    let mut folders = VecDeque::from(starts);
    folders.push_back("/".into());
    let mut seen: HashSet<PathBuf> = NOT_SEARCHED.iter().map(PathBuf::from).collect();
    let mut found = Vec::new();
    while let Some(folder) = folders.pop_front()
        && started.elapsed() < TIME_TO_SEARCH
    {
        let can_be_seen = mounts.is_visible(&folder) || mounts.has_any_below(&folder);
        if !can_be_seen || !seen.insert(folder.clone()) {
            continue;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_socket() => found.push(entry.path()),
                Ok(kind) if kind.is_dir() => folders.push_back(entry.path()),
                _ => {}
            }
        }
    }
    found
}
