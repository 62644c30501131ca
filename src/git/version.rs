//! Checks that the user's git is recent enough.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::command::Git;

/// The first version with `git merge-tree --write-tree`, which finds conflicts without changing a
/// checkout.
const MIN_VERSION: [u32; 2] = [2, 38];

/// Returns git's version. The error says why agents cannot have worktrees.
pub fn check() -> Result<String> {
    let output = Git::at(Path::new("/")).run("--version", &[]).ok();
    check_output(
        &output.context("git is not on PATH, so agents cannot have worktrees. Install git")?,
    )
}

fn check_output(output: &str) -> Result<String> {
    let version = output.trim_start_matches("git version ");
    let numbers: Vec<u32> = version
        .split(['.', ' '])
        .map_while(|number| number.parse().ok())
        .collect();
    let [major, minor] = MIN_VERSION;
    ensure!(
        numbers[..] >= MIN_VERSION[..],
        "git is {version}, and worktrees need {major}.{minor} or later. Update git"
    );
    Ok(version.to_owned())
}

#[test]
fn versions_are_read_as_vendors_print_them() {
    for version in [
        "2.38.0",
        "2.39.5 (Apple Git-154)",
        "2.47.1.windows.1",
        "2.50.0-rc1",
        "3.0.0",
    ] {
        assert_eq!(
            check_output(&format!("git version {version}")).unwrap(),
            version
        );
    }
    for version in ["2.37.7", "2.9.5", "1.99.0"] {
        assert!(
            check_output(&format!("git version {version}"))
                .unwrap_err()
                .to_string()
                .contains("need 2.38 or later")
        );
    }
}
