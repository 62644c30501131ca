//! Remembers what git has said about objects. An id always names the same content, and each reading of a change asks
//! most of what the last one did.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::command::{self, Git, Values};
use super::known_checkouts::{FileStamp, stamp_of};
use crate::platform::lock;

const MAX_ANSWER_BYTES: usize = 16 << 10;
const MAX_TOTAL_BYTES: usize = 256 << 10;

/// These can give a commit other parents, as `git fetch --deepen` and `git replace` do.
const HISTORY_FILES: [&str; 5] = [
    "shallow",
    "info/grafts",
    "refs/replace",
    "packed-refs",
    "reftable/tables.list",
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Question {
    words: OsString,
    repository: PathBuf,
    history: [FileStamp; 5],
}

/// The exit code, which is 0 or 1, and the output.
type Answer = (i32, Vec<u8>);

struct Known {
    answers: BTreeMap<Question, Answer>,
    bytes: usize,
}

static KNOWN: Mutex<Known> = Mutex::new(Known {
    answers: BTreeMap::new(),
    bytes: 0,
});

impl Git {
    /// Like [`Self::bytes`], for a command that only reads objects. It runs each time if a value is the name of a ref.
    pub fn read(&self, words: &str, values: Values) -> Result<Vec<u8>> {
        Ok(self.answer(words, values, &[0])?.1)
    }

    pub fn read_text(&self, words: &str, values: Values) -> Result<String> {
        Ok(command::text(&self.read(words, values)?))
    }

    pub fn is_ancestor(&self, ancestor: &str, of: &str) -> Result<bool> {
        let (code, _) = self.answer("merge-base --is-ancestor", &[&ancestor, &of], &[0, 1])?;
        Ok(code == 0)
    }

    /// What `git merge-base` prints for these options and commits. It is empty if they share no history.
    pub fn merge_base(&self, values: Values) -> Result<Vec<String>> {
        let (_, printed) = self.answer("merge-base", values, &[0, 1])?;
        Ok(command::text(&printed).lines().map(String::from).collect())
    }

    /// The full name of the branch that `HEAD` in this git directory points to. It is empty if there is none.
    pub(super) fn head_ref(&self, git_dir: &Path) -> Result<String> {
        let ask = || self.ask("symbolic-ref --quiet HEAD", &[], &[0, 1]);
        // The file may not name the branch that git finds: with reftable, as a link, or if the branch is an alias.
        let head = fs::read(git_dir.join("HEAD")).unwrap_or_default();
        let named = head.strip_prefix(b"ref: ");
        let question = named.and_then(|_| self.question(command::path(&head).into()));
        let (_, name) = remember(question, ask, |(_, name)| named == Some(name))?;
        Ok(command::text(&name))
    }

    fn answer(&self, words: &str, values: Values, codes: &[i32]) -> Result<Answer> {
        let values_as_bytes = values.iter().map(|value| value.as_ref().as_bytes());
        let mut revisions = values_as_bytes.take_while(|value| *value != b"--");
        let mut all = OsString::from(words);
        for value in values {
            all.extend(["\0".as_ref(), value.as_ref()]);
        }
        let is_fixed = revisions.all(|value| value.starts_with(b"--") || is_id(value));
        let question = is_fixed.then(|| self.question(all)).flatten();
        remember(question, || self.ask(words, values, codes), |_| true)
    }

    fn ask(&self, words: &str, values: Values, codes: &[i32]) -> Result<Answer> {
        let output = self.output(words, values, &[])?;
        Ok((output.code.unwrap_or_default(), output.expect(codes)?))
    }

    fn question(&self, words: OsString) -> Option<Question> {
        let repository = self.common_dir()?.to_owned();
        Some(Question {
            history: HISTORY_FILES.map(|name| stamp_of(&repository.join(name))),
            repository,
            words,
        })
    }
}

fn is_id(value: &[u8]) -> bool {
    command::is_object_id(value.strip_suffix(b"^{tree}").unwrap_or(value))
}

fn remember(
    question: Option<Question>,
    ask: impl FnOnce() -> Result<Answer>,
    will_hold: impl FnOnce(&Answer) -> bool,
) -> Result<Answer> {
    let Some(question) = question else {
        return ask();
    };
    if let Some(answer) = lock(&KNOWN).answers.get(&question) {
        return Ok(answer.clone());
    }
    let answer = ask()?;
    let bytes = size_of::<Question>() + question.words.len() + answer.1.len();
    if bytes <= MAX_ANSWER_BYTES && will_hold(&answer) {
        let mut known = lock(&KNOWN);
        if known.bytes + bytes > MAX_TOTAL_BYTES {
            (known.answers, known.bytes) = Default::default();
        }
        known.bytes += bytes;
        known.answers.insert(question, answer.clone());
    }
    Ok(answer)
}
