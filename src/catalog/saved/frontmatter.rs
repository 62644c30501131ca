//! Splits an agent file into settings and body, and tolerates common mistakes.
//!
//! People write frontmatter that is not valid YAML, or that YAML silently truncates: a colon or `#`
//! in a description, an unindented example, a bare `*` or `!bash`. So this module finds the
//! settings line by line. Each value is then parsed separately, as the type that its setting
//! expects.

use serde_json::Value;

use super::keys::{self, Key};

/// A line number and an error message.
pub type LineError = (usize, String);

pub struct Setting<'a> {
    pub written: &'a str,
    pub key: Option<Key>,
    pub line: usize,
    /// What follows the colon, and the lines below that belong to it.
    inline: &'a str,
    below: Vec<&'a str>,
}

pub struct Document<'a> {
    pub settings: Vec<Setting<'a>>,
    pub body: &'a str,
    /// The complete frontmatter, which is needed for a value that refers to another setting's YAML
    /// anchor.
    pub whole: String,
}

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

pub fn split(text: &str) -> Result<Document<'_>, LineError> {
    let is_fence =
        |line: &str| line.trim_end().len() >= 3 && line.trim_end().chars().all(|c| c == '-');
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let open = lines
        .iter()
        .position(|line| !line.trim().is_empty())
        .unwrap_or(0);
    if !lines
        .get(open)
        .is_some_and(|line| is_fence(line.trim_start()))
    {
        let stray = lines
            .iter()
            .take(open + 20)
            .position(|line| is_restriction(line));
        return match stray {
            Some(at) => Err((
                at + 1,
                "this looks like a setting, but the file does not start with a `---` line".into(),
            )),
            None => Ok(Document {
                settings: Vec::new(),
                body: text,
                whole: String::new(),
            }),
        };
    }
    let margin = lines[open].len() - lines[open].trim_start().len();
    let closes = |line: &&str| {
        line.get(margin..)
            .is_some_and(|line| is_fence(line) || line.trim_end() == "...")
    };
    let length = lines[open + 1..].iter().position(closes).ok_or((
        open + 1,
        "the frontmatter has no closing `---` line".to_owned(),
    ))?;
    let front: Vec<&str> = lines[open + 1..][..length]
        .iter()
        .map(|line| line.trim_end())
        .collect();
    let body = &text[lines[..open + length + 2]
        .iter()
        .map(|line| line.len())
        .sum()..];
    let mut after = body.trim_start().lines();
    if after.next().is_some_and(is_fence)
        && after.take_while(|line| !is_fence(line)).any(is_restriction)
    {
        return Err((
            open + length + 3,
            "a second block of settings follows. Move them into the first".into(),
        ));
    }
    Ok(Document {
        settings: settings(&front, open + 2)?,
        body,
        whole: front.join("\n"),
    })
}

fn is_restriction(line: &str) -> bool {
    key_of(line).is_some_and(|(word, _)| keys::find(word).is_some_and(Key::restricts))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The word before a colon at the start of a line, and what follows the colon.
fn key_of(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.trim_start().split_once(':')?;
    let word = word.trim().trim_matches(QUOTES);
    let wordlike = word.starts_with(char::is_alphabetic)
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "_-".contains(c));
    (keys::find(word).is_some()
        || (wordlike && (rest.is_empty() || rest.starts_with(char::is_whitespace))))
    .then(|| (word, rest.trim()))
}

