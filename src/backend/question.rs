//! `AskParent`, the tool with which an agent asks a question. It is the same on every backend.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agents::Asked;
pub use crate::catalog::selectors::ASK_PARENT as TOOL;

const MAX_QUESTION_CHARS: usize = 4_000;
const MAX_OPTIONS: usize = 10;
const MAX_OPTION_CHARS: usize = 300;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct QuestionTool {
    name: &'static str,
    description: &'static str,
    #[cfg_attr(test, ts(type = "import('./schema.ts').Schema"))]
    input_schema: Value,
}

pub fn definition() -> QuestionTool {
    QuestionTool {
        name: TOOL,
        description: "Ask whoever gave you this task one question, and wait for the answer. Use it only when a wrong guess would be costly.",
        input_schema: json!({
            "type": "object",
            "required": ["question"],
            "properties": {
                "question": { "type": "string", "description": "Include what they need to know to answer" },
                "options": { "type": "array", "items": { "type": "string" }, "description": "Answers to choose from" },
            },
        }),
    }
}

/// The error is for the agent's model.
pub fn read(call: String, args: &Value) -> Result<Asked, String> {
    #[derive(Deserialize)]
    struct Args {
        question: String,
        options: Option<Vec<String>>,
    }
    let Args { question, options } =
        Args::deserialize(args).map_err(|error| format!("Invalid arguments: {error}."))?;
    let options = options
        .iter()
        .flatten()
        .map(|option| option.trim().to_owned());
    let options: Vec<String> = options.filter(|option| !option.is_empty()).collect();
    let is_longer = |text: &str, limit| text.chars().nth(limit).is_some();
    if question.trim().is_empty() {
        Err("The question is empty.".into())
    } else if is_longer(&question, MAX_QUESTION_CHARS) {
        Err(format!(
            "The question is too long: the limit is {MAX_QUESTION_CHARS} characters."
        ))
    } else if options.len() > MAX_OPTIONS
        || options
            .iter()
            .any(|option| is_longer(option, MAX_OPTION_CHARS))
    {
        Err(format!(
            "The limit is {MAX_OPTIONS} options of {MAX_OPTION_CHARS} characters each."
        ))
    } else {
        Ok(Asked {
            call,
            text: question.trim().into(),
            options,
        })
    }
}

#[test]
fn blank_options_are_dropped_and_a_blank_or_huge_question_is_refused() {
    let read = |args| read(String::new(), &args);
    assert_eq!(
        read(json!({ "question": "Which?", "options": [" a ", ""] }))
            .unwrap()
            .options,
        ["a"]
    );
    for (args, problem) in [
        (json!({ "question": " " }), "empty"),
        (json!({ "question": "x".repeat(4_001) }), "4000 characters"),
        (
            json!({ "question": "Which?", "options": vec!["a"; 11] }),
            "10 options",
        ),
        (json!({}), "missing field `question`"),
    ] {
        assert!(read(args).unwrap_err().contains(problem));
    }
}
