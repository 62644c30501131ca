//! Agents that are other programs, spoken to in the Agent Client Protocol, version 1.

mod calls;
pub mod check;
mod driver;
mod ending;
pub mod launch;
mod output;
mod permissions;
mod setup;
mod spending;
mod steering;
mod stream;
pub mod support;
