//! Reads the text that a turn ends with. An ACP agent has none of our tools, so it asks questions and hands in
//! structured answers in that text.

use agent_client_protocol_schema::v1::StopReason;
use serde_json::{Value, json};

use crate::agents::Asked;
use crate::backend::answer::Schema;
use crate::backend::question;

const QUESTION: &str = "ASK PARENT:";
const OPTION: &str = "OPTION:";

pub const HOW_TO_ASK: &str = "\
Decide most things yourself, and state your assumptions. Ask only when a wrong guess would be costly, such as work \
that would have to be redone or a step that cannot be undone, and you cannot find the answer yourself. To ask, end \
your turn with a line that starts with `ASK PARENT:` and has the question, and then a line that starts with `OPTION:` \
for each answer that you suggest. The answer is your next message. Nobody answers a question in any other form.";

pub fn how_to_answer(schema: &Value) -> String {
    format!("Your final message must be only JSON that matches this JSON Schema: {schema}")
}

/// The error says why the turn has no answer.
pub fn outcome(reason: StopReason, text: &str) -> Result<(), String> {
    Err(match reason {
        StopReason::MaxTokens => "The answer was cut off at the model's output limit.",
        StopReason::MaxTurnRequests => "The agent reached its own limit on model requests.",
        StopReason::Refusal => "The model refused the task.",
        StopReason::Cancelled => "The agent's turn was aborted.",
        _ if text.trim().is_empty() => "The agent ended its turn without an answer.",
        _ => return Ok(()),
    }
    .into())
}

/// Returns the rest of a line that starts with the label. Models like to add Markdown around it.
fn after<'a>(label: &str, line: &'a str) -> Option<&'a str> {
    let rest = line.trim_start_matches([' ', '*', '-', '#']);
    Some(rest.strip_prefix(label)?.trim_start_matches('*').trim())
}

/// The error is for the agent's model.
pub fn question(text: &str) -> Option<Result<Asked, String>> {
    let lines = Vec::from_iter(text.lines());
    let at = (lines.iter()).rposition(|line| after(QUESTION, line).is_some())?;
    let (mut question, mut options) = (vec![after(QUESTION, lines[at])?], Vec::new());
    for line in &lines[at + 1..] {
        match after(OPTION, line) {
            Some(option) => options.push(option),
            None => question.push(line),
        }
    }
    let args = json!({ "question": question.join("\n"), "options": options });
    Some(question::read(uuid::Uuid::new_v4().to_string(), &args))
}

/// Reads the JSON that is the whole text, or else its last fenced block.
pub fn value(schema: &Value, text: &str) -> Result<Value, String> {
    let fenced = || {
        let block = text.rsplit("```").nth(1)?;
        serde_json::from_str(block.strip_prefix("json").unwrap_or(block)).ok()
    };
    let value = serde_json::from_str(text)
        .or_else(|error| fenced().ok_or(format!("the message is not JSON: {error}")))?;
    Schema::new(schema)?.check(value)
}

#[test]
fn a_question_is_found_with_or_without_markdown_and_only_at_the_start_of_a_line() {
    for text in [
        "I am not sure.\nASK PARENT: Which one?\nOPTION: red\nOPTION: blue",
        "**ASK PARENT:** Which one?\r\n\r\n- OPTION: red\r\n- **OPTION:** blue\r\n",
    ] {
        let asked = question(text).unwrap().unwrap();
        assert_eq!(asked.text, "Which one?");
        assert_eq!(asked.options, ["red", "blue"]);
    }
    assert!(question("I did not need ASK PARENT: at all.").is_none());
    assert!(question("ASK PARENT:").unwrap().is_err());
}

#[test]
fn an_answer_is_bare_or_fenced_json() {
    let schema = json!({ "type": "object" });
    for text in [r#" {"n": 1} "#, "Here:\n```json\n{\"n\": 1}\n```\nDone."] {
        assert_eq!(value(&schema, text), Ok(json!({ "n": 1 })));
    }
    assert!(value(&schema, "one").unwrap_err().contains("not JSON"));
    assert!(value(&schema, "[]").unwrap_err().contains("object"));
}
