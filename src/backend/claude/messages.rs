//! Converts Claude's messages and tool calls to Pi's format, so that the same code draws and stores
//! both.

use serde_json::{Value, json};

use super::tools;
use crate::agents::Usage;
use crate::backend::pi::messages::{items, string, text};
use crate::backend::{answer, question};
use crate::transcript::{Block, Tool, Update};

fn name(claude: &Value) -> String {
    match claude.as_str().unwrap_or_default() {
        shared @ ("Bash" | "Read" | "Write" | "Edit" | "Grep") => shared.to_lowercase(),
        "Glob" => "find".into(),
        tools::ANSWER => answer::TOOL.into(),
        tools::ASK => question::TOOL.into(),
        other => other.into(),
    }
}

pub fn call(id: &Value, tool: &Value, input: &Value) -> Tool {
    let mut args = input.clone();
    if let Some(args) = args.as_object_mut() {
        if let Some(path) = args.remove("file_path") {
            args.insert("path".into(), path);
        }
        if tool == "Bash"
            && let Some(timeout) = args.get_mut("timeout")
        {
            *timeout = json!(timeout.as_u64().map(|millis| millis.div_ceil(1000)));
        }
    }
    Tool {
        id: string(id),
        name: name(tool),
        args,
        ..Tool::default()
    }
}

pub fn assistant(record: &Value) -> Value {
    let content = &record["message"]["content"];
    if record["error"].is_string() {
        return json!({ "role": "assistant", "stopReason": "error", "errorMessage": text(content) });
    }
    let parts = items(content).map(|part| match part["type"].as_str() {
        Some("tool_use") => {
            let Tool { id, name, args, .. } = call(&part["id"], &part["name"], &part["input"]);
            json!({ "type": "toolCall", "id": id, "name": name, "arguments": args })
        }
        _ => part.clone(),
    });
    json!({ "role": "assistant", "content": parts.collect::<Value>() })
}

/// `outcome` is Claude's structured `tool_use_result` for the call.
pub fn tool_result(part: &Value, outcome: &Value) -> Value {
    let mut content = part["content"].clone();
    for image in content
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter(|item| item["type"] == "image")
    {
        *image = json!({ "type": "image", "mimeType": image["source"]["media_type"], "data": image["source"]["data"] });
    }
    if !items(&content).any(|item| item["type"] == "image") {
        content = text(&content).into();
    }
    let details = json!({ "diff": diff(&outcome["structuredPatch"]) });
    json!({ "role": "toolResult", "toolCallId": part["tool_use_id"], "content": content, "isError": part["is_error"], "details": details })
}

/// Formats hunks as Pi does: each line starts with its sign and its line number.
fn diff(hunks: &Value) -> Option<String> {
    let hunk = |hunk: &Value| {
        let [mut old, mut new] =
            ["oldStart", "newStart"].map(|key| hunk[key].as_u64().unwrap_or(1));
        let lines = items(&hunk["lines"]).filter_map(|line| {
            let (sign, code) = line
                .as_str()?
                .split_at_checked(1)
                .filter(|(sign, _)| *sign != "\\")?;
            let number = if sign == "+" { new } else { old };
            (old, new) = (old + u64::from(sign != "+"), new + u64::from(sign != "-"));
            Some(format!("{sign}{number} {code}"))
        });
        lines.collect::<Vec<_>>().join("\n")
    };
    Some(items(hunks).map(hunk).collect::<Vec<_>>().join("\n ...\n"))
        .filter(|diff| !diff.is_empty())
}

/// Claude completes a message a block at a time, so each block streams as a message of one part.
pub fn opened(block: &Value) -> Option<Update> {
    let block = match block["type"].as_str()? {
        "text" => Block::Text(String::new()),
        "thinking" => Block::Thinking(String::new()),
        "tool_use" => Block::Tool(Box::new(call(&block["id"], &block["name"], &Value::Null))),
        _ => return None,
    };
    Some(Update::Part(0, block))
}

pub fn grown(delta: &Value) -> Option<Update> {
    let arguments = || {
        Some(
            delta["partial_json"]
                .as_str()?
                .replace("\"file_path\"", "\"path\""),
        )
    };
    let more = delta["text"]
        .as_str()
        .or(delta["thinking"].as_str())
        .map(str::to_owned)
        .or_else(arguments)?;
    Some(Update::Grow(0, more))
}

/// Updates the token counts. Claude sends them when a message starts, and corrects them when it
/// ends.
pub fn count(usage: &mut Usage, counts: &Value) {
    let fields = [
        (&mut usage.input, "input_tokens"),
        (&mut usage.output, "output_tokens"),
        (&mut usage.cache_read, "cache_read_input_tokens"),
        (&mut usage.cache_write, "cache_creation_input_tokens"),
    ];
    for (field, key) in fields {
        *field = counts[key].as_u64().unwrap_or(*field);
    }
}

/// Returns the answer in a `result` record, or the reason why there is none.
pub fn outcome(result: &Value) -> Result<String, String> {
    let text: Vec<&str> = result["result"]
        .as_str()
        .into_iter()
        .chain(items(&result["errors"]).filter_map(Value::as_str))
        .collect();
    match text.join(" ") {
        text if result["is_error"] == true => Err(format!("Claude failed: {text}")),
        _ if result["stop_reason"] == "max_tokens" => {
            Err("The answer was cut off at the model's output limit.".into())
        }
        text if text.trim().is_empty() => Err("The agent ended its turn without an answer.".into()),
        text => Ok(text),
    }
}
