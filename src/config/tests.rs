use serde_json::json;

use super::*;

fn load(last: &Config, content: impl AsRef<[u8]>) -> (Config, Vec<String>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    last.reload(file.path())
}

#[test]
fn each_bad_value_is_named_and_keeps_the_last_good_one() {
    let last = Config { max_turns: 7, autocompact: Some(15.0), ..Config::default() };
    let (config, problems) = load(&last, r#"{ "maxTurns": 0, "maxConcurrent": 2, "maxConcurent": 3 }"#);
    assert_eq!((config.max_turns, config.limits.max_concurrent, config.autocompact), (7, 2, None));
    assert!(problems[0].contains("maxTurns must be a whole number of at least 1, not 0"));
    assert!(problems[1].contains("Did you mean maxConcurrent?"));
    for (key, _) in KEYS {
        let (config, problems) = load(&Config::default(), json!({ *key: -1 }).to_string());
        assert!(config == Config::default() && problems[0].contains(&format!("{key} must be")), "{key}");
    }
}

#[test]
fn a_file_that_cannot_be_read_changes_nothing() {
    let last = Config { max_turns: 7, ..Config::default() };
    for (content, cause) in [("{\n\"maxTurns\": 3,\n}".into(), "line 3"), (" ".repeat(2 << 20), "limit of 1 MiB")] {
        let (config, problems) = load(&last, content);
        assert!(config == last && problems[0].contains(cause), "{problems:?}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let text = "\u{feff}{\r\n\"maxTurns\": 3\r\n}\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.as_bytes(), &utf16] {
        assert_eq!(load(&Config::default(), content), (Config { max_turns: 3, ..Config::default() }, Vec::new()));
    }
}

#[test]
fn keys_are_read_as_people_write_them() {
    let cases = [
        ("Ctrl+B", "ctrl+b"),
        ("shift+ctrl+f", "ctrl+shift+f"),
        ("ctrl++", "ctrl++"),
        ("alt + pageUp", "alt+pageup"),
        ("F5", "f5"),
    ];
    for (written, shown) in cases {
        assert_eq!(Key::parse(written).unwrap().to_string(), shown);
    }
    assert_eq!(Key::parse("hyper+x"), None);
}
