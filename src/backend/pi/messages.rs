//! Converts Pi's messages and events to transcript changes. Session files hold the same messages.

use std::sync::Arc;

use serde_json::Value;

use crate::agents::{Usage, figures};
use crate::transcript::{Block, Image, Tone, Tool, ToolState, Update};

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn strings(value: &Value) -> Vec<String> {
    items(value).map(string).collect()
}

/// The text of a `content` field, with a line in place of each image.
pub fn text(content: &Value) -> String {
    let parts = items(content).filter_map(|part| match part["type"].as_str()? {
        "text" => Some(string(&part["text"])),
        "image" => Some(format!(
            "[image: {}, {} kB]",
            string(&part["mimeType"]),
            (part["data"].as_str()?.len() * 3 / 4).div_ceil(1000)
        )),
        _ => None,
    });
    content
        .as_str()
        .map_or_else(|| parts.collect::<Vec<_>>().join("\n"), str::to_owned)
}

fn images(content: &Value) -> Vec<Arc<Image>> {
    let image = |part: &Value| {
        Some(Image::new(
            part["mimeType"].as_str()?,
            part["data"].as_str()?,
        ))
    };
    let parts = items(content).filter(|part| part["type"] == "image");
    parts.filter_map(image).map(Arc::new).collect()
}

pub fn usage(usage: &Value) -> Usage {
    let count = |key: &str| usage[key].as_u64().unwrap_or_default();
    let cost = usage["cost"]["total"].as_f64().unwrap_or_default();
    Usage {
        input: count("input"),
        output: count("output"),
        cache_read: count("cacheRead"),
        cache_write: count("cacheWrite"),
        cost,
    }
}

/// Checks whether an assistant message can be the run's answer. The error says why not.
pub fn outcome(message: &Value) -> Result<(), String> {
    match message["stopReason"].as_str().unwrap_or_default() {
        "error" => Err(format!(
            "The provider failed: {}",
            string(&message["errorMessage"])
        )),
        "length" => Err("The answer was cut off at the model's output limit.".into()),
        "aborted" => Err("The agent's turn was aborted.".into()),
        "stop" if !text(&message["content"]).trim().is_empty() => Ok(()),
        _ => Err("The agent ended its turn without an answer.".into()),
    }
}

/// Converts a complete message to a transcript change.
pub fn finished(message: &Value) -> Option<Update> {
    Some(match message["role"].as_str()? {
        "user" => Update::Add(Block::User(text(&message["content"]))),
        "assistant" => Update::Finish(assistant(message)),
        "toolResult" => tool_output(&message["toolCallId"], message, ended(message)),
        "custom" if message["display"] == true => {
            Update::notice(Tone::Info, text(&message["content"]))
        }
        _ => return None,
    })
}

pub fn is_broken(message: &Value) -> bool {
    matches!(message["stopReason"].as_str(), Some("error" | "aborted"))
}

fn assistant(message: &Value) -> Vec<Block> {
    let state = if is_broken(message) {
        ToolState::Failed
    } else {
        ToolState::Pending
    };
    let block = |part: &Value| match part["type"].as_str()? {
        "text" => Some(Block::Text(string(&part["text"]))),
        "thinking" => Some(Block::Thinking(string(&part["thinking"]))),
        "toolCall" => Some(Block::Tool(Box::new(Tool {
            id: string(&part["id"]),
            name: string(&part["name"]),
            args: part["arguments"].clone(),
            state,
            ..Tool::default()
        }))),
        _ => None,
    };
    let mut blocks = Vec::from_iter(items(&message["content"]).filter_map(block));
    if message["stopReason"] == "error" {
        let error = format!("Error: {}", string(&message["errorMessage"]));
        blocks.push(Block::Notice(Tone::Error, error));
    }
    blocks
}

fn ended(record: &Value) -> ToolState {
    if record["isError"] == true {
        ToolState::Failed
    } else {
        ToolState::Done
    }
}

