//! Contains a panic, so that a bug in one place does not end the server and all its agents.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::log;

/// The caller must reset or drop whatever state `work` may have left half changed.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| {
        format!(
            "This is a bug in {}. {} says where it is.",
            crate::NAME,
            log::path().display()
        )
    })
}
