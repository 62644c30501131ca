//! Agents that are `claude` processes, spoken to in stream-json.

mod answer;
mod driver;
pub mod launch;
mod messages;
mod requests;
pub mod support;
#[cfg(test)]
mod tests;
mod tools;
pub mod version;

pub use driver::Claude;
