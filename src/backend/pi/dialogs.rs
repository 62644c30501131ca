//! Converts the dialogs of an agent's extensions, and their answers, from and to Pi's RPC format.

use serde_json::{Value, json};

use super::messages::{string, strings};
use crate::agents::{Choice, Dialog, Form, Millis};

/// Returns `None` for a request that needs no answer.
pub fn read(request: &Value, now: Millis) -> Option<Dialog> {
    let form = match request["method"].as_str()? {
        "select" => Form::Select {
            options: strings(&request["options"]),
        },
        "confirm" => Form::Confirm {
            message: string(&request["message"]),
        },
        "input" => Form::Input {
            placeholder: string(&request["placeholder"]),
        },
        "editor" => Form::Editor {
            prefill: string(&request["prefill"]),
        },
        _ => return None,
    };
    let expires_at = request["timeout"]
        .as_f64()
        .filter(|&timeout| timeout > 0.0)
        .map(|timeout| now.saturating_add(timeout as Millis));
    Some(Dialog {
        id: string(&request["id"]),
        title: string(&request["title"]),
        form,
        expires_at,
    })
}

pub fn answer(id: &str, choice: Choice) -> Value {
    let (key, value) = match choice {
        Choice::Confirmed(confirmed) => ("confirmed", json!(confirmed)),
        Choice::Value(value) => ("value", json!(value)),
        Choice::Declined => ("cancelled", json!(true)),
    };
    json!({ "type": "extension_ui_response", "id": id, key: value })
}
