//! Checks an agent's answer against the call's `output_schema`.

use jsonschema::Validator;
use serde_json::Value;

use crate::agents::figures::excerpt;

/// The tool that an agent calls to submit its answer.
pub const TOOL: &str = "submit_result";

pub struct Schema(Validator);

impl Schema {
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::validator_for(schema)
            .map(Self)
            .map_err(|error| format!("output_schema is not a usable JSON Schema: {error}."))
    }

    /// Returns the valid answer, or the validation errors. A string is also tried as JSON, because
    /// models often submit JSON that way.
    pub fn check(&self, answer: Value) -> Result<Value, String> {
        let describe = |error: jsonschema::ValidationError| {
            format!(
                "value{}: {}",
                error.instance_path(),
                excerpt(&error.to_string(), 300)
            )
        };
        let problems: Vec<String> = self.0.iter_errors(&answer).take(10).map(describe).collect();
        if problems.is_empty() {
            return Ok(answer);
        }
        let parsed = answer
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok());
        parsed
            .filter(|parsed| self.0.is_valid(parsed))
            .ok_or_else(|| problems.join("; "))
    }
}
