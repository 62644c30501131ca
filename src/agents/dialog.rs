//! What an agent can ask the user, and how the user can answer.

use serde::{Deserialize, Serialize};

use super::{MAX_PROMPT_BYTES, Millis};

/// A question from an agent to the user.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Dialog {
    pub id: String,
    pub title: String,
    pub form: Form,
    pub expires_at: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Form {
    Select {
        options: Vec<String>,
    },
    Confirm {
        message: String,
    },
    Input {
        placeholder: String,
    },
    Editor {
        prefill: String,
    },
    /// The agent's own question. Any text answers it, and the options are suggestions.
    Question {
        options: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Choice {
    Confirmed(bool),
    Value(String),
    Declined,
}

impl Form {
    pub fn accepts(&self, choice: &Choice) -> bool {
        match (self, choice) {
            (_, Choice::Declined) | (Self::Confirm { .. }, Choice::Confirmed(_)) => true,
            (Self::Confirm { .. }, _) | (_, Choice::Confirmed(_)) => false,
            (Self::Select { options }, Choice::Value(chosen)) => options.contains(chosen),
            (Self::Question { .. }, Choice::Value(text)) if text.trim().is_empty() => false,
            (_, Choice::Value(text)) => text.len() <= MAX_PROMPT_BYTES,
        }
    }
}