fn settings<'a>(lines: &[&'a str], first_line: usize) -> Result<Vec<Setting<'a>>, LineError> {
    let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let margin = lines
        .iter()
        .find(|line| !is_blank(line))
        .map_or(0, |line| indent(line));
    let mut settings: Vec<Setting> = Vec::new();
    // The last line of an `<example>…</example>` that is open.
    let mut quoted_until = None;
    for (at, &line) in lines.iter().enumerate() {
        let number = first_line + at;
        let nested = indent(line) > margin;
        let quoted = quoted_until.is_some_and(|last| at <= last);
        let starts = key_of(line).filter(|&(word, value)| {
            settings.last().is_none_or(|last| {
                !last.continues_with(word, value, indent(line).saturating_sub(margin), quoted)
            })
        });
        match (starts, settings.last_mut()) {
            (Some((written, inline)), _) => settings.push(Setting {
                written,
                key: keys::find(written),
                line: number,
                inline,
                below: Vec::new(),
            }),
            (None, Some(last))
                if quoted || (nested && last.is_block()) || line.trim().is_empty() =>
            {
                last.below.push(line.get(margin..).unwrap_or_default())
            }
            (None, _) if is_blank(line) => {}
            (None, Some(last))
                if !is_malformed_restriction(line)
                    && (nested
                        || last.is_prose()
                        || line.trim_start().starts_with(['-', ']', '}'])) =>
            {
                last.below
                    .push(&line[line.floor_char_boundary(margin.min(indent(line)))..]);
            }
            (None, _) => {
                return Err((
                    number,
                    format!("expected `key: value`, not {:?}", line.trim()),
                ));
            }
        }
        if settings.last().is_some_and(Setting::is_prose) {
            let tags = line.split('<').skip(1).filter_map(|rest| {
                Some(format!("</{}>", rest.split_once('>')?.0.split(' ').next()?))
            });
            let closings = tags.filter_map(|closing| {
                lines[at..]
                    .iter()
                    .take(200)
                    .position(|later| later.contains(&closing))
            });
            let ends = closings.take(8).map(|offset| at + offset);
            quoted_until = ends.chain(quoted_until).max();
        }
    }
    Ok(settings)
}

/// Whether a line looks like a restriction with a missing colon. Such a line must not become part
/// of the description.
fn is_malformed_restriction(line: &str) -> bool {
    let (word, rest) = line
        .trim_start()
        .split_at(line.trim_start().find([' ', '=', '：', ';']).unwrap_or(0));
    keys::find(word).is_some_and(Key::restricts)
        && word.starts_with(char::is_lowercase)
        && (rest.trim_start().starts_with(['=', '：', ';', '[']) || indent(line) == 0)
}

