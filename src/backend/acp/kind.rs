//! Recognises the programs whose behaviour we know, by their command.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Other,
}

impl Kind {
    /// Also recognises a program behind a launcher such as `npx`, and a script that has a built-in backend's name.
    pub fn of(backend: &str, words: &[String]) -> Self {
        let mut kinds = words.iter().map(|word| Self::of_word(word));
        match (kinds.find(|kind| *kind != Self::Other), backend) {
            (Some(kind), _) => kind,
            (None, "codex") => Self::Codex,
            (None, name) => Self::of_word(name),
        }
    }

    /// `word` is a program's path, or an npm package with or without its version.
    pub fn of_word(word: &str) -> Self {
        let name = Path::new(word).file_name().unwrap_or_default();
        match name.to_string_lossy().split('@').next() {
            Some("claude-agent-acp") => Self::Claude,
            Some("codex-acp") => Self::Codex,
            Some("gemini" | "gemini-cli") => Self::Gemini,
            Some("opencode" | "opencode-ai") => Self::Opencode,
            _ => Self::Other,
        }
    }
}

#[test]
fn a_program_is_recognised_by_its_path_its_package_or_the_backends_name() {
    for (backend, command, kind) in [
        ("mine", "/opt/bin/opencode acp", Kind::Opencode),
        ("mine", "npx @agentclientprotocol/codex-acp@2", Kind::Codex),
        ("codex", "my-script", Kind::Codex),
        ("codex", "gemini --acp", Kind::Gemini),
        ("kimi", "kimi acp", Kind::Other),
    ] {
        let words = Vec::from_iter(command.split(' ').map(String::from));
        assert_eq!(Kind::of(backend, &words), kind, "{command}");
    }
}
