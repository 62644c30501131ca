//! Takes a snapshot of a checkout inside the sandbox, so that git outside never reads the agent's files.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Place;
use crate::git::command;
use crate::git::exchange::object_id;
use crate::git::scratch::Scratch;

/// Takes the top of the checkout, a size in bytes, and a tree that is known outside. Prints the tree, the new files
/// over that size, an empty name, and a pack.
const SNAPSHOT: &str = r#"
cd "$1"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/objects/info"
git rev-parse --path-format=absolute --git-path objects >"$scratch/objects/info/alternates"
index=$(git rev-parse --git-path index)
[ ! -e "$index" ] || cp -p "$index" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index" GIT_OBJECT_DIRECTORY="$scratch/objects"
git() { command git -c core.hooksPath=/dev/null -c core.splitIndex=false -c core.safecrlf=false "$@"; }
git ls-files -z --others --exclude-standard |
  xargs -0 -r sh -c 'for name; do shift; set -- "$@" "./$name"; done; find "$@" -prune -type f -size "+$0c" -printf "%p\0" 2>/dev/null || :' "$2" |
  sed -z 's|^\./||' >"$scratch/large"
sed -z 's/^/:(exclude,literal)/' "$scratch/large" |
  git add --all --sparse --ignore-errors --pathspec-file-nul --pathspec-from-file=- || [ $? = 1 ]
tree=$(git write-tree)
printf '%s\0' "$tree"
cat "$scratch/large"
printf '\0'
printf '%s\n' "$tree" ${3:+"^$3"} | git pack-objects --revs --stdout --quiet --missing=allow-promisor
"#;

impl Place {
    /// Returns the tree, whose objects are then in `scratch`, and the new files that are too large for it.
    pub fn snapshot(
        &self,
        scratch: &Scratch,
        max_new_file_bytes: u64,
        limit: Duration,
    ) -> Result<(String, Vec<PathBuf>)> {
        let git = scratch.git();
        let known = git.tree_of("HEAD").unwrap_or_default();
        let root = scratch.checkout().root.display().to_string();
        let args = [&*root, &max_new_file_bytes.to_string(), &known];
        let started = Instant::now();
        let reply = self.with_link(&|| started.elapsed() > limit, |link, stop| {
            link.connection.script(SNAPSHOT, &args, None, stop)
        })?;
        let end = reply.windows(2).position(|pair| pair == [0, 0]);
        let (names, pack) = reply.split_at(end.context("the sandbox gave no snapshot")?);
        let mut names = command::fields(names);
        let tree = object_id(&command::text(names.next().unwrap_or_default()))?;
        git.output("unpack-objects -q --strict", &[], &pack[2..])?
            .expect(&[0])?;
        Ok((tree, names.map(command::path).collect()))
    }
}
