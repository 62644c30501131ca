//! What the user's terminal gets when the server ends.

use std::time::Duration;

use super::{Screen, exit_text};
use crate::protocol::client::{Launch, ToClient};

impl Screen {
    /// Stops drawing, because the server is ending.
    pub fn freeze(&mut self) {
        self.frames.freeze();
        self.inputs.clear();
    }

    /// Replaces the frozen screen with one line.
    pub fn show_only(&mut self, line: &str) {
        self.write(&format!("\x1b[0m\x1b[2J\x1b[H{line}"));
    }

    pub fn add_exit_message(&mut self, message: &str) {
        self.terminals.pi.pi_exited();
        self.exit_messages += &exit_text::line(message);
    }

    /// Gives the client what Pi left on its normal screen, the warnings that Pi could not show, and the user's drafts.
    pub async fn exit(mut self, code: u8, warnings: &[String], launch: &Launch) {
        for warning in warnings.iter() {
            self.add_exit_message(warning);
        }
        for draft in self.ui.draft_texts() {
            self.add_exit_message(&format!("You had not sent this:\n{draft}"));
        }
        let text = exit_text::from_pi(
            self.terminals.pi.emulator.normal_screen(),
            launch.resume_with.as_deref(),
        ) + &self.exit_messages;
        self.close(ToClient::Exit { code, text }).await;
    }

    pub async fn redirect(self, other_server: &str) {
        self.close(ToClient::Redirect(other_server.into())).await;
    }

    async fn close(mut self, last: ToClient) {
        if let Some(writer) = self.disconnect(&last) {
            let _ = tokio::time::timeout(Duration::from_secs(10), writer).await;
        }
    }
}
