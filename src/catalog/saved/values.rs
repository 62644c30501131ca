//! Parses the values of an agent file's settings: booleans, choices, numbers and lists.

use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::frontmatter::Setting;

pub(super) fn switch(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

pub(super) fn flag(setting: &Setting, whole: &str) -> Result<Option<bool>, String> {
    let read = |word: String| switch(&word).ok_or(format!("expected true or false, not {word:?}"));
    setting.word(whole)?.map(read).transpose()
}

pub(super) fn choice<T: DeserializeOwned>(word: &str) -> Result<T, String> {
    T::deserialize(Value::from(word.to_lowercase())).map_err(|error| {
        error
            .to_string()
            .replace("unknown variant", "unknown value")
    })
}

pub(super) fn number<T: FromStr>(
    word: Option<String>,
    expected: &str,
) -> Result<Option<T>, String> {
    let parse = |word: String| {
        word.trim_matches(['$', '%', ' '])
            .trim_end_matches(".0")
            .replace('_', "")
            .parse()
            .map_err(|_| format!("expected {expected}, not {word:?}"))
    };
    word.map(parse).transpose()
}

pub(super) fn amount(
    word: Option<String>,
    max: f64,
    expected: &str,
) -> Result<Option<f64>, String> {
    match number::<f64>(word.filter(|word| word != "false"), expected)? {
        Some(amount) if !(0.0..=max).contains(&amount) => {
            Err(format!("expected {expected}, not {amount}"))
        }
        amount => Ok(amount.filter(|&amount| amount > 0.0)),
    }
}

/// Reads a list or a comma-separated string. Returns `None` for an empty value, and an empty list
/// for "none".
pub(super) fn selectors(setting: &Setting, whole: &str) -> Result<Option<Vec<String>>, String> {
    let items = match setting
        .value(whole)
        .map_err(|error| format!("this is not a readable list: {error}"))?
    {
        Value::Null => return Ok(None),
        Value::Bool(all) => return Ok(Some(all.then(|| "*".into()).into_iter().collect())),
        Value::Array(items) if items.is_empty() => return Ok(Some(Vec::new())),
        Value::Array(items) => items,
        other => vec![other],
    };
    let mut names = Vec::new();
    for item in &items {
        let mut depth = 0;
        let separates = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth <= 0 && (c.is_whitespace() || ",;".contains(c))
        };
        let text = item.as_str().ok_or(format!("expected names, not {item}"))?;
        names.extend(
            text.split(separates)
                .map(|name| name.trim_matches(['"', '\'', '“', '”', '‘', '’']))
                .filter(|name| !matches!(*name, "" | "-")),
        );
    }
    match names[..] {
        _ if names
            .iter()
            .any(|name| name.contains(['[', ']', '{', '}']) || *name == "!") =>
        {
            Err("this is not a readable list".into())
        }
        _ if names.iter().any(|name| name.ends_with(':')) => {
            Err("this is neither a readable list nor a readable map".into())
        }
        [] => Ok(None),
        [only] if only.eq_ignore_ascii_case("none") => Ok(Some(Vec::new())),
        _ => Ok(Some(
            names
                .into_iter()
                .map(|name| {
                    if name.eq_ignore_ascii_case("all") {
                        "*"
                    } else {
                        name
                    }
                    .into()
                })
                .collect(),
        )),
    }
}

pub(super) fn exclusions(setting: &Setting, whole: &str) -> Result<Vec<String>, String> {
    Ok(selectors(setting, whole)?
        .unwrap_or_default()
        .iter()
        .map(|name| format!("!{}", name.trim_start_matches('!')))
        .collect())
}
