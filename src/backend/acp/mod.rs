//! Agents that are other programs, spoken to in the Agent Client Protocol, version 1.

mod calls;
pub mod check;
mod codex;
mod driver;
mod ending;
mod failure;
mod kind;
pub mod launch;
mod opencode;
mod output;
mod permissions;
mod project_files;
mod setup;
mod spending;
mod steering;
mod stream;
pub mod support;
mod trust;
