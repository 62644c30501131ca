//! Agents that are `pi --mode rpc` processes.

pub mod ahead;
mod dialogs;
mod driver;
pub mod fork;
mod launch;
pub(super) mod messages;
pub mod session;
#[cfg(test)]
mod tests;

pub use driver::Pi;
