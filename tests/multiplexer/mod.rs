//! Shells, tabs and sessions, and the input of an agent's pane.

mod copying;
mod drawer;
mod images;
mod pane_input;
mod programs;
mod sessions;
mod shells;
mod views;

use crate::support::*;

/// A home whose `$SHELL` is a bash with a plain prompt.
fn home() -> Rig {
    let mut rig = Rig::without_spares();
    rig.config(json!({ "wake": "never" }));
    let shell = rig.script("shell", "PS1='ready> ' exec bash --norc");
    rig.env.insert("SHELL".into(), shell.display().to_string());
    rig
}

#[track_caller]
fn press(term: &Terminal, keys: &str, shown: &str) -> String {
    term.send(keys);
    term.wait_for(shown)
}

#[track_caller]
fn command(term: &Terminal, key: &str, shown: &str) -> String {
    press(term, &format!("{PREFIX}{key}"), shown)
}

/// Starts an agent that answers at once, and opens its pane.
#[track_caller]
fn open_finished(rig: &Rig, term: &Terminal, name: &str, answer: &str) {
    rig.foreground(term, name, json!({})).say(answer);
    rig.model.main().finish(term);
    command(term, "a\r", &format!("Follow up with {name}"));
}

/// Makes each of an agent's `bash` calls ask the user first, with the command as the message.
fn ask_before_commands(rig: &Rig) {
    rig.extension(
        "gate",
        r#"pi.on("tool_call", async (event, ctx) => event.toolName !== "bash" || await ctx.ui.confirm("Run it?", event.input.command) ? undefined : { block: true, reason: "refused" });"#,
    );
}

#[track_caller]
fn wait_for_file(rig: &Rig, path: &str, content: &str) {
    let read = || std::fs::read_to_string(rig.home.join(path)).unwrap_or_default();
    eventually(
        || format!("{content:?} in {path}, which has {:?}", read()),
        || (read() == content).then_some(()),
    );
}
