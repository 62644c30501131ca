//! Tells which environment variables hold keys.

use std::collections::HashSet;
use std::path::Path;

use crate::config::read_text;

const NAME_PARTS: [&str; 8] = [
    "_KEY",
    "APIKEY",
    "_TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "CREDENTIAL",
    "CUSTOM_HEADERS",
];
const LAST_WORDS: [&str; 8] = [
    "TOKEN",
    "PAT",
    "PASS",
    "PASSPHRASE",
    "PWD",
    "AUTH",
    "COOKIE",
    "DSN",
];
/// How well-known services begin their tokens.
const TOKEN_STARTS: &str = "ghp_ gho_ ghs_ ghu_ github_pat_ glpat- sk- xoxb- xoxp- npm_ hf_ pypi-";
const SHORTEST_TOKEN: usize = 26;
/// Pi's files that can name a variable as a provider's or a server's key.
const FILES: [&str; 3] = ["models.json", "auth.json", "mcp.json"];
/// Such a file may name these in a path.
const HARMLESS: [&str; 7] = ["HOME", "PATH", "USER", "PWD", "SHELL", "LANG", "TMPDIR"];

/// The variables that Pi's files name.
#[derive(Clone, Default)]
pub struct Secrets(HashSet<String>);

impl Secrets {
    pub fn read(agent_dir: &Path) -> Self {
        let texts = FILES.map(|name| read_text(&agent_dir.join(name)).unwrap_or_default());
        let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let after_dollar = texts.iter().flat_map(|text| text.split('$').skip(1));
        let named =
            after_dollar.filter_map(|rest| rest.trim_start_matches('{').split(is_separator).next());
        // A whole value can be a variable's name too.
        let whole = texts.iter().flat_map(|text| text.split('"'));
        let whole = whole.filter(|text| !text.contains(char::is_lowercase));
        let names = named.chain(whole).filter(|name| !HARMLESS.contains(name));
        Self(names.map(String::from).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        let upper = name.to_uppercase();
        // `GIT_CONFIG_KEY_0` is the name of a setting.
        let looks_secret =
            NAME_PARTS.iter().any(|part| upper.contains(part)) && !upper.starts_with("GIT_CONFIG_");
        let last_word = upper.rsplit('_').next().unwrap_or_default();
        let ends_secret = LAST_WORDS.contains(&last_word) && name != "PWD";
        looks_secret || ends_secret || self.0.contains(name)
    }
}

/// Whether a variable's value has a secret, whatever its name is.
pub fn is_in(value: &str) -> bool {
    let has_password = value.split("://").skip(1).any(|rest| {
        let authority = rest.split(['/', ' ']).next().unwrap_or(rest);
        (authority.rsplit_once('@')).is_some_and(|(login, _)| login.contains(':'))
    });
    let is_token = value.len() >= SHORTEST_TOKEN
        && !value.contains(['/', ' '])
        && TOKEN_STARTS
            .split(' ')
            .any(|start| value.starts_with(start));
    has_password || is_token || value.contains("PRIVATE KEY-----")
}

#[test]
fn a_variable_is_secret_by_its_name_or_because_a_file_of_pi_names_it() {
    let dir = tempfile::tempdir().unwrap();
    let models =
        r#"{ "apiKey": "ONE", "headers": { "x": "Bearer ${two} $THREE" }, "path": "$HOME/a" }"#;
    std::fs::write(dir.path().join("models.json"), models).unwrap();
    let secrets = Secrets::read(dir.path());
    for name in [
        "ONE",
        "two",
        "THREE",
        "OPENAI_API_KEY",
        "HF_TOKEN",
        "GH_PAT",
        "MYSQL_PWD",
        "AWS_ACCESS_KEY_ID",
    ] {
        assert!(secrets.has(name), "{name}");
    }
    for name in [
        "HOME",
        "PATH",
        "PWD",
        "GIT_CONFIG_KEY_0",
        "TOKENIZERS_PARALLELISM",
        "headers",
    ] {
        assert!(!secrets.has(name), "{name}");
    }
}
