//! Explains a tool call that was blocked because an extension asked about it and got no answer.

use serde::Deserialize;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Unanswered {
    extension: String,
    tool: String,
    cause: Cause,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
enum Cause {
    Custom,
    Keys,
    NoScreen,
    Dismissed,
}

impl Unanswered {
    fn cause(&self) -> String {
        let problem = match self.cause {
            Cause::Custom => "asks with ctx.ui.custom(), which an agent cannot show",
            Cause::Keys => "reads keys with ctx.ui.onTerminalInput(), and an agent gets no keys",
            Cause::NoScreen => "asks for approval, and there is no terminal to ask in",
            Cause::Dismissed => "asked for approval, and its dialog was closed with no answer",
        };
        format!(
            "A call to {} was blocked. The extension {} {problem}.",
            self.tool, self.extension
        )
    }

    /// What the agent's model is told.
    pub fn reason(&self) -> String {
        format!(
            "{} Do not try another way to do the same. Say in your report what is left undone.",
            self.cause()
        )
    }

    /// What the pane and the result say.
    pub fn note(&self) -> String {
        let remedy = match self.cause {
            Cause::Custom | Cause::Keys => {
                "Do that step in the main conversation, or have the extension ask with ctx.ui.select() or ctx.ui.confirm() when ctx.mode is \"rpc\"."
            }
            Cause::NoScreen => "Run the task in a terminal to answer it.",
            Cause::Dismissed => "To be asked again, tell the agent to repeat the call.",
        };
        format!("{} {remedy}", self.cause())
    }
}
