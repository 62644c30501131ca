//! Runs the user's `git`, so that it cannot prompt, hang or outlast a cancellation.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};

use super::Checkout;
use super::guard::Guard;
use crate::platform::run::{self, Limits};
use crate::platform::{environment, occupants};

const NETWORK_LIMIT: Duration = Duration::from_secs(60);
/// A checkout may be large, and may run hooks.
const LOCAL_LIMIT: Duration = Duration::from_secs(600);
/// A hook can print any amount. Its last lines say why it failed.
const ERROR_BYTES_KEPT: u64 = 4_000;
const MESSAGE_BYTES_KEPT: u64 = 64 << 10;

/// These would point git at another repository than the one in its directory, or change how it reads paths.
const REDIRECTING: [&str; 11] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// Makes git, in this command or below it, use the repository of its own directory.
pub fn forget_repository(command: &mut Command) {
    for name in REDIRECTING {
        command.env_remove(name);
    }
}

/// Ends the commands that were given this, from another thread.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    own: Arc<AtomicBool>,
    above: Option<Arc<AtomicBool>>,
}

impl Cancel {
    /// It is cancelled when `above` is, and can be cancelled alone.
    pub fn under(above: &Self) -> Self {
        Self {
            own: Arc::default(),
            above: Some(above.flag()),
        }
    }

