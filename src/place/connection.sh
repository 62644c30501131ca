# The far end of a connection. It needs only a POSIX shell, and runs one line of its input at a time.
# A frame is the connection's token, a kind and a value. All other output belongs to what is running.
nl='
'
groups=
# Below ssh, a bash at the first level would run `.bashrc`, and print its greeting before each command's output.
export SHLVL=2
shell=$(command -v bash || echo sh)
if command -v setsid >/dev/null; then
  alone='setsid env'
elif command -v perl >/dev/null; then
  alone='perl -e setpgrp;exec@ARGV env'
else
  echo 'it has neither setsid nor perl, so a command could not be stopped' >&2
  exit 1
fi
# A shell starts its background jobs with Ctrl+C ignored.
env --default-signal true 2>/dev/null && alone="$alone --default-signal"

frame() {
  printf '%s %s %s\n' "$token" "$1" "${2-}"
}

# Runs the commands that set a login's variables. Those may have the names of ours.
adopt() {
  set -- "$1" "$token" "$mark" "$alone" "$PATH"
  command eval "$1" 2>/dev/null
  unset token mark alone groups shell
  token=$2 mark=$3 alone=$4 PATH=$PATH:$5 groups=
  shell=$(command -v bash || echo sh)
}

# Runs one of our scripts with this many bytes of input. All of them are consumed, or the rest would be run as commands.
run() {
  size=$1 script=$2
  shift 2
  frame start
  if [ "$size" = 0 ]; then
    run_script "$@" </dev/null
  else
    head -c "$size" | { run_script "$@"; cat >/dev/null; }
  fi
}

run_script() {
  { errors=$( (set -e; eval "$script") 2>&1 >&3); } 3>&1
  code=$?
  frame errors
  printf '%s' "$errors"
  frame end $code
}

# Starts a command in a process group of its own. Its output passes through `cat`, so that `finish` can cut off what its
# background processes print later.
start() {
  live=
  for group in $groups; do kill -s 0 -- "-$group" 2>/dev/null && live="$live $group"; done
  groups=$live
  frame start
  {
    if cd -- "$1" 2>&1; then
      shift
      $alone "PI_AGENTS_RUN=$mark" "$@" 2>&1 &
      frame group $!
      wait $!
    else
      false
    fi
    frame end $?
  } </dev/null 2>/dev/null | cat &
  reader=$!
}

# Reports a command whose own `end` frame can no longer come, because its waiting shell or its `cat` was killed.
# `jobs` makes the shell collect the processes that have exited.
probe() {
  jobs >/dev/null
  kill -s 0 "$reader" || frame gone
} 2>/dev/null

finish() {
  kill -s KILL "$reader"
  wait
} 2>/dev/null

# Only Linux shows which processes have left their groups.
sweep() {
  for group in $groups; do kill -s KILL -- "-$group"; done
  for file in $(grep -ls "PI_AGENTS_RUN=$mark" /proc/[0-9]*/environ); do
    file=${file%/environ}
    kill -s KILL "${file#/proc/}"
  done
} 2>/dev/null

trap sweep EXIT
trap exit HUP PIPE TERM
frame ready
while IFS= read -r line; do eval "$line"; done
exit
