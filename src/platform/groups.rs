//! Remembers the process groups that run under a marker, so that they can be ended without reading their environment.
//! macOS hides that of its own programs, and a command can clear it.
//!
//! Each group is an empty file `<marker>.<group>.<start time in seconds>.group`. `child/groups.ts` writes them for an agent.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::dirs;
use super::process::{earliest_start_in, start_time};

/// Gives an agent the start of its files' paths.
pub const VARIABLE: &str = "PI_AGENTS_GROUPS";
/// A group's number can be used again once it is empty. So a group whose first process has exited counts only for this
/// long after its file was last touched.
const TRUSTED_FOR: Duration = Duration::from_secs(30);
const MAX_START_TIME_ERROR: u64 = 3;

pub fn prefix(marker: &str) -> Option<PathBuf> {
    Some(dirs::runtime().ok()?.join(marker))
}

pub fn record(marker: &str, leader: u32) {
    if let Some((prefix, started)) = prefix(marker).zip(start_time(leader)) {
        let _ = fs::write(format!("{}.{leader}.{started}.group", prefix.display()), "");
    }
}

fn files(marker: &str) -> impl Iterator<Item = PathBuf> {
    let entries = dirs::runtime().into_iter().flat_map(fs::read_dir).flatten();
    let is_ours = move |name: &str| name.starts_with(marker) && name.ends_with(".group");
    let ours = entries
        .flatten()
        .filter(move |entry| entry.file_name().to_str().is_some_and(is_ours));
    ours.map(|entry| entry.path())
}

fn group_in(file: &Path) -> Option<u32> {
    let mut fields = file.file_name()?.to_str()?.rsplit('.').skip(1);
    let (started, group): (u64, u32) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let is_same = match start_time(group) {
        Some(time) => time.abs_diff(started) <= MAX_START_TIME_ERROR,
        None => {
            let age = file.metadata().ok()?.modified().ok()?.elapsed();
            age.is_ok_and(|age| age < TRUSTED_FOR)
                && earliest_start_in(group)? + MAX_START_TIME_ERROR >= started
        }
    };
    (is_same && group > 1).then_some(group)
}

/// The groups under every marker that starts with this one.
pub fn under(marker: &str) -> Vec<u32> {
    files(marker).filter_map(|file| group_in(&file)).collect()
}

pub fn forget(marker: &str) {
    files(marker).for_each(|file| _ = fs::remove_file(file));
}

#[test]
fn a_number_that_another_process_may_have_got_is_not_trusted() -> std::io::Result<()> {
    let (folder, own) = (tempfile::tempdir()?, std::process::id());
    let started = start_time(own).unwrap_or_default();
    let read = |group: u32, started: u64, age: u64| {
        let file = folder.path().join(format!("m.{group}.{started}.group"));
        fs::File::create(&file)?
            .set_modified(std::time::SystemTime::now() - Duration::from_secs(age))?;
        std::io::Result::Ok(group_in(&file))
    };
    assert_eq!(read(own, started, 600)?, Some(own));
    assert_eq!(read(own, started - 60, 0)?, None);

    let mut shell = super::environment::command("sh");
    let mut shell = super::process::own_session(shell.args(["-c", "sleep 60 &"])).spawn()?;
    let exited = shell.wait().map(|_| shell.id())?;
    assert_eq!(read(exited, started + 3_600, 1)?, None);
    assert_eq!(read(exited, started, 1)?, Some(exited));
    assert_eq!(read(exited, started, 600)?, None);
    super::process::signal_group(exited, super::process::Signal::SIGKILL);
    Ok(())
}
