use serde_json::json;

use super::*;

fn load(last: &Config, content: impl AsRef<[u8]>) -> (Config, Vec<String>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    last.reload(file.path())
}

#[test]
fn each_bad_value_is_named_and_keeps_the_last_good_one() {
    let last = load(
        &Config::default(),
        r#"{ "maxTurns": 7, "autocompact": 15 }"#,
    )
    .0;
    let (config, problems) = load(
        &last,
        r#"{ "maxTurns": 0, "maxConcurrent": 2, "maxConcurent": 3 }"#,
    );
    assert_eq!(
        (
            config.max_turns,
            config.limits.max_concurrent,
            config.autocompact
        ),
        (7, 2, None)
    );
    assert!(problems[0].contains("maxTurns must be a whole number of at least 1, not 0"));
    assert!(problems[1].contains("did you mean maxConcurrent?"));
    assert_eq!(config.limits.refusal, None);
    for (key, _) in KEYS {
        let (mut config, problems) = load(&Config::default(), json!({ *key: -1 }).to_string());
        assert_eq!(
            config.limits.refusal.take().is_some(),
            RESTRICTIONS.contains(key),
            "{key}"
        );
        config.keys_read = None;
        assert!(
            config == Config::default() && problems[0].contains(&format!("{key} must be")),
            "{key}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_changes_nothing() {
    let last = load(&Config::default(), r#"{ "maxTurns": 7 }"#).0;
    for (content, cause) in [
        ("{\n\"maxTurns\": 3\n\"wake\": 1}".into(), "line 2"),
        (" ".repeat(2 << 20), "limit of 1 MiB"),
    ] {
        let (config, problems) = load(&last, content);
        assert!(
            config == last && problems[0].contains(cause),
            "{problems:?}"
        );
    }
}

#[test]
fn agents_are_refused_while_a_restriction_has_never_been_readable() {
    for broken in [
        r#"{ "excludeTools": ["bash" }"#,
        r#"{ "excludeTools": "bash" }"#,
        r#"{ "exclude_tools": ["bash"] }"#,
        r#"{ "disallowedTools": ["bash"] }"#,
    ] {
        let after_no_file = Config::default()
            .reload(Path::new("/no/such/config.json"))
            .0;
        let twice = load(&load(&after_no_file, broken).0, broken).0;
        assert!(
            twice
                .limits
                .refusal
                .as_ref()
                .unwrap()
                .ends_with("No agent starts until that is corrected."),
            "{broken}"
        );
        let corrected = load(
            &twice,
            "// mine\n{ /* no shell */ \"excludeTools\": [\"bash\",], }",
        )
        .0;
        assert_eq!(
            (corrected.limits.refusal, corrected.exclude_tools),
            (None, vec!["bash".to_owned()])
        );
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let text = "\u{feff}{\r\n\"maxTurns\": 3\r\n}\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.as_bytes(), &utf16] {
        assert_eq!(
            load(&Config::default(), content),
            (
                Config {
                    max_turns: 3,
                    keys_read: Some(["maxTurns"].into()),
                    ..Config::default()
                },
                Vec::new()
            )
        );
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
