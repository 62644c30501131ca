//! Agents that are `pi --mode rpc` processes.

pub mod ahead;
mod dialogs;
mod driver;
pub mod fork;
pub mod launch;
pub(super) mod messages;
pub mod project;
pub mod session;
#[cfg(test)]
mod tests;

pub use driver::Pi;
