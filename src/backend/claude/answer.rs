//! Assembles an answer from Claude's text blocks. Claude's `result` record contains only the last
//! block.

use serde_json::Value;

use crate::backend::pi::messages::items;

#[derive(Default)]
pub struct FinalText {
    text: String,
    /// The id of the message that the text ends with. Claude sends a record for each block of a
    /// message.
    message: Value,
    /// That message hit the output limit, so Claude continues the text in the next message.
    cut_off: bool,
}

impl FinalText {
    /// Reads an `assistant` record. Returns the whole text if the record added to it.
    pub fn add(&mut self, record: &Value) -> Option<&str> {
        let message = &record["message"];
        let texts =
            Vec::from_iter(items(&message["content"]).filter_map(|part| part["text"].as_str()));
        if texts.is_empty() || !record["error"].is_null() {
            return None;
        }
        for text in texts {
            if self.message == message["id"] {
                self.text += "\n\n";
            } else if !std::mem::take(&mut self.cut_off) {
                self.text.clear();
            }
            self.message = message["id"].clone();
            self.text += text;
        }
        Some(&self.text)
    }

    /// Records why a message stopped. Returns whether the text is complete.
    pub fn stopped(&mut self, message: &Value, reason: &Value) -> bool {
        self.cut_off = *reason == "max_tokens" && (self.cut_off || self.message == *message);
        !self.cut_off
    }

    /// Whether text that streams in this message continues the current answer.
    pub fn continues_in(&self, message: &Value) -> bool {
        self.cut_off || self.message == *message
    }

    /// Returns the whole text, or the text of the `result` record if no message had any.
    pub fn or(self, result: &str) -> String {
        if self.text.is_empty() {
            result.into()
        } else {
            self.text
        }
    }
}
