//! Agents that are `pi --mode rpc` processes.

mod dialogs;
mod driver;
mod launch;
mod messages;
#[cfg(test)]
mod tests;

pub use driver::Pi;
pub use launch::Launcher;
