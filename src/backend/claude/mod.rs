//! Agents that are `claude` processes, spoken to in stream-json.

mod driver;
pub mod launch;
mod messages;
mod requests;
pub mod support;
mod tools;

pub use driver::Claude;
