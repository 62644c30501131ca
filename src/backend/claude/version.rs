//! Checks that the user's Claude Code is recent enough.

use anyhow::{Result, bail};
use semver::Version;

/// The oldest version that the conformance tests have been run on.
const MIN_VERSION: Version = Version::new(2, 1, 274);

/// `output` is what `claude --version` printed. A wrapper that prints no version is accepted.
pub fn check(output: &str) -> Result<()> {
    match output
        .split_whitespace()
        .find_map(|word| Version::parse(word).ok())
    {
        Some(found) if found < MIN_VERSION => {
            bail!(
                "Claude Code is {found}, and agents need {MIN_VERSION} or later. Run `claude update`."
            )
        }
        _ => Ok(()),
    }
}
