//! Gives included copies modification times from before the worktree's sources.
//!
//! A copy may have been built from other code. If it looked newer than the sources, a tool such as `make` would keep
//! it. The copies keep their order among themselves, so that what was out of date still is.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;

use crate::git::command::{self, Git};

/// A host's clock may be behind ours by this much.
const CLOCK_DIFFERENCE: Duration = Duration::from_secs(24 * 3_600);

/// A worktree's tracked files, including those of its submodules.
pub struct Sources {
    /// The files, and the folders that hold them.
    paths: HashSet<PathBuf>,
    pub oldest: SystemTime,
}

impl Sources {
    pub fn read(worktree: &Path) -> Result<Self> {
        let listing = Git::at(worktree).bytes("ls-files -z --recurse-submodules", &[])?;
        let mut sources = Self {
            paths: HashSet::from([PathBuf::new()]),
            oldest: SystemTime::now(),
        };
        for file in command::fields(&listing).map(command::path) {
            if let Some(time) = modified(&worktree.join(&file)) {
                sources.oldest = sources.oldest.min(time);
            }
            for path in file.ancestors() {
                if !sources.paths.insert(path.into()) {
                    break;
                }
            }
        }
        Ok(sources)
    }

    /// Whether this is a tracked file, or a folder that holds one.
    pub fn has(&self, path: &Path) -> bool {
        self.paths.contains(path)
    }
}

/// `None` for a link, because setting its time would change the file that it leads to.
fn modified(path: &Path) -> Option<SystemTime> {
    let found = path.symlink_metadata().ok()?;
    found.modified().ok().filter(|_| !found.is_symlink())
}

/// The time for the copy of each of these files in `root`, and of each of their folders that holds no source.
/// A time is only moved if it has to be. It then moves to a whole second, which every file system can store.
pub fn before(
    limit: SystemTime,
    root: &Path,
    files: &[PathBuf],
    sources: &Sources,
) -> BTreeMap<PathBuf, SystemTime> {
    let paths: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors()).collect();
    let mut by_time = BTreeMap::<SystemTime, Vec<&Path>>::new();
    for path in paths.into_iter().filter(|path| !sources.has(path)) {
        if let Some(time) = modified(&root.join(path)) {
            by_time.entry(time).or_default().push(path);
        }
    }
    let (mut times, mut later) = (BTreeMap::new(), seconds(limit));
    for (own, paths) in by_time.into_iter().rev() {
        let time = if seconds(own) < later {
            own
        } else {
            UNIX_EPOCH + Duration::from_secs(later.saturating_sub(1))
        };
        later = seconds(time);
        times.extend(paths.into_iter().map(|path| (path.to_owned(), time)));
    }
    times
}

fn seconds(time: SystemTime) -> u64 {
    (time.duration_since(UNIX_EPOCH).unwrap_or_default()).as_secs()
}

/// A shell script that sets the times of these files of the worktree, when it runs at the top of a host's copy.
pub fn script_for_host(worktree: &Path, files: &[PathBuf]) -> Result<Vec<u8>> {
    let sources = Sources::read(worktree)?;
    let limit = sources.oldest - CLOCK_DIFFERENCE;
    let mut script = b"export TZ=UTC0\n".to_vec();
    for (path, time) in before(limit, worktree, files, &sources) {
        let stamp = jiff::Timestamp::try_from(time)?.strftime("%Y%m%d%H%M.%S");
        script.extend(format!("touch -c -t {stamp} ./").bytes());
        script.extend(shlex::bytes::try_quote(path.as_os_str().as_bytes())?.iter());
        script.push(b'\n');
    }
    Ok(script)
}
