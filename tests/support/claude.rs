//! The pinned Claude CLI, and Anthropic's protocol for the scripted model.

use std::fs;
use std::io::{self, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use pi_agents_tui::demo::model::Request;

use super::{Reply, Rig, Value, json, npm_install};

/// In a reply's text, this starts another text block.
pub const NEXT_BLOCK: char = '\u{1e}';

/// What the provider signs each thinking block with.
pub const SIGNATURE: &str = "signed-by-the-first-provider";

/// The pinned Claude Code, or the program that `TEST_CLAUDE` names.
pub static CLAUDE: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(other) = std::env::var_os("TEST_CLAUDE") {
        return other.into();
    }
    let dir = npm_install("tests/fixtures/claude");
    // The program is in a package for each platform, and an old npm also installs the one for another libc.
    let packages = fs::read_dir(dir.join("node_modules/@anthropic-ai")).unwrap();
    let runs = |program: &PathBuf| {
        Command::new(program)
            .arg("--version")
            .env_clear()
            .env("HOME", &dir)
            .output()
            .is_ok()
    };
    packages
        .map(|package| package.unwrap().path().join("claude"))
        .find(runs)
        .unwrap()
});

impl Rig {
    pub fn with_claude() -> Self {
        let mut rig = Self::without_spares();
        rig.add_claude();
        rig
    }

    pub fn add_claude(&mut self) {
        let path = format!(
            "{}:{}",
            CLAUDE.parent().unwrap().display(),
            self.env["PATH"]
        );
        let more = [
            ("PATH", path.as_str()),
            ("ANTHROPIC_BASE_URL", &self.model.anthropic_url),
            ("ANTHROPIC_API_KEY", "made-up"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
        ];
        self.env
            .extend(more.map(|(name, value)| (name.into(), value.into())));
    }
}

/// The script sees each request in OpenAI's shape, so that one test can play both backends.
pub fn answer(
    mut request: Request,
    stream: &mut TcpStream,
    script: &dyn Fn(&Request) -> Reply,
) -> io::Result<()> {
    translate(&mut request.body);
    respond(stream, &request, &script(&request))
}

fn text(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(text).collect::<Vec<_>>().join("\n"),
        Value::Object(part) => part
            .get("text")
            .or(part.get("content"))
            .map(text)
            .unwrap_or_default(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

fn translate(body: &mut Value) {
    let said = body["messages"].as_array().unwrap().iter().map(|message| {
        json!({ "role": if message["role"] == "assistant" { "assistant" } else { "user" }, "content": text(message) })
    });
    body["messages"] = [json!({ "role": "system", "content": text(&body["system"]) })]
        .into_iter()
        .chain(said)
        .collect();
    body["tools"] = body["tools"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|tool| json!({ "function": tool }))
        .collect();
}

fn respond(stream: &mut TcpStream, request: &Request, reply: &Reply) -> io::Result<()> {
    let error = json!({ "type": "error", "error": { "type": "api_error", "message": reply.text } });
    if let Some(response) = reply.error_response(error) {
        return stream.write_all(response.as_bytes());
    }
    stream.write_all(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n",
    )?;
    let mut send = |event: Value| {
        stream.write_all(
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().unwrap()
            )
            .as_bytes(),
        )
    };
    let id = |kind: &str| format!("{kind}_{}", uuid::Uuid::new_v4().simple());
    let usage = json!({ "input_tokens": reply.prompt_tokens.unwrap_or(1_000), "output_tokens": 0 });
    let message = json!({ "id": id("msg"), "type": "message", "role": "assistant", "model": request.body["model"], "content": [], "usage": usage });
    send(json!({ "type": "message_start", "message": message }))?;
    let blocks = reply.text.split(NEXT_BLOCK).filter(|text| !text.is_empty());
    let words = blocks.map(|text| {
        (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
        )
    });
    let calls = reply.calls.iter().map(|(name, input)| {
        let block = json!({ "type": "tool_use", "id": id("toolu"), "name": name.replace("bash", "Bash"), "input": {} });
        (block, json!({ "type": "input_json_delta", "partial_json": input.to_string() }))
    });
    let thinking = (!reply.thinking.is_empty()).then(|| {
        (
            json!({ "type": "thinking", "thinking": reply.thinking, "signature": "" }),
            json!({ "type": "signature_delta", "signature": SIGNATURE }),
        )
    });
    for (index, (block, delta)) in thinking.into_iter().chain(words).chain(calls).enumerate() {
        send(json!({ "type": "content_block_start", "index": index, "content_block": block }))?;
        send(json!({ "type": "content_block_delta", "index": index, "delta": delta }))?;
        send(json!({ "type": "content_block_stop", "index": index }))?;
    }
    let reason = reply.finish.unwrap_or(if reply.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    });
    send(
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 0 } }),
    )?;
    send(json!({ "type": "message_stop" }))
}
