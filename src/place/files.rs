//! What Pi's file tools do in a place.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::connection::{Ended, Input, ShellCommand, Stop};
use super::{Place, sandbox};

/// Prints a line with the [`Kind`] of the path, and whether it can be read and written.
const INSPECT: &str = r#"
if [ -d "$1" ]; then kind=directory; elif [ -f "$1" ]; then kind=file; elif [ -e "$1" ]; then kind=other; else
  above=${1%/*}
  while [ -n "$above" ] && [ ! -e "$above" ]; do above=${above%/*}; done
  if [ ! -d "$above/" ]; then kind=belowFile; elif [ ! -x "$above/" ]; then kind=unreachable; else kind=missing; fi
fi
readable=false writable=false
[ ! -r "$1" ] || readable=true
[ ! -w "$1" ] || writable=true
printf '{"kind":"%s","readable":%s,"writable":%s}\n' $kind $readable $writable
"#;
const READ: &str = r#"[ $kind$readable != filetrue ] || head -c "$2" <"$1""#;
const LIST: &str = r#"
[ $kind$readable = directorytrue ] || exit 0
cd -- "$1"
for name in .* *; do
  case $name in . | ..) continue ;; esac
  if [ -d "$name" ]; then printf '%s/\0' "$name"; elif [ -e "$name" ]; then printf '%s\0' "$name"; fi
done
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
const KEEP_OUTPUT: &str = r#"mkdir -p -- "${1%/*}"; cat >"$1""#;
/// Prints three lists, with an empty name between them: the files, those of them that are deleted, and the submodules.
const FILES: &str = r#"
cd -- "$PLACE" || exit
git check-ignore --quiet . 2>/dev/null
if [ $? = 1 ]; then
  git ls-files -z --cached --others --exclude-standard
  printf '\0'
  git ls-files -z --deleted
  printf '\0'
  git ls-files -z --stage | tr '\0' '\n' | grep ^160000 | cut -f2- | tr '\n' '\0'
else
  find . -name .git -prune -o ! -type d -print0
fi 2>/dev/null
exit 0
"#;
/// A host needs no ripgrep. `child/search.ts` reads both formats. The errors come last, after two NUL characters.
const SEARCH: &str = r#"
if [ -d "$PLACE" ]; then cd -- "$PLACE" && file=; else cd -- "${PLACE%/*}/" && file=${PLACE##*/}; fi || exit
search() {
  set -f
  IFS='
'
  if command -v rg >/dev/null || { [ -x "$PROGRAMS/rg" ] && PATH=$PROGRAMS; }; then
    for glob in $GLOBS; do set -- "$@" --glob "$glob"; done
    rg --no-config --hidden --color=never --no-heading --null -Hn ${file:+--text} $FLAGS "$@" --glob '!.git' -e "$PATTERN" -- "${file:-.}"
    return
  fi
  for glob in $GLOBS; do
    case ${glob#!} in */*) path=${glob#!} ;; *) path="**/${glob#!}" ;; esac
    case $glob in !*) set -- "$@" ":(exclude,glob)$path" ;; *) set -- "$@" ":(glob)$path" ;; esac
  done
  ignoring=--exclude-standard
  [ -z "$file" ] || { set -- ":(literal)$file"; ignoring=--no-exclude-standard; }
  ! git check-ignore --quiet . 2>/dev/null || ignoring=--no-exclude-standard
  syntax=-P
  ! git grep -qP --no-index x -- no-such-file 2>&1 | grep -q . || syntax=-E
  git grep --no-index $ignoring --no-color --no-full-name --column -Inz $syntax $FLAGS -e "$PATTERN" -- "$@"
}
{ errors=$({ search | head -n "$LINES_SHOWN" >&3; } 2>&1); } 3>&1
printf '\0\0%s' "$errors"
"#;
const MAX_READ_BYTES: usize = 32 << 20;
const SEARCH_TIME: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EntryKind"))]
enum Kind {
    File,
    Directory,
    /// Such as a pipe or a device.
    Other,
    Missing,
    /// A part of the path is a file.
    BelowFile,
    /// A folder of the path may not be entered.
    Unreachable,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Entry {
    kind: Kind,
    readable: bool,
    writable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Search {
    pattern: String,
    globs: Vec<String>,
    ignore_case: bool,
    literal: bool,
    context: u32,
    lines: u32,
}

impl Place {
    pub(super) fn inspect(&self, path: &Path, stop: Stop) -> Result<Entry> {
        Ok(self.inspect_and("", path, stop)?.0)
    }

    /// The content is empty unless the path is a file that can be read.
    pub(super) fn read(&self, path: &Path, stop: Stop) -> Result<(Entry, Vec<u8>)> {
        let (entry, content) = self.inspect_and(READ, path, stop)?;
        if content.len() > MAX_READ_BYTES {
            bail!("the file is larger than the limit of 32 MiB. Read a part of it with bash");
        }
        Ok((entry, content))
    }

    /// Each name ends with a NUL character. A folder's name has a slash before that.
    pub(super) fn list(&self, path: &Path, stop: Stop) -> Result<(Entry, Vec<u8>)> {
        self.inspect_and(LIST, path, stop)
    }

    pub(super) fn write(&self, path: &Path, content: String, stop: Stop) -> Result<()> {
        self.has_unsynced_work.store(true, Ordering::SeqCst);
        let input = Input::bytes(content.into());
        self.on_file(WRITE, &self.path_there(path), input, stop)
            .map(drop)
    }

    /// Copies a file in which Pi has saved a long output here. Returns the path of the copy.
    pub(super) fn keep_output(&self, path: &Path, stop: Stop) -> Result<String> {
        let name = path.file_name().context("the output's file has no name")?;
        let folder = match self.plan.location.host() {
            Some(_) => self.with_copy(stop, |copy, _, _| Ok(copy.outputs()))?,
            None => sandbox::OUTPUTS.into(),
        };
        let there = format!("{folder}/{}", name.display());
        let input = Input::file(std::fs::File::open(path)?)?;
        self.on_file(KEEP_OUTPUT, &there, input, stop)?;
        Ok(there)
    }

    /// All files below a folder that git does not ignore.
    pub(super) fn files(&self, path: &Path, stop: Stop) -> Result<Vec<u8>> {
        self.look(FILES, path, Vec::new(), stop)
    }

    pub(super) fn search(&self, path: &Path, search: Search, stop: Stop) -> Result<Vec<u8>> {
        let mut flags = vec![format!("-C{}", search.context)];
        if search.ignore_case {
            flags.push("-i".into());
        }
        if search.literal {
            flags.push("-F".into());
        }
        // Pi downloads ripgrep into this folder.
        let programs = self.plan.sources.agent_dir.join("bin");
        let variables = vec![
            ("PATTERN", search.pattern),
            ("GLOBS", search.globs.join("\n")),
            ("FLAGS", flags.join("\n")),
            ("LINES_SHOWN", search.lines.to_string()),
            ("PROGRAMS", programs.display().to_string()),
        ];
        self.look(SEARCH, path, variables, stop)
    }

    fn inspect_and(&self, script: &str, path: &Path, stop: Stop) -> Result<(Entry, Vec<u8>)> {
        let script = format!("{INSPECT}{script}");
        let mut line = self.on_file(&script, &self.path_there(path), None, stop)?;
        let end = line.iter().position(|&byte| byte == b'\n');
        let rest = line.split_off(end.context("the shell gave no answer")? + 1);
        let mut entry: Entry = serde_json::from_slice(&line)?;
        self.with_sandbox(|sandboxed| {
            let may_write = sandboxed.may_write(path);
            let is_agents = may_write && matches!(entry.kind, Kind::File | Kind::Directory);
            if !is_agents && sandboxed.hides(path) {
                bail!(super::refusals::hidden(path));
            }
            // The write then fails with the sandbox's reason.
            entry.writable |= !may_write;
            Ok(())
        })
        .transpose()?;
        Ok((entry, rest))
    }

    fn on_file(
        &self,
        script: &str,
        there: &str,
        input: Option<Input>,
        stop: Stop,
    ) -> Result<Vec<u8>> {
        let most = (MAX_READ_BYTES + 1).to_string();
        self.with_link(stop, |link, stop| {
            link.connection.script(script, &[there, &most], input, stop)
        })
        .map_err(|error| anyhow!("{error:#}{}", self.explain(&error.to_string())))
    }

    /// Runs a search, which may take long and so must be stoppable.
    fn look(
        &self,
        script: &str,
        path: &Path,
        mut variables: Vec<(&str, String)>,
        stop: Stop,
    ) -> Result<Vec<u8>> {
        variables.push(("PLACE", self.path_there(path)));
        let variables = variables.into_iter();
        let job = ShellCommand {
            unset: Vec::new(),
            dir: "/",
            variables: Vec::from_iter(variables.map(|(name, value)| (name.into(), value))),
            shell: Some("sh"),
            script,
            limit: SEARCH_TIME,
            may_leave_processes: false,
        };
        let mut output = Vec::new();
        let ended = self.with_link(stop, |link, stop| {
            (link.connection).command(&job, &mut |data| output.extend(data), stop)
        })?;
        match ended {
            Ended::Exited(0) => Ok(output),
            Ended::Exited(_) => bail!("{}", String::from_utf8_lossy(&output).trim()),
            _ => bail!(
                "the search was stopped, or took more than {} s",
                SEARCH_TIME.as_secs()
            ),
        }
    }
}
