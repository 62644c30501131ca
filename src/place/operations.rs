//! What Pi's built-in tools do in a place. `assets/extension/child/place.ts` asks for these.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::connection::{Ended, Input, Job, Stop};
use super::{Depth, Place, Side};
use crate::agents::Sandbox;
use crate::platform::process as os;
use crate::platform::tail::Tail;

const READ: &str = r#"
if [ ! -f "$1" ]; then
  if [ -d "$1" ]; then echo "$1 is a directory"; elif [ -e "$1" ]; then echo "$1 is not a regular file"; else echo "No such file: $1"; fi >&2
  exit 1
fi
head -c "$2" <"$1"
"#;
/// The file is opened only once all of its content has arrived.
const WRITE: &str = r#"
whole=$(mktemp)
trap 'rm -f "$whole"' EXIT
cat >"$whole"
[ $(wc -c <"$whole") = "$size" ]
[ -d "${1%/*}/" ] || mkdir -p -- "${1%/*}"
cat "$whole" >"$1"
"#;
const LIST: &str = r#"
cd -- "$1"
for name in .* *; do
  case $name in . | ..) continue ;; esac
  if [ -d "$name" ]; then printf '%s/\0' "$name"; elif [ -e "$name" ] || [ -h "$name" ]; then printf '%s\0' "$name"; fi
done
"#;
const FILES: &str = r#"
cd -- "$PLACE" || exit
git ls-files -z --cached --others --exclude-standard 2>/dev/null ||
  find . \( -name .git -o -name node_modules \) -prune -o ! -type d -print0 2>/dev/null
"#;
/// A host needs no ripgrep.
const SEARCH: &str = r#"
if [ -d "$PLACE" ]; then cd -- "$PLACE" && file=; else cd -- "${PLACE%/*}/" && file=${PLACE##*/} && ls -- "$file" >/dev/null; fi || exit 2
if command -v rg >/dev/null; then
  rg --no-config --hidden --glob '!.git' --color=never --no-heading -Hn $FLAGS ${GLOB:+--glob "$GLOB"} -e "$PATTERN" -- "${file:-.}"
else
  case $GLOB in '') files=. ;; !*) files=":(exclude,glob)**/${GLOB#!}" ;; */*) files=":(glob)$GLOB" ;; *) files=":(glob)**/$GLOB" ;; esac
  [ -z "$file" ] || files=":(literal)$file"
  syntax=-P
  ! git grep -qP --no-index x -- no-such-file 2>&1 | grep -q . || syntax=-E
  git grep --no-index --exclude-standard --no-color -In $syntax $FLAGS -e "$PATTERN" -- "$files"
fi 2>&1 | head -n "$LINES_SHOWN"
"#;
const MAX_READ_BYTES: usize = 32 << 20;
const SEARCH_TIME: Duration = Duration::from_secs(300);
/// What programs print when the sandbox has refused a change.
const REFUSALS: [&str; 3] = ["Read-only file system", "Device or resource busy", "EROFS"];

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Operation {
    Bash {
        command: String,
        /// The environment that Pi would give the command.
        env: BTreeMap<String, String>,
        shell: Option<String>,
        timeout: Option<f64>,
    },
    Read {
        path: PathBuf,
    },
    Write {
        path: PathBuf,
        content: String,
    },
    List {
        path: PathBuf,
    },
    /// All files below a folder that git does not ignore.
    Files {
        path: PathBuf,
    },
    Search {
        path: PathBuf,
        pattern: String,
        glob: Option<String>,
        ignore_case: Option<bool>,
        literal: Option<bool>,
        context: Option<f64>,
        lines: u32,
    },
    /// A turn that used tools has ended.
    Sync,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    exit_code: Option<i32>,
    timed_out: bool,
    /// The MIME type of a file that was read, if it is an image.
    image: Option<&'static str>,
}

fn image_type(content: &[u8]) -> Option<&'static str> {
    use imagesize::ImageType;
    Some(match imagesize::image_type(content).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif => "image/gif",
        ImageType::Webp => "image/webp",
        _ => return None,
    })
}

impl Place {
    pub(super) fn perform(
        &self,
        operation: Operation,
        on_output: &mut dyn FnMut(&[u8]),
        stop: Stop,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        match operation {
            Operation::Bash {
                command,
                env,
                shell,
                timeout,
            } => {
                let limit = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                let job = Job {
                    dir: &self.path_there(&self.plan.dir),
                    variables: self.passed_on(env, stop)?,
                    shell: shell.as_deref().filter(|_| self.plan.site.host().is_none()),
                    script: &command,
                    limit: limit.unwrap_or(Duration::MAX),
                    may_leave_processes: true,
                };
                let tail = Tail::default();
                let mut watch = |data: &[u8]| {
                    tail.push(data, 4_000);
                    on_output(data);
                };
                match self.run(&job, &mut watch, stop)? {
                    Ended::Exited(code) => outcome.exit_code = Some(code),
                    ended => outcome.timed_out = ended == Ended::TimedOut,
                }
                on_output(self.explain(&tail.text()).as_bytes());
            }
            Operation::Read { path } => {
                let content =
                    self.on_file(READ, &path, &(MAX_READ_BYTES + 1).to_string(), None, stop)?;
                if content.len() > MAX_READ_BYTES {
                    bail!(
                        "the file is larger than the limit of 32 MiB. Read a part of it with bash"
                    );
                }
                outcome.image = image_type(&content);
                on_output(&content);
            }
            Operation::Write { path, content } => {
                self.has_unsynced_work.store(true, Ordering::SeqCst);
                self.on_file(WRITE, &path, "", Input::bytes(content.into()), stop)?;
            }
            Operation::List { path } => on_output(&self.on_file(LIST, &path, "", None, stop)?),
            Operation::Files { path } => {
                outcome.exit_code = self.look(FILES, &path, Vec::new(), on_output, stop)?
            }
            Operation::Search {
                path,
                pattern,
                glob,
                ignore_case,
                literal,
                context,
                lines,
            } => {
                let flags = [
                    ignore_case.filter(|&is_set| is_set).map(|_| "-i".into()),
                    literal.filter(|&is_set| is_set).map(|_| "-F".into()),
                    context
                        .filter(|&lines| lines >= 1.0)
                        .map(|lines| format!("-C{}", lines as u16)),
                ];
                let variables = vec![
                    ("PATTERN", pattern),
                    ("GLOB", glob.unwrap_or_default()),
                    (
                        "FLAGS",
                        Vec::from_iter(flags.into_iter().flatten()).join(" "),
                    ),
                    ("LINES_SHOWN", lines.to_string()),
                ];
                outcome.exit_code = self.look(SEARCH, &path, variables, on_output, stop)?;
            }
            // An interrupt must not cut the transfer.
            Operation::Sync if self.has_unsynced_work.load(Ordering::SeqCst) => {
                self.sync(Depth::Turn, &|| false)?
            }
            Operation::Sync => {}
        }
        Ok(outcome)
    }

