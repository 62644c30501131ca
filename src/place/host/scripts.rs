//! The shell scripts that work on a host's copy.

pub const NEEDS_GIT: &str =
    "command -v git >/dev/null || { echo 'git is not installed there' >&2; exit 1; }";
/// Keeps the host's own git settings, and the copy's hooks, away from our scripts.
pub const PRELUDE: &str = r#"
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_CONFIG GIT_CONFIG_COUNT GIT_DEFAULT_HASH GIT_DEFAULT_REF_FORMAT GIT_LFS_SKIP_SMUDGE
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 GIT_TERMINAL_PROMPT=0
export GIT_CONFIG_PARAMETERS="'safe.directory=*' 'core.hooksPath=/dev/null'"
"#;

/// The arguments are the folder of all copies, this one's name, an id for it if it is new, and its kind of hashes.
/// The copy's config overrides those settings of the host that would change what the agent's own git does to its work.
pub const OPEN: &str = r#"
case $1 in /*) ;; *) cd ;; esac
(umask 077; mkdir -p -- "$1/$2")
cd -- "$1/$2"
if [ ! -s .git/pi-agents-id ]; then
  if [ "$4" = sha1 ]; then git init -q --template=; else git init -q --template= --object-format="$4"; fi
  printf %s "$3" >.git/pi-agents-id
fi
if [ ! -e .git/pi-agents-configured ]; then
  {
    printf '[core]\n'
    printf '%s = false\n' autocrlf safecrlf fsmonitor splitIndex ignoreStat sparseCheckout
    printf '%s = /dev/null\n' excludesFile attributesFile
    printf 'eol = lf\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[commit]\ngpgSign = false\n[tag]\ngpgSign = false\n'
  } >>.git/config
  (
    unset GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_CONFIG_PARAMETERS
    ! git config core.hooksPath || git config --local core.hooksPath || git config core.hooksPath .git/hooks
  ) >/dev/null 2>&1 || true
  : >.git/pi-agents-configured
fi
rm -f .git/pi-agents-index.lock
printf '%s\0' "$(cat .git/pi-agents-id)" "${SLURMD_NODENAME-}" "$PWD" "${HOME-}" "$(git for-each-ref --format='%(objectname)')"
"#;
/// The arguments are the copy, the user's name and address, the ignore rules, and the ends of a shallow history.
pub const CONFIGURE: &str = r#"
cd "$1"
[ -z "$2" ] || git config user.name "$2"
[ -z "$3" ] || git config user.email "$3"
mkdir -p .git/info
printf '%s\n' "$4" >.git/info/exclude
[ -z "$5" ] || printf %s "$5" >>.git/shallow
"#;
/// The arguments are the copy, the branch, and the last snapshot's commit, tree and head. It prints nothing if the
/// copy is still like that. An index of our own spares the agent's, and lets git skip the unchanged files.
/// It fails on any file that git cannot add, except those that [`LEFT_BEHIND`] lists.
pub const TAKE: &str = r#"
cd "$1"
export GIT_INDEX_FILE=.git/pi-agents-index
[ "$GIT_INDEX_FILE" -nt .git/index ] || cp -p .git/index "$GIT_INDEX_FILE"
if ! git -c index.skipHash=true add --all --no-warn-embedded-repo --ignore-errors; then
  git -c core.quotePath=false ls-files -mo --exclude-standard | while IFS= read -r path; do
    [ -d "$path" ] || { [ -e "$path" ] && [ ! -r "$path" ]; } || exit 1
  done
fi
tree=$(git -c index.skipHash=true write-tree)
head=$(git rev-parse --verify --quiet "refs/heads/$2" || echo "$5")
[ "$tree $head" != "$4 $5" ] || exit 0
commit=$(git -c user.name=pi-agents-tui -c user.email=pi-agents-tui commit-tree --no-gpg-sign -p "$head" -m snapshot "$tree")
echo "$commit $tree $head"
printf '%s\n^%s\n' "$commit" "$3" | git pack-objects --revs --thin --stdout --quiet
"#;
/// Lists what cannot travel: work in submodules, other repositories inside the copy, files that cannot be read, and edits
/// in files that are marked as unchanged.
pub const LEFT_BEHIND: &str = r#"
cd "$1"
listed() { GIT_INDEX_FILE=.git/pi-agents-index git -c core.quotePath=false ls-files "$@"; }
has_own_commits() {
  fetched=$(cut -f1 "$1/FETCH_HEAD" 2>/dev/null || true)
  own=$(git --git-dir="$1" --work-tree=. rev-list -n1 --ignore-missing --exclude='refs/tags/*' --all --not --remotes $fetched) || return 0
  [ -n "$own" ]
}
{
  listed -mo --exclude-standard | while IFS= read -r path; do
    if [ -e "$path/.git" ]; then
      grep -qsF -- "= $path" .gitmodules || printf '%s\n' "${path%/}"
    elif [ -e "$path" ] && [ ! -r "$path" ]; then
      printf '%s\n' "$path"
    fi
  done
  listed --stage | grep ^160000 | cut -f2 | while IFS= read -r path; do
    if [ ! -e "$path/.git" ]; then
      [ ! -d "$path" ] || [ -z "$(find "./$path" ! -type d | head -n 1)" ] || printf '%s\n' "$path"
    elif ! grep -qsF -- "= $path" .gitmodules ||
      [ -n "$(git -C "$path" status --porcelain --untracked-files=normal --ignore-submodules=none 2>&1)" ] ||
      { [ -d "$path/.git" ] && has_own_commits "$path/.git"; }; then
      printf '%s\n' "$path"
    fi
  done
  find .git/modules -name objects -prune 2>/dev/null | while IFS= read -r objects; do
    repository=${objects%/objects}
    [ ! -f "$repository/HEAD" ] || ! has_own_commits "$repository" || printf '%s\n' "${repository#.git/modules/}"
  done
  listed -v | sed -n 's/^[a-zS] //p' | while IFS= read -r path; do
    [ ! -f "$path" ] || [ "$(git hash-object -- "$path")" = "$(git rev-parse ":0:$path")" ] || printf '%s\n' "$path"
  done
} | sort -u
"#;
/// The arguments are the copy, the branch, the old tree if there is one, the new tree and head, and other refs to set.
pub const PUT: &str = r#"
cd "$1"
git index-pack --stdin --fix-thin >/dev/null
printf %s "$6" | git update-ref --stdin
if [ -z "$3" ]; then
  git symbolic-ref HEAD "refs/heads/$2"
  git read-tree --reset -u "$4"
else
  GIT_INDEX_FILE=.git/pi-agents-index git read-tree -m -u "$3" "$4"
fi
if [ -z "$3" ] || [ "$(git rev-parse "refs/heads/$2")" != "$5" ]; then
  git update-ref "refs/heads/$2" "$5"
  git reset --quiet
fi
# An ignored file stays part of the work only if the agent's index has it.
git diff-tree -r -z --name-only --no-renames --diff-filter=A "$5" "$4" | git check-ignore -z --stdin | git update-index -z --add --stdin
"#;
/// Adds the files of a tree that the copy lacks, and leaves no trace of them in its repository.
pub const PUT_IGNORED: &str = r#"
cd "$1"
export GIT_OBJECT_DIRECTORY="$PWD/.git/pi-agents-included" GIT_INDEX_FILE=.git/pi-agents-included/index
trap 'rm -rf "$GIT_OBJECT_DIRECTORY"' EXIT
mkdir -p "$GIT_OBJECT_DIRECTORY"
git unpack-objects -q
git read-tree "$2"
git checkout-index --all --force
"#;
/// Runs the script in its input at the top of the copy. That script may be too long for an argument.
pub const RUN_INPUT: &str = r#"cd "$1"; sh -e"#;
