//! What an agent can be made of: models, tool selectors, and the arguments of the agent tools.

pub mod arguments;
pub mod models;
pub mod selectors;