    /// Setting it cancels.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.own.clone()
    }

    pub fn cancel(&self) {
        self.own.store(true, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.above
            .iter()
            .chain([&self.own])
            .any(|flag| flag.load(Ordering::SeqCst))
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("git {verb} failed: {reason}")]
pub struct Failure {
    verb: String,
    /// What git or its hook printed, or why we ended it.
    pub reason: String,
    /// A signal has ended git, so it may have left its locks.
    pub was_ended: bool,
}

pub struct Output {
    pub code: Option<i32>,
    /// A signal that we did not send has ended git, so it may not have cleaned up.
    pub was_killed: bool,
    pub stdout: Vec<u8>,
    pub(super) failure: Failure,
}

impl Output {
    /// Standard output, if git exited with one of these codes.
    pub fn expect(self, codes: &[i32]) -> Result<Vec<u8>> {
        if self.code.is_some_and(|code| codes.contains(&code)) {
            Ok(self.stdout)
        } else {
            Err(self.failure.into())
        }
    }
}

/// Arguments that are not fixed words: names, paths and messages.
pub type Values<'a> = &'a [&'a dyn AsRef<OsStr>];

/// Where and how git runs.
#[derive(Clone, Debug)]
pub struct Git {
    dir: PathBuf,
    /// The repository, if it is known.
    common_dir: Option<PathBuf>,
    environment: Vec<(&'static str, OsString)>,
    config: Vec<String>,
    guard: Option<Guard>,
    cancel: Cancel,
    limit: Duration,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            common_dir: None,
            guard: Guard::of(dir),
            environment: Vec::new(),
            config: Vec::new(),
            cancel: Cancel::default(),
            limit: LOCAL_LIMIT,
        }
    }

    pub(super) fn of(checkout: &Checkout) -> Self {
        Self {
            common_dir: Some(checkout.common_dir.clone()),
            ..Self::at(&checkout.root)
        }
    }

    pub(super) fn common_dir(&self) -> Option<&Path> {
        self.common_dir.as_deref()
    }

    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    pub fn config(mut self, setting: impl Into<String>) -> Self {
        self.config.push(setting.into());
        self
    }

    /// Adds a guard for a folder that has none of its own.
    pub fn guarded(mut self, guard: Option<Guard>) -> Self {
        self.guard = self.guard.or(guard);
        self
    }

    /// For reading the user's own settings, which a guard overrides.
    pub fn unguarded(mut self) -> Self {
        self.guard = None;
        self
    }

    pub fn until(self, cancel: &Cancel) -> Self {
        Self {
            cancel: cancel.clone(),
            ..self
        }
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    pub fn over_network(self) -> Self {
        self.within(NETWORK_LIMIT)
    }

    /// For commits that are ours, not the user's. They need no identity from the user's configuration.
    pub fn anonymous(self) -> Self {
        [
            "GIT_AUTHOR_NAME",
            "GIT_AUTHOR_EMAIL",
            "GIT_COMMITTER_NAME",
            "GIT_COMMITTER_EMAIL",
        ]
        .into_iter()
        .fold(self, |git, name| git.env(name, crate::NAME))
    }

    /// Runs `git <words> <values>`, and gives what it printed without the last newline.
    pub fn run(&self, words: &str, values: Values) -> Result<String> {
        Ok(text(&self.bytes(words, values)?))
    }

    pub fn bytes(&self, words: &str, values: Values) -> Result<Vec<u8>> {
        self.output(words, values, &[])?.expect(&[0])
    }

    /// For commands that answer yes with exit code 0, and no with 1.
    pub fn test(&self, words: &str, values: Values) -> Result<bool> {
        let output = self.output(words, values, &[])?;
        let yes = output.code == Some(0);
        output.expect(&[0, 1]).map(|_| yes)
    }

    /// Runs a command on exactly these paths, however many there are and whatever characters they have.
    pub fn on_paths<'a>(
        &self,
        words: &str,
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let list: Vec<u8> = paths
            .into_iter()
            .flat_map(|path| [literal(path).as_bytes(), b"\0"].concat())
            .collect();
        if list.is_empty() {
            return Ok(());
        }
        self.output(
            words,
            &[&"--pathspec-file-nul", &"--pathspec-from-file=-"],
            &list,
        )?
        .expect(&[0])
        .map(drop)
    }

    pub fn output(&self, words: &str, values: Values, input: &[u8]) -> Result<Output> {
        let (output, [stdout, _]) = self.execute(words, values, input)?;
        let stdout = read_end(&stdout, u64::MAX)?;
        Ok(Output { stdout, ..output })
    }

    /// Returns the end of what git and the remote have printed for the user.
    pub fn messages(&self, words: &str, values: Values) -> Result<String> {
        let (mut output, [stdout, stderr]) = self.execute(words, values, &[])?;
        // A pre-push hook's standard output stays apart from git's errors.
        let by_hook = text(&read_end(&stdout, ERROR_BYTES_KEPT)?);
        if !output.failure.reason.contains(by_hook.trim()) {
            output.failure.reason = format!("{}\n{}", by_hook.trim(), output.failure.reason);
        }
        output.expect(&[0])?;
        Ok(text(&read_end(&stderr, MESSAGE_BYTES_KEPT)?))
    }

    /// For output that may not fit in memory.
    pub fn output_file(&self, words: &str, input: &[u8]) -> Result<File> {
        let (output, [mut stdout, _]) = self.execute(words, &[], input)?;
        output.expect(&[0])?;
        stdout.rewind()?;
        Ok(stdout)
    }

    /// Git's streams are files, not pipes. A process that a hook leaves running would keep a pipe open.
    fn execute(&self, words: &str, values: Values, input: &[u8]) -> Result<(Output, [File; 2])> {
        let verb = words.split(' ').next().unwrap_or_default().to_owned();
        let file = || tempfile::tempfile().context("cannot create a temporary file for git");
        let (stdout, stderr) = (file()?, file()?);
        let stdin = if input.is_empty() {
            Stdio::null()
        } else {
            let mut stdin = file()?;
            stdin.write_all(input)?;
            stdin.rewind()?;
            stdin.into()
        };
        let mut command = self.command();
        if let Some(guard) = &self.guard {
            for setting in guard.settings(self, &verb)? {
                command.args(["-c", &setting]);
            }
        }
        command
            .args(words.split(' '))
            .args(values)
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let limits = Limits {
            time: self.limit,
            output_kept: 0,
            marker: None,
        };
        let ended = run::run(&mut command, &limits, |_| self.cancel.is_cancelled())
            .with_context(|| format!("cannot run git in {}", self.dir.display()))?
            .status;

        let code = ended.as_ref().ok().and_then(ExitStatus::code);
        let was_killed = ended.is_ok() && code.is_none();
        let reason = match ended {
            Err(how) => format!("it {how}"),
            Ok(status) if status.success() => String::new(),
            Ok(status) => [&stderr, &stdout]
                .into_iter()
                .filter_map(|file| read_end(file, ERROR_BYTES_KEPT).ok())
                .map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
                .find(|error| !error.is_empty())
                .unwrap_or_else(|| {
                    format!("it gave no reason ({status}), as when a hook refuses silently")
                }),
        };
        let output = Output {
            code,
            was_killed,
            stdout: Vec::new(),
            failure: Failure {
                verb,
                reason,
                was_ended: code.is_none(),
            },
        };
        Ok((output, [stdout, stderr]))
    }

    fn command(&self) -> Command {
        let mut command = environment::command("git");
        #[cfg(test)]
        super::tests::isolate(&mut command);
        forget_repository(&mut command);
        command
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env(occupants::EXEMPT, "1")
            .envs(self.environment.iter().cloned());
        command
            .args(self.config.iter().flat_map(|setting| ["-c", setting]))
            .current_dir(&self.dir);
        command
    }
}

fn read_end(mut file: &File, most: u64) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(most)))?;
    let mut bytes = Vec::new();
    file.take(length.min(most)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}

/// Whether this is the full id of an object, in either of git's hashes.
pub(super) fn is_object_id(bytes: &[u8]) -> bool {
    matches!(bytes.len(), 40 | 64) && bytes.iter().all(u8::is_ascii_hexdigit)
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The fields of output that was asked for with `-z`.
pub fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split_inclusive(|&byte| byte == 0)
        .map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

/// A pathspec that matches only this path, even if it has a `*` or starts with a `:`.
pub fn literal(path: &Path) -> OsString {
    [":(literal)".as_ref(), path.as_os_str()]
        .into_iter()
        .collect()
}

/// Paths as the user reads them.
pub fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths
        .into_iter()
        .map(|path| path.display().to_string())
        .collect()
}

/// A list whose length is not fixed, as [`Values`].
pub fn each<T: AsRef<OsStr>>(items: &[T]) -> Vec<&dyn AsRef<OsStr>> {
    items.iter().map(|item| item as _).collect()
}
