//! What to tell a user whose program and server cannot talk to each other.

use crate::NAME;

/// The server's refusal. Its wording up to `kill` is the same in every release, and [`explain`] relies on that.
pub fn mismatch(server: &str, program: &str, pid: u32) -> String {
    format!(
        "that server is version {server}, and this program is {program}. Use {server} with it, or end it with `kill {pid}` and resume with -c"
    )
}

/// Turns a server's refusal into the way to reach that server without ending it. Other text is left as it is.
pub fn explain(message: &str, server_id: &str) -> String {
    let between = |start: &str, end: char| Some(message.split_once(start)?.1.split_once(end)?.0);
    let version = between("that server is version ", ',');
    let pid = between("`kill ", '`').and_then(|pid| pid.parse::<u32>().ok());
    let (Some(version), Some(pid)) = (version, pid) else {
        return message.into();
    };
    // Linux keeps a running program's file, even after an upgrade has replaced it.
    let how = match cfg!(target_os = "linux") {
        true => format!(
            "Its own program is still at /proc/{pid}/exe: run `/proc/{pid}/exe attach {server_id}`, or any other command with it"
        ),
        false => {
            format!("Install {NAME} {version} beside this one, and run its `attach {server_id}`")
        }
    };
    format!(
        "the server {server_id} is version {version}, which this version cannot talk to. It is still running, with its agents. {how}"
    )
}