pub fn tool_output(id: &Value, result: &Value, state: ToolState) -> Update {
    Update::ToolOutput {
        id: string(id),
        output: text(&result["content"]),
        images: images(&result["content"]),
        details: result["details"].clone(),
        state,
    }
}

/// The calls that a script made, as its result records them.
pub fn nested_calls(message: &Value) -> impl Iterator<Item = Update> {
    items(&message["nestedCalls"]["calls"]).flat_map(|call| {
        let started = Update::ToolStarted {
            id: string(&call["id"]),
            parent: Some(string(&message["toolCallId"])),
            name: string(&call["name"]),
            args: call["arguments"].clone(),
        };
        let state = if call["status"] == "ok" {
            ToolState::Done
        } else {
            ToolState::Failed
        };
        [started, tool_output(&call["id"], &Value::Null, state)]
    })
}

pub fn compaction(result: &Value) -> Option<Update> {
    let tokens_before = result["tokensBefore"].as_u64().unwrap_or_default();
    Some(Update::Add(Block::Compaction {
        summary: result["summary"].as_str()?.into(),
        tokens_before,
    }))
}

/// Converts an event of the RPC stream to a transcript change.
pub fn change(event: &Value) -> Option<Update> {
    let notice = |tone, text: String| Some(Update::notice(tone, text));
    let output = |result, state| Some(tool_output(&event["toolCallId"], &event[result], state));
    match event["type"].as_str()? {
        "message_start" => (event["message"]["role"] == "assistant").then_some(Update::Begin),
        "message_update" => streamed(&event["assistantMessageEvent"]),
        "message_end" => finished(&event["message"]),
        "tool_execution_start" => Some(Update::ToolStarted {
            id: string(&event["toolCallId"]),
            parent: event["parentToolCallId"].as_str().map(str::to_owned),
            name: string(&event["toolName"]),
            args: event["args"].clone(),
        }),
        "tool_execution_update" => output("partialResult", ToolState::Running),
        "tool_execution_end" => output("result", ended(event)),
        "compaction_start" => notice(Tone::Info, "Compacting the context…".into()),
        "compaction_end" => compaction(&event["result"])
            .or_else(|| notice(Tone::Warning, event["errorMessage"].as_str()?.into())),
        "auto_retry_start" => Some(retrying(
            &event["attempt"],
            &event["maxAttempts"],
            &event["delayMs"],
        )),
        "extension_error" => {
            let [path, error] = ["extensionPath", "error"].map(|key| string(&event[key]));
            notice(Tone::Error, format!("Extension {path}: {error}"))
        }
        "extension_ui_request" if event["method"] == "notify" => {
            let tone = match event["notifyType"].as_str() {
                Some("error") => Tone::Error,
                Some("warning") => Tone::Warning,
                _ => Tone::Info,
            };
            notice(tone, string(&event["message"]))
        }
        _ => None,
    }
}

pub fn retrying(attempt: &Value, limit: &Value, delay: &Value) -> Update {
    let delay = figures::duration(delay.as_f64().unwrap_or_default() as u64);
    Update::notice(
        Tone::Warning,
        format!("Retrying ({attempt}/{limit}) in {delay}…"),
    )
}

fn streamed(update: &Value) -> Option<Update> {
    let part = update["contentIndex"].as_u64()? as usize;
    Some(match update["type"].as_str()? {
        "text_start" => Update::Part(part, Block::Text(String::new())),
        "thinking_start" => Update::Part(part, Block::Thinking(String::new())),
        "toolcall_start" => Update::Part(
            part,
            Block::Tool(Box::new(Tool {
                id: string(&update["id"]),
                name: string(&update["toolName"]),
                ..Tool::default()
            })),
        ),
        "text_delta" | "thinking_delta" | "toolcall_delta" => {
            Update::Grow(part, string(&update["delta"]))
        }
        _ => return None,
    })
}
