//! Gives a connection the environment that the user gets when they log in to the host.

use std::time::Duration;

use anyhow::Result;

use crate::place::connection::{Connection, Ended, ShellCommand, Stop};

const TIME_TO_LOG_IN: Duration = Duration::from_secs(20);
pub const FAILED: &str = "The login shell on the host did not finish in 20 s, or failed. Commands there lack what your profile sets.";
/// Prints the login's variables as commands. They go through a file, so that nothing that the login prints can get among
/// them. The second try is for csh, which takes `-l` only alone, and for a profile that starts another shell.
const LOG_IN: &str = r#"
PI_AGENTS_FILE=$(mktemp) || exit
PI_AGENTS_SAVE='set -- "$PI_AGENTS_FILE"; unset PI_AGENTS_FILE PI_AGENTS_SAVE PI_AGENTS_RUN PWD OLDPWD SHLVL; export -p >"$1"'
export PI_AGENTS_FILE PI_AGENTS_SAVE
save='exec /bin/sh -c "$PI_AGENTS_SAVE"'
{
  "${SHELL:-sh}" -l -c "$save"
  [ -s "$PI_AGENTS_FILE" ] || printf '%s\n' "$save" | "${SHELL:-sh}" -l
} >/dev/null 2>&1
cat "$PI_AGENTS_FILE"
rm -f "$PI_AGENTS_FILE"
"#;

/// Returns whether that has worked.
pub fn log_in(connection: &mut Connection, stop: Stop) -> Result<bool> {
    let job = ShellCommand {
        unset: Vec::new(),
        dir: ".",
        variables: Vec::new(),
        shell: Some("sh"),
        script: LOG_IN,
        limit: TIME_TO_LOG_IN,
        may_leave_processes: false,
    };
    let mut exports = Vec::new();
    let ended = connection.command(&job, &mut |data| exports.extend(data), stop)?;
    if ended != Ended::Exited(0) || exports.is_empty() {
        return Ok(false);
    }
    connection.adopt(&String::from_utf8_lossy(&exports))?;
    Ok(true)
}