impl Setting<'_> {
    fn is_prose(&self) -> bool {
        self.key == Some(Key::Description)
    }

    /// Keys in the description's text that may have been meant as settings.
    pub fn keys_in_description(&self) -> impl Iterator<Item = &str> {
        let prose = if self.is_prose() {
            &self.below[..]
        } else {
            &[]
        };
        let words = prose.iter().filter_map(|line| Some(key_of(line)?.0));
        words.filter(|word| keys::find(word).is_some_and(Key::restricts))
    }

    fn is_block(&self) -> bool {
        self.inline.starts_with(['|', '>'])
            && self
                .inline
                .split(" #")
                .next()
                .is_some_and(|header| header.trim().len() <= 3)
    }

    /// Whether a line that looks like `word: value` is really a continuation of this setting.
    fn continues_with(&self, word: &str, value: &str, depth: usize, quoted: bool) -> bool {
        let nested = depth > 0;
        let key = keys::find(word)
            .filter(|&key| key != Key::Context || !self.is_prose() || !value.contains(' '));
        let dialogue = [
            "user",
            "assistant",
            "context",
            "example",
            "examples",
            "commentary",
            "note",
        ]
        .iter()
        .any(|label| word.eq_ignore_ascii_case(label));
        match key {
            // A key that is indented less than the text above it is a new setting, indented by
            // mistake.
            Some(_)
                if self.is_prose()
                    && self
                        .below
                        .first()
                        .is_some_and(|first| nested && !quoted && depth < indent(first)) =>
            {
                false
            }
            _ if nested && (self.is_block() || self.inline.is_empty()) => true,
            Some(key) => quoted && !key.restricts(),
            None => nested || quoted || (self.is_prose() && dialogue),
        }
    }

    fn yaml(&self, prepare: impl Fn(&str) -> String) -> Result<Value, String> {
        let below: String = self
            .below
            .iter()
            .map(|line| format!("\n {}", prepare(&line.replace('\t', "  "))))
            .collect();
        parse_yaml(&format!("value: {}{below}\n", prepare(self.inline)))
            .map(|mut document| document["value"].take())
    }

    /// Reads the value as free text. Only quotes and block markers have their YAML meaning.
    pub fn text(&self) -> String {
        let first = [self.inline]
            .into_iter()
            .chain(self.below.iter().map(|line| line.trim()))
            .find(|line| !line.is_empty());
        if (self.is_block() || first.is_some_and(|first| first.starts_with(['"', '\''])))
            && let Ok(Value::String(text)) = self.yaml(str::to_owned)
        {
            return text.trim().to_owned();
        }
        let mut text = if self.is_block() {
            String::new()
        } else {
            self.inline.to_owned()
        };
        for line in &self.below {
            text.extend([
                if indent(line) > 0 && !text.ends_with('\n') {
                    " "
                } else {
                    "\n"
                },
                line.trim(),
            ]);
        }
        text.trim().to_owned()
    }

    /// Reads the value as one word, number or boolean. Returns `None` if it is empty.
    pub fn word(&self, whole: &str) -> Result<Option<String>, String> {
        Ok(match self.value(whole)? {
            Value::Null => None,
            Value::String(word) => {
                Some(word.trim().trim_matches(QUOTES).to_owned()).filter(|word| !word.is_empty())
            }
            Value::Array(_) | Value::Object(_) => {
                return Err("it takes one value, not a list".into());
            }
            other => Some(other.to_string()),
        })
    }

    /// Reads a value that may be a map whose keys are globs.
    pub fn map(&self, whole: &str) -> Result<Value, String> {
        if self.inline.starts_with('*') {
            return self.value(whole);
        }
        self.yaml(quote_glob_key)
    }

    pub fn value(&self, whole: &str) -> Result<Value, String> {
        let anchored = self
            .inline
            .strip_prefix('*')
            .is_some_and(|name| !name.is_empty() && whole.contains(&format!("&{name}")));
        if anchored {
            parse_yaml(whole).map(|mut document| document[self.written].take())
        } else {
            self.yaml(quote_globs)
        }
    }
}

/// Quotes a key that starts with `*`, which YAML reads as an alias.
fn quote_glob_key(line: &str) -> String {
    let (margin, entry) = line.split_at(indent(line));
    match entry.split_once(':') {
        Some((key, value)) if key.starts_with('*') => {
            format!("{margin}{}:{value}", Value::from(key.trim_end()))
        }
        _ => line.to_owned(),
    }
}

/// Quotes globs. YAML reads `*` as an alias, and reads `!bash` as a tag that it silently drops.
fn quote_globs(line: &str) -> String {
    let (code, comment) = line.find(" #").map_or((line, ""), |at| line.split_at(at));
    let quote = |item: &str| {
        let glob = item.trim();
        if glob.starts_with(['!', '*']) {
            item.replacen(glob, &Value::from(glob).to_string(), 1)
        } else {
            item.to_owned()
        }
    };
    let (lead, items) =
        code.split_at(code.len() - code.trim_start().trim_start_matches("- ").len());
    let in_flow = items.starts_with('[')
        || (!items.starts_with(QUOTES)
            && items.trim_end().ends_with([',', ']'])
            && indent(code) > 0);
    let quoted: String = match in_flow {
        true => items
            .split_inclusive([',', '[', ']'])
            .map(|item| {
                item.strip_suffix([',', '[', ']'])
                    .map_or_else(|| quote(item), |bare| quote(bare) + &item[bare.len()..])
            })
            .collect(),
        // `"read", "grep"` is a list without its brackets.
        false
            if items.starts_with(['"', '\''])
                && items.split(',').count() > 1
                && items.matches(['"', '\'']).count() > 2 =>
        {
            format!("[{items}]")
        }
        false => quote(items),
    };
    [lead, &quoted, comment].concat()
}

pub fn parse_yaml(text: &str) -> Result<Value, String> {
    serde_saphyr::from_str(text).map_err(|error| error.without_snippet().to_string())
}
