//! Reads what the user has typed after `/model` and `/thinking` in an agent's pane.

use crate::agents::{Agent, Error, Model, Thinking};
use crate::protocol::extension::CallContext;
use crate::server::session::context::SessionContext;
use crate::transcript::Tone;

const THINKING_LEVELS: &str = "off, minimal, low, medium, high, xhigh or max";
const MODELS_LISTED: usize = 40;

pub fn thinking(typed: &str, agent: &Agent) -> Result<Thinking, Error> {
    let now = agent.model_of(&agent.run).1;
    let usage = || {
        Error::invalid(format!(
            "/thinking takes {THINKING_LEVELS}. It is {now} now."
        ))
    };
    Thinking::parse(typed).ok_or_else(usage)
}

/// If no model is chosen, this gives a notice that lists the choices.
pub fn choose(
    typed: &str,
    agent: &Agent,
    context: &CallContext,
    cx: &SessionContext,
) -> Result<(Model, Thinking), (Tone, String)> {
    let models = &context.available.models;
    if typed.is_empty() {
        let names =
            Vec::from_iter(models.iter().take(MODELS_LISTED).map(Model::to_string)).join(", ");
        let more = if models.len() > MODELS_LISTED {
            ", and more"
        } else {
            ""
        };
        let current = &agent.spec.model;
        let text =
            format!("The model is {current}. /model NAME changes it to one of: {names}{more}.");
        return Err((Tone::Info, text));
    }
    match cx.catalog.names.resolve(typed, &context.available) {
        Ok((model, level)) => Ok((model, level.unwrap_or(agent.spec.thinking))),
        Err(reason) => Err((Tone::Error, reason)),
    }
}
