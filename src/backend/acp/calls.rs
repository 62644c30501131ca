//! Converts an agent's tool calls to Pi's format, so that the same code draws and stores both.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::{
    ContentBlock, Diff, Meta, ToolCall, ToolCallContent, ToolCallStatus, ToolKind,
};
use serde_json::{Value, json};

use crate::git::patch;
use crate::transcript::Tool;

/// Comparing runs on the server's loop, so larger texts get no diff.
const MAX_COMPARED_BYTES: usize = 256 << 10;
const MAX_PRINTED_BYTES: usize = 50 << 10;
const PRINTED: &str = "printed";

pub fn is_over(call: &ToolCall) -> bool {
    matches!(
        call.status,
        ToolCallStatus::Completed | ToolCallStatus::Failed
    )
}

fn diffs(call: &ToolCall) -> impl Iterator<Item = &Diff> {
    call.content.iter().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(diff),
        _ => None,
    })
}

/// The files that the call names, each once.
pub fn paths(call: &ToolCall) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(diffs(call).map(|diff| diff.path.clone()));
    if paths.is_empty() {
        paths.extend(call.locations.iter().map(|place| place.path.clone()));
    }
    paths.dedup();
    paths
}

pub fn can_write(call: &ToolCall) -> bool {
    use ToolKind::{Fetch, Read, Search, SwitchMode, Think};
    !matches!(call.kind, Read | Search | Think | Fetch | SwitchMode)
}

pub fn changes_files(call: &ToolCall) -> bool {
    matches!(
        call.kind,
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move
    )
}

/// A command is a string, or a list of words.
fn command(input: &Value) -> Option<String> {
    let words = || {
        let words = input["command"].as_array()?.iter();
        shlex::try_join(words.filter_map(Value::as_str)).ok()
    };
    input["command"].as_str().map(Into::into).or_else(words)
}

/// The call under the name of Pi's tool for the same job, or else under its own name or title.
pub fn as_tool(call: &ToolCall) -> Tool {
    let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
    let (name, args) = match (call.kind, &paths(call)[..]) {
        (ToolKind::Execute, _) if let Some(command) = command(input) => {
            ("bash", json!({ "command": command }))
        }
        (ToolKind::Read, [path]) => ("read", json!({ "path": path })),
        (ToolKind::Edit, [path]) if input["content"].is_string() => (
            "write",
            json!({ "path": path, "content": input["content"] }),
        ),
        (ToolKind::Edit, [path]) => ("edit", json!({ "path": path })),
        _ => (
            call.name.as_deref().unwrap_or(&call.title),
            match input {
                Value::Object(_) => input.clone(),
                Value::Null => json!({}),
                other => json!({ "input": other }),
            },
        ),
    };
    Tool {
        id: call.tool_call_id.to_string(),
        name: name.into(),
        args,
        ..Tool::default()
    }
}

/// Codex sends a command's output in pieces, outside the standard fields. They are kept in the call's own `meta`.
pub fn add_printed(call: &mut ToolCall, update: Option<Meta>) {
    let update = Value::from(update);
    let pieces = ["terminal_output_delta", "terminal_output"].map(|key| &update[key]["data"]);
    for piece in pieces.into_iter().filter_map(Value::as_str) {
        let kept = call.meta.get_or_insert_default().entry(PRINTED);
        if let Value::String(printed) = kept.or_insert("".into()) {
            printed.push_str(piece);
            let excess = printed.len().saturating_sub(MAX_PRINTED_BYTES);
            printed.drain(..printed.ceil_char_boundary(excess));
        }
    }
}

pub fn printed(call: &ToolCall) -> Option<&Value> {
    call.meta.as_ref()?.get(PRINTED)
}

/// A part of a message's `content`.
pub fn part(content: &ContentBlock) -> Value {
    let text = match content {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::Image(image) => {
            return json!({ "type": "image", "mimeType": image.mime_type, "data": image.data });
        }
        ContentBlock::ResourceLink(link) => link.uri.clone(),
        other => match json!(other)["resource"]["text"].as_str() {
            Some(text) => text.into(),
            None => "[content that cannot be shown]".into(),
        },
    };
    json!({ "type": "text", "text": text })
}

/// What the call has produced so far, as a message.
pub fn result(call: &ToolCall) -> Value {
    let parts = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Content(content) => Some(part(&content.content)),
        _ => None,
    });
    let mut parts = Vec::from_iter(parts);
    let raw = call.raw_output.as_ref().filter(|_| call.content.is_empty());
    if parts.is_empty()
        && let Some(raw) = printed(call).or(raw)
    {
        let text = raw.as_str().map_or_else(|| format!("{raw:#}"), Into::into);
        parts.push(json!({ "type": "text", "text": text }));
    }
    json!({
        "role": "toolResult", "toolCallId": call.tool_call_id, "content": parts,
        "isError": call.status != ToolCallStatus::Completed, "details": { "diff": diff(call) },
    })
}

/// Formats the changes as Pi does: each line starts with its sign and its line number.
pub fn diff(call: &ToolCall) -> Option<String> {
    let has_many_files = paths(call).len() > 1;
    let one = |diff: &Diff| {
        let (old, new) = (diff.old_text.as_deref().unwrap_or(""), &diff.new_text);
        let mut shown = Vec::from_iter(has_many_files.then(|| diff.path.display().to_string()));
        if old.len() + new.len() > MAX_COMPARED_BYTES {
            shown.push("The change is too large to show here.".into());
            return shown.join("\n");
        }
        let lines = patch::between(old.as_bytes(), new.as_bytes()).unwrap_or_default();
        shown.extend(lines.iter().skip(1).map(|line| match line.sign {
            '@' => " ...".into(),
            sign => format!("{sign}{} {}", line.number, line.text),
        }));
        shown.join("\n")
    };
    Some(Vec::from_iter(diffs(call).map(one)).join("\n ...\n")).filter(|diff| !diff.is_empty())
}
