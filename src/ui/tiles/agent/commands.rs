//! Tells the commands that can be typed in an agent's pane from messages.

use crate::request::PaneCommand;

pub const SLASH_COMMANDS: [(&str, &str); 3] = [
    ("/model", "Change this agent's model"),
    ("/thinking", "Change this agent's thinking level"),
    ("/compact", "Compact this agent's context"),
];

#[derive(Debug, PartialEq)]
pub enum Typed {
    Message,
    Command(PaneCommand),
    /// It looks like one of Pi's commands, and would reach the model as text.
    Unknown(String),
}

pub fn parse(text: &str) -> Typed {
    if let Some(command) = text.strip_prefix('!') {
        let private = command.strip_prefix('!');
        return Typed::Command(PaneCommand::Run {
            command: private.unwrap_or(command).trim().into(),
            is_shared: private.is_none(),
        });
    }
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Typed::Command(match word {
        "/model" => PaneCommand::Model(rest.trim().into()),
        "/thinking" => PaneCommand::Thinking(rest.trim().into()),
        "/compact" => PaneCommand::Compact(rest.trim().into()),
        // A second slash makes it a path.
        _ if word.rfind('/') == Some(0) => return Typed::Unknown(word.into()),
        _ => return Typed::Message,
    })
}

#[test]
fn only_a_first_word_makes_a_command() {
    let run = |is_shared| {
        Typed::Command(PaneCommand::Run {
            command: "ls -a".into(),
            is_shared,
        })
    };
    assert_eq!(
        [
            "!ls -a",
            "!! ls -a",
            "/model  big",
            "/models",
            "/etc/hosts is wrong",
            "try /model"
        ]
        .map(parse),
        [
            run(true),
            run(false),
            Typed::Command(PaneCommand::Model("big".into())),
            Typed::Unknown("/models".into()),
            Typed::Message,
            Typed::Message
        ]
    );
}