    /// A host gets only our own variables. A sandbox has the server's environment, and gets what Pi has added to it.
    fn passed_on(
        &self,
        env: BTreeMap<String, String>,
        stop: Stop,
    ) -> Result<Vec<(String, String)>> {
        self.with_link(stop, |link, _| {
            let is_passed = |(name, value): &(String, String)| match &link.side {
                _ if name == os::MARKER || name == "PI_AGENTS_SOCKET" => false,
                Side::Host(_) => ["PI_SUBAGENT_", "PI_AGENTS_BRANCH", "PI_AGENTS_PORT"]
                    .iter()
                    .any(|own| name.starts_with(own)),
                Side::Sandbox(sandboxed) => {
                    !sandboxed.is_withheld(name) && std::env::var(name).as_ref() != Ok(value)
                }
            };
            let mut passed = Vec::from_iter(env.into_iter().filter(is_passed));
            if let Side::Host(copy) = &link.side {
                passed.push(("PI_AGENTS_WORKTREE".into(), copy.path.clone()));
            }
            Ok(passed)
        })
    }

    fn on_file(
        &self,
        script: &str,
        path: &Path,
        more: &str,
        input: Option<Input>,
        stop: Stop,
    ) -> Result<Vec<u8>> {
        self.refuse_hidden(path, stop)?;
        let there = self.path_there(path);
        self.with_link(stop, |link, stop| {
            link.connection.script(script, &[&there, more], input, stop)
        })
        .map_err(|error| anyhow!("{error:#}{}", self.explain(&error.to_string())))
    }

    /// Runs a search, which may take long and so must be stoppable. Returns its exit code.
    fn look(
        &self,
        script: &str,
        path: &Path,
        mut variables: Vec<(&str, String)>,
        on_output: &mut dyn FnMut(&[u8]),
        stop: Stop,
    ) -> Result<Option<i32>> {
        self.refuse_hidden(path, stop)?;
        variables.push(("PLACE", self.path_there(path)));
        let job = Job {
            dir: "/",
            variables: Vec::from_iter(
                variables
                    .into_iter()
                    .map(|(name, value)| (name.into(), value)),
            ),
            shell: Some("sh"),
            script,
            limit: SEARCH_TIME,
            may_leave_processes: false,
        };
        match self.with_link(stop, |link, stop| {
            link.connection.command(&job, on_output, stop)
        })? {
            Ended::Exited(code) => Ok(Some(code)),
            _ => bail!(
                "the search was stopped, or took more than {} s",
                SEARCH_TIME.as_secs()
            ),
        }
    }

    /// The mounts are what hides a path. This check only gives a clearer error.
    fn refuse_hidden(&self, path: &Path, stop: Stop) -> Result<()> {
        self.with_link(stop, |link, _| match &link.side {
            Side::Sandbox(sandboxed) if sandboxed.hides(path) => {
                bail!("The sandbox hides {}.", path.display())
            }
            _ => Ok(()),
        })
    }

    /// What to add to an output that shows a refusal of the sandbox.
    fn explain(&self, output: &str) -> String {
        let is_refused = REFUSALS.iter().any(|words| output.contains(words));
        let rules = self.rules().filter(|_| is_refused);
        rules
            .map(|rules| format!("\nThe sandbox has refused this. {rules}"))
            .unwrap_or_default()
    }

    fn rules(&self) -> Option<String> {
        let writable = &self.plan.sources.config.places.writable;
        let more = String::from_iter(writable.iter().map(|path| format!(", {}", path.display())));
        Some(match self.plan.site.sandbox() {
            Sandbox::Off => return None,
            Sandbox::ReadOnly => "You may write only in /tmp.".into(),
            Sandbox::Workspace => format!(
                "You may write only in {}{more} and /tmp, and not to git's hooks, config or submodules, or to .pi.",
                self.plan.dir.display()
            ),
        })
    }

    /// For the agent's system prompt. This does not block.
    pub fn describe(&self) -> String {
        let common = "Tool calls run one at a time, and background processes end with your run.";
        match self.rules() {
            Some(rules) => format!(
                "Your tools run in a sandbox. {rules} Keys and some folders are hidden. Do not try to get around it: report what you could not do. {common}"
            ),
            None => format!(
                "Your tools run on {}, in a copy of the worktree. Your changes and commits return after each turn. {common}",
                self.name()
            ),
        }
    }
}
