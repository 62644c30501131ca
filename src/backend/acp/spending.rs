//! Turns an agent's running totals into the cost and tokens of each run.

use agent_client_protocol_schema::v1::{self as acp, UsageUpdate};
use serde_json::json;

use super::output::Output;
use crate::agents::{Report, Usage};
use crate::backend::Step;

#[derive(Default)]
pub struct Spending {
    /// The session's cost in dollars, as far as it has been reported to the core.
    pub total: f64,
}

impl Spending {
    /// Returns whether the update has a cost. Zero does not count, because a model without a price is reported as free.
    pub fn update(&mut self, update: &UsageUpdate, out: &mut Output) -> bool {
        let dollars = (update.cost.as_ref())
            .filter(|cost| cost.currency.eq_ignore_ascii_case("USD") && cost.amount > 0.0);
        let mut cost = 0.0;
        if let Some(total) = dollars.map(|cost| cost.amount) {
            // A total below the last one means that the agent has begun to count anew.
            cost = if total < self.total {
                total
            } else {
                total - self.total
            };
            self.total = total;
            out.push(Step::AppendToSession(
                json!({ "type": "acp", "cost": total }),
            ));
        }
        out.report(Report::Spent {
            usage: Usage {
                cost,
                ..Usage::default()
            },
            context_tokens: Some(update.used).filter(|&used| used > 0),
        });
        dollars.is_some()
    }
}

pub fn report_tokens(tokens: &acp::Usage, out: &mut Output) {
    out.report(Report::Spent {
        usage: Usage {
            input: tokens.input_tokens,
            output: tokens.output_tokens,
            cache_read: tokens.cached_read_tokens.unwrap_or(0),
            cache_write: tokens.cached_write_tokens.unwrap_or(0),
            cost: 0.0,
        },
        context_tokens: None,
    });
}
