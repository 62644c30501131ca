//! Gives each live worktree ten ports of its own, across all of the user's servers.
//!
//! A file named after the first port holds the worktree's path. The ports are free again once that folder is gone.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::platform::dirs;

/// Below the ports that systems hand out by themselves.
const RANGE: std::ops::Range<u16> = 20_000..30_000;
const PORTS_EACH: u16 = 10;

/// Returns the first of the worktree's ports.
pub fn reserve(worktree: &Path) -> Result<u16> {
    let folder = dirs::state().join("ports");
    reserve_in(&folder, worktree)
        .with_context(|| format!("cannot reserve ports in {}", folder.display()))
}

/// The first of the ports that the worktree already has.
pub fn find(worktree: &Path) -> Option<u16> {
    let mut files = fs::read_dir(dirs::state().join("ports")).ok()?.flatten();
    let own = files.find(|file| {
        fs::read(file.path()).is_ok_and(|owner| owner == worktree.as_os_str().as_bytes())
    })?;
    own.file_name().to_str()?.parse().ok()
}

fn reserve_in(folder: &Path, worktree: &Path) -> Result<u16> {
    dirs::create_private(folder)?;
    let lock = dirs::private_file().write(true).open(folder.join("lock"))?;
    lock.lock()?;
    let file = |port: u16| folder.join(port.to_string());
    let owner = |port: u16| {
        fs::read(file(port))
            .ok()
            .map(|path| PathBuf::from(std::ffi::OsStr::from_bytes(&path)))
    };
    let firsts = || RANGE.step_by(PORTS_EACH.into());
    if let Some(port) = firsts().find(|&port| owner(port).as_deref() == Some(worktree)) {
        return Ok(port);
    }
    let is_unused = |first: u16| {
        (first..first + PORTS_EACH)
            .all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
    };
    let port =
        firsts().find(|&port| owner(port).is_none_or(|owner| !owner.exists()) && is_unused(port));
    let port = port.context("none is free")?;
    fs::write(file(port), worktree.as_os_str().as_bytes())?;
    Ok(port)
}

#[test]
fn a_worktree_keeps_its_ports_and_shares_them_with_no_other() {
    let [state, one, two] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let reserve = |worktree: &Path| reserve_in(state.path(), worktree).unwrap();
    let (first, second) = (reserve(one.path()), reserve(two.path()));
    assert!(first.abs_diff(second) >= PORTS_EACH);
    assert_eq!([reserve(one.path()), reserve(two.path())], [first, second]);
}
